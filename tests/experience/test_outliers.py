"""One huge but finite value must not ruin a normaliser, a target or a character."""

from types import SimpleNamespace

import numpy as np
import pytest
from fakes import Rig
from helpers import bundle, make_settings, make_spec, make_steps, read_curves, saved_trainer, train
from tiny_games import Game, Scripted, dqn_config, sac_config, tiny_config

from playsmith.experience.episodes import Positions
from playsmith.experience.normalizer import Moments, update_normalizer
from playsmith.experience.outliers import OutlierClip
from playsmith.steps.builder import Membership
from playsmith.trainers.schedule import Auxiliary
from playsmith.trainers.trainer import Trainer


def feed(clip, values, episode=0, step=1):
    """One agent's rows, one at a time."""
    where = Positions(np.array([0]), np.array([episode]), np.array([step]), None)
    return [clip(np.float32([value]), where)[0].tolist() for value in values]


def settled(shape=()):
    clip = OutlierClip(shape, 10)
    feed(clip, np.zeros((64, *shape)))
    return clip


@pytest.mark.parametrize("seed", range(3))
def test_values_that_grow_by_degrees_are_never_clipped(seed):
    rng, clip = np.random.default_rng(seed), settled((3,))
    values = (rng.uniform(0.5, 1, (300, 3)) * np.geomspace(1, [1, 1e3, 1e9], 300)).astype("f4")
    assert feed(clip, values) == values.tolist()
    assert clip.clipped == 0


def test_a_glitch_is_clipped_for_as_long_as_it_lasts_and_only_in_its_own_element():
    clip = settled((2,))
    feed(clip, [[9, 0], [80, 0]])
    assert feed(clip, [[-700, -3e38]] * 500) == [[-700, -20]] * 500
    assert clip.clipped == 500


def test_a_jackpot_that_keeps_coming_is_soon_paid_in_full():
    clip, endless = settled(), settled()
    paid = [20, 40, 80, 160, 320, 640, 1000, 1000]
    assert [feed(clip, [1000], episode=n)[0] for n in range(8)] == paid
    assert [feed(endless, [1000], step=1000 * n)[0] for n in range(8)] == paid


def feed_all(clip, count, value, episode=0):
    """One step at which `count` agents have the same value. Gives what is left of it."""
    agents = np.arange(count)
    where = Positions(agents, agents + count * episode, np.ones(count, int), None)
    (left,) = set(clip(np.full(count, value, "f4"), where).tolist())
    return left


def settled_for(count):
    clip = OutlierClip((), 10)
    for _ in range(64):
        feed_all(clip, count, 0)
    return clip


def test_a_jackpot_for_many_agents_at_once_is_accepted_sooner():
    clip = settled_for(12)
    assert [feed_all(clip, 12, 1e3, episode) for episode in range(2)] == [130, 1e3]


@pytest.mark.parametrize("count", [4, 22, 100])
def test_a_glitch_that_many_agents_see_is_still_a_glitch(count):
    clip = settled_for(count)
    assert {feed_all(clip, count, 1e30) for _ in range(5)} == {10 * (count + 1)}


@pytest.mark.parametrize("first_at_most", [10, 1e6])
def test_a_glitch_that_lasts_from_the_first_step_is_not_trusted(first_at_most):
    assert feed(OutlierClip((), first_at_most), [1e30] * 100) == [20] * 100


def test_a_clipped_group_reward_stays_the_group_s():
    spec, rng = make_spec((1,), 0, (2,)), np.random.default_rng(0)
    settings = make_settings(tiny_config(1, trainer={"trainer_type": "poca"}))
    parts = {"actor": SimpleNamespace(inputs=()), "auxiliary": Auxiliary(group_critic=object())}
    trainer = Trainer("Test", spec, settings, learner=None, state={}, rng=rng, **parts)
    for own, shared in (0.0, 0.0), (0.5, 1e30), (-1e30, 0.0):
        trainer.observe(make_steps(spec, [(0, [[0]], own, None, Membership(0, 1, shared))]))
    columns = trainer.schedule.store.save()["columns"]
    assert columns["reward"].tolist() == [0, 20, -20]
    assert columns["own_reward"].tolist() == [0, 0.5, -20]


def test_a_game_of_large_values_starts_well():
    assert feed(OutlierClip((), 10), [0] + [1e4] * 12)[10:] == [1e4] * 3
    assert feed(OutlierClip((), 1e6), [5e5, -5e5]) == [5e5, -5e5]
    assert feed(OutlierClip((), 10), [1e9]) == [200]
    crowd = OutlierClip((), 10)
    assert [feed_all(crowd, 100, 1e6) for _ in range(3)][1:] == [1e6, 1e6]


