"""Keeps what XLA compiles, so that the next run of the same networks need not wait for it."""

import os
import time
import warnings
from contextlib import suppress
from functools import cache

import jax
import platformdirs

_KEPT_SECONDS = 14 * 24 * 3600


@cache
def use_compilation_cache() -> None:
    """Give JAX a cache folder, unless it already has one, and clear old entries out of it."""
    # An entry that a kill or a full disk has cut short only costs a compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    folder = platformdirs.user_cache_path("playsmith", appauthor=False) / "compiled"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", os.fspath(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        # JAX never rewrites an entry, so this is also what clears away a damaged one.
        for entry in folder.glob("*-cache"):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                entry.unlink()
