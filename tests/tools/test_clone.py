"""A clone is not scored on copies of what it learned."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tiny_games import Game, Scripted, tiny_config

from playsmith import Action
from playsmith.config.yaml_file import dump_yaml
from playsmith.demos.reading import read_recording
from playsmith.demos.splitting import first_copies, held_out_copies, hold_out
from playsmith.experience.rollout import Rollout


class Coin(Scripted):
    """Its choices have nothing to do with what it sees."""

    def __init__(self):
        super().__init__(lambda _: self.academy.rng.normal(size=16), observations=16, max_steps=5)

    def heuristic(self, observation):
        return Action(discrete=[self.academy.rng.integers(2)])


def coins():
    return Game(Coin())


def record(cli, out, *flags):
    _, report, _ = cli(
        "record", "--env", f"python:{__name__}:coins", "--out", out, "--json", *flags
    )
    return json.loads(report)["seed"], read_recording(Path(out)).columns["obs_0"].tolist()


def test_each_recording_is_new_and_its_seed_repeats_it(cli):
    seed, first = record(cli, "a.demo")
    assert record(cli, "b.demo")[1] != first
    assert record(cli, "c.demo", "--seed", seed)[1] == first


def test_clone_counts_episodes_that_several_files_hold_once(cli):
    record(cli, "a.demo", "--seed", 0)
    record(cli, "b.demo", "--seed", 0, "--episodes", 30)
    shutil.copy("a.demo", "c.demo")
    Path("net.yaml").write_text(dump_yaml(tiny_config(1, learning_rate=0.01)))
    _, out, err = cli("clone", ".", "--out", "copy", "--config", "net.yaml", "--json")
    report = json.loads(out)["Scripted"]
    assert "leaves out 40 of 70: b.demo repeats a.demo" in err
    assert [report[key] for key in ("trained_on", "held_out", "held_out_copies")] == [120, 30, 0]
    assert report["branches"][0]["accuracy"] < 0.8


def episodes(kinds):
    """Of three steps each. Those of one kind are copies."""
    episode = np.repeat(np.arange(len(kinds)), 4)
    step = np.tile(np.arange(4), len(kinds))
    # What the last row holds as an action is whatever follows it in the file.
    discrete = np.where(step == 3, episode, 0)
    seen = np.repeat(kinds, 4)
    return Rollout({"episode": episode, "step": step, "obs_0": seen, "discrete": discrete})


@pytest.mark.parametrize("seed", range(10))
def test_an_episode_that_has_a_copy_is_not_held_out(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation([*range(8), *rng.integers(8, 12, 22)]).tolist()
    held = hold_out(shown := episodes(kinds), rng)
    assert first_copies(shown).tolist() == list(map(kinds.index, kinds))
    assert not set(shown.columns["obs_0"][held]) & set(shown.columns["obs_0"][~held])
    assert (held.mean(), held_out_copies(shown, held)) == (0.2, 0)


def test_a_game_with_few_different_episodes_is_learned_whole_and_its_copies_are_counted():
    held = hold_out(shown := episodes([0, 1] * 10), np.random.default_rng(0))
    assert set(shown.columns["obs_0"][~held]) == {0, 1}
    assert held_out_copies(shown, held) == 4 * 3
