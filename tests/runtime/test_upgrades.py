"""Players' saves, through patches of the game."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import stored_games
from helpers import TESTS, files_in, saved_trainer, train
from tiny_games import Game, Scripted, dqn_config, grid
from two_hosts import TwoHosts, scripted_steps

from playsmith import PlaysmithError
from playsmith.config.yaml_file import dump_yaml
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.save_format import encode_save, read_save

V1 = TESTS / "fixtures/v1"


def patched(sensors, branches):
    """Each value counts the episode's steps from a start of its own, and choice 1 pays."""

    def see(agent):
        return {
            n: np.arange(size) + ord(n) / 100 + agent.episode_steps for n, size in sensors.items()
        }

    def do(agent, action):
        agent.add_reward(float(action.discrete[0] == 1))

    return Game(Scripted(see, do, observations=sensors, discrete_branches=branches, max_steps=5))


def first():
    return patched({"a": 2}, [2])


def second():
    return patched({"b": 1, "a": 3}, [3])


def third():
    return patched({"a": 4, "b": 1}, [3, 2])


def settings(units=8, **network):
    network = {"hidden_units": units, "normalize": True} | network
    return dqn_config(1, network=network, batch_size=8, buffer_size=50, steps_per_update=1)


def make(out, game, config, *more):
    from playsmith.cli import main

    Path(f"{out}.yaml").write_text(dump_yaml(config))
    game = f"python:{game.__module__}:{game.__name__}"
    assert main(["bundle", f"{out}.yaml", "--env", game, "--out", str(out), *map(str, more)]) == 0
    return Path(out)


def learn(game, bundle, steps=0, load=None, behavior="Scripted"):
    learning = game.learn(behavior, bundle, budget_ms=None)
    assert load is None or learning.load(load) is True
    for _ in range(steps):
        game.step()
    return learning


def held(learning):
    """All that a learner holds, as its save has it."""
    shutil.rmtree("held", ignore_errors=True)
    assert learning.save("held")
    return read_save(*Path("held").iterdir())


