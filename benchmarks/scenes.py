"""Stand-ins for Unity's example scenes: their sensors and actions, and next to no game."""

import numpy as np

from playsmith.envs.base import Environment
from playsmith.games.ball import MOST_TILT, TICK, TILT_PER_STEP
from playsmith.spec import ActionSpec, BehaviorSpec, ObservationSpec
from playsmith.steps import Decisions, Steps, Terminals
from playsmith.steps.batches import take

EPISODE = 50


def camera(height, width):
    return ObservationSpec("camera", (3, height, width), pixels=True)


GOAL = ObservationSpec("goal", (2,), goal=True)
MATCH3 = [ObservationSpec("cells", (6, 8, 9))], 0, [127]
# The sensors (a number is a vector), continuous actions and branches of each behavior.
BEHAVIORS = {
    "3DBall": ([8], 2, []),
    "3DBallHard": ([27, 18], 2, []),
    "Basic": ([20], 0, [3]),
    "BigWallJump": ([210, 210, 24], 0, [3, 3, 3, 2]),
    "Crawler": ([138], 20, []),
    "DungeonEscape": ([120, 1], 0, [7]),
    "FoodCollector": ([49, 4], 3, [2]),
    "Goalie": ([738], 0, [3, 3, 3]),
    "GridFoodCollector": ([ObservationSpec("grid", (5, 40, 40), pixels=True)], 3, [2]),
    "GridWorld": ([camera(64, 84), GOAL], 0, [5]),
    "Hallway": ([105, 3], 0, [5]),
    "Match3SimpleHeuristic": MATCH3,
    "Match3SmartHeuristic": MATCH3,
    "PushBlock": ([105, 105], 0, [7]),
    "PushBlockCollab": ([ObservationSpec("grid", (6, 20, 20), pixels=True)], 0, [7]),
    "Pyramids": ([56, 56, 56, 4], 0, [5]),
    "SmallWallJump": ([210, 210, 24], 0, [3, 3, 3, 2]),
    "SoccerTwos": ([264, 72], 0, [3, 3, 3]),
    "Sorter": ([ObservationSpec("tiles", (20, 23)), 10, 8], 0, [3, 3, 3]),
    "Striker": ([231, 63], 0, [3, 3, 3]),
    "Visual3DBall": ([camera(84, 84)], 2, []),
    "VisualFoodCollector": ([camera(84, 84), 1], 3, [2]),
    "Walker": ([243], 39, []),
    "Worm": ([64], 9, []),
}
TEAMS = {"SoccerTwos": [0, 1], "Goalie": [1]}
GROUPS = {"SoccerTwos": 2, "Striker": 2, "Goalie": 1, "DungeonEscape": 3, "PushBlockCollab": 3}


def spec_of(sensors, continuous, branches):
    named = (
        ObservationSpec(f"vector{index}", (each,)) if isinstance(each, int) else each
        for index, each in enumerate(sensors)
    )
    return BehaviorSpec(tuple(named), ActionSpec(continuous, tuple(branches)))


class Scene(Environment):
    """Observations and rewards are noise. All episodes end together."""

    def __init__(self, behaviors, agents, group=None):
        self._specs = {name: spec_of(*shape) for name, shape in behaviors.items()}
        self.agents, self.group = agents, group

    @property
    def specs(self):
        return self._specs

    def set_parameters(self, parameters):
        pass

    def reset(self, seed, parameters):
        self.rng, self.count = np.random.default_rng(seed), 0
        self.frames = {name: [self.draw(name) for _ in range(7)] for name in self.specs}
        return self.step({})

    def step(self, actions):
        self.count += 1
        steps = {}
        for name, frames in self.frames.items():
            now = frames[self.count % len(frames)]
            won = (2.0 * (now.team == self.count // EPISODE % 2) - 1).astype(np.float32)
            cut, shared = np.zeros(self.agents, bool), won * (now.group > 0)
            ended = Terminals(*now[:3], cut, now.team, now.group, shared, now.mask)
            steps[name] = Steps(now, take(ended, slice(0 if self.count % EPISODE else None)))
        return steps

    def draw(self, name):
        spec, rng, count = self.specs[name], self.rng, self.agents
        ids = np.arange(count) + count * list(self.specs).index(name)
        size, teams = self.group or GROUPS.get(name), np.array(TEAMS.get(name, [0]))
        group = (ids // size + 1 + ids[0]) if size else 0 * ids
        seen = tuple(self.sense(sensor) for sensor in spec.observations)
        reward, mask = rng.normal(0, 0.01, count), np.ones((count, spec.actions.choices), bool)
        nothing = np.zeros(count, np.float32)
        return Decisions(
            ids, seen, np.float32(reward), mask, teams[group % len(teams)], group, nothing
        )

    def sense(self, sensor):
        if not sensor.pixels:
            return self.rng.random((self.agents, *sensor.shape), np.float32)
        channels, height, width = sensor.shape  # flat tiles, which compress as a game's frames do
        tiles = self.rng.integers(256, size=(self.agents, channels, 11, 11), dtype=np.uint8)
        return tiles.repeat(8, 2).repeat(8, 3)[..., :height, :width].copy()


def __getattr__(name):
    """`python:scenes:Striker+Goalie` has twelve agents of each."""
    if not set(name.split("+")) <= BEHAVIORS.keys():
        raise AttributeError(name)
    return lambda: Scene({each: BEHAVIORS[each] for each in name.split("+")}, 12)


class Balls(Scene):
    """The game `ball`, with all plates as one array. Its policies are scored on the real one."""

    def __init__(self, agents):
        super().__init__({"Ball": ([6], 2, [])}, agents)

    def reset(self, seed, parameters):
        self.rng, self.age = np.random.default_rng(seed), np.zeros(self.agents, int)
        self.axes, self.rows = self.start(self.agents), self.draw("Ball")
        self.nobody = Steps.empty(self.specs["Ball"]).terminals
        return {"Ball": Steps(self.rows._replace(observations=self.seen()), self.nobody)}

    def start(self, count):
        return self.rng.uniform(-1, 1, (count, 2, 3)) * [0.1, 0.5, 0.4]

    def seen(self):
        return (self.axes.reshape(-1, 6).astype(np.float32),)

    def step(self, actions):
        tilt, place, speed = self.axes.transpose(2, 0, 1)
        tilt[:] = (tilt + TILT_PER_STEP * actions["Ball"].continuous).clip(-MOST_TILT, MOST_TILT)
        speed += (5 / 7 * 9.81 * np.sin(tilt) + self.rng.normal(0, 0.5, tilt.shape)) * TICK
        place += speed * TICK
        self.age += 1
        fell, terminals = np.abs(place).max(axis=1) > 1, self.nobody
        reward, over = np.float32(0.1) - np.float32(1.1) * fell, fell | (self.age == 200)
        if count := np.count_nonzero(over):
            terminals = take(
                Terminals(
                    self.rows.agent, self.seen(), reward, ~fell, *self.rows[4:], self.rows.mask
                ),
                over,
            )
            self.axes[over], self.age[over], reward[over] = self.start(count), 0, 0
        return {
            "Ball": Steps(self.rows._replace(observations=self.seen(), reward=reward), terminals)
        }


def balls_12():
    return Balls(12)


def balls_256():
    return Balls(256)


def cameras():
    return Scene({"GridWorld": ([camera(64, 84)], 0, [5])}, 9)


def soccer():
    return Scene({"SoccerTwos": BEHAVIORS["SoccerTwos"]}, 32)
