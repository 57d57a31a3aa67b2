"""Makes a learning bundle, fresh or from a trained run."""

import logging
import shutil
from collections.abc import Collection
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from playsmith.config.schema import RunSettings
from playsmith.envs.opening import open_environment
from playsmith.errors import PlaysmithError, suggest
from playsmith.export.bundle import bundle_files
from playsmith.runtime.bundle import Bundle, is_bundle, is_harmless
from playsmith.settings import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.storage import is_used, move_aside, write_atomically
from playsmith.training.behavior import Behavior
from playsmith.training.folder import RunFolder

_log = logging.getLogger(__name__)


def make_bundle(
    settings: RunSettings,
    out: Path,
    *,
    run: RunFolder | None = None,
    behavior: str | None = None,
    ask_game: bool = True,
    force: bool = False,
) -> Bundle:
    """Without `ask_game`, the behavior's spec is the one that `run` was trained for."""
    _require_room(out, force)
    seed, game = max(0, settings.env_settings.seed), settings.env_settings.env_path
    trained = run.read_checkpoint()["behaviors"] if run else {}
    specs = {name: BehaviorSpec.from_json(saved["spec"]) for name, saved in trained.items()}
    if ask_game:
        with open_environment(game) as environment:
            environment.reset(seed, settings.environment_parameters)
            specs = dict(environment.specs)
    name = _choose(behavior, specs)
    made = Behavior(name, specs[name], _without_an_end(settings.for_behavior(name)), seed)
    if run:
        saved = trained[_choose(name if len(trained) > 1 else None, trained)]
        made.require_same_network(saved, f"the run in {run.path}")
        made.trainer.load_learned(saved["trainer"])
    named = game if is_harmless(game) else None
    _write_folder(out, bundle_files(made.algorithm, made.trainer, named))
    return Bundle(out)


def _choose(behavior: str | None, names: Collection[str]) -> str:
    if not names:
        raise PlaysmithError("The game has no agents when it starts. Add them in its __init__.")
    if behavior is None and len(names) > 1:
        raise PlaysmithError(f"A bundle is for one behavior. Add --behavior: {', '.join(names)}.")
    if behavior is not None and behavior not in names:
        raise PlaysmithError(f"There is no behavior {behavior!r}. {suggest(behavior, names)}")
    return behavior or next(iter(names))


def _without_an_end(settings: TrainerSettings[Any]) -> TrainerSettings[Any]:
    """A game has no last step for a schedule to reach. Only exploration has a length of its own."""
    hyper = settings.hyperparameters
    names = {field.name for field in fields(hyper)} - {"exploration_schedule"}
    ending = [n for n in sorted(names) if n.endswith("_schedule") and getattr(hyper, n) == "linear"]
    if ending:
        _log.info(f"A game never ends, so in the bundle these are constant: {', '.join(ending)}.")
    return replace(settings, hyperparameters=replace(hyper, **dict.fromkeys(ending, "constant")))


def _require_room(out: Path, force: bool) -> None:
    if is_used(out) and not is_bundle(out):
        raise PlaysmithError(f"{out} already holds other files. Give --out a new or empty folder.")
    if is_used(out) and not force:
        raise PlaysmithError(
            f"{out} already holds a bundle. Add --force to move it aside, or choose another --out."
        )


def _write_folder(out: Path, files: dict[str, bytes]) -> None:
    """The folder appears whole, or not at all."""
    out = out.resolve()
    partial = out.with_name(f".{out.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        for name, data in files.items():
            write_atomically(partial / name, data)
        if is_used(out):
            move_aside(out)
        elif out.is_dir():
            out.rmdir()
        partial.rename(out)
    except OSError as error:
        raise PlaysmithError(
            f"Cannot write {out}: {error.strerror}. Choose another --out."
        ) from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
