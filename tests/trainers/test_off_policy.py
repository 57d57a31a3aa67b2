"""What the learners of DQN, SAC and a bundle that copies a player are handed, and when."""

import numpy as np
import pytest
from fakes import Rig, payment, reward_for

from playsmith.steps import Actions
from playsmith.steps.batches import HeuristicActions


def teach(rig, observations, learn=True):
    for seen in observations:
        lesson = HeuristicActions(
            np.array([True]), Actions(np.float32([[-seen / 64]]), np.int32([[2]]))
        )
        rig.step([(0, seen, 0.0)], taught=lesson)
        if learn:
            rig.trainer.learn()


@pytest.mark.parametrize(("per_update", "interval"), [(1, 1), (4, 1), (0.5, 3), (2.5, 4)])
@pytest.mark.parametrize(("init_steps", "warm_up"), [(None, 8), (0, 4), (11, 11)])
def test_updates_keep_pace_with_the_steps_after_warm_up(per_update, interval, init_steps, warm_up):
    pace = {"steps_per_update": per_update, "update_interval": interval}
    rig = Rig("dqn", buffer_init_steps=init_steps, **pace)
    for step in range(40):
        rig.play([step], learn=True)
        counted = max(0, step - warm_up) // interval * interval
        assert rig.trainer.gradient_steps == pytest.approx(counted // per_update)
    assert rig.trainer.weights["weight"] == len(rig.learner.column("valid")) > 0


def test_owed_updates_go_in_as_few_calls_as_fit_and_their_metrics_are_averaged():
    rig = Rig("dqn", buffer_init_steps=4, steps_per_update=1)
    rig.play(range(15))
    rig.trainer.learn()
    assert [call.rows["valid"].shape for call in rig.learner.updates] == [(4, 4), (4, 4), (2, 4)]
    assert rig.trainer.gradient_steps == 10
    assert rig.trainer.latest_metrics["policy_loss"] == 8.5


@pytest.mark.parametrize(("per_update", "most"), [(2, 16 / 2 + 1), (32, 2)])
def test_a_host_that_falls_behind_owes_little_more_than_a_buffer_s_updates(per_update, most):
    rig = Rig("dqn", buffer_size=16, buffer_init_steps=4, steps_per_update=per_update)
    for seen in range(120):
        rig.play([seen])
        due = rig.trainer.update_due
    assert due
    rig.trainer.learn()
    assert rig.trainer.gradient_steps == most


def test_nothing_is_due_while_the_buffer_holds_no_transition():
    rig = Rig("dqn", buffer_init_steps=4, steps_per_update=1)
    rig.play(range(9))
    rig.trainer.drop_episodes(np.array([0]))
    rig.play([20])
    assert not rig.trainer.update_due
    rig.play([21], learn=True)
    assert {row["seen"] for row in rig.learner.valid_rows()} == {20}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exploration_steps": 4}, [0.9, 0.7, 0.5, 0.3, 0.1, 0.1]),
        ({"trainer": {"max_steps": 41}}, [0.9, 0.74, 0.58, 0.42, 0.26, 0.1]),
        ({"exploration_schedule": "constant"}, [0.9] * 6),
        ({"network": {"deterministic": True}}, [0] * 6),
    ],
)
def test_dqn_explores_as_scheduled(options, expected):
    rig = Rig("dqn", exploration_initial_eps=0.9, exploration_final_eps=0.1, **options)
    rig.play(range(6))
    assert [feed["exploration"] for feed in rig.actor.feeds] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["dqn", "sac", "cloning"])
def test_each_update_gets_its_rate_and_the_statistics_of_every_row_so_far(kind):
    options = {"learning_rate": 0.5, "learning_rate_schedule": "linear", "buffer_size": 16}
    pace = {"buffer_init_steps": 4, "update_interval": 3, "steps_per_update": 3}
    rig, checked = Rig(kind, network={"normalize": True}, **options, **pace), 0
    for step in range(40):
        rig.learner.updates.clear()
        teach(rig, [step])
        for call in rig.learner.updates:
            seen, rate = np.arange(step + 1), 0.5 * (1 - step / 100)
            expected = {"obs_0.mean": seen.mean(), "obs_0.scale": 1 / seen.std()}
            if kind == "dqn":
                expected["exploration"] = max(0.05, 1 - 0.095 * step)
            assert call.shared == pytest.approx(expected | {"learning_rate": rate}, rel=1e-5)
            assert all(value.dtype == np.float32 for value in call.shared.values())
            assert rig.trainer.weights["obs_0.mean"] == call.shared["obs_0.mean"]
            checked += 1
    assert checked == rig.trainer.gradient_steps >= 11
    metrics = {"policy_loss": checked - 1, "learning_rate": rate}
    if kind == "dqn":
        metrics["exploration"] = 0.05
    assert rig.trainer.latest_metrics == pytest.approx(metrics)


