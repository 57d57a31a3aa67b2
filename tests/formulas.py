"""The networks and the optimiser once more, in NumPy and float64, one row at a time.

A test writes its algorithm's loss with these. `assert_update` then holds one real update against
it, through nothing but the named arrays that go in and come out.
"""

import math
from typing import NamedTuple

import jax
import numpy as np
import pytest
from helpers import make_settings, random_minibatch
from tiny_games import tiny_config

from playsmith.algorithms.factory import make_algorithm
from playsmith.algorithms.group_critic import GroupCritic
from playsmith.algorithms.rewards import RewardModels
from playsmith.experience.layouts import group_critic_layouts, reward_layouts

RATE = 0.02
MEMORY = {"memory": {"memory_size": 6, "sequence_length": 3}}


def make_functions(kind, spec, *, network=None, signals=None, **hyperparameters):
    """`kind` is a trainer_type, `group_critic` or `rewards`. It has 8 units and batches of 12."""
    trainer = {"trainer_type": {"group_critic": "poca", "rewards": "ppo"}.get(kind, kind)}
    trainer |= {"reward_signals": signals} if signals else {}
    network, hyper = {"hidden_units": 8} | (network or {}), {"batch_size": 12} | hyperparameters
    settings = make_settings(tiny_config(1, network=network, trainer=trainer, **hyper))
    return functions_for(kind, spec, settings)


def functions_for(kind, spec, settings):
    network, hyper, signals = (
        settings.network_settings,
        settings.hyperparameters,
        settings.reward_signals,
    )
    if kind == "group_critic":
        names = tuple(signals.active)
        layouts = group_critic_layouts(spec, network.memory_size, len(names), hyper.batch_size)
        return GroupCritic(spec, layouts, network, hyper, names)
    if kind == "rewards":
        return RewardModels(spec, reward_layouts(spec, signals, hyper.batch_size), signals.learned)
    return make_algorithm("Test", spec, settings)


def random_state(rng, functions, spread=0.4):
    """As in mid-run: no bias is zero, target networks lag, and Adam has taken three steps."""

    def draw(name, shape):
        if name.endswith(".count"):
            return 3
        if "adam.nu." in name:
            return rng.uniform(1e-4, 1e-3, shape)
        return rng.normal(0, 1e-3 if "adam.mu." in name else spread, shape)

    return {name: np.array(draw(name, x.shape), "f4") for name, x in functions.init(rng).items()}


def padded_minibatch(rng, functions):
    """Every fifth row is padding, which holds numbers like any other and must not count."""
    batch = random_minibatch(rng, functions)
    batch["valid"][2::5] = 0
    return batch


def rows_of(batch, prefix=""):
    """Each row's columns. With a `prefix`, only those that have it, under their plain names."""
    columns = {n.removeprefix(prefix): x for n, x in batch.items() if n.startswith(prefix)}
    columns = {n: x.astype(float) if x.dtype.kind == "f" else x for n, x in columns.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def means(records):
    return {name: np.mean([each[name] for each in records]) for name in records[0]}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def swish(x):
    return x * sigmoid(x)


def flat_action(actions, row):
    chosen = zip(actions.branches, row["discrete"], strict=True)
    return np.concatenate([row["continuous"], *(np.eye(size)[choice] for size, choice in chosen)])


class Policy(NamedTuple):
    mean: np.ndarray
    sigma: np.ndarray
    chances: list  # for each branch

    @property
    def best(self):
        return [p.argmax() for p in self.chances]

    def draw(self, uniform, spread=1.0):
        """A race in which each choice arrives after an exponential time, at its chance's rate."""
        waits = np.split(-np.log(uniform), np.cumsum([len(p) for p in self.chances]))
        return [(p / wait**spread).argmax() for p, wait in zip(self.chances, waits, strict=False)]

    def log_densities(self, raw):
        bell = np.exp(-(((raw - self.mean) / self.sigma) ** 2) / 2)
        return np.log(bell / (self.sigma * math.sqrt(math.tau)))

    def log_chances(self, choices):
        return np.log([p[choice] for p, choice in zip(self.chances, choices, strict=True)])

    def branch_entropies(self):
        return [-sum(q * math.log(q) for q in p if q) for p in self.chances]


class Weights(dict):
    """Named arrays, and the layers that they make."""

    normed = ()  # how the names of the layers with a layer norm begin

    @classmethod
    def of(cls, state):
        return cls({name: np.array(x, float) for name, x in state.items()})

    def dense(self, name, *parts):
        if f"{name}.weight" not in self:  # it has no outputs
            return np.zeros(0)
        return np.concatenate(parts) @ self[f"{name}.weight"] + self[f"{name}.bias"]

    def layers(self, name, *parts):
        x, index = np.concatenate(parts), 0
        while f"{name}.{index}.weight" in self:
            x, index = self.dense(f"{name}.{index}", x), index + 1
            if name.startswith(self.normed):
                x = (x - x.mean()) / math.sqrt(x.var() + 1e-5)
            x = swish(x)
        return x

    def body(self, name, seen, memory=()):
        """The features and the next memory."""
        x = self.layers(f"{name}.layers", seen)
        if f"{name}.lstm.from_output" not in self:
            return x, np.zeros(0)
        output, cell = np.reshape(memory, (2, -1))
        drive = self.dense(f"{name}.lstm.from_input", x) + output @ self[f"{name}.lstm.from_output"]
        write, keep, candidate, show = drive.reshape(4, -1)
        cell = sigmoid(keep) * cell + sigmoid(write) * np.tanh(candidate)
        output = sigmoid(show) * np.tanh(cell)
        return output, np.concatenate([output, cell])

    def sequences(self, name, rows, length=1, start=lambda row: row["memory"]):
        """`body` of each row. Only the first of each `length` rows brings its own memory."""
        results = []
        for index, row in enumerate(rows):
            memory = results[-1][1] if index % length else start(row)
            results.append(self.body(name, row["obs_0"], memory))
        return results

    def policy(self, name, actions, features, mask):
        log_sigma = self.get(f"{name}.log_sigma", np.zeros(0))
        if f"{name}.spread" in self:
            log_sigma = log_sigma + features @ self[f"{name}.spread"]
        odds = np.exp(self.dense(f"{name}.logits", features)) * mask
        chances = [odds[branch] / odds[branch].sum() for branch in actions.branch_slices]
        return Policy(self.dense(f"{name}.mean", features), np.exp(log_sigma), chances)


def assert_close(actual, expected, name=""):
    assert np.shape(actual) == np.shape(expected), name
    np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-6, err_msg=name)


