"""Chooses the CPU or GPU on which a behavior's updates run."""

import logging
import os
import re
from contextlib import suppress
from functools import cache
from typing import Any

import jax

from playsmith.errors import PlaysmithError

_log = logging.getLogger(__name__)
# Weights times rows, for one minibatch. Below this a GPU spends its time launching kernels, and
# threads spend theirs waking each other.
WORTH_SPREADING = 1e7
_THREADS = "PJRT_NPROC"  # XLA reads it as it sets up a CPU

# The game probably needs the same card, and JAX would take three quarters of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def choose_device(name: str | None, work: float) -> Any:
    """The JAX device for updates of so much `work`. Acting always runs on the CPU."""
    wanted = (name or "auto").lower()
    match = re.fullmatch(r"(auto|cpu|gpu|cuda)(?::(\d+))?", wanted)
    if not match:
        raise PlaysmithError(f"There is no device {name!r}. Give --device cpu, cuda or cuda:1.")
    if match[1] in ("auto", "cpu") and work < WORTH_SPREADING:
        return one_thread(0)
    if match[1] == "cpu":
        return jax.devices("cpu")[0]
    with suppress(RuntimeError, IndexError):
        device = jax.devices("gpu")[int(match[2] or 0)]
        _log.info(f"Learning on the GPU ({device.device_kind}).")
        return device
    if match[1] == "auto":
        return jax.devices("cpu")[0]
    raise PlaysmithError(
        f"The device {name} was asked for, and JAX finds no such GPU. Add --device cpu, or run "
        "`pip install 'jax[cuda13]'` (on Windows, inside WSL2)."
    )


@cache
def one_thread(number: int) -> Any:
    """A CPU that XLA gives no threads to share out. Those of different numbers run side by side.

    JAX's own is left as it is.
    """
    before, os.environ[_THREADS] = os.environ.get(_THREADS), "1"
    try:
        from jaxlib.xla_client import make_cpu_client

        client: Any = make_cpu_client(asynchronous=False)
        return client.devices()[0]
    except (ImportError, TypeError):  # JAX does not promise to keep this function
        return jax.devices("cpu")[0]
    finally:
        del os.environ[_THREADS]
        os.environ.update({_THREADS: before} if before else {})
