"""What the MODEL argument of a command stands for, and the game that goes with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.config import load_config
from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment
from playsmith.envs.launch import Launch
from playsmith.envs.opening import GameSource, is_editor, is_godot, is_unity, open_environment
from playsmith.evaluation.player_save import PlayerSave, refuse_lone_save
from playsmith.evaluation.players import Decide, PlayerFor, one_player
from playsmith.evaluation.saved_specs import specs_in
from playsmith.results.folder import RunFolder
from playsmith.results.run_logs import read_status
from playsmith.runtime.bundle import Bundle, is_bundle
from playsmith.runtime.policy import OnnxPolicy
from playsmith.steps import random_actions

HEURISTIC, RANDOM = "heuristic", "random"
_REAL_TIME: dict[str, Any] = {"time_scale": 1.0, "no_graphics": False}
_UNITY_WINDOW: dict[str, Any] = {
    "width": 1280,
    "height": 720,
    "target_frame_rate": 60,
    "capture_frame_rate": 0,
}


def open_game(
    settings: RunSettings, *, draw: bool = False, source: GameSource | None = None
) -> Environment:
    """Open one copy of the settings' game, or of `source`. It is not restarted if it fails."""
    env = replace(settings.env_settings, max_lifetime_restarts=0, workers=0, ray=None)
    launch = Launch(env, settings.engine_settings, debug=settings.debug)
    return open_environment(env.env_path if source is None else source, draw=draw, launch=launch)


def open_policy(
    path: Path, model: bytes | None = None, *, deterministic: bool, rng: np.random.Generator
) -> OnnxPolicy:
    """An `OnnxPolicy` that can be deterministic even if its file has no outputs for that."""
    policy = OnnxPolicy(path, model, deterministic=deterministic, rng=rng)
    if deterministic and not policy.signature.can_be_deterministic:
        from playsmith.export.policy_weights import without_noise

        return OnnxPolicy(path, without_noise(path), deterministic=True, rng=rng)
    return policy


class ModelSource:
    """A run, a bundle, an .onnx file, `heuristic` or `random`, with the settings of its game."""

    def __init__(
        self, name: str, *, save: Path | None = None, watched: bool = False, **flags: Any
    ) -> None:
        """`flags` replace its game's settings. A `watched` game runs at a person's pace.

        With a player's `save`, it is a bundle that plays as that player's character does.
        """
        self.name = str(save or name)
        refuse_lone_save(Path(name))
        self._bundle = Bundle(Path(name)) if save or is_bundle(Path(name)) else None
        self.save = PlayerSave(self._bundle, save) if self._bundle and save else None
        config, status = None, {}
        if self._bundle:
            flags["env_path"] = flags.get("env_path") or self._bundle.game
        elif not (name in (HEURISTIC, RANDOM) or Path(name).is_file()):
            others = f", a bundle, an .onnx file, `{HEURISTIC}` or `{RANDOM}`"
            folder = RunFolder.find(Path(name), others)
            config, status = folder.configuration, read_status(folder)
        self.settings = load_config(config, **flags)
        game = self.settings.env_settings.env_path
        if watched and (is_unity(game) or (is_godot(game) and not is_editor(game))):
            usual = _REAL_TIME | _UNITY_WINDOW if is_unity(game) else _REAL_TIME
            pace = {key: value for key, value in usual.items() if flags.get(key) is None}
            engine = replace(self.settings.engine_settings, **pace)
            self.settings = replace(self.settings, engine_settings=engine)
        # Its game is played in the lessons that its run has reached.
        self.parameters = {
            key: lessons[min(status.get(key, {}).get("lesson_num", 0), len(lessons) - 1)].for_game
            for key, lessons in self.settings.environment_parameters.items()
        }

    def players(self, environment: Environment, seed: int, deterministic: bool) -> PlayerFor:
        """Make the function that gives each behavior its player."""
        rng = np.random.default_rng([seed, 1])  # apart from the game's own stream
        if bundle := self._bundle:
            model = self.save.policy if self.save else bundle.freeze()
            frozen = OnnxPolicy(bundle.path, model, deterministic=deterministic, rng=rng)
            return one_player(environment, bundle.behavior, frozen)
        if self.name not in (HEURISTIC, RANDOM):
            environment.match_saved_specs(lambda: specs_in(Path(self.name)))

        def find_player(behavior: str) -> Decide:
            spec = environment.specs[behavior]
            if self.name == RANDOM:
                return lambda steps: random_actions(spec.actions, steps.decisions.mask, rng)
            if self.name == HEURISTIC:
                return lambda steps: environment.heuristic_actions(behavior)
            path = Path(self.name)
            path = path if path.is_file() else RunFolder(path).find_model(behavior)
            policy = open_policy(path, deterministic=deterministic, rng=rng)
            policy.require_fit(behavior, spec)
            return policy.decide

        return find_player
