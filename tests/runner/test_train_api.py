"""`playsmith.train`'s arguments for a game, its ready environments, callback and curves."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from dry_runs import dry_run, stand_in_learners
from gym_games import Nested, Remember
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from helpers import RUN, TESTS, read_curves, saved_trainer, train
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.cli import build_parser
from playsmith.config import load_config
from playsmith.envs.opening import open_environment
from playsmith.results.folder import RunFolder
from playsmith.results.run_logs import read_json
from playsmith.steps import Actions

GAME, REWARD = "python:gym_games:Remember", "Environment/Cumulative Reward"
CONFIG = tiny_config(200, trainer={"summary_freq": 50})


def test_env_kwargs_are_saved_and_reach_every_later_use_of_the_game(cli):
    def mean_reward(*flags):
        return json.loads(cli("eval", RUN, "--json", *flags)[1])["Remember"]["mean_reward"]

    dry_run(CONFIG, GAME, env_kwargs={"length": np.int64(5), "prize": 0})
    dry_run(None, None, resume=True, max_steps=300)
    assert set(read_curves(RUN / "Remember")["Environment/Episode Length"].values()) == {5}
    assert (mean_reward(), mean_reward("--env-kwargs", "length=2", "prize=0")) == (1.25, 0.125)


def test_a_bundle_does_not_name_a_game_that_has_arguments_and_live_takes_them(cli):
    Path("tiny.yaml").write_text(json.dumps(CONFIG))
    game = "--env", "gym:CartPole-v1", "--env-kwargs", "max_episode_steps=3"
    assert cli("bundle", "tiny.yaml", "--out", "bundle", *game)[0] == 0
    assert "does not name its game" in cli("live", "bundle")[2]
    assert "Greedy reward: 3.000" in cli("live", "bundle", "--steps", 4, *game)[1]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["a=8", "b=-1e-3", "c=false", "d=False"], {"a": 8, "b": -0.001, "c": False, "d": False}),
        (["a=None", "b=null", "c=(1, 2)", "d=[]"], {"a": None, "b": None, "c": [1, 2], "d": []}),
        (
            ["a=4x4", r"b=C:\é 1\n", "c='8'", "d=x=#"],
            {"a": "4x4", "b": r"C:\é 1\n", "c": "8", "d": "x=#"},
        ),
        (['{"a": {"b": true}}', "{'c': 1}", "d="], {"a": {"b": True}, "c": 1, "d": ""}),
        (["{}"], {}),
    ],
)
def test_the_flag_s_values_are_read_as_typed_and_survive_the_saved_config(words, expected):
    given = build_parser().parse_args(["train", "--env-kwargs", *words]).env_kwargs
    RunFolder(RUN).write_configuration(load_config(None, env_kwargs=given))
    assert repr(load_config(RUN).env_settings.env_kwargs) == repr(expected)


@pytest.mark.parametrize(
    ("env", "word", "message"),
    [
        (GAME, "length:3", "KEY=VALUE words"),
        (GAME, "length=[3,", "cannot read"),
        (GAME, "length={1,2}", "is saved with the run"),
        (GAME, "lenght=3", "It takes (length, prize)"),
        ("gym:FrozenLake-v1", "size=3", "unexpected keyword argument 'size'"),
        ("gym:FrozenLake-v1", "map_name=9x9", "KeyError: '9x9'"),
        ("Builds/Game", "size=3", "are for a Python game"),
    ],
)
def test_wrong_env_kwargs_get_one_message(cli, env, word, message):
    status, _, err = cli("train", "--env", env, "--env-kwargs", word)
    assert (status, message in err, Path("results").exists()) == (2, True, False), err


def test_each_copy_gets_arguments_of_its_own():
    def make(levels):
        popped.append(levels.pop())
        return Remember()

    popped = []
    dry_run(tiny_config(4), make, env_kwargs={"levels": (1, 2)}, num_envs=2)
    assert (popped, load_config(RUN).env_settings.env_kwargs) == ([2, 2], {"levels": [1, 2]})


def test_a_ready_environment_trains_like_its_class_and_is_left_open(caplog):
    game, copies = Remember(), CONFIG | {"env_settings": {"num_envs": 8}}
    made, ready = dry_run(CONFIG, Remember), dry_run(copies, game, force=True)
    np.testing.assert_equal(ready, made)
    scored = tiny_config(200, trainer={"evaluation": {"interval": 50}})
    np.testing.assert_equal(dry_run(scored, game, force=True), made)
    assert (game.closed, "scores the training reward" in caplog.text) == (False, True)
    for options in {"num_envs": 2}, {"workers": 1}, {"env_kwargs": {"length": 2}}:
        with pytest.raises(PlaysmithError, match="ready environment takes no"):
            train(CONFIG, game, **options)


class MaskedByMethod(gymnasium.Wrapper):
    def reset(self, **options):
        return self.env.reset(**options)[0], {}

    def step(self, action):
        return *self.env.step(action)[:4], {}

    def action_masks(self):
        return [True, True, self.unwrapped.time > 0]


def histories(game, count):
    """Each agent's first rows, when its action follows from how many rows it has had."""
    rows = {}
    with game:
        steps = game.reset(5, {})
        while len(rows) < 2 or min(map(len, rows.values())) < count:
            ((name, (decisions, terminals)),) = steps.items()
            for batch in terminals, decisions:
                for n, agent in enumerate(batch.agent.tolist()):
                    ending = batch is terminals and ("cut" if batch.truncated[n] else "over")
                    seen = [each[n].tolist() for each in batch.observations]
                    mask = ending or batch.mask[n].tolist()
                    rows.setdefault(agent, []).append((name, seen, batch.reward[n], ending, mask))
            spec = game.specs[name].actions
            turn = np.array([len(rows[agent]) % 2 for agent in decisions.agent], int)[:, None]
            turn *= spec.branches == (3,)
            actions = Actions(
                turn * np.ones(spec.continuous), turn * np.ones(len(spec.branches), int)
            )
            steps = game.step({name: actions})
    return {agent: each[:count] for agent, each in rows.items()}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "makers",
    [
        [lambda: Remember(2), lambda: Remember(3)],
        [lambda: MaskedByMethod(Remember(2)), lambda: MaskedByMethod(Remember(3))],
        [Nested, Nested],
    ],
    ids=["info", "method", "nested"],
)
def test_a_vector_environment_gives_the_rows_that_its_copies_would(makers, mode):
    vector, each = SyncVectorEnv(makers, autoreset_mode=mode), iter(makers)
    expected = histories(open_environment(lambda: next(each)(), 2), 20)
    assert (histories(open_environment(vector), 20), vector.closed) == (expected, False)


