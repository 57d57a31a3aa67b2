// tests/tools/test_sdk_web.py copies this folder into the built web example, and runs it there.

import { learn, open } from "../build/playsmith/playsmith.js";

export const bundle = (name) => new URL(`../build/${name}.playsmith`, import.meta.url);
export const opened = (name, options) => open(bundle(name), { seed: 1, ...options });

/** Adds agents that are paid for choosing the sign of what they see, and plays some steps. */
export function play(behavior, steps, budgetMs = Infinity) {
  const agents = [behavior.addAgent(), behavior.addAgent()];
  for (let step = 0; step < steps; step++) {
    for (const [index, agent] of agents.entries()) {
      agent.reward += (agent.discrete[0] - 1) * Math.sign(agent.observations[0]);
      agent.observations.fill(Math.sin(step * step + index));
      if (step % 10 === 9) agent.endEpisode();
    }
    behavior.decide(agents);
    if (budgetMs !== null) learn(behavior, budgetMs);
  }
  for (const agent of agents) agent.remove();
  return behavior;
}

/** The greedy choices for each row of observations. */
export function choices(behavior, rows) {
  const agent = behavior.addAgent();
  behavior.paused = true;
  const chosen = rows.map((row) => {
    agent.observations.set(row);
    behavior.decide([agent]);
    return [...agent.discrete];
  });
  behavior.paused = false;
  agent.remove();
  return chosen;
}
