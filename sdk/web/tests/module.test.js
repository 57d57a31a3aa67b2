import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { getHeapStatistics } from "node:v8";
import { learn, open, PlaysmithError } from "../build/playsmith/playsmith.js";
import { bundle, choices, opened, play } from "./helpers.js";

const SIGNS = [-0.8, 0.8].map((sign) => Array(7).fill(sign));
const refusal = (code, words = /./) => {
  return (error) =>
    error instanceof PlaysmithError && error.code === code && words.test(error.message);
};

test("a bundle opens from a URL, a path or bytes, and says what it sees and does", async () => {
  const file = readFileSync(bundle("pupil"));
  const padded = new Uint8Array([0, ...file, 0]);
  const wasm = readFileSync(new URL("../build/playsmith/playsmith.wasm", import.meta.url));
  const sources = [
    fileURLToPath(bundle("pupil")),
    padded.subarray(1, -1),
    padded.slice(1, -1).buffer,
  ];
  for (const source of sources) {
    const { savePrefix, ...spec } = (await open(source, { wasm })).spec;
    assert.match(savePrefix, /^Hunter-[0-9a-f]{8}-$/);
    assert.deepEqual(spec, {
      name: "Hunter",
      sensors: [
        { name: "far", shape: [2], offset: 0, size: 2 },
        { name: "near", shape: [3], offset: 2, size: 3 },
      ],
      observationSize: 5,
      continuousSize: 2,
      branches: [3, 2],
      learns: true,
      teachable: true,
      olderSavePrefixes: [],
    });
  }
});

test("what cannot be opened is refused with its cause", async () => {
  const file = readFileSync(bundle("dqn"));
  await assert.rejects(opened("missing"), refusal("file-error", /missing.playsmith/));
  for (const bytes of [new Uint8Array(), file.subarray(0, -1), Buffer.from("<!doctype html>")]) {
    await assert.rejects(open(bytes), refusal("damaged", /playsmith bundle/));
  }
  await assert.rejects(open(undefined), refusal("bad-argument", /not undefined/));
  await assert.rejects(open(file, { wasm: file }), refusal("unsupported", /playsmith.wasm/));
  for (const options of [
    null,
    { seed: 0.5 },
    { maxAgents: 0 },
    { maxAgents: "3" },
    { agents: 3 },
  ]) {
    await assert.rejects(open(file, options), refusal("bad-argument"));
  }
});

test("the seed decides the play", async () => {
  const save = async (seed) => play(await opened("ppo", { seed }), 80).save();
  assert.deepEqual(await save(1), await save(1));
  assert.notDeepEqual(await save(1), await save(1 + 2 ** 32));
});

test("it learns, and a save, a frozen copy and a reset each give the weights expected", async () => {
  const behavior = await opened("dqn");
  const shipped = behavior.freeze();
  const learned = play(behavior, 400).freeze();
  assert.deepEqual(
    choices(behavior, SIGNS).map(([x]) => x),
    [0, 2],
  );
  assert.notDeepEqual(learned, shipped);

  const frozen = await opened("dqn", { frozen: true });
  assert.match(frozen.load(behavior.save()), /whole/);
  assert.equal(frozen.spec.learns, false);
  assert.deepEqual(play(frozen, 100).freeze(), learned);

  const { least, most } = behavior.saveSize();
  const capped = behavior.save({ maxSize: least + 5000 });
  assert.equal(behavior.save().length, most);
  assert.ok(least < capped.length && capped.length <= least + 5000);
  assert.throws(() => behavior.save({ maxSize: least - 1 }), refusal("no-room", /saveSize/));
  behavior.reset();
  assert.deepEqual(behavior.freeze(), shipped);
  behavior.load(capped);
  assert.deepEqual(behavior.freeze(), learned);
});

