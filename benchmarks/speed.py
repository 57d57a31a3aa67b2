"""Playsmith beside its peers, in turn, on equal work. Usage: speed.py [ROW or PART...]

Run nothing beside it.
"""

import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import unity_trainers as unity
from harness import HERE, output_of, own_folder, peers, remembered, rltools_python, spread, table
from peer_trainers import WORK
from unity_trainers import MLAGENTS, OURS

ROUNDS, WARM_UP = range(5), 2
SB3, SBX, RLTOOLS = "Stable-Baselines3", "SBX", "RLtools"
GYMNASIUM_ROWS = {
    "cartpole-ppo": ("ppo", 15, [SB3, SBX]),
    "cartpole-dqn": ("dqn", 10, [SB3, SBX]),
    "pendulum-sac": ("sac", 7, [SBX]),
    "pendulum-small": ("small-sac", 10, [RLTOOLS]),
}


def measure_gymnasium(trainer, algorithm, periods, *flags):
    python, variables = sys.executable, None
    if trainer != OURS:
        python, variables = rltools_python() if trainer == RLTOOLS else (peers(), None)
    started = time.time()
    arguments = trainer, algorithm, periods, *flags
    out = output_of(python, HERE / "peer_trainers.py", *arguments, env=variables)
    marks, memory = json.loads(out.splitlines()[-1])
    rate = WORK[algorithm].period * (len(marks) - 1 - WARM_UP) / (marks[-1] - marks[WARM_UP])
    return {"rate": rate, "start": marks[0] - started, "memory": memory}


def one_round(key, seed):
    if key in unity.ROWS:
        return {name: unity.measure(name, unity.ROWS[key], seed) for name in (OURS, MLAGENTS)}
    algorithm, periods, others = GYMNASIUM_ROWS[key]
    return {name: measure_gymnasium(name, algorithm, periods) for name in (OURS, *others)}


def compare(key):
    """A line of the table for each peer."""
    rounds = [remembered(f"{key}-{seed}", one_round, key, seed) for seed in ROUNDS]

    def median(name, figure):
        return statistics.median(each[name][figure] for each in rounds)

    def both(peer, figure, digits=0):
        return " / ".join(f"{median(name, figure):,.{digits}f}" for name in (OURS, peer))

    for peer in list(rounds[0])[1:]:
        ratio = spread([each[OURS]["rate"] / each[peer]["rate"] for each in rounds], 2)
        figures = both(peer, "rate"), ratio, both(peer, "start", 1), both(peer, "memory")
        notes = ""
        if "reward" in rounds[0][OURS]:
            top, _ = remembered(f"{key}-ceiling", unity.ceiling, unity.ROWS[key])
            notes = f"{median(OURS, 'rate') / top:.0%} of {top:,.0f}; {both(peer, 'reward', 1)}"
        yield [f"`{key}`", peer, *figures, notes]


def longer():
    run = measure_gymnasium(OURS, "ppo", 10 * GYMNASIUM_ROWS["cartpole-ppo"][1])
    print(f"cartpole-ppo, ten times as long: {run['rate']:,.0f} steps/s, {run['memory']:.0f} MB.")


def processes():
    """Four games that each sleep for 2 ms in a step, as if each had a core of its own."""
    row, sleep = unity.Row("ppo_3DBall", "balls_12", 84_000, 4_500, 15_000), ("--sleep", 0.002)

    def one_of_each():
        waits = [unity.waiting_share(row, on, *sleep, processes=4) for on in (False, True)]
        return [*waits, unity.ceiling(row, *sleep, processes=4)[1]]

    rounds = 100 * (1 - np.array([remembered(f"processes-{n}", one_of_each) for n in ROUNDS]))
    header = ["Share of their own speed, %", "With `threaded`", "For a server of zeros"]
    table(header, [list(map(spread, rounds.T))])


@contextlib.contextmanager
def no_compiler():
    """Processes that start in here cannot find `ziglang`, as if the `sdk` extra were missing."""
    with own_folder():
        Path("sitecustomize.py").write_text("import sys; sys.modules['ziglang'] = None")
        path = f"{Path.cwd()}{os.pathsep}{os.environ['PYTHONPATH']}"
        with mock.patch.dict(os.environ, PYTHONPATH=path):
            yield


def variants():
    """Playsmith's speed without the native runtime, and with `threaded`, over its usual speed."""

    def rate(key, threaded=False):
        if key in unity.ROWS:
            return unity.measure(OURS, unity.ROWS[key], 0, threaded=threaded)["rate"]
        return measure_gymnasium(OURS, *GYMNASIUM_ROWS[key][:2], *["threaded"] * threaded)["rate"]

    def one_of_each(key):
        with no_compiler():
            plain = rate(key)
        usual = rate(key)
        return plain / usual, rate(key, threaded=True) / usual

    lines = []
    for key in "ball-12", "ball-sac", "cartpole-ppo", "cartpole-dqn":
        rounds = np.array([remembered(f"variants-{key}-{n}", one_of_each, key) for n in range(3)])
        lines.append([f"`{key}`", *(spread(each, 2) for each in rounds.T)])
    table(["Row", "Without the `sdk` extra", "With `threaded`"], lines)


def matrix_peak():
    """Crawler's whole update, with its advantages and shuffling, beside NumPy's best product."""
    from scenes import Crawler

    from playsmith.config import load_config
    from playsmith.runner.behavior import Behavior

    def seconds(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    game, square, shares = Crawler(), np.ones((2048, 2048), np.float32), []
    settings = load_config(unity.stock(unity.ROWS["crawler"])).for_behavior("Crawler")
    trainer, steps = (
        Behavior("Crawler", game.specs["Crawler"], settings, 0).trainer,
        game.reset(0, {}),
    )
    weights = {
        n: x.size for n, x in trainer.learned.state.items() if n[:6] == "model." and x.ndim > 1
    }
    # A product forwards and two backwards, but a first layer passes no gradient on.
    learning = sum(size * (2 if ".layers.0." in name else 3) for name, size in weights.items())
    judging = sum(size for name, size in weights.items() if ".actor." not in name)
    hyper = settings.hyperparameters
    operations = 2 * hyper.buffer_size * (hyper.num_epoch * learning + judging)
    for _ in range(1 + len(ROUNDS)):  # the first compiles
        while not trainer.update_due:
            trainer.observe(steps["Crawler"])
            steps = game.step(trainer.act())
        rate = operations / seconds(trainer.learn)
        peak = 2 * len(square) ** 3 / min(seconds(lambda: square @ square) for _ in range(8))
        shares.append(100 * rate / peak)
    print(f"crawler's update runs at {spread(shares[1:])}% of {peak / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    extras = {"longer": longer, "variants": variants, "processes": processes, "peak": matrix_peak}
    chosen = sys.argv[1:] or [*unity.ROWS, *GYMNASIUM_ROWS, *extras]
    header = ["Row", "Peer", "Steps/s", "Ratio", "First step, s", "Peak MB", "Ceiling; reward"]
    table(header, [line for key in chosen if key not in extras for line in compare(key)])
    for key in filter(extras.get, chosen):
        extras[key]()
