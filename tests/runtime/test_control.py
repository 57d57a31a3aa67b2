"""The fair fight and the return to good weights, as a game meets them."""

import json

import numpy as np
import pytest
from helpers import bundle, files_in, score
from shipped_game import CONFIGS
from tiny_games import Game, Grid, Scripted, grid

from playsmith import PlaysmithError
from playsmith.runtime.bundle import Bundle

either = pytest.mark.parametrize("kind", CONFIGS)


def attach(path, game=None):
    game = game or grid()
    game.reset(seed=0)
    return game, game.learn("Grid", path, budget_ms=None)


def play_episodes(game, learning, count):
    last = learning.stats.episodes + count
    while learning.stats.episodes < last:
        game.step()


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """Bundles that have learned the grid."""
    folder = tmp_path_factory.mktemp("bundles")
    paths = {kind: bundle(config, grid, folder / kind) for kind, config in CONFIGS.items()}
    for path in paths.values():
        game, learning = attach(path)
        while learning.stats.steps < 4800:
            game.step()
        Bundle(path).replace_learned(learning._live.save_learned(), keep_previous=False)
    return paths


@either
def test_a_paused_character_holds_its_target_and_obeys_masks(bundles, kind):
    game, learning = attach(bundles[kind])  # the grid fails an assertion at a masked choice
    assert (learning.stats.win_rate, learning.stats.drift) == (None, None)
    learning.pause()
    play_episodes(game, learning, 50)
    assert (learning.stats.win_rate > 0.9, learning.stats.ease) == (True, 0)
    learning.target_win_rate, rates = 0.4, []
    for _ in range(5):
        play_episodes(game, learning, 50)
        rates.append(learning.stats.win_rate)
    assert np.mean(rates[2:]) == pytest.approx(0.4, abs=0.07)
    assert (0.2 < learning.stats.ease < 1, learning.stats.player_steps) == (True, 0)
    learning.target_win_rate = None
    assert learning.stats.ease == 0
    play_episodes(game, learning, 150)
    assert learning.stats.win_rate > 0.9


def test_a_reported_result_counts_once_and_only_for_that_agent(bundles):
    game, learning = attach(bundles["ppo"], grid(2))
    learning.pause()
    game.step()
    learning.report_result(game.agents[0], won=0.5)
    play_episodes(game, learning, 10)
    assert learning.stats.win_rate == pytest.approx(1 - 0.5 / learning.stats.episodes)
    learning.report_result(game.agents[1], won=np.False_)
    game.reset()  # which drops its episode, and the report with it
    play_episodes(game, learning, 10)
    assert learning.stats.win_rate == pytest.approx(1 - 0.5 / learning.stats.episodes)


def test_the_dial_is_saved_and_the_target_outlasts_a_load_and_a_reset(bundles):
    game, learning = attach(bundles["dqn"])
    learning.target_win_rate = 0.3
    play_episodes(game, learning, 20)
    before = learning.stats
    assert before.ease > 0 and before.steps - before.player_steps >= 4800
    learning.save("player")
    learning.reset()
    assert (learning.target_win_rate, learning.stats.ease, learning.stats.win_rate) == (
        0.3,
        0,
        None,
    )
    assert learning.load("player")
    for name in "ease", "win_rate", "player_steps":
        assert getattr(learning.stats, name) == getattr(before, name)


def test_ppo_learns_only_from_the_decisions_that_were_not_eased(bundles):
    game, learning = attach(bundles["ppo"])
    learning.target_win_rate = 0
    trainer = learning._live.trainer
    game.step()
    assert trainer.schedule.store.save()["columns"]["overruled"].tolist() == [False] * 4
    play_episodes(game, learning, 12)
    assert trainer.schedule.store.save()["columns"]["overruled"].mean() > 0.4
    learning.target_win_rate = 0.5
    for _ in range(1000):
        if not trainer.control["playing"]:
            game.step()
    rows, steps = trainer.schedule.store.transitions, learning.stats.steps
    game.step()  # nor from a snapshot's, though they count as steps
    assert trainer.schedule.store.transitions <= rows and learning.stats.steps == steps + 4


def test_ruined_weights_are_replaced_by_the_last_good_ones(bundles):
    game, learning = attach(bundles["ppo"], grid(1))
    play_episodes(game, learning, 16)
    trainer = learning._live.trainer
    state = trainer.learned.state
    ruined = {
        name: -20 * x if "head" in name and "adam" not in name else x for name, x in state.items()
    }
    trainer.adopt(trainer.learned._replace(state=ruined))
    while not trainer.control["playing"]:
        game.step()
    learning.save("in a trial")
    game, learning = attach(bundles["ppo"], grid(1))
    assert learning.load("in a trial")
    steps = learning.stats.steps
    play_episodes(game, learning, 25)
    assert learning.stats.restores == 1
    assert learning.stats.steps > steps + 25
    learning.freeze("frozen.onnx")
    assert score("frozen.onnx", grid, 20, deterministic=True) > 0.8
    play_episodes(game, learning, 100)
    assert learning.stats.win_rate > 0.85


@pytest.mark.parametrize("target", [-0.1, 1.5, 50, float("nan"), "0.5"])
def test_a_target_outside_0_to_1_is_refused(bundles, target):
    _, learning = attach(bundles["ppo"])
    with pytest.raises(PlaysmithError, match=r"target_win_rate .* from 0 to 1"):
        learning.target_win_rate = target
    assert learning.target_win_rate is None


def test_a_report_needs_an_agent_of_the_behavior_and_a_result(bundles):
    game, learning = attach(bundles["ppo"], Game(Grid(), Scripted()))
    for stranger in game.agents[1], Grid(), True:
        with pytest.raises(PlaysmithError, match="an agent of behavior 'Grid'"):
            learning.report_result(stranger, True)
    for result in "won", 2, -1, None:
        with pytest.raises(PlaysmithError, match="True, False or 0"):
            learning.report_result(game.agents[0], result)


def test_live_holds_a_target_and_reports_the_win_rate(bundles, cli):
    path, before = bundles["dqn"], files_in(bundles["dqn"])
    live = "live", path, "--env", "python:tiny_games:grid", "--eval-episodes", 1, "--json"
    status, _, errors = cli(*live, "--target-win-rate", 30)
    assert (status, "from 0 to 1" in errors, files_in(path)) == (2, True, before)
    status, out, _ = cli(*live, "--target-win-rate", 0.3, "--steps", 4000)
    assert json.loads(out)["Grid"]["win_rate"] == pytest.approx(0.3, abs=0.08)
