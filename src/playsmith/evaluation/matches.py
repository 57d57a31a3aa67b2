"""Plays two models against each other, from each side in turn."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.evaluation.episodes import STEP_LIMIT
from playsmith.evaluation.players import Decide, PlayerFor, play
from playsmith.experience.episodes import Endings, Episodes
from playsmith.settings.parameters import Values
from playsmith.spec import Array
from playsmith.steps import Actions, Decisions, Steps, Terminals
from playsmith.steps.batches import overwrite, take

_EpisodeKey: TypeAlias = tuple[object, str, int]  # the team, the behavior and the episode's number
_GAMES_TO_APPEAR = 50  # a team that has not appeared in so many games is taken not to exist


def play_match(
    game: Environment,
    models: Callable[[int], tuple[PlayerFor, PlayerFor]],
    games: int,
    seed: int,
    parameters: Values,
) -> dict[str, Any]:
    """The first model's wins, draws and losses. `models` makes both afresh from a seed."""
    teams: list[int] = []  # in the order in which they appear, which both halves must agree on
    sides = [
        _play_side(game, models(seed + side), teams, side, count, seed + side, parameters)
        for side, count in enumerate([games - games // 2, games // 2])
        if count
    ]
    scores = [score for side in sides for score in side]
    return _summarize(scores) | {"sides": list(map(_summarize, sides))}


def game_results(terminals: Terminals, endings: Endings) -> Array:
    """Each agent's result by the sign of its last reward: 1, 0.5 for a draw, or 0.

    It is NaN for an agent that ended before its group did.
    """
    score = (np.sign(terminals.reward + terminals.group_reward) + 1) / 2
    return np.where(endings.outlived, np.nan, score)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a share of wins. Draws only make it wider than need be."""
    z2 = 1.959964**2 / count
    centre, reach = share + z2 / 2, math.sqrt(z2 * (share * (1 - share) + z2 / 4))
    return max(0.0, (centre - reach) / (1 + z2)), min(1.0, (centre + reach) / (1 + z2))


def _summarize(scores: list[float]) -> dict[str, Any]:
    share = sum(scores) / len(scores)
    counts = {"wins": scores.count(1), "draws": scores.count(0.5), "losses": scores.count(0)}
    return counts | {"score": share, "interval": wilson_interval(share, len(scores))}


class _TeamEpisodes:
    """One team's open episodes, over all its behaviors."""

    def __init__(self) -> None:
        self._episodes: dict[str, Episodes] = defaultdict(Episodes)

    @property
    def playing(self) -> bool:
        return any(len(each.open) for each in self._episodes.values())

    def begin(self, behavior: str, decisions: Decisions) -> list[_EpisodeKey]:
        """The episodes that these decisions begin."""
        positions = self._episodes[behavior].advance(decisions)
        return [(self, behavior, episode) for episode in positions.episode[positions.step == 0]]

    def end(self, behavior: str, terminals: Terminals) -> dict[_EpisodeKey, float]:
        """The score of each episode that ends, or NaN for one that does not count."""
        # This opens an episode for an agent whose game ends before its first move.
        nothing = np.zeros(len(terminals.agent), np.float32)
        team, group = terminals.team, terminals.group
        self.begin(behavior, Decisions(terminals.agent, (), nothing, nothing, team, group, nothing))
        ended = self._episodes[behavior].end(terminals)
        scores = game_results(terminals, ended)
        scores[terminals.truncated & ~ended.outlived] = 0.5
        first = np.zeros(len(scores), bool)
        first[np.unique(ended.group, return_index=True)[1]] = True
        scores[(ended.group != 0) & ~first] = np.nan  # a group's game counts once
        keys: list[_EpisodeKey] = [(self, behavior, episode) for episode in ended.positions.episode]
        return dict(zip(keys, scores.tolist(), strict=True))


class _Scoreboard:
    """One side's results, in the order in which its games began, since the first to end are short.

    Some games report nothing to an agent that has not moved yet. So an episode of the opponent's
    during which our side never appears counts too, with the opposite result.
    """

    def __init__(self) -> None:
        self.scores: list[float] = []
        self._ours, self._opponent = _TeamEpisodes(), _TeamEpisodes()
        self._open: dict[_EpisodeKey, float | None] = {}
        self._unanswered: list[_EpisodeKey] = []  # the opponent's, since our side last appeared

    def include(self, ours: dict[str, Steps], opponent: dict[str, Steps]) -> None:
        for name, each in ours.items():
            self._open |= self._ours.end(name, each.terminals)
        if any(len(each.terminals.agent) for each in ours.values()):
            self._forget_unanswered()
        for name, each in opponent.items():
            for key, theirs in self._opponent.end(name, each.terminals).items():
                if key in self._unanswered:
                    self._unanswered.remove(key)
                    self._open[key] = 1 - theirs
            self._unanswered += (begun := self._opponent.begin(name, each.decisions))
            self._open |= dict.fromkeys(begun)
        for name, each in ours.items():
            self._open |= dict.fromkeys(self._ours.begin(name, each.decisions))
        if self._ours.playing:
            self._forget_unanswered()
        while self._open and (score := self._open[oldest := next(iter(self._open))]) is not None:
            del self._open[oldest]
            self.scores += [] if math.isnan(score) else [score]

    def _forget_unanswered(self) -> None:
        while self._unanswered:
            del self._open[self._unanswered.pop()]


def _play_side(
    game: Environment,
    models: tuple[PlayerFor, PlayerFor],
    teams: list[int],
    side: int,
    games: int,
    seed: int,
    parameters: Values,
) -> list[float]:
    """The first model's results: as the first team on side 0, and as its rivals on side 1."""

    def is_ours(team: Array) -> Array:
        return (team == teams[0]) != bool(side) if teams else np.zeros(len(team), bool)

    def rows_of(steps: Steps, ours: bool) -> Steps:
        decisions, terminals = (is_ours(rows.team) == ours for rows in steps)
        return Steps(take(steps.decisions, decisions), take(steps.terminals, terminals))

    def find_player(behavior: str) -> Decide:
        players: dict[int, Decide] = {}

        def decide(steps: Steps) -> Actions:
            ours = is_ours(steps.decisions.team)
            actions = Actions.of(None, None, len(ours), game.specs[behavior].actions)
            for index, rows in enumerate([ours, ~ours]):
                if rows.any() and index not in players:
                    players[index] = models[index](behavior)
                if index in players:  # which sees every agent, as a heuristic does
                    overwrite(actions, rows, take(players[index](steps), rows))
            return actions

        return decide

    board, waited = _Scoreboard(), 0
    for steps in play(game, find_player, seed, parameters):
        seen = {team for each in steps.values() for rows in each for team in rows.team.tolist()}
        teams += sorted(seen - set(teams))
        before = len(board.scores)
        ours, theirs = ({n: rows_of(x, own) for n, x in steps.items()} for own in (True, False))
        board.include(ours, theirs)
        waited = waited + 1 if len(board.scores) == before else 0
        if len(teams) < 2 and (len(board.scores) >= _GAMES_TO_APPEAR or waited > STEP_LIMIT):
            raise PlaysmithError(
                "--against needs a game with two teams, and this has one. Give the rivals another "
                "team (Team Id in Unity, team= for an Agent)."
            )
        if len(board.scores) >= games and len(teams) > 1:
            break
        if waited > STEP_LIMIT:
            raise PlaysmithError(f"No game ended in {STEP_LIMIT:,} steps. Give them a step limit.")
    return board.scores[:games]
