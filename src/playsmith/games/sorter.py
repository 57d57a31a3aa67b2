"""Sorter: take numbered tiles from their slots, lowest first. The tiles are an entity list.

Clearing the table pays 1, in equal parts. A wrong tile costs 1 and ends the episode.
Parameter: `tiles`, the most that are laid out.
"""

from typing import Any

import numpy as np

from playsmith import Academy, Action, Agent, Sensor
from playsmith.games import canvas
from playsmith.spec import Array

TABLES, SLOTS, HIGHEST = 16, 6, 9


class Picker(Agent):
    """An agent that sees each tile, in random order, as a flag for its slot and its number."""

    def __init__(self) -> None:
        tiles = Sensor.entities(SLOTS, SLOTS + 1)
        super().__init__("Sorter", observations=tiles, discrete_branches=[SLOTS])
        self.tiles: list[list[int]] = []  # the slot and the number of each
        self.laid = 1

    def on_episode_begin(self) -> None:
        rng, most = self.academy.rng, int(self.academy.parameters.get("tiles", SLOTS))
        self.laid = int(rng.integers(2, min(SLOTS, max(2, most)) + 1))
        slots, numbers = (rng.permutation(n)[: self.laid] for n in (SLOTS, HIGHEST))
        self.tiles = np.stack([slots, numbers + 1], axis=1).tolist()

    def observe(self) -> list[list[float]]:
        return [
            [*(n == slot for n in range(SLOTS)), (number - 5) / 2] for slot, number in self.tiles
        ]

    def mask(self) -> list[bool]:
        return [any(slot == n for slot, _ in self.tiles) for n in range(SLOTS)]

    def act(self, action: Action) -> None:
        lowest = min(self.tiles, key=lambda tile: tile[1])
        right = lowest[0] == action.discrete[0]
        self.tiles.remove(lowest)
        self.add_reward(1 / self.laid if right else -1)
        if not (right and self.tiles):
            self.end_episode()

    def heuristic(self, observation: Array) -> Action:
        tiles = observation[observation.any(axis=1)]
        return Action(discrete=[tiles[tiles[:, -1].argmin(), :-1].argmax()])


class SorterGame(Academy):
    def __init__(self) -> None:
        super().__init__()
        self.pickers = [self.add(Picker()) for _ in range(TABLES)]

    def render(self) -> Array:
        picture = canvas.Canvas(2 * SLOTS + 3, 2 * SLOTS + 3, 26)
        for index, picker in enumerate(self.pickers[:4]):
            left, top = (1 + (SLOTS + 1) * n for n in (index % 2, index // 2))
            picture.box((left + SLOTS / 2, top + SLOTS / 2), SLOTS + 0.4, SLOTS + 0.4, canvas.PANEL)
            for slot, number in picker.tiles:
                height = 0.6 * number
                picture.box((left + slot + 0.5, top + SLOTS - height / 2), 0.8, height, canvas.GOLD)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        return {"tables": [(picker.tiles, picker.laid) for picker in self.pickers]}

    def load_state(self, state: dict[str, Any]) -> None:
        for picker, saved in zip(self.pickers, state["tables"], strict=True):
            picker.tiles, picker.laid = saved
