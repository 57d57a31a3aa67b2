"""Runs Playsmith from a clone, setting up its own environment in .venv first.

python run.py train ball    any playsmith command
python run.py test          the tests; further arguments go to pytest
"""

import os
import platform
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("PLAYSMITH_VENV", ROOT / ".venv"))
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def why_unsupported() -> str:
    """Why no installation can work on this machine, or nothing if one can."""
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"Playsmith needs Python 3.11 or newer, and this is {sys.version.split()[0]}."
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        return (
            "Playsmith trains with JAX, which has no build for Intel Macs. Train on another "
            "machine. If this Mac has Apple silicon, install a Python that is built for it (arm64)."
        )
    if sysconfig.get_platform() == "win-arm64":
        return (
            "Playsmith trains with JAX, which has no build for Windows on ARM. Train inside WSL2, "
            "or on another machine."
        )
    return ""


def install(extra: str) -> None:
    """Does nothing if this extra was installed from the same pyproject.toml."""
    stamp, wanted = VENV / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes()
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {VENV}. This happens once, and takes a minute or two.", file=sys.stderr)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{extra}]"]
    for command in [sys.executable, "-m", "venv", VENV], pip:
        if subprocess.call(command, stdout=sys.stderr):
            sys.exit("Setting up failed; the message above says why. Run this again to retry.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if reason := why_unsupported():
        sys.exit(reason)
    testing = arguments[:1] == ["test"]
    install("dev" if testing else "watch")
    command = ["pytest", "-n", "auto", *arguments[1:]] if testing else ["playsmith", *arguments]
    child = subprocess.Popen([PYTHON, "-m", *command], cwd=ROOT if testing else None)
    # Ctrl-C reaches the child by itself, and the child needs time to save.
    for number in signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["--help"]))
