"""What PPO's and POCA's learners are handed, and when, against formulas for one row at a time."""

import math
import statistics

import numpy as np
import pytest
from fakes import RECORDED, Rig, action_for, payment, reward_for, steps, value_of

from playsmith.steps import Actions
from playsmith.steps.batches import HeuristicActions

SIGNALS = {
    "extrinsic": {"gamma": 0.5, "strength": 2.0},
    "curiosity": {"gamma": 0.9, "strength": 0.25},
    "gail": {"gamma": 0.7, "strength": 3.0},
    "rnd": {"gamma": 0.6, "strength": 0.5},
}
# Twelve transitions, in episodes that end for good, run out of time and are still open.
EPISODES = (range(1, 7), "terminated"), (range(11, 15), "truncated"), (range(21, 26), None)
ACTED = [seen for observations, _ in EPISODES for seen in observations[:-1]]


def play_episodes(rig):
    for observations, end in EPISODES:
        rig.play(observations, end)
    rig.trainer.learn()


def test_an_update_is_due_with_a_full_buffer_and_a_late_one_takes_at_most_two():
    rig = Rig("ppo", buffer_size=8, num_epoch=1)
    due = []
    for seen in range(30):
        rig.play([seen])
        due.append(rig.trainer.update_due)
    assert due == [False] * 8 + [True] * 22
    assert rig.trainer.step == 16
    rig.trainer.learn()
    assert sorted(row["seen"] for row in rig.learner.valid_rows()) == list(range(16))
    # The rows that were not kept leave a gap, which no transition crosses.
    rig.learner.updates.clear()
    rig.play(range(30, 39), learn=True)
    assert {row["seen"] for row in rig.learner.valid_rows()} <= set(range(30, 38))


def test_minibatches_go_in_as_few_calls_as_fit_and_their_metrics_are_averaged():
    rig = Rig("ppo", buffer_size=12, num_epoch=3)
    play_episodes(rig)
    assert [call.rows["valid"].shape for call in rig.learner.updates] == [(4, 4), (4, 4), (1, 4)]
    assert [call.weight for call in rig.learner.updates] == [0, 4, 8]
    assert rig.trainer.gradient_steps == rig.trainer.weights["weight"] == 9
    assert rig.trainer.latest_metrics["policy_loss"] == statistics.mean(range(9))
    epochs = rig.learner.column("obs_0").reshape(3, 12).tolist()
    assert [sorted(epoch) for epoch in epochs] == [ACTED] * 3
    assert len({tuple(epoch) for epoch in epochs}) == 3


def test_a_row_holds_what_the_policy_saw_and_did():
    rig = Rig("ppo", buffer_size=4, num_epoch=1)
    for seen in range(5):
        rig.step([(0, seen, 0.0, [choice != (seen + 1) % 3 for choice in range(3)])])
    rig.trainer.learn()
    rows = rig.learner.valid_rows()
    assert len(rows) == 4
    for row in rows:
        seen = row["seen"]
        assert row["action_masks"].tolist() == [choice != (seen + 1) % 3 for choice in range(3)]
        assert row["raw_continuous"].tolist() == [seen / 512]
        assert row["discrete"].tolist() == [seen % 3]
        assert row["log_prob"].tolist() == [-seen, -seen]
    types = {name: column.dtype for name, column in rig.learner.updates[0].rows.items()}
    assert types == dict.fromkeys(types, np.float32) | {"discrete": np.int32}


@pytest.mark.parametrize("linear", ["learning_rate", "epsilon", "beta"])
def test_each_scheduled_value_follows_its_own_schedule(linear):
    starts = {"learning_rate": 0.01, "epsilon": 0.3, "beta": 0.02}
    end = {"learning_rate": 1e-10, "epsilon": 0.1, "beta": 1e-5}[linear]
    schedules = {f"{n}_schedule": "linear" if n == linear else "constant" for n in starts}
    rig = Rig("ppo", buffer_size=40, batch_size=40, num_epoch=1, **starts, **schedules)
    rig.play(range(121), learn=True)
    for call, share in zip(rig.learner.updates, [0.4, 0.8, 1], strict=True):
        expected = starts | {linear: (1 - share) * starts[linear] + share * end}
        assert call.shared == pytest.approx(expected, rel=1e-6)
        assert {value.dtype for value in call.shared.values()} == {np.dtype(np.float32)}
    assert {name: rig.trainer.latest_metrics[name] for name in starts} == pytest.approx(expected)


