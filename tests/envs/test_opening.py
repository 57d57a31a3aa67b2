"""Games that are outdated, cannot draw, keep state in wrappers or are given settings in vain."""

import json
import sys
from dataclasses import fields, replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from helpers import train
from pettingzoo import AECEnv, ParallelEnv
from test_gymnasium_and_pettingzoo import FLAT, Counter
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.envs.gym.pettingzoo import ParallelEnvironment
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.envs.opening_warnings import warn_once
from playsmith.evaluation.model_source import RANDOM, ModelSource
from playsmith.evaluation.players import one_player, play
from playsmith.runtime.policy import OnnxPolicy
from playsmith.settings.game import EngineSettings, EnvSettings


@pytest.fixture(autouse=True)
def nothing_said_yet():
    warn_once.cache_clear()


def two_steps(game):
    environment = open_environment(game)
    steps = play(environment, ModelSource(RANDOM).players(environment, 0, False), 0)
    return next(steps), next(steps)


class Duel(ParallelEnv):
    """Each agent is paid its action."""

    possible_agents = ("first_0", "second_0", "second_1")

    def observation_space(self, agent):
        return FLAT

    def action_space(self, agent):
        return spaces.Discrete(2 + (agent == "judge"))

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {name: [0] for name in self.agents}, {}

    def step(self, actions):
        ended = dict.fromkeys(actions, True)
        return {name: [1] for name in actions}, actions, ended, {}, {}


class Turns(AECEnv):
    possible_agents = Duel.possible_agents
    observation_space, action_space = Duel.observation_space, Duel.action_space

    def reset(self, seed=None, options=None):
        self.dones = {}


def changed(base, **methods):
    return type("Old", (base,), methods)


def wrapped(game):
    return wrappers.TransformObservation(wrappers.TimeLimit(game(), 5), abs, FLAT)


@pytest.mark.parametrize("wrap", [lambda game: game(), wrapped])
@pytest.mark.parametrize(
    ("methods", "fix"),
    [
        ({"reset": lambda self: np.zeros(1)}, "seed=None, options=None"),
        ({"reset": lambda self, seed=None: (np.zeros(1), {})}, "seed=None, options=None"),
        ({"reset": lambda self, **_: np.zeros(1)}, r"return \(observation, info\)"),
        ({"reset": lambda self, **_: None}, r"return \(observation, info\)"),
        ({"step": lambda self, action: (np.zeros(1), 0, False, {})}, "terminated, truncated"),
        ({"step": lambda self, action: None}, "terminated, truncated"),
    ],
)
def test_an_outdated_gymnasium_game_is_told_what_to_change(wrap, methods, fix):
    with pytest.raises(PlaysmithError, match=f"Old does not follow Gymnasium's API.*{fix}"):
        two_steps(lambda: wrap(changed(Counter, **methods)))


@pytest.mark.parametrize(
    ("game", "fix"),
    [
        (changed(Duel, reset=lambda self: {}), "options=None"),
        (changed(Duel, reset=lambda self, **_: {"a": [0], "b": [0]}), "observation, info"),
        (changed(Duel, step=lambda self, actions: ({}, {}, {}, {})), "terminated, truncated"),
        (changed(Turns, reset=lambda self: None), "options=None"),
        (Turns, "self.terminations"),
        (changed(object, action_space=FLAT), "Subclass gymnasium.Env"),
    ],
)
def test_other_outdated_games_are_told_too(game, fix):
    with pytest.raises(PlaysmithError, match=fix):
        two_steps(game)


@pytest.mark.parametrize("method", ["reset", "step"])
def test_a_games_own_bug_keeps_its_traceback(method):
    def broken(self, *_, **__):
        _, _ = None

    with pytest.raises(TypeError, match="unpack"):
        two_steps(lambda: wrapped(changed(Counter, **{method: broken})))


def test_a_game_that_cannot_draw_says_why(cli, monkeypatch):
    def watch(game):
        status, _, err = cli("watch", "random", "--env", game, "--gif", "clip.gif")
        assert (status, Path("clip.gif").exists()) == (2, False)
        return err

    monkeypatch.setitem(
        gymnasium.registry,
        "Old-v0",
        gymnasium.envs.registration.EnvSpec("Old-v0", lambda: Counter()),
    )
    monkeypatch.setattr(sys.modules[__name__], "env", lambda: Duel(), raising=False)
    assert "its render_mode is None" in watch("python:test_gymnasium_and_pettingzoo:Counter")
    assert "its render_mode is None" in watch("python:test_opening:Duel")
    assert "refuses render_mode" in watch("gym:Old-v0")
    assert "refuses render_mode" in watch("pettingzoo:test_opening")
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert "pygame is not installed" in watch("gym:CartPole-v1")


@pytest.mark.parametrize(
    ("wrapper", "fix"),
    [
        (wrappers.NormalizeObservation, "normalize: true"),
        (wrappers.NormalizeReward, "scale_rewards"),
    ],
)
def test_a_wrapper_with_running_statistics_is_named_once(caplog, wrapper, fix):
    def frozen():
        game = wrapper(Counter())
        game.update_running_mean = False
        return game

    open_environment(frozen)
    open_environment(lambda: wrappers.RecordEpisodeStatistics(wrapped(Counter)))
    assert not caplog.text
    for _ in range(2):
        open_environment(lambda: wrappers.TimeLimit(wrapper(Counter()), 5), 2)
    (message,) = caplog.messages
    assert message.startswith(wrapper.__name__)
    assert fix in message