def assert_rows(outputs, expected):
    """`expected` has a dict for each row."""
    assert outputs.keys() == expected[0].keys()
    for name, column in outputs.items():
        assert_close(column, [row[name] for row in expected], name)


def run_update(functions, state, batch, **scheduled):
    scalars = {name: np.float32(x) for name, x in ({"learning_rate": RATE} | scheduled).items()}
    new, metrics = jax.jit(functions.update)(state, batch | scalars)
    assert {n: x.shape for n, x in new.items()} == {n: x.shape for n, x in state.items()}
    return Weights.of(new), {name: float(x) for name, x in metrics.items()}


def assert_update(state, new, loss, *, model="model", adam="adam", rate=RATE, clipped_by=1.0):
    """The weights under `model` took one step of Adam down `loss(weights)`. Gives its norm.

    The gradient is read off Adam's first moment. Each array's is held against the slope of `loss`
    along a random direction, so a term that reaches the wrong weights shows too.
    """
    old, rng, squares = Weights.of(state), np.random.default_rng(0), 0.0
    count = old[f"{adam}.count"] + 1
    assert new[f"{adam}.count"] == count
    names = [name for name in state if name.startswith(f"{model}.")]
    assert names
    for name in names:
        first, second = (f"{adam}.{part}{name.removeprefix(model)}" for part in ("mu", "nu"))
        gradient = (new[first] - 0.9 * old[first]) / 0.1
        nudge = 1e-6 * rng.normal(size=gradient.shape)
        above, below = (loss(Weights(old | {name: old[name] + d})) for d in (nudge, -nudge))
        slack = 2e-4 * np.linalg.norm(gradient) + 1e-6
        assert (gradient * nudge).sum() / 1e-6 == pytest.approx(
            clipped_by * (above - below) / 2e-6, rel=1e-3, abs=slack
        ), name
        assert_close(new[second], 0.999 * old[second] + 0.001 * gradient**2, second)
        step = new[first] / (1 - 0.9**count) / (np.sqrt(new[second] / (1 - 0.999**count)) + 1e-8)
        if not name.endswith("multiplier"):  # VAIL's has a rule of its own
            assert_close(new[name], old[name] - rate * step, name)
        squares += (gradient**2).sum()
    return math.sqrt(squares)


def assert_clipped_update(state, new, loss, norm, most, **names):
    """As `assert_update`, for a gradient of the reported `norm` that `most`, if set, cuts down."""
    assert most is None or norm > most
    taken = assert_update(state, new, loss, clipped_by=(most or norm) / norm, **names)
    assert taken == pytest.approx(most or norm, rel=1e-3)


def assert_followed(state, new, model, tau):
    """The target network moved the share `tau` of the way to the new weights under `model`."""
    targets = [name for name in state if name.startswith("target.")]
    assert len(targets) == sum(name.startswith(f"{model}.") for name in state)
    for name in targets:
        online = new[model + name.removeprefix("target")]
        assert_close(new[name], (1 - tau) * state[name] + tau * online, name)


def acting_inputs(rng, algorithm, exploration):
    batch, actions = random_minibatch(rng, algorithm), algorithm.spec.actions
    rows = len(batch["valid"])
    inputs = {name: batch[name] for name in ("obs_0", "action_masks", "memory")} | {
        "normal_noise": 2 * rng.standard_normal((rows, actions.continuous), "f4"),
        "uniform_noise": rng.random((rows, actions.choices), "f4"),
        "branch_noise": rng.random((rows, len(actions.branches)), "f4"),
    }
    return inputs | {"exploration": np.float32(exploration)}, rows_of(inputs)


def run_act_and_play(algorithm, state, inputs):
    """What `act` gives, and by name what `play` gives for the same noise and the actor's memory."""

    def both(state, inputs):
        own = inputs["memory"][:, : algorithm.network.memory_size]

        def source(name):
            return lambda like: inputs[name].reshape(like.shape)

        usual, greedy, memory = algorithm.play(
            state, inputs | {"memory": own}, source("normal_noise"), source("uniform_noise")
        )
        played = usual._asdict() | {f"greedy_{n}": x for n, x in greedy._asdict().items()}
        return algorithm.act(state, inputs), played | {"next_memory": memory}

    return jax.jit(both)(state, inputs)
