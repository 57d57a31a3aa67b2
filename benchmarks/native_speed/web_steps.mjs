// Times a learning step in the WebAssembly build and in onnxruntime-web, in turn, on one thread.
// Usage: node web_steps.mjs FOLDER_OF_NODE_MODULES MODULE.wasm PAIRS SECONDS GRAPH_FOLDER...
// Prints, for each graph, each pair's CPU seconds a step.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import process from "node:process";

const [packages, wasm, pairs, seconds, ...folders] = process.argv.slice(2);
const ort = createRequire(join(packages, "index.js"))("onnxruntime-web");
ort.env.wasm.numThreads = 1;

const ARRAYS = { float32: Float32Array, int32: Int32Array };

function read(folder, name) {
  return new Uint8Array(readFileSync(join(folder, name)));
}

async function ours(folder, layout) {
  const { exports } = (await WebAssembly.instantiate(readFileSync(wasm))).instance;
  const [words, inputs, state] = ["words", "inputs", "state"].map((name) => read(folder, name));
  const sizes = [words.length, 4 * layout.scratch, state.length, state.length, inputs.length];
  let end = exports.__heap_base.value;
  const places = sizes.map((size) => {
    const start = Math.ceil(end / 64) * 64;
    end = start + size;
    return start;
  });
  exports.memory.grow(Math.ceil(end / 65536));
  const bytes = new Uint8Array(exports.memory.buffer);
  bytes.set(words, places[0]);
  bytes.set(state, places[2]);
  bytes.set(inputs, places[4]);
  return (steps) => {
    exports.run_steps(...places, inputs.length / 4, steps);
    return new Float32Array(bytes.buffer, places[1])[layout.norm];
  };
}

async function theirs(folder, layout) {
  const session = await ort.InferenceSession.create(read(folder, "graph.onnx"));
  const feed = {};
  for (const [name, [type, shape]] of Object.entries(layout.feed)) {
    feed[name] = new ort.Tensor(type, new ARRAYS[type](read(folder, name).buffer), shape);
  }
  return async (steps) => {
    let outputs;
    for (let step = 0; step < steps; step++) outputs = await session.run(feed);
    return outputs.gradient_norm.data[0];
  };
}

async function timed(run, steps) {
  const before = process.cpuUsage();
  await run(steps);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6 / steps;
}

const results = [];
for (const folder of folders) {
  const layout = JSON.parse(readFileSync(join(folder, "layout.json"), "utf8"));
  const runs = [await ours(folder, layout), await theirs(folder, layout)];
  const norms = [await runs[0](3), await runs[1](3)];
  if (!(Math.abs(norms[0] / norms[1] - 1) < 1e-4)) throw new Error(`They disagree: ${norms}`);
  const steps = [];
  for (const run of runs) steps.push(Math.ceil(seconds / (await timed(run, 2))));
  const times = [];
  for (let pair = 0; pair <= pairs; pair++) {
    times.push([await timed(runs[0], steps[0]), await timed(runs[1], steps[1])]);
  }
  results.push(times.slice(1)); // the first pair warms both up
}
process.stdout.write(JSON.stringify(results));
