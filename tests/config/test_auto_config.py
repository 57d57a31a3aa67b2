"""A block with `trainer_type: auto`: what counts as given, what is refused, and what wins."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from helpers import SENSES, leaves, make_spec
from jsonschema import Draft7Validator

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.config.auto import CANDIDATES, with_given
from playsmith.config.json_schema import schema_text
from playsmith.config.recipe import Facts, choose
from playsmith.config.run_settings import AutoSettings
from playsmith.spec import ObservationSpec

AUTO = {"trainer_type": "auto"}
SCHEMA = Draft7Validator(json.loads(schema_text()))
MEMORY = {"network_settings": {"memory": {"sequence_length": 600}}}


def read(**block):
    return load_config({"default_settings": AUTO | block}).default_settings


def test_only_the_keys_that_are_set_are_given_and_they_are_checked():
    assert load_config("auto").default_settings.given == AUTO
    block = {"max_steps": "5e3", "threaded": None, "reward_signals": {}, "hyperparameters": {}}
    assert read(**block).given == AUTO | {"max_steps": 5000}
    assert load_config("auto", max_steps=7, deterministic=True).default_settings.given == AUTO | {
        "max_steps": 7,
        "network_settings": {"deterministic": True},
    }


@pytest.mark.parametrize(
    ("block", "algorithms"),
    [
        ({}, CANDIDATES),
        ({"hyperparameters": {"learning_rate": 0.1, "beta": None}}, CANDIDATES),
        ({"hyperparameters": {"beta": 0.1}}, ("ppo", "poca")),
        ({"hyperparameters": {"shared_critic": True}}, ("ppo",)),
        ({"hyperparameters": {"tau": 0.1}}, ("sac", "dqn")),
        ({"hyperparameters": {"double_q": False}}, ("dqn",)),
        ({"hyperparameters": {"tau": 0.1}, "reward_signals": {"rnd": None}}, ("sac",)),
        ({"time_horizon": 9}, ("ppo", "poca")),
        ({"time_horizon": 9, "hyperparameters": {"init_entcoef": 0.1}}, ("sac",)),
    ],
)
def test_a_key_rules_out_the_algorithms_that_lack_it(block, algorithms):
    assert read(**block).algorithms == algorithms


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("hyperparameters: {beta: 0.1, tau: 0.1}", "tau needs sac or dqn, but beta needs ppo or"),
        ("hyperparameters: {tau: 1, double_q: true, init_entcoef: 1}", "init_entcoef.*double_q"),
        ("hyperparameters: {double_q: true}, reward_signals: {rnd: {}}", "rnd needs.*double_q"),
        ("hyperparameters: {batch_size: 64, buffer_size: 32}", "buffer_size .32.*batch_size .64"),
        ("hyperparameters: {buffer_size: 8}, network_settings: {memory: {}}", "sequence_length"),
        ("hyperparameters: {batch_size: 8}, network_settings: {memory: {}}", "than batch_size"),
        ("hyperparameters: {max_drift: 0.5}", "max_drift is a setting of bundles"),
        ("hyperparameters: {learning_rat: 0.5}", "Did you mean 'learning_rate'"),
        ("hyperparameters: {tau: 2}", "tau must be at most 1"),
        ("behavioral_cloning: {}", "needs a demo_path"),
    ],
)
def test_a_contradiction_or_mistake_is_refused_by_name_and_line(block, message):
    Path("a.yaml").write_text(f"behaviors:\n  A: {{trainer_type: auto, {block}}}")
    with pytest.raises(PlaysmithError, match=f"a.yaml.*2.*{message}"):
        load_config("a.yaml")


@pytest.mark.parametrize("defaults", [AUTO, {"max_steps": 9}])
def test_default_settings_list_no_reward_signal_for_auto_unless_the_behavior_does(defaults):
    curious = {"reward_signals": {"curiosity": {}}}
    config = {"default_settings": defaults, "behaviors": {"A": AUTO, "B": AUTO | curious}}
    silent, listing = load_config(config).behaviors.values()
    assert silent.given == defaults | AUTO
    assert listing.given["reward_signals"] == {"extrinsic": {}, "curiosity": {}}


def test_a_behavior_that_names_its_algorithm_is_as_if_auto_were_not_there():
    own = {"trainer_type": "ppo", "hyperparameters": {"learning_rate_schedule": "constant"}}
    beside = load_config({"default_settings": AUTO, "behaviors": {"A": own}}).behaviors["A"]
    assert beside == load_config({"behaviors": {"A": own}}).behaviors["A"]
    assert not isinstance(load_config(None).default_settings, AutoSettings)


BLOCKS = [
    {},
    {"hyperparameters": {"learning_rate": 0.5}, "evaluation": {}},
    {"reward_signals": {"extrinsic": False, "curiosity": {"strength": 0.1}}},
    {"reward_signals": {"extrinsic": {"gamma": 0.5}}, "self_play": False},
    {"network_settings": {"hidden_units": 8, "memory": {}}, "self_play": {"window": 2}},
]


@pytest.mark.parametrize("kinds", [("auto", "auto"), ("auto", "sac"), ("ppo", "auto")])
@pytest.mark.parametrize("defaults", BLOCKS)
def test_a_saved_config_reads_back_the_same_and_passes_the_schema(kinds, defaults):
    named = {str(n): own | {"trainer_type": kinds[1]} for n, own in enumerate(BLOCKS)}
    config = {"default_settings": defaults | {"trainer_type": kinds[0]}, "behaviors": named}
    saved = json.loads(json.dumps((settings := load_config(config)).to_json()))
    assert load_config(saved) == settings
    assert [each.message for x in (config, saved) for each in SCHEMA.iter_errors(x)] == []


@pytest.mark.parametrize("wrong", [{"beta": 0.1, "tau": 0.1}, {"tua": 0.1}, {"tau": 2}])
def test_the_schema_refuses_what_auto_does(wrong):
    for defaults, own in (AUTO, {}), ({}, AUTO):
        config = {"default_settings": defaults, "behaviors": {"A": own}}
        assert SCHEMA.is_valid(config)
        config["behaviors"]["A"] = own | {"hyperparameters": wrong}
        assert not SCHEMA.is_valid(config)


def test_only_the_listed_reward_signals_count():
    signals = {"extrinsic": {"gamma": 0.7}, "rnd": {"strength": 0.2}}
    chosen = {"trainer_type": "ppo", "reward_signals": signals}
    assert list(with_given(chosen, read().given).reward_signals.active) == ["extrinsic", "rnd"]
    given = read(reward_signals={"extrinsic": {"strength": 3}}).given
    ((name, signal),) = with_given(chosen, given).reward_signals.active.items()
    assert (name, signal.gamma, signal.strength) == ("extrinsic", 0.7, 3)


GIVEN = [
    *BLOCKS,
    MEMORY,
    MEMORY | {"hyperparameters": {"buffer_size": 600}},
    {"hyperparameters": {"buffer_size": 3}},
    {"hyperparameters": {"batch_size": 50_000}},
    {"hyperparameters": {"double_q": False}},
    {"hyperparameters": {"init_entcoef": 0.3}},
    {"hyperparameters": {"shared_critic": True}, "time_horizon": 5},
    {"hyperparameters": {"critic_layer_norm": True}},
    {"behavioral_cloning": {"demo_path": "a.demo"}},
]


@pytest.mark.parametrize("block", GIVEN)
def test_whatever_the_game_the_choice_is_valid_and_the_given_keys_win(block):
    def pick(*options):
        return options[rng.integers(len(options))]

    rng, own = np.random.default_rng(0), read(**block)
    for _ in range(40):
        sensors = pick((3,), SENSES, (ObservationSpec("board", (1, 3, 3)),))
        actions = (0, (3,)) if own.algorithms == ("dqn",) else pick((0, (3,)), (2, ()), (2, (3, 2)))
        share, teams = pick(0, 1e-4, 0.2, 1), pick(1, 1, 2)
        facts = Facts(
            make_spec(sensors, *actions),
            max_steps=pick(1, 300, 500_000, 10**10),
            agents=pick(1, 4, 12, 5000),
            episode_length=pick(None, 1.0, 4.5, 200.0, 20_000.0),
            ends_early=pick(False, True),
            rewarded_share=share,
            steady_reward=pick(None, -1e6, 0.0, 1e-6),
            group_size=pick(1, 1, 3),
            teams=teams,
            opposed=teams > 1 and pick(False, True),
            algorithms=own.algorithms,
            given=own.given,
        )
        chosen, reasons = choose(facts)
        settings = with_given(chosen, own.given)
        assert reasons
        assert settings.trainer_type in own.algorithms
        assert settings.hyperparameters.batch_size <= settings.hyperparameters.buffer_size
        assert bool(settings.network_settings.memory) == facts.memory
        if facts.group_size > 1 and "poca" in own.algorithms:
            assert settings.trainer_type == "poca"
        if block.get("self_play") is False:
            assert settings.self_play is None
        found = dict(leaves(asdict(settings)))
        assert all(found.get(key, False) == value for key, value in leaves(block)), facts
