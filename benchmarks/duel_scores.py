"""Scores a policy on the duel quickly: many arenas, and one call of the policy for them all."""

import numpy as np

from playsmith.games.duel import Duel
from playsmith.games.duel_rules import Move, scripted_move
from playsmith.runtime.graph import OnnxGraph

ARENAS, WARM_UP = 50, 25


def duel_score(model, style, fights=200, seed=0, patched=False):
    """The mean reward of an exported policy's sampled play, as in `playsmith eval`.

    Before its fights each arena plays `WARM_UP` steps, so that the player's habits are known.
    """
    graph, rng = OnnxGraph(model), np.random.default_rng([seed, 7])
    duels = [Duel(rng, patched) for _ in range(ARENAS)]
    left, total, steps = dict.fromkeys(duels, fights // ARENAS), 0.0, 0
    while duels := [duel for duel in duels if left[duel]]:
        if steps in (0, WARM_UP):
            total = 0.0
            for duel in duels:
                duel.begin(style, 0.5, rng)
        out = graph(
            {
                "obs_0": np.array([duel.observe() for duel in duels], np.float32),
                "action_masks": np.array([duel.mask() for duel in duels], np.float32),
            }
        )
        actions = out["discrete_actions"].ravel().tolist(), out["continuous_actions"].tolist()
        for duel, kind, continuous in zip(duels, *actions, strict=True):
            answer = scripted_move(duel.fight, style, duel.skill, rng)
            total += duel.step(Move(kind, *continuous), answer, rng)
            if duel.fight.over:
                left[duel] -= steps >= WARM_UP
                duel.begin(style, 0.5, rng)
        steps += 1
    return total / (fights // ARENAS * ARENAS)
