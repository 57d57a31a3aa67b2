"""Learning inside the game: the controls, the frame budget, and what must not take a game down."""

import itertools
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, bundle, files_in, python, score, train
from shipped_game import CONFIGS
from tiny_games import (
    Game,
    Grid,
    Scripted,
    grid,
    recall,
    recall_config,
)

from playsmith import PlaysmithError
from playsmith.runtime import frame_budget
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.save_format import STATE_FORMAT
from playsmith.storage import Format, encode_tree

either = pytest.mark.parametrize("kind", CONFIGS)
both_runtimes = pytest.mark.parametrize("runtime", ["python", "native"])


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    return {kind: bundle(config, grid, folder / kind) for kind, config in CONFIGS.items()}


def attach(path, game=None, **options):
    game = game or grid()
    game.reset(seed=0)
    return game, game.learn(game.agents[0].behavior, path, **{"budget_ms": None} | options)


def run(game, steps):
    for _ in range(steps):
        game.step()


def weights(learning):
    learning.freeze("weights.onnx")
    return Path("weights.onnx").read_bytes()


def test_a_game_loop_learns_with_only_the_runtime(bundles):
    with python((TESTS / "shipped_game.py"), *bundles.values()) as process:
        out, errors = process.communicate()
    assert (process.returncode, len(out.splitlines())) == (0, 2), errors


def test_ppo_learns_hybrid_masked_actions_with_memory_in_the_game():
    game, learning = attach(bundle(recall_config(1), recall), recall())
    run(game, 1200)
    assert learning.stats.mean_reward > 0.9


@either
def test_a_live_agent_adapts_to_new_rules_and_a_frozen_one_does_not(kind):
    def mirrored():
        return grid(mirrored=1)

    trained = train(CONFIGS[kind], grid, max_steps=5000).folder
    before = score(trained, grid, deterministic=True)
    game, learning = attach(bundle(CONFIGS[kind], grid, run=trained), mirrored())
    learning.freeze("frozen.onnx")
    run(game, 4000)
    learning.freeze("adapted.onnx")
    assert before > 0.9
    assert score("adapted.onnx", mirrored, deterministic=True) > 0.9 * before
    assert score("frozen.onnx", mirrored, deterministic=True) < 0.1 * before


def test_agents_share_one_trainer_and_one_graph_call(bundles, monkeypatch):
    game, learning = attach(bundles["dqn"], grid(2))
    game.add(Grid())
    assert game.learn("Grid", str(bundles["dqn"])) is learning
    rows, call = [], OnnxGraph.__call__

    def counted(graph, arrays):
        rows.extend([len(arrays["obs_0"])] if "obs_0" in arrays else [])
        return call(graph, arrays)

    monkeypatch.setattr(OnnxGraph, "__call__", counted)
    run(game, 43)
    assert (rows, learning.stats.steps, learning.stats.updates) == ([3] * 43, 126, 0)
    run(game, 2)  # past the warm-up of two batches
    assert (rows[-1], learning.stats.updates) == (64, 1)
    assert learning.stats.metrics["value_loss"] > 0


@either
@both_runtimes
def test_pause_difficulty_reset_and_freeze(bundles, kind, runtime):
    game, learning = attach(bundles[kind], runtime=runtime)
    shipped, on_disk = weights(learning), files_in(bundles[kind])
    run(game, 1500)
    learning.pause()
    learned, before, rewards = weights(learning), learning.stats, []
    for learning.difficulty in 1, 0.5, -3:
        run(game, 600)
        rewards.append(learning.stats.mean_reward)
    assert rewards[0] > 0.9 > rewards[1] > 0.6 > rewards[2]
    assert (learning.paused, learning.difficulty) == (True, 0)
    assert (weights(learning), learning.stats.steps) == (learned, before.steps)
    assert score("weights.onnx", grid, deterministic=True) > 0.9
    learning.difficulty = 0.7
    learning.resume()
    run(game, 500)
    assert learning.stats.updates > before.updates
    assert weights(learning) != learned
    assert score("weights.onnx", grid, deterministic=True) > 0.9  # blunders do not unteach it
    learning.reset()
    assert (weights(learning), learning.stats.steps, learning.difficulty) == (shipped, 0, 0.7)
    assert files_in(bundles[kind]) == on_disk


@both_runtimes
@pytest.mark.parametrize("buffer", [True, False])
def test_a_save_goes_on_in_the_next_game(bundles, buffer, runtime):
    game, learning = attach(bundles["dqn"], runtime=runtime)
    assert not learning.load("player one")
    run(game, 200)
    assert learning.save("player one", buffer=buffer)
    game, again = attach(bundles["dqn"], runtime=runtime)
    assert again.load("player one")
    assert (weights(again), again.stats.steps) == (weights(learning), learning.stats.steps)
    run(game, 10)
    assert (again.stats.updates > learning.stats.updates) == buffer


