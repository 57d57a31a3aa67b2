"""What the benchmarks share: results that survive an interruption, peers, and tables."""

import contextlib
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
CORPUS = HERE.parent.parent / "shared/corpus"
sys.path.append(str(HERE.parent / "tests"))  # for the tiny games and the stand-in
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(HERE), sys.path[-1], *filter(None, [os.environ.get("PYTHONPATH")])]
)


@cache
def source_digest():
    digest = hashlib.sha256()
    for path in sorted((HERE.parent / "src").rglob("*")):
        if path.suffix in (".py", ".yaml"):
            digest.update(path.read_bytes())
    for path in sorted(HERE.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def remembered(name, measure, *arguments):
    """`measure(*arguments)`, unless it has already been measured with the same source."""
    path = WORK / "results" / source_digest() / f"{name}.json"
    if not path.exists():
        result = measure(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
        print(f"{name}: {result}", file=sys.stderr)
    return json.loads(path.read_text())


def environment(name, *installs):
    """The Python of an environment of its own, after one `pip install` for each list given."""
    python, stamp = WORK / name / "bin/python", WORK / name / "installed"
    if not (stamp.exists() and stamp.read_text() == repr(installs)):
        subprocess.run([sys.executable, "-m", "venv", WORK / name], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        stamp.write_text(repr(installs))
    return python


def peers():
    return environment("peers", ["torch==2.13.0", "stable-baselines3==2.9.2", "sbx-rl==0.28.0"])


def conda(name, *packages):
    prefix = WORK / name
    if not (prefix / "lib").exists():
        output_of("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix


def rltools_python():
    """With its variables. The package compiles for this processor at first, and links OpenBLAS."""
    python = environment("rltools", ["rltools==2.2.1", "gymnasium"])
    blas = str(conda("openblas", "libblas=*=*openblas", "libopenblas=0.3.34") / "lib")
    variables = {"LIBRARY_PATH": blas, "LD_RUN_PATH": blas, "OPENBLAS_NUM_THREADS": "1"}
    return python, os.environ | variables


def mlagents():
    """The folder of ML-Agents 1.1.0's programs. It needs a Python of its own, from micromamba."""
    prefix = WORK / "mlagents"
    if not (prefix / "bin/mlagents-learn").exists():
        packages = "python=3.10.12", "pytorch=2.8.*=cpu*", "numpy=1.23.5", "setuptools<81", "pip"
        output_of("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)
        output_of(prefix / "bin/python", "-m", "pip", "install", "mlagents==1.1.0")
    return prefix / "bin"


@contextlib.contextmanager
def own_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def parts(**tables):
    """Run the functions that the command line names, or all of them."""
    for name in sys.argv[1:] or tables:
        tables[name]()
        print(flush=True)


def score(*model, episodes=200):
    (result,) = playsmith("eval", *model, "--episodes", episodes, "--seed", 1000)[0].values()
    return result["mean_reward"]


def share_of_expert(rewards, game):
    """In percent of the way from random play to the game's heuristic."""
    chance, expert = (
        remembered(f"{game.replace(':', '-')}-{who}", score, who, "--env", game)
        for who in ("random", "heuristic")
    )
    return chance, expert, [100 * (reward - chance) / (expert - chance) for reward in rewards]


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def playsmith(*arguments, **options):
    """A command's JSON, and the seconds that it took."""
    started = time.perf_counter()
    out = output_of(sys.executable, "-m", "playsmith", *arguments, "--json", **options)
    return json.loads(out), time.perf_counter() - started


def megabytes(usage):
    """The peak memory in a `resource` record."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def spread(values, digits=0):
    """The median, with the range in brackets."""
    low, middle, high = (f"{f(values):,.{digits}f}" for f in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |")
