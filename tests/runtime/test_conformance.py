"""The native host does what the Python host does."""

from dataclasses import asdict
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from helpers import SENSES, TESTS, make_spec
from tiny_games import dqn_config, sac_config, tiny_config
from two_hosts import ECHO, TwoHosts, fresh_files, scripted_steps, with_echo

from playsmith.config.behaviors import merge
from playsmith.config.recipe import Facts, choose
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import decode_save, read_save
from playsmith.tools.bundle_output import convert_bundle, write_bundle

DISCRETE, HYBRID = make_spec((4, 2), 0, (3, 2)), make_spec((4, 2), 2, (3, 2))
NORMALIZED = {"normalize": True, "hidden_units": 16}
MEMORY = {"memory": {"memory_size": 8, "sequence_length": 4}, "hidden_units": 8}
SMALL = {"batch_size": 16, "buffer_size": 60, "learning_rate": 3e-4}
REPLAY = SMALL | {"steps_per_update": 2, "update_interval": 1, "buffer_init_steps": 30}
CLONING, ADAPT = {"trainer_type": "cloning"}, {"trainer_type": "adapt"}
ADAPTING = REPLAY | {"residual_units": 16, "critic_warm_up": 10, "anchor_states": 32}


def chosen_by_auto(algorithm, sizes):
    chosen = choose(Facts(HYBRID, 10_000, algorithms=(algorithm,))).settings
    small = {"hyperparameters": sizes, "network_settings": NORMALIZED}
    return HYBRID, {"default_settings": merge(chosen, small)}


VARIANTS = {
    "dqn": (DISCRETE, dqn_config(network=NORMALIZED, exploration_steps=100, **REPLAY)),
    "dqn with memory": (DISCRETE, dqn_config(network=MEMORY, **REPLAY)),
    "ppo": (
        HYBRID,
        tiny_config(
            1, network=NORMALIZED, trainer={"time_horizon": 5}, scale_rewards=True, **SMALL
        ),
    ),
    "ppo with memory": (HYBRID, tiny_config(1, network=MEMORY, **SMALL)),
    "sac": (HYBRID, sac_config(1, network=NORMALIZED, **REPLAY | {"update_interval": 8})),
    "sac with memory": (HYBRID, sac_config(1, network=MEMORY, **REPLAY)),
    "sac that sees": (
        make_spec(SENSES, 1, (2,)),
        sac_config(1, network={"hidden_units": 8}, **REPLAY | {"batch_size": 4}),
    ),
    "auto's ppo": chosen_by_auto("ppo", SMALL | {"target_kl": 1e-5}),  # so that it binds
    "auto's sac": chosen_by_auto("sac", REPLAY),
    "adapt with memory": (HYBRID, tiny_config(1, network=MEMORY, trainer=ADAPT, **ADAPTING)),
    "teaching": (HYBRID, tiny_config(1, network=NORMALIZED, trainer=CLONING, **REPLAY)),
    "teaching with memory": (HYBRID, tiny_config(1, network=MEMORY, trainer=CLONING, **REPLAY)),
}
PLAIN = "dqn", "ppo", "teaching"
LEARNED = "state/", "normalizer/", "returns/"


@cache
def files_of(variant):
    return with_echo(fresh_files(*VARIANTS[variant]))


def start(variant, monkeypatch, spoil=None, **options):
    bundle = write_bundle(Path("test.playsmith"), files_of(variant))
    return TwoHosts(bundle, monkeypatch, **options), scripted_steps(bundle.spec, spoil=spoil)


def assert_same_stats(hosts, tolerance=1e-3):
    ours, theirs = (asdict(host.stats()) for host in hosts)
    assert theirs.pop("metrics") == pytest.approx(ours.pop("metrics"), tolerance, tolerance)
    assert theirs == pytest.approx(ours, abs=max(tolerance, 1e-4))


@pytest.mark.parametrize("variant", VARIANTS)
def test_both_hosts_draw_the_same_minibatches_and_learn_the_same(variant, monkeypatch):
    hosts, script = start(variant, monkeypatch)
    assert hosts.play_until(script, 1) < 1e-5
    assert hosts.gap(*LEARNED) < 1e-5
    assert ECHO + "obs_0" in hosts.native.stats().metrics
    assert_same_stats(hosts, 1e-5)
    for updates in range(2, 101):
        if hosts.python.trainer.gradient_steps < updates:
            assert hosts.play_until(script, updates) < 1e-3
            assert_same_stats(hosts)
    assert hosts.gap(*LEARNED, "control/", "snapshots/", "outliers/") < 1e-3


