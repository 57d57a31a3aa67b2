"""Gridworld: see the board through a camera, and walk to the target that the goal names.

That target pays 1, the other costs 1, and each step costs 0.01. Moves off the board are masked.
"""

from collections import deque
from typing import Any

import numpy as np

from playsmith import Academy, Action, Agent, Sensor
from playsmith.games import canvas
from playsmith.spec import Array

BOARDS, SIDE, CELL = 16, 5, 8  # a cell's side is in pixels
MOVES = (0, 1), (1, 0), (0, -1), (-1, 0)
_COLORS = canvas.RED, canvas.GREEN, canvas.BLUE


class Seeker(Agent):
    """An agent on its own board. `cells` holds the red target, the green one and itself."""

    def __init__(self) -> None:
        sensors = {"camera": Sensor.image(SIDE * CELL, SIDE * CELL), "goal": Sensor.goal(2)}
        super().__init__("Gridworld", observations=sensors, discrete_branches=[4], max_steps=30)
        self.cells, self.goal = [[0, 0], [0, 1], [0, 2]], 0

    def on_episode_begin(self) -> None:
        rng = self.academy.rng
        while True:
            self.cells = [list(divmod(int(n), SIDE)) for n in rng.choice(SIDE**2, 3, replace=False)]
            self.goal = int(rng.integers(2))
            if _first_move(self.cells, self.goal) is not None:
                return

    def observe(self) -> dict[str, Any]:
        image = np.zeros((SIDE * CELL, SIDE * CELL, 3), np.uint8)
        for channel, (y, x) in enumerate(self.cells):
            top, left = y * CELL + 1, x * CELL + 1
            image[top : top + CELL - 2, left : left + CELL - 2, channel] = 255
        return {"camera": image, "goal": [self.goal == 0, self.goal == 1]}

    def mask(self) -> list[bool]:
        y, x = self.cells[2]
        return [0 <= y + down < SIDE and 0 <= x + right < SIDE for down, right in MOVES]

    def act(self, action: Action) -> None:
        (y, x), (down, right) = self.cells[2], MOVES[action.discrete[0]]
        self.cells[2] = [y + down, x + right]
        self.add_reward(-0.01)
        if self.cells[2] in self.cells[:2]:
            self.add_reward(1 if self.cells[2] == self.cells[self.goal] else -1)
            self.end_episode()

    def heuristic(self, observation: dict[str, Array]) -> Action:
        planes = observation["camera"][:, CELL // 2 :: CELL, CELL // 2 :: CELL]
        cells = [list(divmod(int(plane.argmax()), SIDE)) for plane in planes]
        return Action(discrete=[_first_move(cells, int(observation["goal"].argmax())) or 0])


def _first_move(cells: list[list[int]], goal: int) -> int | None:
    """The first move of a shortest way to the target that keeps clear of the other one."""
    seen = {tuple(cells[2]), tuple(cells[1 - goal])}
    paths: deque[tuple[int, int, int | None]] = deque([(cells[2][0], cells[2][1], None)])
    while paths:
        y, x, first = paths.popleft()
        if [y, x] == cells[goal]:
            return first
        for move, (down, right) in enumerate(MOVES):
            to = y + down, x + right
            if 0 <= min(to) <= max(to) < SIDE and to not in seen:
                seen.add(to)
                paths.append((*to, move if first is None else first))
    return None


class GridworldGame(Academy):
    def __init__(self) -> None:
        super().__init__()
        self.seekers = [self.add(Seeker()) for _ in range(BOARDS)]

    def render(self) -> Array:
        picture = canvas.Canvas(2 * SIDE + 3, 2 * SIDE + 3, 30)
        for index, seeker in enumerate(self.seekers[:4]):
            left, top = (1 + (SIDE + 1) * n for n in (index % 2, index // 2))
            middle = left + SIDE / 2, top + SIDE / 2
            picture.box(middle, SIDE + 0.4, SIDE + 0.4, _COLORS[seeker.goal])
            picture.box(middle, SIDE + 0.2, SIDE + 0.2, canvas.PANEL)
            for color, (y, x) in zip(_COLORS, seeker.cells, strict=True):
                picture.box((left + x + 0.5, top + y + 0.5), 0.75, 0.75, color)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        return {"boards": [(seeker.cells, seeker.goal) for seeker in self.seekers]}

    def load_state(self, state: dict[str, Any]) -> None:
        for seeker, saved in zip(self.seekers, state["boards"], strict=True):
            seeker.cells, seeker.goal = saved
