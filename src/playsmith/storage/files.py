"""Writing, naming and numbering files, so that nothing saved is lost."""

import logging
import os
import re
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from playsmith.errors import PlaysmithError

_log = logging.getLogger(__name__)
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def write_atomically(path: Path, data: bytes | Callable[[Path], None]) -> None:
    """After a crash at any moment, `path` holds either its old content or all of the new.

    `data` may be a function that writes the file that it is given.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data) if isinstance(data, bytes) else data(partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise PlaysmithError(
            f"Could not write {path}: {error.strerror}. Free some space or choose a folder that "
            "you can write to. Files saved earlier are untouched."
        ) from error


def file_name(name: str) -> str:
    """A name from a game as every system accepts it, and that stays inside its folder."""
    safe = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name)
    return f"_{safe}" if _WINDOWS_DEVICES.fullmatch(safe) else safe


def user_path(text: str | os.PathLike[str]) -> Path:
    """A path as it was typed, perhaps on Windows."""
    path = Path(text).expanduser()
    return path if os.path.lexists(path) else Path(str(path).replace("\\", "/"))


def is_used(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def move_aside(path: Path) -> None:
    stem = f"{path.name}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (path.parent / (f"{stem}-{n}" if n else stem) for n in count())
    aside = next(name for name in names if not name.exists())
    try:
        path.rename(aside)
    except OSError as error:
        raise PlaysmithError(
            f"Cannot move {path} aside: {error.strerror}. Close whatever has its files open, "
            "such as TensorBoard, or choose another folder."
        ) from None
    _log.info(f"What was in {path} is now in {aside}.")


class Series(NamedTuple):
    """The files `<prefix><number><suffix>` of one folder."""

    folder: Path
    prefix: str = ""
    suffix: str = ".safetensors"

    def newest_first(self) -> list[Path]:
        return [path for _, path in sorted(self.numbered().items(), reverse=True)]

    def next_path(self) -> Path:
        number = max(self.numbered(), default=0) + 1
        return self.folder / f"{self.prefix}{number:06}{self.suffix}"

    def prune(self, keep: int) -> None:
        """Delete all but the newest `keep`. With 0 or less, keep them all."""
        for path in self.newest_first()[keep:] if keep > 0 else ():
            path.unlink()

    def numbered(self) -> dict[int, Path]:
        pattern = re.compile(rf"{re.escape(self.prefix)}(\d+){re.escape(self.suffix)}")
        matches = ((pattern.fullmatch(path.name), path) for path in self.folder.glob("*"))
        return {int(match[1]): path for match, path in matches if match}
