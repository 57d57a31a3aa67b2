"""One update of the adapting learner against its formulas, row by row in float64."""

import math
from functools import cache

import jax
import numpy as np
import pytest
from formulas import Weights, assert_close, functions_for, random_state, rows_of, swish
from helpers import make_settings, make_spec, random_minibatch

from playsmith.algorithms import adapt

SPEC = make_spec()
BRANCHES = SPEC.actions.branch_slices
RATE, TAU, CAP, ANCHOR_WEIGHT, WARM_UP = 0.01, 0.25, 0.1, 0.7, 100
PROGRESS = {
    "updates": 500,
    "age": 200,
    "value_mean": 0.5,
    "value_variance": 4,
    "error_variance": 0.36,
    "least_reward": -0.1,
    "most_reward": 0.2,
    "usual_value": 1.5,
    "exploration": 0.2,
    "cap_weight": 0.4,
}


@cache
def built(decay):
    hyper = {"batch_size": 16, "residual_units": 6, "anchor_states": 64, "max_grad_norm": 1e9}
    hyper |= {"tau": TAU, "max_drift": CAP, "anchor_weight": ANCHOR_WEIGHT, "critic_decay": decay}
    own = {"trainer_type": "adapt", "hyperparameters": hyper | {"critic_warm_up": WARM_UP}}
    own["network_settings"] = {"hidden_units": 4, "num_layers": 1, "normalize": True}
    functions = functions_for("main", SPEC, make_settings({"default_settings": own}))
    return functions, jax.jit(functions.update)


def updated(rewards_times=1, decay=0, **progress):
    (functions, update), rng = built(decay), np.random.default_rng(0)
    state, batch = random_state(rng, functions), random_minibatch(rng, functions)
    state |= {f"progress.{name}": np.float32(x) for name, x in (PROGRESS | progress).items()}
    batch["anchor_noise"][0], batch["reward"] = 0.7, rewards_times * batch["reward"]
    new, metrics = update(state, batch | {"learning_rate": np.float32(RATE)})
    return Weights.of(state), batch, Weights.of(new), metrics


def perceptron(weights, name, *parts):
    x = np.concatenate(parts)
    for layer in 0, 1:
        x = weights.dense(f"{name}.layers.{layer}", x)
        x = swish(x / math.sqrt(np.mean(x**2) + 0.01))
    return weights.dense(f"{name}.head", x)


def chances(logits, mask=1):
    odds = np.where(mask, np.exp(logits - logits.max()), 0)
    return np.concatenate([odds[branch] / odds[branch].sum() for branch in BRANCHES])


def shipped(weights, row):
    """The features, and the means, spreads and chances, in the game's scale."""
    seen = np.clip((row["obs_0"] - weights["base.mean.obs_0"]) * weights["base.scale.obs_0"], -5, 5)
    hidden, _ = weights.body("base.actor.body", seen)
    own = weights.policy("base.actor.head", SPEC.actions, hidden, row["action_masks"])
    likely = chances(np.log(np.concatenate(own.chances) + 3e-4), row["action_masks"])
    return seen, np.clip(own.mean / 3, -1.5, 1.5), np.minimum(own.sigma / 3, 0.6) + 1e-3, likely


def shifted(weights, seen, mean, sigma, likely):
    shifts = perceptron(weights, "model.residual", seen)
    logits = np.log(likely + 1e-300) + adapt.LOGIT_GAIN * shifts[4:]
    return mean + shifts[:2], sigma * np.exp(shifts[2:4]), chances(logits, likely > 0), shifts[:4]


def cross_entropy(wanted, given):
    return -sum(p * math.log(q) for p, q in zip(wanted, given, strict=True) if p)


def critic(weights, name, seen, continuous):
    return perceptron(weights, name, seen, adapt.ACTION_GAIN * continuous)


SPREAD = math.sqrt(4 + 1e-4 * 0.5**2)
ERROR, CAUTION = math.sqrt(0.36 / SPREAD**2 + 1e-4), 1 + 1 / (1 + 200 / 200)


def returns_of(old, batch):
    for row, later in zip(rows_of(batch), rows_of(batch, "next_"), strict=True):
        seen, *own = shipped(old, later)
        mean, sigma, likely, _ = shifted(old, seen, *own)
        q = critic(old, "target", seen, np.clip(mean + sigma * later["normal_noise"], -1, 1))
        (reward,), (discount,) = row["reward"], row["discount"]
        value = 0.5 + SPREAD * (q[0] + likely @ q[1:])
        yield reward + discount * np.clip(value, -0.1 / (1 - discount), 0.2 / (1 - discount))


def value_loss(weights, old, batch):
    errors = []
    for row, wanted in zip(rows_of(batch), returns_of(old, batch), strict=True):
        q = critic(weights, "model.critic", shipped(old, row)[0], row["continuous"])
        taken = [1 + b.start + choice for b, choice in zip(BRANCHES, row["discrete"], strict=True)]
        errors.append(q[0] + q[taken].sum() - (wanted - 0.5) / SPREAD)
    return np.mean(np.square(errors)) / 2


