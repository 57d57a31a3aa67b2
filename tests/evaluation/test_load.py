"""`playsmith.load`, `predict` and `playsmith.evaluate`."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import onnx
import pytest
from byte_games import Planes
from dry_runs import stand_in_learners
from gym_games import Nested, Remember
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from helpers import TESTS, python, train
from tiny_games import Game, Scripted, tiny_config

import playsmith
from playsmith import PlaysmithError, Sensor
from playsmith.envs.gym.space_json import space_from_json, space_to_json

V1 = TESTS / "fixtures/v1"
FLAT = {"vis_encode_type": "fully_connected"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Runs whose weights are shaken at random, so that each input shows in the actions."""
    folder, memory = tmp_path_factory.mktemp("runs"), {"memory_size": 8, "sequence_length": 2}
    games = {
        "nested": (Nested, FLAT),
        "memory": ("python:gym_games:Remember", {"memory": memory}),
        "academy": (academy, FLAT),
    }
    with stand_in_learners():
        for name, (game, network) in games.items():
            train(tiny_config(140, network=network), game, results_dir=folder, run_id=name)
    return folder


def academy(played=None):
    def see(agent):
        rng = agent.academy.rng
        eye, things = (
            rng.integers(256, size=(3, 2, 3), dtype="u1"),
            rng.random((rng.integers(5), 2)),
        )
        agent.seen = {"speed": rng.random(2), "eye": eye, "things": things.tolist()}
        return agent.seen

    def do(agent, action):
        (played if played is not None else []).append((agent.seen, action))

    sensors = {"speed": 2, "eye": Sensor.image(3, 2), "things": Sensor.entities(3, 2)}
    return Game(Scripted(see, do, observations=sensors, continuous_actions=2, max_steps=4))


def test_predict_gives_what_playsmith_gives_the_game_for_one_observation_or_a_batch(runs):
    policy, game = playsmith.load(runs / "nested"), Nested()
    playsmith.evaluate(runs / "nested", game, 8, deterministic=True)
    for seen, action in game.played:
        predicted, state = policy.predict(seen, deterministic=True)
        assert (data_equivalence(predicted, action), state) == (True, None)
        assert predicted in game.action_space
    seen, taken = zip(*game.played, strict=True)
    assert len({str(each["keys"]) for each in taken}) > 2
    space, actions = game.observation_space, batch_space(game.action_space, len(seen))
    batch = concatenate(space, seen, create_empty_array(space, len(seen)))
    predicted, _ = policy.predict(batch, deterministic=True)
    assert predicted in actions
    for row, action in zip(iterate(actions, predicted), taken, strict=True):
        np.testing.assert_allclose(row["turn"], action["turn"], atol=1e-4)
        assert str([row["keys"][0], int(row["keys"][1])]) == str(list(action["keys"]))


def test_an_academy_s_policy_takes_what_its_agent_observes(runs):
    policy, played = playsmith.load(runs / "academy"), []
    playsmith.evaluate(policy, lambda: academy(played), 5, deterministic=True)
    assert {len(seen["things"]) for seen, _ in played} == {0, 1, 2, 3, 4}
    for seen, action in played:
        for form in seen, tuple(seen.values()):
            (continuous, choice), _ = policy.predict(form, deterministic=True)
            np.testing.assert_allclose(continuous, action.continuous, atol=1e-6)
            assert [choice] == action.discrete.tolist()


def test_state_carries_the_memory_and_episode_start_clears_it_row_by_row(runs):
    policy, game = playsmith.load(runs / "memory/Remember.onnx"), Remember(length=9)
    scored = playsmith.evaluate(policy, game, 6, deterministic=True)["Remember"]["mean_reward"]
    again, state, total = Remember(length=9), None, 0
    (seen, info), start = again.reset(seed=0), True
    for _ in range(6 * 9):
        action, state = policy.predict(seen, state, [start], True, info["action_mask"])
        seen, reward, terminated, truncated, info = again.step(action)
        total += reward
        if start := terminated or truncated:
            seen, info = again.reset()
    assert (again.taken, total / 6) == (game.taken, pytest.approx(scored))

    batch = np.ones((2, 2))
    _, (first,) = policy.predict(batch)
    _, (second,) = policy.predict(batch, (given := first.copy(),), [True, False])
    assert [np.array_equal(*rows) for rows in zip(first, second, strict=True)] == [True, False]
    np.testing.assert_array_equal(given, first)


