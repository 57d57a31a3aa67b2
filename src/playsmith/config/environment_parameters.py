"""Reads `environment_parameters`. A number or a sampler is a curriculum of one lesson."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from playsmith.config.validator import Validator
from playsmith.config.yaml_file import KeyPath
from playsmith.errors import suggest
from playsmith.settings.parameters import (
    SAMPLERS,
    Constant,
    Criteria,
    Lesson,
    MultiRange,
    Sampler,
    Uniform,
)

_SAMPLER_TYPE: Any = Literal[tuple(SAMPLERS)]


def read_parameters(
    check: Validator, data: Any, behaviors: Collection[str] | None
) -> dict[str, tuple[Lesson, ...]]:
    """The lessons of each parameter. They may name only `behaviors`, or any if that is None."""
    parameters = {}
    for name, block in check.block(data, ("environment_parameters",)).items():
        path: KeyPath = ("environment_parameters", name)
        if isinstance(block, Mapping) and "sampler_type" not in block:
            check.refuse_unknown(block, path, ["curriculum"])
            lessons = block.get("curriculum")
            parameters[name] = _lessons(check, lessons, (*path, "curriculum"), behaviors)
        else:
            parameters[name] = (Lesson(name, _value(check, block, path)),)
    return parameters


def _lessons(
    check: Validator, data: Any, path: KeyPath, behaviors: Collection[str] | None
) -> tuple[Lesson, ...]:
    if not (isinstance(data, list | tuple) and data):
        raise check.error(path, "curriculum must list its lessons, each beginning with `- name:`.")
    lessons = []
    for index, item in enumerate(data):
        at: KeyPath = (*path, index)
        block, criteria = check.block(item, at), None
        check.refuse_unknown(block, at, ["name", "value", "completion_criteria"])
        given, where = block.get("completion_criteria"), (*at, "completion_criteria")
        if index < len(data) - 1:
            criteria = _criteria(check, given, where, behaviors)
        elif given:  # which has no effect on the last lesson
            criteria = check.build(Criteria, given, where)
        name = check.value(str, block.get("name") or f"Lesson{index}", (*at, "name"))
        lessons.append(Lesson(name, _value(check, block.get("value"), (*at, "value")), criteria))
    return tuple(lessons)


def _criteria(
    check: Validator, data: Any, path: KeyPath, behaviors: Collection[str] | None
) -> Criteria:
    criteria = check.build(Criteria, data, path)
    if not criteria.behavior:
        raise check.error(
            path, "every lesson but the last needs completion_criteria that name a behavior."
        )
    if behaviors is not None and criteria.behavior not in behaviors:
        check.warn(  # and no more, because ML-Agents reads such a file
            (*path, "behavior"),
            f"completion_criteria names the behavior {criteria.behavior!r}, which is not under "
            f"`behaviors`, so `train` will refuse it. {suggest(criteria.behavior, behaviors)}",
        )
    if criteria.measure == "progress" and not 0 <= criteria.threshold <= 1:
        raise check.error(
            (*path, "threshold"), "a threshold of progress is a share of max_steps, from 0 to 1."
        )
    return criteria


def _value(check: Validator, data: Any, path: KeyPath) -> Constant | Sampler:
    if not isinstance(data, Mapping):
        return Constant(value=check.value(float, data, path))
    check.refuse_unknown(data, path, ["sampler_type", "sampler_parameters"])
    kind = check.value(_SAMPLER_TYPE, data.get("sampler_type"), (*path, "sampler_type"))
    path = (*path, "sampler_parameters")
    sampler = check.build(SAMPLERS[kind], data.get("sampler_parameters"), path)
    if isinstance(sampler, Uniform) and sampler.min_value > sampler.max_value:
        raise check.error(path, "min_value is more than max_value. Swap them.")
    if isinstance(sampler, MultiRange) and not (
        sampler.intervals and all(-1e38 < low <= high < 1e38 for low, high in sampler.intervals)
    ):
        raise check.error(path, "intervals must list pairs of [least, most], such as [[1, 2]].")
    return sampler
