"""Where updates run."""

import os

import jax
import numpy as np
import pytest

from playsmith import PlaysmithError
from playsmith.runner import devices
from playsmith.runner.devices import choose_device

SMALL, LARGE = 1e5, 1e9


@pytest.mark.parametrize("threads", [None, "3"])
def test_small_work_gets_a_cpu_of_its_own_and_the_host_program_keeps_its_settings(
    threads, monkeypatch
):
    usual = jax.devices("cpu")[0]
    monkeypatch.setenv("PJRT_NPROC", threads) if threads else monkeypatch.delenv("PJRT_NPROC", 0)
    monkeypatch.setattr(devices, "one_thread", devices.one_thread.__wrapped__)
    device = choose_device(None, SMALL)
    assert device.platform == "cpu"
    assert device.client is not usual.client
    assert os.environ.get("PJRT_NPROC") == threads
    with jax.default_device(device):
        doubled = jax.jit(lambda x: 2 * x)(np.arange(3.0))
    assert doubled.devices() == {device}
    assert doubled.tolist() == [0, 2, 4]


def test_large_work_gets_every_core():
    assert choose_device("cpu", LARGE) is jax.devices("cpu")[0]


@pytest.mark.parametrize(
    ("name", "message"), [("tpu", "There is no device 'tpu'"), ("cuda:99", "finds no such GPU")]
)
def test_a_device_that_is_not_there_is_refused(name, message):
    with pytest.raises(PlaysmithError, match=message):
        choose_device(name, SMALL)
