"""A Trainer with no networks: its actor and its learners only record what they are handed."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from helpers import make_settings, make_spec

from playsmith.experience.rollout import Rollout
from playsmith.steps import StepsBuilder
from playsmith.steps.builder import Membership
from playsmith.trainers.bad_values import BadValueGuard
from playsmith.trainers.schedule import Auxiliary
from playsmith.trainers.trainer import Trainer

SPEC = make_spec(sensors=(1,), continuous=1, branches=(3,))
RECORDED = 1000  # the observations of `recordings` count up from here


class Call(NamedTuple):
    weight: float
    rows: dict
    shared: dict


class FakeActor:
    """Its action can be told from the observation, and its memory is the sum of what it saw."""

    inputs = ("obs_0", "weight", "normal_noise", "uniform_noise", "branch_noise")

    def __init__(self):
        self.feeds = []

    def __call__(self, arrays):
        self.feeds.append(deepcopy(arrays))
        seen = arrays["obs_0"]
        outputs = action_for(seen) | {"raw_continuous": seen / 512, "log_prob": -seen.repeat(2, 1)}
        return outputs | ({"next_memory": arrays["memory"] + seen} if arrays["memory"].size else {})


def action_for(seen):
    return {"continuous": seen / 2048, "discrete": (np.nan_to_num(seen) % 3).astype(np.int32)}


class FakeLearner:
    """Each gradient step adds 1 to the one weight, and reports the weight before it as its loss."""

    def __init__(self, name, outputs, rows_per_call):
        self.name, self.outputs, self.rows_per_call = name, outputs, rows_per_call
        self.evaluations, self.updates = [], []

    def evaluate(self, state, rows, shared):
        self.evaluations.append(Call(float(state["weight"]), deepcopy(rows), dict(shared)))
        return self.outputs(rows)

    def update(self, state, minibatches, shared):
        weight, count = float(state["weight"]), len(minibatches["valid"])
        self.updates.append(Call(weight, deepcopy(minibatches), dict(shared)))
        losses = {f"{self.name}_loss": sum(weight + step for step in range(count))}
        return {**state, "weight": np.float32(weight + count)}, losses

    def column(self, name):
        """`[minibatch, row, ...]`, over all the updates so far."""
        return np.concatenate([call.rows[name] for call in self.updates])

    def valid_rows(self):
        """Each row that was learned from, with its observation as `seen`."""
        columns = {name: self.column(name) for name in self.updates[0].rows}
        return [
            {name: column[at] for name, column in columns.items()}
            | {"seen": int(columns["obs_0"][at].item())}
            for at in zip(*np.nonzero(columns["valid"]), strict=True)
        ]


def value_of(seen, signal):
    """The fake critic's estimate for the reward signal with that index."""
    return np.sin(seen + signal)


def payment(name, seen):
    """What a fake reward model pays."""
    return np.cos(seen + len(name))


def recordings(*lengths):
    """Episodes of so many actions, which all end for good."""
    step = np.concatenate([np.arange(length + 1) for length in lengths])
    seen = RECORDED + np.arange(len(step), dtype=np.float32)[:, None]
    columns = {"obs_0": seen, "step": step, "episode": np.cumsum(step == 0)} | action_for(seen)
    columns |= {"action_masks": np.ones((len(step), 3), np.float32)}
    return Rollout(columns | {"terminated": np.roll(step == 0, -1)})


