"""Each algorithm's update and its actions, against the slow formulas of `formulas`."""

import itertools
import math

import jax
import numpy as np
import pytest
from formulas import (
    MEMORY,
    Weights,
    acting_inputs,
    assert_clipped_update,
    assert_close,
    assert_followed,
    assert_rows,
    assert_update,
    flat_action,
    make_functions,
    means,
    padded_minibatch,
    random_state,
    rows_of,
    run_act_and_play,
    run_update,
    swish,
)
from helpers import make_spec

from playsmith import PlaysmithError
from playsmith.spec import ObservationSpec

HYBRID, CONTINUOUS, DISCRETE = make_spec(), make_spec(branches=()), make_spec(continuous=0)
SINGLE = make_spec(continuous=1, branches=(3,))
SIGNALS = {"extrinsic": {}, "curiosity": {}}  # not in the order of the alphabet
ACTOR, HEAD = "model.actor.body", "model.actor.head"


def start(kind, spec, **options):
    rng, functions = np.random.default_rng(0), make_functions(kind, spec, **options)
    return rng, functions, random_state(rng, functions)


def policies(weights, algorithm, rows, length=1, start=lambda row: row["memory"]):
    passed = zip(weights.sequences(ACTOR, rows, length, start), rows, strict=True)
    actions = algorithm.spec.actions
    return [weights.policy(HEAD, actions, x, row["action_masks"]) for (x, _), row in passed]


def log_probs(policy, raw, choices):
    return np.r_[policy.log_densities(raw), policy.log_chances(choices)]


def ppo_values(weights, ppo, rows):
    """Each row's value by signal, and the critic's next memory."""
    length, shared = ppo.layouts.sequence_rows, ppo.hyper.shared_critic
    body, memory = (ACTOR, "memory") if shared else ("model.critic_body", "critic_memory")
    return [
        {
            "value": [weights.dense(f"model.value_heads.{name}", x)[0] for name in SIGNALS],
            "next_critic_memory": [] if shared else after,
        }
        for x, after in weights.sequences(body, rows, length, lambda row: row[memory])
    ]


PPO_CASES = {
    "separate": ("ppo", {"network": MEMORY, "max_grad_norm": 0.05}),
    "shared-joint": ("ppo", {"shared_critic": True, "joint_ratio": True}),
    "normed": ("ppo", {"critic_layer_norm": True}),
    "poca": ("poca", {}),
}


@pytest.mark.parametrize("case", PPO_CASES)
def test_a_ppo_update_follows_its_formula(case, monkeypatch):
    kind, options = PPO_CASES[case]
    if "critic_layer_norm" in options:
        monkeypatch.setattr(Weights, "normed", "model.critic_body")
    rng, ppo, state = start(kind, HYBRID, signals=SIGNALS, **options)
    batch, length, epsilon, beta = padded_minibatch(rng, ppo), ppo.layouts.sequence_rows, 0.15, 0.3
    rows = rows_of(batch)
    for index, policy in enumerate(policies(Weights.of(state), ppo, rows, length)):
        exact = log_probs(policy, rows[index]["raw_continuous"], rows[index]["discrete"])
        batch["log_prob"][index] = exact + rng.normal(0, 0.15, 4)
    rows = rows_of(batch)

    def parts(weights):
        records, values = [], ppo_values(weights, ppo, rows) if kind == "ppo" else None
        for index, policy in enumerate(policies(weights, ppo, rows, length)):
            if not (row := rows[index])["valid"]:
                continue
            each = np.exp(log_probs(policy, row["raw_continuous"], row["discrete"]))
            each /= np.exp(row["log_prob"])
            ratios = [each.prod()] if options.get("joint_ratio") else each
            gains = [
                min(r * row["advantage"], np.clip(r, 1 - epsilon, 1 + epsilon) * row["advantage"])
                for r in ratios
            ]
            gaussian = np.log(math.tau * math.e * policy.sigma**2) / 2
            record = {
                "policy_loss": -np.mean(gains),
                "entropy": gaussian.mean() + sum(policy.branch_entropies()),
                "kl": each.prod() - 1 - math.log(each.prod()),
                "clip_fraction": np.mean([abs(r - 1) > epsilon for r in ratios]),
            }
            if values:
                value = np.array(values[index]["value"])
                record["value_loss"] = np.mean((value - row["return"]) ** 2)
            records.append(record)
        return means(records)

    def loss(weights):
        part = parts(weights)
        return part["policy_loss"] + part.get("value_loss", 0) / 2 - beta * part["entropy"]

    new, metrics = run_update(ppo, state, batch, epsilon=epsilon, beta=beta)
    norm = metrics.pop("gradient_norm")
    assert metrics == pytest.approx(parts(Weights.of(state)), rel=1e-4)
    assert 0 < metrics["clip_fraction"] < 1
    assert_clipped_update(state, new, loss, norm, options.get("max_grad_norm"))


