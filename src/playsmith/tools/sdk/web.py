"""The web SDK: an ES module with its types, and the WebAssembly build that it loads."""

import json
import shutil
from pathlib import Path

import playsmith
from playsmith.errors import PlaysmithError
from playsmith.runtime.native.compiler import SDK, build
from playsmith.runtime.native.targets import TARGETS, Target


def write(folder: Path, targets: list[Target]) -> None:
    wasm = TARGETS["wasm"]
    if targets and wasm not in targets:
        raise PlaysmithError("The web module is WebAssembly on every system. Leave out --target.")
    left_out = shutil.ignore_patterns(".*", "tests")
    shutil.copytree(SDK / "web", folder, ignore=left_out, dirs_exist_ok=True)
    manifest = json.loads((folder / "package.json").read_bytes())
    manifest["version"] = playsmith.__version__
    (folder / "package.json").write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    build(wasm, folder, static=False)