@pytest.mark.parametrize(
    "setting", [*fields(EnvSettings), *fields(EngineSettings)], ids=lambda each: each.name
)
def test_every_setting_that_a_python_game_cannot_use_warns(caplog, setting):
    name, launch = setting.name, Launch(logs=Path("logs"))
    if name not in ("workers", "ray", "env_kwargs"):
        value = {"env_args": ("-x",), "image_order": "hwc"}.get(name, 7)
        part = "env" if hasattr(launch.env, name) else "engine"
        launch = launch._replace(**{part: replace(getattr(launch, part), **{name: value})})
    open_environment(Counter, launch=launch)
    usable = name in ("env_path", "env_kwargs", "num_envs", "seed", "workers", "ray")
    assert [name in message for message in caplog.messages] == [True] * (not usable)


def test_a_command_warns_once_and_only_of_what_the_user_set(cli):
    config = tiny_config(4, trainer={"evaluation": {"interval": 2, "episodes": 1}})
    Path("tiny.yaml").write_text(json.dumps(config))
    game = "--env", "python:test_gymnasium_and_pettingzoo:Counter"
    status, _, err = cli("train", "tiny.yaml", *game, "--env-args", "--level", 3)
    assert (status, err.count("Warning"), err.count("--env-args")) == (0, 1, 1)
    status, _, err = cli("watch", "random", "--env", "game:ball", "--gif", "a.gif", "--steps", 1)
    assert (status, err) == (0, "")


def test_the_editor_is_not_started_with_a_builds_flags(caplog):
    launch = Launch(EnvSettings(env_args=("-x",)), EngineSettings(time_scale=3))
    open_environment(None, launch=launch)  # which listens only once it is reset
    assert [message.split()[0] for message in caplog.messages] == ["--env-args"]


def test_agents_with_equal_spaces_can_share_a_policy_and_stay_rivals():
    game = changed(Duel, possible_agents=(*Duel.possible_agents, "judge"))
    assert list(open_environment(game).specs) == ["first", "second", "judge"]
    environment = open_environment(game, launch=Launch(EnvSettings(share_policy=True)))
    steps = play(environment, ModelSource(RANDOM).players(environment, 0, False), 0)
    first = next(steps)
    assert list(first) == list(environment.specs) == ["first", "judge"]
    decisions = first["first"].decisions
    assert (decisions.team.tolist(), decisions.group.tolist()) == ([0, 1, 1], [1, 2, 2])
    assert next(steps)["first"].terminals.agent.tolist() == [0, 1, 2]


def test_a_shared_policy_trains_and_plays_every_side(cli):
    config = tiny_config(6) | {"env_settings": {"share_policy": True}}
    result = train(config, "python:test_opening:Duel")
    assert list(result.models) == ["first"]
    assert list(json.loads(cli("eval", result.folder, "--episodes", 3, "--json")[1])) == ["first"]
    # As a bundle does, which has no env_settings.
    policy = OnnxPolicy(result.models["first"], deterministic=True, rng=np.random.default_rng(0))
    environment = open_environment(Duel)
    steps = play(environment, one_player(environment, "first", policy), 0)
    next(steps)
    assert len(next(steps)["second"].terminals.agent) == 2


@pytest.mark.parametrize("name", ["classic/rps-v2", "classic/rps_v2", "classic/rps"])
def test_every_spelling_of_an_id_is_played_in_parallel(name):
    with open_environment(f"pettingzoo:{name}") as environment:
        assert isinstance(environment, ParallelEnvironment)


def cast_of(*names):
    return lambda: Game(*(Scripted(behavior=name) for name in names))


@pytest.mark.parametrize("only_models", [False, True])
def test_a_behavior_that_the_earlier_run_lacks_starts_fresh(caplog, only_models):
    caplog.set_level("INFO", "playsmith")
    old = train(tiny_config(1), cast_of("A", "B"), run_id="old", seed=1)
    for path in old.folder.glob("checkpoints/*") if only_models else ():
        path.unlink()
    new = train(tiny_config(1), cast_of("A", "C"), run_id="new", initialize_from="old")
    assert "A starts from the weights in" in caplog.text
    assert "has no behavior 'C', so that one starts with fresh weights" in caplog.text
    fresh = train(tiny_config(1), cast_of("A", "C"), run_id="fresh")
    same = [new.models[n].read_bytes() == fresh.models[n].read_bytes() for n in "AC"]
    assert same == [False, True]


@pytest.mark.parametrize("only_models", [False, True])
def test_a_runs_only_behavior_stands_in_unless_the_game_has_it_too(caplog, only_models):
    old = train(tiny_config(1), cast_of("A"), run_id="old")
    for path in old.folder.glob("checkpoints/*") if only_models else ():
        path.unlink()
    train(tiny_config(1), cast_of("Renamed"), run_id="renamed", initialize_from="old")
    assert "fresh weights" not in caplog.text
    train(tiny_config(1), cast_of("A", "B"), run_id="more", initialize_from="old")
    assert caplog.text.count("fresh weights") == caplog.text.count("has no behavior 'B'") == 1
