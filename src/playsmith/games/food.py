"""Food: many foragers steer and throttle (continuous) and fire a short beam (discrete).

Touching a berry pays 1, and so does hitting a wasp with the beam. A shot that misses costs 0.2.
Whatever is taken comes back somewhere else.
"""

import math
from typing import Any

import numpy as np

from playsmith import Academy, Action, Agent, RaySensor
from playsmith.games import canvas
from playsmith.spec import Array

SIZE = 40.0
FORAGERS, BERRIES, WASPS = 16, 40, 30
ITEM_RADIUS, BODY_RADIUS = 0.35, 0.5
TOP_SPEED, TOP_TURN = 0.6, 0.5  # a step
SIGHT, BEAM = 8.0, 4.0
RAYS, SPREAD = 9, 2.0

_TAGS = ("berry", "wasp", "wall")
_EYES = RaySensor(_TAGS, rays=RAYS, spread=SPREAD, length=SIGHT, radius=0.4)
_WALLS = {"wall": SIZE * np.array([[0, 0, 1, 0], [1, 0, 1, 1], [1, 1, 0, 1], [0, 1, 0, 0]])}
_RAY_ANGLES = np.linspace(-SPREAD / 2, SPREAD / 2, RAYS)


class Forager(Agent):
    """An agent that sees berries, wasps and walls along a fan of rays."""

    def __init__(self, game: "FoodGame") -> None:
        super().__init__(
            "Food",
            observations=_EYES.size,
            continuous_actions=2,
            discrete_branches=[2],
            max_steps=200,
        )
        self.game = game
        self.x = self.y = self.heading = 0.0
        self.firing = False

    def on_episode_begin(self) -> None:
        self.x, self.y = self.game.rng.uniform(1, SIZE - 1, 2).tolist()
        self.heading = self.game.rng.uniform(0, math.tau)

    def observe(self) -> Array:
        return _EYES.cast((self.x, self.y), self.heading, circles=self.game.items, segments=_WALLS)

    def act(self, action: Action) -> None:
        turn, throttle = action.continuous.tolist()
        self.firing = bool(action.discrete[0])
        if self.firing:
            self._fire()
        self.heading += TOP_TURN * turn
        speed = TOP_SPEED * (throttle + 1) / 2
        self.x = min(SIZE - BODY_RADIUS, max(BODY_RADIUS, self.x + speed * math.cos(self.heading)))
        self.y = min(SIZE - BODY_RADIUS, max(BODY_RADIUS, self.y + speed * math.sin(self.heading)))
        berries = self.game.items["berry"]
        gaps = np.hypot(berries[:, 0] - self.x, berries[:, 1] - self.y)
        for index in np.flatnonzero(gaps < BODY_RADIUS + ITEM_RADIUS).tolist():
            self._take("berry", index)

    def heuristic(self, observation: Array) -> Action:
        """Head for the nearest thing in sight, and fire when a wasp is in the beam."""
        berry, wasp, wall, _, share = observation.reshape(RAYS, -1).T
        distance, middle = share * SIGHT, RAYS // 2
        fire = wasp[middle] and distance[middle] < BEAM - 0.5
        effort = np.where(berry + wasp > 0, distance - 2 * wasp + np.abs(_RAY_ANGLES), np.inf)
        if np.isfinite(effort).any():
            turn = _RAY_ANGLES[effort.argmin()] / TOP_TURN
        else:
            turn = float(wall[middle] and distance[middle] < 3)
        return Action(continuous=[turn, 1], discrete=[fire])

    def _fire(self) -> None:
        x, y = (self.game.items["wasp"][:, :2] - (self.x, self.y)).T
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        ahead, aside = x * cos + y * sin, y * cos - x * sin
        in_beam = (ahead > 0) & (ahead < BEAM + ITEM_RADIUS) & (np.abs(aside) < 0.4 + ITEM_RADIUS)
        if in_beam.any():
            self._take("wasp", int(np.where(in_beam, ahead, np.inf).argmin()))
        else:
            self.add_reward(-0.2)

    def _take(self, kind: str, index: int) -> None:
        self.add_reward(1)
        self.game.record_stat(f"Food/{kind.title()} Count", 1, "sum")
        self.game.items[kind][index] = self.game.scatter(1)


class FoodGame(Academy):
    def __init__(self) -> None:
        super().__init__()
        self.foragers = [self.add(Forager(self)) for _ in range(FORAGERS)]
        self.items: dict[str, Array] = {}

    def on_reset(self) -> None:
        self.items = {"berry": self.scatter(BERRIES), "wasp": self.scatter(WASPS)}

    def scatter(self, count: int) -> Array:
        """Rows of (x, y, radius)."""
        return np.insert(self.rng.uniform(1, SIZE - 1, (count, 2)), 2, ITEM_RADIUS, axis=1)

    def render(self) -> Array:
        picture = canvas.Canvas(SIZE, SIZE, 10)
        for kind, color in ("berry", canvas.GREEN), ("wasp", canvas.GOLD):
            for item in self.items[kind]:
                picture.circle(item, ITEM_RADIUS * 1.2, color)
        for forager in self.foragers:
            at = np.array([forager.x, forager.y])
            facing = np.array([math.cos(forager.heading), math.sin(forager.heading)])
            if forager.firing:
                picture.line(at, at + BEAM * facing, 0.3, canvas.RED)
            picture.circle(at, BODY_RADIUS * 1.4, canvas.BLUE)
            picture.circle(at + 0.55 * facing, 0.3, canvas.WHITE)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        return {"items": self.items, "poses": [(f.x, f.y, f.heading) for f in self.foragers]}

    def load_state(self, state: dict[str, Any]) -> None:
        self.items = state["items"]
        for forager, pose in zip(self.foragers, state["poses"], strict=True):
            forager.x, forager.y, forager.heading = pose
