"""Starts or resumes a run, for `playsmith.train` and the command line alike."""

import logging
import os
import secrets
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TextIO

from playsmith.config import ConfigSource, load_config
from playsmith.config.run_settings import AutoSettings, CheckpointSettings, RunSettings
from playsmith.envs.launch import Launch
from playsmith.envs.opening import GameSource, is_editor, is_engine, is_ready, open_environment
from playsmith.envs.side_channel import SideChannel
from playsmith.errors import PlaysmithError
from playsmith.evaluation.model_source import ModelSource
from playsmith.evaluation.saved_specs import specs_for_run
from playsmith.results.folder import RunFolder, find_run
from playsmith.results.tensorboard import read_curves
from playsmith.runner.best_model import OnScores
from playsmith.runner.callback import OnSummary
from playsmith.runner.inference import run_inference
from playsmith.runner.loop import Run, TrainResult
from playsmith.runner.memory_limits import require_room_for_run
from playsmith.storage import user_path

_log = logging.getLogger(__name__)


def train(
    config: ConfigSource = None,
    *,
    env: GameSource | os.PathLike[str] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    run_id: str | None = None,
    results_dir: str | os.PathLike[str] | None = None,
    max_steps: int | None = None,
    num_envs: int | None = None,
    workers: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    initialize_from: str | os.PathLike[str] | None = None,
    side_channels: Sequence[SideChannel] = (),
    progress: bool = True,
    callback: OnSummary | None = None,
) -> TrainResult:
    """Train as `playsmith train` does. The other arguments are its flags.

    Args:
        config: A YAML file, a preset's name, or a dict in the YAML's structure. With `resume`
            it may be left out, and the run's own is used.
        env: An `--env` value, a class or function that makes the game, or a ready Gymnasium
            environment or vector environment, which is left open.
        env_kwargs: Arguments for making the game. They are saved with the run.
        side_channels: Your own channels to a Unity game.
        progress: Whether to show progress on standard output.
        callback: Called at each summary with the step, and the statistics under the names
            `<behavior>/<tag>`. If it returns False, the run is saved and ends. If it raises, the
            run is saved before the exception goes on.

    Raises:
        PlaysmithError: For a mistake in the config or the game.
        KeyboardInterrupt: After Ctrl-C, SIGTERM or SIGHUP, once the run is saved and exported.
    """
    if not (callback is None or callable(callback)):
        raise PlaysmithError(
            f"callback must be a function of (step, stats), not a {type(callback).__name__}."
        )
    env = os.fspath(env) if isinstance(env, os.PathLike) else env
    settings = training_settings(
        config,
        env_path=env if isinstance(env, str) else None,
        env_kwargs=env_kwargs,
        run_id=run_id,
        results_dir=results_dir and os.fspath(results_dir),
        max_steps=max_steps,
        num_envs=num_envs,
        workers=workers,
        seed=seed,
        resume=resume or None,
        force=force or None,
        initialize_from=initialize_from and os.fspath(initialize_from),
    )
    if env is not None and not isinstance(env, str):
        settings = replace(settings, env_settings=replace(settings.env_settings, env_path=None))
    if is_ready(env):
        settings = _for_ready_game(settings, (num_envs or 1) > 1 or bool(workers or env_kwargs))
    result, interrupted = run_training(
        settings, env, sys.stdout if progress else None, side_channels, callback=callback
    )
    if interrupted:
        raise KeyboardInterrupt
    folder = RunFolder(result.folder)  # read now, since a later run may take its place
    curves = {name: read_curves(folder.behavior_folder(name)) for name in result.steps}
    return replace(result, curves=curves)


def _for_ready_game(settings: RunSettings, asked_to_make: bool) -> RunSettings:
    """The settings without those that say how to make copies of a game."""
    fix = "To have copies made, give env as a function that makes one."
    if asked_to_make:
        raise PlaysmithError(f"A ready environment takes no num_envs, workers or env_kwargs. {fix}")
    if any(each.evaluation for each in settings.blocks):
        _log.warning(f"With a ready environment, `evaluation` scores the training reward. {fix}")
    env = replace(settings.env_settings, num_envs=1, workers=0, ray=None, env_kwargs=None)
    return replace(settings, env_settings=env)


