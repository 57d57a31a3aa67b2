"""Dataclass fields that carry a setting's limits and meaning, and the inverse of `asdict`."""

from dataclasses import field, fields, is_dataclass
from typing import Any, get_args


def setting(default: Any, about: str = "", follows: str = "", **limits: float) -> Any:
    """A key of the config. `about` is for the manual; unless set, it takes the key `follows`.

    Limits have pydantic's names: `gt`, `ge`, `le` and `multiple_of`.
    """
    return field(default=default, metadata={"about": about, "follows": follows, "limits": limits})


def own_setting(default: Any, about: str, **limits: float) -> Any:
    """A key that ML-Agents does not have."""
    return field(default=default, metadata={"about": about, "limits": limits, "own": True})


def rebuild(kind: Any, data: Any) -> Any:
    """Settings from JSON that Playsmith wrote, unchecked. A missing key takes its default."""
    for cls in (kind, *get_args(kind)):
        if isinstance(cls, type) and is_dataclass(cls) and data is not None:
            kinds = {each.name: each.type for each in fields(cls)}
            return cls(**{key: rebuild(kinds[key], value) for key, value in data.items()})
    return tuple(data) if isinstance(data, list) else data
