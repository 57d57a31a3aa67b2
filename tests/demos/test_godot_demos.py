"""The JSON demonstrations of the Godot RL Agents plugin."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from dry_runs import dry_run
from godot_stand_in import Couriers, make_game, mean_reward, model_player
from godot_stand_in import demonstrations as scripted
from helpers import make_spec
from tiny_games import tiny_config

from playsmith import PlaysmithError
from playsmith.demos.transitions import demonstrations, read_recordings
from playsmith.spec import ActionPart, ActionSpec

PARTS = ActionPart("jump", 2, True), ActionPart("move", 1, False), ActionPart("door", 3, True)
SPEC = replace(make_spec([1]), actions=ActionSpec.of_parts(PARTS))
EPISODES = [
    [[[1], [2], [9]], [[1, 0.5, 2], [-1, -0.5, 0]]],
    [[[7]], []],
    [[[3], [9]], [[0, 0.25, 1]]],
]


def write(episodes, encoding="utf-8"):
    Path("play.json").write_text(json.dumps(episodes) + "\n", encoding)
    return "play.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_actions_are_split_as_declared_and_no_observation_is_from_after_a_reset(encoding):
    write(EPISODES, encoding)
    rollout = demonstrations(read_recordings("."), "Test", SPEC)
    rows, acted = rollout.columns, rollout.has_next
    assert rows["obs_0"][:, 0].tolist() == [1, 2, 2, 3, 3]
    assert rows["terminated"].tolist() == (~acted).tolist() == [False, False, True, False, True]
    assert rows["continuous"][acted, 0].tolist() == [0.5, -0.5, 0.25]
    assert rows["discrete"][acted].tolist() == [[1, 2], [0, 0], [0, 1]]


def test_actions_that_the_game_lacks_are_left_out_or_refused(caplog):
    path = write([[[[1], [2], [3], [4]], [[0, 0, 1], [0, 0, 3], [0, 0, 0.5]]]])
    assert demonstrations(read_recordings(path), "Test", SPEC).has_next.sum() == 1
    assert "get_action()" in caplog.text
    with pytest.raises(PlaysmithError, match=r"has 2 values.*jump, move, door in that order"):
        demonstrations(read_recordings(write([[[[1], [2]], [[0, 0]]]])), "Test", SPEC)


def test_inspect_says_only_what_the_file_holds(cli):
    facts = json.loads(cli("inspect", write(EPISODES), "--json")[1])
    assert (facts["episodes"], facts["transitions"], facts["action_values"]) == (2, 3, 3)
    assert facts["reward_sum"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not JSON"),
        ("[[[[1], [2]], [[0", "is cut off"),
        pytest.param("[" * 100_000, "is not JSON", id="deep"),
        ("{}", "not a list of episodes"),
        ("[[[[1], [2]], [[0], [0]]]]", "one fewer"),
        ("[]", "holds no steps"),
        ('[[[["(1, 2)"], [2]], [[0]]]]', "no Vector2"),
        ("[[[[1], [1], [2]], [[0], [0, 1]]]]", "Not every action"),
        ("[[[[1], [2]], [[]]]]", "Not every action"),
        ("[[[[1], [2]], [[0.5, 1]]]]", "value 1 is always a whole number. Add --env"),
    ],
)
def test_a_file_that_cannot_be_cloned_is_explained(text, message, cli):
    Path("play.json").write_text(text)
    status, _, errors = cli("clone", "play.json", "--out", "copy")
    assert (status, Path("copy").exists()) == (2, False)
    assert message in errors


def test_clone_asks_the_game_for_its_actions_and_leaves_a_model_for_the_plugin(cli):
    Path("c.yaml").write_text(json.dumps(tiny_config(1, learning_rate=0.01, batch_size=128)))
    game = make_game("game", policies="courier")
    arguments = "--config", "c.yaml", "--env", game, "--out", "copy"
    assert cli("clone", write(scripted(100)), *arguments)[0] == 0
    player = model_player("copy/godot/courier.onnx", Couriers().action_space)
    assert mean_reward(player, 64, env_seed=9) > 1.2  # the scripted courier gets 1.4


def test_gail_learns_from_the_recorded_actions():
    episodes = scripted(5)
    signals = {"gail": {"demo_path": write(episodes), "use_actions": True}}
    updates = dry_run(tiny_config(600, trainer={"reward_signals": signals}), make_game("game"))
    shown = updates["rewards"][0]
    seen, choices = shown["expert_obs_0"].reshape(-1, 7), shown["expert_discrete"].reshape(-1, 2)
    np.testing.assert_array_equal(choices, np.c_[seen[:, 2], seen[:, 3:].argmax(axis=1)])
