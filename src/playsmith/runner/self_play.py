"""Self-play: one team learns while the others play earlier versions of their policies."""

import logging
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from playsmith.evaluation.matches import game_results
from playsmith.settings.behavior import SelfPlaySettings
from playsmith.spec import Array, Arrays
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import overwrite, take
from playsmith.trainers.bad_values import repair
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)


class SelfPlayBehavior:
    """One behavior's snapshots and Elo rating, and its agents that play as opponents."""

    def __init__(
        self, trainer: Trainer, settings: SelfPlaySettings, seed: int, repairs: bool
    ) -> None:
        self.trainer, self.settings = trainer, settings
        self.teams: set[int] = set()
        self.elo = settings.initial_elo
        self.snapshots: list[dict[str, Any]] = []  # the weights and the rating of each
        self.opponent: dict[str, Any] | None = None  # None is the latest policy
        self._rng = np.random.default_rng([seed, zlib.crc32(trainer.behavior.encode()), 1])
        self.runner = trainer.make_opponent(self._rng)
        self._repairs = repairs  # whether bad values are replaced, as under drop_bad_episodes
        self._saved_at = -settings.save_steps
        self._until_swap = 0

    def snapshot_if_due(self) -> None:
        if self.trainer.step - self._saved_at >= self.settings.save_steps:
            self._saved_at = self.trainer.step
            self.snapshots.append({"weights": self.trainer.weights, "elo": self.elo})
            del self.snapshots[: -self.settings.window]

    def act_as_opponent(self, steps: Steps) -> Actions:
        decisions, terminals = steps
        if self._repairs:
            decisions = repair(self.trainer, decisions)
        if len(terminals.agent):
            self.runner.episodes.end(terminals)
        outputs: Arrays = {}
        if count := len(decisions.agent):
            if self._until_swap <= 0:
                self._draw_opponent()
            self._until_swap -= count
            positions = self.runner.episodes.advance(decisions)
            inputs = self.runner.inputs(decisions.observations, decisions.mask, positions)
            weights = self.opponent["weights"] if self.opponent else self.trainer.weights
            outputs = self.runner.decide(weights, inputs, positions, self.trainer.exploration)
        parts = outputs.get("continuous"), outputs.get("discrete")
        return Actions.of(*parts, count, self.trainer.spec.actions)

    def save(self) -> dict[str, Any]:
        place = [index for index, each in enumerate(self.snapshots) if each is self.opponent]
        return {
            "elo": self.elo,
            "teams": sorted(self.teams),
            "snapshots": self.snapshots,
            "opponent": place[0] if place else self.opponent,  # it may have left the window
            "clocks": [self._saved_at, self._until_swap],
            "rng": self._rng.bit_generator.state,
            "episodes": self.runner.episodes.save(),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.elo, self.teams, self.snapshots = saved["elo"], set(saved["teams"]), saved["snapshots"]
        chosen = saved["opponent"]
        self.opponent = self.snapshots[chosen] if isinstance(chosen, int) else chosen
        self._saved_at, self._until_swap = saved["clocks"]
        self._rng.bit_generator.state = saved["rng"]
        self.runner.episodes.load(saved["episodes"])

    def _draw_opponent(self) -> None:
        self._until_swap, self.opponent = self.settings.swap_steps, None
        if self._rng.random() >= self.settings.play_against_latest_model_ratio and self.snapshots:
            self.opponent = self.snapshots[self._rng.integers(len(self.snapshots))]


class SelfPlay:
    """All the behaviors that have `self_play`, and which team's turn it is to learn."""

    def __init__(self) -> None:
        self.behaviors: dict[str, SelfPlayBehavior] = {}
        self.team: int | None = None
        self._turn_began: dict[str, int] = {}  # each behavior's step

    @property
    def teams(self) -> list[int]:
        return sorted({team for each in self.behaviors.values() for team in each.teams})

    def answer(self, name: str, steps: Steps, train: Callable[[Steps], Actions]) -> Actions:
        """Hand the learning team's steps to `train`, and let the opponents answer the rest."""
        own, (decisions, terminals) = self.behaviors[name], steps
        own.snapshot_if_due()
        own.teams.update(decisions.team.tolist())
        deciding, ending = self._learning_rows(steps)
        learners = Steps(take(decisions, deciding), take(terminals, ending))
        others = Steps(take(decisions, ~deciding), take(terminals, ~ending))
        actions = Actions.of(None, None, len(deciding), own.trainer.spec.actions)
        overwrite(actions, deciding, train(learners))
        overwrite(actions, ~deciding, own.act_as_opponent(others))
        self._update_ratings(own)
        return actions

    def learning_part(self, steps: Steps, actions: Actions) -> tuple[Steps, Actions]:
        """The learning team's rows of some steps, and of the actions that answered them."""
        deciding, ending = self._learning_rows(steps)
        learners = Steps(take(steps.decisions, deciding), take(steps.terminals, ending))
        return learners, take(actions, deciding)

    def _learning_rows(self, steps: Steps) -> tuple[Array, Array]:
        decisions, terminals = steps
        if self.team is None and len(decisions.team):
            self.team = int(decisions.team.min())
        return decisions.team == self.team, terminals.team == self.team

    def _update_ratings(self, own: SelfPlayBehavior) -> None:
        """Apply Elo's rule with K = 1 to the games that the learner has just finished."""
        rivals = [each for each in self.behaviors.values() if each.teams - {self.team}]
        if not (own.trainer.ended and rivals):
            return
        terminals, endings = own.trainer.ended
        scores = game_results(terminals, endings)
        for score in scores[~np.isnan(scores) & ~terminals.truncated].tolist():
            ratings = [each.opponent["elo"] if each.opponent else each.elo for each in rivals]
            mean = sum(ratings) / len(ratings)
            change = score - 1 / (1 + 10 ** ((mean - own.elo) / 400))
            own.elo += change
            for rival in rivals:
                if rival.opponent:
                    rival.opponent["elo"] -= change
                else:
                    rival.elo -= change
        own.trainer.stats.add("elo", own.elo, "last")

    def change_team(self) -> bool:
        """Give the next team its turn if that is due. The game must then be reset."""
        teams = self.teams
        if len(teams) < 2:
            return False
        ours = {name: each for name, each in self.behaviors.items() if self.team in each.teams}
        learning = {name for name, each in self.behaviors.items() if each.trainer.learning}
        due = bool(learning and not learning & ours.keys()) or any(
            each.trainer.step - self._turn_began.get(name, 0) >= each.settings.team_change
            for name, each in ours.items()
        )
        if due:
            assert self.team is not None
            self.team = teams[(teams.index(self.team) + 1) % len(teams)]
            self._turn_began = {name: each.trainer.step for name, each in self.behaviors.items()}
        return due

    def warn_if_alone(self) -> None:
        if len(self.teams) == 1:
            _log.warning(
                f"Behavior {next(iter(self.behaviors))!r} has self_play, but so far every agent "
                f"that has self_play is on team {self.team}, which learns alone. Unless rivals "
                "join later, give them another team (Team Id in Unity, team= for an Agent) and "
                "self_play of their own, or delete self_play."
            )

    def save(self) -> dict[str, Any]:
        behaviors = {name: each.save() for name, each in self.behaviors.items()}
        return {"team": self.team, "turn_began": self._turn_began, "rivalries": behaviors}

    def load(self, saved: dict[str, Any]) -> None:
        for name in saved["rivalries"].keys() & self.behaviors.keys():
            self.behaviors[name].load(saved["rivalries"][name])
        if saved["team"] in self.teams:
            self.team, self._turn_began = saved["team"], saved["turn_began"]
