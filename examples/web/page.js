import { Host } from "./host.js";
import { Tag } from "./tag.js";

const [arena, curve, status, fast] = ["arena", "curve", "status", "fast"].map((id) =>
  document.getElementById(id),
);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function stroke(pen, points, color, width) {
  Object.assign(pen, { strokeStyle: color, lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function dot(pen, [x, y], radius, color) {
  pen.fillStyle = color;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function drawArena(game) {
  const pen = arena.getContext("2d");
  const place = (at) => at.map((x) => 20 + x * (arena.width - 40));
  pen.clearRect(0, 0, arena.width, arena.height);
  for (const hunter of game.hunters) {
    stroke(pen, hunter.trail.slice(-90).map(place), "#ff646455", 6);
    dot(pen, place(hunter.at), 18, "#ff6464");
  }
  dot(pen, place(game.runner), 18, "#4db5ff");
}

function drawCurve(rewards) {
  const pen = curve.getContext("2d"), shown = rewards.slice(-500);
  const y = (reward) => curve.height * (1 - (reward + 1.5) / 6);
  const place = (reward, i) => [70 + (i * (curve.width - 100)) / Math.max(40, shown.length), y(reward)];
  pen.clearRect(0, 0, curve.width, curve.height);
  pen.font = "26px system-ui, sans-serif";
  for (let reward = -1; reward <= 4; reward++) {
    stroke(pen, [[60, y(reward)], [curve.width - 20, y(reward)]], "#3a4560", 2);
    pen.fillStyle = "#9aa6c0";
    pen.fillText(reward, 22, y(reward) + 9);
  }
  shown.forEach((reward, i) => dot(pen, place(reward, i), 4, "#ffc14566"));
  const smooth = shown.map((_, i) => mean(shown.slice(Math.max(0, i - 9), i + 1)));
  stroke(pen, smooth.map(place), "#ffc145", 5);
}

async function play() {
  const host = await Host.load("../bundles/hunter");
  const game = (window.game = new Tag(host));
  arena.onpointermove = (event) => {
    game.pointer = [event.offsetX / arena.clientWidth, event.offsetY / arena.clientHeight];
  };
  arena.onpointerleave = () => (game.pointer = null);
  for (let clock = performance.now(); ; ) {
    const now = await new Promise(requestAnimationFrame);
    // 60 steps a second, whatever the screen's rate.
    for (clock = Math.max(clock, now - 50); clock < now; clock += 1000 / 60) {
      for (let step = 0; step < (fast.checked ? 10 : 1); step++) {
        await game.step();
        await host.learn(2);
      }
    }
    drawArena(game);
    drawCurve(game.rewards);
    status.textContent =
      `${Math.floor(game.frame / 60)} s of play · ${host.step.toLocaleString()} decisions · ` +
      `${host.updates.toLocaleString()} updates · exploring ${Math.round(100 * host.exploration)}%`;
  }
}

play().catch((error) => (status.textContent = error.message));