class Rig:
    """A Trainer and its fakes. Keywords that name no block of the config are hyperparameters."""

    def __init__(
        self,
        kind,
        *,
        trainer=None,
        network=None,
        signals=None,
        cloning=None,
        sequence_length=None,
        recorded=(5, 4),
        rows_per_call=16,
        seed=0,
        **hyperparameters,
    ):
        config = {"trainer_type": kind, "max_steps": 100, "network_settings": dict(network or {})}
        config["clip_outliers"] = False  # observations here are labels, and jump about
        config["hyperparameters"] = {"batch_size": 4, "buffer_size": 64} | hyperparameters
        config["reward_signals"] = signals = deepcopy(signals or {"extrinsic": {"gamma": 0.5}})
        if "gail" in signals:
            signals["gail"]["demo_path"] = "unread.demo"
        if cloning is not None:
            config["behavioral_cloning"] = cloning | {"demo_path": "unread.demo"}
        if sequence_length:
            memory = {"memory_size": 2, "sequence_length": sequence_length}
            config["network_settings"]["memory"] = memory
        self.settings = make_settings({"default_settings": config | (trainer or {})})
        self.signals = list(self.settings.reward_signals.active)
        self.length = sequence_length or 1

        self.actor, self.guard = FakeActor(), BadValueGuard()
        self.learner = FakeLearner("policy", self._values, rows_per_call)
        self.group_critic = FakeLearner("group", self._group_values, rows_per_call)
        self.rewards = FakeLearner("reward", self._payments, rows_per_call)
        self.cloning = FakeLearner("cloning", self._cloned, rows_per_call)
        auxiliary = Auxiliary(
            group_critic=self.group_critic if kind == "poca" else None,
            rewards=self.rewards if set(signals) - {"extrinsic"} else None,
            gail_recordings=recordings(*recorded) if "gail" in signals else None,
            cloning=None if cloning is None else self.cloning,
            cloning_recordings=None if cloning is None else recordings(*recorded),
        )
        self.trainer = Trainer(
            "Test",
            SPEC,
            self.settings,
            actor=self.actor,
            learner=self.learner,
            state={"weight": np.float32(0), "critic_weight": np.float32(0)},
            rng=np.random.default_rng(seed),
            auxiliary=auxiliary,
        )

    @property
    def learners(self):
        return self.learner, self.group_critic, self.rewards, self.cloning

    def step(self, decisions=(), terminals=(), **options):
        """One step of the game, without learning. Returns the actions."""
        self.trainer.observe(steps(decisions, terminals))
        return self.trainer.act(**options)

    def play(self, observations, end=None, learn=False):
        """One agent sees these in turn, each with its `reward_for`. The last may be an `end`."""
        observations = list(observations)
        last = observations.pop() if end else None
        for seen in observations:
            self.step([(0, seen, reward_for(seen))])
            if learn:
                self.trainer.learn()
        if end:
            self.step(terminals=[(0, last, reward_for(last), end == "truncated")])

    def _values(self, rows):
        value = value_of(rows["obs_0"], np.arange(len(self.signals)))
        return {"value": value} | self._remembered(rows, "critic_memory", -1)

    def _cloned(self, rows):
        return {"loss": rows["obs_0"][:, 0]} | self._remembered(rows, "memory", 1)

    def _remembered(self, rows, name, sign):
        """A memory that sums the observations of each sequence, from its first row's memory."""
        if not rows[name].size:
            return {}
        sums = rows["obs_0"].reshape(-1, self.length, 1).cumsum(axis=1)
        memory = rows[name][:: self.length, None] + sign * sums
        return {f"next_{name}": memory.reshape(rows[name].shape)}

    def _group_values(self, rows):
        """A group is worth the sum of its members' values. A baseline leaves out one's own."""
        each = value_of(rows["obs_0"], np.arange(len(self.signals))) * rows["present"][..., None]
        return {"value": each.sum(axis=1), "baseline": each.sum(axis=1, keepdims=True) - each}

    def _payments(self, rows):
        names = (name for name in self.signals if name != "extrinsic")
        return {name: payment(name, rows["obs_0"][:, 0]) for name in names}


def reward_for(seen):
    """The reward that comes with an observation in `Rig.play`."""
    return float(seen % 5 - 1)


def steps(decisions=(), terminals=()):
    """From rows of (agent, seen, reward) and of (agent, seen, reward, truncated).

    A decision may go on with a mask, and then either may with a group and its reward.
    """
    rows = StepsBuilder("Test", SPEC)
    for add, batch in (rows.decision, decisions), (rows.terminal, terminals):
        for agent, seen, reward, *rest in batch:
            add(agent, [seen], reward, rest[0] if rest else None, Membership(0, *rest[1:]))
    return rows.build()
