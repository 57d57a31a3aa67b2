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
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import take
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


def _play_side(
    game: Environment,
    casts: tuple[Cast, Cast],
    side: int,
    games: int,
    seed: int,
    parameters: Values,
) -> list[float]:
    teams: list[int] = []  # in the order in which they appear

    def is_ours(team: Any) -> Any:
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
                    for whole, part in zip(actions, players[index](steps), strict=True):
                        whole[rows] = part[rows]
            return actions

        return decide

    # Games count in the order in which they begin. The first to end would be the shortest.
    episodes: dict[str, Episodes] = defaultdict(Episodes)
    outcomes: dict[tuple[str, int], float | None] = {}
    scores: list[float] = []
    waited = 0
    for steps in play(game, cast, seed, parameters):
        waited += 1
        seen = sorted({team for each in steps.values() for team in each.decisions.team.tolist()})
        teams += [team for team in seen if team not in teams]
        endings = {}
        for name, (_, terminals) in steps.items():
            ours = take(terminals, is_ours(terminals.team))
            ended = episodes[name].end(ours)
            endings[name] = take(ours, ended.known), ended
        still_open = np.concatenate([[0], *(each.open_groups for each in episodes.values())])
        counted: set[int] = set()
        for name, (ours, ended) in endings.items():
            scored = results(ours, ended.group, still_open)
            for episode, group, score, cut in zip(
                ended.places.episode, ended.group, scored, ours.truncated, strict=True
            ):
                repeats = bool(group) and group in counted
                counted.add(group)
                skipped = repeats or math.isnan(score)
                outcomes[name, episode] = math.nan if skipped else 0.5 if cut else float(score)
        for name, (decisions, _) in steps.items():
            places = episodes[name].advance(take(decisions, is_ours(decisions.team)))
            outcomes |= {(name, episode): None for episode in places.episode[places.step == 0]}
        while outcomes and (outcome := outcomes[first := next(iter(outcomes))]) is not None:
            del outcomes[first]
            scores += [] if math.isnan(outcome) else [outcome]
            waited = 0
        if len(teams) < 2 and (scores or waited > PATIENCE):
            raise PlaysmithError(
                "--against needs a game with two teams, and this has one. Give the rivals another "
                "team (Team Id in Unity, team= for an Agent)."
            )
        if len(scores) >= games:
            break
        if waited > PATIENCE:
            raise PlaysmithError(f"No game ended in {PATIENCE:,} steps. Give them a step limit.")
    return scores[:games]
