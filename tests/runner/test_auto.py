"""Whole runs with `trainer_type: auto`. None of them depends on the recipe's numbers."""

import json
import math
import re
import shutil
import signal
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from dry_runs import Clock, record_clock, reward_at, stand_in_learners
from helpers import RUN, files_in, leaves, saved_trainer, score, train
from tiny_games import Game, Markers, Scripted, tiny_config

from playsmith import PlaysmithError, Sensor
from playsmith.config import load_config
from playsmith.config.recipe import Choice, choose
from playsmith.config.run_settings import AutoSettings
from playsmith.config.yaml_file import dump_yaml
from playsmith.results.folder import RunFolder
from playsmith.runner import auto as choosing
from playsmith.runtime.bundle import Bundle
from playsmith.settings.algorithm_table import ALGORITHMS

FOLDER = RunFolder(RUN)
SMALL = {"hidden_units": 8, "num_layers": 1}
# A key that only some algorithms have decides among them.
PPO = {"beta": 0.01, "batch_size": 32, "buffer_size": 64}
SAC = {"init_entcoef": 0.1, "batch_size": 32, "buffer_init_steps": 0, "steps_per_update": 2}
SAC |= {"update_interval": 16}
STEADY = "python:runner.test_auto:steady"
pytestmark = pytest.mark.usefixtures("stand_ins")


@pytest.fixture
def stand_ins(request):
    """Nothing is compiled, except in the tests that ask for `real` learners."""
    if "real" in request.fixturenames:
        yield None
    else:
        with stand_in_learners() as updates:
            yield updates


@pytest.fixture
def real():
    pass


@pytest.fixture
def recipe(monkeypatch):
    """Puts these settings in the place of the recipe's."""

    def use(**settings):
        chosen = {"trainer_type": "ppo", "hyperparameters": PPO} | settings
        monkeypatch.setattr(choosing, "choose", lambda facts: Choice(chosen, ["For a reason."]))

    return use


def auto(max_steps=200, network=None, **keys):
    block = {"trainer_type": "auto", "max_steps": max_steps, "checkpoint_interval": 10**6}
    block |= {"summary_freq": max_steps, "network_settings": SMALL | (network or {})}
    return {"default_settings": block | keys}


def steady(**options):
    return Game(Clock(max_steps=8, **options))


def unpaid(**options):
    return lambda: Game(Scripted(do=lambda *_: None, **{"max_steps": 5} | options))


def stopping(at, game=steady):
    """The game, with Ctrl-C pressed in one of its steps."""

    def make():
        def simulate():
            made.steps_taken += 1
            if made.steps_taken == at:
                signal.raise_signal(signal.SIGINT)

        made = game()
        made.simulate = simulate
        return made

    return make


def chosen(folder=RUN):
    return load_config(folder).behaviors


def weights(folder=RUN):
    saved = RunFolder(Path(folder)).read_checkpoint()["behaviors"]
    return {name: own["trainer"]["state"] for name, own in saved.items()}


def test_the_command_says_what_it_saw_and_chose_and_saves_plain_settings(cli):
    status, out, err = cli("train", "auto", "--env", STEADY, "--max-steps", 200, "--seed", 0)
    (own,) = chosen("results/auto").values()
    assert (status, isinstance(own, AutoSettings), own.max_steps) == (0, False, 200)
    seen = "in 50 random steps, auto saw 1 agent, episodes of about 8 steps, and a reward on 98%"
    assert out.index("playing at random") < out.index(seen) < out.index("Step: ")
    assert own.trainer_type in out.lower()
    assert str(Path("results/auto/configuration.yaml")) in out
    assert "Warning" not in err
    assert "no config" not in err

    status, out, _ = cli("train", "results/auto/configuration.yaml", "--run-id", "again")
    assert (status, "at random" in out, chosen("results/again")) == (0, False, {"Scripted": own})


def test_with_no_config_train_keeps_its_defaults_and_points_to_auto(cli):
    _, out, err = cli("train", "--env", STEADY, "--max-steps", 5)
    assert "`playsmith train auto`" in err
    assert "at random" not in out
    assert load_config(RUN).default_settings == load_config(None, max_steps=5).default_settings
    assert "train auto" not in cli("train", "--resume", "--max-steps", 9)[2]