@pytest.mark.parametrize("early", [False, True])
def test_the_normaliser_takes_in_each_acted_row_once_before_or_after_its_update(early):
    options = {"network": {"normalize": True}, "normalize_before_update": early}
    rig, acted, before = Rig("ppo", buffer_size=4, num_epoch=1, **options), [], (0, 1)
    for start in 0, 4, 8:
        rig.play(range(start + (start > 0), start + 5), learn=True)
        acted += range(start, start + 4)
        after = np.mean(acted), 1 / np.std(acted)
        used = rig.learner.evaluations[-1].shared, rig.learner.updates[-1].shared
        expected = [after if early else before] * 2 + [after]
        for inputs, moments in zip((*used, rig.trainer.weights), expected, strict=True):
            assert (*inputs["obs_0.mean"], *inputs["obs_0.scale"]) == pytest.approx(moments)
        before = after


def slow_returns(name, index, unit, lambd, horizon):
    """By observation: one signal's reward, its plain discounted sum and its lambda-return."""
    gamma, strength = SIGNALS[name]["gamma"], SIGNALS[name]["strength"]
    rewards, sums, returns = {}, {}, {}
    for observations, end in EPISODES:
        for position, seen in reversed(list(enumerate(observations[:-1]))):
            paid = reward_for(seen + 1) if name == "extrinsic" else payment(name, seen)
            rewards[seen] = strength * paid
            sums[seen] = rewards[seen] + gamma * sums.get(seen + 1, 0)
            later = value_of(seen + 1, index)
            if seen + 1 == observations[-1]:
                later *= end != "terminated" or name in ("curiosity", "rnd")
            elif (position + 1) % horizon:
                later = (1 - lambd) * later + lambd * returns[seen + 1]
            returns[seen] = rewards[seen] / unit + gamma * later
    return (np.array([each[seen] for seen in ACTED]) for each in (rewards, sums, returns))


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(("lambd", "horizon"), [(0.8, 64), (1.0, 2)])
def test_targets_and_metrics_of_four_signals_match_a_row_by_row_formula(scaled, lambd, horizon):
    rig = Rig(
        "ppo",
        signals=SIGNALS,
        trainer={"time_horizon": horizon},
        buffer_size=12,
        num_epoch=1,
        lambd=lambd,
        scale_rewards=scaled,
        rows_per_call=5,
    )
    play_episodes(rig)
    rows = sorted(rig.learner.valid_rows(), key=lambda row: row["seen"])
    advantage, metrics = 0, {}
    for index, name in enumerate(SIGNALS):
        _, sums, _ = slow_returns(name, index, 1, lambd, horizon)
        unit = math.sqrt((sums**2).mean()) if scaled else 1
        rewards, _, returns = slow_returns(name, index, unit, lambd, horizon)
        value = value_of(np.array(ACTED), index)
        np.testing.assert_allclose([row["return"][index] for row in rows], returns, atol=1e-5)
        advantage += unit * (returns - value)
        metrics[f"{name}_value"] = unit * value.mean()
        if name == "extrinsic":
            metrics["explained_variance"] = 1 - (returns - value).var() / returns.var()
        else:
            metrics[f"{name}_step_reward"] = rewards.mean()
    standardised = (advantage - advantage.mean()) / advantage.std()
    np.testing.assert_allclose([row["advantage"] for row in rows], standardised, atol=1e-5)
    reported = dict(rig.trainer.latest_metrics)
    for name in "learning_rate", "epsilon", "beta", "policy_loss", "reward_loss":
        del reported[name]
    assert reported == pytest.approx(metrics, abs=1e-5)


def test_the_unit_of_scaled_rewards_is_that_of_all_returns_so_far():
    rig, rewards = Rig("ppo", buffer_size=2, batch_size=2, num_epoch=1, scale_rewards=True), []
    for pair in [0.0, 0.0], [3.0, -4.0], [1.0, 2.0]:
        rig.learner.updates.clear()
        for seen, reward in enumerate(pair):
            rig.step([(0, seen, 0.0)])
            rig.step(terminals=[(0, 9, reward, False)])
        rig.trainer.learn()
        rewards += pair
        unit = math.sqrt(statistics.mean(reward**2 for reward in rewards)) or 1
        for row in rig.learner.valid_rows():
            assert row["return"][0] == pytest.approx(pair[row["seen"]] / unit)
        if not any(pair):
            assert rig.trainer.latest_metrics["explained_variance"] == 0