test("a torn save, or another bundle's, is refused and changes nothing", async () => {
  const behavior = play(await opened("dqn"), 100);
  const save = behavior.save();
  const other = (await opened("ppo")).save();
  assert.throws(() => behavior.load(save.subarray(0, -1)), refusal("damaged"));
  assert.throws(() => behavior.load(other), refusal("mismatch"));
  assert.throws(() => behavior.load(null), refusal("bad-argument"));
  const wholes = [save, other, save.subarray(0, -1)].map((each) => behavior.isWholeSave(each));
  assert.deepEqual(wholes, [true, true, false]);
  assert.deepEqual(behavior.save(), save);
  await assert.rejects(behavior.store(), refusal("unsupported", /save\(\)/));
});

test("rewards, endings and results reach the stats", async () => {
  const behavior = await opened("dqn");
  const agent = behavior.addAgent();
  const episode = (reward, ending) => {
    behavior.decide([agent]);
    agent.reward += reward;
    behavior.decide([agent]);
    agent.reward += reward;
    agent.endEpisode(ending);
    return behavior.stats();
  };
  assert.deepEqual([behavior.stats().meanReward, behavior.stats().winRate], [null, null]);
  const lost = episode(2, { won: false });
  assert.deepEqual([lost.steps, lost.playerSteps, lost.episodes, lost.meanReward], [2, 2, 1, 4]);
  assert.ok(episode(1).winRate > lost.winRate);
  const terminated = async (truncated) => {
    const fresh = await opened("dqn");
    const only = fresh.addAgent();
    fresh.decide([only]);
    only.endEpisode({ truncated });
    const save = Buffer.from(fresh.save());
    const start = 8 + save.readUInt32LE(0);
    const [, end] = JSON.parse(save.toString("utf8", 8, start))["rows/terminated"].data_offsets;
    return save.readFloatLE(start + end - 4);
  };
  assert.deepEqual([await terminated(false), await terminated(true)], [1, 0]);
  behavior.decide([agent]);
  behavior.abandonEpisodes();
  agent.endEpisode();
  assert.equal(behavior.stats().episodes, 2);
  assert.ok(Object.values(play(behavior, 100).stats().metrics).some((value) => value > 0));
});

test("pausing, the difficulty and the target win rate take effect", async () => {
  const behavior = await opened("dqn");
  const variety = () => new Set(choices(behavior, Array(40).fill(SIGNS[0])).map(String)).size;
  assert.equal(variety(), 1);
  behavior.difficulty = 0;
  assert.ok(variety() > 4);
  Object.assign(behavior, { difficulty: 0.7, paused: true, targetWinRate: 0.1 });
  assert.equal(play(behavior, 50).stats().steps, 0);
  const agent = behavior.addAgent();
  for (let round = 0; round < 30; round++) {
    behavior.decide([agent]);
    agent.endEpisode({ won: true });
  }
  assert.ok(behavior.stats().ease > 0);
  for (const bad of [50, NaN, "0.5", undefined]) {
    assert.throws(() => Object.assign(behavior, { targetWinRate: bad }), refusal("bad-argument"));
    assert.throws(() => Object.assign(behavior, { difficulty: bad }), refusal("bad-argument"));
  }
  assert.deepEqual(
    [behavior.difficulty, behavior.paused, behavior.targetWinRate],
    [0.7, true, 0.1],
  );
  behavior.targetWinRate = null;
  assert.equal(behavior.stats().ease, 0);
});

test("each agent has its own mask, and the others copy a teacher", async () => {
  const behavior = await opened("pupil");
  const [pupil, teacher] = [behavior.addAgent(), behavior.addAgent()];
  teacher.taught = true;
  teacher.continuous.set([0.5, -0.5]);
  teacher.discrete.set([2, 0]);
  pupil.mask.set([1, 1, 1, 0, 1]);
  for (let step = 0; step < 200; step++) {
    behavior.decide([pupil, teacher]);
    learn(behavior, Infinity);
  }
  behavior.paused = true;
  behavior.decide([teacher, pupil]);
  assert.deepEqual([...teacher.continuous, ...teacher.discrete], [0.5, -0.5, 2, 0]);
  assert.deepEqual([...pupil.discrete], [2, 1]);
  assert.ok(Math.hypot(pupil.continuous[0] - 0.5, pupil.continuous[1] + 0.5) < 0.2);
});

