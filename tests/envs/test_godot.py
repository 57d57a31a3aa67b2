"""Godot games: the plugin's messages, the stand-in in its own process, and the exported model."""

import json
import socket
import threading
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest
from dry_runs import dry_run, stand_in_learners
from godot_stand_in import Couriers, make_game, mean_reward, model_player, serve
from helpers import RUN, files_in, make_settings, saved_trainer, train
from stand_in import free_port
from tiny_games import tiny_config

import playsmith
from playsmith import PlaysmithError
from playsmith.algorithms.factory import make_algorithm
from playsmith.envs.godot.connection import BadMessageError, Connection
from playsmith.envs.godot.protocol import GodotProtocol
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.evaluation.model_source import ModelSource
from playsmith.evaluation.players import play
from playsmith.export.godot import godot_model
from playsmith.export.policy import policy_model
from playsmith.runtime.graph import OnnxGraph
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.steps import Actions

NAME = "shared_policy"
VECTOR = {"obs": {"size": [2], "space": "box"}}
MOVE = {"move": {"size": 1, "action_type": "continuous"}}


def protocol(sensors=VECTOR, actions=MOVE, **settings):
    """For one agent of an old plugin, which gives its spaces once and names no policies."""
    info = {"n_agents": 1, "observation_space": sensors, "action_space": actions}
    return GodotProtocol({"type": "env_info"} | info, EnvSettings(**settings))


def step(game, seen, kind="step", **more):
    message = {"type": kind, "obs": [seen], "reward": [0.5], "done": [False]} | more
    steps, lost = game.read(message, kind)
    return steps[NAME], lost


def random_play(count, launch=None, copies=1, **options):
    """So many steps after the reset's, and what the game wrote down."""
    source = make_game("game", trace=Path("trace").absolute(), **options)
    with open_environment(source, copies, launch=launch) as game:
        steps = list(
            islice(play(game, ModelSource("random").players(game, 0, False), 7), count + 1)
        )
    return steps, [json.loads(line) for line in Path("trace").read_text().splitlines()]


def config(steps=96, trainer=None, **env):
    return tiny_config(steps, trainer=trainer or {}) | {"env_settings": env}


def test_every_choice_of_a_larger_discrete_action_reaches_the_game():
    """godot_rl_agents, pull request 117."""
    _, (_, *told) = random_play(10, doors=5)
    actions = [action for each in told for action in each["action"]]
    assert {action["door"] for action in actions} == {0, 1, 2, 3, 4}
    assert {action["jump"] for action in actions} == {0, 1}
    assert {tuple(action) for action in actions} == {("move", "jump", "effort", "door")}


@pytest.mark.parametrize("info", [0, 1])
def test_the_observation_after_a_reset_is_not_taken_for_the_last_one(info):
    """godot_rl_agents_plugin, pull request 64. Episodes end 4 frames into an action's 8."""
    steps, (_, *told) = random_play(12, frames=20, agents=2, info=info, action_repeat=8)
    endings = 0
    for before, now, truth in zip(steps, steps[1:], told, strict=False):
        decisions, terminals = now[NAME]
        assert terminals.agent.tolist() == list(map(int, truth["endings"]))
        for row, agent in enumerate(terminals.agent):
            last, ending = terminals.observations[0][row], truth["endings"][str(agent)]
            true = ending["terminal_observation"]["obs"]
            expected = true if info else before[NAME].decisions.observations[0][agent]
            np.testing.assert_array_equal(last, np.float32(expected))
            assert (last != decisions.observations[0][agent]).any()
            assert terminals.truncated[row] == bool(info)
            assert terminals.reward[row] != 0 == decisions.reward[agent]
            endings += 1
    assert endings == 8


