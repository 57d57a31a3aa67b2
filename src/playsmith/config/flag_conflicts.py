"""Resolves flags that contradict the file or each other, and warns of those with no effect."""

import logging
from collections.abc import Mapping
from typing import Any

from playsmith.config.run_settings import CheckpointSettings, RunSettings
from playsmith.config.validator import Validator
from playsmith.storage import user_path

_log = logging.getLogger(__name__)
_FRESH_STARTS = "force", "initialize_from"
_ONLY_FOR_LEARNING = "force", "max_minutes", "checkpoint_seconds", "device"


def warn_no_effect(flags: Mapping[str, Any], why: str) -> None:
    """Warns that these flags have no effect, leaving out any that are None or False."""
    given = [key for key, value in flags.items() if value is not None and value is not False]
    if given:
        names = ", ".join(f"--{key.replace('_', '-')}" for key in given)
        _log.warning(f"{names} {'has' if len(given) == 1 else 'have'} no effect: {why}.")


def resolve_resume(check: Validator, block: dict[str, Any], flags: Mapping[str, Any]) -> Any:
    """Decides between resuming and starting afresh. A flag beats the file; resuming wins a tie."""
    given = check.build(CheckpointSettings, block, ("checkpoint_settings",))
    fresh = {key: flags[key] for key in _FRESH_STARTS if flags.get(key)}
    by_flag = flags.get("resume") or flags.get("load_model")
    resume = bool(by_flag or ((given.resume or given.load_model) and not fresh))
    if resume:
        warn_no_effect(fresh, "--resume goes on with the run as it is")
        block = block | {"force": False, "initialize_from": None}
    return block | {"resume": resume, "load_model": False}


def warn_of_overruled(settings: RunSettings, flags: Mapping[str, Any]) -> None:
    """Warns of flags that have no effect because of another setting."""

    def warn(keys: tuple[str, ...], why: str) -> None:
        warn_no_effect({key: flags.get(key) for key in keys}, why)

    start = settings.checkpoint_settings
    if start.inference:
        warn(_ONLY_FOR_LEARNING, "inference plays until max_steps, and learns and saves nothing")
    if settings.engine_settings.no_graphics:
        warn(("no_graphics_monitor",), "with no_graphics, no copy of the game renders")
    blocks = settings.blocks
    # A bare file name is looked for in the run that initialize_from names.
    own_source = all(len(user_path(each.init_path or "").parts) > 1 for each in blocks)
    if start.initialize_from and own_source and not start.inference:
        warn(("initialize_from",), "every behavior has an init_path, which comes first")
    if start.resume or not (start.initialize_from or any(each.init_path for each in blocks)):
        warn(("grow",), "it is for a run that starts from another, as with --initialize-from")
