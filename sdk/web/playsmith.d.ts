/**
 * Playsmith: characters that keep learning inside the shipped game. This file is the whole
 * interface, and its manual.
 *
 *     const boss = await open("boss.playsmith");
 *     const agents = [boss.addAgent()];
 *     await boss.restore();
 *
 *     // each frame:
 *     agents[0].observations.set(whatItSees);
 *     agents[0].reward += whatItEarned;
 *     boss.decide(agents);
 *     move(agents[0].discrete[0]);
 *     learn(boss, 1);
 *
 *     await boss.store();
 *
 * A call that cannot be carried out throws a `PlaysmithError` and changes nothing.
 */

export type Bytes = ArrayBuffer | ArrayBufferView;

/** A file's bytes, or where to get them: a URL, or in Node a path. */
export type Source = Bytes | URL | string;

export interface Options {
  /** A whole number. With no limit in `learn`, the same seed and calls give the same play. */
  seed?: number | undefined;
  /** The most agents that exist at once, from 1 to 65,536. The default is 32. */
  maxAgents?: number | undefined;
  /** Only play, and need no memory for learning. Saves still load. */
  frozen?: boolean | undefined;
  /** playsmith.wasm, if it is not beside playsmith.js. */
  wasm?: Source | undefined;
}

/**
 * Opens the file that `playsmith bundle --out NAME.playsmith` wrote. There is nothing to close: a
 * behavior's memory is collected with it.
 */
export function open(bundle: Source, options?: Options): Promise<Behavior>;

/**
 * Learns until nothing is due, or until more would take longer than `budgetMs` by
 * `performance.now()`. Several behaviors take turns, so they share the budget. Each call does at
 * least one slice of work, some tens of microseconds, if any is due. `Infinity` is no limit.
 */
export function learn(behaviors: Behavior | readonly Behavior[], budgetMs: number): void;

/** One kind of character: one bundle, one policy, and all that it has learned. */
export interface Behavior {
  readonly spec: Spec;

  /** All of a behavior's agents share what any of them learns. */
  addAgent(): Agent;

  /**
   * Takes these agents' observations, masks and rewards, and fills in their actions. One call for
   * many agents is much faster than a call for each. An agent's first decision begins an episode.
   *
   * Returns null, or what was wrong with a value: a NaN, an infinity, or a mask that allows nothing.
   * Every agent still gets an action, and that agent's episode is not learned from. The first
   * problem of each kind is also a warning in the console.
   */
  decide(agents: readonly Agent[]): string | null;

  /** Breaks off every open episode, as when a level is reloaded. They are neither won nor lost. */
  abandonEpisodes(): void;

  /** Paused agents neither learn nor explore. */
  paused: boolean;

  /** The share of episodes to win, from 0 to 1, by easing off. Null, the default, plays its best. */
  targetWinRate: number | null;

  /** The share of decisions that are the policy's own, from 0 to 1. The rest are random. */
  difficulty: number;

  /** Goes back to the bundle's own weights, with no experience. Agents and controls stay. */
  reset(): void;

  stats(): Stats;

  /**
   * What has been learned, with as much of the newest experience as fits in `maxSize` bytes. Every
   * Playsmith host reads these bytes. They have a checksum, so a torn save is refused whole.
   */
  save(options?: SaveOptions): Uint8Array<ArrayBuffer>;

  /** The size of a save with no experience, and with all that is held. */
  saveSize(): { least: number; most: number };

  /**
   * Goes on from a save of this bundle, or of an older one that it upgrades. Open episodes are
   * abandoned. Returns a sentence on what was kept.
   */
  load(save: Bytes): string;

  /** Whether these bytes are a whole save, of any bundle, that this release can read. */
  isWholeSave(save: Bytes): boolean;

  /**
   * Adds a save to the browser's IndexedDB, whole or not at all. An earlier one is deleted only if
   * it is whole, and so are three newer. Each `slot`, such as a player's name, has its own saves.
   */
  store(slot?: string, options?: SaveOptions): Promise<void>;