def test_given_keys_win_and_the_rest_is_chosen(recipe, capsys):
    recipe(time_horizon=7, hyperparameters=PPO | {"learning_rate": 0.5, "lambd": 0.25})
    config = auto(hyperparameters={"learning_rate": 0.125})
    train(config, steady, progress=True)
    own = chosen()["Scripted"]
    given = dict(leaves(config["default_settings"] | {"trainer_type": "ppo"}))
    assert given.items() <= dict(leaves(asdict(own))).items()
    assert (own.time_horizon, own.hyperparameters.lambd) == (7, 0.25)
    assert FOLDER.read_checkpoint()["behaviors"]["Scripted"]["settings"]["time_horizon"] == 7
    assert "It chose:\n  For a reason.\n" in capsys.readouterr().out


def test_a_replay_buffer_learns_from_the_probe_s_steps_as_they_were_played(recipe, stand_ins):
    recipe(trainer_type="sac", hyperparameters=SAC)
    game = steady()
    result = train(auto(), lambda: game)
    assert result.steps == {"Scripted": game.steps_taken} == {"Scripted": 200}
    assert saved_trainer(RUN)["episodes_ended"] == 25
    first = stand_ins["main"][0]  # which is drawn when the probe ends
    ticks = np.rint(10 * first["obs_0"][..., 0]).astype(int).ravel()
    assert (len(set(ticks)) > 40, ticks.max() < 50) == (True, True)
    actions = np.concatenate([first["continuous"], first["discrete"]], axis=-1).reshape(-1, 2)
    np.testing.assert_allclose(actions, np.array(game.agents[0].actions)[ticks], atol=1e-6)
    np.testing.assert_allclose(first["reward"].ravel(), [*map(reward_at, ticks)], atol=1e-5)