@pytest.mark.parametrize("length", [None, 2])
def test_sac_gets_each_signal_s_reward_and_discount(length):
    signals = {
        "extrinsic": {"gamma": 0.5, "strength": 2.0},
        "curiosity": {"gamma": 0.9, "strength": 0.25},
        "gail": {"gamma": 0.7, "strength": 3.0},
    }
    pace = {"update_interval": 1, "steps_per_update": 1 / 32, "rows_per_call": 10_000}
    rig = Rig("sac", signals=signals, sequence_length=length, **pace)
    rig.play(range(1, 5), "terminated")
    rig.play(range(11, 15), "truncated")
    rig.trainer.learn()
    rows = rig.learner.valid_rows()
    assert {row["seen"] for row in rows} == {1, 2, 3, 11, 12, 13}
    for row in rows:
        seen = row["seen"]
        paid = 2 * reward_for(seen + 1), payment("curiosity", seen) / 4, 3 * payment("gail", seen)
        assert row["reward"] == pytest.approx(paid, abs=1e-6)
        assert row["discount"] == pytest.approx([0.5 * (seen != 3), 0.9, 0.7 * (seen != 3)])
        assert (row["continuous"], row["discrete"]) == (seen / 2048, seen % 3)
    for index, name in (1, "curiosity"), (2, "gail"):
        mean = np.mean([row["reward"][index] for row in rows])
        assert rig.trainer.latest_metrics[f"{name}_step_reward"] == pytest.approx(mean, abs=1e-6)

    (paid_for,), valid = rig.rewards.evaluations, rig.learner.column("valid").ravel() > 0
    fitted = {name: rig.rewards.column(name) for name in paid_for.rows}
    for batch in {name: column[valid] for name, column in paid_for.rows.items()}, fitted:
        assert (batch["next_obs_0"] == batch["obs_0"] + 1).all()
        assert (batch["done"] == (batch["obs_0"][..., 0] == 3)).all()
    now, later = (
        rig.learner.column(name).ravel() for name in ("normal_noise", "next_normal_noise")
    )
    np.testing.assert_allclose(np.cov(now, later), np.eye(2), atol=0.25)
    types = {name: column.dtype for name, column in rig.learner.updates[0].rows.items()}
    assert types == dict.fromkeys(types, np.float32) | {"discrete": np.int32}


@pytest.mark.parametrize(("period", "fitted"), [(None, 12), (0.5, 48), (8, 3)])
def test_sac_s_reward_models_and_cloning_keep_their_own_pace(period, fitted):
    options = {"signals": {"rnd": {}}, "cloning": {"num_epoch": 2, "samples_per_update": 4}}
    pace = {"update_interval": 6, "steps_per_update": 2, "reward_signal_steps_per_update": period}
    rig = Rig("sac", **options, **pace)
    rig.play(range(29), learn=True)
    assert rig.trainer.gradient_steps == 12
    assert rig.rewards.column("valid").shape == (fitted, 4)
    assert rig.cloning.column("valid").shape == (2 * 12, 4)
    assert rig.trainer.weights["weight"] == 12 + fitted + 2 * 12
    assert {"policy_loss", "reward_loss", "cloning_loss"} <= set(rig.trainer.latest_metrics)


@pytest.mark.parametrize(
    ("kind", "options", "rows", "memory"),
    [
        ("dqn", {"n_step": 3}, 2 + 8 + 3, 2),
        ("dqn", {"n_step": 1, "burn_in": 0}, 8 + 1, 2),
        ("sac", {"burn_in": 5, "update_interval": 1}, 5 + 8 + 1, 4),
    ],
)
def test_a_window_holds_its_burn_in_its_sequence_and_what_follows(kind, options, rows, memory):
    rig = Rig(kind, sequence_length=8, batch_size=16, **options)
    rig.play(range(60), learn=True)
    assert rig.learner.column("memory").shape[1:] == (2 * rows, memory)
    seen, valid = (rig.learner.column(name).reshape(-1, rows) for name in ("obs_0", "valid"))
    starts = seen[np.arange(len(seen)), valid.argmax(axis=1)]
    assert set(starts % 8) == {0}
    assert valid.sum(axis=1).max() == 8


def test_a_buffer_shorter_than_a_sequence_starts_its_sequences_anywhere():
    rig = Rig("dqn", sequence_length=8, batch_size=8, buffer_size=4, steps_per_update=0.25)
    rig.play(range(22))
    rig.trainer.learn()
    assert {row["seen"] for row in rig.learner.valid_rows()} == {18, 19, 20}
    seen, valid = rig.learner.column("obs_0")[..., 0], rig.learner.column("valid")
    assert set(seen[np.arange(len(seen)), valid.argmax(axis=1)]) == {18, 19, 20}


def test_only_a_player_s_decisions_are_copied():
    rig = Rig("cloning", steps_per_update=0.25)
    lesson = HeuristicActions(
        np.array([False, True]), Actions(np.float32([[-0.5]]), np.int32([[2]]))
    )
    for step in range(12):
        decisions = [(0, 50 + step, 0.0), (1, step, 0.0, [step % 4 == 0, False, True])]
        rig.step(decisions, taught=lesson if step % 2 == 0 else None)
    rig.trainer.learn()
    assert rig.trainer.gradient_steps == (6 - 4) * 4
    rows = rig.learner.valid_rows()
    assert len(rows) == 8 * 4
    assert {row["seen"] for row in rows} == set(range(0, 12, 2))
    for row in rows:
        assert (row["continuous"], row["discrete"]) == (-0.5, 2)
        assert row["action_masks"].tolist() == [row["seen"] % 4 == 0, 0, 1]


def test_a_copied_sequence_stays_in_its_episode_and_counts_each_decision_once():
    rig = Rig("cloning", sequence_length=4, batch_size=8, steps_per_update=0.125)
    teach(rig, range(10), learn=False)
    rig.trainer.abandon_episodes()
    teach(rig, range(20, 23), learn=False)
    rig.trainer.abandon_episodes()
    teach(rig, range(30, 33), learn=False)
    rig.trainer.drop_episodes(np.array([0]))
    rig.trainer.learn()
    seen, valid = (rig.learner.column(name).reshape(-1, 4) for name in ("obs_0", "valid"))
    assert len(seen) == 2 * rig.trainer.gradient_steps == 2 * (16 - 8) * 8
    learned = {tuple(each[counts > 0]) for each, counts in zip(seen, valid, strict=True)}
    inside = {tuple(range(start, min(start + 4, 10))) for start in range(8)}
    assert learned == inside | {(20, 21, 22), ()}
