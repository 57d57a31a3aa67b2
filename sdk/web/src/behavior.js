// Opening a bundle, its controls and its saves, and the frame budget.

import { Agents } from "./agents.js";
import { badArgument, checkBytes, checkNumber, checkOptions } from "./errors.js";
import { instantiate, read } from "./library.js";
import { StoredSaves } from "./stored_saves.js";
import { readSpec, readStats } from "./structs.js";

/** @import * as api from "../playsmith.js" */
/** @import { Library } from "./library.js" */

const NO_TARGET = -1;

/** @type {WeakMap<api.Behavior, Library>} */
const libraries = new WeakMap();

/** @type {typeof api.open} */
export async function open(bundle, options = {}) {
  const {
    seed = Math.floor(Math.random() * 2 ** 32),
    maxAgents = 32,
    frozen = false,
    wasm,
  } = checkOptions(options, ["seed", "maxAgents", "frozen", "wasm"]);
  checkNumber("seed", seed, 0, Number.MAX_SAFE_INTEGER, true);
  checkNumber("maxAgents", maxAgents, 1, 65536, true);
  const [bytes, library] = await Promise.all([read("The bundle", bundle), instantiate(wasm)]);

  const { c, struct } = library;
  const [answer, message] = [struct + 24, struct + 28]; // after the ps_options
  library.words.set([seed, seed / 2 ** 32, maxAgents, frozen ? 1 : 0, 0, 0], struct >>> 2);
  const sized = c.ps_memory_needed(library.put(bytes), bytes.length, struct, answer, message);
  library.check(sized, library.word(message));
  const size = library.word(answer);
  const memory = library.allocate(size);
  const opened = c.ps_open(library.put(bytes), bytes.length, struct, memory, size, answer, message);
  library.check(opened, library.word(message));
  library.behavior = library.word(answer);
  return new Behavior(library, maxAgents);
}

/**
 * This is `ps_learn`, which cannot reach across the behaviors' separate memories.
 * @type {typeof api.learn}
 */
export function learn(behaviors, budgetMs) {
  checkNumber("The budget in milliseconds", budgetMs, -Infinity, Infinity);
  const count = Array.isArray(behaviors) ? behaviors.length : 1;
  for (let turn = 0; turn < count; turn++) libraryAt(behaviors, turn);
  // Each call starts with another behavior, in case there is time for only one slice.
  let turn = count && libraryAt(behaviors, 0).turns++ % count;
  const start = budgetMs < Infinity ? performance.now() : 0;
  let spent = 0;
  let longest = 0;
  for (let idle = 0; idle < count; turn = (turn + 1) % count) {
    const { c, behavior } = libraryAt(behaviors, turn);
    idle = c.ps_learn_slice(behavior) ? 0 : idle + 1;
    if (!idle && budgetMs < Infinity) {
      const before = spent;
      spent = performance.now() - start;
      longest = Math.max(longest, spent - before);
      if (spent + longest >= budgetMs) break;
    }
  }
}

/** @param {api.Behavior | readonly api.Behavior[]} behaviors @param {number} index */
function libraryAt(behaviors, index) {
  const behavior = Array.isArray(behaviors) ? behaviors[index] : behaviors;
  const library = libraries.get(behavior);
  if (!library) throw badArgument("A behavior", "what `await open(...)` gave", behavior);
  return library;
}

/** @implements {api.Behavior} */
class Behavior {
  #library;
  #agents;
  #stored;
  #paused = false;
  #difficulty = 1;
  /** @type {number | null} */
  #targetWinRate = null;

  /** @param {Library} library @param {number} maxAgents */
  constructor(library, maxAgents) {
    this.spec = readSpec(library);
    this.#library = library;
    this.#agents = new Agents(library, this.spec, maxAgents);
    this.#stored = new StoredSaves(this);
    libraries.set(this, library);
  }

  /** Calls a function of the library on this behavior. @param {`ps_${string}`} name */
  #call(name, /** @type {number[]} */ ...values) {
    const library = this.#library;
    library.check(library.c[name](library.behavior, ...values));
  }

  addAgent() {
    return this.#agents.add();
  }

  /** @param {readonly api.Agent[]} agents */
  decide(agents) {
    return this.#agents.decide(agents);
  }

  abandonEpisodes() {
    this.#call("ps_abandon_episodes");
  }

  get paused() {
    return this.#paused;
  }

  set paused(paused) {
    this.#call("ps_set_paused", paused ? 1 : 0);
    this.#paused = Boolean(paused);
  }

  get targetWinRate() {
    return this.#targetWinRate;
  }

  set targetWinRate(share) {
    const target = share === null ? NO_TARGET : checkNumber("targetWinRate", share, 0, 1);
    this.#call("ps_set_target_win_rate", target);
    this.#targetWinRate = share;
  }

  get difficulty() {
    return this.#difficulty;
  }

  set difficulty(share) {
    this.#call("ps_set_difficulty", checkNumber("difficulty", share, 0, 1));
    this.#difficulty = share;
  }

  reset() {
    this.#call("ps_reset");
  }

  stats() {
    return readStats(this.#library);
  }

  saveSize() {
    const library = this.#library;
    this.#call("ps_save_size", library.struct, library.struct + 4);
    return { least: library.word(library.struct), most: library.word(library.struct, 1) };
  }

  /** @param {api.SaveOptions} [options] */
  save(options = {}) {
    const { maxSize = Infinity } = checkOptions(options, ["maxSize"]);
    checkNumber("maxSize", maxSize, 0, Infinity);
    return this.#written("ps_save", Math.min(maxSize, this.saveSize().most));
  }

  freeze() {
    const library = this.#library;
    library.c.ps_freeze(library.behavior, 0, 0, library.struct); // with no buffer, gives the size
    return this.#written("ps_freeze", library.word(library.struct));
  }

  /** What a function writes to a buffer. @param {`ps_${string}`} name @param {number} capacity */
  #written(name, capacity) {
    const library = this.#library;
    const buffer = library.reserve(capacity);
    this.#call(name, buffer, capacity, library.struct);
    return library.bytes.slice(buffer, buffer + library.word(library.struct));
  }

  /** @param {api.Bytes} save */
  load(save) {
    const library = this.#library;
    const bytes = checkBytes("A save", save);
    this.#call("ps_load", library.put(bytes), bytes.length, library.struct);
    return library.text(library.word(library.struct));
  }

  /** @param {api.Bytes} save */
  isWholeSave(save) {
    const library = this.#library;
    const bytes = checkBytes("A save", save);
    return !library.c.ps_check_save(library.put(bytes), bytes.length);
  }

  /** @param {api.SaveOptions} [options] */
  async store(slot = "", options = {}) {
    await this.#stored.add(checkSlot(slot), this.save(options));
  }

  async restore(slot = "") {
    return this.#stored.loadNewest(checkSlot(slot));
  }
}

/** @param {unknown} slot */
function checkSlot(slot) {
  if (typeof slot !== "string") throw badArgument("A slot", "a string", slot);
  return slot;
}