@pytest.mark.parametrize("shared", [False, True])
def test_ppo_s_critic_gives_each_signal_s_value(shared):
    rng, ppo, state = start("ppo", HYBRID, signals=SIGNALS, network=MEMORY, shared_critic=shared)
    batch = padded_minibatch(rng, ppo)
    expected = ppo_values(Weights.of(state), ppo, rows_of(batch))
    assert_rows(jax.jit(ppo.evaluate)(state, batch), expected)


@pytest.mark.parametrize("target_kl", [0.01, 1e4])
def test_a_kl_target_shortens_the_actor_s_step_alone(target_kl):
    rng, free, state = start("ppo", HYBRID)
    paced, batch = make_functions("ppo", HYBRID, target_kl=target_kl), padded_minibatch(rng, free)
    whole, metrics = run_update(free, state, batch, epsilon=0.2, beta=0.1)
    new, _ = run_update(
        paced, state | {"running.pace": np.float32(0.25)}, batch, epsilon=0.2, beta=0.1
    )
    for name, old in state.items():
        share = 0.25 if name.startswith("model.actor.") else 1
        assert_close(new[name], old + share * (whole[name] - old), name)
    assert (new["running.pace"] < 0.25) == (metrics["kl"] > target_kl) == (target_kl < 1)


def test_a_minibatch_of_padding_alone_has_no_gradient_and_a_single_row_counts_in_full():
    rng, cloning, state = start("cloning", DISCRETE)
    batch, update = padded_minibatch(rng, cloning), jax.jit(cloning.update)
    batch["learning_rate"] = np.float32(0.1)
    assert set(map(float, update(state, batch | {"valid": np.zeros(12, "f4")})[1].values())) == {0}
    losses = [
        update(state, batch | {"valid": one})[1]["cloning_loss"] for one in np.eye(12, dtype="f4")
    ]
    whole = update(state, batch | {"valid": np.ones(12, "f4")})[1]["cloning_loss"]
    assert_close(whole, np.mean(losses))


@pytest.mark.parametrize("kind", ["ppo", "sac", "cloning"])
def test_an_actor_turns_noise_into_actions(kind):
    rng, algorithm, state = start(kind, HYBRID, network=MEMORY)
    (inputs, rows), weights = acting_inputs(rng, algorithm, 0.4), Weights.of(state)
    scale = np.tanh if kind == "sac" else lambda raw: np.clip(raw / 3, -1, 1)
    acted, played = [], []
    for row in rows:
        features, memory = weights.body(ACTOR, row["obs_0"], row["memory"][:6])
        policy = weights.policy(HEAD, HYBRID.actions, features, row["action_masks"])
        jitter = policy.sigma * row["normal_noise"] * (kind != "cloning")
        raw, choices = policy.mean + 0.4 * jitter, policy.draw(row["uniform_noise"], 0.4)
        acted.append({"continuous": scale(raw), "discrete": choices, "next_memory": memory})
        if kind == "ppo":
            acted[-1] |= {"raw_continuous": raw, "log_prob": log_probs(policy, raw, choices)}
        if kind == "sac":
            critic = weights.body("model.critic.body", row["obs_0"], row["memory"][6:])
            acted[-1]["next_memory"] = np.r_[memory, critic[1]]
        played.append(
            {
                "continuous": scale(policy.mean + jitter),
                "discrete": policy.draw(row["uniform_noise"]),
                "greedy_continuous": scale(policy.mean),
                "greedy_discrete": policy.best,
                "next_memory": memory,
            }
        )
    outputs = run_act_and_play(algorithm, state, inputs)
    assert_rows(outputs[0], acted)
    assert_rows(outputs[1], played)