def test_samples_obey_masks_and_a_seed_repeats_them(runs):
    seen, masks = np.zeros((200, 2)), np.tile([[1, 1, 0], [0, 1, 1]], (100, 1))
    first, same, other = (
        playsmith.load(runs / "memory", seed=seed).predict(seen, action_masks=form)[0]
        for seed, form in [(1, masks), (1, masks.tolist()), (2, masks)]
    )
    assert (set(first[::2]), set(first[1::2])) == ({1, 2}, {2, 3})
    assert first.tolist() == same.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observation": [1, 2, 3]}, "shape (3,). This policy takes the shape (2,), or (n, 2)"),
        ({"observation": np.zeros((2, 1, 2))}, "takes the shape (2,)"),
        ({"observation": np.zeros((0, 2))}, "takes the shape (2,)"),
        ({"observation": (np.zeros(2), {})}, "not an array of numbers. This policy takes"),
        ({"observation": None}, "not an array of numbers"),
        ({"observation": [0, np.nan]}, "NaN"),
        ({"action_masks": [1, 0]}, "must have the shape (3,)"),
        ({"action_masks": [0, 0, 0]}, "no choice"),
        ({"state": (np.zeros((2, 8)),)}, "with the shape (1, 8)"),
        ({"state": (np.zeros((1, 8)),), "episode_start": [1, 0]}, "must have the shape (1,)"),
    ],
)
def test_a_wrong_argument_names_the_right_one(runs, arguments, message):
    with pytest.raises(PlaysmithError, match=re.escape(message)):
        playsmith.load(runs / "memory").predict(**{"observation": [0, 0]} | arguments)


def test_a_wrong_part_of_an_observation_is_named(runs):
    policy, (seen, _) = playsmith.load(runs / "nested"), Nested().reset()
    for wrong, message in [
        (np.zeros(3), "observation.cell (), observation.eye (3, 2, 3)"),
        (seen | {"eye": np.zeros((3, 3, 2))}, "takes the shape (3, 2, 3)"),
        (seen | {"cell": 3}, "'observation.cell' is not within its space"),
        (seen | {"cell": [0]}, "different numbers of rows"),
    ]:
        with pytest.raises(PlaysmithError, match=re.escape(message)):
            policy.predict(wrong)


def test_what_is_not_one_policy_is_refused(runs):
    shutil.copytree(runs / "memory", "two")
    shutil.copy("two/Remember.onnx", "two/Other.onnx")
    Path("empty").mkdir()
    Path("text.onnx").write_text("version https://git-lfs")
    for call, message in [
        (lambda: playsmith.load("missing"), "not a run folder"),
        (lambda: playsmith.load("empty"), "holds no model"),
        (lambda: playsmith.load("text.onnx"), "not an ONNX model"),
        (lambda: playsmith.load("two"), "several behaviors.*Other.onnx"),
        (lambda: playsmith.load(runs / "memory", env=Nested()), "does not fit"),
        (lambda: playsmith.load(runs / "memory", env="gym:A"), "must be a Gymnasium environment"),
        (lambda: playsmith.evaluate(runs / "nested"), "does not name its game"),
        (lambda: playsmith.evaluate("random", Remember, 0), "episodes must be a whole number"),
        (lambda: playsmith.evaluate("random", Remember(), env_kwargs={"a": 1}), "no env_kwargs"),
    ]:
        with pytest.raises(PlaysmithError, match=message):
            call()


def test_evaluate_is_the_eval_command_and_a_loaded_policy_outlasts_its_file(runs, cli):
    run = shutil.copytree(runs / "memory", "run")
    printed = json.loads(cli("eval", run, "--episodes", 20, "--seed", 3, "--json")[1])
    policy = playsmith.load(run)
    assert playsmith.evaluate(run, episodes=20, seed=3) == printed
    Path("run/Remember.onnx").write_bytes(b"")
    assert playsmith.evaluate(policy, Remember(), 20, seed=3) == printed
    longer = playsmith.evaluate(policy, episodes=2, env_kwargs={"length": 5, "prize": 0})
    assert longer["Remember"] == {"episodes": 2, "mean_reward": 1.25, "std_reward": 0}


@pytest.mark.parametrize("model", ["results/planes", "bundle"])
def test_the_first_release_s_files_take_their_spaces_from_env(model, caplog):
    class Watched(Planes):
        def step(self, action):
            agreed.append(policy.predict(self.seen, deterministic=True)[0] == action)
            return super().step(action)

    agreed, policy = [], playsmith.load(V1 / "bytes" / model, env=Planes())
    playsmith.evaluate(V1 / "bytes" / model, Watched(), 20, deterministic=True)
    assert (agreed, "does not record" in caplog.text) == ([True] * 20, False)
    playsmith.load(V1 / "bytes" / model)
    assert "give playsmith.load that game as env" in caplog.text


