"""POCA and self-play. Usage: teams.py [PART...]"""

import tempfile
from pathlib import Path

from harness import parts, playsmith, remembered, score, spread, table
from helpers import train
from trainers.test_groups import share_of_wins

from playsmith.config import PRESETS
from playsmith.config.yaml_file import read_document


def trained(preset, trainer_type, seed, judge):
    config = read_document(PRESETS[preset]).data
    own = config.get("default_settings") or next(iter(config["behaviors"].values()))
    own |= {"trainer_type": trainer_type, "checkpoint_interval": 10_000, "keep_checkpoints": 0}
    with tempfile.TemporaryDirectory() as folder:
        return judge(train(config, None, seed=seed, results_dir=folder).folder)


def poca_beside_ppo(preset, seeds, figure, judge):
    rows = []
    for kind in "poca", "ppo":
        results = [
            remembered(f"{preset}-{kind}-{n}", trained, preset, kind, n, judge) for n in seeds
        ]
        rows.append([f"`{preset}`", kind, spread(results, 2)])
    table(["Preset", "Trainer", figure], rows)


def escape():
    poca_beside_ppo("escape", range(5), "Share of wins", lambda run: share_of_wins(run, 1000))


def simple_spread():
    poca_beside_ppo("spread", range(3), "Reward", score)
    print(f"Random play: {score('random', '--env', 'pettingzoo:mpe2.simple_spread_v4'):.2f}")


def match(run, rival, games, *flags):
    return playsmith("eval", run, "--against", rival, "--episodes", games, "--seed", 1000, *flags)[
        0
    ]


def tictactoe():
    def losses(run):
        return [side["losses"] for side in match(run, "random", 2000)["sides"]]

    runs = [remembered(f"tictactoe-{n}", trained, "tictactoe", "dqn", n, losses) for n in range(3)]
    rows = zip(["First", "Second"], map(spread, zip(*runs, strict=True)), strict=True)
    table(["AgentState", "Losses in 1,000 games against a random player"], rows)


def pong():
    steps = 0, 10_000, 20_000

    def wins(run):
        copies = {round(int(p.stem[5:]), -4): p for p in Path(run, "Pong").glob("*.onnx")}
        return [match(run, copies[step], 400)["wins"] / 4 for step in steps]

    runs = [remembered(f"pong-{seed}", trained, "pong", "ppo", seed, wins) for seed in range(3)]
    rows = zip(steps, map(spread, zip(*runs, strict=True)), strict=True)
    table(["Against itself at step", "% of 400 games won"], rows)


if __name__ == "__main__":
    parts(escape=escape, spread=simple_spread, tictactoe=tictactoe, pong=pong)
