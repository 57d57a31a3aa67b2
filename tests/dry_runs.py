"""Real runs in which a stand-in takes the compiled learners' place, and notes what it is handed.

Nothing is compiled, so such a run takes a few hundredths of a second.
"""

import math
import os
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from helpers import train
from tiny_games import Game, Scripted

from playsmith import Action
from playsmith.algorithms.group_critic import GroupCritic
from playsmith.algorithms.rewards import RewardModels
from playsmith.runner import behavior, executors

RECORDING = "shown.demo"
_GRAPHS = {}


def value_of(seen):
    return np.cos(3 * seen[..., 0])


def baseline_of(seen):
    return np.sin(5 * seen[..., 0])


def payment_for(seen):
    """What any learned signal pays for reaching this, or GAIL for seeing it."""
    return 1 + np.sin(7 * seen[..., 0]) / 2


class StandInLearner:
    """Its critics are the functions above. An update shakes the policy, so that actions show it."""

    rows_per_call = 4096

    def __init__(self, functions, updates):
        self.functions, self.updates, self.role = functions, updates, "main"
        if isinstance(functions, GroupCritic | RewardModels):
            self.role = "group_critic" if isinstance(functions, GroupCritic) else "rewards"
        elif "cloning_adam" in functions.template:
            self.role = "cloning"

    def evaluate(self, state, rows, shared):
        seen = rows["obs_0"]
        if self.role == "rewards":
            paid = payment_for(rows.get("next_obs_0", seen))
            return dict.fromkeys(self.functions.template, paid)
        if self.role == "cloning":
            return {"next_memory": rows["memory"]}
        signals = np.ones(len(self.functions.signals), "f4")
        value = value_of(seen)[..., None] * signals
        if self.role == "group_critic":
            return {"value": value[:, 0], "baseline": baseline_of(seen)[..., None] * signals}
        return {"value": value, "next_critic_memory": rows["critic_memory"]}

    def update(self, state, minibatches, shared):
        calls = self.updates[self.role]
        calls.append({name: np.array(x) for name, x in (minibatches | shared).items()})
        rng, heads = np.random.default_rng(len(calls)), sorted(n for n in state if ".head." in n)
        return state | {n: state[n] + rng.standard_normal(state[n].shape, "f4") for n in heads}, {}


def _traced_once(export, position):
    """Only the first run with a network pays for tracing it. Later ones get that run's graph."""

    def remembered(*arguments):
        algorithm = arguments[position]
        key = export, algorithm.spec, type(algorithm), algorithm.network, arguments[:position]
        if key not in _GRAPHS:
            _GRAPHS[key] = export(*arguments)
        return _GRAPHS[key]

    return remembered


@contextmanager
def stand_in_learners():
    """Gives, by role, the arrays of each call of `update`: `[minibatch, row, ...]` and shared."""
    updates = defaultdict(list)
    with (
        mock.patch.multiple(
            behavior,
            CompiledLearner=lambda functions, device: StandInLearner(functions, updates),
            make_learner=lambda algorithm, *_: StandInLearner(algorithm, updates),
            policy_model=_traced_once(behavior.policy_model, 1),
        ),
        mock.patch.object(executors, "acting_graph", _traced_once(executors.acting_graph, 0)),
        mock.patch.object(os, "fsync", lambda file: None),
    ):
        yield updates


def dry_run(config, game, **options):
    with stand_in_learners() as updates:
        train(config, game, **options)
    return updates


def reward_at(tick):
    return math.sin(2 * tick)


class Clock(Scripted):
    """Sees a tenth of the game's step, and 3 and 7 in turn. It keeps the actions that it takes."""

    def __init__(self, continuous_actions=1, **options):
        super().__init__(observations=2, continuous_actions=continuous_actions, **options)
        self.actions = []

    def observe(self):
        return [self.academy.steps_taken / 10, 3 + 4 * (self.academy.steps_taken % 2)]

    def heuristic(self, observation):
        return Action([0.5], [1])

    def act(self, action):
        self.actions.append([*action.continuous.tolist(), *action.discrete.tolist()])
        self.add_reward(reward_at(self.academy.steps_taken))


def record_clock():
    """Writes a scripted recording of 24 steps, and gives its path."""
    game = Game(Clock(max_steps=8))
    game.play("Scripted")
    with game.record("Scripted", RECORDING):
        for _ in range(25):
            game.step()
    return str(Path(RECORDING).absolute())
