"""Reads a YAML file as plain data with its line numbers, and writes data as YAML."""

import io
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import chardet
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from playsmith.errors import PlaysmithError

KeyPath: TypeAlias = tuple[str | int, ...]

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with every alias expanded

_log = logging.getLogger(__name__)
_TOO_DEEP = (
    f"blocks are nested more than {MAX_DEPTH} deep. No setting needs that; look for an alias that "
    "refers to itself"
)
_MERGE = "tag:yaml.org,2002:merge"
_PYTHON = "tag:yaml.org,2002:python/"
# Not charset-normalizer, which takes some valid UTF-8 for another of these. Windows editors call
# cp1252 ANSI.
_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"


@dataclass(frozen=True)
class Document:
    """A config as plain data, with the line that each key is on."""

    name: str
    data: Any
    lines: dict[KeyPath, int]

    def where(self, path: KeyPath) -> str:
        """The file and the line of a key, or of the nearest block around it."""
        while path and path not in self.lines:
            path = path[:-1]
        return f"{self.name}, line {self.lines[path]}" if path else self.name


def read_document(path: Path) -> Document:
    """Parses a YAML file. A mistake is reported with its line and its fix."""
    text = _read_text(path)
    if marker := re.search(r"^(<{7}|={7}|>{7})( |$)", text, re.MULTILINE):
        raise PlaysmithError(
            f"{path}, line {_line_at(text, marker.start())}: this is a merge conflict marker. "
            "Keep one side of the conflict and delete the markers."
        )
    try:
        # The parser keeps its own stack, so nesting is measured before anything recurses.
        _check_depth(path, _yaml().parse(text))
        roots = [root for root in _yaml().compose_all(text) if root.value]
        if len(roots) > 1:
            problem = "a second YAML document begins here. Delete the `---` line above it"
            raise _error(path, roots[1], problem)
        reader = _Reader(path)
        data = reader.read(roots[0], ()) if roots else None
    except MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except YAMLError as error:
        line = _line_at(text, getattr(error, "position", 0))
        raise PlaysmithError(
            f"{path}, line {line}: this is not plain text ({str(error).splitlines()[0]}). "
            "Give a YAML config file."
        ) from None
    for warning in reader.warnings:
        _log.warning(warning)
    return Document(str(path), data, reader.lines)


def dump_yaml(data: Any) -> str:
    yaml, text = _yaml(), io.StringIO()
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, text)
    return text.getvalue()


def _yaml() -> YAML:
    return YAML(typ="safe", pure=True)


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PlaysmithError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise PlaysmithError(f"{path} is over {MAX_BYTES // 1024} KiB, too large to be a config.")
    length = len(raw.rstrip(b"\x1a\0")) or 1  # padding would pass for binary, or for UTF-16
    found = chardet.detect(raw, max_bytes=length, include_encodings=_ENCODINGS)
    # Control characters give no encoding. The YAML parser then says which line they are on.
    text = raw.decode(found["encoding"] or "utf-8", errors="replace")
    text = re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a\0")
    # Text pasted from a web page or a chat brings odd spaces and Markdown's fences with it.
    text = re.sub(r"(?m)^```\w* *$", "", text)
    return re.sub("[\u200b\ufeff]", "", text).replace("\xa0", " ")


def _check_depth(path: Path, events: Iterable[Any]) -> None:
    depth = 0
    for event in events:
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _error(path, event, _TOO_DEEP)


def _error(path: Path, node: Any, problem: str) -> PlaysmithError:
    return PlaysmithError(f"{path}, line {node.start_mark.line + 1}: {problem}.")


def _syntax_error(path: Path, text: str, error: MarkedYAMLError) -> PlaysmithError:
    mark = error.problem_mark or error.context_mark
    number = mark.line + 1 if mark else 1
    line = "".join(text.split("\n")[number - 1 : number])
    if "\t" in line:
        fix = "YAML does not allow a tab here: replace it with spaces."
    elif "\\" in line and '"' in line:
        fix = "Put a Windows path in single quotes or in none: in double quotes \\ is an escape."
    else:
        fix = "Check the indentation here and just above, and that each colon has a space after it."
    return PlaysmithError(f"{path}, line {number}: not valid YAML ({error.problem}). {fix}")


def _wrapped_value(node: Node) -> Node | None:
    """The data inside a Python object as PyYAML writes it: an enum's value, or a dict's items.

    The class that the tag names is never looked up.
    """
    if not str(node.tag).startswith((f"{_PYTHON}object/apply:", f"{_PYTHON}object/new:")):
        return None
    if isinstance(node, MappingNode):
        parts = {key.value: value for key, value in node.value if isinstance(key, ScalarNode)}
        if items := parts.get("dictitems") or parts.get("listitems"):
            return items  # type: ignore[no-any-return]
        node = parts.get("args", node)
    if not isinstance(node, SequenceNode):
        return None
    values = [each for each in node.value if not str(each.tag).startswith(f"{_PYTHON}name:")]
    nothing = ScalarNode(f"{_PYTHON}none", "", node.start_mark)
    return None if len(values) > 1 else next(iter(values), nothing)


class _Reader:
    """Turns YAML nodes into plain data. Keys are always text, as written."""

    def __init__(self, path: Path) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.warnings: dict[str, None] = {}  # each once, however many aliases repeat its block
        self._path = path
        self._values = 0
        self._scalars: SafeConstructor = _yaml().constructor

    def read(self, node: Node, at: KeyPath, depth: int = 0) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            raise _error(self._path, node, _TOO_DEEP)
        if self._values > MAX_VALUES:
            problem = f"aliases expand to more than {MAX_VALUES:,} values"
            raise _error(self._path, node, f"{problem}. Use fewer aliases inside aliases")
        if (inner := _wrapped_value(node)) is not None:
            return self.read(inner, at, depth + 1)
        if isinstance(node, MappingNode):
            return self._mapping(node, at, depth + 1)
        if isinstance(node, SequenceNode):
            self.lines |= {(*at, i): item.start_mark.line + 1 for i, item in enumerate(node.value)}
            return [self.read(item, (*at, i), depth + 1) for i, item in enumerate(node.value)]
        if str(node.tag).startswith(_PYTHON):
            return None if str(node.tag) == f"{_PYTHON}none" else node.value or None
        if str(node.tag).endswith((":timestamp", ":value")):
            return node.value  # a run may well be named after its date
        try:
            return self._scalars.construct_object(node)
        except (ValueError, KeyError, IndexError):
            return node.value

    def _mapping(self, node: MappingNode, at: KeyPath, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                for source in reversed(value.value) if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise _error(self._path, key, "`<<` must be followed by a block's alias")
                    result |= self.read(source, at, depth)
        last: dict[str, tuple[int, Node]] = {}
        for key, value in node.value:
            name, line = (_wrapped_value(key) or key).value, key.start_mark.line + 1
            if not isinstance(name, str):
                raise _error(self._path, key, "a key must be a plain name")
            if key.tag == _MERGE:
                continue
            if name in last:
                self.warnings[
                    f"{self._path}, line {line}: {name} is already set on line {last[name][0]}. "
                    f"Only line {line} counts, so delete one of them."
                ] = None
            last[name] = line, value
        for name, (line, value) in last.items():
            self.lines[(*at, name)] = line
            result[name] = self.read(value, (*at, name), depth)
        return result