def replayed(rng, algorithm):
    """A minibatch, and a function that runs a body on both ends of each of its transitions."""
    batch, length = padded_minibatch(rng, algorithm), algorithm.layouts.sequence_rows
    if "ahead" not in batch:
        now = rows_of(batch)
        later = [row | after for row, after in zip(now, rows_of(batch, "next_"), strict=True)]

        def ends(weights, body, start):
            return [
                [x for x, _ in weights.sequences(body, rows, 1, start)] for rows in (now, later)
            ]

        return batch, ends

    # The next row lies further on in the same window, whose last rows are only looked at.
    index = np.arange(len(batch["valid"]))
    batch["valid"][index % length >= length - batch["ahead"].shape[1]] = 0
    onward = np.minimum(index + 1 + batch["ahead"].argmax(axis=1), index[-1])
    batch["next_action_masks"] = batch["action_masks"][onward]
    rows = rows_of(batch)

    def ends_in_windows(weights, body, start):
        features = [x for x, _ in weights.sequences(body, rows, length, start)]
        return features, [features[row] for row in onward]

    return batch, ends_in_windows


SAC_CASES = {
    "hybrid": (HYBRID, {"signals": SIGNALS}),
    "continuous": (CONTINUOUS, {"max_grad_norm": 0.05}),
    "discrete": (make_spec(continuous=0, branches=(3, 2, 4)), {}),
    "memory": (SINGLE, {"network": MEMORY, "batch_size": 6, "n_step": 2}),
    "normed": (HYBRID, {"critic_layer_norm": True, "target_entropy_schedule": "linear"}),
    "steep": (HYBRID, {"target_entropy_schedule": "steep"}),
}


