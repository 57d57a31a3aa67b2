"""SAC's losses against a slow formula, and its learning on tiny games."""

import itertools
import math
import statistics

import jax
import numpy as np
import pytest
from helpers import (
    RUN,
    make_settings,
    make_spec,
    random_minibatch,
    read_curves,
    saved_trainer,
    score,
    train,
    two_seeds_solve,
)
from tiny_games import ACTION_KINDS, Game, Markers, Scripted, sac_config

from playsmith import PlaysmithError
from playsmith.algorithms.base import fill_leaves, name_leaves
from playsmith.algorithms.sac import SAC

SPECS = {"continuous": (2, ()), "discrete": (0, (3, 2)), "hybrid": (2, (3, 2))}


class Slow:
    """One row at a time, in float64, summing over every combination of choices."""

    def __init__(self, spec, state):
        self.spec, self.state = spec.actions, {k: np.array(x, float) for k, x in state.items()}

    def dense(self, name, x):
        return x @ self.state[f"{name}.weight"] + self.state[f"{name}.bias"]

    def hidden(self, name, x):
        x = self.dense(name, x)
        return x / (1 + np.exp(-x))

    def policy(self, seen, mask, noise):
        x, head = self.hidden("model.actor.body.layers.0", seen), "model.actor.head"
        action, entropies, chances = np.zeros(0), [], []
        if self.spec.continuous:
            mean = self.dense(f"{head}.mean", x)
            sigma = np.exp(self.state[f"{head}.log_sigma"] + x @ self.state[f"{head}.spread"])
            raw = mean + sigma * noise
            pdf = [
                statistics.NormalDist(m, s).pdf(r) for m, s, r in zip(mean, sigma, raw, strict=True)
            ]
            action = np.tanh(raw)
            entropies.append(-np.log(pdf / (1 - action**2 + 1e-6)).sum())
        for branch in self.spec.branch_slices:
            weights = np.exp(self.dense(f"{head}.logits", x))[branch] * mask[branch]
            chances.append(weights / weights.sum())
            entropies.append(-sum(p * math.log(p) for p in chances[-1] if p))
        return action, chances, np.array(entropies)

    def q(self, critic, twin, seen, action):
        x = self.hidden(f"{critic}.twins.{twin}.layers.0", np.r_[seen, action])
        values = self.dense(f"{critic}.twins.{twin}.values.extrinsic", x)
        return [values[branch] for branch in self.spec.branch_slices] or [values]

    def value(self, critic, seen, action, chances):
        lesser = list(map(np.minimum, *(self.q(critic, twin, seen, action) for twin in (0, 1))))
        return sum(
            math.prod(p[c] for p, c in zip(chances, choices, strict=False))
            * statistics.fmean(q[c] for q, c in zip(lesser, choices, strict=True))
            for choices in itertools.product(*(range(len(q)) for q in lesser))
        )