def test_a_taught_decision_carries_its_reward_back_but_is_not_learned_from():
    rig = Rig("ppo", buffer_size=3, num_epoch=1, lambd=1)
    lesson = HeuristicActions(np.array([True]), Actions(np.float32([[0.5]]), np.int32([[2]])))
    for seen in 1, 2, 3:
        rig.step([(0, seen, 0.0)], taught=lesson if seen == 2 else None)
    rig.step(terminals=[(0, 4, 8.0, False)])
    rig.trainer.learn()
    assert {row["seen"]: row["return"][0] for row in rig.learner.valid_rows()} == {1: 2, 3: 8}

    before = rig.trainer.gradient_steps, rig.trainer.weights["weight"]
    metrics = rig.trainer.latest_metrics
    for seen in range(4):
        rig.step([(0, seen, 0.0)], taught=lesson)
    assert rig.trainer.update_due
    rig.trainer.learn()
    assert (rig.trainer.gradient_steps, rig.trainer.weights["weight"]) == before
    assert rig.trainer.latest_metrics is metrics


def test_a_dropped_episode_is_neither_counted_nor_learned_from():
    rig = Rig("ppo", buffer_size=6, batch_size=6, num_epoch=1)
    for seen in range(3):
        rig.step([(0, seen, 0.0), (1, 50 + seen, 0.0)])
    rig.trainer.drop_episodes(np.array([1]))
    rig.play(range(3, 6))
    assert not rig.trainer.update_due
    rig.play([6], learn=True)
    assert sorted(row["seen"] for row in rig.learner.valid_rows()) == list(range(6))


@pytest.mark.parametrize("vail", [False, True])
def test_reward_models_learn_from_the_policy_s_minibatches_and_from_recordings(vail):
    signals = {"curiosity": {}, "gail": {"use_vail": vail}}
    rig = Rig("ppo", signals=signals, buffer_size=12, batch_size=5, num_epoch=20, rows_per_call=7)
    play_episodes(rig)
    assert [len(call.rows["done"]) for call in rig.rewards.evaluations] == [7, 5]
    assert {call.weight for call in rig.rewards.evaluations} == {0}
    for name in "obs_0", "valid":
        np.testing.assert_array_equal(rig.rewards.column(name), rig.learner.column(name))
    rows = rig.rewards.valid_rows()
    assert "expert_next_obs_0" not in rows[0]  # a second image for each row, which nothing reads
    for row in rows:
        assert (row["next_obs_0"], row["done"]) == (row["seen"] + 1, row["seen"] == 5)
        assert row["expert_done"] == (row["expert_obs_0"] - RECORDED in (4, 9))
        for side in "", "expert_":
            for name, action in action_for(row[f"{side}obs_0"]).items():
                assert row[side + name] == action
    assert {row["expert_obs_0"].item() - RECORDED for row in rows} == set(range(10)) - {5}
    mixing, latent = rig.rewards.column("mixing_noise"), rig.rewards.column("vail_normal_noise")
    assert (mixing.shape, latent.shape) == ((40, 5), (40, 5, 128 * vail))
    assert 0 <= mixing.min() < 0.1 < 0.9 < mixing.max() < 1
    assert not vail or (latent.mean(), latent.std()) == pytest.approx((0, 1), abs=0.05)
    assert {rig.rewards.column(name).dtype for name in ("done", "valid")} == {np.dtype("f4")}


def test_each_stage_of_an_update_starts_from_the_weights_that_the_last_one_left():
    options = {"signals": SIGNALS, "cloning": {"num_epoch": 1}, "network": {"normalize": True}}
    rig = Rig("poca", buffer_size=12, num_epoch=1, recorded=(8,), **options)
    play_episodes(rig)
    assert [learner.updates[0].weight for learner in rig.learners] == [0, 3, 6, 9]
    assert (rig.trainer.weights["weight"], rig.trainer.gradient_steps) == (11, 3)
    losses = [rig.trainer.latest_metrics[f"{learner.name}_loss"] for learner in rig.learners]
    assert losses == [1, 4, 7, 9.5]
    for learner in rig.learners:
        for call in learner.updates + learner.evaluations:
            assert {"obs_0.mean", "obs_0.scale"} <= set(call.shared)


