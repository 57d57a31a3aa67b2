"""ML-Agents' own configs and models."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import RUN, leaves, make_spec, make_steps, random_masks, signature, train
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.config.run_settings import CheckpointSettings
from playsmith.config.yaml_file import dump_yaml, read_document
from playsmith.export.policy_weights import without_noise
from playsmith.runner.behavior import Behavior
from playsmith.runner.warm_start import initialize
from playsmith.runtime.policy import OnnxPolicy
from playsmith.spec import ObservationSpec


def test_every_config_is_accepted_and_reads_back(shared, cli):
    paths = sorted((shared / "corpus/configs").glob("*.yaml"))
    assert len(paths) > 60
    for path in paths:
        status, out, err = cli("check", path, "--json")
        if "merge_conflict" in path.name:
            assert (status, "line 2: this is a merge conflict marker" in err) == (2, True)
            continue
        assert (status, "was converted" in err) == (0, path.name.startswith("legacy")), err
        Path("again.yaml").write_text(dump_yaml(resolved := json.loads(out)))
        assert load_config("again.yaml") == load_config(path)
        if path.name.startswith("results"):  # which ML-Agents wrote with every value resolved
            theirs = {k: v for k, v in leaves(read_document(path).data) if "framework" not in k}
            assert theirs.items() <= dict(leaves(resolved)).items()


def test_legacy_files_keep_their_meaning(shared):
    def read(name):
        return load_config(shared / f"corpus/configs/legacy_{name}.yaml")

    trainers = read("stock_trainer_config").behaviors
    assert trainers["Hallway"].network_settings.memory.memory_size == 128
    assert (trainers["3DBall"].network_settings.memory, trainers["3DBall"].time_horizon) == (
        None,
        1000,
    )
    assert trainers["Pyramids"].reward_signals.curiosity.network_settings.hidden_units == 256
    assert list(read("stock_gail_config").behaviors["PushBlock"].reward_signals.active) == ["gail"]
    humanoid = read("user_marathon").behaviors["DeepMindHumanoidBrain"]
    assert (humanoid.reward_signals.extrinsic.gamma, humanoid.max_steps) == (0.995, 2_000_000)
    lessons = read("stock_curricula_wall_jump").environment_parameters["small_wall_height"]
    assert [each.for_game for each in lessons] == [1.5, 2, 2.5, 4]
    assert lessons[1].completion_criteria.threshold == 0.3


def test_a_mistake_in_a_legacy_file_keeps_its_line():
    Path("old.yaml").write_text("default:\n  trainer: ppo\nBall:\n  beta: 1\n  batch_size: -1\n")
    with pytest.raises(PlaysmithError, match="line 5: batch_size must be at least 1"):
        load_config("old.yaml")


def test_a_key_that_mlagents_passes_over_is_a_warning(cli):
    Path("a.yaml").write_text("default_settings:\n  network_settings:\n    hiden_units: 9\n")
    status, _, err = cli("check", "a.yaml")
    assert (status, "line 3: unknown key 'hiden_units'. Did you mean 'hidden_units'?" in err) == (
        0,
        True,
    )


def test_keys_that_depend_on_others():
    sac = {
        "trainer_type": "sac",
        "hyperparameters": {"steps_per_update": 7},
        "self_play": {"save_steps": 3},
    }
    base = {
        "hyperparameters": {"beta": 1, "batch_size": 9},
        "even_checkpoints": True,
        "max_steps": 50,
    }
    gail = {"reward_signals": {"extrinsic": False, "gail": {"demo_path": ["a", "b"]}}}
    a, b = load_config(
        {"default_settings": base, "behaviors": {"A": sac, "B": gail}}
    ).behaviors.values()
    assert (a.hyperparameters.batch_size, a.hyperparameters.reward_signal_steps_per_update) == (
        9,
        7,
    )
    assert (a.self_play.team_change, a.checkpoint_interval) == (15, 10)
    assert (list(b.reward_signals.active), b.reward_signals.gail.demo_path) == (
        ["gail"],
        ("a", "b"),
    )
    both = {"checkpoint_settings": {"resume": True}}
    assert not load_config(both, initialize_from="x").checkpoint_settings.resume
    assert not load_config(
        both, initialize_from="x", load_model=True
    ).checkpoint_settings.initialize_from


def source_and_twin(path, sensors=None):
    """A model of ML-Agents, a spec that it plays, and settings with the same network."""
    policy = OnnxPolicy(path, without_noise(path), deterministic=True, rng=np.random.default_rng(0))
    actions = policy.spec.actions
    spec = make_spec(sensors or policy.spec.observations, actions.continuous, actions.branches)
    weights = {each.name: each.dims for each in onnx.load(path).graph.initializer}
    layers = [dims for name, dims in weights.items() if "seq_layers" in name and "weight" in name]
    network = {
        "normalize": any("running_mean" in name for name in weights),
        "num_layers": len(layers),
    }
    network["hidden_units"] = layers[-1][0] if layers else 16
    if size := policy.signature.memory_size:
        network["memory"] = {"memory_size": size, "sequence_length": 4}
    kind = "sac" if any("log_sigma.weight" in name for name in weights) else "ppo"
    config = tiny_config(1, network=network, trainer={"init_path": str(path), "trainer_type": kind})
    policy.require_fit("Test", spec)
    return policy, spec, load_config(config).default_settings


IMPORTED_MODELS = {
    "3DBall": None,
    "3DBallHard": (27, 18),
    "Basic": None,
    "FoodCollector": (49, 4),
    "Hallway": None,
    "PushBlock": None,
    "Pyramids": None,
    "unity_hybrid_recurrent": None,
    "user_airplane": None,
    "user_asteroids": None,
    "user_flappy": None,
    "user_npc_hybrid": None,
    "VisualFoodCollector": (ObservationSpec("eye", (3, 84, 84)), 1),
}


@pytest.mark.parametrize("name", IMPORTED_MODELS)
def test_an_imported_actor_acts_as_its_source(shared, name):
    source, spec, settings = source_and_twin(
        shared / f"corpus/models/{name}.onnx", IMPORTED_MODELS[name]
    )
    behavior, rng = Behavior("Test", spec, settings, 0), np.random.default_rng(0)
    initialize(behavior, CheckpointSettings())
    ours = OnnxPolicy(Path("ours"), behavior.export(), deterministic=True, rng=rng)
    for _ in range(20):
        masks = random_masks(rng, spec.actions, 5)
        seen = [[rng.normal(0, 0.5, s.shape) for s in spec.observations] for _ in masks]
        steps = make_steps(spec, [(n, seen[n], 0.0, masks[n]) for n in range(5)])
        expected, actual = source.decide(steps), ours.decide(steps)
        # ML-Agents leaves the tanh out of SAC's deterministic output.
        wanted = (
            np.tanh(expected.continuous) if settings.trainer_type == "sac" else expected.continuous
        )
        np.testing.assert_allclose(actual.continuous, wanted, atol=1e-5, rtol=0)
        assert (actual.discrete == expected.discrete).all()


def test_our_exports_match_the_signature_of_every_version_3_model(shared):
    checked = 0
    for path in sorted((shared / "corpus/models").glob("*.onnx")):
        policy = OnnxPolicy(path, deterministic=False, rng=np.random.default_rng(0))
        if policy.signature.version == 3:
            size = policy.signature.memory_size
            memory = {"memory": {"memory_size": size, "sequence_length": 4}} if size else {}
            settings = load_config(tiny_config(1, network=memory)).default_settings
            ours = signature(
                onnx.load_from_string(Behavior("Test", policy.spec, settings, 0).export())
            )
            for name, (kind, shape) in signature(onnx.load(path)).items():
                rows = len(shape) > 1  # exporters name the first axis in many ways
                assert (ours[name][0], ours[name][1][rows:]) == (kind, shape[rows:]), (path, name)
            checked += 1
    assert checked == 12


def test_models_with_images_and_entities_play(shared):
    image = ObservationSpec("eye", (3, 84, 84), pixels=True)
    for name, sensors in {
        "VisualFoodCollector": (image, 1),
        "GridWorldColab": None,
        "Sorter": None,
    }.items():
        path = shared / f"corpus/models/{name}.onnx"
        policy, spec, settings = source_and_twin(path, sensors)
        mask = np.arange(spec.actions.choices) % spec.actions.branches[0] == 1
        seen = [np.ones(each.shape, each.dtype) for each in spec.observations]
        assert (policy.decide(make_steps(spec, [(0, seen, 0.0, mask)])).discrete == 1).all()
        if refusal := {"GridWorldColab": "ML-Agents' own", "Sorter": "entity lists"}.get(name):
            with pytest.raises(PlaysmithError, match=refusal):
                initialize(Behavior("Test", spec, settings, 0), CheckpointSettings())


def balls():
    options = {"observations": 8, "continuous_actions": 2, "discrete_branches": [], "max_steps": 9}
    return Game(Scripted(lambda _: np.zeros(8), behavior="3DBall", **options))


def test_a_run_of_mlagents_can_be_scored_inspected_and_trained_on_from(shared, cli):
    Path("results/old/3DBall").mkdir(parents=True)
    shutil.copy(shared / "corpus/configs/results_3dball.yaml", "results/old/configuration.yaml")
    shutil.copy(shared / "corpus/models/3DBall.onnx", "results/old/3DBall/3DBall-500.onnx")
    Path("results/old/3DBall/checkpoint.pt").write_bytes(b"never opened")
    game = "python:test_mlagents_files:balls"
    assert "mean reward 9.000" in cli("eval", "results/old", "--env", game, "--deterministic")[1]
    described = json.loads(cli("inspect", "results/old/3DBall/3DBall-500.onnx", "--json")[1])
    assert (described["exported_by"], described["continuous_size"]) == ("ML-Agents", 2)

    with pytest.raises(PlaysmithError, match="add --initialize-from old"):
        train(None, game, run_id="old", resume=True)
    with pytest.raises(PlaysmithError, match=r"(?s)has +num_layers 2, hidden_units 128.*units 32"):
        train(tiny_config(5), game, initialize_from="old")
    network = {"hidden_units": 128, "num_layers": 2}
    with pytest.raises(PlaysmithError, match="trained with normalize: true"):
        train(tiny_config(5, network=network), game, initialize_from="old")
    config = tiny_config(
        5, network=network | {"normalize": True}, trainer={"init_path": "checkpoint.pt"}
    )
    train(config, game, initialize_from="old")
    steps, rng = (
        make_steps(make_spec((8,), 2, ()), [(0, [np.ones(8)], 0.0, None)]),
        np.random.default_rng(0),
    )
    ours, theirs = (
        OnnxPolicy(path, deterministic=True, rng=rng).decide(steps).continuous
        for path in (RUN / "3DBall.onnx", shared / "corpus/models/3DBall.onnx")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