@pytest.mark.parametrize(
    ("trainer", "kinds", "width"),
    [("ppo", "cdcd", 2 * 2 + 3 + 2 * 4 + 5), ("sac", "cc", 2 + 3), ("dqn", "dd", 2 + 3)],
)
def test_the_exported_output_follows_the_declared_order(trainer, kinds, width):
    """godot_rl_agents, issue 234. The names are in reverse alphabetical order."""
    space = {
        name: {"size": size, "action_type": "discrete" if kind == "d" else "continuous"}
        for name, size, kind in zip(
            ("move", "jump", "fire", "aim"), (2, 3, 4, 5), kinds, strict=False
        )
    }
    # These names are also those of the usual inputs, the other way round.
    sensors = {"obs_1": {"size": [2], "space": "box"}, "obs_0": {"size": [3], "space": "box"}}
    game, rng = protocol(sensors, space), np.random.default_rng(0)
    settings = make_settings(tiny_config(1, trainer={"trainer_type": trainer}))
    algorithm = make_algorithm(NAME, game.specs[NAME], settings)
    state = {k: rng.normal(0, 0.2, v.shape).astype("f4") for k, v in algorithm.init(rng).items()}
    model = godot_model(algorithm, state, {})
    onnx.checker.check_model(model, full_check=True)
    assert (model.opset_import[0].version, model.ir_version) == (17, 8)  # ONNX Runtime 1.15's
    assert model.graph.output[0].type.tensor_type.shape.dim[1].dim_value == width
    onnx.save(model, "godot.onnx")
    decide = model_player("godot.onnx", space)
    usual = OnnxGraph(policy_model(NAME, algorithm, state, {}).SerializeToString())
    for _ in range(20):
        first, second = (rng.normal(0, 5, (1, size)).astype("f4") for size in (2, 3))
        mask = np.ones((1, algorithm.spec.actions.choices), "f4")
        best = usual({"obs_0": first, "obs_1": second, "action_masks": mask})
        parts = (best.get(f"deterministic_{kind}_actions") for kind in ("continuous", "discrete"))
        actions = Actions.of(*parts, 1, algorithm.spec.actions)
        (sent,) = game.action_message({NAME: actions})["action"]
        read = decide({"obs_1": first[0], "obs_0": second[0]})
        assert list(sent) == list(read) == list(space)
        for name in space:
            np.testing.assert_allclose(read[name], sent[name], atol=1e-6)


def test_a_run_learns_and_its_godot_model_scores_what_eval_does(cli):
    game = make_game("a game")
    train(tiny_config(30_000, batch_size=128, buffer_size=1024, learning_rate=0.01), game)
    _, out, _ = cli("eval", RUN, "--deterministic", "--episodes", 64, "--seed", 5, "--json")
    player = model_player(RUN / "godot" / f"{NAME}.onnx", Couriers().action_space)
    score = mean_reward(player, 64, env_seed=5)
    assert score == pytest.approx(json.loads(out)[NAME]["mean_reward"], abs=1e-4)
    assert score > 0.5  # random play gets -1.3


@pytest.mark.parametrize(
    ("info", "setting", "truncated"),
    [
        ({}, False, False),
        ({}, True, True),
        ({"TimeLimit.truncated": True}, False, True),
        ({"TimeLimit.truncated": False}, True, False),
        ({"terminal_observation": {"obs": [3, 4]}}, True, False),
    ],
)
def test_done_is_a_true_ending_unless_the_game_or_a_setting_says_otherwise(
    info, setting, truncated
):
    game = protocol(endings_are_timeouts=setting)
    step(game, {"obs": [3, 4]})
    (_, terminals), _ = step(game, {"obs": [0, 0]}, done=[True], info=[info])
    assert terminals.truncated.tolist() == [truncated]
    assert terminals.observations[0].tolist() == [[3, 4]]


def test_a_done_that_a_reset_leaves_behind_is_no_episode():
    game = protocol()
    step(game, {"obs": [1, 2]}, "reset")
    (decisions, terminals), lost = step(game, {"obs": [3, 4]}, done=[True])
    assert (len(terminals.agent), lost[NAME].tolist(), decisions.reward.tolist()) == (0, [0], [0])


@pytest.mark.parametrize("size", [[3, 5, 6], [5, 6, 3], [3.0, 5.0, 6.0]])
def test_images_have_a_pixel_s_channels_together_and_categories_are_one_hot(size):
    picture = np.random.default_rng(0).integers(256, size=(5, 6, 3), dtype=np.uint8)
    sensors = {"eye_2d": {"size": size, "space": "box"}, "kind": {"size": 3, "space": "discrete"}}
    for order, data in ("auto", picture), ("chw", picture.transpose(2, 0, 1)):
        game = protocol(sensors, image_order=order)
        (decisions, _), _ = step(game, {"kind": 2, "eye_2d": data.tobytes().hex()})
        np.testing.assert_array_equal(decisions.observations[0][0], picture.transpose(2, 0, 1))
        assert decisions.observations[1].tolist() == [[0, 0, 1]]
    with pytest.raises(BadMessageError, match="'kind' is not the discrete of size 3"):
        step(game, {"kind": 3, "eye_2d": data.tobytes().hex()})


