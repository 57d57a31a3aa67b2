"""The JSON Schema of a config, with which editors complete and check its keys."""

import json
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any, Literal, TypeAlias, get_args, get_origin

from playsmith.config.auto import CANDIDATES
from playsmith.config.run_settings import RunSettings
from playsmith.config.sweep_ranges import Range
from playsmith.config.validator import without_none
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import RewardSignals, SelfPlaySettings, TrainerSettings
from playsmith.settings.parameters import SAMPLERS, Lesson

Schema: TypeAlias = dict[str, Any]

_TRAINER_TYPES = *ALGORITHMS, "auto"
_LIMITS = {"gt": "exclusiveMinimum", "ge": "minimum", "le": "maximum", "multiple_of": "multipleOf"}
_WORDS = {"type": ["string", "array", "null"], "items": {"type": ["string", "number"]}}
_PAIR = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
# A key with no value takes its default, so null is allowed everywhere.
_TYPES: dict[Any, Schema] = {
    bool: {"type": ["boolean", "null"]},
    int: {"type": ["integer", "null"]},
    float: {"type": ["number", "null"]},
    str: {"type": ["string", "number", "null"]},
    dict[str, Any]: {"type": ["object", "null"]},
    tuple[str, ...]: _WORDS,
    str | tuple[str, ...]: _WORDS,
    tuple[tuple[float, float], ...]: {"type": ["array", "null"], "items": _PAIR},
}


def schema_text() -> str:
    """The schema as JSON, in draft 7, which is the one that editors support best."""
    behavior, value = _ref("behavior"), _ref("parameter_value")
    lessons = {"type": "array", "minItems": 1, "items": _block(Lesson, value=value)}
    parameter = {"anyOf": [value, _keys(curriculum=lessons) | {"required": ["curriculum"]}]}
    schema = _block(
        RunSettings,
        default_settings=behavior,
        behaviors=_named(behavior),
        environment_parameters=_named(parameter),
        sweep=_named({"anyOf": [{"type": "array", "minItems": 1}, _block(Range)]}),
    )
    schema["allOf"] = [_inherited_algorithm(name) for name in _TRAINER_TYPES]
    schema["definitions"] = {"behavior": _behavior(), "parameter_value": _parameter_value()}
    schema["definitions"] |= {name: _block(entry.settings) for name, entry in ALGORITHMS.items()}
    schema["definitions"]["auto"] = {"anyOf": [_ref(name) for name in CANDIDATES]}
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Playsmith config"}
    return json.dumps(header | schema, indent=1)


def documented_field(cls: Any, key: str) -> Field[Any] | None:
    """The field that says what a key means. A subclass that changes its default does not."""
    every = (each for base in cls.__mro__ if is_dataclass(base) for each in fields(base))
    return next((each for each in every if each.name == key and each.metadata.get("about")), None)


def _behavior() -> Schema:
    signals = {each.name: _block(without_none(each.type)) for each in fields(RewardSignals)}
    removable = {name: {"anyOf": [block, {"const": False}]} for name, block in signals.items()}
    about = "The algorithm, ppo if unset. With auto, all that is not set is chosen for the game"
    cases = [_when("trainer_type", name, hyperparameters=_ref(name)) for name in _TRAINER_TYPES]
    return _block(
        TrainerSettings,
        trainer_type={"description": about, "enum": [*_TRAINER_TYPES, None]},
        self_play={"anyOf": [_block(SelfPlaySettings), {"const": False}]},
        hyperparameters={"description": "Its keys depend on `trainer_type`"},
        reward_signals=_block(RewardSignals, **removable),
        framework={"description": "Has no effect", "doNotSuggest": True},
    ) | {"allOf": cases}


def _inherited_algorithm(name: str) -> Schema:
    """Gives a behavior with no `trainer_type` the hyperparameters of `default_settings`' one."""
    unset = {"properties": {"trainer_type": {"type": "null"}}}
    block = {"if": unset, "then": {"properties": {"hyperparameters": _ref(name)}}}
    chosen = _has("default_settings", _has("trainer_type", {"const": name}))
    if name == "ppo":
        chosen = {"anyOf": [chosen, {"properties": {"default_settings": unset}}]}
    blocks = {"default_settings": block, "behaviors": _named(block)}
    return {"if": chosen, "then": {"properties": blocks}}


def _parameter_value() -> Schema:
    cases = [_when("sampler_type", n, sampler_parameters=_block(c)) for n, c in SAMPLERS.items()]
    sampler = _keys(sampler_type={"enum": [*SAMPLERS]}, sampler_parameters={})
    return sampler | {"type": ["number", "object"], "required": ["sampler_type"], "allOf": cases}


def _block(cls: Any, **ready: Schema) -> Schema:
    """The schema of a settings class. `ready` has the keys whose type does not give their form."""
    keys = dict(ready)
    for field in fields(cls):
        key = keys[field.name] = dict(ready.get(field.name) or _value(without_none(field.type)))
        key |= {_LIMITS[name]: limit for name, limit in field.metadata.get("limits", {}).items()}
        if documented := documented_field(cls, field.name):
            key["description"] = documented.metadata["about"]
        if field.default not in (MISSING, None) and not is_dataclass(field.default):
            key["default"] = field.default
    return _keys(**keys)


def _value(kind: Any) -> Schema:
    if get_origin(kind) is Literal:
        return {"enum": [*get_args(kind), None]}
    return _block(kind) if is_dataclass(kind) else _TYPES[kind]


def _keys(**keys: Schema) -> Schema:
    """A block that may have these keys and no others."""
    return {"type": ["object", "null"], "properties": keys, "additionalProperties": False}


def _named(value: Schema) -> Schema:
    """A block whose keys are names of the user's own."""
    return {"type": ["object", "null"], "additionalProperties": value}


def _has(key: str, value: Schema) -> Schema:
    return {"type": "object", "required": [key], "properties": {key: value}}


def _when(key: str, choice: str, **keys: Schema) -> Schema:
    return {"if": _has(key, {"const": choice}), "then": {"properties": keys}}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