@pytest.mark.parametrize("case", SAC_CASES)
def test_a_sac_update_follows_its_formula(case, monkeypatch):
    spec, options = SAC_CASES[case]
    if "critic_layer_norm" in options:
        monkeypatch.setattr(Weights, "normed", ("model.critic", "target"))
    # With 0.4 of the run to go, the targets are 0.6 of the way to -4 and to a twentieth.
    falling = {"linear": (-2.8, 0.086), "steep": (-2.8, 0.086 + 0.4 * 0.4**4)}
    aims = falling.get(options.get("target_entropy_schedule"), (-1, 0.2))
    rng, sac, state = start("sac", spec, tau=0.25, **options)
    batch, ends = replayed(rng, sac)
    batch["normal_noise"] /= 3  # near the ends of tanh, float32 has too few digits
    batch["next_normal_noise"] /= 3
    rows, actions, held = rows_of(batch), spec.actions, Weights.of(state)
    signals, used = list(options.get("signals", ["extrinsic"])), np.flatnonzero(batch["valid"])
    temperature = np.exp(held["model.log_temperature"])

    def half(index):
        return lambda row: np.split(row["memory"], 2)[index]

    def draw(weights, features, mask, noise):
        """The continuous action, each branch's chances, and the entropy of each part."""
        policy = weights.policy(HEAD, actions, features, mask)
        raw = policy.mean + policy.sigma * noise
        densities = np.exp(policy.log_densities(raw)) / (1 - np.tanh(raw) ** 2 + 1e-6)
        surprise = [-math.log(densities.prod())] if actions.continuous else []
        return np.tanh(raw), policy.chances or [[1]], np.r_[surprise, policy.branch_entropies()]

    def q(weights, critic, twin, features, action):
        """For each branch, `[choice, signal]`."""
        x = weights.layers(f"{critic}.twins.{twin}.layers", features, action)
        values = np.array([weights.dense(f"{critic}.twins.{twin}.values.{n}", x) for n in signals])
        return [values.T[branch] for branch in actions.branch_slices] or [values.T]

    def min_q(critic, features, action):
        return list(map(np.minimum, *(q(held, critic, twin, features, action) for twin in (0, 1))))

    def expected(values, chances):
        return sum(
            math.prod(p[c] for p, c in zip(chances, choices, strict=True))
            * sum(branch[c] for branch, c in zip(values, choices, strict=True))
            for choices in itertools.product(*(range(len(p)) for p in chances))
        ) / len(values)

    (seen, seen_later), fixed = ends(held, ACTOR, half(0)), {}
    judged = ends(held, "model.critic.body", half(1))[0]
    judged_later = ends(held, "target.body", half(1))[1]
    for t, row in ((t, rows[t]) for t in used):
        action, chances, entropies = draw(
            held, seen_later[t], row["next_action_masks"], row["next_normal_noise"]
        )
        soft = expected(min_q("target", judged_later[t], action), chances) + temperature @ entropies
        action, chances, entropies = draw(held, seen[t], row["action_masks"], row["normal_noise"])
        wanted = [aims[0] * actions.continuous] * bool(actions.continuous)
        wanted += [aims[1] * math.log(row["action_masks"][b].sum()) for b in actions.branch_slices]
        target = row["reward"] + row["discount"] * soft
        fixed[t] = target, chances, min_q("model.critic", judged[t], action), entropies - wanted

    def parts(weights):
        """Only what a loss trains comes from `weights`. The rest is held."""
        records = []
        for_actor = ends(weights, ACTOR, half(0))[0]
        for_critic = ends(weights, "model.critic.body", half(1))[0]
        for t, (target, held_chances, held_values, surplus) in fixed.items():
            row, record = rows[t], {}
            for twin in 0, 1:
                values = q(weights, "model.critic", twin, for_critic[t], row["continuous"])
                taken = [each[c] for each, c in zip(values, [*row["discrete"], 0], strict=False)]
                record[f"q{twin + 1}_loss"] = np.mean((taken - target) ** 2) / 2
            action, chances, entropies = draw(
                weights, for_actor[t], row["action_masks"], row["normal_noise"]
            )
            value = expected(min_q("model.critic", judged[t], action), held_chances)
            record |= {f"{name}_q": x for name, x in zip(signals, value, strict=True)}
            record["entropy"] = entropies.sum()
            record["policy_loss"] = -value.mean() - temperature @ entropies
            # A branch's choices are weighed by its own values in full, and not by their share.
            choosing = len(chances) * expected(held_values, chances).mean()
            record["unreported"] = weights["model.log_temperature"] @ surplus - choosing
            records.append(record)
        return means(records)

    def loss(weights):
        part = parts(weights)
        return part["q1_loss"] + part["q2_loss"] + part["policy_loss"] + part["unreported"]

    new, metrics = run_update(sac, state, batch, randomness=0.4)
    reported, norm = parts(held), metrics.pop("gradient_norm")
    del reported["unreported"]
    if actions.continuous:
        reported["continuous_temperature"] = temperature[0]
    if actions.branches:
        reported["discrete_temperature"] = temperature[bool(actions.continuous) :].mean()
    assert metrics == pytest.approx(reported, rel=5e-4)
    assert_clipped_update(state, new, loss, norm, options.get("max_grad_norm"))
    assert_followed(state, new, "model.critic", 0.25)


