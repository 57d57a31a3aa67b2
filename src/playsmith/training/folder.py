"""Where a run keeps its files."""

from pathlib import Path
from typing import Any

from playsmith.errors import PlaysmithError, nearest
from playsmith.storage import (
    DamagedFileError,
    Format,
    Series,
    encode_tree,
    file_name,
    is_used,
    move_aside,
    newest_tree,
    write_atomically,
)

CHECKPOINT_FORMAT = Format("playsmith-checkpoint", 1)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.configuration = path / "configuration.yaml"
        self._checkpoints = Series(path / "checkpoints")

    @staticmethod
    def find(path: Path, alternatives: str = "") -> "RunFolder":
        """A run that must exist."""
        if not (folder := RunFolder(path)).configuration.is_file():
            under_results = RunFolder("results" / path)
            guess = f" Did you mean {under_results.path}?" * under_results.configuration.is_file()
            raise PlaysmithError(
                f"{path} is not a run folder.{guess} Give one such as results/ball{alternatives}."
            )
        return folder

    def model(self, behavior: str) -> Path:
        return self.path / f"{file_name(behavior)}.onnx"

    def behavior_folder(self, behavior: str) -> Path:
        return self.path / file_name(behavior)

    def require_unused(self) -> None:
        if is_used(self.path):
            raise PlaysmithError(
                f"{self.path} already holds a run. Add --resume to go on with it, --force to start "
                "again (the old run is moved aside, not deleted), or choose another --run-id."
            )

    def move_aside(self) -> None:
        if not is_used(self.path):
            return
        if not self.configuration.is_file():
            raise PlaysmithError(
                f"{self.path} is not a run folder, so --force will not move it. "
                "Choose another --run-id or --results-dir."
            )
        move_aside(self.path)

    def write_model(self, behavior: str, model: bytes, step: int, keep: int) -> None:
        """Write the latest model, and a copy that is named after its step."""
        copies = Series(self.behavior_folder(behavior), f"{file_name(behavior)}-", ".onnx")
        write_atomically(copies.folder / f"{copies.prefix}{step}.onnx", model)
        write_atomically(self.model(behavior), model)
        copies.prune(keep)

    def write_checkpoint(self, tree: dict[str, Any], keep: int) -> None:
        write_atomically(self._checkpoints.next_path(), encode_tree(tree, CHECKPOINT_FORMAT))
        self._checkpoints.prune(keep)

    def read_checkpoint(self) -> dict[str, Any]:
        """The newest checkpoint that is whole."""
        try:
            tree = newest_tree(self._checkpoints.newest_first(), CHECKPOINT_FORMAT)
        except DamagedFileError as damage:
            raise PlaysmithError(
                f"{damage} No earlier checkpoint is whole either. Restore the folder from a "
                "backup, or start a new run. Nothing was changed."
            ) from None
        if tree is not None:
            return tree
        others = [each.parent.name for each in self.path.parent.glob("*/checkpoints")]
        guess = nearest(self.path.name, others)
        raise PlaysmithError(
            f"{self.path} has no Playsmith checkpoint. "
            + (f"Did you mean the run {guess!r}?" if guess else "Check the run's id and folder.")
        )
