"""Fresh bundles learn CartPole-v1 for a million live steps, and must not fall back.

    python benchmarks/good_weights.py [ppo] [dqn] [unguarded] [--runtime python]

`unguarded` is DQN with `keep_good_weights: false`, for a fifth of the steps.
"""

import argparse
import tempfile
from functools import lru_cache
from pathlib import Path

import gymnasium
import numpy as np
from harness import HERE, playsmith, remembered, table
from lone_agent import AGENTS

from playsmith.runtime.bundle import Bundle
from playsmith.runtime.graph import OnnxGraph

SEEDS, STEPS, SOLVED = range(3), 1_000_000, 450
GAME, LIMIT, EVERY = "CartPole-v1", 500, 5000
BUNDLES = {
    "ppo": ("cartpole", True, STEPS),
    "dqn": ("cartpole-dqn", True, STEPS),
    "unguarded": ("cartpole-dqn", False, STEPS // 5),
}


def greedy_score(model, seed):
    """As `playsmith live` scores: the same 10 episodes each time."""
    graph, games = OnnxGraph(model), [gymnasium.make(GAME).unwrapped for _ in range(10)]
    seen = {game: game.reset(seed=1000 * (seed + 1) + n)[0] for n, game in enumerate(games)}
    total = 0
    for _ in range(LIMIT):
        feed = {"obs_0": np.array([*seen.values()]), "action_masks": np.ones((len(seen), 2), "f4")}
        choices = graph(feed)["deterministic_discrete_actions"].ravel().tolist()
        steps = {game: game.step(choice) for game, choice in zip(seen, choices, strict=True)}
        seen = {game: step[0] for game, step in steps.items() if not step[2]}
        total += len(steps)
        if not seen:
            break
    return total / len(games)


def measure(preset, guarded, steps, seed, runtime):
    text = (HERE.parent / f"src/playsmith/config/presets/{preset}.yaml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "config.yaml"), Path(folder, "bundle")
        config.write_text(text.replace(":\n", f":\n  keep_good_weights: {guarded}\n", 1))
        playsmith("bundle", config, "--out", out, "--seed", seed)
        agent = AGENTS[runtime](Bundle(out), seed)
    game, score_of = gymnasium.make(GAME).unwrapped, lru_cache(maxsize=1)(greedy_score)
    seen, length, scores, lengths = game.reset(seed=seed)[0], 0, [], []
    for step in range(1, steps + 1):
        choice, _ = agent.act(seen.tolist(), 1.0, [True, True])
        (seen, _, fell, *_), length = game.step(choice), length + 1
        if fell or length == LIMIT:
            agent.end(seen.tolist(), 1.0, truncated=not fell)
            lengths.append(length)
            seen, length = game.reset()[0], 0
        agent.work()
        if step % EVERY == 0:
            scores.append(score_of(agent.freeze(), seed))
    first = next((at for at, score in enumerate(scores) if score >= SOLVED), None)
    later = scores[first or 0 :]
    played = np.array(lengths)[np.cumsum(lengths) > EVERY * (1 + (first or 0))]
    return [
        "never" if first is None else f"{EVERY * (first + 1):,}",
        f"{min(later):.0f}",
        f"{sum(score < SOLVED for score in later)} of {len(later)}",
        agent.stats().restores,
        f"{played.mean():.0f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("bundles", nargs="*", help=", ".join(BUNDLES))
    parser.add_argument("--runtime", choices=AGENTS, default="native")
    arguments, rows = parser.parse_args(), []
    for name in arguments.bundles or BUNDLES:
        for seed in SEEDS:
            case = *BUNDLES[name], seed, arguments.runtime
            rows.append([name, seed, *remembered(f"good-{name}-{seed}-{case[-1]}", measure, *case)])
    header = f"Steps to {SOLVED}", "Lowest score after", f"Scores below {SOLVED}", "Restores"
    table(["Bundle", "Seed", *header, "Mean episode played after"], rows)