def test_several_processes_and_policies_get_their_own_flags_and_agents():
    env = EnvSettings(action_repeat=2, env_args=("--level=a b",))
    launch = Launch(env, EngineSettings(time_scale=4, no_graphics=True))
    steps, told = random_play(1, launch, 2, agents=3, policies="red,blue")
    agents = {name: each.decisions.agent.tolist() for name, each in steps[1].items()}
    assert agents == {"red": [0, 4, 1, 5], "blue": [2, 3]}
    first, second = (set(each["flags"]) for each in told if "flags" in each)
    assert {"--speedup=4", "--action_repeat=2", "--headless", "--level=a b"} < first & second
    assert {flag for flag in first ^ second if "port" not in flag} == {
        "--env_seed=7",
        "--env_seed=8",
    }


@pytest.mark.parametrize(
    ("options", "network", "lack"),
    [
        ({"camera": 4}, {"vis_encode_type": "fully_connected"}, "images"),
        ({}, {"memory": {"memory_size": 4, "sequence_length": 2}}, "memory"),
    ],
)
def test_what_the_plugin_s_runner_lacks_is_said_as_training_starts(options, network, lack, caplog):
    dry_run(config(16, {"network_settings": network}), make_game("game", **options))
    assert f"needs {lack}, which the Godot plugin's ONNX runner lacks" in caplog.text
    assert not (RUN / "godot").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("die", "ended with exit status 3"),
        ("hang", "did not answer for"),
        ("garbage", "it is not JSON"),
        ("huge", "announces 4,294,967,295 bytes, and the limit is 128 MiB"),
    ],
)
def test_a_failing_game_gets_a_message_and_the_run_is_saved(fault, message, monkeypatch):
    receive = Connection.receive
    if fault == "hang":  # a short timeout_wait would also hurry the start
        monkeypatch.setattr(Connection, "receive", lambda self, _: receive(self, 2))
    with pytest.raises(PlaysmithError, match=f"{message}.*Player-0.log"):
        dry_run(config(max_lifetime_restarts=0), make_game("game", fault=fault))
    assert saved_trainer(RUN)["step"] == 32
    assert (RUN / "godot" / f"{NAME}.onnx").is_file()
    assert "--port=" in (RUN / "run_logs/Player-0.log").read_text()
    assert not [x for x in psutil.Process().children(True) if str(Path.cwd()) in str(x.cmdline())]


def test_a_crash_in_eval_names_no_flag_that_eval_lacks(cli):
    status, _, err = cli("eval", "random", "--env", make_game("game", fault="die"))
    assert status == 2
    assert "ended with exit status 3. Add --debug" in err


def test_a_game_that_dies_is_restarted_with_another_seed(caplog):
    steps, told = random_play(4, fault="die")
    assert "ended with exit status 3, and is being restarted" in caplog.text
    assert len(steps) == 5
    seeds = [flag for each in told for flag in each.get("flags", ()) if "env_seed" in flag]
    assert seeds == ["--env_seed=7", "--env_seed=100010"]


def test_the_editor_is_waited_for_on_loopback_and_stopping_it_ends_the_run(cli, monkeypatch):
    port, addresses, listen = free_port(), [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda at: addresses.append(at) or listen(at))
    editor = threading.Thread(target=serve, args=[[f"--port={port}", "--fault=stop", "--at=4"]])
    editor.start()
    Path("c.yaml").write_text(json.dumps(config()))
    with stand_in_learners():
        status, out, errors = cli("train", "c.yaml", "--env", "godot:", "--base-port", port)
    editor.join()
    assert (status, addresses) == (0, [("127.0.0.1", port)])
    assert "Press Play in the Godot editor" in out + errors
    assert saved_trainer(RUN)["step"] == 48