def play_as_a_group(rig):
    """Agents 0 and 1 are a group, in which 1 decides at every other step. Agent 2 is alone."""
    for step in range(4):
        decisions = [(0, 10 + step, 1.0, None, 7, 4.0), (2, 30 + step, 3.0)]
        rig.step(decisions + [(1, 20 + step, 2.0, None, 7, 8.0)] * (step % 2 == 0))
    ends = (0, 14, 1.0, False, 7, 4.0), (1, 24, 2.0, False, 7, 8.0), (2, 34, 3.0, False)
    rig.step(terminals=ends)
    rig.trainer.learn()


def test_poca_judges_each_action_by_its_group_s_return_against_its_own_baseline():
    rig = Rig("poca", buffer_size=10, batch_size=4, num_epoch=2, lambd=0, rows_per_call=4)
    play_as_a_group(rig)
    groups = [(10, 20), (11, 20), (12, 22), (13, 22), (30,), (31,), (32,), (33,)]
    worth = {seen: sum(value_of(np.array(each), 0)) for each in groups[::-1] for seen in each}
    # By observation: the members' own rewards and the group's, and the agent's next observation.
    table = {10: (5, 11), 11: (7, 12), 12: (5, 13), 13: (7, None), 20: (12, 22), 22: (12, None)}
    table |= {30: (3, 31), 31: (3, 32), 32: (3, 33), 33: (3, None)}
    returns = {seen: paid + 0.5 * worth.get(later, 0) for seen, (paid, later) in table.items()}
    baselines = {seen: worth[seen] - value_of(seen, 0) for seen in table}

    advantage = np.array([returns[seen] - baselines[seen] for seen in table])
    expected = dict(zip(table, (advantage - advantage.mean()) / advantage.std(), strict=True))
    actual = {row["seen"]: row["advantage"] for row in rig.learner.valid_rows()}
    assert actual == pytest.approx(expected, abs=1e-5)
    metrics = rig.trainer.latest_metrics
    assert metrics["extrinsic_baseline"] == pytest.approx(statistics.mean(baselines.values()))
    assert metrics["extrinsic_value"] == pytest.approx(statistics.mean(worth.values()))

    critic = rig.group_critic
    seen, present = critic.column("obs_0")[..., 0], critic.column("present")
    assert (seen.shape, present.dtype) == ((8, 2, 2), np.float32)  # a batch of four is two groups
    pairs = zip(seen.reshape(-1, 2), present.reshape(-1, 2), strict=True)
    assert sorted(tuple(each[there > 0]) for each, there in pairs) == sorted(groups * 2)
    targets = sorted((row["seen"], row["return"][0]) for row in critic.valid_rows())
    np.testing.assert_allclose(targets, sorted(list(returns.items()) * 2), atol=1e-5)
    assert all(row["continuous"] == row["seen"] / 2048 for row in critic.valid_rows())
    assert max(call.rows["present"].size for call in critic.evaluations) == 4


@pytest.mark.parametrize(("abandoned", "sizes"), [(False, [2, 2, 2, 2]), (True, [1, 1, 1, 2])])
def test_a_member_that_has_not_decided_again_counts_while_its_episode_is_open(abandoned, sizes):
    rig = Rig("poca", buffer_size=4, num_epoch=1)
    rig.step([(0, 10, 0.0, None, 7, 0.0), (1, 20, 0.0, None, 7, 0.0)])
    if abandoned:
        rig.trainer.abandon_episodes(np.array([1]))
    for seen in range(11, 15):
        rig.step([(0, seen, 0.0, None, 7, 0.0)])
    rig.trainer.learn()
    assert sorted(rig.group_critic.column("present").sum(axis=2).ravel()) == sizes


def test_a_member_that_ends_is_gone_when_the_others_decide_in_that_step():
    rig = Rig("poca", buffer_size=3, num_epoch=1)
    rig.step([(0, 10, 0.0, None, 7, 0.0), (1, 20, 0.0, None, 7, 0.0)])
    rig.step([(0, 11, 0.0, None, 7, 0.0)], [(1, 21, 0.0, False, 7, 0.0)])
    rig.step([(0, 12, 0.0, None, 7, 0.0)])
    rig.trainer.learn()
    seen = rig.group_critic.column("obs_0")[..., 0] * rig.group_critic.column("present")
    assert sorted(seen.reshape(-1, 2).tolist()) == [[10, 20], [11, 0]]


