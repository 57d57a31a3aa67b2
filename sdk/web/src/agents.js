// Agents, and the copying of their arrays to and from the library. A decision allocates nothing.

import { badArgument, checkNumber, checkOptions, PlaysmithError } from "./errors.js";

/** @import * as api from "../playsmith.js" */
/** @import { Library } from "./library.js" */

const ENDING = /** @type {const} */ (["truncated", "won"]);
const PLAIN_ENDING = {};
const NO_RESULT = -1;
const UNKNOWN_AGENT = 3;

/** @implements {api.Agent} */
class Agent {
  reward = 0;
  taught = false;
  #owner;

  /** @param {Agents} owner @param {api.Spec} spec @param {number} maskSize */
  constructor(owner, spec, maskSize) {
    this.#owner = owner;
    this.observations = new Float32Array(spec.observationSize);
    this.mask = new Uint8Array(maskSize).fill(1);
    this.continuous = new Float32Array(spec.continuousSize);
    this.discrete = new Int32Array(spec.branches.length);
    for (const name of ["observations", "mask", "continuous", "discrete"]) {
      Object.defineProperty(this, name, { writable: false, configurable: false });
    }
  }

  /** @param {api.Ending} [ending] */
  endEpisode(ending = PLAIN_ENDING) {
    return this.#owner.end(this, checkOptions(ending, ENDING));
  }

  remove() {
    this.#owner.remove(this);
  }
}

/** One behavior's agents. */
export class Agents {
  #library;
  #spec;
  #maskSize;
  /** @type {Map<api.Agent, number>} */
  #ids = new Map();
  /** The address of each array of `ps_decisions` and `ps_endings`, and of those structs. */
  #at;

  /** @param {Library} library @param {api.Spec} spec @param {number} rows */
  constructor(library, spec, rows) {
    this.#library = library;
    this.#spec = spec;
    this.#maskSize = spec.branches.reduce((sum, size) => sum + size, 0);
    const at = {
      agents: library.allocate(4 * rows),
      observations: library.allocate(4 * rows * spec.observationSize),
      rewards: library.allocate(4 * rows),
      masks: library.allocate(rows * this.#maskSize),
      flags: library.allocate(rows), // `taught`, or `truncated`
      continuous: library.allocate(4 * rows * spec.continuousSize),
      discrete: library.allocate(4 * rows * spec.branches.length),
      result: library.allocate(4),
      decisions: library.allocate(4 * 9),
      ending: library.allocate(4 * 8),
    };
    const both = [1, spec.observationSize, at.agents, at.observations, at.rewards, at.masks];
    library.words.set([...both, at.flags, at.continuous, at.discrete], at.decisions >>> 2);
    library.words.set([...both, at.flags, at.result], at.ending >>> 2);
    this.#at = at;
  }

  add() {
    const library = this.#library;
    library.check(library.c.ps_add_agent(library.behavior, library.struct));
    const agent = new Agent(this, this.#spec, this.#maskSize);
    this.#ids.set(agent, library.word(library.struct) | 0);
    return agent;
  }

  /** @param {api.Agent} agent */
  remove(agent) {
    const library = this.#library;
    library.check(library.c.ps_remove_agent(library.behavior, this.#idOf(agent)));
    this.#ids.delete(agent);
  }

  /** @param {readonly api.Agent[]} agents */
  decide(agents) {
    if (!Array.isArray(agents)) throw badArgument("The agents", "in an array", agents);
    const library = this.#library;
    const { bytes, words, floats } = library;
    const at = this.#at;
    // Checked first, so that no row is written past the arrays' ends.
    for (let row = 0; row < agents.length; row++) this.#idOf(agents[row]);
    if (agents.length > this.#ids.size) throw unknownAgent();
    for (let row = 0; row < agents.length; row++) {
      const { taught, continuous, discrete } = agents[row];
      this.#write(agents[row], row);
      bytes[at.flags + row] = taught ? 1 : 0;
      if (taught) {
        floats.set(continuous, (at.continuous >>> 2) + row * continuous.length);
        words.set(discrete, (at.discrete >>> 2) + row * discrete.length);
      }
    }
    words[at.decisions >>> 2] = agents.length;
    const result = library.c.ps_decide(library.behavior, at.decisions);
    if (result === UNKNOWN_AGENT) throw unknownAgent();
    const problem = library.problem(result);
    let value = at.continuous >>> 2;
    let choice = at.discrete >>> 2;
    for (let row = 0; row < agents.length; row++) {
      const { continuous, discrete } = agents[row];
      for (let i = 0; i < continuous.length; i++) continuous[i] = floats[value++];
      for (let i = 0; i < discrete.length; i++) discrete[i] = words[choice++];
      agents[row].reward = 0;
    }
    return problem;
  }

  /** @param {api.Agent} agent @param {api.Ending} ending */
  end(agent, { truncated, won }) {
    const library = this.#library;
    const result = typeof won === "boolean" ? Number(won) : won;
    library.floats[this.#at.result >>> 2] =
      result === undefined ? NO_RESULT : checkNumber("won, if not a boolean,", result, 0, 1);
    library.bytes[this.#at.flags] = truncated ? 1 : 0;
    this.#write(agent, 0);
    const problem = library.problem(library.c.ps_end_episodes(library.behavior, this.#at.ending));
    agent.reward = 0;
    return problem;
  }

  /** @param {api.Agent} agent */
  #idOf(agent) {
    const id = this.#ids.get(agent);
    if (id === undefined) throw unknownAgent();
    return id;
  }

  /** @param {api.Agent} agent @param {number} row */
  #write(agent, row) {
    const { bytes, words, floats } = this.#library;
    const at = this.#at;
    words[(at.agents >>> 2) + row] = this.#idOf(agent);
    floats[(at.rewards >>> 2) + row] = agent.reward;
    floats.set(agent.observations, (at.observations >>> 2) + row * this.#spec.observationSize);
    bytes.set(agent.mask, at.masks + row * this.#maskSize);
  }
}

function unknownAgent() {
  return new PlaysmithError(
    "unknown-agent",
    "An agent is not this behavior's, has been removed, or is in the array twice. " +
      "Use each agent from addAgent() once.",
  );
}