@pytest.mark.parametrize("variant", PLAIN)
def test_other_noise_would_be_noticed(variant, monkeypatch):
    hosts, script = start(variant, monkeypatch, native_seed=8)
    hosts.play_until(script, 1)
    assert hosts.gap(*LEARNED) > 1e-4


@pytest.mark.parametrize("variant", PLAIN)
def test_both_hosts_obey_the_controls_alike(variant, monkeypatch):
    hosts, script = start(variant, monkeypatch)
    for controls in (
        {"random_share": 0.3},
        {"learning": False},
        {"learning": True, "random_share": 0.0, "target": 0.1},
        {"target": None},
    ):
        hosts.set(**controls)
        for steps in islice(script, 60):
            for host in hosts:
                for agent in steps.terminals.agent[::2].tolist():
                    host.report_result(agent, 1.0)
            assert hosts.step(steps) < 1e-3
        assert hosts.python.stats().ease > 0 or not controls.get("target")
        assert_same_stats(hosts)
        for host in hosts:
            host.abandon_episodes()
    assert hosts.gap(*LEARNED, "control/") < 1e-3


def spoil(steps, rng):
    for batch in steps:
        for values in batch.observations[0][:, 1], batch.reward:
            chance = rng.random(len(values))
            values[chance < 0.03] *= 1000
            values[chance < 0.01] = rng.choice([np.nan, np.inf])
    steps.decisions.mask[rng.random(len(steps.decisions.mask)) < 0.01] = False


@pytest.mark.parametrize("variant", ["dqn", "ppo"])
def test_both_hosts_drop_and_clip_the_same_bad_values(variant, monkeypatch):
    hosts, script = start(variant, monkeypatch, spoil)
    assert hosts.play_until(script, 100) < 1e-3
    assert_same_stats(hosts)
    assert min(hosts.native.stats().dropped_episodes, hosts.native.stats().outliers) > 3
    assert hosts.gap(*LEARNED, "outliers/") < 1e-3


@pytest.mark.parametrize("writer", ["python", "native"])
@pytest.mark.parametrize("variant", [*PLAIN, "ppo with memory", "sac that sees"])
def test_a_save_from_either_host_goes_on_in_both(variant, writer, monkeypatch):
    hosts, script = start(variant, monkeypatch)
    hosts.play_until(script, 30)
    for steps in islice(script, 5):
        hosts.step(steps)
    saver, before = getattr(hosts, writer), hosts.python.stats()
    assert saver.save("player", experience=True)
    (path,) = Path("player").iterdir()

    hosts, script = start(variant, monkeypatch)
    hosts.python.resume(decode_save(path.read_bytes(), path))
    hosts.native.load_bytes(path.read_bytes())
    assert hosts.native.freeze() == hosts.python.freeze() == saver.freeze()
    assert hosts.gap(*LEARNED, "control/", "snapshots/", "outliers/", "rows/", "recent") == 0
    assert (hosts.native.stats().steps, hosts.native.stats().episodes) == (
        before.steps,
        before.episodes,
    )
    assert hosts.play_until(script, before.updates + 20) < 1e-3
    assert_same_stats(hosts)
    assert hosts.gap(*LEARNED) < 1e-3


@pytest.mark.parametrize("name", ["ppo", "sac", "cloning"])
def test_a_converted_bundle_of_version_1_goes_on_from_its_save_in_both(name, monkeypatch):
    stored = TESTS / "fixtures/v1"
    bundle = convert_bundle(Bundle(stored / "bundles" / name), Path("new.playsmith"))
    hosts = TwoHosts(bundle, monkeypatch)
    (path,) = (stored / "saves" / name).iterdir()
    hosts.native.resume(read_save(path))
    hosts.python.resume(decode_save(hosts.native.save_bytes(experience=True), path))
    assert hosts.native.freeze() == hosts.python.freeze() != bundle.freeze()
    before = hosts.native.stats().updates
    assert hosts.play_until(scripted_steps(bundle.spec), before + 30) < 1e-3
    assert hosts.gap(*LEARNED) < 1e-3