@pytest.mark.parametrize("size", [1e-3, 1e3])
def test_sac_that_scales_rewards_learns_as_if_they_were_in_its_unit(size):
    rng, plain, state = start("sac", HYBRID, signals=SIGNALS)
    scaling = make_functions("sac", HYBRID, signals=SIGNALS, scale_rewards=True)
    blank = {name: x for name, x in scaling.init(rng).items() if name not in state}
    batch = padded_minibatch(rng, plain)
    paid, discount = (batch[name][batch["valid"] > 0] for name in ("reward", "discount"))
    discounts = discount.mean() ** np.arange(1000)
    mean, variance = paid.sum(axis=1).mean(), paid.sum(axis=1).var()
    unit = math.sqrt((mean * discounts.sum()) ** 2 + variance * (discounts**2).sum()) / 5
    expected, values = run_update(plain, state, batch | {"reward": batch["reward"] / unit})
    new, metrics = run_update(scaling, state | blank, batch | {"reward": batch["reward"] * size})
    for name in state:
        assert_close(new[name], expected[name], name)
    assert metrics["extrinsic_q"] == pytest.approx(size * unit * values["extrinsic_q"], rel=1e-3)


def best_allowed(scores, mask):
    allowed = (np.flatnonzero(mask[branch]) for branch in DISCRETE.actions.branch_slices)
    branches = zip(DISCRETE.actions.branch_slices, allowed, strict=True)
    return [max(choices, key=scores[branch].__getitem__) for branch, choices in branches]


DQN_CASES = {
    "double": {"double_q": True, "max_grad_norm": 0.05},
    "plain": {"double_q": False, "max_grad_norm": 1e6},
    "memory": {"network": MEMORY, "n_step": 3, "max_grad_norm": 0.05},
}


@pytest.mark.parametrize("case", DQN_CASES)
def test_a_dqn_update_follows_its_formula(case):
    options = DQN_CASES[case]
    rng, dqn, state = start("dqn", DISCRETE, tau=0.25, **options)
    (batch, ends), held, offsets = replayed(rng, dqn), Weights.of(state), np.array([0, 3])
    rows, used, sizes = rows_of(batch), np.flatnonzero(batch["valid"]), []

    def q(weights, network, end):
        features = ends(weights, f"{network}.body", lambda row: row["memory"])[end]
        return [weights.dense(f"{network}.head", x) for x in features]

    target_q = q(held, "target", 1)
    online_q = q(held, "model", 1) if options.get("double_q", True) else target_q

    def parts(weights):
        records, now = [], q(weights, "model", 0)
        for t, row in ((t, rows[t]) for t in used):
            best = offsets + best_allowed(online_q[t], row["next_action_masks"])
            target = row["reward"][0] + row["discount"][0] * target_q[t][best].mean()
            for value in now[t][offsets + row["discrete"]]:
                sizes.append(size := abs(value - target))
                huber = size**2 / 2 if size < 1 else size - 0.5
                records.append({"value_loss": huber, "extrinsic_value": value})
        return means(records)

    new, metrics = run_update(dqn, state, batch)
    norm, most = metrics.pop("gradient_norm"), options["max_grad_norm"]
    assert metrics == pytest.approx(parts(held), rel=1e-4)
    assert min(sizes) < 1 < max(sizes)
    most = most if most < norm else None
    assert_clipped_update(state, new, lambda weights: parts(weights)["value_loss"], norm, most)
    assert_followed(state, new, "model", 0.25)


