"""How fast a bundle adapts to a new player or new rules, with one agent, and what it keeps.

    python benchmarks/adapting.py [styles] [rules] [known] [tuning] [baselines] [ablation]
        [bad_input] [--runtime python|native] [--seeds N] [--decisions N]

The learner was tuned on the rusher, the archer, the turtle and the ball on a slope.
"""

import argparse
import statistics
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from changed_ball import ChangedBall, ball_score
from duel_scores import duel_score
from harness import WORK, own_folder, remembered, source_digest, spread, table
from native_loop import NativeLoop

import playsmith
from playsmith.config import load_config
from playsmith.games.duel import DuelGame
from playsmith.games.duel_rules import STYLES, WAIT, Move
from playsmith.results.folder import RunFolder
from playsmith.tools.adapting import adapting_settings
from playsmith.tools.bundle import make_bundle

RUNS = WORK / "adapting-runs"
NEW_STYLES, TURN = ("brute", "dodger"), 1.2
MARKS = (*range(500, 5001, 500), 10_000, 15_000, 20_000)
HOUR = 36_000  # decisions, at ten a second
ABLATIONS = {
    "No practice: no anchors, a cold critic": {"practice_steps": 0},
    "No anchors": {"anchor_states": 0},
    "No critic warm-up in the game": {"critic_warm_up": 0},
    "No weight decay in the critic": {"critic_decay": 0},
    "No added exploration": {"explore": 0},
    "Drift capped at 0.1": {"max_drift": 0.1},
}


class Change(NamedTuple):
    """What a shipped character meets: a style of the duel, or `turned` controls of the ball."""

    name: str

    @property
    def shipped_for(self):
        return Change("rusher" if self.name in STYLES else "ball")

    def game(self, seed):
        return DuelGame(seed, self.name) if self.name in STYLES else ChangedBall(seed, turn=TURN)

    def score(self, model, episodes=200, seed=1000):
        if self.name in STYLES:
            return duel_score(model, self.name, episodes, seed)
        return ball_score(model, 0, TURN * (self.name == "turned"), episodes, seed)


def training_config(name):
    """The config of the run `ALGORITHM-OPPONENT`, where `all_but_STYLE` is the other four."""
    algorithm, opponent = name.split("-")
    ball = opponent in ("ball", "turned")
    preset = "duel-sac" if algorithm == "sac" else "ball" if ball else "duel"
    config = load_config(preset).to_json()
    (own,) = config["behaviors"].values()
    if ball and algorithm == "sac":
        own["max_steps"], own["reward_signals"] = 30_000, {"extrinsic": {"gamma": 0.99}}
    if ball:
        turned = {"env_path": "python:changed_ball:ChangedBall", "num_envs": 16}
        config["env_settings"] = turned if opponent == "turned" else {"env_path": "game:ball"}
        config["behaviors"] = {"Ball": own}
        config["environment_parameters"] = {"turn": TURN} if opponent == "turned" else {}
    elif opponent in STYLES:
        config["environment_parameters"] = {"style": STYLES.index(opponent)}
    else:
        others = [[i, i + 0.99] for i, style in enumerate(STYLES) if f"all_but_{style}" != opponent]
        sampler = {"sampler_type": "multirangeuniform", "sampler_parameters": {"intervals": others}}
        config["environment_parameters"], own["max_steps"] = {"style": sampler}, 60_000
    return config


def trained(name):
    """A run's exported policy. It is trained once, whatever later changes in the source."""
    if not any((RUNS / name).glob("*.onnx")):
        where = {"results_dir": str(RUNS), "run_id": name, "force": True}
        playsmith.train(training_config(name), seed=100, progress=False, **where)
    return next((RUNS / name).glob("*.onnx"))


@cache
def frozen_score(change, run):
    """Of a run's policy, or of random play, over 1,000 episodes."""
    return change.score(run and trained(run).read_bytes(), 1000)


