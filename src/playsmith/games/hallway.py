"""Hallway: see a colour at the entrance, walk on, and take the door of that colour.

The cue shows only in the first two cells, and the doors only in the last, on random sides. The
right door pays 1, the wrong one costs 1, and each step costs 0.01. Parameter: `length`.
"""

from typing import Any

from playsmith import Academy, Action, Agent
from playsmith.games import canvas
from playsmith.spec import Array

HALLWAYS = 16
FORWARD, BACK, LEFT_DOOR, RIGHT_DOOR = range(4)
CUE_CELLS = 2
_STATE = ("cell", "end", "cue", "left_door", "recalled")


class Walker(Agent):
    """An agent that sees the cue and the left door's colour (-1 or 1), and how far it has come."""

    def __init__(self) -> None:
        super().__init__("Hallway", observations=3, discrete_branches=[4], max_steps=100)
        self.cell, self.end, self.cue, self.left_door, self.recalled = 0, 1, 1, 1, 0.0

    def on_episode_begin(self) -> None:
        rng = self.academy.rng
        longest = max(CUE_CELLS + 3, int(self.academy.parameters.get("length", 10)))
        self.cell, self.end = 0, longest - int(rng.integers(4))
        self.cue, self.left_door = (2 * rng.integers(2, size=2) - 1).tolist()

    def observe(self) -> list[float]:
        cue = self.cue if self.cell < CUE_CELLS else 0
        return [cue, self.left_door if self.cell == self.end else 0, self.cell / self.end]

    def mask(self) -> list[bool]:
        at_doors = self.cell == self.end
        return [not at_doors, self.cell > 0, at_doors, at_doors]

    def act(self, action: Action) -> None:
        choice = int(action.discrete[0])
        self.add_reward(-0.01)
        if choice in (FORWARD, BACK):
            self.cell += 1 if choice == FORWARD else -1
            return
        correct = (self.left_door == self.cue) == (choice == LEFT_DOOR)
        self.add_reward(1 if correct else -1)
        self.academy.record_stat("Hallway/Correct Door", correct)
        self.end_episode()

    def heuristic(self, observation: Array) -> Action:
        cue, left_door, _ = observation.tolist()
        self.recalled = cue or self.recalled
        if not left_door:
            return Action(discrete=[FORWARD])
        return Action(discrete=[LEFT_DOOR if left_door == self.recalled else RIGHT_DOOR])


class HallwayGame(Academy):
    def __init__(self) -> None:
        super().__init__()
        self.walkers = [self.add(Walker()) for _ in range(HALLWAYS)]

    def render(self) -> Array:
        colors = {-1: canvas.BLUE, 1: canvas.GOLD}
        shown = self.walkers[:4]
        picture = canvas.Canvas(12, 3 * len(shown), 33)
        longest = max(10, *(walker.end for walker in shown))
        for row, walker in enumerate(shown):
            y, cell = 3 * row + 1.5, 11 / (longest + 1)
            for index in range(walker.end + 1):
                color = colors[walker.cue] if index < CUE_CELLS else canvas.PANEL
                picture.box((0.5 + (index + 0.5) * cell, y), 0.92 * cell, 0.92, color)
            for side, door in (-1, walker.left_door), (1, -walker.left_door):
                centre = 0.5 + (walker.end + 0.5) * cell, y + 0.8 * side
                picture.box(centre, 0.92 * cell, 0.5, colors[door])
            picture.circle((0.5 + (walker.cell + 0.5) * cell, y), 0.3, canvas.WHITE)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        return {name: [getattr(walker, name) for walker in self.walkers] for name in _STATE}

    def load_state(self, state: dict[str, Any]) -> None:
        for name in _STATE:
            for walker, value in zip(self.walkers, state[name], strict=True):
                setattr(walker, name, value)
