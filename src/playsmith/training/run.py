"""The run loop: step the game, let each behavior learn and act, and save along the way."""

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from playsmith.config.document import dump_yaml
from playsmith.config.schema import RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps, check_steps
from playsmith.storage import write_atomically
from playsmith.training.behavior import Behavior
from playsmith.training.display import Display
from playsmith.training.folder import RunFolder
from playsmith.training.interrupts import Interrupts
from playsmith.training.reporter import Reporter

_log = logging.getLogger(__name__)
_REDRAW_SECONDS = 0.25
_SILENT_STEPS = 1_000_000


@dataclass(frozen=True)
class TrainResult:
    """Where a run is, and by behavior its `.onnx` policy, step count and latest mean reward."""

    folder: Path
    models: dict[str, Path]
    steps: dict[str, int]
    rewards: dict[str, float | None]


class Run:
    def __init__(
        self,
        settings: RunSettings,
        environment: Environment,
        folder: RunFolder,
        stream: TextIO | None,
    ) -> None:
        self.behaviors: dict[str, Behavior] = {}
        self.interrupts = Interrupts()
        self._settings = settings
        self._environment = environment
        self._folder = folder
        self._display = Display(stream)
        self._cleanup = ExitStack()
        self._reporters: dict[str, Reporter] = {}
        self._saved_at: dict[str, int] = {}

    def train(self, checkpoint: dict[str, Any] | None) -> TrainResult:
        # Whatever can be refused is refused before the folder is touched.
        steps = self._resume(checkpoint) if checkpoint else self._reset()
        for name, spec in self._environment.specs.items():
            self._admit(name, spec)
        self._claim_folder()
        with self._cleanup, self.interrupts, self._display:
            try:
                actions = self._loop(steps)
            except KeyboardInterrupt:
                self._finish(None)
            except Exception:
                self._finish_after_error()
                raise
            else:
                self._finish(actions)
        return TrainResult(
            self._folder.path,
            {name: self._folder.model(name) for name in self.behaviors},
            {name: behavior.trainer.step for name, behavior in self.behaviors.items()},
            {name: self._reporter(name).mean_reward for name in self.behaviors},
        )

    def _loop(self, steps: dict[str, Steps]) -> dict[str, Actions]:
        redraw_at, silent = 0.0, 0
        while True:
            actions = {name: self._answer(name, each) for name, each in steps.items()}
            trainers = [behavior.trainer for behavior in self.behaviors.values()]
            if self.interrupts.requested or (trainers and not any(t.learning for t in trainers)):
                return actions
            if any(self._checkpoint_due(name) for name in steps):
                self._save(actions)
            if time.monotonic() > redraw_at:
                redraw_at = time.monotonic() + _REDRAW_SECONDS
                for reporter in self._reporters.values():
                    reporter.show_progress()
            silent = 0 if steps else silent + 1
            if silent > _SILENT_STEPS:
                raise PlaysmithError(
                    f"No agent has asked for a decision in {_SILENT_STEPS:,} steps of the game. "
                    "Add agents to the academy, and give them a decision_period or call "
                    "request_decision()."
                )
            steps = self._environment.step(actions)

    def _answer(self, name: str, steps: Steps) -> Actions:
        if name not in self._saved_at:
            self._admit(name, self._environment.specs[name])
        trainer, reporter = self.behaviors[name].trainer, self._reporter(name)
        check_steps(name, trainer.spec, steps)
        trainer.observe(steps)
        trainer.learn()
        actions = trainer.act()
        trainer.learning = trainer.step < trainer.settings.max_steps
        if reporter.due:
            self._summarise(reporter)
        return actions

    def _admit(self, name: str, spec: BehaviorSpec) -> Behavior:
        if name not in self.behaviors:
            seed = self._settings.env_settings.seed
            behavior = Behavior(name, spec, self._settings.for_behavior(name), seed)
            behavior.export()  # now, so that it cannot fail after a night's training
            self.behaviors[name] = behavior
        spec.require_fit(name, self.behaviors[name].trainer.spec, f"The run in {self._folder.path}")
        return self.behaviors[name]

    def _reporter(self, name: str) -> Reporter:
        if name not in self._reporters:
            folder = self._folder.behavior_folder(name)
            reporter = Reporter(self.behaviors[name].trainer, folder, self._display)
            self._cleanup.callback(reporter.close)
            self._reporters[name] = reporter
        return self._reporters[name]

    def _summarise(self, reporter: Reporter) -> None:
        for name, summary in self._environment.take_stats().items():
            for each in self._reporters.values():
                each.game_stats.merge(name, summary)
        reporter.summarise()

    def _reset(self) -> dict[str, Steps]:
        # A resumed game must not replay the run's first episodes.
        done = sum(behavior.trainer.step for behavior in self.behaviors.values())
        seed = (self._settings.env_settings.seed + done) % 2**31
        return self._environment.reset(seed, self._settings.environment_parameters)

    def _resume(self, checkpoint: dict[str, Any]) -> dict[str, Steps]:
        for name, saved in checkpoint["behaviors"].items():
            behavior = self._admit(name, BehaviorSpec.from_json(saved["spec"]))
            behavior.require_same_network(saved, f"the checkpoint in {self._folder.path}")
            trainer = behavior.trainer
            trainer.load(saved["trainer"])
            trainer.learning = trainer.step < trainer.settings.max_steps
            hint = "" if trainer.learning else " That is its max_steps: raise it to train further."
            _log.info(f"{name} resumes from step {trainer.step:,}.{hint}")
        steps, game = self._reset(), checkpoint["game"]
        if game and game["source"] == self._settings.env_settings.env_path:
            for name, spec in self._environment.specs.items():
                self._admit(name, spec)
            if self._environment.load(game["state"]):
                return self._environment.step({n: Actions(*a) for n, a in game["actions"].items()})
            steps = self._reset()
        for behavior in self.behaviors.values():
            behavior.trainer.abandon_episodes()
        return steps

    def _claim_folder(self) -> None:
        flags = self._settings.checkpoint_settings
        if flags.force and not flags.resume:
            self._folder.move_aside()
        # Without these two, the saved file is safe to use as a config.
        plain = replace(
            self._settings, checkpoint_settings=replace(flags, resume=False, force=False)
        )
        write_atomically(self._folder.configuration, dump_yaml(plain.to_json()).encode())

    def _checkpoint_due(self, name: str) -> bool:
        """Also on a behavior's first step, which shows at once whether the run can be saved."""
        trainer = self.behaviors[name].trainer
        every = trainer.settings.checkpoint_interval
        return trainer.step // every > self._saved_at.get(name, -1) // every

    def _save(self, actions: dict[str, Actions] | None) -> None:
        """`actions` are those that the game waits for; None if it stopped in mid-step."""
        self.interrupts.may_break = False
        state = None if actions is None else self._environment.save()
        source = self._settings.env_settings.env_path
        keeps = [each.trainer.settings.keep_checkpoints for each in self.behaviors.values()]
        self._folder.write_checkpoint(
            {
                "behaviors": {name: behavior.save() for name, behavior in self.behaviors.items()},
                "game": state and {"source": source, "state": state, "actions": actions},
                "seed": self._settings.env_settings.seed,
            },
            keep=max(keeps) if min(keeps) > 0 else 0,
        )
        for (name, behavior), keep in zip(self.behaviors.items(), keeps, strict=True):
            self._folder.write_model(name, behavior.export(), behavior.trainer.step, keep)
            self._saved_at[name] = behavior.trainer.step
        self.interrupts.may_break = True

    def _finish(self, actions: dict[str, Actions] | None) -> None:
        self.interrupts.may_break = False
        for reporter in self._reporters.values():
            self._summarise(reporter)
            reporter.show_progress()
        if self.behaviors:
            try:
                self._save(actions)
            except Exception:
                if actions is None:
                    raise
                self._save(None)  # the fault may lie in the game's own saving
                raise

    def _finish_after_error(self) -> None:
        try:
            self._finish(None)
        except PlaysmithError as error:
            _log.warning(f"The steps since the last checkpoint could not be saved. {error}")
        else:
            if any(self._saved_at.values()):
                _log.info(
                    f"The run so far is saved in {self._folder.path}; --resume goes on with it."
                )
