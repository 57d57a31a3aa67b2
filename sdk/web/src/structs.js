// Reads the structs that playsmith.h gives back. Their layout never changes, and a pointer is a word.

/** @import * as api from "../playsmith.js" */
/** @import { Library } from "./library.js" */

const SENSOR_BYTES = 28;

/** @param {Library} library @param {number} address @param {number} count */
function words(library, address, count) {
  return Array.from({ length: count }, (_, index) => library.word(address, index));
}

/** @param {Library} library @param {number} address @returns {api.Sensor} */
function readSensor(library, address) {
  const [name, rank, , , , offset, size] = words(library, address, 7);
  const shape = Object.freeze(words(library, address + 8, rank));
  return Object.freeze({ name: library.text(name), shape, offset, size });
}

/** @param {Library} library @returns {api.Spec} */
export function readSpec(library) {
  const { c, behavior } = library;
  const fields = words(library, c.ps_get_spec(behavior), 11);
  const [name, savePrefix, sensors, branches, sensorCount, observationSize] = fields;
  const [continuousSize, branchCount, , learns, teachable] = fields.slice(6);
  const older = [];
  while (c.ps_older_save_prefix(behavior, older.length)) {
    older.push(library.text(c.ps_older_save_prefix(behavior, older.length)));
  }
  return Object.freeze({
    name: library.text(name),
    sensors: Object.freeze(
      Array.from({ length: sensorCount }, (_, i) =>
        readSensor(library, sensors + i * SENSOR_BYTES),
      ),
    ),
    observationSize,
    continuousSize,
    branches: Object.freeze(words(library, branches, branchCount)),
    learns: learns !== 0,
    teachable: teachable !== 0,
    savePrefix: library.text(savePrefix),
    olderSavePrefixes: Object.freeze(older),
  });
}

/** @param {Library} library @returns {api.Stats} */
export function readStats(library) {
  const { c, behavior, struct } = library;
  library.check(c.ps_get_stats(behavior, struct));
  const view = new DataView(library.bytes.buffer, struct);
  const count = (/** @type {number} */ field) => Number(view.getBigInt64(8 * field, true));
  const number = (/** @type {number} */ field) => view.getFloat64(8 * field, true);
  const known = (/** @type {number} */ field) =>
    Number.isNaN(number(field)) ? null : number(field);
  /** @type {api.Stats} */
  const stats = {
    steps: count(0),
    playerSteps: count(1),
    updates: count(2),
    episodes: count(3),
    droppedEpisodes: count(4),
    rolledBack: count(5),
    outliers: count(6),
    restores: count(7),
    meanReward: known(8),
    winRate: known(9),
    drift: known(10),
    ease: number(11),
    metrics: {},
  };
  const metricCount = library.word(struct, 29);
  for (let index = 0; index < metricCount; index++) {
    library.check(c.ps_get_metric(behavior, index, struct, struct + 8));
    stats.metrics[library.text(library.word(struct))] = number(1);
  }
  return stats;
}