def bundle(run, kind):
    """The default bundle of a run, or else one of the baselines or `ABLATIONS`."""
    out = WORK / "adapting-bundles" / source_digest() / f"{run}-{slug(kind)}"
    if not out.exists():
        folder = RunFolder(trained(run).parent)
        config = load_config(folder.configuration).to_json()
        (own,) = config["behaviors"].values()
        if kind == "release":
            own["keep_good_weights"] = False
        elif kind != "default":
            (settings,) = load_config(config).behaviors.values()
            adapting = adapting_settings(settings)
            own["hyperparameters"] = asdict(adapting.hyperparameters) | ABLATIONS.get(kind, {})
            own["trainer_type"] = "adapt"
        source = None if kind == "fresh" else folder
        make_bundle(
            load_config(config), out, run=source, ask_game=not source, adapt=kind == "default"
        )
    return out


def slug(text):
    return "".join(filter(str.isalnum, text))


def learn(game, path, seed, marks, score):
    """Play a game with a bundle, and score a snapshot at each mark."""
    if options.runtime == "native":
        game = learning = NativeLoop(game, path, seed, max_steps=200)
    else:
        learning = game.learn(game.agents[0].behavior, path, budget_ms=None)
    results = {}
    with own_folder():
        for before, mark in zip((0, *marks), marks, strict=False):
            for _ in range(mark - before):
                game.step()
            learning.freeze("snapshot.onnx")
            stats = learning.stats
            results[str(mark)] = score(Path("snapshot.onnx").read_bytes(), mark) | {
                "played": stats.mean_reward,
                "drift": stats.drift,
                "restores": stats.restores,
            }
    return results


def curves(change, algorithm, kind="default", marks=MARKS, against=None):
    """For each seed, the scores at each mark."""
    marks = tuple(mark for mark in marks if mark <= options.decisions)

    def measure(seed):
        def score(model, mark):
            old = {"old": change.shipped_for.score(model)} if mark in (5000, marks[-1]) else {}
            return {"new": change.score(model, seed=1000 + seed)} | old

        path = bundle(f"{algorithm}-{against or change.shipped_for.name}", kind)
        return learn(change.game(seed), path, seed, marks, score)

    name = f"adapting-{options.runtime}-{change.name}-{algorithm}-{slug(kind)}-{marks[-1]}"
    name += f"-{against}" if against else ""
    return [remembered(f"{name}-{seed}", measure, seed) for seed in range(options.seeds)]


def summary(change, algorithm, runs):
    """The share of the gap that is closed at some marks, the dips, and the old score kept."""
    shipped = f"{algorithm}-{change.shipped_for.name}"
    frozen, best = frozen_score(change, shipped), frozen_score(change, f"sac-{change.name}")
    closed = [
        spread([100 * (run[mark]["new"] - frozen) / (best - frozen) for run in runs])
        if mark in runs[0]
        else ""
        for mark in ("2000", "5000", "20000")
    ]
    floor = frozen - 0.05 * (best - frozen_score(change, None))
    dips = sum(min(each["new"] for each in run.values()) < floor for run in runs)
    old = frozen_score(change.shipped_for, shipped)
    kept = [100 * min(each["old"] for each in run.values() if "old" in each) / old for run in runs]
    return [*closed, f"{dips} of {len(runs)}", spread(kept)]


SUMMARY = ["Gap closed at 2,000, %", "5,000", "20,000", "Seeds that dip", "Old score kept, %"]


def adaptation(changes):
    rows = []
    for change in changes:
        for algorithm in "ppo", "sac":
            runs = curves(change, algorithm)
            players = None, f"{algorithm}-{change.shipped_for.name}", f"sac-{change.name}"
            ends = [f"{frozen_score(change, run):.2f}" for run in players]
            played = f"{statistics.median(run['5000']['played'] for run in runs):.2f}"
            rows.append([change.name, algorithm.upper(), *ends, *summary(change, algorithm, runs)])
            rows[-1].append(played)
    ends = ["Random", "Frozen", "Specialist"]
    table(["Meets", "Trained by", *ends, *SUMMARY, "Reward as played, to 5,000"], rows)