  /**
   * Loads the slot's newest save that is whole. If this bundle has none, it takes one of an older
   * bundle that it upgrades. Gives a sentence on what was kept, or null for a new player. After a
   * failure the behavior can play, learn and store, and the saves that it found are not deleted.
   */
  restore(slot?: string): Promise<string | null>;

  /** What has been learned, as an ordinary .onnx policy. */
  freeze(): Uint8Array<ArrayBuffer>;
}

export interface SaveOptions {
  maxSize?: number | undefined;
}

/** One character. Its arrays are made once: write into them, and read from them. */
export interface Agent {
  /** All the sensors' values, one after another. */
  readonly observations: Float32Array;
  /** All the branches' choices, one after another: 1 where allowed, as all are at first. */
  readonly mask: Uint8Array;
  /** Add what it earns. Each decision and each ending takes it, and sets it to 0. */
  reward: number;

  /** Its action: values from -1 to 1. */
  readonly continuous: Float32Array;
  /** Its action: one choice from each branch. */
  readonly discrete: Int32Array;
  /** While true, the game puts a teacher's action in those two arrays before each decision. */
  taught: boolean;

  /**
   * Call it with the last observations in place, before the game starts again. It returns what
   * `decide` does. If the agent has not decided since its last episode, nothing ends.
   */
  endEpisode(ending?: Ending): string | null;

  /** What it has done so far is still learned from. If it died, call `endEpisode` first. */
  remove(): void;
}

export interface Ending {
  /** Time ran out, and the task had not ended. */
  truncated?: boolean | undefined;
  /** Or 0.5 for a draw. By default, a win is a last reward above 0. */
  won?: boolean | number | undefined;
}

/** What a behavior sees and does. */
export interface Spec {
  readonly name: string;
  readonly sensors: readonly Sensor[];
  readonly observationSize: number;
  readonly continuousSize: number;
  /** The number of choices in each discrete branch. */
  readonly branches: readonly number[];
  /** False if it is frozen. */
  readonly learns: boolean;
  /** It learns by copying a teacher, and not from rewards. */
  readonly teachable: boolean;
  /** Other hosts keep a save in the file `<savePrefix><number>.safetensors`. */
  readonly savePrefix: string;
  /** Those of the older bundles that this one upgrades, the newest first. */
  readonly olderSavePrefixes: readonly string[];
}

export interface Sensor {
  readonly name: string;
  /** [values], [entities, values], or an image's [channels, height, width], from 0 to 1. */
  readonly shape: readonly number[];
  /** Where its values begin in `observations`. */
  readonly offset: number;
  readonly size: number;
}

export interface Stats {
  /** Decisions learned from, those before shipping included. */
  steps: number;
  /** Those since shipping. */
  playerSteps: number;
  /** Gradient steps, counted as `steps` is. */
  updates: number;
  episodes: number;
  /** Episodes left out for a bad value. */
  droppedEpisodes: number;
  /** Updates discarded because they gave a NaN. */
  rolledBack: number;
  /** Observations and rewards clipped for being far larger than usual. */
  outliers: number;
  /** Returns to the last good weights, because play had declined. */
  restores: number;
  /** Of the latest 100 episodes. Null before the first. */
  meanReward: number | null;
  /** Of the latest episodes. Null before the first. */
  winRate: number | null;
  /** How far play is from the shipped policy's. Null if the bundle does not measure it. */
  drift: number | null;
  /** How much it holds back for `targetWinRate`: 0 is not at all. */
  ease: number;
  /** The latest update's figures, such as `value_loss`. */
  metrics: Record<string, number>;
}

/** Later releases may add codes. */
export type ErrorCode =
  | "bad-argument"
  | "unknown-agent" // removed, another behavior's, or twice in one call
  | "no-room" // too many agents, too little memory, or too small a maxSize
  | "damaged" // the bytes are not a whole bundle or save
  | "too-new" // a later Playsmith wrote them
  | "mismatch" // a save of another bundle
  | "unsupported" // this bundle, or this browser, cannot do that
  | "file-error"; // a file could not be fetched, or the browser's storage refused

/** Its message gives the cause and the fix. */
export class PlaysmithError extends Error {
  constructor(code: ErrorCode, message: string, options?: { cause?: unknown });
  readonly code: ErrorCode;
}