def test_closing_the_game_s_window_ends_watching_and_recording_but_a_crash_is_an_error(cli):
    closed = make_game("closed", fault="stop")
    assert cli("watch", "random", "--env", closed)[::2] == (0, "")
    assert cli("record", "random", "--env", closed, "--out", "a.demo")[0] == 0
    status, _, errors = cli("watch", "random", "--env", make_game("crashes", fault="die"))
    assert (status, "ended with exit status 3" in errors) == (2, True)


def test_a_sweep_refuses_the_editor(cli):
    Path("c.yaml").write_text(json.dumps(config() | {"sweep": {"time_horizon": [8]}}))
    status, _, errors = cli("sweep", "c.yaml", "--env", "godot:")
    assert (status, "cannot use an editor" in errors, Path("results").exists()) == (2, True, False)


def test_predict_takes_and_gives_what_the_game_s_controller_does():
    train(config(16), make_game("game"))
    policy, game = playsmith.load(RUN), Couriers()
    decide = model_player(RUN / "godot" / f"{NAME}.onnx", game.action_space)
    for seen in game.observe():
        action, _ = policy.predict(seen, deterministic=True)
        assert list(action) == list(game.action_space)
        for name, values in decide(seen).items():
            np.testing.assert_allclose(action[name], values, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("godot:nowhere", "no exported Godot game for this system at nowhere"),
        ("godot: --num-envs 2", "The Godot editor is one game"),
        ("godot: --workers 1", "neither an editor"),
        ("godot: --timeout-wait 0.1 --base-port {}", "Press Play after the trainer has started"),
        ("godot:quits", "ended with exit status 1 before its first step"),
    ],
)
def test_a_game_that_cannot_be_opened_is_explained(arguments, message, cli):
    Path("quits.x86_64").write_text("#!/bin/sh\nexit 1\n")
    Path("quits.x86_64").chmod(0o755)
    status, _, errors = cli("train", "--env", *arguments.format(free_port()).split())
    assert status == 2
    assert message in errors
    assert {path.name for path in files_in("results")} <= {"Player-0.log", ".ppo.lock"}


def test_agents_that_share_a_policy_must_be_alike():
    spaces = {"observation_space": [VECTOR] * 2, "action_space": [MOVE, {"other": MOVE["move"]}]}
    with pytest.raises(BadMessageError, match="agents 0 and 1 both have the policy name"):
        GodotProtocol({"type": "env_info", "n_agents": 2} | spaces, EnvSettings())


def changed(tree):
    """Copies of some JSON, each with one value replaced by a wrong one, or left out."""
    yield from (None, "(1, 2)", -1, 10**400, [2**20] * 4, [], [[1], 2], {"a": 1})
    if isinstance(tree, dict):
        for key in tree:
            yield {other: tree[other] for other in tree if other != key}
            yield from (tree | {key: each} for each in changed(tree[key]))
    if isinstance(tree, list):
        for at in range(len(tree)):
            yield from ([*tree[:at], each, *tree[at + 1 :]] for each in changed(tree[at]))


def test_any_wrong_value_in_a_message_is_refused_or_gives_steps_that_fit():
    sensors = VECTOR | {"eye_2d": {"size": [1, 1, 2], "space": "box"}}
    seen = {"obs": [1, 2], "eye_2d": "00ff"}
    info = {"observation_space": [sensors], "action_space": [MOVE], "agent_policy_names": [NAME]}
    ending = {"reward": [1], "done": [True], "info": [{"terminal_observation": seen}]}
    first, last = (
        {"type": "env_info", "n_agents": 1} | info,
        {"type": "step", "obs": [seen]} | ending,
    )
    refused = 0
    for hello, message in [(x, last) for x in changed(first)] + [(first, x) for x in changed(last)]:
        try:
            game = GodotProtocol(hello, EnvSettings())
            game.read({"type": "step", "obs": [seen], "reward": [0], "done": [False]}, "step")
            ((name, steps),) = game.read(message, "step")[0].items()
        except BadMessageError:
            refused += 1
            continue
        shapes = [each.shape[1:] for each in steps.decisions.observations]
        assert shapes == list(game.specs[name].observation_shapes.values())
    assert refused > 200