def test_dqn_draws_each_branch_at_random_or_takes_its_best():
    rng, dqn, state = start("dqn", DISCRETE, network=MEMORY)
    (inputs, rows), weights, acted, played = acting_inputs(rng, dqn, 0.4), Weights.of(state), [], []
    for row in rows:
        features, memory = weights.body("model.body", row["obs_0"], row["memory"])
        best = best_allowed(weights.dense("model.head", features), row["action_masks"])
        drawn = best_allowed(row["uniform_noise"], row["action_masks"])
        chosen = np.where(row["branch_noise"] < 0.4, drawn, best)
        acted.append({"discrete": chosen, "next_memory": memory})
        greedy = {"greedy_continuous": [], "greedy_discrete": best}
        played.append({"continuous": [], "discrete": best, "next_memory": memory} | greedy)
    outputs = run_act_and_play(dqn, state, inputs)
    assert_rows(outputs[0], acted)
    assert_rows(outputs[1], played)


def imitation_loss(policy, row):
    """Each part is a mean, and one that the behavior lacks is nothing."""
    errors = (policy.mean / 3 - row["continuous"]) ** 2, -policy.log_chances(row["discrete"])
    return sum(each.mean() for each in errors if each.size)


@pytest.mark.parametrize(
    ("spec", "options"),
    [(HYBRID, {"network": MEMORY}), (SINGLE, {}), (CONTINUOUS, {})],
    ids=["memory", "single", "continuous"],
)
def test_a_cloning_update_follows_its_formula(spec, options):
    rng, cloning, state = start("cloning", spec, max_grad_norm=0.05, **options)
    batch, length = padded_minibatch(rng, cloning), cloning.layouts.sequence_rows
    rows = rows_of(batch)

    def loss(weights):
        each = zip(policies(weights, cloning, rows, length), rows, strict=True)
        return np.mean([imitation_loss(policy, row) for policy, row in each if row["valid"]])

    # A choice that the teacher made counts as allowed, whatever the mask says.
    batch["action_masks"][0] *= 1 - flat_action(spec.actions, rows[0])[spec.actions.continuous :]
    new, metrics = run_update(cloning, state, batch)
    norm = metrics.pop("cloning_gradient_norm")
    assert metrics == pytest.approx({"cloning_loss": loss(Weights.of(state))}, rel=1e-4)
    assert_clipped_update(state, new, loss, norm, 0.05, adam="cloning_adam")


def test_a_clone_is_scored_row_by_row():
    rng, cloning, state = start("cloning", HYBRID, network=MEMORY)
    batch, weights = padded_minibatch(rng, cloning), Weights.of(state)
    rows = rows_of(batch)
    passed = policies(weights, cloning, rows, 3), weights.sequences(ACTOR, rows, 3), rows
    expected = [
        {
            "loss": imitation_loss(policy, row),
            "best_continuous": np.clip(policy.mean / 3, -1, 1),
            "best_discrete": policy.best,
            "next_memory": memory,
        }
        for policy, (_, memory), row in zip(*passed, strict=True)
    ]
    assert_rows(jax.jit(cloning.evaluate)(state, batch), expected)


def judge_group(weights, members):
    """The group's value and each member's baseline, with attention written out head by head."""

    def dense(name, *parts):
        return weights.dense(f"group_critic.{name}", *parts)

    def ask(own, others):
        if not others:
            return own
        query, heard = dense("query", own), []
        keys, values = (np.array([dense(name, x) for x in others]) for name in ("key", "value"))
        for head in np.split(np.arange(8), 4):
            odds = np.exp(keys[:, head] @ query[head] / math.sqrt(2))
            heard.extend(odds / odds.sum() @ values[:, head])
        return own + heard

    def head(name, x):
        return dense(f"{name}_head", weights.layers(f"group_critic.{name}_layers", x))

    seen, done = [], []
    for row in members:
        x = weights.body("group_critic.body", row["obs_0"])[0]
        x = x + dense("recall", np.tanh(row["memory"]), [math.log(1 + len(members))])
        seen.append((x - x.mean()) / math.sqrt(x.var() + 1e-5))
        done.append(swish(seen[-1] + dense("action", flat_action(HYBRID.actions, row))))
    beside = [swish(ask(x, seen[:i] + seen[i + 1 :])) for i, x in enumerate(seen)]
    baselines = [head("baseline", ask(x, done[:i] + done[i + 1 :])) for i, x in enumerate(seen)]
    return head("value", np.mean(beside, axis=0)), baselines


