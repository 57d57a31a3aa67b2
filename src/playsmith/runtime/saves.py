"""One behavior's saves in players' folders, which other copies of the game may share."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import encode_save, read_save
from playsmith.storage import DamagedFileError, Series, file_name
from playsmith.storage.trees import first_whole

_KEPT = 3
Loaded = TypeVar("Loaded")


class Saves:
    """Writes and reads saves. It deletes one only if that is whole, and so are three newer."""

    def __init__(self, behavior: str, bundle: Bundle) -> None:
        self._id = bundle.id
        self._prefix = f"{file_name(behavior)}-{bundle.id}-"
        self._of_any_network = re.compile(rf"{re.escape(file_name(behavior))}-[0-9a-f]{{8}}-\d+\.")
        self._shapes = {name: array.shape for name, array in bundle.learned["state"].items()}
        self._passed_over: set[Path] = set()  # by `read`; they may only have been locked
        self._whole: dict[Path, tuple[int, int]] = {}  # each one's size and time when it was

    def write(self, folder: Path, tree: dict[str, Any]) -> None:
        self.write_bytes(folder, encode_save(tree, self._id))

    def write_bytes(self, folder: Path, save: bytes) -> None:
        series = Series(folder.resolve(), self._prefix)
        written = series.add(save)
        with suppress(OSError):  # another game may be deleting the same files
            self._whole[written] = _stamp(written)
            series.remove_abandoned()
            paths = (path for path in series.newest_first() if path not in self._passed_over)
            for path in list(filter(self._is_whole, paths))[_KEPT:]:
                self._whole.pop(path, None)
                path.unlink(missing_ok=True)

    def read(self, folder: Path, use: Callable[[dict[str, Any]], Loaded]) -> Loaded | None:
        """What `use` makes of the newest save that works. None if the folder has no saves."""
        paths = Series(folder.resolve(), self._prefix).newest_first()
        earlier, self._passed_over = self._passed_over, {*self._passed_over, *paths}

        def load(path: Path) -> Loaded:
            try:
                loaded = use(self._read(path))
            except (LookupError, TypeError, ValueError) as error:
                problem = f"{type(error).__name__}: {error}"
                raise DamagedFileError(f"{path} is damaged ({problem}).") from error
            self._passed_over = {*earlier, *paths[: paths.index(path)]}
            return loaded

        if paths:  # one that a newer release wrote ends the search, since the older ones are stale
            return first_whole(paths, load)
        if folder.exists() and any(self._of_any_network.match(x.name) for x in folder.iterdir()):
            raise PlaysmithError(
                f"Its saves in {folder} were made with another network, and are left as they are."
            )
        return None

    def _read(self, path: Path) -> dict[str, Any]:
        tree = read_save(path)
        shapes = {name: array.shape for name, array in tree.get("state", {}).items()}
        if (
            shapes != self._shapes
            or "schedule" not in tree
            or tree.get("bundle", self._id) != self._id
        ):
            raise DamagedFileError(f"{path} is not a save of this bundle.")
        return tree

    def _is_whole(self, path: Path) -> bool:
        try:
            if self._whole.get(path) != (stamp := _stamp(path)):
                self._read(path)
                self._whole[path] = stamp
        except (OSError, PlaysmithError):
            return False
        return True


def _stamp(path: Path) -> tuple[int, int]:
    about = path.stat()
    return about.st_size, about.st_mtime_ns
