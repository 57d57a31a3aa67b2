"""Pong: two teams of one paddle each, for self-play. A point pays 1 and costs the other side 1.

The ball speeds up with every return, and leaves a paddle at an angle that depends on where it hit.
"""

from typing import Any

from playsmith import Academy, Action, Agent
from playsmith.games import canvas
from playsmith.spec import Array

TABLES, STEPS = 8, 400
REACH, PADDLE_SPEED = 0.2, 0.09  # the table runs from -1 to 1 both ways
SERVE_SPEED, SPEED_UP = 0.12, 1.1


class Paddle(Agent):
    """An agent that sees, from its own end, both paddles and the ball's place and velocity."""

    def __init__(self, table: "Table", team: int) -> None:
        super().__init__("Pong", observations=6, discrete_branches=[3], max_steps=STEPS, team=team)
        self.table, self.side = table, team

    def on_episode_begin(self) -> None:
        if self.side == 0:
            self.table.serve()

    def observe(self) -> list[float]:
        (x, y, dx, dy), places, facing = self.table.ball, self.table.places, 1 - 2 * self.side
        return [places[self.side], places[1 - self.side], facing * x, y, 5 * facing * dx, 5 * dy]

    def act(self, action: Action) -> None:
        moved = self.table.places[self.side] + PADDLE_SPEED * (int(action.discrete[0]) - 1)
        self.table.places[self.side] = min(1.0, max(-1.0, moved))

    def heuristic(self, observation: Array) -> Action:
        """Go to where the ball will arrive, or back to the middle."""
        own, _, x, y, dx, dy = observation.tolist()
        arrival = 1 - abs((y + dy * (x + 1) / -dx + 1) % 4 - 2) if dx < 0 else 0
        return Action(discrete=[1 + round(min(1, max(-1, (arrival - own) / PADDLE_SPEED)))])


class Table:
    """One match: a ball and two paddles."""

    def __init__(self, game: Academy) -> None:
        self.game, self.ball, self.places = game, [0.0] * 4, [0.0, 0.0]
        self.paddles = [game.add(Paddle(self, team)) for team in (0, 1)]

    def serve(self) -> None:
        y, slope, side = self.game.rng.uniform(-1, 1, 3).tolist()
        self.ball = [0.0, y / 2, SERVE_SPEED if side > 0 else -SERVE_SPEED, slope * SERVE_SPEED]
        self.places = [0.0, 0.0]

    def simulate(self) -> None:
        x, y, dx, dy = self.ball
        x, y = x + dx, y + dy
        if abs(y) > 1:
            y, dy = (2 if y > 0 else -2) - y, -dy
        if abs(x) >= 1:
            side = int(x > 0)
            if abs(offset := y - self.places[side]) > REACH:
                for paddle in self.paddles:
                    paddle.add_reward(-1 if paddle.side == side else 1)
                    paddle.end_episode()
            x, dx = 2 * side - 1, max(-0.5, min(0.5, -dx * SPEED_UP))
            dy = max(-0.5, min(0.5, dy / 2 + abs(dx) * offset / REACH))
        self.ball = [x, y, dx, dy]


class PongGame(Academy):
    def __init__(self) -> None:
        super().__init__()
        self.tables = [Table(self) for _ in range(TABLES)]

    def simulate(self) -> None:
        for table in self.tables:
            table.simulate()

    def render(self) -> Array:
        picture = canvas.Canvas(5, 5, 80)
        for index, table in enumerate(self.tables[:4]):
            x, y = 1.25 + 2.5 * (index % 2), 1.25 + 2.5 * (index // 2)
            picture.box((x, y), 2.3, 2.3, canvas.PANEL)
            for end, place, color in zip(
                (-1, 1), table.places, (canvas.BLUE, canvas.RED), strict=True
            ):
                picture.box((x + 1.07 * end, y + 0.9 * place), 0.06, 1.8 * REACH, color)
            picture.circle((x + table.ball[0], y + 0.9 * table.ball[1]), 0.05, canvas.WHITE)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        return {"tables": [(table.ball, table.places) for table in self.tables]}

    def load_state(self, state: dict[str, Any]) -> None:
        for table, saved in zip(self.tables, state["tables"], strict=True):
            table.ball, table.places = saved
