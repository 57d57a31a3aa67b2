"""Fresh bundles learn CartPole-v1 through `playsmith live`, on ONNX Runtime alone."""

import tempfile
from pathlib import Path

from harness import playsmith, remembered, spread, table

SEEDS, STEPS, TARGET = range(3), 150_000, 450


def measure(preset, seed):
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "bundle")
        playsmith("bundle", preset, "--out", bundle, "--seed", seed)
        (result,) = playsmith("live", bundle, "--steps", STEPS, "--seed", seed)[0].values()
    scores = {each["steps"]: each["mean_reward"] for each in result["evaluations"]}
    first = next((steps for steps, score in scores.items() if score >= TARGET), float("inf"))
    return {"first": first, "best": max(scores.values()), "last": scores[max(scores)]}


if __name__ == "__main__":
    rows = []
    for name, preset in ("DQN", "cartpole-dqn"), ("PPO", "cartpole"):
        runs = [remembered(f"live-{preset}-{seed}", measure, preset, seed) for seed in SEEDS]
        rows.append([name, *(spread([run[key] for run in runs]) for key in runs[0])])
    table(["Bundle", f"Steps to {TARGET}", "Best evaluation", "Last evaluation"], rows)
