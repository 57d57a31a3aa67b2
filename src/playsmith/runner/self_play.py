"""Self-play: one team learns while the others play earlier versions of their policies."""

import logging
from typing import Any

import numpy as np

from playsmith.evaluation.matches import game_results
from playsmith.settings.behavior import SelfPlaySettings
from playsmith.spec import Array, Arrays
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import take
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)


def expected_score(rating: float, rival: float) -> float:
    return float(1 / (1 + 10 ** ((rival - rating) / 400)))


class Rivalry:
    """One behavior's part: its snapshots, its rating, and the agents that are not learning."""

    def __init__(
        self, trainer: Trainer, settings: SelfPlaySettings, rng: np.random.Generator
    ) -> None:
        self.trainer = trainer
        self.settings = settings
        self.teams: set[int] = set()
        self.elo = settings.initial_elo
        self.snapshots: list[dict[str, Any]] = []  # the weights and the rating of each
        self.opponent: dict[str, Any] | None = None  # None is the latest policy
        self._rng = rng
        self._double = trainer.make_opponent(rng)
        self._saved_at = -settings.save_steps
        self._until_swap = 0

    @property
    def opponent_elo(self) -> float:
        return float(self.opponent["elo"]) if self.opponent else self.elo

    def lower_opponent(self, change: float) -> None:
        if self.opponent:
            self.opponent["elo"] -= change
        else:
            self.elo -= change

    def keep_snapshot(self) -> None:
        if self.trainer.step - self._saved_at >= self.settings.save_steps:
            self._saved_at = self.trainer.step
            self.snapshots.append({"weights": self.trainer.weights, "elo": self.elo})
            del self.snapshots[: -self.settings.window]

    def oppose(self, steps: Steps) -> Actions:
        decisions, terminals = steps
        if len(terminals.agent):
            self._double.episodes.end(terminals)
        outputs: Arrays = {}
        if count := len(decisions.agent):
            if self._until_swap <= 0:
                self._swap()
            self._until_swap -= count
            positions = self._double.episodes.advance(decisions)
            inputs = self._double.inputs(decisions.observations, decisions.mask, positions)
            weights = self.opponent["weights"] if self.opponent else self.trainer.weights
            outputs = self._double.decide(weights, inputs, positions, self.trainer.exploration)
        parts = outputs.get("continuous"), outputs.get("discrete")
        return Actions.of(*parts, count, self.trainer.spec.actions)

    def abandon_episodes(self, agents: Array | None = None) -> None:
        self._double.episodes.abandon(agents)

    def save(self) -> dict[str, Any]:
        place = [index for index, each in enumerate(self.snapshots) if each is self.opponent]
        return {
            "elo": self.elo,
            "teams": sorted(self.teams),
            "snapshots": self.snapshots,
            "opponent": place[0] if place else self.opponent,  # it may have left the window
            "clocks": [self._saved_at, self._until_swap],
            "rng": self._rng.bit_generator.state,
            "episodes": self._double.episodes.save(),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.elo, self.teams, self.snapshots = saved["elo"], set(saved["teams"]), saved["snapshots"]
        chosen = saved["opponent"]
        self.opponent = self.snapshots[chosen] if isinstance(chosen, int) else chosen
        self._saved_at, self._until_swap = saved["clocks"]
        self._rng.bit_generator.state = saved["rng"]
        self._double.episodes.load(saved["episodes"])

    def _swap(self) -> None:
        self._until_swap, self.opponent = self.settings.swap_steps, None
        if self._rng.random() >= self.settings.play_against_latest_model_ratio and self.snapshots:
            self.opponent = self.snapshots[self._rng.integers(len(self.snapshots))]


class League:
    """All the behaviors that have `self_play`, and whose turn it is to learn."""

    def __init__(self) -> None:
        self.rivalries: dict[str, Rivalry] = {}
        self.team: int | None = None
        self._turn_began: dict[str, int] = {}  # each behavior's step

    @property
    def teams(self) -> list[int]:
        return sorted({team for each in self.rivalries.values() for team in each.teams})

    def split(self, behavior: str, steps: Steps) -> tuple[Steps, Steps]:
        """The learning team's steps, and the others'."""
        decisions, terminals = steps
        self.rivalries[behavior].teams.update(decisions.team.tolist())
        if self.team is None and len(decisions.team):
            self.team = int(decisions.team.min())
        ours = decisions.team == self.team, terminals.team == self.team
        return (
            Steps(take(decisions, ours[0]), take(terminals, ours[1])),
            Steps(take(decisions, ~ours[0]), take(terminals, ~ours[1])),
        )

    def rate(self, behavior: str) -> None:
        """Elo's rule with K = 1, for the games that the learner has just finished."""
        own = self.rivalries[behavior]
        rivals = [each for each in self.rivalries.values() if each.teams - {self.team}]
        if not (own.trainer.ended and rivals):
            return
        terminals, endings = own.trainer.ended
        scores = game_results(terminals, endings)
        for score in scores[~np.isnan(scores) & ~terminals.truncated].tolist():
            mean = sum(each.opponent_elo for each in rivals) / len(rivals)
            change = score - expected_score(own.elo, mean)
            own.elo += change
            for rival in rivals:
                rival.lower_opponent(change)
        own.trainer.stats.add("elo", own.elo, "last")

    def change_team(self) -> bool:
        """Give the next team its turn if that is due. The game must then be reset."""
        teams = self.teams
        if len(teams) < 2:
            return False
        ours = {name: each for name, each in self.rivalries.items() if self.team in each.teams}
        learning = {name for name, each in self.rivalries.items() if each.trainer.learning}
        due = bool(learning and not learning & ours.keys()) or any(
            each.trainer.step - self._turn_began.get(name, 0) >= each.settings.team_change
            for name, each in ours.items()
        )
        if due:
            assert self.team is not None
            self.team = teams[(teams.index(self.team) + 1) % len(teams)]
            self._turn_began = {name: each.trainer.step for name, each in self.rivalries.items()}
        return due

    def warn_if_alone(self) -> None:
        if len(self.teams) == 1:
            _log.warning(
                f"Behavior {next(iter(self.rivalries))!r} has self_play, but so far every agent "
                f"that has self_play is on team {self.team}, which learns alone. Unless rivals "
                "join later, give them another team (Team Id in Unity, team= for an Agent) and "
                "self_play of their own, or delete self_play."
            )

    def save(self) -> dict[str, Any]:
        rivalries = {name: each.save() for name, each in self.rivalries.items()}
        return {"team": self.team, "turn_began": self._turn_began, "rivalries": rivalries}

    def load(self, saved: dict[str, Any]) -> None:
        kept = saved["rivalries"].keys() & self.rivalries.keys()
        for name in kept:
            self.rivalries[name].load(saved["rivalries"][name])
        if saved["team"] in self.teams:
            self.team, self._turn_began = saved["team"], saved["turn_began"]