def test_a_damaged_save_falls_back_to_the_one_before(bundles, caplog):
    (game, learning), history = attach(bundles["dqn"]), []
    for _ in range(5):
        run(game, 50)
        learning.save("player")
        history.append(weights(learning))
    saves = sorted(Path("player").iterdir())
    assert len(saves) == 3
    saves[-1].write_bytes(saves[-1].read_bytes()[:-9] + bytes(range(9)))
    assert learning.load("player")
    assert weights(learning) == history[-2]
    assert "damaged" in caplog.text
    for path in saves:
        path.write_bytes(b"")
    assert not learning.load("player")
    assert weights(learning) == history[-2]


def test_saves_that_cannot_be_loaded_are_never_deleted(bundles, caplog):
    _, learning = attach(bundles["dqn"])
    _, other = attach(bundles["ppo"])
    learning.save("player")
    (newer,) = Path("player").iterdir()
    newer.write_bytes(encode_tree({}, Format(STATE_FORMAT.name, STATE_FORMAT.version + 1)))
    assert not learning.load("player")
    assert not other.load("player")
    assert "Upgrade Playsmith" in caplog.text
    assert "another network" in caplog.text
    assert all(each.save("player") for each in [learning, other] * 4)
    assert newer.exists()


def test_a_full_disk_costs_only_that_save(bundles, monkeypatch, caplog):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    _, learning = attach(bundles["dqn"])
    learning.save("player")
    before = files_in("player")
    monkeypatch.setattr(os, "fsync", full)
    assert not learning.save("player")
    assert files_in("player") == before
    assert "No space left" in caplog.text


