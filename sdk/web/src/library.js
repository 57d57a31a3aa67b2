// The WebAssembly build of playsmith.h. Each behavior has an instance, and so a memory, of its own.

import { checkBytes, PlaysmithError } from "./errors.js";

/** @import * as api from "../playsmith.js" */
/** @typedef {Record<`ps_${string}`, (...values: number[]) => number>} Functions */

const PAGE = 65536;
const BAD_VALUE = 1;

/** @type {Record<number, api.ErrorCode>} */
const CODES = {
  5: "no-room",
  6: "damaged",
  7: "too-new",
  8: "mismatch",
  9: "unsupported",
};

/** The C names in the library's messages, as this module spells them. */
const RENAMED = { max_agents: "maxAgents", ps_save_size: "saveSize()" };

/** @param {string} name @param {api.Source} source */
export async function read(name, source) {
  if (typeof source !== "string" && !(source instanceof URL)) return checkBytes(name, source);
  try {
    // Unlike an import, this is not something that a bundler tries to resolve for the browser.
    const files = Reflect.get(globalThis, "process")?.getBuiltinModule?.("node:fs/promises");
    if (files && !("document" in globalThis) && !/^(https?|data|blob):/i.test(`${source}`)) {
      const path = /^file:/i.test(`${source}`) ? new URL(source) : source;
      return checkBytes(name, await files.readFile(path));
    }
    const response = await fetch(source);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    const message = `${name} could not be read from ${source} (${cause}). Check the address.`;
    throw new PlaysmithError("file-error", message, { cause });
  }
}

/** @type {Map<api.Source, Promise<WebAssembly.Module>>} */
const modules = new Map();

/** @param {api.Source} source */
async function compile(source) {
  const bytes = await read("playsmith.wasm", source);
  try {
    return await WebAssembly.compile(bytes.slice());
  } catch (cause) {
    const message =
      `playsmith.wasm could not be compiled (${cause}). Check that it is the file that ` +
      "`playsmith sdk web` wrote, and that this browser allows WebAssembly with SIMD.";
    throw new PlaysmithError("unsupported", message, { cause });
  }
}

/** @param {api.Source} [source] */
export async function instantiate(source = new URL("../playsmith.wasm", import.meta.url)) {
  const key = source instanceof URL ? source.href : source;
  const module = modules.get(key) ?? compile(source);
  modules.set(key, module);
  module.catch(() => modules.delete(key));
  return new Library(await WebAssembly.instantiate(await module));
}

export class Library {
  #memory;
  #end;
  /** @type {Map<number, string>} */
  #warnings = new Map();

  /** @param {WebAssembly.Instance} instance */
  constructor({ exports }) {
    this.c = /** @type {Functions} */ (exports);
    this.#memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    this.#end = Number(/** @type {WebAssembly.Global} */ (exports.__heap_base).value);
    // Growing the memory replaces these, so keep no other view of it.
    this.bytes = new Uint8Array(this.#memory.buffer);
    this.words = new Uint32Array(this.#memory.buffer);
    this.floats = new Float32Array(this.#memory.buffer);
    /** Room for one call's struct, and for the values that it gives back. */
    this.struct = this.allocate(256);
    /** The `ps_behavior`, once it is open. */
    this.behavior = 0;
    /** How many calls of `learn` have named it first. */
    this.turns = 0;
  }

  /** The address of `size` bytes that last until the next reservation. @param {number} size */
  reserve(size) {
    const start = Math.ceil(this.#end / 64) * 64;
    const missing = start + size - this.bytes.length;
    if (missing > 0) {
      try {
        this.#memory.grow(Math.ceil(missing / PAGE));
      } catch (cause) {
        const message =
          `There is no memory for ${Math.ceil(size / 1e6)} MB more. ` +
          "Lower the bundle's buffer_size, or maxAgents.";
        throw new PlaysmithError("no-room", message, { cause });
      }
      this.bytes = new Uint8Array(this.#memory.buffer);
      this.words = new Uint32Array(this.#memory.buffer);
      this.floats = new Float32Array(this.#memory.buffer);
    }
    return start;
  }

  /** The address of `size` bytes that last for good. @param {number} size */
  allocate(size) {
    const start = this.reserve(size);
    this.#end = start + size;
    return start;
  }

  /** Copies bytes in, until the next reservation. @param {Uint8Array} bytes */
  put(bytes) {
    const start = this.reserve(bytes.length);
    this.bytes.set(bytes, start);
    return start;
  }

  /** @param {number} address */
  word(address, index = 0) {
    return this.words[(address >>> 2) + index];
  }

  /** @param {number} address */
  text(address) {
    const start = address >>> 0;
    return new TextDecoder().decode(this.bytes.subarray(start, this.bytes.indexOf(0, start)));
  }

  /** Throws unless the `ps_result` is PS_OK. @param {number} result @param {number} [message] */
  check(result, message) {
    if (!result) return;
    let text = this.text(message ?? this.c.ps_message(this.behavior));
    for (const [theirs, ours] of Object.entries(RENAMED)) text = text.replace(theirs, ours);
    throw new PlaysmithError(CODES[result] ?? "bad-argument", text);
  }

  /** As `check`, but a bad value's message is returned. @param {number} result */
  problem(result) {
    if (result !== BAD_VALUE) {
      this.check(result);
      return null;
    }
    const message = this.c.ps_message(this.behavior);
    if (!this.#warnings.has(message)) {
      this.#warnings.set(message, this.text(message));
      console.warn(`Playsmith: ${this.#warnings.get(message)}`);
    }
    return this.#warnings.get(message) ?? null;
  }
}
