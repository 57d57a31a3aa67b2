"""Compiles the native runtime with the `ziglang` package, on any machine for any target."""

import importlib.util
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from playsmith.errors import PlaysmithError
from playsmith.runtime.native.targets import Target
from playsmith.storage import write_atomically

_PACKAGE = Path(__file__).resolve().parents[2]
SDK = _PACKAGE / "sdk" if (_PACKAGE / "sdk").is_dir() else _PACKAGE.parents[1] / "sdk"
"""The folder of the C, web and Unity sources: inside an installed package, or in a clone."""

_HEADER = SDK / "c/include/playsmith.h"
_FREESTANDING = SDK / "c/freestanding/freestanding.c"
_FLAGS = (
    *("-std=c99", "-O2", "-g0", "-ffreestanding", "-fno-stack-protector", "-fno-math-errno"),
    *("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"),
)
_VISIBLE = '-DPS_API=__attribute__((visibility("default")))'
_SYSTEM_FLAGS = {"windows": (), "wasm": (_VISIBLE, "-msimd128")}


class Libraries(NamedTuple):
    """The files of one target."""

    shared: Path | None  # iOS has none. WebAssembly's is a module that needs no imports
    static: Path | None
    imports: Path | None  # on Windows, what a program links with to use the DLL


def build(
    target: Target, folder: Path, *, static: bool = True, extra: Sequence[Path] = ()
) -> Libraries:
    """Writes a target's libraries to `folder`. With `static` false, only the shared one.

    `extra` are further C files, whose `PS_API` functions are exported too.
    """
    sources = [*sorted((SDK / "c/src").glob("*.c")), *(path.resolve() for path in extra)]
    with tempfile.TemporaryDirectory(prefix="playsmith-") as work:
        builds = [
            _Build(target, triple, Path(work, triple)).run(sources, static, extra)
            for triple in target.triples
        ]
        written: list[Path | None] = []
        for parts in zip(*builds, strict=True):
            written.append(path := parts[0] and folder / parts[0].name)
            if path:
                contents = [part.read_bytes() for part in parts]
                write_atomically(path, _universal(target, contents) if parts[1:] else contents[0])
    return Libraries(*written)


def shared_name(target: Target) -> str:
    names = {"windows": "playsmith.dll", "macos": "libplaysmith.dylib", "wasm": "playsmith.wasm"}
    return names.get(target.system, "libplaysmith.so")


def inputs() -> list[Path]:
    """Every file that decides what is built."""
    code = Path(__file__), Path(__file__).with_name("targets.py")
    return [*code, _HEADER, _FREESTANDING, *sorted((SDK / "c/src").glob("*.[ch]"))]


def zig(*arguments: str | Path, cwd: Path | None = None) -> None:
    """Runs one of Zig's commands, such as `cc`."""
    if not importlib.util.find_spec("ziglang"):
        raise PlaysmithError(
            "Building the native runtime needs a compiler. Run `pip install ziglang`."
        )
    command = [sys.executable, "-m", "ziglang", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise PlaysmithError(
            f"The native runtime could not be built. `zig {arguments[0]}` said:\n"
            f"{done.stderr.strip()[:4000]}"
        )


class _Build(NamedTuple):
    """The steps for one processor, in a scratch folder."""

    target: Target
    triple: str
    work: Path

    def run(self, sources: list[Path], static: bool, extra: Sequence[Path]) -> Libraries:
        self.work.mkdir()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            freestanding, *objects = pool.map(self._compile, [_FREESTANDING, *sources])
        windows, shared = self.target.system == "windows", self.target.system != "ios"
        return Libraries(
            self._link([*objects, freestanding], extra) if shared else None,
            # A program that links the archive has a C library, and so a memcpy, of its own.
            self._archive(objects) if static else None,
            self.work / "playsmith.lib" if static and windows else None,
        )

    def _compile(self, source: Path) -> str:
        flags = *_FLAGS, *_SYSTEM_FLAGS.get(self.target.system, (_VISIBLE, "-fPIC"))
        folders, name = ("-I", _HEADER.parent, "-I", SDK / "c/src"), f"{source.stem}.o"
        zig("cc", "-target", self.triple, *flags, *folders, "-c", source, "-o", self.work / name)
        return name

    def _archive(self, objects: list[str]) -> Path:
        formats = {"windows": "coff", "macos": "darwin", "ios": "darwin"}
        form = formats.get(self.target.system, "gnu")
        name = "playsmith_static.lib" if form == "coff" else "libplaysmith.a"
        zig("ar", f"--format={form}", "rcsD", name, *objects, cwd=self.work)
        return self.work / name

    def _link(self, objects: list[str], extra: Sequence[Path]) -> Path:
        name = shared_name(self.target)
        match self.target.system:
            case "windows":
                command = ["lld-link", "/dll", "/noentry", "/nodefaultlib", "/Brepro"]
                command += [f"/out:{name}", *(f"/export:{x}" for x in exported(*extra))]
            case "macos":
                command = ["build-lib", "-dynamic", "-target", self.triple, "-OReleaseFast"]
                command += ["-fstrip", "-fno-compiler-rt", "-dead_strip", f"-femit-bin={name}"]
                # Signing an Intel library later adds to its header, so leave room.
                command += ["-install_name", f"@rpath/{name}", "-headerpad", "200"]
            case "wasm":
                command = ["wasm-ld", "--no-entry", "--export-dynamic", "--export=__heap_base"]
                command += ["--export-table", "--growable-table", "--stack-first", "-s", "-o", name]
                command += ["-z", "stack-size=262144"]
            case _:
                # Google Play wants 16 kB pages, and some arm64 Linux kernels have 64 kB.
                page = 65536 if self.target.name == "linux-arm64" else 16384
                command = ["ld.lld", "-shared", "-soname", name, "-s", "-o", name, "--gc-sections"]
                command += ["--no-undefined", "-Bsymbolic", "--build-id", "--eh-frame-hdr"]
                command += ["--hash-style=both", "-z", "now", "-z", f"max-page-size={page}"]
        zig(*command, *objects, cwd=self.work)
        return self.work / name


def exported(*extra: Path) -> list[str]:
    """The names of the public header's functions, and of those marked alike in `extra`."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in (_HEADER, *extra))
    return list(dict.fromkeys(re.findall(r"^PS_API [^(]*?(\w+)\(", text, re.MULTILINE)))


def _universal(target: Target, slices: list[bytes]) -> bytes:
    """Apple's file of several processors' libraries: a table, then each on a 16 kB boundary."""
    processors = {"x86_64": (0x01000007, 3), "aarch64": (0x0100000C, 0)}
    table, body, alignment = struct.pack(">2I", 0xCAFEBABE, len(slices)), b"", 14
    for triple, content in zip(target.triples, slices, strict=True):
        body += bytes(-len(body) % 2**alignment if body else 2**alignment)
        kind = processors[triple.split("-")[0]]
        table += struct.pack(">5I", *kind, len(body), len(content), alignment)
        body += content
    return table + body[len(table) :]