def test_a_run_without_spaces_takes_those_of_the_game_that_it_names(monkeypatch, caplog):
    with monkeypatch.context() as patch, stand_in_learners():
        patch.setattr("playsmith.envs.gym.spaces.space_to_json", lambda: None)
        run = train(tiny_config(140), "gym:Pendulum-v1").folder
    actions, _ = playsmith.load(run, seed=0).predict(np.ones((100, 3)))
    assert (1 < np.abs(actions).max() <= 2, caplog.text) == (True, "")


def test_loading_predicting_and_evaluating_import_no_jax(runs):
    code = f"""import playsmith, sys
playsmith.load({str(V1 / "bundle")!r}).predict([0, 0])
playsmith.evaluate(playsmith.load({str(runs / "memory")!r}), episodes=1)
print("jax" in sys.modules)"""
    out, err = python("-c", code).communicate()
    assert out == "False\n", err


@pytest.mark.parametrize(
    "space",
    [
        Nested().observation_space,
        Nested().action_space,
        gymnasium.make("CartPole-v1").observation_space,
        spaces.Dict({2: spaces.Box(-(2**62) - 1, 2**62 + 1, (), np.int64), 1: spaces.Discrete(2)}),
        spaces.MultiDiscrete([[2, 3], [4, 5]], np.int8),
        spaces.Box(0, 1, (2,), bool),
    ],
    ids=lambda _: "",
)
def test_a_space_comes_back_from_strict_json(space):
    back = space_from_json(json.loads(json.dumps(space_to_json(space), allow_nan=False)), 18)
    assert (back, repr(back)) == (space, repr(space))


def test_an_old_ml_agents_model_takes_its_branches_and_sensors_from_env(shared, caplog):
    path, seen = shared / "corpus/models/FoodCollector.onnx", np.linspace(0, 1, 53)
    (moves, _), _ = playsmith.load(path).predict(seen, deterministic=True)
    assert "taken as one branch" in caplog.text
    env = SimpleNamespace(
        observation_space=spaces.Tuple([spaces.Box(0, 1, (50,)), spaces.Box(0, 1, (3,))]),
        action_space=spaces.Tuple([spaces.Box(-1, 1, (3,)), spaces.MultiDiscrete([1, 1])]),
    )
    policy, parts = playsmith.load(path, env=env), (seen[:50], seen[50:])
    assert policy.predict(parts)[0] in env.action_space
    action, _ = policy.predict(parts, deterministic=True)
    assert (action[0].tolist(), action[1].tolist()) == (moves.tolist(), [0, 0])


def test_a_bundle_in_one_file_predicts_as_its_folder_does(cli):
    cli("bundle", "--from", V1 / "bundle", "--out", "one.playsmith")
    seen = np.random.default_rng(0).normal(size=(20, 2))
    one, folder = (
        playsmith.load(x, seed=1).predict(seen) for x in ("one.playsmith", V1 / "bundle")
    )
    assert data_equivalence(one, folder)


def box(**changed):
    return {"kind": "box", "low": [0], "high": [1], "shape": [2], "dtype": "float32"} | changed


def action_parts(*sizes):
    parts = [{"name": str(size), "size": size, "discrete": False} for size in sizes]
    return {"spaces": None, "actions": {"continuous": 0, "branches": [3], "parts": parts}}


@pytest.mark.parametrize(
    "change",
    [
        {"observation": box(shape=[2**20, 2**20])},
        {"observation": box(shape=["a", 2**50])},
        {"observation": box(dtype="int8", high=[999])},
        {"observation": box(dtype="U99")},
        {"observation": {"kind": "discrete", "n": 2**70, "start": 0}},
        {"action": {"kind": "multi_binary", "n": 2**40}},
        {"action": {"kind": "multi_discrete", "nvec": [], "start": [], "dtype": "int64"}},
        {"observations": [{"name": "a", "shape": [2**40]}], "spaces": None},
        action_parts(2**40),
        action_parts(2**40, -(2**40)),
    ],
    ids=lambda _: "",
)
def test_a_model_that_misstates_its_spaces_is_refused_before_they_are_made(runs, change):
    model = onnx.load(runs / "memory/Remember.onnx")
    (entry,) = (each for each in model.metadata_props if each.key == "playsmith")
    about = json.loads(entry.value)
    (about["spec"] if "spaces" in change else about["spec"]["spaces"]).update(change)
    entry.value = json.dumps(about)
    onnx.save(model, "changed.onnx")
    with pytest.raises(PlaysmithError, match=r"changed\.onnx is .*(damaged|not a policy)"):
        playsmith.load("changed.onnx")