@pytest.mark.parametrize("most", [None, 0.05])
def test_the_group_critic_follows_its_formula(most):
    options = {"signals": SIGNALS, "network": MEMORY, "max_grad_norm": most}
    rng, critic, state = start("group_critic", HYBRID, **options)
    flat, held = padded_minibatch(rng, critic), Weights.of(state)
    flat["present"] = np.float32([1, 1, 1, 1, 0, 1, 0, 0, 1, 0, 1, 1])
    flat["valid"] *= flat["present"]
    batch = {name: x.reshape(3, 4, *x.shape[1:]) for name, x in flat.items()}
    groups = [[row for row in rows_of(flat)[at : at + 4] if row["present"]] for at in (0, 4, 8)]

    def parts(weights):
        records = []
        for members in groups:
            value, baselines = judge_group(weights, members)
            for row, baseline in zip(members, baselines, strict=True):
                guesses = {"value_loss": value, "baseline_loss": baseline}
                if row["valid"]:
                    records.append(
                        {n: np.mean((x - row["return"]) ** 2) for n, x in guesses.items()}
                    )
        return means(records)

    def loss(weights):
        part = parts(weights)
        return part["value_loss"] / 2 + part["baseline_loss"] / 4

    new, metrics = run_update(critic, state, batch)
    names = {"model": "group_critic", "adam": "group_critic_adam"}
    assert metrics == pytest.approx(parts(held), rel=1e-4)
    if most:
        moments = [name for name in state if "adam.mu." in name]
        taken = np.concatenate([np.ravel(new[n] - 0.9 * held[n]) / 0.1 for n in moments])
        assert np.linalg.norm(taken) == pytest.approx(most, rel=1e-3)
        return
    assert_update(state, new, loss, **names)
    outputs = jax.jit(critic.evaluate)(state, batch)
    values, baselines = zip(*(judge_group(held, members) for members in groups), strict=True)
    assert_close(outputs["value"], values)
    assert_close(np.asarray(outputs["baseline"])[batch["present"] > 0], np.concatenate(baselines))


def first_state(kind, spec=HYBRID, seed=0, **options):
    return make_functions(kind, spec, **options).init(np.random.default_rng(seed))


