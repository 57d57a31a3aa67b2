"""Lets a bundle learn in a game, exactly as it would once shipped, and scores it along the way."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np

from playsmith.envs.base import Environment
from playsmith.evaluation.episodes import EVALUATION_SEEDS, episode_rewards
from playsmith.evaluation.players import one_player, play
from playsmith.runner.interrupts import Interrupts
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.learning_stats import LearningStats
from playsmith.runtime.policy import OnnxPolicy
from playsmith.runtime.runtimes import open_host

Value = TypeVar("Value")


class Evaluation(NamedTuple):
    """The bundle's score at one point in its learning."""

    steps: int  # learned from since the command began
    mean_reward: float
    win_rate: float | None  # over the second half of the episodes that it has learned in
    stats: LearningStats


def learn_live(
    bundle: Bundle,
    game: Environment,
    test_game: Environment,
    *,
    steps: int,
    every: int,
    episodes: int,
    seed: int,
    target_win_rate: float | None = None,
    runtime: str = "python",
) -> Iterator[Evaluation]:
    """Learn, and yield a score `every` so many steps. It saves before each, and after a signal."""
    live = open_host(runtime, bundle.behavior, bundle, np.random.default_rng([seed, 2]))
    live.target, start, scored = target_win_rate, live.step, 0
    wins: dict[str, list[bool]] = defaultdict(list)
    playing = play(game, one_player(game, bundle.behavior, live), seed, checked=False)
    # The same weights would earn the same score, and the last good ones may stand for long.
    score_of = lru_cache(maxsize=1)(partial(_score, bundle, test_game, episodes, seed))
    with Interrupts() as interrupts, suppress(KeyboardInterrupt):
        while scored < steps and not interrupts.requested:
            for behavior, (_, ended) in interrupts.wait_for_game(next, playing).items():
                wins[behavior] += (ended.reward + ended.group_reward > 0).tolist()
            live.work()
            done = live.step - start
            if done >= steps or done // every > scored // every:
                bundle.replace_learned(live.save_learned(), keep_previous=not scored)
                scored = done
                score = interrupts.wait_for_game(score_of, live.freeze())
                won = _own(wins, bundle.behavior)
                win_rate = fmean(won[len(won) // 2 :]) if won else None
                yield Evaluation(done, score, win_rate, live.stats())
    if scored < steps:
        bundle.replace_learned(live.save_learned(), keep_previous=not scored)


def _score(bundle: Bundle, game: Environment, episodes: int, seed: int, model: bytes) -> float:
    rng = np.random.default_rng(seed)
    policy = OnnxPolicy(bundle.path, model, deterministic=True, rng=rng)
    steps = play(game, one_player(game, bundle.behavior, policy), EVALUATION_SEEDS + seed)
    return float(_own(episode_rewards(steps, episodes), bundle.behavior).mean())


def _own(by_behavior: dict[str, Value], behavior: str) -> Value:
    """The entry of the bundle's behavior, which a game with only one may call otherwise."""
    return by_behavior.get(behavior, next(iter(by_behavior.values())))
