"""Curiosity, RND, GAIL and VAIL: what each pays and how each learns, against slow formulas."""

import math

import jax
import numpy as np
import pytest
from formulas import (
    Weights,
    assert_close,
    assert_update,
    flat_action,
    make_functions,
    means,
    padded_minibatch,
    random_state,
    rows_of,
    run_update,
    sigmoid,
    swish,
)
from helpers import make_spec, random_minibatch

from playsmith.spec import ObservationSpec

SPEC, RATE, LATENTS = make_spec(), 0.03, 128


def make_models(spec=SPEC, network=None, **signals):
    shared = {"network_settings": {"hidden_units": 8} | (network or {}), "learning_rate": RATE}
    paths = {name: {"demo_path": "unread"} if name == "gail" else {} for name in signals}
    signals = {name: shared | paths[name] | own for name, own in signals.items()}
    return make_functions("rewards", spec, signals=signals, batch_size=7)


def start(spread=0.4, **signals):
    rng, models = np.random.default_rng(0), make_models(**signals)
    state, batch = random_state(rng, models, spread), padded_minibatch(rng, models)
    batch |= {f"expert_{n}": x for n, x in random_minibatch(rng, models).items()}
    latents = LATENTS * signals.get("gail", {}).get("use_vail", False)
    batch["mixing_noise"] = rng.random(7, "f4")
    batch["vail_normal_noise"] = rng.standard_normal((7, latents), "f4")
    return models, state, batch


def assert_step(name, state, new, loss):
    assert_update(state, new, loss, model=f"{name}.model", adam=f"{name}.adam", rate=RATE)


def surprise(weights, row):
    """How wrongly the next features were foreseen, and how wrongly the action was guessed."""
    now, later = (weights.body("curiosity.model.body", row[n])[0] for n in ("obs_0", "next_obs_0"))
    action = flat_action(SPEC.actions, row)
    hidden = swish(weights.dense("curiosity.model.forward_hidden", now, action))
    forward = ((weights.dense("curiosity.model.forward_out", hidden) - later) ** 2).sum() / 2
    hidden = swish(weights.dense("curiosity.model.inverse_hidden", now, later))
    guess = weights.policy("curiosity.model.inverse_out", SPEC.actions, hidden, 1)
    missed = ((guess.mean / 3 - row["continuous"]) ** 2).mean()
    inverse = missed - guess.log_chances(row["discrete"]).mean()
    return {"curiosity_forward_loss": forward, "curiosity_inverse_loss": inverse}


def novelty(weights, frozen, row):
    guess = weights.body("rnd.model.student", row["next_obs_0"])[0]
    return ((guess - frozen.body("rnd.model.frozen", row["next_obs_0"])[0]) ** 2).sum()


def test_curiosity_and_rnd_each_learn_from_a_loss_of_their_own():
    models, state, batch = start(curiosity={}, rnd={})
    rows, held = [row for row in rows_of(batch) if row["valid"]], Weights.of(state)

    def curiosity_loss(weights):
        part = means([surprise(weights, row) for row in rows])
        return 2 * part["curiosity_forward_loss"] + 8 * part["curiosity_inverse_loss"]

    def rnd_loss(weights):
        return np.mean([novelty(weights, held, row) for row in rows])

    new, metrics = run_update(models, state, batch)
    expected = means([surprise(held, row) for row in rows]) | {"rnd_loss": rnd_loss(held)}
    assert metrics == pytest.approx(expected, rel=1e-4)
    assert_step("curiosity", state, new, curiosity_loss)
    assert_step("rnd", state, new, rnd_loss)


def test_curiosity_pays_at_most_one_after_its_strength_and_rnd_pays_its_error():
    _, state, batch = start(curiosity={}, rnd={})
    rows, weights = rows_of(batch), Weights.of(state)
    errors = [surprise(weights, row)["curiosity_forward_loss"] for row in rows]
    most = float(np.median(errors))
    for strength, expected in (-1 / most, np.minimum(errors, most)), (0, errors):
        evaluate = jax.jit(make_models(curiosity={"strength": strength}, rnd={}).evaluate)
        paid = evaluate(state | {"rnd.adam.count": np.float32(1)}, batch)
        assert_close(paid["curiosity"], expected)
        assert_close(paid["rnd"], [novelty(weights, weights, row) for row in rows])
    untrained = evaluate(state | {"rnd.adam.count": np.float32(0)}, batch)
    assert {name: bool(x.any()) for name, x in untrained.items()} == {"curiosity": 1, "rnd": 0}


def discriminate(weights, x, noise=0.0):
    """The logit of D, and the KL divergence of the bottleneck from a standard normal."""
    x, kl = weights.layers("gail.model.layers", x), 0.0
    if (log_sigma := weights.get("gail.model.bottleneck.log_sigma")) is not None:
        mean, variance = weights.dense("gail.model.bottleneck.mean", x), np.exp(2 * log_sigma)
        kl = (mean**2 + variance - 1 - np.log(variance)).sum() / 2
        x = mean + np.sqrt(variance) * noise
    return weights.dense("gail.model.head", x)[0], kl


