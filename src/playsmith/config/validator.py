"""Builds settings classes from plain data, and says what is wrong with it."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from playsmith.config.yaml_file import KeyPath
from playsmith.errors import PlaysmithError, nearest, suggest

Settings = TypeVar("Settings")

_EXPECTED = {
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than_equal": "at most {le:,.0f}",
    "multiple_of": "a multiple of {multiple_of}",
    "finite_number": "a finite number",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    **dict.fromkeys(("tuple", "too", "missing"), "a list of pairs, such as [[1, 2], [5, 7]]"),
}
_WORDS: Any = tuple[str, ...]
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*")


class Validator:
    """Checks the blocks and values of one config, and collects warnings about them."""

    def __init__(
        self, locate: Callable[[KeyPath], str], known: Mapping[str, str], lenient: Collection[type]
    ) -> None:
        self.warnings: dict[str, None] = {}  # each once, however many behaviors inherit it
        self._locate = locate  # gives the place that set a key, such as a file and a line
        self._known = known  # the block that each key belongs in
        self._lenient = lenient  # the classes in whose blocks an unknown key is only a warning

    def warn(self, path: KeyPath, problem: str) -> None:
        self.warnings[f"{self._locate(path)}: {problem}"] = None

    def refuse_unknown(self, keys: Iterable[str], path: KeyPath, valid: list[str]) -> None:
        for key in keys:
            if key not in valid:
                raise self.error((*path, key), self._describe_unknown(key, valid))

    def error(self, path: KeyPath, problem: str) -> PlaysmithError:
        return PlaysmithError(f"{self._locate(path)}: {problem}")

    def block(self, data: Any, path: KeyPath) -> dict[str, Any]:
        """Checks that `data` is a block of keys, and copies it. Null is an empty block."""
        if data is None:
            return {}
        if not isinstance(data, Mapping):
            raise self.error(
                path,
                f"{path[-1] if path else 'the file'} must hold `key: value` lines, not "
                f"{_show(data)}. Check the indentation, and that each colon has a space after it.",
            )
        return {str(key): value for key, value in data.items()}

    def build(self, cls: type[Settings], data: Any, path: KeyPath, **ready: Any) -> Settings:
        """Makes settings from a block and the `ready` fields. Null stands for the default."""
        fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
        values = dict(ready)
        for key, value in self.block(data, path).items():
            if key not in fields and cls in self._lenient:
                self.warn(
                    (*path, key), f"{self._describe_unknown(key, list(fields))} It is ignored."
                )
                continue
            self.refuse_unknown([key], path, list(fields))
            if key not in ready and value is not None:
                limits = fields[key].metadata.get("limits", {})
                values[key] = self.value(fields[key].type, value, (*path, key), **limits)
        return cls(**values)

    def value(self, kind: Any, value: Any, path: KeyPath, **limits: float) -> Any:
        """Converts one value to the type `kind`, and checks it against its limits."""
        kind = without_none(kind)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            return self.build(kind, value, path)
        if get_origin(kind) is dict:
            return self._plain(self.block(value, path), path)
        if get_origin(kind) is Literal:
            choice = str(value).strip().lower()
            if choice not in get_args(kind):
                hint = suggest(str(value), get_args(kind))
                raise self.error(path, f"{path[-1]} cannot be {_show(value)}. {hint}")
            return choice
        if isinstance(value, str) and re.search(r"[\x00-\x1f\x85\u2028\u2029]", value.rstrip("\n")):
            raise self.error(
                path,
                f"{path[-1]} holds a control character: {_show(value)}. Put a Windows path in "
                "single quotes or in none: in double quotes \\ is an escape.",
            )
        if kind == _WORDS or (kind == str | _WORDS and isinstance(value, list | tuple)):
            words = value if isinstance(value, list | tuple) else str(value).split()
            return tuple(self.value(str, word, path) for word in words)
        kind = str if kind == str | _WORDS else kind
        try:
            return _adapter(kind, tuple(limits.items())).validate_python(_tidy(kind, value))
        except ValidationError as error:
            first = error.errors()[0]
            wording = _EXPECTED.get(first["type"]) or _EXPECTED.get(first["type"].split("_")[0])
            expected = wording.format(**first.get("ctx", {})) if wording else first["msg"]
            comma = isinstance(value, str) and re.fullmatch(r"-?\d+,\d+", value)
            hint = " Write decimals with a point." if comma else ""
            raise self.error(
                path, f"{path[-1]} must be {expected}, not {_show(value)}.{hint}"
            ) from None

    def _plain(self, value: Any, path: KeyPath) -> Any:
        """A value as a config file holds it, so that a saved one reads back the same."""
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {str(key): self._plain(each, (*path, key)) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(each, path) for each in value]
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or type(value) in (bool, int, float, str):
            return value
        raise self.error(
            path[:2],
            f"{path[-1]} is saved with the run, so it must be a number, text, a bool, None, or a "
            f"list or a dict with text keys of those, not {_show(value)}. To pass anything else, "
            "give env as a function that makes the game.",
        )

    def _describe_unknown(self, key: str, valid: list[str]) -> str:
        if key in self._known:
            return f"{key} does not belong here. It goes under {self._known[key]}."
        if not nearest(key, valid) and (other := nearest(key, self._known)):
            return f"unknown key {key!r}. Did you mean {other!r}, under {self._known[other]}?"
        return f"unknown key {key!r}. {suggest(key, valid)}"


def key_locations(cls: Any, block: str) -> Iterator[tuple[str, str]]:
    """Every key at or below a settings class, with the block that it belongs in."""
    for field in dataclasses.fields(cls):
        yield field.name, block
        if dataclasses.is_dataclass(inner := without_none(field.type)):
            yield from key_locations(inner, f"`{field.name}`")


def without_none(kind: Any) -> Any:
    """The `X` of the type `X | None`, or else the type itself."""
    return get_args(kind)[0] if type(None) in get_args(kind) else kind


@cache
def _adapter(kind: Any, limits: tuple[tuple[str, Any], ...]) -> TypeAdapter[Any]:
    finite = {"allow_inf_nan": False} if kind is float else {}
    return TypeAdapter(Annotated[kind, Field(**dict(limits), **finite)])


def _tidy(kind: Any, value: Any) -> Any:
    """Reads a value as its writer meant it, such as 5,000 or 5e3, where that is not in doubt."""
    if kind is str and isinstance(value, int | float):
        return str(value)
    if kind in (int, float) and isinstance(value, bool):
        return str(value)  # so that it is refused: pydantic would take it for 0 or 1
    if kind is int and isinstance(value, str):
        if _THOUSANDS.fullmatch(value):
            return re.sub(r"\D", "", value)
        if re.fullmatch(r"\d+(\.\d*)?[eE][+-]?\d+", value):
            return float(value)
    return value


def _show(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
