"""Lets a bundle learn in a game, exactly as it would once shipped, and scores it along the way."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from playsmith.envs.base import Environment
from playsmith.evaluation.episodes import EVALUATION_SEEDS, episode_rewards
from playsmith.evaluation.players import one_player, play
from playsmith.runner.interrupts import Interrupts
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.policy import OnnxPolicy


class Evaluation(NamedTuple):
    """The bundle's score at one point in its learning."""

    steps: int  # learned from since the command began
    mean_reward: float


def learn_live(
    bundle: Bundle,
    game: Environment,
    test_game: Environment,
    *,
    steps: int,
    every: int,
    episodes: int,
    seed: int,
) -> Iterator[Evaluation]:
    """Learn, and yield a score `every` so many steps. It saves before each, and after a signal."""
    live = LiveTrainer(bundle.behavior, bundle, np.random.default_rng([seed, 2]))
    start, scored = live.trainer.step, 0
    playing = play(game, one_player(game, bundle.behavior, live), seed, checked=False)
    with Interrupts() as interrupts, suppress(KeyboardInterrupt):
        while scored < steps and not interrupts.requested:
            interrupts.wait_for_game(next, playing)
            live.work()
            done = live.trainer.step - start
            if done >= steps or done // every > scored // every:
                bundle.replace_learned(live.save_learned(), keep_previous=not scored)
                scored = done
                yield Evaluation(
                    done, interrupts.wait_for_game(_score, live, test_game, episodes, seed)
                )
    if scored < steps:
        bundle.replace_learned(live.save_learned(), keep_previous=not scored)


def _score(live: LiveTrainer, game: Environment, episodes: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    policy = OnnxPolicy(live.bundle.path, live.freeze(), deterministic=True, rng=rng)
    steps = play(game, one_player(game, live.behavior, policy), EVALUATION_SEEDS + seed)
    rewards = episode_rewards(steps, episodes)
    return float(rewards.get(live.behavior, next(iter(rewards.values()))).mean())
