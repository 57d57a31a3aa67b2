"""The executor and its kernels, built for the tests in each way that this machine can run.

With PLAYSMITH_ALL_KERNELS set they also run under QEMU, Node.js and the sanitizers, and as GCC
builds them.
"""

import atexit
import ctypes
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from playsmith.runtime.native import compiler
from playsmith.runtime.native.targets import find_targets, host_target

HERE = Path(__file__).parent / "export"
LOADED = "fastest", "portable", "plain"
SERVED = "neon", "wasm", *(f"{how} {name}" for how in ("sanitized", "gcc") for name in LOADED)
KERNEL_SETS = LOADED + (SERVED if os.environ.get("PLAYSMITH_ALL_KERNELS") else ())


@cache
def _folder():
    pytest.importorskip("ziglang")
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    return Path(folder.name)


def _with_shim(target):
    return compiler.build(target, _folder(), static=False, extra=[HERE / "program_shim.c"]).shared


@cache
def shim():
    library = ctypes.CDLL(str(_with_shim(host_target())))
    library.shim_check.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
    library.shim_check.restype = ctypes.c_char_p
    library.shim_run.argtypes = ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p
    return library


@cache
def _program(how):
    core, built = compiler.SDK / "c/src", _folder() / how
    sources = HERE / "program_server.c", core / "program.c", *core.glob("kernels*.c")
    arguments = "-std=c99", "-O2", "-I", core, "-I", core.parent / "include", *sources, "-o", built
    if how == "neon":
        compiler.zig("cc", "-target", "aarch64-linux-musl", *arguments)
    else:
        checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
        subprocess.run(
            ["gcc", *arguments] if how == "gcc" else ["clang", *checks, *arguments], check=True
        )
    return built


@cache
def _server(kernels):
    if kernels == "wasm":
        command = "node", HERE / "program_server.mjs", _with_shim(*find_targets(["wasm"]))
    elif kernels == "neon":
        command = "qemu-aarch64", _program("neon"), "0"
    else:
        how, name = kernels.split()
        command = _program(how), str(LOADED.index(name))
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(server.communicate)
    return server


def run(kernels, words, blocks):
    """Runs a checked program on its blocks. Returns the number of slices, if it runs in-process."""
    if kernels in LOADED:
        pointers = np.array([block.ctypes.data for block in blocks], np.uintp)
        return shim().shim_run(LOADED.index(kernels), words.ctypes.data, pointers.ctypes.data)
    server, parts = _server(kernels), [words, *blocks]
    server.stdin.write(b"".join([np.uint32([len(part) for part in parts]), *parts]))
    server.stdin.flush()
    for block in blocks:
        assert server.stdout.readinto(block) == block.nbytes, f"the {kernels} build has stopped"
    return None
