"""Writing, naming and numbering files, so that nothing saved is lost."""

import errno
import logging
import os
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from playsmith.errors import PlaysmithError

_log = logging.getLogger(__name__)
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_FIXES = {
    (errno.ENOSPC, errno.EDQUOT): "Free some space, or choose a folder on another disk.",
    (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY): (
        "Choose a folder that you may write to, or close whatever has the file open."
    ),
    (errno.ENAMETOOLONG,): "Choose a shorter name or folder.",
    (errno.EEXIST, errno.ENOTDIR): "A file stands where a folder is needed: choose another path.",
    (errno.EISDIR,): "A folder has that name: choose another.",
    (errno.ENOENT,): "Check that its folder is not being removed, and that its drive is connected.",
    (errno.EFBIG,): "Choose a disk that takes larger files.",
    (errno.EMFILE, errno.ENFILE): "Close some files, or raise the limit on open files.",
}
_ABANDONED_SECONDS = 3600
_RETRY_SECONDS = [0.01 * 2**n for n in range(9)]  # 5 in all


def write_atomically(path: Path, data: bytes | Callable[[Path], None]) -> None:
    """After a crash at any moment, `path` holds either its old content or all of the new.

    `data` may be a function that writes the file that it is given.
    """
    partial = path.parent / f".{secrets.token_hex(8)}.partial"  # no other writer has this name
    try:
        if path.is_char_device() or path.is_block_device() or path.is_fifo():
            raise PlaysmithError(f"{path} is a device or a pipe. Give the name of a file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data) if isinstance(data, bytes) else data(partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            rename(partial, path)
        finally:
            discard(partial)
    except OSError as error:
        raise write_error(path, error) from error


def rename(path: Path, target: Path) -> None:
    """Rename a file or folder, replacing a file. It waits a while for one that is held open.

    Windows refuses while another program, such as a virus scanner or TensorBoard, reads either.
    """
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            path.replace(target)
            return
        time.sleep(seconds)
    path.replace(target)


def discard(path: Path) -> None:
    """Delete a file that is not needed. One that is held open stays for a later clearing up."""
    with suppress(FileNotFoundError, PermissionError):
        path.unlink()


def write_error(path: Path, error: OSError) -> PlaysmithError:
    """The message for a failed write, with the fix that suits its cause."""
    fixes = (fix for codes, fix in _FIXES.items() if error.errno in codes)
    return PlaysmithError(
        f"Could not write {path}: {error.strerror or error}. "
        f"{next(fixes, 'Check the disk, or choose another folder.')} "
        "Files saved earlier are untouched."
    )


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
    """Rename a file or folder that is about to be replaced, so that nothing is deleted."""
    stem = f"{path.name}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (path.parent / (f"{stem}-{n}" if n else stem) for n in count())
    aside = next(name for name in names if not name.exists())
    try:
        rename(path, aside)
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
        return self._path(max(self.numbered(), default=0) + 1)

    def add(self, data: bytes) -> Path:
        """Write the next file. Writers in other threads and processes get other numbers."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            number = max(self.numbered(), default=0)
            while True:
                path = self._path(number := number + 1)
                claim = path.with_name(f".{path.name}.partial")
                try:
                    claim.touch(exist_ok=False)
                except FileExistsError:
                    continue
                try:
                    if not path.exists():
                        write_atomically(path, data)
                        return path
                finally:
                    with suppress(OSError):  # on Windows, a virus scanner may have it open
                        claim.unlink()
        except OSError as error:
            raise write_error(self.folder, error) from error

    def remove_abandoned(self) -> None:
        """Delete what crashes have left of unfinished writes, once no writer can still need it."""
        for path in self.folder.glob(".*.partial"):
            ours = path.name.startswith(f".{self.prefix}") or re.match(r"\.\w{16}\.", path.name)
            with suppress(OSError):
                if ours and path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()

    def prune(self, keep: int) -> None:
        """Delete all but the newest `keep`. With 0 or less, keep them all."""
        for path in self.newest_first()[keep:] if keep > 0 else ():
            discard(path)

    def numbered(self) -> dict[int, Path]:
        pattern = re.compile(rf"{re.escape(self.prefix)}(\d+){re.escape(self.suffix)}")
        matches = ((pattern.fullmatch(path.name), path) for path in self.folder.glob("*"))
        return {int(match[1]): path for match, path in matches if match}

    def _path(self, number: int) -> Path:
        return self.folder / f"{self.prefix}{number:06}{self.suffix}"
