"""What a Trainer does whatever its algorithm: act, keep score, drop bad values, save and load."""

from copy import deepcopy

import numpy as np
import pytest
from fakes import Rig, steps

from playsmith.errors import PlaysmithError
from playsmith.steps import Actions
from playsmith.steps.batches import HeuristicActions

NAN = float("nan")


@pytest.mark.parametrize("kind", ["ppo", "sac", "cloning"])
def test_the_actor_gets_its_weights_the_mask_and_fresh_noise(kind):
    rig = Rig(kind)
    decisions = [(agent, agent, 0.0, [True, agent % 2, True]) for agent in range(500)]
    actions = rig.step(decisions)
    rig.step(decisions, greedy=True)
    feed, greedy = rig.actor.feeds
    assert actions.continuous[:, 0].tolist() == [agent / 2048 for agent in range(500)]
    assert actions.discrete[:, 0].tolist() == [agent % 3 for agent in range(500)]
    assert feed["action_masks"].tolist() == [row[3] for row in decisions]
    assert (feed["exploration"], greedy["exploration"]) == (1, 0)
    assert "weight" in feed
    assert "critic_weight" not in feed
    assert {value.dtype for value in feed.values()} == {np.dtype(np.float32)}
    uniform = 0.5, 12**-0.5
    for name, width, moments in (
        ("normal", 1, (0, 1)),
        ("uniform", 3, uniform),
        ("branch", 1, uniform),
    ):
        noise = feed[f"{name}_noise"]
        assert noise.shape == (500, width)
        assert (noise.mean(), noise.std()) == pytest.approx(moments, abs=0.15)
        assert (noise != greedy[f"{name}_noise"]).all()


def test_a_step_with_no_decisions_gets_no_actions():
    rig = Rig("ppo")
    rig.step([(0, 1, 0.0)])
    actions = rig.step(terminals=[(0, 2, 0.0, False)])
    assert actions.continuous.shape == actions.discrete.shape == (0, 1)
    assert len(rig.actor.feeds) == 1


def test_memory_lasts_an_episode_and_is_each_agent_s_own():
    rig = Rig("ppo", sequence_length=2)
    rig.step([(5, 1, 0.0), (3, 2, 0.0), (9, 4, 0.0)])
    rig.step([(3, 8, 0.0), (5, 16, 0.0)], terminals=[(5, 0, 0.0, True)])
    rig.trainer.abandon_episodes(np.array([3]))
    rig.step([(9, 0, 0.0), (5, 0, 0.0), (3, 0, 0.0)])
    rig.trainer.abandon_episodes()
    rig.step([(9, 0, 0.0), (5, 0, 0.0), (3, 0, 0.0)])
    memories = [feed["memory"][:, 0].tolist() for feed in rig.actor.feeds]
    assert memories == [[0, 0, 0], [2, 0], [4, 16, 0], [0, 0, 0]]


