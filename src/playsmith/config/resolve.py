"""Layers flags over a behavior's settings over `default_settings`, and checks the result."""

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from playsmith.config.behaviors import inherit, read_behavior
from playsmith.config.document import Document, KeyPath
from playsmith.config.flags import settle_start, warn_of_overruled
from playsmith.config.lessons import read_parameters
from playsmith.config.run_settings import CheckpointSettings, DeviceSettings, RunSettings
from playsmith.config.sweep_ranges import read_ranges
from playsmith.config.validate import Validator, homes
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import (
    CloningSettings,
    MemorySettings,
    NetworkSettings,
    SelfPlaySettings,
    TrainerSettings,
)
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.settings.parameters import Criteria

_log = logging.getLogger(__name__)
_SECTIONS = {
    "env_settings": EnvSettings,
    "engine_settings": EngineSettings,
    "checkpoint_settings": CheckpointSettings,
    "torch_settings": DeviceSettings,
}
_HOMES = {
    **dict(homes(RunSettings, "the top level")),
    **dict(reversed(list(homes(TrainerSettings, "a behavior's name")))),
    **{
        key: home
        for entry in ALGORITHMS.values()
        for key, home in homes(entry.settings, "`hyperparameters`")
    },
}
# ML-Agents passes over unknown keys in these blocks, so files that work there may hold some.
_LENIENT = (
    NetworkSettings,
    MemorySettings,
    SelfPlaySettings,
    CloningSettings,
    Criteria,
    DeviceSettings,
)


def resolve(document: Document, flags: Mapping[str, Any]) -> RunSettings:
    def locate(path: KeyPath) -> str:
        if path and path[-1] in flags and (path[0] in _SECTIONS or path[-1] == "max_steps"):
            return f"--{str(path[-1]).replace('_', '-')}"
        if path[:1] == ("behaviors",) and path not in document.lines:
            inherited = ("default_settings", *path[2:])
            return document.where(inherited if inherited in document.lines else path)
        return document.where(path)

    check = Validator(locate, _HOMES, _LENIENT)
    data = check.block(document.data, ())
    for section, cls in _SECTIONS.items():
        data[section] = check.block(data.get(section), (section,)) | _flags_for(cls, flags)
    # Saved configs hold the default base_port, so only a flag shows that it is the Editor's.
    if "base_port" in flags and not data["env_settings"].get("env_path"):
        data["env_settings"]["editor_port"] = flags["base_port"]
    data["checkpoint_settings"] = settle_start(check, data["checkpoint_settings"], flags)
    data |= _flags_for(RunSettings, flags)

    overrides = _flags_for(TrainerSettings, flags)
    if flags.get("deterministic"):
        overrides["network_settings"] = {"deterministic": True}
    named = check.block(data.get("behaviors"), ("behaviors",))
    base = check.block(data.get("default_settings"), ("default_settings",))
    defaults = None
    if data.get("default_settings") is not None or not named:
        defaults = read_behavior(check, base, overrides, ("default_settings",))
    behaviors = {}
    for name, block in named.items():
        own = check.block(block, ("behaviors", name))
        merged = inherit(base, defaults, own) if defaults else own
        behaviors[name] = read_behavior(check, merged, overrides, ("behaviors", name))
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


def _flags_for(cls: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: flags[field.name] for field in fields(cls) if field.name in flags}
