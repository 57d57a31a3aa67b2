"""Fields with limits, and the way back from `asdict`."""

from dataclasses import field, fields, is_dataclass
from typing import Any, get_args


def setting(default: Any, **limits: float) -> Any:
    """A field with limits, named as pydantic names them: `gt`, `ge`, `le`, `multiple_of`."""
    return field(default=default, metadata=limits)


def rebuild(kind: Any, data: Any) -> Any:
    """For files that Playsmith wrote, so nothing is checked. A missing key takes its default."""
    for cls in (kind, *get_args(kind)):
        if isinstance(cls, type) and is_dataclass(cls) and data is not None:
            kinds = {each.name: each.type for each in fields(cls)}
            return cls(**{key: rebuild(kinds[key], value) for key, value in data.items()})
    return tuple(data) if isinstance(data, list) else data