def test_blunders_are_allowed_choices_and_are_stored_as_the_game_got_them():
    rig = Rig("sac", buffer_size=1000, update_interval=1)
    rig.trainer.random_share = 0.25
    decisions = [(agent, agent, 0.0, [False, True, True]) for agent in range(0, 1200, 3)]
    actions = rig.step(decisions)
    blundered = actions.discrete[:, 0] != 0  # the fake actor always takes the masked choice here
    assert blundered.mean() == pytest.approx(0.25, abs=0.07)
    assert ((actions.continuous[:, 0] != np.arange(0, 1200, 3) / 2048) == blundered).all()
    rig.step(decisions)
    rig.trainer.learn()
    for row in rig.learner.valid_rows():
        assert row["continuous"] == actions.continuous[row["seen"] // 3]
        assert row["discrete"] == actions.discrete[row["seen"] // 3]


def test_ppo_learns_from_neither_blunders_nor_taught_decisions():
    rig = Rig("ppo", buffer_size=40, num_epoch=1)
    rig.trainer.random_share = 0.5
    lesson = HeuristicActions(np.arange(40) == 0, Actions(np.float32([[0.75]]), np.int32([[1]])))
    actions = rig.step([(agent, agent, 0.0) for agent in range(40)], taught=lesson)
    assert (actions.continuous[0], actions.discrete[0]) == (0.75, 1)
    rig.step([(agent, 0, 0.0) for agent in range(40)])
    rig.trainer.learn()
    own = np.flatnonzero(actions.continuous[:, 0] == np.arange(40) / 2048)
    assert 10 < len(own) < 30
    assert sorted(row["seen"] for row in rig.learner.valid_rows()) == own.tolist()


def test_episodes_are_scored_without_the_reward_that_no_action_earned():
    rig = Rig("poca")
    trainer = rig.trainer
    rig.step([(0, 0, 99.0, None, 7, 99.0), (1, 0, 99.0, None, 7, 99.0), (2, 0, 99.0)])
    rig.step([(0, 0, 1.0, None, 7, 10.0), (1, 0, 2.0, None, 7, 10.0)])
    rig.step([(1, 0, 4.0, None, 7, 20.0)], [(8, 0, 99.0, False), (0, 0, 8.0, False, 7, 20.0)])
    terminals, endings = trainer.ended
    assert (terminals.agent.tolist(), endings.outlived.tolist()) == ([0], [True])
    rig.step([(0, 0, 99.0)], [(2, 0, 32.0, True), (1, 0, 16.0, False, 7, 40.0)])
    assert trainer.ended[1].outlived.tolist() == [False, False]
    assert trainer.ended[1].group.tolist() == [0, 7]
    rig.step(terminals=[(0, 0, 64.0, False)])
    rig.step([(0, 0, 0.0)])
    assert trainer.ended is None
    assert (trainer.episodes_ended, trainer.step) == (4, 7)
    assert list(trainer.recent_rewards) == [9 + 30, 32, 22 + 70, 64]
    stats = trainer.stats.take()
    assert stats["reward"].sample == [9, 32, 22, 64]
    assert stats["group_reward"].sample == [30, 0, 70]
    assert stats["episode_length"].value == (2 + 1 + 3 + 1) / 4


def test_only_the_latest_hundred_rewards_are_recent():
    rig = Rig("ppo")
    rig.step([(agent, 0, 0.0) for agent in range(130)])
    rig.step(terminals=[(agent, 0, float(agent), False) for agent in range(130)])
    assert list(rig.trainer.recent_rewards) == list(range(30, 130))


def test_a_trainer_that_is_not_learning_acts_and_keeps_score_but_stores_nothing():
    rig = Rig("ppo", buffer_size=4, num_epoch=1)
    rig.play(range(5), "terminated")
    rig.trainer.learning = False
    rig.play(range(10, 20), "terminated", learn=True)
    assert (rig.trainer.step, rig.trainer.episodes_ended, rig.learner.updates) == (4, 2, [])
    rig.trainer.learning = True
    rig.trainer.learn()
    learned = sorted((row["seen"], row["discrete"][0]) for row in rig.learner.valid_rows())
    assert learned == [(0, 0), (1, 1), (2, 2), (3, 0)]


@pytest.mark.parametrize(("weight", "loss"), [(NAN, 0.0), (np.inf, 0.0), (1.0, NAN)])
def test_an_update_that_is_not_finite_changes_nothing(weight, loss):
    rig = Rig("ppo", buffer_size=4, network={"normalize": True})
    rig.play(range(5), learn=True)
    before = deepcopy((rig.trainer.weights, rig.trainer.latest_metrics, rig.trainer.gradient_steps))
    assert rig.trainer.stats.take()["policy_loss"].value == 1
    rig.learner.update = lambda *_: ({"weight": np.float32(weight)}, {"loss": loss})
    with pytest.raises(PlaysmithError, match=r"'Test' at step 8 .* not finite.* learning_rate"):
        rig.play(range(5, 9), learn=True)
    assert (rig.trainer.weights, rig.trainer.latest_metrics, rig.trainer.gradient_steps) == before
    assert not rig.trainer.stats.take()


@pytest.mark.parametrize(
    ("normalize", "first", "clipped"),
    [(False, 50, False), (False, 1e5, True), (True, 1e5, False), (True, 1e30, True)],
)
def test_a_large_first_observation_is_trusted_only_so_far(normalize, first, clipped):
    rig = Rig("ppo", network={"normalize": normalize}, trainer={"clip_outliers": True})
    rig.step([(0, first, 0.0)])
    assert rig.trainer.outliers == clipped
    assert (rig.actor.feeds[0]["obs_0"] < first / 100) == clipped


def guarded_step(rig, decisions=(), terminals=()):
    rig.guard.observe(rig.trainer, steps(decisions, terminals))
    rig.trainer.learn()
    return rig.guard.act(rig.trainer)


@pytest.mark.parametrize(
    ("decision", "terminal", "cause"),
    [
        ((1, NAN, 0.0), None, "observed nan"),
        ((1, np.inf, 0.0), None, "observed inf"),
        ((1, -np.inf, NAN), None, "observed -inf"),
        ((1, 0, NAN), None, "reward of nan"),
        ((1, 0, 0.0, None, 7, np.inf), None, "reward of inf"),
        ((1, 0, 0.0, [False] * 3), None, "masked"),
        (None, (1, NAN, 0.0, False), "observed nan"),
    ],
)
def test_a_bad_value_costs_its_own_episode_and_no_other(decision, terminal, cause, caplog):
    rig = Rig("ppo", buffer_size=6, batch_size=6, num_epoch=1)
    for start in 0, 3:
        guarded_step(rig, [(0, start, 0.0), (1, 50, 0.0)])
        guarded_step(rig, [(0, start + 1, 0.0), (1, 51, 0.0)])
        decisions = [(0, start + 2, 0.0, [False, True, True]), *filter(None, [decision])]
        actions = guarded_step(rig, decisions, filter(None, [terminal]))
        feed = rig.actor.feeds[-1]
        assert feed["obs_0"].tolist() == [[start + 2], [0]][: len(decisions)]
        assert feed["action_masks"].tolist() == [[0, 1, 1], [1, 1, 1]][: len(decisions)]
        assert np.isfinite(actions.continuous).all()
    guarded_step(rig, [(0, 6, 0.0)])
    assert sorted(row["seen"] for row in rig.learner.valid_rows()) == list(range(6))
    assert (rig.guard.dropped, rig.trainer.episodes_ended) == (2, 0)
    (warning,) = caplog.messages
    assert "Agent 1 of behavior 'Test'" in warning
    assert cause in warning


def test_two_kinds_of_bad_value_in_one_step_each_cost_an_episode():
    rig = Rig("ppo")
    guarded_step(rig, [(agent, 1, 0.0) for agent in range(3)])
    guarded_step(rig, [(0, NAN, 0.0), (1, 2, NAN), (2, 2, 0.0)])
    rig.trainer.observe(steps(terminals=[(agent, 0, 0.0, False) for agent in range(3)]))
    assert (rig.guard.dropped, rig.trainer.ended[0].agent.tolist()) == (2, [2])


def test_a_bad_first_observation_spares_the_episode_that_ended_in_the_same_step():
    rig = Rig("ppo", buffer_size=1, batch_size=1, num_epoch=1)
    guarded_step(rig, [(0, 1, 0.0)])
    guarded_step(rig, [(0, NAN, 0.0)], [(0, 2, 3.0, False)])
    assert [(row["seen"], row["return"][0]) for row in rig.learner.valid_rows()] == [(1, 3)]
    assert rig.guard.dropped == 1


@pytest.mark.parametrize("other", [2, NAN])
def test_an_action_that_overflowed_is_zero_and_costs_its_episode(other, caplog):
    rig = Rig("ppo")
    act = rig.trainer.act

    def overflow(*arguments):
        actions = act(*arguments)
        actions.continuous[1] = NAN
        return actions

    rig.trainer.act = overflow
    actions = guarded_step(rig, [(4, 512, 0.0), (5, 1, 0.0), (6, other, 0.0)])
    assert actions.continuous[:2].tolist() == [[0.25], [0]]
    rig.trainer.observe(steps(terminals=[(agent, 0, 0.0, False) for agent in (4, 5, 6)]))
    kept = [4, 6] if other == 2 else [4]
    assert (rig.trainer.ended[0].agent.tolist(), rig.guard.dropped) == (kept, 3 - len(kept))
    assert ("'Test' overflowed" in caplog.text) == (other == 2)


def test_the_guard_explores_unless_it_is_asked_not_to_and_passes_on_lessons():
    rig = Rig("ppo")
    rig.guard.observe(rig.trainer, steps([(0, 1, 0.0)]))
    lesson = HeuristicActions(np.array([True]), Actions(np.float32([[0.75]]), np.int32([[2]])))
    assert rig.guard.act(rig.trainer, True, lesson).continuous == 0.75
    guarded_step(rig, [(0, 2, 0.0)])
    assert [feed["exploration"] for feed in rig.actor.feeds] == [0, 1]


AIDED = {
    "signals": {"extrinsic": {}, "gail": {}},
    "cloning": {"num_epoch": 1, "samples_per_update": 4},
    "recorded": (15, 9),
}
KINDS = {
    "ppo": AIDED | {"buffer_size": 16, "scale_rewards": True},
    "poca": {"buffer_size": 16},
    "sac": AIDED | {"update_interval": 5, "reward_signal_steps_per_update": 7},
    "dqn": {"steps_per_update": 3, "update_interval": 4},
    "cloning": {"steps_per_update": 3, "update_interval": 4},
}


def full_rig(kind, seed=0):
    options = {"network": {"normalize": True}, "trainer": {"clip_outliers": True}}
    return Rig(kind, sequence_length=2, seed=seed, **options, **KINDS[kind])


def play_at_random(rig, ticks):
    """Agents that come and go, in a group that is larger at first. One is always taught."""
    for tick in ticks:
        rng = np.random.default_rng(tick)
        agents = [0, *(agent for agent in range(1, 5 if tick < 8 else 3) if rng.random() < 0.7)]
        glitches = np.where(rng.random((3, 9)) < 0.05, 1000, 1)
        seen, reward, shared = (rng.normal(size=(3, 9)) * glitches).tolist()
        decisions = [(i, seen[i], reward[i], None, 7, shared[0]) for i in agents]
        ending = [i for i in range(5) if rng.random() < 0.1 or (tick == 8 and i >= 3)]
        terminals = [(i, seen[-i], reward[-i], tick % 2, 7, shared[0]) for i in ending]
        lesson = HeuristicActions(
            np.equal(agents, 0), Actions(np.float32([[0.5]]), np.int32([[1]]))
        )
        rig.step(decisions, terminals, taught=lesson)
        rig.trainer.learn()


def take_calls(rig):
    for call in rig.group_critic.evaluations:
        del call.rows["continuous"], call.rows["discrete"]  # an episode's last row has none
    for call in rig.cloning.evaluations + rig.cloning.updates:
        call.rows["memory"][..., 1::2, :] = 0  # only that of a sequence's first row is read
    logs = [rig.actor.feeds]
    logs += [log for learner in rig.learners for log in (learner.evaluations, learner.updates)]
    calls = deepcopy(logs)
    for log in logs:
        log.clear()
    return calls


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("saved_at", [17, 22])
def test_a_loaded_trainer_goes_on_exactly_as_the_saved_one_does(kind, saved_at):
    first, second = full_rig(kind), full_rig(kind, seed=1)
    play_at_random(first, range(saved_at))
    second.trainer.load(deepcopy(first.trainer.save()))
    take_calls(first)
    for rig in first, second:
        play_at_random(rig, range(saved_at, 45))
    assert second.learner.updates
    assert second.trainer.outliers == first.trainer.outliers > 0
    np.testing.assert_equal(take_calls(second), take_calls(first))
    for name in "step", "gradient_steps", "episodes_ended", "recent_rewards", "latest_metrics":
        assert getattr(second.trainer, name) == getattr(first.trainer, name)
    assert second.trainer.stats.take() == first.trainer.stats.take()


@pytest.mark.parametrize("kind", KINDS)
def test_a_save_without_experience_keeps_what_was_learned_and_no_rows(kind):
    first, second = full_rig(kind), full_rig(kind, seed=1)
    play_at_random(first, range(22))
    second.trainer.load(deepcopy(first.trainer.save(experience=False)))
    assert second.trainer.weights == first.trainer.weights
    assert second.trainer.gradient_steps == first.trainer.gradient_steps > 0
    lesson = HeuristicActions(
        np.array([True, False]), Actions(np.float32([[0.5]]), np.int32([[1]]))
    )
    for seen in range(20, 40):
        second.step([(0, seen, 0.0), (1, seen, 0.0)], taught=lesson)
        second.trainer.learn()
    assert min(row["seen"] for row in second.learner.valid_rows()) >= 20


def test_weights_that_were_added_since_a_save_stay_as_they_are_and_spare_ones_are_dropped():
    rig = Rig("ppo")
    saved = rig.trainer.save_learned() | {"state": {"weight": np.float32(5), "spare": np.ones(1)}}
    rig.trainer.load_learned(saved)
    assert rig.trainer.save_learned()["state"] == {"weight": 5, "critic_weight": 0}


@pytest.mark.parametrize("kind", ["ppo", "sac"])
@pytest.mark.parametrize("change", [{"cloning": None}, {"recorded": (30,)}])
def test_cloning_may_be_added_taken_away_or_given_other_recordings(kind, change):
    options = KINDS[kind] | {"sequence_length": 2}
    for before, after in (options, options | change), (options | change, options):
        first, second = Rig(kind, **before), Rig(kind, **after)
        play_at_random(first, range(12))
        second.trainer.load(deepcopy(first.trainer.save()))
        play_at_random(second, range(12, 24))
        assert second.trainer.gradient_steps > first.trainer.gradient_steps > 0
        assert bool(second.cloning.evaluations) == (after["cloning"] is not None)
