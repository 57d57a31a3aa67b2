// Usage: node exchange.js FOLDER ROWS. Loads the folder's newest save, or else plays and adds one.
// Prints the counters, and the greedy choices for ROWS, which is JSON.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { choices, opened, play } from "./helpers.js";

const [folder, rows] = process.argv.slice(2);
const behavior = await opened("dqn");
const newest = readdirSync(folder).sort().at(-1);
if (newest) behavior.load(readFileSync(join(folder, newest)));
else {
  const save = play(behavior, 300).save();
  writeFileSync(join(folder, `${behavior.spec.savePrefix}000001.safetensors`), save);
}
const report = { ...behavior.stats(), choices: choices(behavior, JSON.parse(rows)) };
console.log(JSON.stringify({ ...report, laterUpdates: play(behavior, 10).stats().updates }));
