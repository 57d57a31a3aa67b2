"""Copies of a game that are answered in shifts."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import make_spec, make_steps

from playsmith.config import load_config
from playsmith.envs.base import ProcessEnvironment
from playsmith.envs.copies import CopiesInTurns
from playsmith.runner.curriculum import Curriculum
from playsmith.steps import Actions

SPEC = make_spec((2,), 1, ())


class Echo(ProcessEnvironment):
    """Each agent sees its seed and its last action. As an engine, it takes one order at a time."""

    def __init__(self, agents):
        super().__init__()
        self._specs["Echo"], self.agents, self.busy, self.steps = SPEC, agents, False, 0

    def start_reset(self, seed, parameters):
        self._seed = seed
        return self.start_step({"Echo": Actions(np.zeros((self.agents, 1)), None)})

    def start_step(self, actions):
        assert not self.busy
        self.busy, self.steps = True, self.steps + 1
        done = actions["Echo"].continuous[:, 0]
        assert len(done) == self.agents

        def finish():
            self.busy = False
            rows = [(n, [[self._seed, x]], 0.0, None) for n, x in enumerate(done)]
            return {"Echo": make_steps(SPEC, rows)}

        return finish

    def set_parameters(self, parameters):
        pass


@pytest.mark.parametrize("count", [2, 3, 4, 9])
def test_every_agent_gets_its_own_actions_while_the_other_copies_play(count):
    rng = np.random.default_rng(count)
    games = [Echo(1 + index % 3) for index in range(count)]
    copies, shifts = CopiesInTurns(games), min(count, 4)
    for seed, length in (10, 5 * shifts + 1), (50, 1), (90, 3 * shifts):
        steps, last, before = copies.reset(seed, {}), {}, [game.steps for game in games]
        for turn in range(length):
            agents, (seen,), *_ = steps["Echo"].decisions
            assert (seen[:, 0] == seed + agents % count).all()
            assert seen[:, 1].tolist() == [last.get(agent, 0) for agent in agents.tolist()]
            if turn >= shifts:
                assert [game.busy for game in games] == [n not in agents for n in range(count)]
            chosen = rng.random((len(agents), 1), np.float32)
            last |= zip(agents.tolist(), chosen[:, 0].tolist(), strict=True)
            steps = copies.step({"Echo": Actions(chosen, np.zeros((len(agents), 0), int))})
    assert [game.steps - old for game, old in zip(games, before, strict=True)] == [3] * count


class Levels(Echo):
    """An episode lasts three steps, and pays the level at which it began."""

    def __init__(self):
        super().__init__(1)
        self.level = self.began_at = 0

    def start_step(self, actions):
        self.steps, ended, seen = self.steps + 1, [], [[0, 0]]
        if (self.steps + self._seed) % 3 == 0:
            ended, self.began_at = [(0, seen, float(self.began_at), False)], self.level
        return {"Echo": make_steps(SPEC, [(0, seen, 0.0, None)], ended)}.copy

    def set_parameters(self, parameters):
        self.level = parameters["level"]


@pytest.mark.parametrize("change", range(12, 24))
def test_an_episode_that_began_before_its_copy_heard_of_a_lesson_does_not_count(change):
    criteria = {"behavior": "Echo", "measure": "progress", "threshold": (change - 0.5) / 100}
    lessons = [
        {"name": "first", "value": 0, "completion_criteria": criteria},
        {"name": "second", "value": 1},
    ]
    config = load_config({"environment_parameters": {"level": {"curriculum": lessons}}})
    copies, counted = CopiesInTurns([Levels() for _ in range(4)]), []
    curriculum = Curriculum(config.environment_parameters, copies.steps_under_way)
    steps = copies.reset(0, {})["Echo"]
    for step in range(60):
        rewards = steps.terminals.reward
        ended = (steps.terminals, SimpleNamespace(total_reward=rewards)) if len(rewards) else None
        curriculum.observe(SimpleNamespace(behavior="Echo", step=step, ended=ended), steps, 100)
        if curriculum.finished and not curriculum.ended_old_episode("Echo"):
            counted += rewards.tolist()
        if curriculum.advance():
            copies.set_parameters(curriculum.values)
        steps = copies.step({"Echo": Actions.of(None, None, 1, SPEC.actions)})["Echo"]
    assert set(counted) == {1}