@pytest.mark.parametrize(
    ("use_actions", "use_vail"), [(True, False), (False, True)], ids=["actions", "vail"]
)
def test_the_discriminator_follows_its_formula(use_actions, use_vail):
    models, state, batch = start(gail={"use_actions": use_actions, "use_vail": use_vail})
    multiplier = "gail.model.bottleneck.multiplier"
    state |= {multiplier: np.float32(0.25)} if use_vail else {}
    rows, held = rows_of(batch), Weights.of(state)

    def describe(row):
        done = np.r_[flat_action(SPEC.actions, row), row["done"]] if use_actions else []
        return np.r_[row["obs_0"], done]

    def parts(weights):
        records = []
        for row, expert in zip(rows, rows_of(batch, "expert_"), strict=True):
            ends = describe(row), describe(expert)
            logits, kls = np.transpose(
                [discriminate(weights, x, row["vail_normal_noise"]) for x in ends]
            )
            own, shown = sigmoid(logits)
            between = np.average(ends, 0, [1 - row["mixing_noise"], row["mixing_noise"]])
            # An imaginary nudge gives a derivative with no rounding error.
            nudged = (between + 1e-20j * axis for axis in np.eye(len(between)))
            slopes = [discriminate(weights, x)[0].imag / 1e-20 for x in nudged]
            record = {
                "gail_loss": -math.log(1 - own) - math.log(shown),
                "gail_penalty": np.square(slopes).sum(),
                "gail_policy_estimate": own,
                "gail_expert_estimate": shown,
            }
            record |= {"gail_kl": kls.mean(), "gail_beta": 0.25} if use_vail else {}
            records += [record] if row["valid"] else []
        return means(records)

    def loss(weights):
        part = parts(weights)
        return part["gail_loss"] + 0.1 * part["gail_penalty"] + 0.25 * part.get("gail_kl", 0)

    new, metrics = run_update(models, state, batch)
    assert metrics == pytest.approx(parts(held), rel=2e-4)
    assert_step("gail", state, new, loss)
    chances = sigmoid(np.array([discriminate(held, describe(row))[0] for row in rows]))
    assert_close(jax.jit(models.evaluate)(state, batch)["gail"], -np.log(1 - chances))


def test_vail_s_multiplier_follows_the_information_over_its_limit_and_stops_at_zero():
    models, state, batch = start(gail={"use_vail": True})
    update, name = jax.jit(models.update), "gail.model.bottleneck"
    state = {n: 0 * x if "bottleneck" in n else x for n, x in state.items()}
    for information, before, after in (2.5, 0, 1e-3), (0.1, 1e-3, 8e-4), (0.1, 1e-4, 0):
        mean = np.full(LATENTS, math.sqrt(2 * information / LATENTS), "f4")
        given = {f"{name}.mean.bias": mean, f"{name}.multiplier": np.float32(before)}
        new, _ = update(state | given, batch)
        assert float(new[f"{name}.multiplier"]) == pytest.approx(after, rel=1e-4)


def test_first_weights_have_their_shapes_and_sizes():
    spec = make_spec((3, ObservationSpec("goal", (2,), goal=True)))
    network = {"hidden_units": 64, "num_layers": 0, "memory": {}}
    gail = {"use_vail": True, "use_actions": True}
    models = make_models(spec, network, curiosity={}, rnd={}, gail=gail)
    state = models.init(np.random.default_rng(1))
    expected = {  # rows, columns, and the standard deviation times the root of the rows
        "curiosity.model.body.layers.0": (5, 64, 1),
        "curiosity.model.forward_hidden": (71, 256, 1),
        "curiosity.model.forward_out": (256, 64, 1),
        "curiosity.model.inverse_hidden": (128, 256, 1),
        "curiosity.model.inverse_out.mean": (256, 2, 0.2),
        "curiosity.model.inverse_out.logits": (256, 5, 0.1),
        "rnd.model.student.layers.0": (5, 64, 1),
        "rnd.model.frozen.layers.0": (5, 64, 1),
        "gail.model.layers.0": (13, 64, 1),
        "gail.model.bottleneck.mean": (64, LATENTS, 0.1),
        "gail.model.head": (LATENTS, 1, 0.2),
    }
    matrices = {n.removesuffix(".weight"): x for n, x in state.items() if x.ndim == 2}
    assert {name for name in matrices if ".model." in name} == expected.keys()
    for name, (rows, columns, gain) in expected.items():
        assert matrices[name].shape == (rows, columns), name
        five_errors = 5 / math.sqrt(2 * rows * columns)
        assert matrices[name].std() * math.sqrt(rows) == pytest.approx(gain, rel=five_errors), name
    assert not any(x.any() for name, x in state.items() if x.ndim < 2 or ".adam." in name)
    assert (matrices["rnd.model.student.layers.0"] != matrices["rnd.model.frozen.layers.0"]).all()
    other = models.init(np.random.default_rng(2))
    assert all((other[f"{name}.weight"] != matrices[name]).all() for name in expected)
