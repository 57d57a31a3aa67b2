// The rules, and all that the hunters need of Playsmith. The arena is 1 by 1, and a step is 1/60 s.
// A round is yours if you gather its gems, and theirs if one of them touches you first.

/** @import { Agent, Behavior } from "playsmith" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {Point & {vx: number, vy: number}} Body */
/** @typedef {Body & {agent: Agent}} Hunter */
/** @typedef {{won: boolean, aim: number, seconds: number}} Round */

export const STEPS_A_SECOND = 60;
export const GEMS_A_ROUND = 5;
export const RADIUS = 0.026;
const HUNTERS = 3;
const PLAYER_SPEED = 0.0105;
const HUNTER_SPEED = 0.0045; // as a round begins. They speed up, so that there is no stand-off
const HUNTER_HASTE = 0.0045 / (18 * STEPS_A_SECOND);
const DECISION_PERIOD = 6;
const BREAK = 45; // steps between rounds

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
/** @param {number} x */
const inside = (x) => Math.min(1 - RADIUS, Math.max(RADIUS, x));

/** Turns a body's speed toward a direction, of length 1 at most, and moves it. */
function move(/** @type {Body} */ body, /** @type {Point} */ direction, speed = 0, grip = 0) {
  const scale = speed / Math.max(1, Math.hypot(direction.x, direction.y));
  body.vx += grip * (scale * direction.x - body.vx);
  body.vy += grip * (scale * direction.y - body.vy);
  body.x = inside(body.x + body.vx);
  body.y = inside(body.y + body.vy);
}

/** A random place at least `gap` away from a point. @param {Point} point @param {number} gap */
function awayFrom(point, gap) {
  for (;;) {
    const place = { x: 0.07 + 0.86 * Math.random(), y: 0.07 + 0.86 * Math.random() };
    if (distance(place, point) > gap) return place;
  }
}

export class Game {
  /** @type {Body} */
  player = { x: 0.5, y: 0.5, vx: 0, vy: 0 };
  gem = { x: 0, y: 0 };
  gems = 0;
  /** The steps of this round. They are negative until it starts. */
  steps = 0;
  /** The sum, over this round's moves, of the share of each that was toward the player. */
  #aim = 0;
  #behavior;
  #agents;
  #events;

  /**
   * @param {Behavior} behavior
   * @param {{gem(at: Point): void, round(round: Round): void}} events
   */
  constructor(behavior, events) {
    this.#behavior = behavior;
    this.#events = events;
    this.#agents = Array.from({ length: HUNTERS }, () => behavior.addAgent());
    /** @type {Hunter[]} */
    this.hunters = this.#agents.map((agent) => ({ x: 0, y: 0, vx: 0, vy: 0, agent }));
    this.beginRound();
  }

  beginRound() {
    for (const hunter of this.hunters) {
      Object.assign(hunter, awayFrom(this.player, 0.45), { vx: 0, vy: 0 });
    }
    Object.assign(this.player, { vx: 0, vy: 0 });
    this.gem = awayFrom(this.player, 0.3);
    this.gems = this.#aim = 0;
    this.steps = -BREAK;
  }

  /** @param {Point} steering */
  step(steering) {
    if (this.steps++ < 0) return;
    if (this.steps % DECISION_PERIOD === 1) {
      for (const hunter of this.hunters) this.#observe(hunter);
      this.#behavior.decide(this.#agents);
    }
    for (const hunter of this.hunters) this.#chase(hunter);
    move(this.player, steering, PLAYER_SPEED, 0.35);

    if (distance(this.player, this.gem) < 2 * RADIUS) {
      this.gems++;
      this.#events.gem(this.gem);
      this.gem = awayFrom(this.player, 0.3);
    }
    const catcher = this.hunters.find((hunter) => distance(hunter, this.player) < 1.7 * RADIUS);
    if (this.gems === GEMS_A_ROUND) this.#endRound();
    else if (catcher) this.#endRound(catcher);
  }

  /** It sees where the player is, how they are moving, and where they will want to go. */
  #observe(/** @type {Hunter} */ hunter) {
    const { player, gem } = this;
    const { observations, mask } = hunter.agent;
    const gap = distance(hunter, player);
    observations[0] = (player.x - hunter.x) / (gap + 0.01);
    observations[1] = (player.y - hunter.y) / (gap + 0.01);
    observations[2] = gap;
    observations[3] = player.vx / PLAYER_SPEED;
    observations[4] = player.vy / PLAYER_SPEED;
    observations[5] = gem.x - hunter.x;
    observations[6] = gem.y - hunter.y;
    // Its branches are left, stay or right, and up, stay or down. It may not walk into a wall.
    mask[0] = Number(hunter.x > RADIUS);
    mask[2] = Number(hunter.x < 1 - RADIUS);
    mask[3] = Number(hunter.y > RADIUS);
    mask[5] = Number(hunter.y < 1 - RADIUS);
  }

  /** It carries out its latest decision, and is rewarded for coming closer. */
  #chase(/** @type {Hunter} */ hunter) {
    const { agent } = hunter;
    const before = distance(hunter, this.player);
    const speed = Math.min(PLAYER_SPEED, HUNTER_SPEED + HUNTER_HASTE * this.steps);
    move(hunter, { x: agent.discrete[0] - 1, y: agent.discrete[1] - 1 }, speed, 0.3);
    const closed = before - distance(hunter, this.player);
    agent.reward += 8 * closed;
    this.#aim += closed / speed;
    for (const other of this.hunters) {
      const overlap = 3 * RADIUS - distance(hunter, other);
      if (other !== hunter && overlap > 0) {
        hunter.x = inside(hunter.x + 3 * overlap * (hunter.x - other.x));
        hunter.y = inside(hunter.y + 3 * overlap * (hunter.y - other.y));
      }
    }
  }

  /** @param {Hunter} [catcher] */
  #endRound(catcher) {
    if (catcher) catcher.agent.reward += 1;
    for (const hunter of this.hunters) {
      this.#observe(hunter);
      // Only the catcher's task has ended, but they all win or lose together.
      hunter.agent.endEpisode({ truncated: hunter !== catcher, won: Boolean(catcher) });
    }
    const aim = Math.min(1, Math.max(0, this.#aim / (HUNTERS * this.steps)));
    this.#events.round({ won: !catcher, aim, seconds: (this.steps + BREAK) / STEPS_A_SECOND });
    this.beginRound();
  }
}

/** A scripted player, which heads for the gem and shies from hunters. @param {Game} game */
export function scriptedSteering({ player, gem, hunters }) {
  const gap = distance(player, gem);
  const steering = { x: (gem.x - player.x) / gap, y: (gem.y - player.y) / gap };
  for (const hunter of hunters) {
    const near = distance(player, hunter);
    const fear = Math.max(0, 0.22 - near) * (9 / near);
    const [x, y] = [player.x - hunter.x, player.y - hunter.y];
    steering.x += fear * (x - 0.5 * y);
    steering.y += fear * (y + 0.5 * x);
  }
  return steering;
}
