"""How much of what a boss has learned about one player survives a patch of the duel.

    python benchmarks/patches.py [--runtime python|native] [--seeds N] [--styles STYLE...]

The patch adds an observation and an action, and retrains the shipped weights. The upgrade was tuned
on the archer.
"""

import argparse
import logging
import statistics
from functools import cache
from pathlib import Path

from adapting import NEW_STYLES, RUNS, trained, training_config
from duel_scores import duel_score
from harness import WORK, own_folder, remembered, source_digest, spread, table

import playsmith
from playsmith.config import load_config
from playsmith.games.duel import DuelGame, PatchedDuelGame
from playsmith.results.folder import RunFolder
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import read_save
from playsmith.tools.bundle import make_bundle

DECISIONS, FIGHTS = 5000, 100
LEAST_GAIN = 0.5  # a share of less would be noise
RETRAINED = {"grown": "From the old weights", "scratch": "From scratch"}


def retrained(algorithm, how):
    """The run of the patched game, against the rusher as before."""
    first, folder = f"{algorithm}-rusher", RUNS / f"{algorithm}-patched-{how}"
    if not any(folder.glob("*.onnx")):
        config = training_config(first)
        config["env_settings"]["env_path"] = "python:playsmith.games.duel:PatchedDuelGame"
        if how == "grown":
            start = {"initialize_from": str(trained(first).parent), "grow": True}
            config["checkpoint_settings"] |= start
        where = {"results_dir": str(RUNS), "run_id": folder.name, "force": True}
        playsmith.train(config, seed=1, progress=False, **where)
    return folder


@cache
def bundle(algorithm, how=None):
    """The default bundle of the first release, or of a patch that upgrades that."""
    out = WORK / "patches-bundles" / source_digest() / f"{algorithm}-{how or 'first'}"
    if not out.exists():
        run = RunFolder(retrained(algorithm, how) if how else trained(f"{algorithm}-rusher").parent)
        old, settings = how and bundle(algorithm), load_config(run.configuration)
        make_bundle(settings, out, run=run, ask_game=False, adapt=True, upgrades=old)
    return Bundle(out)


@cache
def shipped_score(algorithm, how, style):
    return duel_score(bundle(algorithm, how).freeze(), style, 4 * FIGHTS, 1000, patched=bool(how))


def measure(algorithm, style, seed):
    """The save's score, and for each patch its score as it loads and after its owed updates,
    and then against the rusher.
    """

    def start(game, how):
        path = bundle(algorithm, how).path
        return game.learn("Boss", path, budget_ms=None, runtime=options.runtime)

    def score(learning, patched, style=style):
        learning.freeze("frozen.onnx")
        return duel_score(Path("frozen.onnx").read_bytes(), style, FIGHTS, 1000 + seed, patched)

    with own_folder():
        learning = start(game := DuelGame(seed, style), None)
        for _ in range(DECISIONS):
            game.step()
        assert learning.save("player")
        # `freeze` may write the last good weights, so the save counts as the better of the two.
        own = bundle(algorithm).freeze(read_save(*Path("player").iterdir())["state"])
        scores = {"frozen": score(learning, False)}
        same = own == Path("frozen.onnx").read_bytes()
        scores["own"] = scores["frozen"] if same else duel_score(own, style, FIGHTS, 1000 + seed)
        scores["save"] = max(scores.values())
        for how in RETRAINED:
            learning = start(game := PatchedDuelGame(seed, style), how)
            assert learning.load("player")
            at_once = score(learning, True)
            game.step()  # with no frame budget, this one decision makes all the updates
            scores[how] = at_once, score(learning, True), score(learning, True, "rusher")
    return scores


def kept(algorithm, style):
    key, seeds = f"patches-{options.runtime}-{algorithm}-{style}", range(options.seeds)
    runs = [remembered(f"{key}-{seed}", measure, algorithm, style, seed) for seed in seeds]
    first = shipped_score(algorithm, None, style)
    runs = [run for run in runs if run["save"] - first >= LEAST_GAIN]
    for how, label in RETRAINED.items() if runs else ():
        second = shipped_score(algorithm, how, style)
        saved = statistics.median(run["save"] for run in runs)
        upgraded = statistics.median(run[how][1] for run in runs)
        shares = [
            spread([100 * (run[how][when] - origin) / (run["save"] - first) for run in runs])
            for when, origin in [(0, second), (1, second), (1, first)]
        ]
        rusher = [100 * run[how][2] / shipped_score(algorithm, how, "rusher") for run in runs]
        scores = (f"{each:.2f}" for each in (first, saved, second, upgraded))
        yield [style, algorithm.upper(), len(runs), label, *scores, *shares, spread(rusher)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runtime", choices=("python", "native"), default="native")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--styles", nargs="+", default=NEW_STYLES)
    parser.add_argument("--algorithms", nargs="+", default=("ppo", "sac"))
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    header = ["Player", "Trained by", "Seeds", "Retrained"]
    header += ["Shipped", "Save", "Patched", "Upgraded"]
    header += ["Kept as it loads, %", "After its updates, %", "Over the first shipped, %"]
    header.append("Against the rusher, %")
    pairs = [(algorithm, style) for algorithm in options.algorithms for style in options.styles]
    table(header, [row for pair in pairs for row in kept(*pair)])