def test_the_group_critic_keeps_the_width_of_the_largest_group_so_far():
    rig = Rig("poca", buffer_size=10, num_epoch=1)
    play_as_a_group(rig)
    rig.play(range(11), learn=True)
    assert rig.group_critic.updates[-1].rows["present"].sum(axis=2).max() == 1
    assert rig.group_critic.column("present").shape[2] == 2


@pytest.mark.parametrize("kind", ["ppo", "poca"])
@pytest.mark.parametrize(("own", "shared"), [(1e9, 0.0), (0.0, -1e9)])
def test_a_glitch_in_either_reward_barely_reaches_a_target(kind, own, shared, caplog):
    rig = Rig(kind, trainer={"clip_outliers": True}, buffer_size=1, batch_size=1, num_epoch=1)
    rig.step([(0, 1, 0.0, None, 7, 0.0)])
    rig.step(terminals=[(0, 1, own, False, 7, shared)])
    rig.trainer.learn()
    critic = rig.group_critic if kind == "poca" else rig.learner
    assert 1 < critic.column("return").item() * np.sign(own + shared) < 100
    assert "'Test' got a reward far larger" in caplog.text


def test_ppo_adds_a_group_s_reward_to_the_agent_s_own():
    rig = Rig("ppo", buffer_size=1, batch_size=1, num_epoch=1)
    rig.step([(0, 1, 0.0, None, 7, 0.0)])
    rig.trainer.observe(steps(terminals=[(0, 2, 1.0, False, 7, 4.0)]))
    rig.trainer.learn()
    assert rig.learner.column("return").tolist() == [[[5]]]


@pytest.mark.parametrize(
    ("cloning", "minibatches", "size", "rows_in_a_pass"),
    [
        ({}, 3 * 3, 4, 12),
        ({"num_epoch": 2, "batch_size": 6}, 2 * 2, 6, 12),
        ({"num_epoch": 1, "batch_size": 50}, 1, 12, 12),
        ({"num_epoch": 5, "samples_per_update": 9}, 5 * 2, 4, 8),
        ({"num_epoch": 5, "samples_per_update": 1}, 5 * 1, 4, 4),
        ({"num_epoch": 1, "samples_per_update": 100}, 3, 4, 12),
    ],
)
def test_cloning_passes_over_the_recorded_actions(cloning, minibatches, size, rows_in_a_pass):
    rig = Rig("ppo", cloning=cloning | {"strength": 0.5}, recorded=(7, 5), buffer_size=12)
    play_episodes(rig)
    seen = rig.cloning.column("obs_0")[..., 0] - RECORDED
    assert seen.shape == (minibatches, size)
    assert rig.cloning.column("valid").all()
    assert rig.cloning.column("valid").dtype == np.float32
    for each in seen.reshape(-1, rows_in_a_pass):
        assert len(set(each) & set(range(13)) - {7}) == rows_in_a_pass
    assert (rig.cloning.column("discrete") == rig.cloning.column("obs_0") % 3).all()
    for call in rig.cloning.updates:
        assert call.shared["learning_rate"] == np.float32(0.5 * 3e-4)
    assert not rig.cloning.evaluations


def test_cloning_fades_out_over_its_steps():
    rig = Rig("ppo", cloning={"steps": 12, "num_epoch": 1}, buffer_size=4, learning_rate=0.3)
    rig.play(range(21), learn=True)
    rates = [call.shared["learning_rate"] for call in rig.cloning.updates]
    assert rates == pytest.approx([0.2, 0.1])


@pytest.mark.parametrize(
    ("recorded", "refreshed"), [((8, 3), [1, 0, 0, 1, 0, 0]), ((2, 1), [0] * 6)]
)
def test_a_cloned_sequence_starts_from_a_memory_that_is_refreshed_once_a_pass(recorded, refreshed):
    cloning = {"num_epoch": 1, "samples_per_update": 4}
    rig = Rig("ppo", cloning=cloning, recorded=recorded, sequence_length=2, buffer_size=4)
    rig.play([0])
    for update, expected in enumerate(refreshed):
        rig.cloning.evaluations.clear()
        rig.play(range(1 + 4 * update, 5 + 4 * update), learn=True)
        assert bool(rig.cloning.evaluations) == expected
    starts = (rig.cloning.column(name)[:, ::2, 0].ravel() for name in ("obs_0", "memory"))
    for seen, memory in zip(*starts, strict=True):
        second = RECORDED + recorded[0] + 1
        assert memory == sum(range(RECORDED if seen < second else second, int(seen)))
