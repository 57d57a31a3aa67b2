"""Ball: tilt a plate so that the ball on it does not roll off. Two continuous actions.

Each step on the plate pays 0.1, and a fall costs 1. Parameters: `gravity`, `gusts`.
"""

import math
from typing import Any

from playsmith import Academy, Action, Agent
from playsmith.games import canvas
from playsmith.spec import Array

COLUMNS, ROWS = 4, 4
TICK = 0.1  # seconds
MOST_TILT = 0.3  # radians
TILT_PER_STEP = 0.1


class Plate(Agent):
    """A plate and its ball. Each axis has the tilt, and the position (-1 to 1) and velocity."""

    def __init__(self) -> None:
        super().__init__("Ball", observations=6, continuous_actions=2, max_steps=200)
        self.axes = [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
        self.weather = [0.0, 0.0]

    def on_episode_begin(self) -> None:
        parameters = self.academy.parameters
        self.weather = [parameters.get("gravity", 9.81), parameters.get("gusts", 0.5)]
        self.axes = (self.academy.rng.uniform(-1, 1, (2, 3)) * [0.1, 0.5, 0.4]).tolist()

    def observe(self) -> list[float]:
        return self.axes[0] + self.axes[1]

    def act(self, action: Action) -> None:
        gravity, wind = self.weather
        gusts = self.academy.rng.normal(0, wind, 2).tolist()
        for axis, push, gust in zip(self.axes, action.continuous.tolist(), gusts, strict=True):
            axis[0] = min(MOST_TILT, max(-MOST_TILT, axis[0] + TILT_PER_STEP * push))
            axis[2] += (5 / 7 * gravity * math.sin(axis[0]) + gust) * TICK  # a solid ball, rolling
            axis[1] += axis[2] * TICK
        if max(abs(self.axes[0][1]), abs(self.axes[1][1])) > 1:
            self.add_reward(-1)
            self.end_episode()
        else:
            self.add_reward(0.1)

    def heuristic(self, observation: Array) -> Action:
        tilt, position, velocity = observation.reshape(2, 3).T
        wanted = -0.4 * position - 0.45 * velocity
        return Action(continuous=(wanted - tilt) / TILT_PER_STEP)


class BallGame(Academy):
    def __init__(self, plates: int = COLUMNS * ROWS) -> None:
        super().__init__()
        self.plates = [self.add(Plate()) for _ in range(plates)]

    def render(self) -> Array:
        picture = canvas.Canvas(2.5 * COLUMNS, 2.5 * ROWS, 40)
        for index, plate in enumerate(self.plates[: COLUMNS * ROWS]):
            x, y = 2.5 * (index % COLUMNS + 0.5), 2.5 * (index // COLUMNS + 0.5)
            (tilt_x, ball_x, _), (tilt_y, ball_y, _) = plate.axes
            picture.box((x, y), 2, 2, canvas.PANEL)
            picture.line((x, y), (x + 3 * tilt_x, y + 3 * tilt_y), 0.08, canvas.BLUE)
            picture.circle((x, y), 0.07, canvas.BLUE)
            picture.circle((x + ball_x, y + ball_y), 0.2, canvas.GOLD)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        return {"plates": [(plate.axes, plate.weather) for plate in self.plates]}

    def load_state(self, state: dict[str, Any]) -> None:
        for plate, saved in zip(self.plates, state["plates"], strict=False):
            plate.axes, plate.weather = saved