test("a bad value is one warning, and every agent still gets an action", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const behavior = await opened("dqn");
  const agents = [behavior.addAgent(), behavior.addAgent()];
  agents[1].mask.set([0, 0, 1, 0, 1, 0]);
  agents[0].observations[3] = NaN;
  assert.match(behavior.decide(agents), /observation is a NaN/);
  assert.match(agents[0].endEpisode(), /observation is a NaN/);
  assert.deepEqual([...agents[1].discrete], [2, 1]);
  agents[0].observations[3] = 0;
  agents[0].reward += undefined;
  assert.match(behavior.decide(agents), /reward is a NaN/);
  assert.equal(behavior.decide(agents), null);
  agents[1].mask.fill(0);
  assert.match(behavior.decide(agents), /mask allows no choice/);
  assert.deepEqual([warn.mock.callCount(), behavior.stats().droppedEpisodes], [3, 4]);
});

test("a wrong call throws, and the game plays on", async () => {
  const behavior = await opened("dqn", { maxAgents: 3 });
  const [agent, removed] = [behavior.addAgent(), behavior.addAgent(), behavior.addAgent()];
  assert.throws(() => behavior.addAgent(), refusal("no-room", /maxAgents/));
  removed.remove();
  const foreign = (await opened("dqn")).addAgent();
  agent.reward = 3;
  const before = behavior.save();
  for (const agents of [[removed], [foreign], [agent, agent], Array(5000).fill(agent), [null]]) {
    assert.throws(() => behavior.decide(agents), refusal("unknown-agent", /addAgent/));
  }
  assert.throws(() => removed.remove(), refusal("unknown-agent"));
  assert.throws(() => removed.endEpisode(), refusal("unknown-agent"));
  assert.throws(() => behavior.decide(agent), refusal("bad-argument", /array/));
  assert.throws(() => agent.endEpisode({ won: 2 }), refusal("bad-argument"));
  assert.throws(() => agent.endEpisode({ win: true }), refusal("bad-argument", /won/));
  assert.throws(() => Object.assign(agent, { observations: [1] }), TypeError);
  assert.throws(() => learn(behavior), refusal("bad-argument", /budget/));
  assert.throws(() => learn(opened("dqn"), 1), refusal("bad-argument", /await/));
  assert.deepEqual([behavior.save(), agent.reward], [before, 3]);
  assert.deepEqual([behavior.decide([]), behavior.decide([agent])], [null, null]);
});

test("behaviors share a budget, and take turns even when it holds one slice", async (t) => {
  const pair = [play(await opened("ppo"), 80, null), play(await opened("ppo"), 80, null)];
  let clock = 0; // a slice takes a quarter of a millisecond
  t.mock.method(performance, "now", () => clock++ / 4);
  learn(pair, 1.1);
  assert.equal(clock, 1 + 4);
  for (let frame = 0; frame < 5000 && !pair[0].stats().updates; frame++) learn(pair, 0);
  learn(pair, 0);
  assert.ok(pair[0].stats().updates > 0);
  assert.equal(pair[1].stats().updates, pair[0].stats().updates);
});

test("a steady step allocates nothing for its agents", async () => {
  const behavior = await opened("dqn");
  const agents = Array.from({ length: 32 }, () => behavior.addAgent());
  behavior.paused = true;
  const allocated = () => {
    const before = getHeapStatistics().used_heap_size;
    for (let step = 0; step < 1000; step++) {
      behavior.decide(agents);
      learn(behavior, Infinity);
    }
    return getHeapStatistics().used_heap_size - before;
  };
  // One object for each step would be 12,000 bytes. A collection would make it negative.
  const rounds = Array.from({ length: 8 }, allocated);
  assert.ok(
    rounds.some((bytes) => bytes >= 0 && bytes < 4000),
    `${rounds}`,
  );
});