def rows_of(save):
    return save["schedule"]["replay"]["store"]["columns"]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Three releases of a game, and a player who last played the first."""
    home = tmp_path_factory.mktemp("shipped")
    make(home / "1", first, settings())
    make(home / "2.playsmith", second, settings(12), "--upgrades", home / "1")
    make(home / "3", third, settings(16), "--upgrades", home / "2.playsmith")
    assert learn(first(), home / "1", 80).save(home / "player")
    return home


def test_a_save_comes_through_a_patch_and_goes_on_learning(shipped, caplog):
    shutil.copytree(shipped / "player", "player")
    before, game = files_in("player"), second()
    old, learning = read_save(*before), learn(game, shipped / "2.playsmith", load="player")
    assert learning.load_note.endswith("older bundle. Its character keeps what it had learned.")
    assert learning.load_note in caplog.text
    assert (learning.stats.steps, learning.stats.episodes) == (old["step"], old["episodes_ended"])
    assert learning.stats.win_rate == old["control"]["win_rate"] > 0
    new, name = held(learning), "model.body.layers.0.weight"
    np.testing.assert_array_equal(new["state"][name][1:3, :8], old["state"][name])
    was, rows = rows_of(old), rows_of(new)
    np.testing.assert_array_equal(rows["obs_1"], np.c_[was["obs_0"], np.zeros(50)])
    np.testing.assert_array_equal(rows["action_masks"], np.c_[was["action_masks"], np.zeros(50)])
    for column in "discrete", "reward", "next", "terminated":
        np.testing.assert_array_equal(rows[column], was[column])
    for _ in range(5):
        for _ in range(10):
            game.step()
        assert learning.save("player")
    assert learning.stats.updates > old["gradient_steps"] + 20
    assert learning.stats.rolled_back == 0
    assert before.items() <= files_in("player").items()
    assert learning.load("player")
    assert learning.load_note.startswith("It goes on from Scripted-")


def test_skipping_a_release_comes_to_the_same_as_loading_each(shipped):
    assert learn(second(), shipped / "2.playsmith", load=shipped / "player").save("between")
    stepwise = held(learn(third(), shipped / "3", load="between"))
    direct = held(learn(third(), shipped / "3", load=shipped / "player"))
    np.testing.assert_equal(direct, stepwise)
    assert rows_of(direct)["action_masks"][0].tolist() == [1, 1, 0, 1, 0]


def test_the_newest_whole_save_is_upgraded(shipped):
    shutil.copytree(shipped / "player", "player")
    assert learn(second(), shipped / "2.playsmith", 7, load="player").save("player")
    (later,) = Path("player").glob(f"*{Bundle(shipped / '2.playsmith').id}*")
    tree = read_save(later)
    assert learn(third(), shipped / "3", load="player").stats.steps == tree["step"]
    tree["state"]["model.head.bias"] = np.full(3, np.nan, "f4")
    for damage in b"cut", encode_save(tree, tree["bundle"]), encode_save(tree, "00000000"):
        later.write_bytes(damage)
        assert learn(third(), shipped / "3", load="player").stats.steps == 80 - 1
        assert later.read_bytes() == damage


def test_a_retrained_bundle_is_not_overridden_by_old_saves(shipped, caplog):
    run = train(settings(), first, seed=5).folder
    before = files_in(shipped / "player")
    learning = learn(first(), make("alone", first, settings(), "--from", run))
    assert learning.load(shipped / "player") is False
    assert "--upgrades" in learning.load_note

    make("told", first, settings(), "--from", run, "--upgrades", shipped / "1")
    assert "train with --initialize-from" in caplog.text
    learning = learn(game := first(), "told", load=shipped / "player")
    assert "learns again from the experience" in learning.load_note
    np.testing.assert_equal(held(learning)["state"], saved_trainer(run)["state"])
    updates = learning.stats.updates
    game.step()
    assert learning.stats.updates == updates + 50  # one for each row that came with the save
    assert files_in(shipped / "player") == before


def wider_grid():
    return Game(
        Scripted(lambda _: [0, 0, 1], observations=3, discrete_branches=[5], behavior="Grid")
    )


def test_a_save_of_the_first_release_is_upgraded():
    old = learn(grid(), V1 / "bundle", load=V1 / "player", behavior="Grid")
    make("new", wider_grid, settings(normalize=False), "--upgrades", V1 / "bundle")
    new = learn(wider_grid(), "new", load=V1 / "player", behavior="Grid")
    seen, choices = np.random.default_rng(0).standard_normal((50, 3), "f4"), []
    for learning, size in (old, 2), (new, 3):
        learning.freeze("frozen.onnx")
        inputs = {"obs_0": seen[:, :size], "action_masks": np.ones((50, size + 2), "f4")}
        choices.append(OnnxGraph(Path("frozen.onnx").read_bytes())(inputs))
    np.testing.assert_array_equal(*(each["deterministic_discrete_actions"] for each in choices))


@pytest.mark.parametrize(
    ("old", "new", "rows"), [("cloning", "cloning", 16), ("sac", "adapt", 16), ("ppo", "sac", 0)]
)
def test_experience_goes_only_where_it_is_of_use_and_is_learned_from(old, new, rows):
    config = stored_games.config(new, {"num_layers": 2})
    config["default_settings"]["hyperparameters"] |= {"buffer_size": 16, "steps_per_update": 1}
    make(new, stored_games.Solo, config, "--upgrades", V1 / "bundles" / old)
    game, learning = stored_games.play(new)
    assert learning.load(V1 / "saves" / old)
    assert ("learns again" if rows else "starts again") in learning.load_note
    assert len(rows_of(held(learning))["step"]) == rows
    updates = learning.stats.updates
    game.step()
    assert rows <= learning.stats.updates - updates <= rows + 1
    for _ in range(12):
        game.step()
    assert learning.stats.updates - updates > rows + 1
    assert learning.stats.rolled_back == 0


@pytest.mark.parametrize(
    ("old", "reason"),
    [
        (V1 / "bundle", "of the behavior 'Grid', and this one is of 'Scripted'"),
        ("3", "the sensor 'a' has shrunk"),
        ("player", "is not a learning bundle"),
    ],
)
def test_an_old_bundle_that_is_not_this_ones_is_refused(cli, shipped, old, reason):
    game = "--env", f"python:{__name__}:first"
    status, _, error = cli(
        "bundle", shipped / "1.yaml", *game, "--out", "new", "--upgrades", shipped / old
    )
    assert (status, reason in error, files_in(".")) == (2, True, {})


def test_a_damaged_upgrade_is_found_as_the_bundle_opens(shipped):
    shutil.copytree(shipped / "3", "copy")
    entry = json.loads(Path("copy/manifest.json").read_bytes())["upgrades"][-1]
    Path("copy", entry["graph"]["file"]).write_bytes(b"")
    with pytest.raises(PlaysmithError, match=r"upgrade-\w+\.onnx is damaged"):
        Bundle(Path("copy"))


def test_a_run_grows_from_a_smaller_one():
    old = saved_trainer(train(settings(), first, run_id="old").folder)["state"]
    start = {"checkpoint_settings": {"grow": True, "initialize_from": "old"}}
    new = saved_trainer(train(settings(12) | start, second, seed=1).folder)["state"]
    name = "model.body.layers.0.weight"
    np.testing.assert_array_equal(new[name][:, :8], np.pad(old[name], [(1, 1), (0, 0)]))
    with pytest.raises(PlaysmithError, match="has no room"):
        train(settings(num_layers=2) | start, second, run_id="deeper")


@pytest.mark.parametrize("release", ["2.playsmith", "3"])
def test_the_native_host_upgrades_a_save_as_the_python_host_does(shipped, release, monkeypatch):
    bundle, (path,) = Bundle(shipped / release), (shipped / "player").iterdir()
    hosts = TwoHosts(bundle, monkeypatch)
    assert hosts.python.load(shipped / "player")
    assert hosts.native.load_bytes(path.read_bytes()) in hosts.python.load_note
    assert hosts.gap("") < 1e-6
    before = hosts.native.stats().updates
    assert hosts.play_until(scripted_steps(bundle.spec), before + 60) < 1e-3
    assert hosts.gap("state/", "normalizer/", "gradient_steps") < 1e-3
