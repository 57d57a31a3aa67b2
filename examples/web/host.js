// A host for DQN bundles without memory or normalisation, written from docs/bundle-format.md.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

ort.env.wasm.numThreads = 1;

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`Cannot load ${url}: ${response.status}`);
  return response.arrayBuffer();
}

function readState(file) {
  const length = Number(new DataView(file).getBigUint64(0, true));
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(file, 8, length)));
  const state = {};
  for (const [name, { shape, data_offsets: span }] of Object.entries(header)) {
    if (!name.startsWith("state/")) continue;
    const bytes = file.slice(8 + length + span[0], 8 + length + span[1]);
    state[name.slice("state/".length)] = new ort.Tensor(new Float32Array(bytes), shape);
  }
  const { step } = JSON.parse(JSON.parse(header.__metadata__.playsmith).content);
  return { state, step };
}

const scalar = (value) => new ort.Tensor(Float32Array.of(value), []);
const vector = (values) => new ort.Tensor(Float32Array.from(values), [values.length]);
const matrix = (rows, Type = Float32Array) =>
  new ort.Tensor(Type.from(rows.flat()), [rows.length, rows[0].length]);
const uniform = (rows, width) => matrix(rows.map(() => Array.from({ length: width }, Math.random)));

function call(graph, arrays) {
  return graph.run(Object.fromEntries(graph.inputNames.map((name) => [name, arrays[name]])));
}

export class Host {
  static async load(folder) {
    const manifest = JSON.parse(new TextDecoder().decode(await download(`${folder}/manifest.json`)));
    const { trainer_type: type, network_settings: network } = manifest.settings;
    if (manifest.version > 2 || type !== "dqn" || network.memory || network.normalize) {
      throw new Error("This host takes DQN bundles of version 1 or 2, without memory or normalize.");
    }
    const open = async (name) =>
      ort.InferenceSession.create(await download(`${folder}/${manifest.graphs[name].file}`));
    const saved = readState(await download(`${folder}/state.safetensors`));
    return new Host(manifest, await open("act"), await open("learn"), saved);
  }

  constructor(manifest, actGraph, learnGraph, { state, step }) {
    Object.assign(this, { manifest, actGraph, learnGraph, state, step });
    this.hyper = manifest.settings.hyperparameters;
    this.buffer = []; // a ring of the moments whose outcome is known
    this.stored = 0;
    this.owed = 0;
    this.updates = 0;
  }

  get exploration() {
    const { exploration_initial_eps: start, exploration_final_eps: end } = this.hyper;
    if (this.hyper.exploration_schedule === "constant") return start;
    const steps = this.hyper.exploration_steps ?? Math.ceil(this.manifest.settings.max_steps / 10);
    return end + (start - end) * Math.max(0, 1 - this.step / steps);
  }

  // A moment is { observation, mask, reward, terminated }, with the reward of the action before.
  record(previous, moment) {
    if (!previous) return;
    previous.next = moment;
    this.buffer[this.stored++ % this.hyper.buffer_size] = previous;
    this.step += 1;
    const warmUp = this.hyper.buffer_init_steps ?? 2 * this.hyper.batch_size;
    if (this.stored > warmUp) this.owed += 1 / this.hyper.steps_per_update;
  }

  // Gives every moment its `action`, in one call.
  async act(moments) {
    const branches = this.manifest.spec.actions.branches.length;
    const { discrete } = await call(this.actGraph, {
      ...this.state,
      obs_0: matrix(moments.map((moment) => moment.observation)),
      action_masks: matrix(moments.map((moment) => moment.mask)),
      uniform_noise: uniform(moments, moments[0].mask.length),
      branch_noise: uniform(moments, branches),
      exploration: scalar(this.exploration),
    });
    moments.forEach((moment, row) => {
      moment.action = Array.from(discrete.data.subarray(row * branches, (row + 1) * branches));
    });
  }

  // Runs the updates that are due, for about `budget` milliseconds.
  async learn(budget) {
    const deadline = performance.now() + budget;
    while (this.owed >= 1 && performance.now() < deadline) {
      this.owed -= 1;
      const outputs = await call(this.learnGraph, { ...this.state, ...this.minibatch() });
      if (!Number.isFinite(outputs.gradient_norm.data[0])) continue; // keep the old state
      for (const name of Object.keys(this.state)) this.state[name] = outputs[`new.${name}`];
      this.updates += 1;
    }
  }

  minibatch() {
    const { gamma, strength } = this.manifest.settings.reward_signals.extrinsic;
    const rows = Array.from({ length: this.manifest.rows }, () => {
      const first = this.buffer[Math.floor(Math.random() * this.buffer.length)];
      let [last, reward, discount] = [first, 0, 1];
      for (let step = 0; step < this.hyper.n_step && last.next; step++) {
        last = last.next;
        reward += discount * strength * last.reward;
        discount *= gamma;
      }
      return { first, last, reward, discount: last.terminated ? 0 : discount };
    });
    return {
      obs_0: matrix(rows.map((row) => row.first.observation)),
      discrete: matrix(rows.map((row) => row.first.action), Int32Array),
      reward: matrix(rows.map((row) => [row.reward])),
      discount: matrix(rows.map((row) => [row.discount])),
      next_obs_0: matrix(rows.map((row) => row.last.observation)),
      next_action_masks: matrix(rows.map((row) => row.last.mask)),
      valid: vector(rows.map(() => 1)),
      learning_rate: scalar(this.hyper.learning_rate),
    };
  }
}