def policy_loss(weights, old, batch):
    losses = []
    for row in rows_of(batch):
        seen, *own = shipped(old, row)
        mean, sigma, likely, moved = shifted(weights, seen, *own)
        old_mean, old_sigma, old_likely, _ = shifted(old, seen, *own)
        drawn = old_mean + old_sigma * row["normal_noise"]
        gains = critic(old, "model.critic", seen, np.clip(drawn, -1, 1))[1:] / ERROR
        better = []
        for branch in BRANCHES:
            gain = gains[branch] - gains[branch] @ own[2][branch]
            gain = np.sign(gain) * np.maximum(np.abs(gain) - adapt.MARGIN, 0)
            odds = own[2][branch] * np.exp(gain / (adapt.TEMPERATURE * CAUTION))
            better.extend(odds / odds.sum())
        action = np.clip(drawn, -1, 1) + mean + sigma * row["normal_noise"] - drawn
        q = critic(old, "model.critic", seen, action)
        beyond = np.maximum(np.abs(mean) - np.maximum(np.abs(own[0]), 1), 0)
        beyond = np.concatenate([beyond, np.maximum(moved[2:], 0)])
        losses.append(
            cross_entropy(better, likely)
            - (q[0] + old_likely @ q[1:]) / ERROR
            + adapt.CONTINUOUS_PULL * CAUTION * moved @ moved
            + adapt.CENTRE_PULL * PROGRESS["exploration"] * mean @ mean
            + adapt.BARRIER * beyond @ beyond
            + PROGRESS["cap_weight"] * (moved @ moved + cross_entropy(own[2], likely))
        )
    held, blocks = [], (old[f"anchors.{x}"][1].reshape(32, -1) for x in ("features", "logits"))
    for seen, logits in zip(*blocks, strict=True):
        *_, likely, moved = shifted(weights, seen, 0, 1, chances(logits))
        held.append(moved @ moved + cross_entropy(chances(logits), likely))
    return np.mean(losses) + ANCHOR_WEIGHT * np.mean(held)


@pytest.mark.parametrize(
    ("network", "adam", "loss"),
    [("critic", "adam", value_loss), ("residual", "residual_adam", policy_loss)],
)
def test_each_network_follows_its_own_loss(network, adam, loss):
    (old, batch, new, metrics), rng = updated(), np.random.default_rng(1)
    assert_close(metrics[loss.__name__], loss(old, old, batch))
    for name in (name for name in old if name.startswith(f"model.{network}.")):
        moment = name.replace(f"model.{network}", f"{adam}.mu")
        gradient = (new[moment] - 0.9 * old[moment]) / 0.1
        nudge = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (loss(Weights(old | {name: old[name] + d}), old, batch) for d in (nudge, -nudge))
        assert (gradient * nudge).sum() == pytest.approx((up - down) / 2, rel=5e-3), name


def test_the_critic_s_values_stay_as_its_units_move():
    old, batch, new, _ = updated(updates=0)
    returns = list(returns_of(old, batch))
    mean, variance = new["progress.value_mean"], new["progress.value_variance"]
    assert_close([mean, variance], [np.mean(returns), np.var(returns)])
    spread, first = math.sqrt(variance + 1e-4 * mean**2), np.eye(6)[0]
    bias = {n: spread * new[f"{n}.head.bias"] + mean * first for n in ("model.critic", "target")}
    before = SPREAD * old["target.head.bias"] + 0.5 * first
    assert_close(bias["target"], before + TAU * (bias["model.critic"] - before))
    assert (
        np.abs(
            spread * new["model.critic.head.weight"] / SPREAD - old["model.critic.head.weight"]
        ).max()
        < 2 * RATE
    )


def test_decay_shrinks_the_critic_and_leaves_the_residual():
    plain, decayed = updated()[2], updated(decay=25)[2]
    for name in (name for name in plain if name.startswith("model.")):
        if name != "model.critic.head.bias":  # which also takes the move of the critic's units
            factor = 0.8 if name.startswith("model.critic.") else 1
            assert_close(decayed[name], factor * plain[name], name)


def test_the_cap_s_weight_follows_the_drift():
    old, batch, new, metrics = updated()
    drifts = []
    for row in rows_of(batch):
        seen, *own = shipped(old, row)
        mean, _, likely, _ = shifted(old, seen, *own)
        parts = [1 - np.minimum(likely[branch], own[2][branch]).sum() for branch in BRANCHES]
        drifts.append([*parts, *np.abs(mean.clip(-1, 1) - own[0].clip(-1, 1)) / 2])
    assert_close(metrics["drift"], np.mean(drifts))
    assert_close(new["progress.cap_weight"], 0.4 + (np.mean(drifts) - CAP) / 2)


def test_it_explores_more_when_its_prospects_fall():
    assert updated()[2]["progress.exploration"] == pytest.approx(0.5, abs=0.02)
    assert 0.19 < updated(usual_value=0)[2]["progress.exploration"] < 0.2


@pytest.mark.parametrize("age", [WARM_UP - 1, WARM_UP])
def test_the_shipped_policy_never_moves_and_the_residual_waits(age):
    old, _, new, _ = updated(age=age)
    moved = {name for name in old if (old[name] != new[name]).any()}
    assert not any(name.startswith(("base.", "anchors.")) for name in moved)
    assert ("model.residual.head.bias" in moved) == (age == WARM_UP)


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_the_size_of_rewards_makes_no_difference(factor):
    scaled = {n: x * factor for n, x in PROGRESS.items() if n.endswith(("mean", "reward", "value"))}
    scaled |= {n: x * factor**2 for n, x in PROGRESS.items() if n.endswith("variance")}
    usual, other = updated()[2], updated(factor, **scaled)[2]
    for name in (name for name in usual if name.startswith(("model.", "target."))):
        assert_close(other[name], usual[name], name)
