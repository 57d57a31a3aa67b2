"""The JSON Schema accepts the configs that Playsmith does, and refuses the same mistakes."""

import json
import re
from pathlib import Path

import pytest
from code_blocks import code_in
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from playsmith import PlaysmithError
from playsmith.config import PRESETS, load_config
from playsmith.config.json_schema import schema_text
from playsmith.config.yaml_file import read_document
from playsmith.settings.algorithm_table import ALGORITHMS

DOCS = Path(__file__).resolve().parents[2] / "docs"
SCHEMA = json.loads(schema_text())


def problems(config):
    return [each.message for each in Draft7Validator(SCHEMA).iter_errors(config)]


def parse(text):
    return YAML(typ="safe", pure=True).load(text)


def test_the_published_schema_is_current(cli):
    Draft7Validator.check_schema(SCHEMA)
    published = (DOCS / "config.schema.json").read_text()
    assert cli("check", "--schema") == (0, published, ""), "run python docs/settings.py"


def test_an_algorithm_s_keys_have_their_meaning_default_and_limits():
    for name in ALGORITHMS:
        assert all(key["description"] for key in SCHEMA["definitions"][name]["properties"].values())
    batch = SCHEMA["definitions"]["sac"]["properties"]["batch_size"]
    assert (batch["default"], batch["minimum"]) == (128, 1)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_passes_and_so_does_the_config_that_its_run_saves(name):
    assert problems(parse(PRESETS[name].read_text())) == []
    assert problems(json.loads(json.dumps(load_config(name).to_json()))) == []


def test_the_manual_s_samples_pass():
    samples = [code for _, code in code_in("yaml")]
    assert samples
    assert [each for each in samples if problems(parse(each))] == []


def test_the_corpus_passes(shared):
    paths = (shared / "corpus/configs").glob("*.yaml")
    current = [path for path in paths if not re.search("^legacy|merge_conflict", path.name)]
    assert len(current) > 40
    found = {path.name: problems(read_document(path).data) for path in current}
    assert {name: each for name, each in found.items() if each} == {}


SAC_BY_DEFAULT = "default_settings: {trainer_type: sac}\nbehaviors: {A: {hyperparameters: {%s}}}"
SAMPLER = "environment_parameters: {a: {sampler_type: gaussian, sampler_parameters: {%s}}}"
LESSONS = "environment_parameters: {a: {curriculum: [{value: 1, %s}]}}"


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("%s: {A: }", "behaviors", "behaviours"),
        ("behaviors: {A: {%s}}", "max_steps: 5e6", "max_step: 5"),
        ("behaviors: {A: {max_steps: %s}}", "", "0"),
        ("behaviors: {A: {max_steps: %s}}", "1", "1.5"),
        ("behaviors: {A: {trainer_type: %s}}", "poca", "pop"),
        ("behaviors: {A: {hyperparameters: {%s: 0.1}}}", "epsilon", "tau"),
        ("behaviors: {A: {trainer_type: dqn, hyperparameters: {%s: 1}}}", "n_step", "beta"),
        ("default_settings: {hyperparameters: {%s: 0.1}}", "beta", "tau"),
        ("default_settings: {hyperparameters: {learning_rate: %s}}", "1e-9", "0"),
        ("default_settings: {hyperparameters: {beta_schedule: %s}}", "linear", "cosine"),
        (SAC_BY_DEFAULT, "tau: 1", "beta: 1"),
        (SAC_BY_DEFAULT, "tau: 1", "tau: 2"),
        (SAC_BY_DEFAULT.replace("A: {", "A: {trainer_type: ppo, "), "beta: 1", "tau: 1"),
        ("default_settings: {network_settings: {memory: {memory_size: %s}}}", "8", "7"),
        ("default_settings: {reward_signals: {rnd: {}, extrinsic: %s}}", "false", "true"),
        ("default_settings: {reward_signals: {%s: {gamma: 0.5}}}", "rnd", "rdn"),
        ("env_settings: {env_args: %s}", "[-a, 1]", "[{a: 1}]"),
        ("engine_settings: {no_graphics: %s}", "true", "maybe"),
        ("environment_parameters: {a: %s}", "0.5", "high"),
        (SAMPLER, "mean: 1", "min_value: 1"),
        (LESSONS, "completion_criteria: {measure: reward}", "completion_criteria: {measure: x}"),
        ("sweep: {max_steps: {min: 1, %s: 2}}", "max", "most"),
    ],
)
def test_the_schema_and_playsmith_agree_on_a_mistake(template, right, wrong):
    assert problems(parse(template % right)) == []
    load_config(parse(template % right))
    assert problems(parse(template % wrong))
    with pytest.raises(PlaysmithError):
        load_config(parse(template % wrong))
