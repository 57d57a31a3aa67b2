"""The specs in the files that a command builds on, so that its game is read as theirs was."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.config.run_settings import CheckpointSettings, RunSettings
from playsmith.errors import PlaysmithError
from playsmith.results.folder import RunFolder, find_run
from playsmith.runtime.policy import OnnxPolicy
from playsmith.spec import BehaviorSpec
from playsmith.storage import user_path


def find_start(behavior: str, init_path: str | None, flags: CheckpointSettings) -> Path | None:
    """The run or the model whose weights a behavior starts from."""
    run = find_run(flags)
    if not init_path:
        return run
    path = user_path(init_path)
    bare = len(path.parts) == 1 and not path.exists()
    return RunFolder(run).behavior_folder(behavior) / path if run and bare else path


def specs_in(path: Path) -> dict[str, BehaviorSpec]:
    """The specs in a run or a model. An unreadable file is left for its user to report."""
    with suppress(PlaysmithError):
        if (run := RunFolder(path)).has_checkpoint:
            return _specs_of(run.read_checkpoint(), f"the run in {path}")
    specs, rng = {}, np.random.default_rng(0)
    for model in sorted(path.glob("*.onnx")) if path.is_dir() else [path]:
        with suppress(PlaysmithError):
            specs[str(model)] = OnnxPolicy(model, deterministic=False, rng=rng).spec
    return specs


def specs_for_run(
    settings: RunSettings, checkpoint: dict[str, Any] | None
) -> dict[str, BehaviorSpec]:
    """The specs of what a run resumes or plays, or else of its first weights and recordings."""
    from playsmith.demos.transitions import read_recordings

    if checkpoint:
        return _specs_of(checkpoint, "the checkpoint")
    flags = settings.checkpoint_settings
    if flags.inference:
        return specs_in(find_run(flags) or user_path(flags.results_dir) / flags.run_id)
    specs: dict[str, BehaviorSpec] = {}
    for name, own in {"": settings.default_settings, **settings.behaviors}.items():
        if own is None:
            continue
        if start := find_start(name, own.init_path, flags):
            specs |= specs_in(start)
        users = own.reward_signals.gail, own.behavioral_cloning
        for place in [each.demo_path for each in users if each]:
            with suppress(PlaysmithError):  # the behavior may never appear
                recordings = read_recordings(place, settings.env_settings.image_order)
                specs |= {str(each.path): each.spec for each in recordings}
    return specs


def _specs_of(checkpoint: dict[str, Any], source: str) -> dict[str, BehaviorSpec]:
    return {
        f"Behavior {name!r} of {source}": BehaviorSpec.from_json(saved["spec"])
        for name, saved in checkpoint["behaviors"].items()
    }