def known():
    """A boss meets a style that it already beats, so it has little to gain and much to lose."""
    rows = []
    for change in map(Change, NEW_STYLES):
        best, chance = frozen_score(change, f"sac-{change.name}"), frozen_score(change, None)
        for label, run in ("That style", change.name), ("The other four", f"all_but_{change.name}"):
            runs, frozen = curves(change, "sac", against=run), frozen_score(change, f"sac-{run}")
            floor = frozen - 0.05 * (best - chance)
            lowest = [min(each["new"] for each in run.values()) for run in runs]
            last = [run[str(options.decisions)]["new"] for run in runs]
            dips = f"{sum(score < floor for score in lowest)} of {len(runs)}"
            ends = f"{frozen:.2f}", f"{floor:.2f}", spread(lowest, 2), spread(last, 2)
            rows.append([change.name, label, *ends, dips])
    ends = ["Frozen", "A dip is below", "Lowest snapshot", "Last"]
    table(["Meets", "Trained against", *ends, "Seeds that dip"], rows)


def baselines():
    rows = []
    for change in map(Change, (*NEW_STYLES, "turned")):
        for label, algorithm, kind in (
            ("PPO, as released", "ppo", "release"),
            ("SAC, as released", "sac", "release"),
            ("Fresh weights", "ppo", "fresh"),
        ):
            runs = curves(change, algorithm, kind, (2000, 5000, 20_000))
            rows.append([change.name, label, *summary(change, algorithm, runs)])
        if change.name in STYLES:
            run = f"sac-all_but_{change.name}"
            scores = {
                "new": frozen_score(change, run),
                "old": frozen_score(change.shipped_for, run),
            }
            runs = [dict.fromkeys(("2000", "5000", "20000"), scores)]
            rows.append([change.name, "Frozen, from the other four", *summary(change, "sac", runs)])
    table(["Meets", "Bundle", *SUMMARY], rows)


def ablation():
    change, rows = Change("dodger"), []
    for kind in "default", *ABLATIONS:
        runs = curves(change, "sac", kind, MARKS[:10])
        rows.append([kind.capitalize(), *summary(change, "sac", runs)])
    table(["Bundle", *SUMMARY], rows)


def bad_input():
    """After an hour against each player, the score against the style that it was shipped for."""
    rusher, rows = Change("rusher"), []

    def measure(run, move, seed):
        game = DuelGame(seed)
        game.player_move = lambda: move
        marks = (HOUR // 6, HOUR)
        scores = learn(
            game, bundle(run, "default"), seed, marks, lambda m, _: {"old": rusher.score(m)}
        )
        return [each["old"] for each in scores.values()]

    for name, move in ("Stands still", Move(WAIT)), ("Walks in and loses", Move(WAIT, 1.0)):
        for run in "ppo-rusher", "sac-rusher":
            key = f"adapting-{options.runtime}-{slug(name)}-{run}"
            scores = [remembered(f"{key}-{s}", measure, run, move, s) for s in range(options.seeds)]
            kept = 100 * np.array(scores) / frozen_score(rusher, run)
            rows.append([name, run[:3].upper(), *map(spread, kept.T)])
    table(["The player", "Trained by", "Score kept after ten minutes, %", "After an hour"], rows)


PARTS = {
    "styles": partial(adaptation, [Change(style) for style in NEW_STYLES]),
    "rules": partial(adaptation, [Change("turned")]),
    "known": known,
    "tuning": partial(adaptation, [Change("turtle"), Change("archer")]),
    "baselines": baselines,
    "ablation": ablation,
    "bad_input": bad_input,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runtime", choices=("python", "native"), default="native")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--decisions", type=int, choices=(5000, 20_000), default=20_000)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part]()
        print(flush=True)
