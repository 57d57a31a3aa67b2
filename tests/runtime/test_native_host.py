"""The native host where the Python one is no guide: crowds, slices, jobs and capped saves."""

import ctypes
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from helpers import TESTS, make_spec
from tiny_games import dqn_config
from two_hosts import ECHO, fresh_files, scripted_steps, with_echo

from playsmith.export.plan import with_program
from playsmith.runtime.bundle import Bundle, weights_id
from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.native import api
from playsmith.runtime.native.host import NativeHost
from playsmith.runtime.save_format import decode_save
from playsmith.steps import StepsBuilder
from playsmith.tools.bundle_output import convert_bundle, write_bundle

DQN, PPO, SAC = "bundle", "bundles/ppo", "bundles/sac"


def converted(name, **hyperparameters):
    """A stored bundle, with other values for settings that leave its graphs as they are."""
    bundle = convert_bundle(Bundle(TESTS / "fixtures/v1" / name), Path("new.playsmith"), True)
    bundle.manifest["settings"]["hyperparameters"] |= hyperparameters
    return write_bundle(Path("changed.playsmith"), with_program(bundle.manifest, bundle.files))


def open_host(bundle, kind=NativeHost, seed=0, **options):
    return kind(bundle.behavior, bundle, np.random.default_rng(seed), **options)


def steps_of(spec, deciding, ending=()):
    rows = StepsBuilder("Test", spec)
    seen = [np.ones(sensor.shape, np.float32) for sensor in spec.observations]
    for agent in ending:
        rows.terminal(agent, seen, 1.0, False)
    for agent in deciding:
        rows.decision(agent, seen, 0.0, np.ones(sum(spec.actions.branches), bool))
    return rows.build()


@pytest.mark.parametrize("kind", [LiveTrainer, NativeHost])
def test_a_crowd_of_twice_the_rollout_learns_from_episodes_of_one_step(kind):
    host, crowd = open_host(converted(PPO), kind), range(64)
    host.decide(steps_of(host.bundle.spec, crowd))
    for rollouts in range(1, 4):
        host.decide(steps_of(host.bundle.spec, crowd, crowd))
        host.work()
        assert host.stats().updates == rollouts * 3 * 64 // 8


def test_a_frozen_behavior_does_not_explore(monkeypatch):
    bundle = converted(DQN)  # which is early in its schedule, and so is random on most steps
    paused = open_host(bundle)
    paused.learning = False
    monkeypatch.setattr(api, "Options", partial(api.Options, frozen=1))
    steps = steps_of(bundle.spec, range(50))
    assert (open_host(bundle).decide(steps).discrete == paused.decide(steps).discrete).all()


def test_a_job_that_ends_during_a_pause_is_adopted_after_it():
    host = open_host(converted(PPO), background=True)
    for steps in islice(scripted_steps(host.bundle.spec), 20):
        host.decide(steps)
    host.work()
    host.learning = False
    host._job.join()
    host.work()
    assert host.freeze() == host.bundle.freeze()
    host.learning = True
    host.work()
    assert host.freeze() != host.bundle.freeze()


@pytest.mark.parametrize("kind", [LiveTrainer, NativeHost])
@pytest.mark.parametrize(("share", "learns"), [(0.1, False), (0.3, True)])
def test_a_capped_save_owes_no_more_updates_than_its_rows_earn(share, learns, kind):
    bundle = converted(SAC, buffer_size=400, buffer_init_steps=50)
    behind = open_host(bundle, budget=0)
    for steps in islice(scripted_steps(bundle.spec), 150):
        behind.decide(steps)
    behind.work()
    least, most = (len(behind.save_bytes(experience)) for experience in (False, True))
    capped = behind._bytes_from("ps_save", ctypes.c_size_t(int(least + share * (most - least))))
    assert len(behind.save_bytes(True)) == most
    saved, host = decode_save(capped, None), open_host(bundle, kind)
    rows = saved["schedule"]["replay"]["store"]["written"]
    host.resume(saved)
    for steps in islice(scripted_steps(bundle.spec), 5):
        host.decide(steps)
        host.work()
    assert (rows > 50) == learns
    assert rows - 50 <= host.stats().updates < rows if learns else not host.stats().updates


def test_a_large_buffer_with_few_outcomes_is_searched_in_slices():
    bundle = converted(DQN, buffer_size=20_000, buffer_init_steps=0)
    host, spec = open_host(bundle, budget=0), bundle.spec
    passing = steps_of(spec, range(1000))
    for _ in range(19):
        host.decide(passing)
        host.abandon_episodes()
    for _ in range(20):
        host.decide(steps_of(spec, [0]))
    before, slices = host.stats().updates, []
    for count in range(1, 2000):
        host.work()
        if host.stats().updates > before + len(slices):
            slices.append(count)
    assert len(slices) >= 2
    assert slices[1] - slices[0] > 20
    assert not host.stats().rolled_back


def test_a_sequence_that_is_overwritten_between_slices_is_not_learned_from():
    spec = make_spec((3000,), 0, (2,))  # so wide that a slice copies only part of a sequence
    network = {"memory": {"memory_size": 2, "sequence_length": 4}, "hidden_units": 2}
    config = dqn_config(network=network, batch_size=4, buffer_size=32, buffer_init_steps=16)
    bundle = write_bundle(Path("test.playsmith"), with_echo(fresh_files(spec, config)))
    step = steps_of(spec, [0])
    for steps_per_slice in 0, 32:
        host = open_host(bundle, budget=0)
        for _ in range(32):
            host.decide(step)
        while not host.stats().updates:
            for _ in range(steps_per_slice):
                host.decide(step)
            host.work()
            assert not host.stats().rolled_back
        assert (host.stats().metrics[ECHO + "valid"] == 0) == bool(steps_per_slice)


def test_the_same_weights_with_and_without_a_normalizer_do_not_share_saves():
    bundle = Bundle(TESTS / "fixtures/v1" / PPO)
    plain, normalized = (bundle.learned | {"normalizer": each} for each in ({}, {"obs_0": {}}))
    assert weights_id(plain, bundle.spec) != weights_id(normalized, bundle.spec)
