"""A boss holds a target win rate in the duel, and shrugs off thrown fights.

    python benchmarks/fair_fight.py [adapting] [paused] [thrown] [--runtime native] [--runs FOLDER]

The dial was tuned on simulated coin flips, and on the styles rusher and archer.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from harness import HERE, WORK, playsmith, remembered, spread, table

from playsmith.experience.columns import Column, draw_noise
from playsmith.experience.normalizer import Moments, normalizer_inputs
from playsmith.games.duel import Duel, DuelGame
from playsmith.games.duel_rules import STYLES, Move, scripted_move
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import read_save

SEEDS, TARGETS, REPORTED = range(10), (0.3, 0.5, 0.7), ("turtle", "brute", "dodger")
SETTLING, FIGHTS = 30, 230
PLAYERS = {"weak": (0.1, 0.1), "strong": (0.9, 0.9), "improving": (0.1, 0.9)}  # first, last skill
PROBE_EVERY, PROBE_FIGHTS = 10, 20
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


class Match(DuelGame):
    """One player against a bundle, fight by fight. A player who `throws` stands still."""

    throws = False

    def __init__(self, bundle, seed, style, target):
        super().__init__(seed, style)
        options = {"runtime": OPTIONS.runtime} if OPTIONS.runtime else {}
        self.bundle, self.learning = (
            bundle,
            self.learn("Boss", bundle.path, budget_ms=None, **options),
        )
        self.learning.target_win_rate = target

    def player_move(self):
        return Move() if self.throws else super().player_move()

    def fight(self):
        """Whether the boss wins the next one."""
        self.step()
        while not self.duel.fight.over:
            self.step()
        return self.duel.fight.lead > 0

    def copies_of_next_fight(self, count, rng):
        """The boss's lead at the end of each, with its weights and its dial as they stand."""
        with tempfile.TemporaryDirectory() as folder:
            self.learning.save(folder, buffer=False)
            saved = read_save(next(Path(folder).iterdir()))
        weights = saved["snapshots"].get(str(int(saved["control"]["playing"])), saved)
        moments = {key: Moments(**each) for key, each in weights["normalizer"].items()}
        act, target = self.bundle.act, self.learning.target_win_rate
        feed = {n: np.repeat(x, count, 0) if x.ndim else x for n, x in act.blank_inputs().items()}
        feed |= weights["state"] | normalizer_inputs(moments)
        feed |= {f"control.{name}": value for name, value in saved["control"].items()}
        feed["target"] = np.array(-1 if target is None else target, np.float32)
        feed["exploration"] = np.array(not self.learning.paused, np.float32)
        noise = {name: Column(x.shape[1:]) for name, x in feed.items() if name.endswith("_noise")}
        duels = [Duel(rng) for _ in range(count)]
        for duel in duels:
            duel.begin(self.style, self.skill, rng)
            duel.habits, duel.watched = self.duel.habits, self.duel.watched
        while going := [(row, duel) for row, duel in enumerate(duels) if not duel.fight.over]:
            for row, duel in going:
                feed["obs_0"][row], feed["action_masks"][row] = duel.observe(), duel.mask()
            outputs = act(feed | draw_noise(rng, noise, count))
            feed["history"] = outputs["next_history"]
            kinds, amounts = outputs["discrete"][:, 0].tolist(), outputs["continuous"].tolist()
            for row, duel in going:
                answer = scripted_move(duel.fight, duel.style, duel.skill, rng)
                duel.step(Move(kinds[row], *amounts[row]), answer, rng)
        return np.array([duel.fight.lead for duel in duels])


def hold(paused, style, player, target, seed):
    bundle = boss(style, "--same-algorithm") if paused else boss("rusher")
    match, rng = Match(bundle, seed, style, target), np.random.default_rng([seed, 1])
    if paused:
        match.learning.pause()
    wins, eases, leads, chances = [], [], [], []
    for fight, match.skill in enumerate(np.linspace(*PLAYERS[player], FIGHTS).tolist()):
        wins.append(match.fight())
        eases.append(match.learning.stats.ease)
        leads.append(abs(match.duel.fight.lead))
        if fight >= SETTLING and fight % PROBE_EVERY == 0:
            chances.append((match.copies_of_next_fight(PROBE_FIGHTS, rng) > 0).mean())
    # What the probes' own sampling adds to their variance is taken out again.
    sampling = np.mean([p * (1 - p) / (PROBE_FIGHTS - 1) for p in chances])
    return {
        "win_rate": np.mean(wins[SETTLING:]),
        "variance": np.var(chances, ddof=1) - sampling,
        "full_strength": np.mean(np.array(eases[SETTLING:]) == 0),
        "margin": np.median(leads[SETTLING:]),
    }


def win_rates(paused):
    rows = []
    for player in PLAYERS:
        for target in TARGETS:
            runs = []
            for seed in SEEDS:
                case = paused, REPORTED[seed % len(REPORTED)], player, target, seed
                runs.append(remembered("-".join(map(str, ("fair", *case))), hold, *case))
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
    match, rng = Match(boss("rusher"), seed, "rusher", None), np.random.default_rng([seed, 1])
    match.learning.pause()
    match.fight()
    before = match.copies_of_next_fight(100, rng).mean()
    match.learning.resume()
    match.learning.target_win_rate = target
    for match.throws in [False] * FAIR + [True] * THROWN:
        match.fight()
    match.throws = False
    wins = [match.fight() for _ in range(FAIR)]
    match.learning.target_win_rate = None
    match.learning.pause()
    match.fight()
    after = match.copies_of_next_fight(100, rng).mean()
    return {"lost": [*wins, True].index(True), "win_rate": np.mean(wins), "kept": after / before}


def thrown():
    runs = defaultdict(list)
    for seed in SEEDS[:5]:
        for name, value in remembered(f"thrown-{seed}", throw, 0.5, seed).items():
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
parser.add_argument("--runtime")
parser.add_argument("--runs", type=Path, default=WORK / "duel-runs", help="of the trained bosses")
OPTIONS, FOLDER = parser.parse_args(), tempfile.TemporaryDirectory()

if __name__ == "__main__":
    for name in OPTIONS.parts or PARTS:
        PARTS[name]()
        print(flush=True)
