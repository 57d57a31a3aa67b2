"""Where a run keeps its files."""

import logging
import re
import time
from itertools import count
from pathlib import Path
from typing import Any

from playsmith.errors import PlaysmithError, nearest
from playsmith.storage import DamagedFileError, Format, encode_tree, read_tree, write_atomically

CHECKPOINT_FORMAT = Format("playsmith-checkpoint", 1)

_log = logging.getLogger(__name__)
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def file_name(behavior: str) -> str:
    """A behavior's name as every system accepts it, and that stays inside its folder."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", behavior)
    return f"_{name}" if _WINDOWS_DEVICES.fullmatch(name) else name


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.configuration = path / "configuration.yaml"

    def model(self, behavior: str) -> Path:
        return self.path / f"{file_name(behavior)}.onnx"

    def behavior_folder(self, behavior: str) -> Path:
        return self.path / file_name(behavior)

    def require_unused(self) -> None:
        if self._is_used():
            raise PlaysmithError(
                f"{self.path} already holds a run. Add --resume to go on with it, --force to start "
                "again (the old run is moved aside, not deleted), or choose another --run-id."
            )

    def move_aside(self) -> None:
        if not self._is_used():
            return
        if not self.configuration.is_file():
            raise PlaysmithError(
                f"{self.path} is not a run folder, so --force will not move it. "
                "Choose another --run-id or --results-dir."
            )
        stem = f"{self.path.name}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (self.path.with_name(f"{stem}-{n}" if n else stem) for n in count())
        aside = next(name for name in names if not name.exists())
        try:
            self.path.rename(aside)
        except OSError as error:
            raise PlaysmithError(
                f"Cannot move {self.path} aside: {error.strerror}. Close whatever has its files "
                "open, such as TensorBoard, or choose another --run-id."
            ) from None
        _log.info(f"The earlier run is now in {aside}.")

    def write_model(self, behavior: str, model: bytes, step: int, keep: int) -> None:
        """Write the latest model, and a copy that is named after its step."""
        folder, prefix = self.behavior_folder(behavior), f"{file_name(behavior)}-"
        write_atomically(folder / f"{prefix}{step}.onnx", model)
        write_atomically(self.model(behavior), model)
        _prune(_numbered(folder, prefix, ".onnx"), keep)

    def write_checkpoint(self, tree: dict[str, Any], keep: int) -> None:
        number = max(self._checkpoints(), default=0) + 1
        path = self.path / "checkpoints" / f"{number:06}.safetensors"
        write_atomically(path, encode_tree(tree, CHECKPOINT_FORMAT))
        _prune(self._checkpoints(), keep)

    def read_checkpoint(self) -> dict[str, Any]:
        """The newest checkpoint that is whole."""
        damage: list[DamagedFileError] = []
        for _, path in sorted(self._checkpoints().items(), reverse=True):
            try:
                tree = read_tree(path, CHECKPOINT_FORMAT)
            except DamagedFileError as error:
                damage.append(error)
                continue
            for problem in damage:
                _log.warning(f"{problem} Using {path.name} instead.")
            return tree
        if damage:
            raise PlaysmithError(
                f"{damage[0]} No earlier checkpoint is whole either. Restore the folder from a "
                "backup, or start a new run. Nothing was changed."
            )
        others = [each.parent.name for each in self.path.parent.glob("*/checkpoints")]
        guess = nearest(self.path.name, others)
        raise PlaysmithError(
            f"{self.path} has no Playsmith checkpoint. "
            + (f"Did you mean the run {guess!r}?" if guess else "Check the run's id and folder.")
        )

    def _is_used(self) -> bool:
        return self.path.is_file() or (self.path.is_dir() and any(self.path.iterdir()))

    def _checkpoints(self) -> dict[int, Path]:
        return _numbered(self.path / "checkpoints", "", ".safetensors")


def _numbered(folder: Path, prefix: str, suffix: str) -> dict[int, Path]:
    pattern = re.compile(rf"{re.escape(prefix)}(\d+){re.escape(suffix)}")
    matches = ((pattern.fullmatch(path.name), path) for path in folder.glob(f"*{suffix}"))
    return {int(match[1]): path for match, path in matches if match}


def _prune(files: dict[int, Path], keep: int) -> None:
    for number in sorted(files)[:-keep] if keep > 0 else ():
        files[number].unlink()
