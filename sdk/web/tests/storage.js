// Tests of store() and restore(), which need a browser. Each has a slot of its own.

import { opened, play } from "./helpers.js";

function equal(actual, expected) {
  const [a, b] = [actual, expected].map((value) => JSON.stringify(value));
  if (a !== b) throw new Error(`${a} is not ${b}`);
}

const codeOf = (promise) => promise.then(String, (error) => error.code);
const done = (request) =>
  new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));

async function records(work) {
  const database = await done(indexedDB.open("playsmith"));
  const result = await done(work(database.transaction("saves", "readwrite").objectStore("saves")));
  database.close();
  return result;
}

async function numbers(slot) {
  const keys = await records((saves) => saves.getAllKeys());
  return keys.filter((key) => key[0] === slot).map((key) => key[2]);
}

/** Stores some saves, each after more play, and gives the steps of each. */
async function stored(slot, count, behavior) {
  const steps = [];
  for (let i = 0; i < count; i++) {
    steps.push(play(behavior, 5).stats().steps);
    await behavior.store(slot);
  }
  return steps;
}

async function restoredSteps(slot, name = "dqn") {
  const behavior = await opened(name);
  await behavior.restore(slot);
  return behavior.stats().steps;
}

/** Runs some work while a method of IndexedDB is replaced. */
async function withFault(name, replacement, work) {
  const original = IDBObjectStore.prototype[name];
  IDBObjectStore.prototype[name] = function (...values) {
    return replacement(original.apply(this, values));
  };
  const code = await codeOf(work());
  IDBObjectStore.prototype[name] = original;
  return code;
}

const abort = (request) => {
  request.addEventListener("success", () => request.transaction.abort());
  return request;
};

export const tests = {
  async "the newest three are kept, and slots are apart"(slot, behavior) {
    equal(await behavior.restore(slot), null);
    const steps = await stored(slot, 5, behavior);
    equal([await numbers(slot), await restoredSteps(slot)], [[3, 4, 5], steps[4]]);
    equal(await behavior.restore(`${slot} 2`), null);
    equal(await codeOf(behavior.store(2)), "bad-argument");
  },

  async "saves made at once each get a number"(slot, behavior) {
    await Promise.all([behavior, behavior, await opened("dqn")].map((each) => each.store(slot)));
    equal(await numbers(slot), [1, 2, 3]);
  },

  async "a torn save is passed over, and is not one of the three"(slot, behavior) {
    const steps = await stored(slot, 3, behavior);
    const key = (number) => [slot, behavior.spec.savePrefix, number];
    await records((saves) => saves.put(behavior.save().slice(0, -9), key(4)));
    await records((saves) => saves.put("not bytes", key(5)));
    equal(await restoredSteps(slot), steps[2]);
    await behavior.store(slot);
    equal(await numbers(slot), [2, 3, 4, 5, 6]);
  },

  async "a write that is cut short loses nothing"(slot, behavior) {
    const steps = await stored(slot, 3, behavior);
    for (const method of ["add", "delete"]) {
      equal(await withFault(method, abort, () => play(behavior, 5).store(slot)), "file-error");
      equal([await numbers(slot), await restoredSteps(slot)], [[1, 2, 3], steps[2]]);
    }
  },

  async "saves that could not be read outlive a fresh start"(slot, behavior) {
    await stored(slot, 2, behavior);
    const fresh = await opened("dqn");
    equal(await withFault("getAllKeys", abort, () => fresh.restore(slot)), "file-error");
    await stored(slot, 5, fresh);
    equal(await numbers(slot), [1, 2, 5, 6, 7]);
  },

  async "an older bundle's save is upgraded and left, and a stranger's is refused"(slot, behavior) {
    const [steps] = await stored(slot, 1, behavior);
    equal(await codeOf(restoredSteps(slot, "ppo")), "mismatch");
    const patched = await opened("patched");
    equal(patched.spec.olderSavePrefixes, [behavior.spec.savePrefix]);
    equal(typeof (await patched.restore(slot)), "string");
    equal(patched.stats().steps, steps);
    const later = await stored(slot, 4, patched);
    equal([await restoredSteps(slot, "patched"), await restoredSteps(slot)], [later[3], steps]);
  },
};

/** The failures, by the name of the test. */
export async function run() {
  const failures = {};
  for (const [name, test] of Object.entries(tests)) {
    await test(name, await opened("dqn")).catch((error) => {
      failures[name] = error.stack;
    });
  }
  return failures;
}
