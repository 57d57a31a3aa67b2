"""Layers flags over a behavior's settings over `default_settings`, and checks the result."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Literal

from playsmith.config.document import Document, KeyPath
from playsmith.config.schema import CheckpointSettings, EnvSettings, RunSettings
from playsmith.config.validate import Validator, homes
from playsmith.settings import HYPERPARAMETERS, PPOSettings, TrainerSettings

_SECTIONS = {"env_settings": EnvSettings, "checkpoint_settings": CheckpointSettings}
_HOMES = {
    **dict(homes(RunSettings, "the top level")),
    **dict(homes(TrainerSettings, "a behavior's name")),
    **{
        key: home
        for cls in HYPERPARAMETERS.values()
        for key, home in homes(cls, "`hyperparameters`")
    },
}
_TRAINER_TYPE: Any = Literal[tuple(HYPERPARAMETERS)]


def resolve(document: Document, flags: Mapping[str, Any]) -> RunSettings:
    def locate(path: KeyPath) -> str:
        if path and path[-1] in flags:
            return f"--{str(path[-1]).replace('_', '-')}"
        if path[:1] == ("behaviors",) and path not in document.lines:
            inherited = ("default_settings", *path[2:])
            return document.where(inherited if inherited in document.lines else path)
        return document.where(path)

    check = Validator(locate, _HOMES)
    data = check.block(document.data, ())
    for section, cls in _SECTIONS.items():
        data[section] = check.block(data.get(section), (section,)) | _flags_for(cls, flags)

    def trainer(block: Any, path: KeyPath, base: dict[str, Any]) -> TrainerSettings[Any]:
        merged = _merge(base, check.block(block, path)) | _flags_for(TrainerSettings, flags)
        return _trainer(check, merged, path)

    defaults = check.block(data.get("default_settings"), ("default_settings",))
    named = check.block(data.get("behaviors"), ("behaviors",))
    has_defaults = data.get("default_settings") is not None or not named
    parameters = check.block(data.get("environment_parameters"), ("environment_parameters",))
    return check.build(
        RunSettings,
        data,
        (),
        default_settings=trainer(defaults, ("default_settings",), {}) if has_defaults else None,
        behaviors={
            name: trainer(own, ("behaviors", name), defaults) for name, own in named.items()
        },
        environment_parameters={
            name: check.value(float, value, ("environment_parameters", name))
            for name, value in parameters.items()
        },
    )


def _flags_for(cls: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: flags[field.name] for field in fields(cls) if field.name in flags}


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}


def _trainer(check: Validator, data: dict[str, Any], path: KeyPath) -> TrainerSettings[Any]:
    kind = check.value(_TRAINER_TYPE, data.get("trainer_type") or "ppo", (*path, "trainer_type"))
    hyper_path = (*path, "hyperparameters")
    given = check.block(data.get("hyperparameters"), hyper_path)
    hyper: Any = check.build(HYPERPARAMETERS[kind], given, hyper_path)
    if isinstance(hyper, PPOSettings):
        unset = [key for key in ("beta_schedule", "epsilon_schedule") if given.get(key) is None]
        followers: dict[str, Any] = dict.fromkeys(unset, hyper.learning_rate_schedule)
        hyper = replace(hyper, **followers)
    settings = check.build(TrainerSettings, data, path, trainer_type=kind, hyperparameters=hyper)

    length = settings.network_settings.sequence_length
    if length > hyper.batch_size:
        raise check.error(
            (*path, "network_settings", "memory", "sequence_length"),
            f"sequence_length ({length}) is more than batch_size ({hyper.batch_size}), so no "
            "sequence fits in a batch. Lower the one or raise the other.",
        )
    return settings
