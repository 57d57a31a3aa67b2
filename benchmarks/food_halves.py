"""What `food`'s expert loses when one half of its hybrid action is random."""

import numpy as np
from harness import table

from playsmith.envs.opening import open_environment
from playsmith.steps import random_actions
from playsmith.training.players import play
from playsmith.training.scoring import episode_rewards


def score(*random_halves):
    rng = np.random.default_rng(0)
    with open_environment("game:food") as game:

        def decide(steps):
            drawn = random_actions(game.specs["Food"].actions, steps.decisions.mask, rng)
            halves = {half: getattr(drawn, half) for half in random_halves}
            return game.heuristic_actions("Food")._replace(**halves)

        return episode_rewards(play(game, lambda _: decide, 1000), 200)["Food"].mean()


if __name__ == "__main__":
    expert = score()
    scores = {half: score(half) for half in ("continuous", "discrete")}
    rows = [[half, f"{x:.2f}", f"{1 - x / expert:.0%}"] for half, x in scores.items()]
    table(["Random half", f"Reward (expert: {expert:.2f})", "Lost"], rows)
