"""Saves a run's checkpoints and models when they are due, and resumes a run from a checkpoint."""

import logging
import math
import time
from collections.abc import Iterable
from typing import Any

from playsmith.config.run_settings import RunSettings
from playsmith.errors import PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.runner.best_model import BestModels
from playsmith.runner.checkpoint_fit import require_every_weight, require_same_network
from playsmith.runner.dispatcher import Dispatcher
from playsmith.runner.game_driver import GameDriver
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps

_log = logging.getLogger(__name__)
_LOOK_SECONDS = 1.0  # between looks at whether the saved files are still there


class Checkpoints:
    """Writes the state of a run's parts to its folder, and reads it back into them."""

    def __init__(
        self,
        settings: RunSettings,
        folder: RunFolder,
        dispatcher: Dispatcher,
        game: GameDriver,
        bests: BestModels,
    ) -> None:
        self.saved_at: dict[str, int] = {}  # each behavior's step, since this process began
        self._settings, self._folder = settings, folder
        self._dispatcher, self._game, self._bests = dispatcher, game, bests
        self._save_by, self._look_at = math.inf, 0.0

    def due(self, behaviors: Iterable[str], now: float) -> bool:
        """Whether to save: by the clock, by these behaviors' steps, or because files are gone."""
        for name in behaviors:
            if not (behavior := self._dispatcher.behaviors.get(name)):  # it is being probed
                continue
            every = behavior.settings.checkpoint_interval
            # Also on a behavior's first step, which shows at once whether the run can be saved.
            if behavior.trainer.step // every > self.saved_at.get(name, -1) // every:
                return True
        if self.saved_at and now >= self._look_at:
            self._look_at = now + _LOOK_SECONDS
            if not self._folder.can_resume:
                return True
        return now > self._save_by

    def save(self, actions: dict[str, Actions] | None) -> None:
        """Save the run. `actions` are those that the game waits for, or None in mid-step."""
        started = time.perf_counter()
        try:
            self._write(actions)
        except (PlaysmithError, OSError):
            if self._folder.can_resume:
                raise
            self._write(actions)  # the folder may have been removed meanwhile
        self._dispatcher.seconds["saving"] += time.perf_counter() - started
        self._save_by = time.perf_counter() + self._settings.checkpoint_settings.checkpoint_seconds

    def write_configuration(self) -> None:
        self._folder.write_configuration(self._dispatcher.settings)
        self._settings = self._dispatcher.settings

    def resume(self, checkpoint: dict[str, Any]) -> dict[str, Steps]:
        """Load a checkpoint and give the first steps, from the game's saved moment if possible."""
        self._load(checkpoint)
        game, saved = self._game.environment, checkpoint["game"]
        same_game = saved and saved["source"] == self._settings.env_settings.env_path
        steps = self._game.reset()
        if same_game and not checkpoint["wants_reset"]:
            self._dispatcher.add_all()
            if game.load(saved["state"]):
                return game.step({name: Actions(*each) for name, each in saved["actions"].items()})
            steps = self._game.reset()
        self._dispatcher.abandon_episodes()
        return steps

    def _write(self, actions: dict[str, Actions] | None) -> None:
        dispatcher, folder, env = self._dispatcher, self._folder, self._settings.env_settings
        behaviors = dispatcher.behaviors
        if not folder.configuration.is_file():
            _log.warning(f"{folder.configuration} is gone, so the run is written again.")
            folder.renew_lock()
            self.write_configuration()
        state = None if actions is None else self._game.environment.save()
        checkpoint = {
            "pending": {
                n: each.background.save() for n, each in behaviors.items() if each.background
            },
            "seconds": dispatcher.seconds,
            "behaviors": {name: each.save() for name, each in behaviors.items()},
            "league": dispatcher.self_play.save(),
            "curriculum": dispatcher.curriculum.save(),
            "wants_reset": self._game.wants_reset,
            "game": state and {"source": env.env_path, "state": state, "actions": actions},
            "seed": env.seed,
            "judges": self._bests.save(),
        }
        keeps = [each.settings.keep_checkpoints for each in behaviors.values()]
        folder.write_checkpoint(checkpoint, max(keeps) if min(keeps) > 0 else 0)
        if self._settings is not dispatcher.settings:
            # Only now, so that a run with no checkpoint has no choice of auto's, and probes again.
            self.write_configuration()
        for (name, behavior), keep in zip(behaviors.items(), keeps, strict=True):
            folder.write_model(name, behavior.export(), behavior.trainer.step, keep)
            behavior.write_godot_model(folder.model(name))
            self.saved_at[name] = behavior.trainer.step
        self._bests.write_models(folder)

    def _load(self, checkpoint: dict[str, Any]) -> None:
        dispatcher, source = self._dispatcher, f"the checkpoint in {self._folder.path}"
        for name, saved in checkpoint["behaviors"].items():
            spec = BehaviorSpec.from_json(saved["spec"])
            ours = self._game.environment.specs.get(name)  # which has the action's current bounds
            behavior = dispatcher.add(name, ours if ours == spec else spec, saved["settings"])
            require_same_network(behavior, saved, source)
            require_every_weight(behavior, saved, source)
            trainer = behavior.trainer
            trainer.load(saved["trainer"])
            trainer.learning = trainer.step < behavior.settings.max_steps
            if behavior.background and (pending := checkpoint.get("pending", {}).get(name)):
                behavior.background.load(pending)
            hint = "" if trainer.learning else " That is its max_steps: raise it to train further."
            if not saved["trainer"]["schedule"].keys() & {"store", "replay"}:
                hint += " Its replay buffer was not saved, and starts empty."
            _log.info(f"{name} resumes from step {trainer.step:,}.{hint}")
        if "league" in checkpoint:  # a clone has met no game, and has none of these
            dispatcher.self_play.load(checkpoint["league"])
            dispatcher.curriculum.load(checkpoint["curriculum"])
            dispatcher.seconds.update(checkpoint["seconds"])
        self._bests.load(checkpoint.get("judges", {}))