@pytest.mark.parametrize("kind", ["ppo", "poca", "sac", "dqn", "cloning", "group_critic"])
def test_first_weights_come_from_the_seed_and_adam_starts_at_rest(kind):
    first, again, other = (first_state(kind, DISCRETE, seed) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    for name, array in first.items():
        assert array.dtype == np.float32
        if "adam." in name:
            assert not array.any(), name
        elif name.endswith("weight"):
            assert (array != other[name]).all(), name
        if name.startswith("target."):
            online = {"sac": "model.critic", "dqn": "model"}[kind] + name.removeprefix("target")
            np.testing.assert_array_equal(array, first[online])


def test_the_first_spread_and_temperatures_are_those_asked_for():
    assert_close(np.exp(first_state("ppo", init_sigma=0.3)[f"{HEAD}.log_sigma"]), [0.3] * 2)
    assert_close(np.exp(first_state("sac", init_entcoef=0.2)["model.log_temperature"]), [0.2] * 3)


WIDE = make_spec((40,), 20, (30,))
GOAL = make_spec((3, ObservationSpec("goal", (2,), goal=True)))
THREE = {"hidden_units": 128, "num_layers": 3}
# Each matrix's rows, its columns, and its standard deviation times the root of its rows.
FIRST_WEIGHTS = {
    "dqn": {"model.body.layers.2": (128, 128, 1), "model.head": (128, 30, 0.1)},
    "sac": {
        "model.critic.twins.1.layers.0": (60, 128, 1),
        "model.critic.twins.1.layers.2": (128, 128, 1),
        "model.critic.twins.1.values.extrinsic": (128, 30, 0.1),
    },
    "group_critic": {
        "group_critic.recall": (1, 128, 0.3),
        "group_critic.action": (50, 128, 2),
        "group_critic.query": (128, 128, 0.5),
        "group_critic.key": (128, 128, 0.5),
        "group_critic.value": (128, 128, 1),
        "group_critic.value_layers.2": (128, 128, 1),
        "group_critic.baseline_layers.2": (128, 128, 1),
        "group_critic.value_head": (128, 1, 0.1),
        "group_critic.baseline_head": (128, 1, 0.1),
    },
}


@pytest.mark.parametrize("kind", FIRST_WEIGHTS)
def test_first_weights_have_their_shapes_and_sizes(kind):
    state = first_state(kind, make_spec((40,), 0, (30,)) if kind == "dqn" else WIDE, network=THREE)
    for name, (rows, columns, gain) in FIRST_WEIGHTS[kind].items():
        weight = state[f"{name}.weight"]
        assert weight.shape == (rows, columns), name
        five_errors = 5 / math.sqrt(2 * weight.size)
        assert weight.std() * math.sqrt(rows) == pytest.approx(gain, rel=five_errors), name


@pytest.mark.parametrize(
    ("kind", "spec", "network", "depths"),
    [
        ("sac", HYBRID, {"num_layers": 3}, {"critic.body.layers": 0, "twins.0.layers": 3}),
        ("sac", HYBRID, {"num_layers": 0}, {"twins.0.layers": 1, "twins.2.layers": 0}),
        ("sac", GOAL, {"num_layers": 3}, {"critic.body.layers": 1, "twins.0.layers": 2}),
        ("sac", HYBRID, MEMORY, {"critic.body.layers": 1, "twins.0.layers": 1}),
        ("group_critic", HYBRID, {"num_layers": 0}, {"value_layers": 1, "baseline_layers": 1}),
        ("ppo", HYBRID, {"num_layers": 3}, {"critic_body.layers": 3, "value_heads": 1}),
        ("poca", HYBRID, {}, {"critic_body.layers": 0, "value_heads": 0}),
    ],
)
def test_each_critic_has_its_depth(kind, spec, network, depths):
    state = first_state(kind, spec, network=network)
    own = [n for n in state if n.endswith("weight") and n.startswith(("model.", "group_critic."))]
    assert {part: sum(f".{part}." in name for name in own) for part in depths} == depths


def test_what_an_algorithm_cannot_learn_is_refused_with_the_setting_to_change():
    def image(*shape):
        return make_spec((2, ObservationSpec("list", (2, 2)), ObservationSpec("eye", shape)))

    with pytest.raises(PlaysmithError, match=r"'Test' has 2 continuous actions.* sac or ppo\.$"):
        make_functions("dqn", HYBRID)
    for fits in image(1, 20, 20), image(0, 4, 4):
        assert make_functions("ppo", fits).spec == fits
    small = r"'eye' of behavior 'Test' is 30 x {}, and the {} encoder needs at least {} x {}\. "
    for side, fitting in (19, "resnet"), (15, "resnet"), (14, "match3"), (1, "fully_connected"):
        advice = rf"Enlarge it, or set network_settings\.vis_encode_type to {fitting}\.$"
        with pytest.raises(PlaysmithError, match=small.format(side, "simple", 20, 20) + advice):
            make_functions("ppo", image(3, side, 30))
    signals = {"rnd": {"network_settings": {"vis_encode_type": "nature_cnn"}}}
    advice = r".* set reward_signals\.rnd\.network_settings\.vis_encode_type to simple"
    with pytest.raises(PlaysmithError, match=small.format(25, "nature_cnn", 36, 36) + advice):
        make_functions("ppo", image(3, 25, 30), signals=signals)
