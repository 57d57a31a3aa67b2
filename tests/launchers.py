"""Scripts that stand for a game's program, on any system."""

import shlex
import subprocess
import sys
from pathlib import Path


def make_program(path, *arguments):
    """Writes a script that runs Python with these arguments and its own, and gives its path."""
    command = [sys.executable, *map(str, arguments)]
    if sys.platform == "win32":
        path = Path(path).absolute().with_suffix(".cmd")
        path.write_text(f"@{subprocess.list2cmdline(command)} %*\n", "oem")
    else:
        path = Path(path).absolute().with_suffix(".x86_64")
        path.write_text(
            f'#!/bin/sh\nexport OPENBLAS_NUM_THREADS=1\nexec {shlex.join(command)} "$@"\n'
        )
    path.chmod(0o755)
    return str(path)