@pytest.mark.parametrize("kind", SPECS)
def test_losses_and_temperatures_match_a_row_by_row_formula(kind):
    rng, spec = np.random.default_rng(0), make_spec((3,), *SPECS[kind])
    sac = SAC(spec, make_settings(sac_config(1, batch_size=16)))
    state = {
        name: np.array(rng.normal(0, 0.15, x.shape), "f4") for name, x in sac.init(rng).items()
    }
    batch, slow = random_minibatch(rng, sac), Slow(spec, state)
    batch["valid"][::5] = 0
    temperature = np.exp(slow.state["model.log_temperature"])
    errors, gains, surpluses = [], [], []
    for row in ({name: x[r] for name, x in batch.items()} for r in np.flatnonzero(batch["valid"])):
        later = row["next_obs_0"]
        *ahead, entropies = slow.policy(later, row["next_action_masks"], row["next_normal_noise"])
        soft = slow.value("target", later, *ahead) + temperature @ entropies
        aim = row["reward"][0] + row["discount"][0] * soft
        q = slow.q("model.critic", 1, row["obs_0"], row["continuous"])
        errors += [
            (each[c] - aim) ** 2 / 2 for each, c in zip(q, [*row["discrete"], 0], strict=False)
        ]
        *now, entropies = slow.policy(row["obs_0"], row["action_masks"], row["normal_noise"])
        gains.append(slow.value("model.critic", row["obs_0"], *now) + temperature @ entropies)
        allowed = [row["action_masks"][branch].sum() for branch in spec.actions.branch_slices]
        surpluses.append(entropies - [*[-2] * (kind != "discrete"), *0.2 * np.log(allowed)])

    model, target, _ = fill_leaves(sac.template, state)
    gradient, metrics = jax.jit(jax.grad(sac.loss, has_aux=True))(model, target, batch)
    assert float(metrics["q2_loss"]) == pytest.approx(np.mean(errors), rel=1e-3)
    assert float(metrics["policy_loss"]) == pytest.approx(-np.mean(gains), rel=1e-3)
    np.testing.assert_allclose(gradient.log_temperature, np.mean(surpluses, axis=0), atol=1e-3)

    def critic_loss(model):
        parts = sac.loss(model, target, batch)[1]
        return parts["q1_loss"] + parts["q2_loss"]

    alone = name_leaves(jax.jit(jax.grad(critic_loss))(model))
    for name, values in name_leaves(gradient).items():  # neither loss moves the other's weights
        expected = values if name.startswith("critic") else 0
        np.testing.assert_allclose(alone[name], expected, atol=1e-6)


def markers(kind, **options):
    return lambda: Game(*(Markers(kind, clipped=True, max_steps=30, **options) for _ in range(4)))


@pytest.mark.parametrize("masked", [False, True], ids=["plain", "masked"])
@pytest.mark.parametrize("kind", ACTION_KINDS)
def test_a_shown_goal_is_reached(kind, masked):
    assert two_seeds_solve(sac_config(4000), markers(kind, masked=masked))


@pytest.mark.parametrize("kind", ACTION_KINDS)
def test_a_goal_shown_for_two_steps_is_remembered(kind):
    assert two_seeds_solve(sac_config(6000, memory=True), markers(kind, shown_for=2))


def test_the_same_game_fails_without_memory():
    game = markers("hybrid", shown_for=2)
    assert score(train(sac_config(6000), game).folder, game, episodes=200) < 0.5


def test_a_time_limit_bootstraps_and_updates_follow_their_schedule():
    options = {"init_entcoef": 1e-4, "buffer_init_steps": 400, "update_interval": 8}
    config = sac_config(4000, trainer={"summary_freq": 1000}, **options)
    train(config, lambda: Game(*(Scripted(max_steps=5) for _ in range(4))))
    assert read_curves(RUN / "Scripted")["Policy/Extrinsic Value"][4000] == pytest.approx(
        10, rel=0.05
    )
    assert saved_trainer(RUN)["gradient_steps"] == (4000 - 400) // 2


def test_only_the_newest_checkpoint_keeps_the_buffer_and_a_resume_says_if_it_is_gone(caplog):
    config = sac_config(1, trainer={"checkpoint_interval": 100, "threaded": True})
    whole = train(config, "game:food", run_id="whole", max_steps=800)
    train(config, "game:food", max_steps=400)
    (replay,) = RUN.glob("checkpoints/replay-*")
    resumed = train(config, "game:food", max_steps=800, resume=True)
    assert resumed.models["Food"].read_bytes() == whole.models["Food"].read_bytes()
    assert "was not saved" not in caplog.text
    (replay,) = RUN.glob("checkpoints/replay-*")
    replay.write_bytes(b"torn")
    with caplog.at_level("INFO", "playsmith"):
        assert train(config, "game:food", max_steps=900, resume=True).steps["Food"] >= 900
    assert "starts empty" in caplog.text


def test_a_buffer_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(PlaysmithError, match=r"needs 9,\d\d\d\.\d GB.* Lower buffer_size"):
        train(sac_config(1, buffer_size=2 * 10**9), "game:gridworld")
