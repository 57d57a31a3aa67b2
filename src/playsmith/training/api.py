"""Starts or resumes a run, for `playsmith.train` and the command line alike."""

import os
import secrets
import sys
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from playsmith.config import ConfigSource, load_config
from playsmith.config.schema import RunSettings
from playsmith.envs.opening import GameSource, open_environment
from playsmith.training.folder import RunFolder
from playsmith.training.run import Run, TrainResult


def train(
    config: ConfigSource = None,
    *,
    env: GameSource | None = None,
    run_id: str | None = None,
    results_dir: str | os.PathLike[str] | None = None,
    max_steps: int | None = None,
    num_envs: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    progress: bool = True,
) -> TrainResult:
    """Train as `playsmith train` does. The other arguments are its flags.

    Args:
        config: A YAML file, a preset's name, or a dict in the YAML's structure.
        env: An `--env` value, or a class or function that makes the game.
        progress: Whether to show progress on standard output.

    Raises:
        PlaysmithError: For a mistake in the config or the game.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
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
    )
    if env is not None and not isinstance(env, str):
        settings = replace(settings, env_settings=replace(settings.env_settings, env_path=None))
    result, interrupted = run_training(settings, env, sys.stdout if progress else None)
    if interrupted:
        raise KeyboardInterrupt
    return result


def run_training(
    settings: RunSettings, game: GameSource | None, stream: TextIO | None
) -> tuple[TrainResult, bool]:
    """The result, and whether a signal cut the run short."""
    flags, env = settings.checkpoint_settings, settings.env_settings
    folder = RunFolder(Path(flags.results_dir).expanduser() / flags.run_id)
    checkpoint = folder.read_checkpoint() if flags.resume else None
    if not (flags.resume or flags.force):
        folder.require_unused()
    if env.seed < 0:
        seed = checkpoint["seed"] if checkpoint else secrets.randbelow(10_000)
        settings = replace(settings, env_settings=replace(env, seed=seed))
    with open_environment(env.env_path if game is None else game, env.num_envs) as environment:
        run = Run(settings, environment, folder, stream)
        return run.train(checkpoint), run.interrupts.requested
