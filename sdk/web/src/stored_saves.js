// Saves in the browser's IndexedDB, by the rules that other hosts have for a folder. A record's key
// is [slot, savePrefix, number], and its value is the save's bytes. Tabs may share a slot.

import { PlaysmithError } from "./errors.js";

/** @import * as api from "../playsmith.js" */
/** @typedef {[slot: string, prefix: string, number: number]} Key */

const DATABASE = "playsmith";
const SAVES = "saves";
const KEPT = 3;

/**
 * It stays open, so that a page that is being hidden can begin its last save at once.
 * @type {Promise<IDBDatabase> | undefined}
 */
let connection;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function answer(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function connect() {
  const request = indexedDB.open(DATABASE, 1);
  request.onupgradeneeded = () => request.result.createObjectStore(SAVES);
  const database = await answer(request);
  database.onclose = database.onversionchange = () => {
    database.close();
    connection = undefined;
  };
  return database;
}

/**
 * Does some work in one transaction, of which all or none reaches the disk.
 * @template T @param {IDBTransactionMode} mode @param {(saves: IDBObjectStore) => Promise<T>} work
 */
async function transact(mode, work) {
  if (!("indexedDB" in globalThis)) {
    const message =
      "There is no IndexedDB here. Keep the bytes of save(), and give them to load().";
    throw new PlaysmithError("unsupported", message);
  }
  try {
    connection ??= connect();
    const transaction = (await connection).transaction(SAVES, mode, { durability: "strict" });
    const ended = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error ?? "AbortError");
    });
    const [result] = await Promise.all([work(transaction.objectStore(SAVES)), ended]);
    return result;
  } catch (cause) {
    if (cause instanceof PlaysmithError) throw cause;
    connection = undefined;
    const message =
      `The browser's storage refused (${cause}). Earlier saves are untouched. ` +
      "Allow this site to keep data, or if its storage is full, give store() a maxSize.";
    throw new PlaysmithError("file-error", message, { cause });
  }
}

/** The keys of a slot, the highest number first. @param {IDBObjectStore} saves @param {string} slot */
async function keysIn(saves, slot) {
  const keys = await answer(saves.getAllKeys(IDBKeyRange.bound([slot], [slot, []])));
  return /** @type {Key[]} */ (keys).reverse();
}

/** The bytes of a record. One that holds something else is empty, and so damaged. */
async function bytesOf(/** @type {IDBObjectStore} */ saves, /** @type {Key} */ key) {
  const value = await answer(saves.get(key));
  return value instanceof Uint8Array ? value : new Uint8Array();
}

export class StoredSaves {
  #behavior;
  /**
   * For each slot that could not be loaded, the number up to which its saves are never deleted. The
   * fault may have been a passing one. It is Infinity until the next save finds that number.
   * @type {Map<string, number>}
   */
  #unread = new Map();

  /** @param {api.Behavior} behavior */
  constructor(behavior) {
    this.#behavior = behavior;
  }

  /** @param {string} slot @param {Uint8Array} save */
  add(slot, save) {
    const prefix = this.#behavior.spec.savePrefix;
    return transact("readwrite", async (saves) => {
      const earlier = (await keysIn(saves, slot)).filter((key) => key[1] === prefix);
      const newest = earlier[0]?.[2] ?? 0;
      const unread = Math.min(this.#unread.get(slot) ?? 0, newest);
      this.#unread.set(slot, unread);
      await answer(saves.add(save, [slot, prefix, newest + 1]));
      let whole = 1;
      for (const key of earlier.filter((each) => each[2] > unread)) {
        if (this.#behavior.isWholeSave(await bytesOf(saves, key)) && ++whole > KEPT) {
          saves.delete(key);
        }
      }
    });
  }

  /** @param {string} slot */
  async loadNewest(slot) {
    try {
      return await transact("readonly", (saves) => this.#load(saves, slot));
    } catch (error) {
      this.#unread.set(slot, Infinity);
      throw error;
    }
  }

  /** @param {IDBObjectStore} saves @param {string} slot */
  async #load(saves, slot) {
    const { savePrefix, olderSavePrefixes } = this.#behavior.spec;
    const keys = await keysIn(saves, slot);
    let refusal;
    for (const prefix of [savePrefix, ...olderSavePrefixes]) {
      for (const key of keys.filter((each) => each[1] === prefix)) {
        try {
          const note = this.#behavior.load(await bytesOf(saves, key));
          return refusal ? `The newest save was refused, so an earlier one is used. ${note}` : note;
        } catch (error) {
          // The saves before one of a later release are stale.
          if (!(error instanceof PlaysmithError) || error.code === "too-new") throw error;
          refusal ??= error;
        }
      }
    }
    if (refusal) {
      const message = "No stored save could be loaded. They are left as they are.";
      throw new PlaysmithError(refusal.code, message, { cause: refusal });
    }
    if (keys.some((key) => withoutId(key[1]) === withoutId(savePrefix))) {
      throw new PlaysmithError(
        "mismatch",
        "The stored saves were made with another bundle, and are left as they are. A bundle " +
          "takes over an older one's saves if it is made with `playsmith bundle --upgrades`.",
      );
    }
    return null;
  }
}

/** @param {string} prefix */
function withoutId(prefix) {
  return prefix.replace(/[0-9a-f]{8}-$/, "");
}
