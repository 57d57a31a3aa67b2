"""Answers a game's steps for all its behaviors, while they learn."""

import importlib
import logging
import time
import zlib
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.runner.background_updates import BackgroundUpdates
from playsmith.runner.curriculum import Curriculum
from playsmith.runner.self_play import League, Rivalry
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps, check_steps
from playsmith.steps.batches import overwrite
from playsmith.trainers.bad_values import BadValueGuard, repair
from playsmith.trainers.trainer import Trainer

if TYPE_CHECKING:
    from playsmith.runner.behavior import Behavior

_log = logging.getLogger(__name__)
_SETTLING_STEPS = 100  # of the game, after which an absent team or behavior is worth a warning


class Dispatcher:
    def __init__(self, settings: RunSettings, environment: Environment) -> None:
        self.behaviors: dict[str, Behavior] = {}
        self.league = League()
        self.curriculum = Curriculum(settings.environment_parameters)
        self.seconds: dict[str, float] = defaultdict(float)
        self._settings = settings
        self._environment = environment
        self._overlaps: dict[str, BackgroundUpdates] = {}
        self._uncredited: set[str] = set()  # behaviors that have yet to be seen with group rewards
        self._guards: dict[str, BadValueGuard] = {}
        self._retired: set[str] = set()
        self._game_steps = 0
        self._settled = False
        self.wants_reset = False
        if not settings.default_settings:
            self.curriculum.require_known(settings.behaviors)

    @property
    def trainers(self) -> list[Trainer]:
        return [behavior.trainer for behavior in self.behaviors.values()]

    def admit(self, name: str, spec: BehaviorSpec, *, fresh: bool = True) -> "Behavior":
        from playsmith.runner.behavior import Behavior
        from playsmith.runner.warm_start import initialize

        run, own = self._settings, self._settings.for_behavior(name)
        if not own.algorithm.trains:
            raise PlaysmithError(
                f"Behavior {name!r} has trainer_type {own.trainer_type}, which is for `playsmith "
                "bundle`. To learn from recordings use `playsmith clone`, or behavioral_cloning "
                "under ppo."
            )
        seed, order = run.env_settings.seed, self._environment.image_order
        order = run.env_settings.image_order if order == "auto" else order
        behavior = Behavior(name, spec, own, seed, run.torch_settings.device, order)
        if fresh:
            initialize(behavior, run.checkpoint_settings, self._environment.specs)
        behavior.export()  # now, so that it cannot fail after a night's training
        self.behaviors[name] = behavior
        if own.self_play:
            rng = np.random.default_rng([seed, zlib.crc32(name.encode()), 1])
            self.league.rivalries[name] = Rivalry(behavior.trainer, own.self_play, rng)
        if own.threaded:
            self._overlaps[name] = BackgroundUpdates(behavior.trainer)
        if own.drop_bad_episodes:
            self._guards[name] = BadValueGuard()
        if own.algorithm.experience != "group_rollout":
            self._uncredited.add(name)
        return behavior

    def answer(self, steps: dict[str, Steps]) -> dict[str, Actions]:
        for name, agents in self._environment.take_lost().items():
            if name in self.behaviors:
                self._abandon(name, agents)
        actions = {name: self._answer(name, each) for name, each in steps.items()}
        if criteria := self.curriculum.advance():
            self._environment.set_parameters(self.curriculum.values)
            self.wants_reset |= criteria.require_reset
        if self.league.rivalries and self.league.change_team():
            self.wants_reset = True
        self._game_steps += 1
        if not self._settled and self._game_steps >= _SETTLING_STEPS:
            self._settled = any(trainer.episodes_ended for trainer in self.trainers)
            if self._settled:
                self.warn_of_absentees()
        return actions

    def reset_game(self) -> dict[str, Steps]:
        self.wants_reset = False
        # A game that is reset in the middle of a run must not replay the run's first episodes.
        seed = (self._settings.env_settings.seed + sum(t.step for t in self.trainers)) % 2**31
        first_steps = self._environment.start_reset(seed, self.curriculum.values)
        # JAX takes seconds to load, and so does a game in another process: let them do it together.
        importlib.import_module("playsmith.runner.behavior")
        return first_steps()

    def abandon_episodes(self) -> None:
        for name in self.behaviors:
            self._abandon(name, None)
        self.curriculum.abandon_episodes()

    def warn_of_absentees(self) -> None:
        """Of a rival team or a lesson's behavior that has not appeared, though it still may."""
        self.league.warn_if_alone()
        self.curriculum.warn_of_absent(self.behaviors)

    def retire(self, name: str) -> None:
        """It plays on, for the sake of the others."""
        self._retired.add(name)
        self.behaviors[name].trainer.learning = False

    def close(self) -> None:
        for overlap in self._overlaps.values():
            overlap.close()

    def save(self) -> dict[str, Any]:
        pending = {name: overlap.save() for name, overlap in self._overlaps.items()}
        return {
            "pending": pending,
            "seconds": self.seconds,
            "behaviors": {name: behavior.save() for name, behavior in self.behaviors.items()},
            "league": self.league.save(),
            "curriculum": self.curriculum.save(),
            "wants_reset": self.wants_reset,
        }

    def load(self, saved: dict[str, Any], source: str) -> None:
        for name, own in saved["behaviors"].items():
            spec = BehaviorSpec.from_json(own["spec"])
            ours = self._environment.specs.get(name)  # which has the action's current bounds
            behavior = self.admit(name, ours if ours == spec else spec, fresh=False)
            behavior.require_same_network(own, source)
            behavior.require_every_weight(own, source)
            trainer = behavior.trainer
            trainer.load(own["trainer"])
            trainer.learning = trainer.step < trainer.settings.max_steps
            hint = "" if trainer.learning else " That is its max_steps: raise it to train further."
            if not own["trainer"]["schedule"].keys() & {"store", "replay"}:
                hint += " Its replay buffer was not saved, and starts empty."
            _log.info(f"{name} resumes from step {trainer.step:,}.{hint}")
        if "league" not in saved:  # a clone, which has met no game
            return
        self.league.load(saved["league"])
        self.curriculum.load(saved["curriculum"])
        self.wants_reset = saved["wants_reset"]
        self.seconds.update(saved["seconds"])
        for name, pending in saved["pending"].items():
            if pending and name in self._overlaps:
                self._overlaps[name].load(pending)

    def _answer(self, name: str, steps: Steps) -> Actions:
        if name not in self.behaviors:
            self.admit(name, self._environment.specs[name])
        trainer = self.behaviors[name].trainer
        if name not in self._guards:
            check_steps(name, trainer.spec, steps)
        if not (rivalry := self.league.rivalries.get(name)):
            return self._teach(trainer, steps)
        rivalry.keep_snapshot()
        learners, others = self.league.split(name, steps)
        if name in self._guards:
            others = others._replace(decisions=repair(trainer, others.decisions))
        ours = steps.decisions.team == self.league.team
        actions = Actions.of(None, None, len(ours), trainer.spec.actions)
        overwrite(actions, ours, self._teach(trainer, learners))
        overwrite(actions, ~ours, rivalry.oppose(others))
        self.league.rate(name)
        return actions

    def _teach(self, trainer: Trainer, steps: Steps) -> Actions:
        name, guard = trainer.behavior, self._guards.get(trainer.behavior)
        guard.observe(trainer, steps) if guard else trainer.observe(steps)
        started = time.perf_counter()
        self._overlaps.get(name, trainer).learn()
        self.seconds["learning"] += time.perf_counter() - started
        actions = guard.act(trainer) if guard else trainer.act()
        if guard:
            trainer.stats.add("dropped", guard.dropped, "last")
        trainer.learning = trainer.step < trainer.settings.max_steps and name not in self._retired
        self.curriculum.observe(trainer, steps.decisions.agent)
        if trainer.ended and name in self._uncredited and trainer.ended[1].group_reward.any():
            self._uncredited.remove(name)
            _log.warning(
                f"Behavior {name!r} gets group rewards, and trainer_type "
                f"{trainer.settings.trainer_type} only adds them to each living member's own. "
                "Set trainer_type to poca, which credits members for what their group achieves."
            )
        return actions

    def _abandon(self, name: str, agents: Array | None) -> None:
        self.behaviors[name].trainer.abandon_episodes(agents)
        if rivalry := self.league.rivalries.get(name):
            rivalry.abandon_episodes(agents)
