"""Starts or resumes a run, for `playsmith.train` and the command line alike."""

import os
import secrets
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

from playsmith.config import ConfigSource, load_config
from playsmith.config.schema import RunSettings
from playsmith.envs.launch import Launch
from playsmith.envs.opening import GameSource, is_unity, open_environment
from playsmith.envs.side_channel import SideChannel
from playsmith.errors import PlaysmithError
from playsmith.storage import user_path
from playsmith.training.folder import RunFolder
from playsmith.training.inference import run_inference
from playsmith.training.models import Model
from playsmith.training.run import Run, TrainResult
from playsmith.training.transfer import find_run


def train(
    config: ConfigSource = None,
    *,
    env: GameSource | os.PathLike[str] | None = None,
    run_id: str | None = None,
    results_dir: str | os.PathLike[str] | None = None,
    max_steps: int | None = None,
    num_envs: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    initialize_from: str | os.PathLike[str] | None = None,
    side_channels: Sequence[SideChannel] = (),
    progress: bool = True,
) -> TrainResult:
    """Train as `playsmith train` does. The other arguments are its flags.

    Args:
        config: A YAML file, a preset's name, or a dict in the YAML's structure.
        env: An `--env` value, or a class or function that makes the game.
        side_channels: Your own channels to a Unity game.
        progress: Whether to show progress on standard output.

    Raises:
        PlaysmithError: For a mistake in the config or the game.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    env = os.fspath(env) if isinstance(env, os.PathLike) else env
    settings = load_config(
        config,
        env_path=env if isinstance(env, str) else None,
        run_id=run_id,
        results_dir=results_dir and os.fspath(results_dir),
        max_steps=max_steps,
        num_envs=num_envs,
        seed=seed,
        resume=resume or None,
        force=force or None,
        initialize_from=initialize_from and os.fspath(initialize_from),
    )
    if env is not None and not isinstance(env, str):
        settings = replace(settings, env_settings=replace(settings.env_settings, env_path=None))
    result, interrupted = run_training(
        settings, env, sys.stdout if progress else None, side_channels
    )
    if interrupted:
        raise KeyboardInterrupt
    return result


def run_training(
    settings: RunSettings,
    game: GameSource | None,
    stream: TextIO | None,
    side_channels: Sequence[SideChannel] = (),
) -> tuple[TrainResult, bool]:
    """The result, and whether a signal cut the run short."""
    flags, env = settings.checkpoint_settings, settings.env_settings
    folder = RunFolder(user_path(flags.results_dir) / flags.run_id)
    source, origin = env.env_path if game is None else game, find_run(flags)
    checkpoint = None
    if flags.inference:
        model = Model(str(origin or folder.path))
    elif flags.resume:
        checkpoint = folder.read_checkpoint(buffers=True)
    elif not flags.force:
        folder.require_unused()
    elif origin and origin.resolve() == folder.path.resolve():
        raise PlaysmithError("A run cannot be initialised from itself. Choose another --run-id.")
    if env.seed < 0:
        env = replace(env, seed=checkpoint["seed"] if checkpoint else secrets.randbelow(10_000))
        settings = replace(settings, env_settings=env)
    logs = None if flags.inference else folder.logs
    launch = Launch(env, settings.engine_settings, logs, side_channels, settings.debug)
    with open_environment(source, env.num_envs, launch=launch) as environment:
        if flags.inference:
            steps, rewards = run_inference(settings, model, environment, stream)
            models = {name: RunFolder(origin or folder.path).find_model(name) for name in steps}
            return TrainResult(folder.path, models, steps, rewards), False
        if source and is_unity(source) and flags.force and not flags.resume:
            folder.move_aside()  # before the build starts to write its log there
        run = Run(settings, environment, folder, stream)
        return run.train(checkpoint), run.interrupts.requested
