"""Networks and batches that cannot fit in memory."""

from pathlib import Path

import pytest
from helpers import SENSES, make_settings, make_spec, train
from tiny_games import dqn_config, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.algorithms.base import name_leaves
from playsmith.algorithms.factory import make_algorithm
from playsmith.runner import behavior
from playsmith.runner import memory_limits as limits
from playsmith.spec import ObservationSpec

PLAIN, GOAL = make_spec(continuous=0), make_spec((3, SENSES[2]), continuous=0)
MEMORY = {"memory": {"memory_size": 128, "sequence_length": 8}}


@pytest.fixture(autouse=True)
def eight_gigabytes(monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 8 * 10**9)


def with_network(**network):
    return tiny_config(1, network={"num_layers": 2} | network)


def with_signal(name, **network):
    signal = {"network_settings": network} | ({"demo_path": "a.demo"} if name == "gail" else {})
    return tiny_config(1, trainer={"reward_signals": {name: signal}})


@pytest.mark.parametrize(
    ("spec", "config", "message"),
    [
        (PLAIN, with_network(hidden_units=10**6), "limit is 500,000,000.*units from 1,000,000"),
        (PLAIN, with_network(hidden_units=10**200), "hidden_units"),
        (PLAIN, with_network(hidden_units=10**9, num_layers=1), "hidden_units"),
        (PLAIN, with_network(hidden_units=12_000), r"need 11\.5 GB.* has 8\.0.*hidden_units"),
        (PLAIN, with_network(num_layers=10**5), "num_layers is 100,000, and the limit is 1,000"),
        (PLAIN, with_network(num_layers=900, hidden_units=1024), "num_layers from 900"),
        (PLAIN, with_network(memory={"memory_size": 10**6}), "memory_size from 1,000,000"),
        (GOAL, with_network(hidden_units=1024), "hidden_units.*goal_conditioning_type to none"),
        (make_spec((10**7,)), with_network(), "use fewer observations or actions"),
        (PLAIN, with_signal("rnd", hidden_units=10**6), "rnd.network_settings.hidden_units"),
        (PLAIN, with_signal("gail", num_layers=10**6), "gail.network_settings.num_layers"),
        (PLAIN, with_signal("curiosity", hidden_units=10**5), "curiosity.network_settings.hid"),
    ],
)
def test_a_network_that_cannot_fit_is_refused_before_it_is_built(
    spec, config, message, monkeypatch
):
    monkeypatch.setattr(behavior, "make_algorithm", lambda *_: pytest.fail("it was built"))
    with pytest.raises(PlaysmithError, match=message):
        behavior.Behavior("Test", spec, make_settings(config), 0)


@pytest.mark.parametrize("named", [False, True])
def test_what_no_game_could_make_fit_is_refused_before_the_game_starts(named):
    config = with_network(hidden_units=10**6)
    if named:
        config = {"behaviors": {"Late": config["default_settings"]}}
    with pytest.raises(PlaysmithError, match="hidden_units from 1,000,000"):
        train(config, lambda: pytest.fail("the game was started"))
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("spec", "config", "key"),
    [
        (PLAIN, tiny_config(1, batch_size=10**8), "batch_size"),
        (PLAIN, sac_config(1, batch_size=10**8), "batch_size"),
        (GOAL, tiny_config(1, network={"num_layers": 2}, batch_size=2 * 10**6), "batch_size"),
        (PLAIN, dqn_config(1, network=MEMORY, burn_in=10**8), "burn_in"),
        (PLAIN, dqn_config(1, n_step=10**8), "n_step"),
    ],
)
def test_a_minibatch_that_cannot_fit_is_refused(spec, config, key):
    with pytest.raises(PlaysmithError, match=f"One minibatch .* Lower {key} from"):
        behavior.Behavior("Test", spec, make_settings(config), 0)


@pytest.mark.parametrize("make", [tiny_config, sac_config, dqn_config])
@pytest.mark.parametrize(
    ("spec", "network"),
    [
        (PLAIN, {"hidden_units": 256, "num_layers": 3}),
        (PLAIN, MEMORY),
        (GOAL, {"num_layers": 2}),
        (make_spec((ObservationSpec("eye", (3, 84, 84)),), continuous=0), {}),
    ],
)
def test_the_count_of_weights_is_close_to_the_real_one(make, spec, network):
    settings = make_settings(make(1, network=network))
    model = make_algorithm("Test", spec, settings).template["model"]
    real = sum(each.size for each in name_leaves(model).values())
    assert 0.6 * real < limits.count_weights(spec, settings).total() < 1.6 * real