def test_rare_glitches_do_not_add_up_and_a_save_keeps_the_limits():
    clip, quiet = settled(), np.zeros(50_000, np.float32)
    for episode in range(5):
        assert feed(clip, [1e30], episode) == [20]
        saved, clip = clip.save(), OutlierClip((), 10)
        clip.load(saved)
        assert feed(clip, [1e30], episode) == [20]
        clip(quiet, None)
    assert clip.clipped == 10


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize("first", [True, False])
def test_one_row_barely_moves_a_normaliser_of_any_scale(scale, first):
    rows = (scale * np.random.default_rng(0).normal(5, 1, (2000, 2))).astype(np.float32)
    everything, normalizer = np.arange(2000), {"obs": Moments.blank((2,))}
    clean = update_normalizer(normalizer, {"obs": rows}, everything)
    np.testing.assert_allclose(clean["obs"].variance, rows.var(axis=0, dtype=float))
    rows[7, 0] = 1e30
    before = (normalizer, {"obs": rows}, everything) if first else (clean, {"obs": rows}, [7])
    ratio = update_normalizer(*before)["obs"].variance / clean["obs"].variance
    assert 1.2 < ratio[0] < (2 if first else 1.26)
    assert ratio[1] == pytest.approx(1, abs=0.01)


def test_a_normaliser_follows_a_constant_that_starts_to_vary():
    rng, rows = np.random.default_rng(0), np.arange(1000)
    normalizer = {"obs": Moments(10_000, np.zeros(1), np.zeros(1))}
    for _ in range(10):
        normalizer = update_normalizer(normalizer, {"obs": rng.normal(size=(1000, 1))}, rows)
    assert 0.3 < normalizer["obs"].variance < 0.55  # and 0.5 with no clipping


@pytest.mark.parametrize("clipping", [True, False])
def test_the_policy_and_the_buffer_get_the_same_clipped_values(clipping, caplog):
    seen, spec = [], make_spec((1,), 0, (2,))

    def actor(arrays):
        seen.append(arrays["obs_0"].item())
        return {"discrete": np.zeros((1, 1), np.int32)}

    actor.inputs = ("obs_0",)
    settings = make_settings(dqn_config(trainer={"clip_outliers": clipping}))
    rng = np.random.default_rng(0)
    trainer = Trainer("Test", spec, settings, actor=actor, learner=None, state={}, rng=rng)
    for value in [0.5] * 100 + [2.0**40]:
        trainer.observe(make_steps(spec, [(0, [[value]], -value, None)]))
        trainer.act()
    expected, columns = 20 if clipping else 2.0**40, trainer.schedule.store.columns
    assert seen[-1] == columns["obs_0"][100] == -columns["reward"][100] == expected
    assert (trainer.outliers, caplog.text.count("sensor 'sensor0'")) == (2 * clipping, clipping)


class Picker(Scripted):
    """Is paid for naming the sign that it sees. Step 400 of the game has one `glitch`."""

    def __init__(self, glitch=None):
        super().__init__(observations=2, max_steps=5)
        self.glitch, self.right = glitch, []

    def glitches(self, what):
        return self.glitch == what and self.academy.steps_taken == 400

    def observe(self):
        self.side = int(self.academy.rng.integers(2))
        return [1e30 if self.glitches("observation") else 2 * self.side - 1, 0.5]

    def act(self, action):
        self.right.append(action.discrete[0] == self.side)
        self.add_reward(-1e30 if self.glitches("reward") else self.right[-1])


def picking(glitch=None):
    return Game(Picker(glitch), Picker(), Picker())


GAMMA = {"reward_signals": {"extrinsic": {"gamma": 0.5}}}
CONFIGS = {
    "dqn": dqn_config(gamma=0.5, network={"normalize": True}),
    "sac": sac_config(1, gamma=0.5, steps_per_update=8),
    "ppo": tiny_config(1, learning_rate=3e-3, scale_rewards=True, trainer=GAMMA),
}


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_shipped_character_outlives_a_glitch(kind):
    path = bundle(CONFIGS[kind], picking)
    for glitch in "observation", "reward":
        game = picking(glitch)
        game.reset(seed=0)
        learning = game.learn("Scripted", path, budget_ms=None)
        for _ in range(800):
            game.step()
        assert np.mean(game.agents[1].right[-200:]) > 0.9
        assert learning.stats.outliers >= 1
        assert (learning.stats.rolled_back, learning.stats.dropped_episodes) == (0, 0)


@pytest.mark.parametrize("early", [False, True])
def test_ppo_ratios_are_1_until_a_weight_changes_unless_the_normaliser_goes_first(early):
    config = tiny_config(
        400, learning_rate=1e-20, normalize_before_update=early, network={"normalize": True}
    )
    config["default_settings"]["summary_freq"] = 130
    run = train(config, "game:ball").folder
    kl = max(read_curves(run / "Ball")["Policy/KL Divergence"].values())
    assert kl > 1e-4 if early else kl < 1e-7
    assert saved_trainer(run)["normalizer"]["obs_0"]["seen"] > 256


@pytest.mark.parametrize(("normalize", "expected"), [(False, 200), (True, 5e5)])
def test_a_large_first_observation_is_trusted_only_by_a_network_that_normalises(
    normalize, expected
):
    rig = Rig("dqn", network={"normalize": normalize}, trainer={"clip_outliers": True})
    rig.step([(0, 5e5, 0.0)])
    assert rig.actor.feeds[0]["obs_0"] == expected
