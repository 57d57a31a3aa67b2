"""Plays two models against each other, from each side in turn."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.experience.episodes import Episodes
from playsmith.settings.parameters import Values
from playsmith.spec import Array
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import overwrite, take
from playsmith.training.players import Cast, Decide, play
from playsmith.training.scoring import PATIENCE
from playsmith.training.self_play import results


def play_match(
    game: Environment,
    casts: Callable[[int], tuple[Cast, Cast]],
    games: int,
    seed: int,
    parameters: Values,
) -> dict[str, Any]:
    """The first model's wins, draws and losses. `casts` makes both afresh from a seed."""
    sides = [
        _play_side(game, casts(seed + side), side, (games + 1 - side) // 2, seed + side, parameters)
        for side in range(min(2, games))
    ]
    return _tally([score for side in sides for score in side]) | {"sides": list(map(_tally, sides))}


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """At 95%. Draws only make it wider than it need be."""
    z2 = 1.959964**2 / count
    centre, reach = share + z2 / 2, math.sqrt(z2 * (share * (1 - share) + z2 / 4))
    return max(0.0, (centre - reach) / (1 + z2)), min(1.0, (centre + reach) / (1 + z2))


def _tally(scores: list[float]) -> dict[str, Any]:
    share = sum(scores) / len(scores)
    counts = {"wins": scores.count(1), "draws": scores.count(0.5), "losses": scores.count(0)}
    return counts | {"score": share, "interval": wilson_interval(share, len(scores))}


class _Scoreboard:
    """One side's results, in the order in which its games began: the first to end are short."""

    def __init__(self) -> None:
        self.scores: list[float] = []
        self._episodes: dict[str, Episodes] = defaultdict(Episodes)
        self._open: dict[tuple[str, int], float | None] = {}  # NaN for one that does not count

    def include(self, behavior: str, steps: Steps) -> None:
        decisions, terminals = steps
        ended = self._episodes[behavior].end(terminals)
        terminals = take(terminals, ended.known)
        scores = results(terminals, ended)
        scores[terminals.truncated & ~ended.outlived] = 0.5
        first = np.zeros(len(scores), bool)
        first[np.unique(ended.group, return_index=True)[1]] = True
        scores[(ended.group != 0) & ~first] = np.nan  # a group's game counts once
        for episode, score in zip(ended.places.episode, scores.tolist(), strict=True):
            self._open[behavior, episode] = score
        places = self._episodes[behavior].advance(decisions)
        self._open |= {(behavior, episode): None for episode in places.episode[places.step == 0]}
        while self._open and (score := self._open[oldest := next(iter(self._open))]) is not None:
            del self._open[oldest]
            self.scores += [] if math.isnan(score) else [score]


def _play_side(
    game: Environment,
    casts: tuple[Cast, Cast],
    side: int,
    games: int,
    seed: int,
    parameters: Values,
) -> list[float]:
    teams: list[int] = []  # in the order in which they appear

    def is_ours(team: Array) -> Array:
        return (team == teams[0]) != bool(side) if teams else np.zeros(len(team), bool)

    def cast(behavior: str) -> Decide:
        players: dict[int, Decide] = {}

        def decide(steps: Steps) -> Actions:
            ours = is_ours(steps.decisions.team)
            actions = Actions.of(None, None, len(ours), game.specs[behavior].actions)
            for index, rows in enumerate([ours, ~ours]):
                if rows.any() and index not in players:
                    players[index] = casts[index](behavior)
                if index in players:  # which sees every agent, as a heuristic does
                    overwrite(actions, rows, take(players[index](steps), rows))
            return actions

        return decide

    board, waited = _Scoreboard(), 0
    for steps in play(game, cast, seed, parameters):
        seen = {team for each in steps.values() for team in each.decisions.team.tolist()}
        teams += sorted(seen - set(teams))
        before = len(board.scores)
        for name, (decisions, terminals) in steps.items():
            ours = (
                take(decisions, is_ours(decisions.team)),
                take(terminals, is_ours(terminals.team)),
            )
            board.include(name, Steps(*ours))
        waited = waited + 1 if len(board.scores) == before else 0
        if len(teams) < 2 and (board.scores or waited > PATIENCE):
            raise PlaysmithError(
                "--against needs a game with two teams, and this has one. Give the rivals another "
                "team (Team Id in Unity, team= for an Agent)."
            )
        if len(board.scores) >= games:
            break
        if waited > PATIENCE:
            raise PlaysmithError(f"No game ended in {PATIENCE:,} steps. Give them a step limit.")
    return board.scores[:games]