def test_ppo_counts_the_probe_and_normalises_by_it_but_learns_from_later_steps(recipe, stand_ins):
    recipe()
    game, config = steady(), auto(network={"normalize": True})
    assert train(config, lambda: game).steps["Scripted"] == game.steps_taken == 200
    first = stand_ins["main"][0]
    ticks = np.rint(10 * first["obs_0"][..., 0][first["valid"] > 0])
    assert ticks.min() == 50
    probed = np.array([[tick / 10, 3 + 4 * (tick % 2)] for tick in range(51)])
    np.testing.assert_allclose(first["obs_0.mean"], probed.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(first["obs_0.scale"], 1 / probed.std(axis=0), rtol=1e-5)


@pytest.mark.parametrize("max_steps", [1, 3])
def test_even_the_shortest_run_ends_with_a_model(max_steps):
    result = train(auto(max_steps, hyperparameters=PPO), steady)
    assert (result.steps["Scripted"], result.models["Scripted"].is_file()) == (max_steps, True)


def test_a_seed_reproduces_the_model(real):
    runs = (train(auto(hyperparameters=PPO), steady, seed=x, force=True) for x in (3, 3, 4))
    first, second, other = (run.models["Scripted"].read_bytes() for run in runs)
    assert first == second != other


@pytest.mark.parametrize("config", [None, auto()], ids=["its own config", "auto again"])
def test_a_resumed_run_keeps_its_choice(config, recipe, capsys):
    recipe(time_horizon=7, reward_signals={"extrinsic": {"gamma": 0.5}, "rnd": {}})
    train(auto(), steady)
    before = asdict(chosen()["Scripted"])
    recipe(trainer_type="sac", hyperparameters=SAC)
    result = train(config, steady, resume=True, max_steps=300, progress=True)
    assert (result.steps, "at random" in capsys.readouterr().out) == ({"Scripted": 300}, False)
    assert asdict(chosen()["Scripted"]) == before | {"max_steps": 300}
    saved = files_in(RUN)
    with pytest.raises(PlaysmithError, match="keeps its algorithm: tau is a setting of sac"):
        train(auto(hyperparameters={"tau": 0.5}), steady, resume=True)
    assert files_in(RUN) == saved


@pytest.mark.parametrize("again", [False, True], ids=["its own config", "auto again"])
def test_a_run_that_is_stopped_in_its_probe_resumes_as_if_it_had_not_been(again, stand_ins):
    config = auto(hyperparameters=PPO)
    whole = train(config, steady, seed=5, run_id="whole")
    stand_ins.clear()  # whose updates depend on how many there have been
    with pytest.raises(KeyboardInterrupt):
        train(config, stopping(20), seed=5)
    assert not FOLDER.has_checkpoint
    train(config if again else None, steady, seed=None, resume=True)
    assert chosen() == chosen(whole.folder)
    np.testing.assert_equal(weights(), weights(whole.folder))


def interrupted():
    return stopping(20)()


def test_the_command_says_that_a_stopped_probe_begins_again(cli):
    _, out, _ = cli("train", "auto", "--env", "python:runner.test_auto:interrupted")
    assert "Add --resume to begin again" in out
    assert "Exported" not in out
    with pytest.raises(PlaysmithError, match="there is no model there"):
        train(auto(), steady, initialize_from="auto")


@pytest.mark.parametrize("only_models", [False, True])
def test_initialize_from_keeps_that_run_s_algorithm_network_and_weights(only_models, real, capsys):
    old = train(tiny_config(1, network=SMALL | {"hidden_units": 12}), steady, run_id="old", seed=1)
    (theirs,) = weights(old.folder).values()
    if only_models:
        shutil.rmtree(old.folder / "checkpoints")
    train("auto", steady, run_id="ppo", max_steps=8, initialize_from="old", progress=True)
    own, (ours,) = chosen()["Scripted"], weights().values()
    trained = load_config(old.folder).default_settings
    assert (own.trainer_type, own.network_settings) == ("ppo", trained.network_settings)
    actor = [name for name in theirs if name.startswith("model.actor.")]
    assert actor
    np.testing.assert_equal([ours[name] for name in actor], [theirs[name] for name in actor])
    assert f"are those of {old.folder}" in capsys.readouterr().out


def test_what_cannot_work_is_refused_before_the_probe_and_leaves_no_run():
    train(tiny_config(1, network=SMALL), steady, run_id="old")
    shutil.copy("results/old/Scripted.onnx", "alone.onnx")
    demo = {"behavioral_cloning": {"demo_path": record_clock()}}
    for keys, game, start, message in [
        ({"hyperparameters": {"double_q": True}}, steady, None, "continuous actions.*double_q"),
        ({"hyperparameters": {"tau": 0.5}}, steady, "old", "keeps its algorithm: tau"),
        ({}, unpaid(), "old", "does not fit behavior 'Scripted'"),
        ({"init_path": "absent.onnx"}, steady, None, "there is no model there"),
        ({"init_path": "alone.onnx"}, steady, None, "cannot tell what it was trained with"),
        (demo, unpaid(), None, "shown.demo"),
    ]:
        with pytest.raises(PlaysmithError, match=message):
            train(auto(**keys), game, initialize_from=start)
        assert not RUN.exists()


def pair():
    """The probe of Quick takes 4 of the game's steps, and that of Slow takes 50."""
    return Game(*(Clock(max_steps=8, behavior=name) for name in ["Slow", *["Quick"] * 13]))


@pytest.mark.parametrize("at", [2, 10], ids=["before any checkpoint", "with one still probing"])
def test_resuming_keeps_initialize_from_for_behaviors_that_no_checkpoint_holds(at, caplog):
    caplog.set_level("INFO", "playsmith")
    train(tiny_config(1, network=SMALL), pair, run_id="old")
    with pytest.raises(KeyboardInterrupt):
        train(auto(), stopping(at, pair), initialize_from="old")
    assert list(chosen()) == ["Quick"] * (at == 10)
    assert train(None, pair, resume=True).steps["Slow"] == 200
    assert [caplog.text.count(f"{name} starts from") for name in ("Slow", "Quick")] == [1, 1]
    shutil.rmtree("results/old")
    assert train(None, pair, resume=True, max_steps=210).steps["Slow"] == 210


def test_a_plain_run_that_stopped_before_its_first_checkpoint_keeps_initialize_from():
    config = tiny_config(1, network=SMALL)
    old = train(config, steady, run_id="old", seed=1)
    FOLDER.write_configuration(load_config(config, initialize_from="old", seed=2))
    train(config, steady, resume=True)
    np.testing.assert_equal(weights(), weights(old.folder))


def test_each_behavior_has_its_own_choice_or_its_own_settings():
    def game():
        names = "Replay", "Rollout", "Rollout", "Plain"
        return Game(*(Clock(max_steps=8, behavior=name) for name in names))

    named = {"Replay": {"hyperparameters": SAC}, "Rollout": {"hyperparameters": PPO}}
    config = auto() | {"behaviors": named | {"Plain": {"trainer_type": "ppo"}}}
    assert train(config, game).steps == {"Replay": 200, "Rollout": 200, "Plain": 200}
    own = chosen()
    assert [own[name].trainer_type for name in named] == ["sac", "ppo"]
    assert own["Plain"] == load_config(config).behaviors["Plain"]


def test_a_behavior_that_appears_late_has_a_probe_of_its_own(capsys):
    class Joined(Game):
        def simulate(self):
            super().simulate()
            if self.steps_taken == 180:
                self.add(Clock(max_steps=8, behavior="Late"))

    result = train(auto(hyperparameters=PPO), lambda: Joined(Clock(max_steps=8)), progress=True)
    assert result.steps == {"Scripted": 200, "Late": 200}
    assert "Late: in 50 random steps" in capsys.readouterr().out


@pytest.mark.parametrize("hyperparameters", [PPO, SAC])
def test_bad_values_in_the_probe_are_refused_or_dropped_as_at_any_time(hyperparameters):
    def game():
        def glitch(agent):
            return math.nan if agent.academy.steps_taken % 20 == 9 else 1.0

        def do(agent, _):
            agent.add_reward(1)

        return Game(Scripted(lambda agent: [glitch(agent)], do, max_steps=5))

    with pytest.raises(PlaysmithError, match=r"(?i)nan"):
        train(auto(hyperparameters=hyperparameters), game)
    config = auto(200, {"normalize": True}, hyperparameters=hyperparameters, drop_bad_episodes=True)
    train(config, game, force=True)
    assert all(np.isfinite(x).all() for _, x in leaves(saved_trainer(RUN)["normalizer"]))


@pytest.mark.parametrize(
    ("game", "keys", "warnings"),
    [
        (steady, {}, []),
        (unpaid(), {}, ["got no reward in 50 random steps.*easier lesson"]),
        (unpaid(), {"reward_signals": {"curiosity": {}}}, []),
        (
            lambda: Game(Scripted()),
            {},
            ["No episode of behavior 'Scripted' ended within 50.*limit"],
        ),
        (unpaid(max_steps=None), {}, ["got no reward", "No episode"]),
    ],
)
def test_a_game_with_no_reward_or_no_ending_trains_with_a_warning(game, keys, warnings, caplog):
    assert train(auto(hyperparameters=PPO, **keys), game).steps == {"Scripted": 200}
    found = [each.message for each in caplog.records if each.levelname == "WARNING"]
    assert len(found) == len(warnings)
    assert all(map(re.search, warnings, found))


@pytest.mark.parametrize("kind", ["ppo", "sac"])
def test_a_reward_signal_that_auto_adds_trains_and_does_not_hide_the_warning(
    kind, recipe, stand_ins, caplog
):
    hyper = PPO if kind == "ppo" else SAC
    recipe(trainer_type=kind, hyperparameters=hyper, reward_signals={"extrinsic": {}, "rnd": {}})
    train(auto() | {"behaviors": {"Scripted": {}}}, unpaid())
    assert list(chosen()["Scripted"].reward_signals.active) == ["extrinsic", "rnd"]
    assert stand_ins["rewards"]
    assert "got no reward in 50 random steps. It trains anyway, but can only explore" in caplog.text
    train(auto(reward_signals={"extrinsic": {}}), unpaid(), force=True)
    assert list(chosen()["Scripted"].reward_signals.active) == ["extrinsic"]
    assert "It trains anyway, but learns nothing" in caplog.text


class Rivals(Game):
    """In each step the team with the higher choice wins. Members of a team are a group."""

    def __init__(self, size=1):
        def do(agent, action):
            agent.choice = action.discrete[0]

        super().__init__(*(Scripted(do=do, team=team) for team in [0, 1] * size))

    def on_reset(self):
        for team in range(2 * (len(self.agents) > 2)):
            self.group(*self.agents[team::2])

    def simulate(self):
        super().simulate()
        lead = np.sign(self.agents[0].choice - self.agents[1].choice)
        for index, agent in enumerate(self.agents):
            agent.add_reward(-lead if index % 2 else lead)
            agent.end_episode()


def test_under_self_play_only_the_learning_team_s_part_of_the_probe_counts():
    game = Rivals()
    config = auto(hyperparameters=PPO, self_play={"team_change": 1000})
    assert train(config, lambda: game).steps["Scripted"] == game.steps_taken == 200
    assert FOLDER.read_checkpoint()["league"]["rivalries"]["Scripted"]["teams"] == [0, 1]


def test_teams_that_are_not_seen_to_be_rivals_get_a_hint_unless_it_is_declined(capsys):
    def game():
        return Game(*(Scripted(max_steps=5, team=team) for team in (0, 1)))

    for keys in {}, {"self_play": False}:
        train(auto(hyperparameters=PPO, **keys), game, force=True, progress=True)
        assert ("add `self_play: {}`" in capsys.readouterr().out) == (not keys)
        assert chosen()["Scripted"].self_play is None


def test_groups_get_poca(stand_ins):
    train(auto(400, hyperparameters=PPO), lambda: Rivals(2))
    assert chosen()["Scripted"].trainer_type == "poca"
    assert stand_ins["group_critic"]


def test_the_commands_that_do_not_train_refuse_auto_and_say_what_to_do(cli):
    status, _, err = cli("bundle", "auto", "--out", "b")  # which would wait for the Unity Editor
    assert (status, "not for `playsmith bundle`. Train with auto" in err) == (2, True)
    mixed = auto() | {"behaviors": {"Other": {"trainer_type": "ppo"}}}
    Path("mixed.yaml").write_text(dump_yaml(mixed))
    assert cli("bundle", "mixed.yaml", "--env", STEADY, "--out", "b")[2] == err
    status, _, err = cli("clone", record_clock(), "--config", "auto", "--out", "b")
    assert (status, "not for `playsmith clone`. Leave out --config" in err) == (2, True)
    assert not Path("b").exists()
    assert "game" not in json.loads(cli("check", "auto", "--json")[1])
    assert "Scripted" in json.loads(cli("check", "auto", "--env", STEADY, "--json")[1])["game"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ppo", "sac"])
def test_a_run_in_which_auto_added_a_reward_signal_resumes_and_bundles(kind, recipe, real, cli):
    signals = {"extrinsic": {"gamma": 0.75}, "rnd": {"network_settings": SMALL}}
    recipe(trainer_type=kind, hyperparameters=PPO if kind == "ppo" else SAC, reward_signals=signals)
    train(auto(), STEADY)
    assert train(None, None, resume=True, max_steps=300).steps == {"Scripted": 300}
    assert cli("bundle", "--from", RUN, "--out", "b")[0] == 0
    assert Bundle(Path("b")).settings.reward_signals.extrinsic.gamma == 0.75
    assert "rnd" in cli("bundle", "--from", RUN, "--same-algorithm", "--out", "c")[2]


@pytest.mark.slow
@pytest.mark.parametrize("hyperparameters", [PPO, SAC], ids=["ppo", "sac"])
def test_a_run_bundles_with_the_algorithm_that_was_chosen(hyperparameters, real, cli):
    train(auto(hyperparameters=hyperparameters), STEADY)
    assert cli("bundle", "--from", RUN, "--same-algorithm", "--out", "b")[0] == 0
    assert Bundle(Path("b")).settings.trainer_type == chosen()["Scripted"].trainer_type
    assert cli("live", "b", "--env", STEADY, "--steps", 150, "--eval-episodes", 1)[0] == 0


def seeing(sensor, reading):
    def game():
        def see(agent):
            return {"it": reading(agent.academy.rng), "own": [1.0]}

        return Game(Scripted(see, observations={"it": sensor, "own": 1}, max_steps=5))

    return game


def pixels(side):
    shape = side, side, 3
    return seeing(Sensor.image(*shape), lambda rng: rng.integers(256, size=shape, dtype="u1"))


KINDS = {
    "hybrid and masks": lambda: Game(Markers("hybrid", masked=True, max_steps=10)),
    "image": pixels(20),
    "small image": pixels(3),
    "entities": seeing(Sensor.entities(3, 2), lambda rng: rng.random((rng.integers(4), 2))),
    "goal": seeing(Sensor.goal(2), lambda rng: rng.random(2)),
    "teams": Rivals,
    "teams of groups": lambda: Rivals(2),
    "memory": steady,
    "no reward": unpaid(),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_all_that_a_behavior_can_have_trains(kind, real, monkeypatch):
    def in_small_batches(facts):
        choice = choose(facts)
        sizes = {"buffer_size": 64, "num_epoch": 1}
        if ALGORITHMS[choice.settings["trainer_type"]].experience == "replay":
            sizes = {"buffer_init_steps": 0, "steps_per_update": 8, "update_interval": 64}
        choice.settings["hyperparameters"] |= sizes | {"batch_size": 16}
        return choice

    monkeypatch.setattr(choosing, "choose", in_small_batches)
    memory = {"memory": {"memory_size": 4, "sequence_length": 4}} if kind == "memory" else {}
    result = train(auto(200, memory), KINDS[kind])
    assert saved_trainer(RUN)["gradient_steps"] > 0
    assert math.isfinite(score(result.folder, KINDS[kind], episodes=2))


@pytest.mark.slow
def test_workers_change_neither_the_choice_nor_the_model(real):
    config = auto(300, hyperparameters=PPO)
    here, apart = (train(config, "game:escape", num_envs=2, workers=n, run_id=n) for n in (0, 2))
    assert chosen(here.folder) == chosen(apart.folder)
    np.testing.assert_equal(weights(here.folder), weights(apart.folder))