class Flaky(Grid):
    """Every 50th step of the game it reports something useless."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def faulty(self, fault):
        return self.fault == fault and self.academy.steps_taken % 50 == 7

    def observe(self):
        return [np.nan, np.inf] if self.faulty("observation") else super().observe()

    def mask(self):
        return [False] * 4 if self.faulty("mask") else super().mask()

    def act(self, action):
        if self.faulty("reward"):
            self.add_reward(np.nan)
        if not self.faulty("mask"):
            super().act(action)


@either
@pytest.mark.parametrize("fault", ["observation", "reward", "mask"])
def test_bad_values_cost_their_episode_and_one_warning(bundles, kind, fault, caplog):
    game, learning = attach(bundles[kind], Game(Grid(), Flaky(fault), Grid(), Grid()))
    run(game, 2000)
    assert 40 <= learning.stats.dropped_episodes <= 48  # a last observation may count as well
    assert (learning.stats.rolled_back, len(caplog.records)) == (0, 1)
    assert "Agent 1 of behavior 'Grid'" in caplog.text
    assert learning.stats.mean_reward > 0.85


@both_runtimes
@pytest.mark.parametrize("background", [False, True])
def test_an_update_that_is_not_finite_is_rolled_back(background, runtime, caplog):
    def do(agent, action):
        agent.add_reward(1e30)

    agent = Scripted(lambda _: [0, 1], do, observations=2, discrete_branches=[4])
    unclipped = {"default_settings": CONFIGS["ppo"]["default_settings"] | {"clip_outliers": False}}
    game, learning = attach(
        bundle(unclipped, grid), Game(agent), background=background, runtime=runtime
    )
    shipped = weights(learning)
    while learning.stats.rolled_back < 2:
        game.step()
    assert (weights(learning), learning.stats.updates, len(caplog.records)) == (shipped, 0, 1)


def test_a_failure_in_the_runtime_is_rolled_back_too(bundles, caplog):
    def fail(arrays):
        raise MemoryError

    game, learning = attach(bundles["dqn"])
    learning._live._learner._learn = fail
    run(game, 50)
    assert learning.stats.rolled_back > 1
    assert caplog.text.count("MemoryError") == 1


def test_a_bundle_that_does_not_fit_is_refused_with_both_specs(bundles):
    both = r"(?s)made for .*\[2\].*\[4\].*game has .*\[1\].*\[2\]"
    with pytest.raises(PlaysmithError, match=both):
        Game(Scripted()).learn("Scripted", bundles["dqn"])
    game = Game()
    game.learn("Scripted", bundles["dqn"])
    with pytest.raises(PlaysmithError, match=both):
        game.add(Scripted())
    with pytest.raises(PlaysmithError, match="not a learning bundle"):
        game.learn("Scripted", "nowhere")
    with pytest.raises(PlaysmithError, match="budget_ms"):
        game.learn("Scripted", bundles["ppo"], budget_ms=0)


@pytest.fixture
def minibatches(monkeypatch):
    """The thread of each minibatch. The clock stands still, but for one second in each."""
    threads, call = [], OnnxGraph.__call__

    def counted(graph, arrays):
        if "learning_rate" in graph.inputs:
            threads.append(threading.current_thread())
        return call(graph, arrays)

    monkeypatch.setattr(OnnxGraph, "__call__", counted)
    monkeypatch.setattr(frame_budget, "perf_counter", lambda: len(threads))
    return threads


def test_a_step_does_as_many_minibatches_as_fit_its_budget(bundles, minibatches):
    game, learning = attach(bundles["dqn"], grid(32), budget_ms=3500)  # 8 a step are due
    run(game, 20)
    for _ in range(10):
        minibatches.clear()
        game.step()
        assert minibatches == [threading.current_thread()] * 3
    assert not learning.stats.background


def test_agents_keep_the_old_weights_until_a_ppo_update_has_ended(bundles, minibatches):
    game, learning = attach(bundles["ppo"], budget_ms=1000)
    shipped, progress = weights(learning), set()
    minibatches.clear()
    while not learning.stats.updates:
        assert weights(learning) == shipped
        progress.add(len(minibatches))
        game.step()
    assert progress >= set(range(6))
    assert weights(learning) != shipped


@either
@pytest.mark.parametrize("when", ["asked", "at attach", "later"])
def test_learning_moves_to_a_thread_when_a_minibatch_does_not_fit(
    bundles, minibatches, kind, when, caplog
):
    options = {"asked": {"background": True}, "at attach": {"budget_ms": 1e-6}}
    game, learning = attach(bundles[kind], **options.get(when, {"budget_ms": 900}))
    assert learning.stats.background == (when != "later")
    # What a thread has learned by a given update depends on how far the game ran ahead of it.
    for updates in range(1200, 6001, 600):
        while learning.stats.updates < updates:
            game.step()
        learning.freeze("learned.onnx")
        if (reward := score("learned.onnx", grid, deterministic=True)) > 0.8:
            break
    assert reward > 0.8
    assert learning.stats.background
    assert minibatches[-1] is not threading.current_thread()
    assert caplog.text.count("background thread") == (when != "asked")


def test_a_passing_stall_does_not_move_learning_to_a_thread(bundles, monkeypatch):
    ticks, stalled = itertools.count(), False
    monkeypatch.setattr(
        frame_budget, "perf_counter", lambda: next(ticks) * (1 if stalled else 1e-6)
    )
    game, learning = attach(bundles["dqn"], budget_ms=900)
    for stalled in [False, True] * 3:
        run(game, 200 if stalled else 1000)
    assert learning.stats.updates > 1000
    assert not learning.stats.background


def test_an_update_in_a_thread_cannot_undo_a_reset(bundles):
    game, learning = attach(bundles["ppo"], background=True)
    shipped, before = weights(learning), set(threading.enumerate())
    run(game, 33)
    learning.reset()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    run(game, 3)
    assert (weights(learning), learning.stats.rolled_back) == (shipped, 0)


@either
def test_native_learning_in_slices_gives_what_whole_updates_do(bundles, kind):
    game, whole = attach(bundles[kind], runtime="native")
    while not whole.stats.updates:
        game.step()
    game, sliced = attach(bundles[kind], runtime="native", budget_ms=1e-9)  # one slice a step
    while sliced.stats.steps < whole.stats.steps:
        game.step()
    slices = 1
    while sliced.stats.updates < whole.stats.updates and slices < 10_000:
        sliced._live.work()
        slices += 1
    assert slices > 3 * whole.stats.updates
    assert weights(sliced) == weights(whole)


def test_the_native_host_learns_in_a_thread_that_cannot_undo_a_reset(bundles):
    game, learning = attach(bundles["dqn"], runtime="native", background=True)
    shipped, host = weights(learning), learning._live
    while learning.stats.updates < 20 or not host._job:
        game.step()
    assert learning.stats.background and weights(learning) != shipped
    learning.reset()
    host._job.join()
    game.step()
    assert (weights(learning), learning.stats.updates) == (shipped, 0)


def test_an_unknown_runtime_is_refused_with_the_nearest(bundles):
    with pytest.raises(PlaysmithError, match=r"no runtime 'natve'.*native"):
        attach(bundles["dqn"], runtime="natve")
