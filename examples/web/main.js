// The page: it opens the hunters' bundle, runs the frames, and keeps the score and what was learned.

import { learn, open } from "playsmith";
import { drawChart } from "./chart.js";
import { Game, STEPS_A_SECOND, scriptedSteering } from "./game.js";
import { Steering } from "./steering.js";
import { COLORS, View } from "./view.js";

/** @import { Round } from "./game.js" */

const LEARNING_BUDGET_MS = 2;
const STEP_MS = 1000 / STEPS_A_SECOND;

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {string} id @param {string | number} value */
const show = (id, value) => {
  element(id).textContent = value.toLocaleString();
};
/** @param {Error} error */
const report = (error) => show("status", error.message);

const learner = new URLSearchParams(location.search).get("learner") === "ppo" ? "ppo" : "dqn";
const slot = `gem-run-${learner}`;

export const hunters = await open(`build/${learner}.playsmith`, { maxAgents: 3 }).catch((error) => {
  show("lead", error.message);
  throw error;
});
// Hunters that could not be restored start afresh, and so does their history.
const restored = await hunters.restore(slot).catch(report);
export const rounds = restored ? storedRounds() : [];

const arena = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const view = new View(arena);
const steering = new Steering(arena, () => play(false));
export const game = new Game(hunters, {
  gem: (at) => view.burst(at, COLORS.gem),
  round(round) {
    const color = round.won ? COLORS.you : COLORS.them;
    view.banner = { text: round.won ? "Round won!" : "Caught!", color };
    view.burst(game.player, color);
    rounds.push(round);
    changed = true;
  },
});
let playing = false;
let scripted = false;
let changed = false;

/** @returns {Round[]} */
function storedRounds() {
  try {
    /** @type {Round[]} */
    const stored = JSON.parse(localStorage.getItem(slot) ?? "[]");
    return stored.filter((round) => Number.isFinite(round.aim) && Number.isFinite(round.seconds));
  } catch {
    return [];
  }
}

export async function store() {
  await hunters.store(slot);
  const brief = (/** @type {string} */ _, /** @type {unknown} */ value) =>
    typeof value === "number" ? Number(value.toFixed(2)) : value;
  localStorage.setItem(slot, JSON.stringify(rounds, brief));
}

function showScore() {
  let [wins, streak, best] = [0, 0, 0];
  for (const { won } of rounds) {
    wins += Number(won);
    streak = won ? streak + 1 : 0;
    best = Math.max(best, streak);
  }
  const { steps, updates } = hunters.stats();
  const figures = { wins, losses: rounds.length - wins, streak, best, steps, updates };
  for (const [id, value] of Object.entries(figures)) show(id, value);
  drawChart(element("chart"), rounds);
}

/** @param {boolean} byScript */
function play(byScript) {
  [playing, scripted] = [true, byScript];
  element("menu").hidden = true;
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

/** @param {string} headline */
function pause(headline) {
  playing = false;
  show("headline", headline);
  const past = `The hunters have learned from ${hunters.stats().steps.toLocaleString()} decisions.`;
  show("lead", `Gather five gems before a hunter touches you. ${past}`);
  element("menu").hidden = false;
}

/** @param {number} budgetMs */
export function step(budgetMs) {
  game.step(scripted ? scriptedSteering(game) : steering.direction());
  learn(hunters, budgetMs);
  view.step(game);
}

let simulated = 0;
/** @param {number} now */
function frame(now) {
  // The game has its own pace on any display, and does not make up for a long stall.
  const due = Math.round((now - simulated) / STEP_MS);
  simulated += due * STEP_MS;
  const steps = playing ? Math.min(due, 4) : 0;
  for (let i = 0; i < steps; i++) step(LEARNING_BUDGET_MS / steps);
  if (changed) store().catch(report);
  if (changed || (steps && game.steps % 30 < steps)) showScore();
  changed = false;
  if (steps) view.draw(game, steering.stick);
  requestAnimationFrame(frame);
}

function redraw() {
  showScore();
  view.draw(game, null);
}

element("play").onclick = () => play(false);
element("watch").onclick = () => play(true);
element("pause").onclick = () => pause("Paused");
element("learning").onchange = () => {
  hunters.paused = !element("learning").checked;
};
element("fair").onchange = () => {
  hunters.targetWinRate = element("fair").checked ? 0.5 : null;
};
element("learner").value = learner;
element("learner").onchange = () => {
  location.search = `learner=${element("learner").value}`;
};
element("reset").onclick = () => {
  if (!confirm("Make the hunters forget everything, and clear the score?")) return;
  hunters.reset();
  rounds.length = 0;
  view.banner.text = "";
  game.beginRound();
  changed = true;
  pause("They have forgotten you");
  redraw();
};
addEventListener("keydown", (event) => {
  // In the menu, Space presses the button that has the focus.
  if (event.code !== "Space" || event.repeat || (!playing && event.target !== document.body))
    return;
  event.preventDefault();
  if (playing) pause("Paused");
  else play(scripted);
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden || !playing) return;
  pause("Paused");
  store().catch(report);
});
new ResizeObserver(redraw).observe(document.body);

if (rounds.length) pause("They remember you");
element("play").disabled = element("watch").disabled = false;
requestAnimationFrame(frame);
