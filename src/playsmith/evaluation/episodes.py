"""Collects the rewards of whole episodes, by which a model is scored."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.experience.episodes import Episodes
from playsmith.spec import Array
from playsmith.steps import Steps

EVALUATION_SEEDS = 1_000_000  # apart from those that a user would train on
STEP_LIMIT = 200_000  # steps of the game in which some episode that counts must end


def episode_rewards(game: Iterable[dict[str, Steps]], count: int) -> dict[str, Array]:
    """By behavior, the rewards of the first `count` episodes to begin, with their group's.

    Taking the first to end would favour short episodes whenever several agents play at once.
    """
    episodes: dict[str, Episodes] = defaultdict(Episodes)
    rewards: dict[str, Array] = {}  # NaN until the episode ends
    waited = 0
    for steps in game:
        waited += 1
        for behavior, (decisions, terminals) in steps.items():
            if behavior not in rewards:
                rewards[behavior] = np.full(count, np.nan)
            if len(terminals.agent):
                _, positions, own, shared, *_ = episodes[behavior].end(terminals)
                if (counted := positions.episode < count).any():
                    rewards[behavior][positions.episode[counted]] = (own + shared)[counted]
                    waited = 0
            episodes[behavior].advance(decisions)
        if not waited and not any(np.isnan(each).any() for each in rewards.values()):
            break
        if waited > STEP_LIMIT:
            stuck = ", ".join(repr(name) for name, each in rewards.items() if np.isnan(each).any())
            raise PlaysmithError(
                f"No episode of {stuck or 'any behavior'} ended in {STEP_LIMIT:,} steps, so there "
                "is no score. End the episodes, or give them a step limit."
            )
    return rewards
