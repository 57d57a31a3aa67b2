// The player's input: keys, or a stick that appears wherever a finger or the mouse goes down.

/** @import { Point } from "./game.js" */

/** How far a drag goes for full speed, as a share of the arena. */
export const STICK_REACH = 0.09;

const KEYS = {
  left: ["ArrowLeft", "KeyA"],
  right: ["ArrowRight", "KeyD"],
  up: ["ArrowUp", "KeyW"],
  down: ["ArrowDown", "KeyS"],
};

export class Steering {
  /** @type {{pointer: number, base: Point, tip: Point} | null} */
  stick = null;
  /** @type {Set<string>} */
  #held = new Set();

  /** @param {HTMLElement} arena @param {() => void} onSteer */
  constructor(arena, onSteer) {
    addEventListener("keydown", (event) => {
      const steers = Object.values(KEYS).flat().includes(event.code);
      const shortcut = event.ctrlKey || event.metaKey || event.altKey;
      if (!steers || shortcut || event.target instanceof HTMLSelectElement) return;
      event.preventDefault();
      this.#held.add(event.code);
      if (!event.repeat) onSteer();
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("blur", () => this.#held.clear());

    const place = (/** @type {PointerEvent} */ { clientX, clientY }) => {
      const { left, top, width } = arena.getBoundingClientRect();
      return { x: (clientX - left) / width, y: (clientY - top) / width };
    };
    arena.addEventListener("pointerdown", (event) => {
      arena.setPointerCapture(event.pointerId);
      this.stick = { pointer: event.pointerId, base: place(event), tip: place(event) };
      onSteer();
    });
    arena.addEventListener("pointermove", (event) => {
      if (this.stick?.pointer !== event.pointerId) return;
      const { base, tip } = Object.assign(this.stick, { tip: place(event) });
      // The base follows a long drag, so that turning back takes no longer than setting off.
      const slack = Math.max(0, 1 - STICK_REACH / Math.hypot(tip.x - base.x, tip.y - base.y));
      base.x += slack * (tip.x - base.x);
      base.y += slack * (tip.y - base.y);
    });
    arena.addEventListener("lostpointercapture", (event) => {
      if (this.stick?.pointer === event.pointerId) this.stick = null;
    });
  }

  /** @returns {Point} */
  direction() {
    if (this.stick) {
      const { base, tip } = this.stick;
      return { x: (tip.x - base.x) / STICK_REACH, y: (tip.y - base.y) / STICK_REACH };
    }
    const held = (/** @type {string[]} */ codes) => Number(codes.some((c) => this.#held.has(c)));
    return { x: held(KEYS.right) - held(KEYS.left), y: held(KEYS.down) - held(KEYS.up) };
  }
}
