// Draws the arena. Its effects move with the game's steps, so they pause with it.

import { GEMS_A_ROUND, RADIUS } from "./game.js";
import { STICK_REACH } from "./steering.js";

/** @import { Body, Game, Point } from "./game.js" */
/** @import { Steering } from "./steering.js" */

export const COLORS = { you: "#4fd1ff", them: "#ff6b81", gem: "#ffd45e" };
const TRAIL = 26; // steps
const BURST = 32;

export class View {
  /** Shown between rounds. */
  banner = { text: "", color: COLORS.you };
  #pen;
  #time = 0;
  /** @type {Map<Body, Point[]>} */
  #trails = new Map();
  /** @type {(Point & {color: string, began: number})[]} */
  #bursts = [];

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /** @param {Point} at @param {string} color */
  burst({ x, y }, color) {
    this.#bursts.push({ x, y, color, began: this.#time });
  }

  /** @param {Game} game */
  step(game) {
    this.#time++;
    this.#bursts = this.#bursts.filter(({ began }) => this.#time - began < BURST);
    for (const body of [game.player, ...game.hunters]) {
      const trail = game.steps > 0 ? (this.#trails.get(body) ?? []) : [];
      this.#trails.set(body, [...trail.slice(-TRAIL), { x: body.x, y: body.y }]);
    }
  }

  /** @param {Game} game @param {Steering["stick"]} stick */
  draw(game, stick) {
    const pen = this.#pen;
    const { canvas } = pen;
    const size = Math.round(canvas.clientWidth * devicePixelRatio);
    if (canvas.width !== size || canvas.height !== size) canvas.width = canvas.height = size;
    pen.setTransform(size, 0, 0, size, 0, 0);
    pen.clearRect(0, 0, 1, 1);
    for (let x = 1; x < 12; x++) {
      for (let y = 1; y < 12; y++) this.#disc({ x: x / 12, y: y / 12 }, 0.0025, "#7f9bd9", 0.25);
    }
    for (let i = 0; i < GEMS_A_ROUND; i++) {
      const at = { x: 0.5 + 0.05 * (i - (GEMS_A_ROUND - 1) / 2), y: 0.045 };
      this.#diamond(at, 0.019, i < game.gems ? 1 : 0.18);
    }
    this.#disc(game.gem, RADIUS * (1.8 + 0.3 * Math.sin(this.#time / 9)), COLORS.gem, 0.13);
    this.#diamond(game.gem, 1.15 * RADIUS, 1);
    for (const hunter of game.hunters) this.#character(hunter, COLORS.them);
    this.#character(game.player, COLORS.you);
    for (const { x, y, color, began } of this.#bursts) {
      const age = (this.#time - began) / BURST;
      for (let angle = 0; angle < 6.2; angle += Math.PI / 6) {
        const reach = 0.13 * Math.sqrt(age);
        const at = { x: x + reach * Math.cos(angle), y: y + reach * Math.sin(angle) };
        this.#disc(at, 0.009 * (1 - age), color, 1);
      }
    }
    if (stick) {
      this.#disc(stick.base, STICK_REACH, "#fff", 0.07);
      this.#disc(stick.tip, 0.4 * STICK_REACH, "#fff", 0.18);
    }
    if (game.steps < 0) {
      pen.resetTransform();
      pen.font = `700 ${size / 14}px system-ui, sans-serif`;
      Object.assign(pen, { globalAlpha: 1, fillStyle: this.banner.color, textAlign: "center" });
      pen.fillText(this.banner.text, size / 2, size * 0.2);
    }
  }

  /** Its eyes look where it is going. @param {Body} body @param {string} color */
  #character(body, color) {
    for (const [index, at] of (this.#trails.get(body) ?? []).entries()) {
      this.#disc(at, (RADIUS * index) / TRAIL, color, 0.06);
    }
    this.#disc(body, RADIUS, color, 1);
    const look = RADIUS / (Math.hypot(body.vx, body.vy) + 0.001);
    for (const side of [-0.36, 0.36]) {
      const eye = (/** @type {number} */ ahead) => ({
        x: body.x + side * RADIUS + ahead * look * body.vx,
        y: body.y - 0.1 * RADIUS + ahead * look * body.vy,
      });
      this.#disc(eye(0.3), 0.3 * RADIUS, "#fff", 1);
      this.#disc(eye(0.45), 0.16 * RADIUS, "#111729", 1);
    }
  }

  /** @param {Point} at @param {number} radius @param {string} color @param {number} alpha */
  #disc({ x, y }, radius, color, alpha) {
    const pen = this.#pen;
    pen.globalAlpha = alpha;
    pen.fillStyle = color;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  /** @param {Point} at @param {number} radius @param {number} alpha */
  #diamond({ x, y }, radius, alpha) {
    const pen = this.#pen;
    pen.globalAlpha = alpha;
    pen.fillStyle = COLORS.gem;
    pen.beginPath();
    pen.moveTo(x, y - radius);
    pen.lineTo(x + 0.75 * radius, y);
    pen.lineTo(x, y + radius);
    pen.lineTo(x - 0.75 * radius, y);
    pen.fill();
  }
}
