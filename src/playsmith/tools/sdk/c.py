"""The C SDK: headers, libraries, sources, a CMake file and an example game."""

import logging
import shutil
from pathlib import Path

from playsmith.runtime.native.compiler import SDK, build
from playsmith.runtime.native.targets import Target, host_target

_log = logging.getLogger(__name__)


def write(folder: Path, targets: list[Target]) -> None:
    left_out = shutil.ignore_patterns(".*", "__pycache__", "build", "tests", "fuzz", "trainer")
    shutil.copytree(SDK / "c", folder, ignore=left_out, dirs_exist_ok=True)
    for target in targets or [host_target()]:
        _log.info(f"Building for {target.name}")
        build(target, folder / "lib" / target.name)
