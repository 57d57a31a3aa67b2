"""Layers flags over a behavior's settings over `default_settings`, and checks the result."""

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from playsmith.config.auto import read_auto
from playsmith.config.behaviors import inherit, read_behavior, trainer_type
from playsmith.config.environment_parameters import read_parameters
from playsmith.config.flag_conflicts import resolve_resume, warn_of_overruled
from playsmith.config.run_settings import CheckpointSettings, DeviceSettings, RunSettings
from playsmith.config.sweep_ranges import read_ranges
from playsmith.config.validator import Validator, key_locations
from playsmith.config.yaml_file import Document, KeyPath
from playsmith.settings import behavior
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.settings.parameters import Criteria

_log = logging.getLogger(__name__)
_SECTIONS = {
    "env_settings": EnvSettings,
    "engine_settings": EngineSettings,
    "checkpoint_settings": CheckpointSettings,
    "torch_settings": DeviceSettings,
}
# The block that each key belongs in, for the message about a key that is in another.
KEY_LOCATIONS = dict(key_locations(RunSettings, "the top level"))
KEY_LOCATIONS |= reversed(list(key_locations(behavior.TrainerSettings, "a behavior's name")))
for _entry in ALGORITHMS.values():
    KEY_LOCATIONS |= key_locations(_entry.settings, "`hyperparameters`")
# ML-Agents passes over unknown keys in these blocks, so files that work there may hold some.
_LENIENT = {behavior.NetworkSettings, behavior.MemorySettings, behavior.SelfPlaySettings}
_LENIENT |= {behavior.CloningSettings, Criteria, DeviceSettings}


def resolve(document: Document, flags: Mapping[str, Any]) -> RunSettings:
    """The checked settings that a document and the given flags add up to."""

    def locate(path: KeyPath) -> str:
        if path and path[-1] in flags and (path[0] in _SECTIONS or path[-1] == "max_steps"):
            return f"--{str(path[-1]).replace('_', '-')}"
        if path[:1] == ("behaviors",) and path not in document.lines:
            inherited = ("default_settings", *path[2:])
            return document.where(inherited if inherited in document.lines else path)
        return document.where(path)

    check = Validator(locate, KEY_LOCATIONS, _LENIENT)
    data = check.block(document.data, ())
    for section, cls in _SECTIONS.items():
        data[section] = check.block(data.get(section), (section,)) | _flags_for(cls, flags)
    # Saved configs hold the default base_port, so only a flag shows that it is the Editor's.
    if "base_port" in flags and data["env_settings"].get("env_path") in (None, "", "godot:"):
        data["env_settings"]["editor_port"] = flags["base_port"]
    data["checkpoint_settings"] = resolve_resume(check, data["checkpoint_settings"], flags)
    data |= _flags_for(RunSettings, flags)

    overrides = _flags_for(behavior.TrainerSettings, flags)
    if flags.get("deterministic"):
        overrides["network_settings"] = {"deterministic": True}
    named = check.block(data.get("behaviors"), ("behaviors",))
    base = check.block(data.get("default_settings"), ("default_settings",))
    defaults = None
    if data.get("default_settings") is not None or not named:
        defaults = _read(check, base, overrides, ("default_settings",))
    behaviors = {}
    for name, block in named.items():
        own = check.block(block, ("behaviors", name))
        merged = inherit(base, defaults, own) if defaults else own
        behaviors[name] = _read(check, merged, overrides, ("behaviors", name))
    parameters = read_parameters(
        check, data.get("environment_parameters"), None if defaults else behaviors
    )
    ready: dict[str, Any] = {"behaviors": behaviors, "environment_parameters": parameters}
    ready["sweep"] = read_ranges(check, data.get("sweep"))
    settings = check.build(RunSettings, data, (), default_settings=defaults, **ready)
    for warning in check.warnings:
        _log.warning(warning)
    warn_of_overruled(settings, flags)
    return settings


def _read(
    check: Validator, block: dict[str, Any], flags: dict[str, Any], path: KeyPath
) -> behavior.TrainerSettings[Any]:
    read = read_auto if trainer_type(block) == "auto" else read_behavior
    return read(check, block, flags, path)


def _flags_for(cls: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: flags[field.name] for field in fields(cls) if field.name in flags}