@pytest.mark.parametrize("kind", ["async", "vector_entry_point"])
def test_any_vector_environment_trains_under_its_game_s_name(kind):
    options = {"vector_kwargs": {"context": "spawn"}} if kind == "async" else {}
    vector = gymnasium.make_vec("CartPole-v1", 1, kind, **options)
    with stand_in_learners():
        curves = train(CONFIG, vector).curves["CartPole-v1"]
    vector.close()
    assert curves[REWARD].values.tolist() == curves["Environment/Episode Length"].values.tolist()


def test_the_callback_gets_each_point_of_the_curves_and_those_outlast_the_folder():
    def pair():
        return Game(*(Scripted(behavior=name, max_steps=len(name)) for name in ("Ant", "Beetle")))

    calls = []
    with stand_in_learners():
        result = train(CONFIG, pair, callback=lambda *given: calls.append(given))
        train(tiny_config(4), pair, force=True)
    told = {(key, step): value for step, stats in calls for key, value in stats.items()}
    drawn = {
        (f"{name}/{tag}", step): value
        for name, curves in result.curves.items()
        for tag, curve in curves.items()
        for step, value in zip(*curve, strict=True)
    }
    assert told == pytest.approx(drawn, rel=1e-6)
    assert [step for step, _ in calls] == [50, 50, 100, 100, 150, 150, 200, 200]
    np.testing.assert_equal(result.curves["Beetle"][REWARD], ([50, 100, 150, 200], [6] * 4))
    assert json.loads(json.dumps(calls[0])) == list(calls[0])


@pytest.mark.parametrize(
    "ending", [False, np.False_, KeyError("x"), SystemExit(), KeyboardInterrupt()]
)
@pytest.mark.parametrize("at", [100, 200])
def test_a_callback_that_stops_or_raises_leaves_the_run_saved(ending, at):
    def callback(step, stats):
        steps.append(step)
        if step == at and isinstance(ending, BaseException):
            raise ending
        return ending if step == at else 0

    steps, raised = [], None
    try:
        dry_run(CONFIG, Remember, callback=callback)
    except (KeyError, SystemExit, KeyboardInterrupt) as error:
        raised = error
    assert raised is (ending if isinstance(ending, BaseException) else None)
    assert (steps, saved_trainer(RUN)["step"]) == (list(range(50, at + 1, 50)), at)
    state = "failed" if isinstance(ending, KeyError) else "callback" if at < 200 else "finished"
    assert read_json(RunFolder(RUN).state)["state"] == state
    with stand_in_learners():
        curve = train(CONFIG, Remember, resume=True, max_steps=250).curves["Remember"][REWARD]
    assert curve.steps.tolist() == [50, 100, 150, 200, 250]


def test_a_callback_must_be_a_function():
    with pytest.raises(PlaysmithError, match=r"function of \(step, stats\), not a list"):
        train(CONFIG, Remember, callback=[print])


def test_a_notebook_trains_twice_with_one_bar_each_time():
    manager = pytest.importorskip("jupyter_client.manager", reason="it needs ipykernel")
    cell = f"""import sys; sys.path.append({str(TESTS)!r})
import dry_runs, gym_games
dry_runs.dry_run({CONFIG}, gym_games.Remember, progress=True, force=True);"""
    with manager.run_kernel(startup_timeout=300) as kernel:
        for _ in range(2):
            seen = []
            reply = kernel.execute_interactive(cell, output_hook=seen.append, timeout=300)
            assert reply["content"]["status"] == "ok", reply["content"]
            shown = [each for each in seen if each["msg_type"].endswith("display_data")]
            assert [each["msg_type"] for each in shown].count("display_data") == 1
            assert "200/200" in shown[-1]["content"]["data"]["text/html"]
            printed = "".join(each["content"].get("text", "") for each in seen)
            assert (printed.count("Remember. Step: "), "\x1b" in printed) == (4, False)
