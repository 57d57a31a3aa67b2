"""One behavior's saves in players' folders, which other copies of the game may share."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.save_format import decode_save, encode_save, read_save
from playsmith.runtime.upgrades import Upgrade
from playsmith.storage import DamagedFileError, Series, file_name
from playsmith.storage.trees import first_whole

_log = logging.getLogger(__name__)
_KEPT = 3
_OTHER = "another network or other shipped weights"
_FIX = "A bundle takes over an older one's saves if it is made with `playsmith bundle --upgrades`."
Loaded = TypeVar("Loaded")


class Saves:
    """Writes and reads saves. It deletes one only if that is whole, and so are three newer."""

    def __init__(self, behavior: str, bundle: Bundle) -> None:
        self.note = ""
        """What the latest `read` that raised nothing came to, as a sentence or two."""
        self.upgraded = False
        self._bundle, self._id, self._name = bundle, bundle.id, file_name(behavior)
        self._of_any_bundle = re.compile(rf"{re.escape(self._name)}-[0-9a-f]{{8}}-\d+\.")
        self._shapes = {name: array.shape for name, array in bundle.learned["state"].items()}
        self._passed_over: set[Path] = set()  # by `read`; they may only have been locked
        self._whole: dict[Path, tuple[int, int]] = {}  # each one's size and time when it was

    def write(self, folder: Path, tree: dict[str, Any]) -> None:
        self.write_bytes(folder, encode_save(tree, self._id))

    def write_bytes(self, folder: Path, save: bytes) -> None:
        series = self._series(folder, self._id)
        written = series.add(save)
        with suppress(OSError):  # another game may be deleting the same files
            self._whole[written] = _stamp(written)
            series.remove_abandoned()
            paths = (path for path in series.newest_first() if path not in self._passed_over)
            for path in list(filter(self._is_whole, paths))[_KEPT:]:
                self._whole.pop(path, None)
                path.unlink(missing_ok=True)

    def read(self, folder: Path, use: Callable[[dict[str, Any]], Loaded]) -> Loaded | None:
        """What `use` makes of the newest save that works. None if the folder has no saves.

        If the bundle has none of its own, that is an upgraded save of an older bundle.
        """
        paths = self._series(folder, self._id).newest_first()
        earlier, self._passed_over = self._passed_over, {*self._passed_over, *paths}
        older = {} if paths else self._older(folder)

        def load(path: Path) -> Loaded:
            loaded = self._use(path, older.get(path), use)
            if paths:
                self._passed_over = {*earlier, *paths[: paths.index(path)]}
            return loaded

        # One that a newer release wrote ends the search, since the older ones are stale.
        if candidates := paths or list(older):
            return first_whole(candidates, load)
        if folder.exists() and any(self._of_any_bundle.match(x.name) for x in folder.iterdir()):
            raise PlaysmithError(
                f"The saves in {folder} were made with {_OTHER}, and are left as they are. {_FIX}"
            )
        self.note, self.upgraded = f"There is no save in {folder}.", False
        return None

    def read_file(self, path: Path, use: Callable[[dict[str, Any]], Loaded]) -> Loaded:
        """As `read`, for one save. Only in version 1 does its name have to give its bundle."""
        named = re.search("-([0-9a-f]{8})-", path.name)
        made_with = read_save(path).get("bundle") or (named[1] if named else self._id)
        upgrades = {each.id: each for each in self._bundle.upgrades}
        if made_with != self._id and made_with not in upgrades:
            raise PlaysmithError(
                f"{path} was made with {_OTHER}, in the bundle {made_with}. {_FIX}"
            )
        return self._use(path, None if made_with == self._id else upgrades[made_with], use)

    def _use(
        self, path: Path, upgrade: Upgrade | None, use: Callable[[dict[str, Any]], Loaded]
    ) -> Loaded:
        try:
            loaded = use(self._upgrade(path, upgrade) if upgrade else self._read(path))
        except (LookupError, TypeError, ValueError) as error:
            problem = f"{type(error).__name__}: {error}"
            raise DamagedFileError(f"{path} is damaged ({problem}).") from error
        self.note, self.upgraded = f"It goes on from {path.name}.", bool(upgrade)
        if upgrade:
            self.note = f"{path.name} is a save of an older bundle. {upgrade.note}"
            _log.warning(self.note)
        return loaded

    def _series(self, folder: Path, bundle_id: str) -> Series:
        return Series(folder.resolve(), f"{self._name}-{bundle_id}-")

    def _older(self, folder: Path) -> dict[Path, Upgrade]:
        """The saves that the bundle can upgrade, the newest first."""
        return {
            path: upgrade
            for upgrade in self._bundle.upgrades
            for path in self._series(folder, upgrade.id).newest_first()
        }

    def _upgrade(self, path: Path, upgrade: Upgrade) -> dict[str, Any]:
        bundle, tree = self._bundle, read_save(path)
        if "schedule" not in tree or tree.get("bundle", upgrade.id) != upgrade.id:
            raise DamagedFileError(f"{path} is not a save of the bundle that its name gives.")
        if "bundle" not in tree:  # version 1
            tree = decode_save(encode_save(tree, upgrade.id), path)
        return upgrade.apply(tree, bundle.learned, bundle.spec, bundle.settings)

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
