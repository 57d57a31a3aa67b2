"""Reward against steps and against seconds, beside mlagents-learn. Usage: curves.py [GAME...]

Both read the same YAML, a preset without Playsmith's own keys, and train against the stand-in.
If it has run the games in DRAWN, it also draws them in docs/images/curves.svg.
"""

import sys
from pathlib import Path

import numpy as np
from harness import HERE, own_folder, remembered, score, share_of_expert, spread, table
from helpers import read_events
from unity_trainers import MLAGENTS, OURS, train

from playsmith.config import PRESETS
from playsmith.config.yaml_file import read_document

STEPS = {"ball": 60_000, "hallway": 80_000, "food": 120_000}
SEEDS = {"ball": 3, "hallway": 3, "food": 10}  # food's differ most
DRAWN = "ball", "hallway"
POINTS = 10
OWN_KEYS = "joint_ratio", "max_grad_norm", "scale_rewards"
COLOURS = {OURS: "#2563eb", MLAGENTS: "#ea580c"}


def run(trainer, game, seed):
    ((name, settings),) = read_document(PRESETS[game]).data["behaviors"].items()
    for key in OWN_KEYS:
        settings["hyperparameters"].pop(key, None)
    settings.update(max_steps=STEPS[game], summary_freq=STEPS[game] // POINTS)
    with own_folder():
        started, _ = train(trainer, {"behaviors": {name: settings}}, f"game:{game}", seed)
        events = read_events(Path("results/ppo", name))["Environment/Cumulative Reward"]
        final = score(f"results/ppo/{name}.onnx", "--env", f"game:{game}")
    points = [(step, when - started, reward) for step, when, reward in events[:POINTS]]
    return {"points": points, "final": final}


def results(game):
    return {
        trainer: [
            remembered(f"curve-{trainer}-{game}-{seed}", run, trainer, game, seed)
            for seed in range(SEEDS[game])
        ]
        for trainer in COLOURS
    }


def lines(game):
    for trainer, runs in results(game).items():
        means = [np.mean(each["points"], axis=0)[2] for each in runs]
        shares = [
            share_of_expert(x, f"game:{game}")[2] for x in (means, [r["final"] for r in runs])
        ]
        seconds = spread([each["points"][-1][1] for each in runs])
        yield [f"`{game}`", f"{STEPS[game]:,}", trainer, *map(spread, shares), seconds]


def draw(path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "playsmith"})
    figure, panels = plt.subplots(2, len(DRAWN), figsize=(8, 5.2), sharey="col", layout="tight")
    for game, pair in zip(DRAWN, panels.T, strict=True):
        pair[0].set_title(game)
        for trainer, runs in results(game).items():
            points = np.array([each["points"] for each in runs])
            steps, seconds, reward = np.median(points, axis=0).T
            band = points[..., 2].min(axis=0), points[..., 2].max(axis=0)
            axes = {"Thousands of steps": steps / 1000, "Seconds": seconds}
            for panel, (label, x) in zip(pair, axes.items(), strict=True):
                panel.plot(x, reward, color=COLOURS[trainer], label=trainer)
                panel.fill_between(x, *band, color=COLOURS[trainer], alpha=0.15, linewidth=0)
                panel.set_xlabel(label)
    for panel in panels[:, 0]:
        panel.set_ylabel("Training reward")
    panels[0, 0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    header = ["Game", "Steps", "Trainer", "Mean over training, %", "Final model, %", "Seconds"]
    table(header, [line for game in sys.argv[1:] or STEPS for line in lines(game)])
    if set(DRAWN) <= set(sys.argv[1:] or STEPS):
        draw(HERE.parent / "docs/images/curves.svg")
