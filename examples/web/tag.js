// The rules of ../tag.py, so that the same bundle fits.
const RUNNER_SPEED = 0.011, HUNTER_SPEED = 0.006, REACH = 0.045;
const DECISION_PERIOD = 6, MAX_STEPS = 300;

const clip = (x, low, high) => Math.min(high, Math.max(low, x));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export class Tag {
  constructor(host) {
    this.host = host;
    this.runner = [0.5, 0.5];
    this.pointer = null; // the runner strolls by itself unless the player leads it
    this.frame = 0;
    this.rewards = []; // of each episode
    this.hunters = [0, 1, 2].map(() => this.spawn());
  }

  spawn() {
    let at;
    do at = [Math.random(), Math.random()];
    while (distance(at, this.runner) < 0.3);
    return { at, trail: [], steps: 0, reward: 0, total: 0, moment: null };
  }

  observe(hunter, terminated) {
    const gap = distance(hunter.at, this.runner);
    const moment = {
      observation: [...hunter.at.map((x, axis) => (this.runner[axis] - x) / (gap + 0.01)), gap],
      mask: hunter.at.flatMap((x) => [x > 0, true, x < 1].map(Number)),
      reward: hunter.reward,
      terminated,
    };
    this.host.record(hunter.moment, moment);
    Object.assign(hunter, { moment, reward: 0, total: hunter.total + hunter.reward });
    return moment;
  }

  async step() {
    const deciding = this.hunters.filter((h) => !h.moment || this.frame % DECISION_PERIOD === 0);
    if (deciding.length) await this.host.act(deciding.map((h) => this.observe(h, false)));
    this.hunters = this.hunters.map((hunter) => this.move(hunter));
    this.frame += 1;
    const aim = this.pointer ?? [0.007, 0.011].map((rate) => 0.5 + 0.4 * Math.sin(this.frame * rate));
    this.runner = this.runner.map((x, axis) => x + clip(aim[axis] - x, -RUNNER_SPEED, RUNNER_SPEED));
  }

  move(hunter) {
    const before = distance(hunter.at, this.runner), { action } = hunter.moment;
    hunter.at = hunter.at.map((x, axis) => clip(x + HUNTER_SPEED * (action[axis] - 1), 0, 1));
    hunter.trail.push(hunter.at);
    const after = distance(hunter.at, this.runner), caught = after < REACH;
    hunter.reward += 3 * (before - after) + caught;
    if (!caught && ++hunter.steps < MAX_STEPS) return hunter;
    this.observe(hunter, caught);
    this.rewards.push(hunter.total);
    return this.spawn();
  }
}
