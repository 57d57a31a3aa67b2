"""Trees of arrays and JSON as versioned, checksummed safetensors files."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from playsmith.errors import PlaysmithError
from playsmith.spec import Arrays
from playsmith.storage.files import write_atomically

_log = logging.getLogger(__name__)
_ARRAY = "$array"
Content = TypeVar("Content")


class DamagedFileError(PlaysmithError):
    """The file is not what was written. An older copy may still be good."""


class Format(NamedTuple):
    """The name of a kind of file, and the newest version that this release writes."""

    name: str
    version: int

    def check(self, header: Any, path: Path) -> None:
        """Refuse a header of another format, or of a version that this release cannot read."""
        if not isinstance(header, dict) or header.get("format") != self.name:
            raise DamagedFileError(f"{path} is not a {self.name} file.")
        version = header.get("version")
        if not isinstance(version, int):
            raise DamagedFileError(f"{path} is damaged: it has no format version.")
        if version > self.version:
            raise PlaysmithError(
                f"{path} has format version {version}, and this Playsmith reads up to "
                f"{self.version}. Upgrade Playsmith."
            )


def encode_tree(tree: Mapping[str, Any], file_format: Format) -> bytes:
    """Nested dicts and lists of arrays and JSON values, as one safetensors file."""
    return safetensors.numpy.save(*_prepare(tree, file_format))


def write_tree(path: Path, tree: Mapping[str, Any], file_format: Format) -> None:
    """As `encode_tree`, but the file is never held in memory beside its arrays."""
    arrays, metadata = _prepare(tree, file_format)

    def write(partial: Path) -> None:
        partial.touch()
        usual = partial.stat().st_mode  # safetensors makes a file that only its owner may read
        try:
            safetensors.numpy.save_file(arrays, partial, metadata)
        except SafetensorError as error:
            code = int(found[1]) if (found := re.search(r"os error (\d+)", str(error))) else 0
            raise OSError(code, str(error), None, code) from error  # Windows reads the last
        partial.chmod(usual)

    write_atomically(path, write)


def _prepare(tree: Mapping[str, Any], file_format: Format) -> tuple[Arrays, dict[str, str]]:
    arrays: Arrays = {}
    content = json.dumps(_split(tree, "", arrays))
    header = {
        "format": file_format.name,
        "version": file_format.version,
        "sha256": _checksum(content, arrays),
        "content": content,
    }
    return arrays, {"playsmith": json.dumps(header)}


def read_tree(path: Path, file_format: Format) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["playsmith"])
            arrays = {name: np.require(file.get_tensor(name), None, "W") for name in file.keys()}  # noqa: SIM118
        file_format.check(header, path)
        if _checksum(header["content"], arrays) != header["sha256"]:
            raise DamagedFileError(f"{path} is damaged: its checksum does not match.")
    except (SafetensorError, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedFileError(f"{path} is damaged or cannot be read ({error}).") from error
    tree: dict[str, Any] = json.loads(
        header["content"], object_hook=lambda node: arrays[node[_ARRAY]] if _ARRAY in node else node
    )
    return tree


def newest_tree(paths: Iterable[Path], file_format: Format) -> dict[str, Any] | None:
    return first_whole(paths, lambda path: read_tree(path, file_format))


def first_whole(paths: Iterable[Path], read: Callable[[Path], Content]) -> Content | None:
    """Read the first undamaged file, with a warning for each before it. None if no paths."""
    damage: list[DamagedFileError] = []
    for path in paths:
        try:
            content = read(path)
        except DamagedFileError as error:
            damage.append(error)
            continue
        for problem in damage:
            _log.warning(f"{problem} Using {path.name} instead.")
        return content
    if damage:
        raise damage[0]
    return None


def _split(node: Any, path: str, arrays: Arrays) -> Any:
    """Move the arrays of a tree into `arrays`, and leave references to them."""
    if isinstance(node, np.ndarray) and node.dtype.kind in "biuf":
        name = path.removeprefix("/")
        while name in arrays:
            name += "+"
        arrays[name] = np.asarray(node, order="C")
        return {_ARRAY: name}
    if isinstance(node, Mapping) and all(isinstance(key, str) and key != _ARRAY for key in node):
        return {key: _split(value, f"{path}/{key}", arrays) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_split(value, f"{path}/{index}", arrays) for index, value in enumerate(node)]
    value = node.item() if isinstance(node, np.generic) else node
    if value is None or isinstance(value, str | int | float):
        return value
    raise PlaysmithError(
        f"Cannot save the {type(node).__name__} at {path}. Saved state may hold only numbers, "
        "text, None, numeric NumPy arrays, lists, and dicts with text keys."
    )


def _checksum(content: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(content.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}:{array.dtype.name}:{list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
