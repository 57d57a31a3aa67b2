// Charts every round that has been played. A long history is averaged down to a few dozen points.

/** @import { Round } from "./game.js" */

const MOST_POINTS = 60;
const RECENT = 8; // rounds

/** @param {readonly Round[]} rounds @param {(round: Round) => number} value */
const sum = (rounds, value) => rounds.reduce((total, round) => total + value(round), 0);

/** @param {readonly Round[]} rounds */
function summarize(rounds) {
  const each = Math.ceil(rounds.length / MOST_POINTS);
  const points = [];
  let minutes = 0;
  for (let start = 0; start < rounds.length; start += each) {
    const end = Math.min(rounds.length, start + each);
    const own = rounds.slice(start, end);
    const recent = rounds.slice(Math.max(0, end - Math.max(each, RECENT)), end);
    minutes += sum(own, (round) => round.seconds) / 60;
    points.push({
      minutes,
      them: sum(own, (round) => round.aim) / own.length,
      you: sum(recent, (round) => Number(round.won)) / recent.length,
    });
  }
  return points;
}

/** @param {Element} svg @param {readonly Round[]} rounds */
export function drawChart(svg, rounds) {
  const { width, height } = svg.getBoundingClientRect();
  const points = summarize(rounds);
  const span = Math.max(2, points.at(-1)?.minutes ?? 0);
  const x = (/** @type {number} */ minutes) => 38 + ((width - 54) * minutes) / span;
  const y = (/** @type {number} */ share) => 8 + (height - 30) * (1 - share);
  const parts = [0, 0.5, 1].map(
    (share) =>
      `<line x1="${x(0)}" x2="${x(span)}" y1="${y(share)}" y2="${y(share)}"/>` +
      `<text x="32" y="${y(share) + 4}" text-anchor="end">${100 * share}%</text>`,
  );
  const power = 10 ** Math.floor(Math.log10(span / 2));
  const tick = power * ([1, 2, 5].find((times) => span / (times * power) < 5) ?? 10);
  for (let at = 0; at <= span; at += tick) {
    const label = at ? `${at} min` : 0;
    parts.push(`<text x="${x(at)}" y="${height - 3}" text-anchor="middle">${label}</text>`);
  }
  for (const line of /** @type {const} */ (["you", "them"])) {
    const path = points.map((point) => [x(point.minutes), y(point[line])]);
    parts.push(`<polyline class="${line}" points="${path.join(" ")}"/>`);
    for (const [cx, cy] of path.slice(-1)) {
      parts.push(`<circle class="${line}" cx="${cx}" cy="${cy}" r="4"/>`);
    }
  }
  svg.innerHTML = parts.join("");
}