def training_settings(config: ConfigSource, **flags: Any) -> RunSettings:
    """Load a config and flags. A run that is resumed with no config uses its saved one."""
    if config is None and (flags.get("resume") or flags.get("load_model")):
        given = load_config(None, run_id=flags.get("run_id"), results_dir=flags.get("results_dir"))
        place = given.checkpoint_settings
        folder = RunFolder(user_path(place.results_dir) / place.run_id)
        if folder.configuration.is_file():
            # The file says where the run was, and it may have been moved or copied since.
            flags |= {"run_id": place.run_id, "results_dir": place.results_dir}
            config = folder.configuration
        elif folder.has_checkpoint:
            raise PlaysmithError(
                f"{folder.configuration} is missing, so the run's settings are not known. "
                "Give the config that it was trained with."
            )
    elif config is None and not flags.get("inference"):
        _log.info(
            "With no config, the settings are ML-Agents' defaults. `playsmith train auto` chooses "
            "them for your game."
        )
    return load_config(config, **flags)


def run_training(
    settings: RunSettings,
    game: GameSource | None,
    stream: TextIO | None,
    side_channels: Sequence[SideChannel] = (),
    on_scores: OnScores | None = None,
    callback: OnSummary | None = None,
) -> tuple[TrainResult, bool]:
    """Open the game and train. Gives the result, and whether a signal cut the run short."""
    flags, env = settings.checkpoint_settings, settings.env_settings
    folder = RunFolder(user_path(flags.results_dir) / flags.run_id)
    source, origin = env.env_path if game is None else game, find_run(flags)
    with ExitStack() as cleanup:
        model = ModelSource(str(origin or folder.path)) if flags.inference else None
        checkpoint = None
        if not model:
            require_room_for_run(settings)
            cleanup.enter_context(folder.lock())
            checkpoint = _starting_point(folder, flags, origin)
            if flags.resume:
                settings = _as_begun(settings, folder, saved=bool(checkpoint))
                env = settings.env_settings
        if env.seed < 0:
            env = replace(env, seed=checkpoint["seed"] if checkpoint else secrets.randbelow(10_000))
            settings = replace(settings, env_settings=env)
        logs = None if model else folder.logs
        launch = Launch(env, settings.engine_settings, logs, side_channels, settings.debug)
        launch = launch._replace(
            in_turns=not model, saved=cache(partial(specs_for_run, settings, checkpoint))
        )
        environment = cleanup.enter_context(open_environment(source, env.num_envs, launch=launch))
        if model:
            steps, rewards = run_inference(settings, model, environment, stream)
            models = {name: RunFolder(origin or folder.path).find_model(name) for name in steps}
            return TrainResult(folder.path, models, steps, rewards), False
        if is_engine(source) and not is_editor(source) and flags.force and not flags.resume:
            folder.move_aside()  # before the build starts to write its log there
        alone = launch._replace(env=replace(env, workers=0, ray=None), logs=None)
        opened = cache(lambda: cleanup.enter_context(open_environment(source, launch=alone)))
        second_game = None if is_editor(source) or is_ready(source) else opened
        run = Run(settings, environment, folder, stream, second_game, on_scores, callback)
        return run.train(checkpoint), run.interrupts.requested


def _as_begun(settings: RunSettings, folder: RunFolder, saved: bool) -> RunSettings:
    """Give a resumed run its first seed and weights, for the behaviors that no checkpoint holds.

    Under auto those include any that was still in its probe when another was `saved`.
    """
    if saved and not any(isinstance(each, AutoSettings) for each in settings.blocks):
        return settings
    with suppress(PlaysmithError):  # a config that was given may be there to replace a broken one
        begun, env = load_config(folder.configuration), settings.env_settings
        if env.seed < 0 and not saved:
            settings = replace(settings, env_settings=replace(env, seed=begun.env_settings.seed))
        first = begun.checkpoint_settings
        if not saved or find_run(first):  # which raises if that run is gone, and is then let go
            flags = replace(
                settings.checkpoint_settings, initialize_from=first.initialize_from, grow=first.grow
            )
            settings = replace(settings, checkpoint_settings=flags)
    return settings


def _starting_point(
    folder: RunFolder, flags: CheckpointSettings, origin: Path | None
) -> dict[str, Any] | None:
    """The checkpoint to resume from, or None for a new run in a folder that may be used."""
    if flags.resume and folder.has_not_begun:
        _log.info(f"The run in {folder.path} stopped before its first step, so it starts afresh.")
        return None
    if flags.resume:
        return folder.read_checkpoint(buffers=True)
    if folder.is_used and not flags.force:
        raise PlaysmithError(
            f"{folder.path} already holds a run. Add --resume to go on with it, --force to start "
            "again (the old run is moved aside, not deleted), or choose another --run-id."
        )
    if flags.force and origin and origin.resolve() == folder.path.resolve():
        raise PlaysmithError("A run cannot be initialised from itself. Choose another --run-id.")
    return None
