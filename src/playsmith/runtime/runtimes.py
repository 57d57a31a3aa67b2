"""The runtimes that a Python game can learn on."""

import math

import numpy as np

from playsmith.errors import PlaysmithError, suggest
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.host import Host
from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.native.host import NativeHost

_HOSTS: dict[str, type[LiveTrainer | NativeHost]] = {"python": LiveTrainer, "native": NativeHost}


def open_host(
    runtime: str,
    behavior: str,
    bundle: Bundle,
    rng: np.random.Generator,
    *,
    budget: float = math.inf,
    background: bool = False,
) -> Host:
    """`budget` is the seconds that one step's `decide` and `work` may take."""
    if runtime not in _HOSTS:
        raise PlaysmithError(f"There is no runtime {runtime!r}. {suggest(str(runtime), _HOSTS)}")
    return _HOSTS[runtime](behavior, bundle, rng, budget=budget, background=background)
