"""A boss holds a target win rate in the duel, and shrugs off thrown fights.

    python benchmarks/fair_fight.py [adapting] [paused] [thrown] [--runtime python] [--seeds N]

The dial was tuned on simulated coin flips, and checked on the rusher, the archer and the turtle.
"""

import argparse
import copy
import statistics
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from harness import HERE, WORK, playsmith, remembered, spread, table
from lone_agent import AGENTS

from playsmith.games.duel import Duel
from playsmith.games.duel_rules import STYLES, Move, scripted_move
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import decode_save

TARGETS, REPORTED = (0.3, 0.5, 0.7), ("turtle", "brute", "dodger")
SETTLING, FIGHTS = 30, 230
PLAYERS = {"weak": (0.1, 0.1), "strong": (0.9, 0.9), "improving": (0.1, 0.9)}  # first, last skill
PROBE_EVERY, PROBE_FIGHTS = 20, 16
THROWN, FAIR = 200, 30


@cache
def boss(style, *flags):
    """A bundle of the SAC boss that was trained against this style."""
    run, out = OPTIONS.runs / f"sac-{style}", Path(FOLDER.name, "-".join((style, *flags)))
    if not (run / "Boss.onnx").exists():
        preset = HERE.parent / "src/playsmith/config/presets/duel-sac.yaml"
        config = Path(FOLDER.name, "config.yaml")
        config.write_text(preset.read_text().replace("style: 0", f"style: {STYLES.index(style)}"))
        playsmith("train", config, "--results-dir", run.parent, "--run-id", run.name, "--force")
    playsmith("bundle", "--from", run, "--out", out, *flags)
    return Bundle(out)


class Match:
    """One scripted player against a bundle, fight by fight. One who `throws` stands still."""

    def __init__(self, bundle, seed, style, target):
        self.style, self.skill, self.throws = style, 0.5, False
        self.rng = np.random.default_rng(seed)
        self.duel = Duel(self.rng)
        self.boss, self.copy = (AGENTS[OPTIONS.runtime](bundle, seed + n) for n in (0, 1000))
        self.boss.target = target

    def fight(self):
        """The boss's lead at the end of the next one."""
        reward = self._play(self.boss, self.duel)
        self.boss.end(self.duel.observe(), reward)
        return self.duel.fight.lead

    def copies_of_next_fight(self, count):
        """Its lead in each, with its weights and its dial as they stand."""
        self.copy.resume(decode_save(self.boss.save_bytes(experience=False), Path()))
        self.copy.target, self.copy.learning, leads = self.boss.target, self.boss.learning, []
        for _ in range(count):
            self._play(self.copy, duel := copy.copy(self.duel))
            self.copy.abandon_episodes()  # with no ending, which would turn the dial
            leads.append(duel.fight.lead)
        return np.array(leads)

    def _play(self, boss, duel):
        duel.begin(self.style, self.skill, self.rng)
        reward, learns = 0.0, boss is self.boss and boss.learning
        while not duel.fight.over:
            kind, amounts = boss.act(duel.observe(), reward, duel.mask())
            answer = scripted_move(duel.fight, duel.style, duel.skill, self.rng)
            reward = duel.step(Move(kind, *amounts), Move() if self.throws else answer, self.rng)
            if learns:
                boss.work()
        return reward


def hold(paused, style, player, target, seed):
    bundle = boss(style, "--same-algorithm") if paused else boss("rusher")
    match, eases, leads, chances = Match(bundle, seed, style, target), [], [], []
    match.boss.learning = not paused
    for fight, match.skill in enumerate(np.linspace(*PLAYERS[player], FIGHTS).tolist()):
        leads.append(match.fight())
        eases.append(match.boss.stats().ease)
        if fight >= SETTLING and fight % PROBE_EVERY == 0:
            chances.append((match.copies_of_next_fight(PROBE_FIGHTS) > 0).mean())
    # What the probes' own sampling adds to their variance is taken out again.
    sampling = np.mean([p * (1 - p) / (PROBE_FIGHTS - 1) for p in chances])
    return {
        "win_rate": np.mean(np.array(leads[SETTLING:]) > 0),
        "variance": np.var(chances, ddof=1) - sampling,
        "full_strength": np.mean(np.array(eases[SETTLING:]) == 0),
        "margin": np.median(np.abs(leads[SETTLING:])),
    }


def win_rates(paused):
    rows = []
    for row, player in enumerate(PLAYERS):
        for column, target in enumerate(TARGETS):
            runs = []
            for seed in range(OPTIONS.seeds):
                case = paused, REPORTED[(seed + row + column) % len(REPORTED)], player, target, seed
                runs.append(
                    remembered("-".join(map(str, ("fair", OPTIONS.runtime, *case))), hold, *case)
                )
            # A boss that spends over a tenth of its fights at full strength has none to spare.
            able = [run for run in runs if run["full_strength"] <= 0.1]
            rates = [run["win_rate"] for run in able]
            variance = statistics.fmean(run["variance"] for run in able) if able else 0
            rows.append(
                [
                    player,
                    target,
                    spread([run["win_rate"] for run in runs], 2),
                    f"{sum(round(abs(rate - target), 6) <= 0.05 for rate in rates)} of {len(able)}",
                    f"{max(variance, 0) ** 0.5:.3f}",
                    f"{statistics.median(run['margin'] for run in runs):.0f}",
                ]
            )
    header = "Player", "Target", "Win rate", "Within 0.05, of those strong enough"
    table([*header, "Spread of the chance", "Winner's lead"], rows)


def throw(target, seed):
    match = Match(boss("rusher"), seed, "rusher", None)

    def strength():
        match.boss.target, match.boss.learning = None, False
        match.fight()
        return match.copies_of_next_fight(50).mean()

    before = strength()
    match.boss.target, match.boss.learning = target, True
    for match.throws in [False] * FAIR + [True] * THROWN:
        match.fight()
    match.throws = False
    wins = [match.fight() > 0 for _ in range(FAIR)]
    after = strength()
    return {"lost": [*wins, True].index(True), "win_rate": np.mean(wins), "kept": after / before}


def thrown():
    runs = defaultdict(list)
    for seed in range(OPTIONS.seeds):
        for name, value in remembered(f"thrown-{OPTIONS.runtime}-{seed}", throw, 0.5, seed).items():
            runs[name].append(value)
    table(
        [
            "Losses before its first win",
            f"Win rate in the next {FAIR}",
            "Lead, to the shipped one's",
        ],
        [[spread(runs["lost"]), spread(runs["win_rate"], 2), spread(runs["kept"], 2)]],
    )


PARTS = {"adapting": lambda: win_rates(False), "paused": lambda: win_rates(True), "thrown": thrown}
parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
parser.add_argument("--runtime", choices=AGENTS, default="native")
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--runs", type=Path, default=WORK / "duel-runs", help="of the trained bosses")
OPTIONS, FOLDER = parser.parse_args(), tempfile.TemporaryDirectory()

if __name__ == "__main__":
    for name in OPTIONS.parts or PARTS:
        PARTS[name]()
        print(flush=True)
