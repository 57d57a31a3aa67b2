"""Reads the `sweep` block: for some keys of every behavior, the values to search."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from playsmith.config.validator import Validator


@dataclass(frozen=True)
class Range:
    """The numbers between which a sweep searches one key."""

    min: float | None = None
    max: float | None = None
    log: bool = False


def read_ranges(check: Validator, data: Any) -> dict[str, Any]:
    """Gives each dotted key its tuple of choices, or its dict of `min`, `max` and `log`."""
    ranges: dict[str, Any] = {}
    for key, given in check.block(data, ("sweep",)).items():
        path = "sweep", key
        if isinstance(given, list | tuple) and given:
            if not all(isinstance(each, str | int | float) for each in given):
                raise check.error(path, "each choice must be a single value.")
            ranges[key] = tuple(given)
            continue
        span = check.build(Range, given, path) if isinstance(given, Mapping) else Range()
        if span.min is None or span.max is None or span.min > span.max:
            raise check.error(
                path, f"{key} needs a list of choices, or a range such as {{min: 1, max: 8}}."
            )
        if span.log and span.min <= 0:
            raise check.error(path, "a range with log: true must be above 0. Raise its min.")
        ranges[key] = vars(span)
    return ranges


def behavior_blocks(config: dict[str, Any]) -> list[dict[str, Any]]:
    """The block of each behavior in resolved settings, and `default_settings` if it is there."""
    return list(filter(None, [config["default_settings"], *config["behaviors"].values()]))


def with_values(config: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of resolved settings, with these dotted keys set for every behavior."""
    config = copy.deepcopy(config) | {"sweep": {}}
    for block in behavior_blocks(config):
        for key, value in values.items():
            node, (*above, last) = block, key.split(".")
            for part in above:
                node[part] = node[part] if isinstance(node.get(part), dict) else {}
                node = node[part]
            node[last] = value
    return config
