"""Escape: three prisoners, a pit and a locked door. The door opens when one falls into the pit.

The group gets 1 when a survivor reaches the door, by which time the one who fell is out of the
game. There is no other reward. The statistic Escape/Won is the share of wins.
"""

from typing import Any

from playsmith import Academy, Action, Agent
from playsmith.games import canvas
from playsmith.spec import Array

CELLS, PRISONERS, SIDE, STEPS = 8, 3, 7, 24
PIT, DOOR = [0, 0], [SIDE - 1, SIDE - 1]
MOVES = (0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)


class Prisoner(Agent):
    """An agent that sees where it is, whether the door is open, and the time."""

    def __init__(self, cell: "Cell") -> None:
        super().__init__("Escape", observations=4, discrete_branches=[len(MOVES)])
        self.cell, self.at = cell, [0, 0]

    def observe(self) -> list[float]:
        place = [2 * each / (SIDE - 1) - 1 for each in self.at]
        return [*place, self.cell.fallen >= 0, self.cell.steps / STEPS]

    def mask(self) -> list[bool]:
        return [0 <= self.at[0] + x < SIDE and 0 <= self.at[1] + y < SIDE for x, y in MOVES]

    def act(self, action: Action) -> None:
        x, y = MOVES[action.discrete[0]]
        self.at = [self.at[0] + x, self.at[1] + y]

    def heuristic(self, observation: Array) -> Action:
        x, y, is_open, _ = observation.tolist()
        if is_open:
            return Action(discrete=[2 if x < 1 else 1 if y < 1 else 0])
        return Action(discrete=[4 if x > -1 else 3 if y > -1 else 0])


class Cell:
    """One room and its group of prisoners."""

    def __init__(self, game: Academy) -> None:
        self.game, self.steps, self.fallen = game, 0, -1
        self.prisoners = [game.add(Prisoner(self)) for _ in range(PRISONERS)]
        self.group = game.group(*self.prisoners)

    def restart(self) -> None:
        if self.fallen >= 0:
            self.game.add(self.prisoners[self.fallen])
        self.steps, self.fallen = 0, -1
        for prisoner in self.prisoners:
            prisoner.at = self.game.rng.integers(1, SIDE - 1, 2).tolist()

    def simulate(self) -> None:
        self.steps += 1
        places = [prisoner.at for prisoner in self.prisoners]
        won = self.fallen >= 0 and DOOR in places
        if won or self.steps >= STEPS:
            self.group.add_reward(float(won))
            self.group.end_episode()
            self.game.record_stat("Escape/Won", won)
            self.restart()
        elif self.fallen < 0 and PIT in places:
            self.fallen = places.index(PIT)
            self.game.remove(self.prisoners[self.fallen])


class EscapeGame(Academy):
    def __init__(self) -> None:
        super().__init__()
        self.cells = [Cell(self) for _ in range(CELLS)]
        self.everyone = self.agents

    def on_reset(self) -> None:
        for cell in self.cells:
            cell.restart()

    def simulate(self) -> None:
        for cell in self.cells:
            cell.simulate()

    def render(self) -> Array:
        picture = canvas.Canvas(2 * SIDE + 3, 2 * SIDE + 3, 23)
        for index, cell in enumerate(self.cells[:4]):
            left, top = (1.5 + (SIDE + 1) * n for n in (index % 2, index // 2))
            picture.box(
                (left + SIDE / 2 - 0.5, top + SIDE / 2 - 0.5), SIDE + 0.3, SIDE + 0.3, canvas.PANEL
            )
            door = canvas.GREEN if cell.fallen >= 0 else canvas.LINE
            for (x, y), color in (PIT, canvas.RED), (DOOR, door):
                picture.box((left + x, top + y), 0.9, 0.9, color)
            for number, prisoner in enumerate(cell.prisoners):
                if number != cell.fallen:
                    picture.circle((left + prisoner.at[0], top + prisoner.at[1]), 0.35, canvas.BLUE)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        cells = [(c.steps, c.fallen, [p.at for p in c.prisoners]) for c in self.cells]
        return {"cells": cells, "present": [self.everyone.index(each) for each in self.agents]}

    def load_state(self, state: dict[str, Any]) -> None:
        for cell, (steps, fallen, places) in zip(self.cells, state["cells"], strict=True):
            cell.steps, cell.fallen = steps, fallen
            for prisoner, at in zip(cell.prisoners, places, strict=True):
                prisoner.at = at
        for agent in self.agents:
            self.remove(agent)
        for index in state["present"]:
            self.add(self.everyone[index])
