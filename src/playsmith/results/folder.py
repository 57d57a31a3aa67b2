"""A run's folder: the names of its files, its lock, and its checkpoints and models."""

import logging
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playsmith.errors import PlaysmithError, nearest
from playsmith.storage import (
    DamagedFileError,
    Format,
    Series,
    discard,
    file_name,
    is_used,
    move_aside,
    newest_tree,
    read_tree,
    user_path,
    write_atomically,
    write_tree,
)

if TYPE_CHECKING:
    from playsmith.config.run_settings import CheckpointSettings, RunSettings

_log = logging.getLogger(__name__)
CHECKPOINT_FORMAT = Format("playsmith-checkpoint", 2)
REPLAY_FORMAT = Format("playsmith-replay", 2)
_RESERVED = {"", "checkpoints", "configuration.yaml", "run_logs"}
_LONGEST_STEM = 200  # bytes, which leaves room for a step and a suffix in the usual 255


class RunFolder:
    """The files of one run, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.configuration = path / "configuration.yaml"
        self.logs = path / "run_logs"
        self.status = self.logs / "training_status.json"
        self.state = self.logs / "state.json"
        self.timers = self.logs / "timers.json"
        self.observed = self.logs / "observed.json"
        self._checkpoints = Series(path / "checkpoints")
        self._replays = Series(path / "checkpoints", "replay-")
        self._stems: dict[str, str] = {}  # by behavior
        self._lock = ExitStack()  # which holds the lock while this process has it

    @staticmethod
    def find(path: Path, alternatives: str = "") -> "RunFolder":
        """Open a run that must exist. `alternatives` ends the message if it does not."""
        if not (folder := RunFolder(path)).configuration.is_file():
            under_results = RunFolder("results" / path)
            guess = f" Did you mean {under_results.path}?" * under_results.configuration.is_file()
            raise PlaysmithError(
                f"{path} is not a run folder.{guess} Give one such as results/ball{alternatives}."
            )
        return folder

    @property
    def has_checkpoint(self) -> bool:
        return bool(self._checkpoints.numbered())

    @property
    def can_resume(self) -> bool:
        return self.configuration.is_file() and self.has_checkpoint

    @property
    def is_used(self) -> bool:
        """Whether it holds anything but the logs of a game that never got as far as a step."""
        only_logs = self.path.is_dir() and list(self.path.iterdir()) == [self.logs]
        return is_used(self.path) and not only_logs

    @property
    def has_not_begun(self) -> bool:
        """Whether the run was started, and stopped before it had saved anything."""
        saved = (each for each in self.path.rglob("*") if each.suffix in (".onnx", ".pt", ".nn"))
        return self.configuration.is_file() and not self.has_checkpoint and not any(saved)

    @property
    def is_locked(self) -> bool:
        """Whether a trainer is using the folder at this moment."""
        from filelock import FileLock, Timeout  # which a shipped game's install lacks

        try:
            if self._lock_file.exists():
                with FileLock(self._lock_file, timeout=0):
                    pass
        except OSError as error:
            return isinstance(error, Timeout)
        return False

    @property
    def _lock_file(self) -> Path:
        """It lies beside the folder, which can then be moved aside while the lock is held."""
        place = self.path.resolve()
        return place.with_name(f".{place.name}.lock")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other trainers out. The system releases the lock however this process ends."""
        place = self.path.resolve()
        made = [folder for folder in place.parents if not folder.exists()]
        self.renew_lock()
        try:
            yield
        finally:
            self._lock.close()
            if not place.exists():  # a command that was refused leaves nothing behind
                with suppress(OSError):
                    self._lock_file.unlink(missing_ok=True)
                    for folder in made:
                        folder.rmdir()

    def renew_lock(self) -> None:
        """Take the lock afresh, since one whose file has been removed keeps nobody out."""
        from filelock import FileLock, Timeout  # which a shipped game's install lacks

        parent = self._lock_file.parent
        try:
            self._lock.close()
            parent.mkdir(parents=True, exist_ok=True)
            # It waits a little, since `is_locked` holds the lock for a moment.
            self._lock.enter_context(FileLock(self._lock_file, timeout=0.2))
        except Timeout:
            raise PlaysmithError(
                f"Another trainer is using {self.path}. Stop it, or choose another --run-id."
            ) from None
        except OSError as error:
            raise PlaysmithError(
                f"Cannot write in {parent}: {error.strerror}. Choose another --results-dir."
            ) from None

    def remove_leftovers(self) -> None:
        """Delete the files of writes that a crash cut short. Only the lock's holder may."""
        for path in (*self.path.rglob(".*.partial"), *self._checkpoints.folder.glob(".tmp*")):
            with suppress(OSError):  # it may be another command's, or a bundle's folder
                path.unlink()

    def name_files(self, behavior: str) -> None:
        """Choose the file names of a behavior that is about to be written.

        One whose files would clash with earlier ones, on any system, gets a tag after its name.
        """
        stem, taken = file_name(behavior), _RESERVED.union(*map(_entries, self._stems.values()))
        if _entries(stem) & taken or len(stem.encode()) > _LONGEST_STEM:
            stem = _tagged(behavior)
            _log.info(f"The files of behavior {behavior!r} are named {stem}.")
        self._stems[behavior] = stem

    def _stem(self, behavior: str) -> str:
        if behavior in self._stems:
            return self._stems[behavior]
        tagged = _tagged(behavior)
        exists = (self.path / tagged).is_dir() or (self.path / f"{tagged}.onnx").is_file()
        return tagged if exists else file_name(behavior)

    def best_model(self, behavior: str) -> Path:
        return self.path / f"{self._stem(behavior)}-best.onnx"

    def model(self, behavior: str) -> Path:
        return self.path / f"{self._stem(behavior)}.onnx"

    def final_models(self) -> list[Path]:
        """The latest model of each behavior."""
        found = sorted(self.path.glob("*.onnx"))
        bests = {f"{each.stem}-best" for each in found}
        return [each for each in found if each.stem not in bests]

    def find_model(self, behavior: str) -> Path:
        """A behavior's final model, or else the run's only one, or else its newest copy."""
        models = self.final_models()
        # The only model will do because the game may go by another name.
        fallbacks = [*models * (len(models) == 1), *self.model_copies(behavior).newest_first()]
        return next(filter(Path.is_file, [self.model(behavior), *fallbacks]), self.model(behavior))

    def model_copies(self, behavior: str) -> Series:
        """The copies of a behavior's model that are named after their steps."""
        return Series(self.behavior_folder(behavior), f"{self._stem(behavior)}-", ".onnx")

    def behavior_folder(self, behavior: str) -> Path:
        return self.path / self._stem(behavior)

    def guess_another(self) -> str:
        """A sentence that suggests a run with a similar name."""
        others = [each.parent.name for each in self.path.parent.glob("*/configuration.yaml")]
        guess = nearest(self.path.name, set(others) - {self.path.name})
        return f"Did you mean the run {guess!r}?" if guess else "Check the run's id and folder."

    def move_aside(self) -> None:
        if not self.is_used:
            return
        if not (self.configuration.is_file() or self.logs.is_dir()):
            raise PlaysmithError(
                f"{self.path} is not a run folder, so --force will not move it. "
                "Choose another --run-id or --results-dir."
            )
        move_aside(self.path)

    def write_configuration(self, settings: "RunSettings") -> None:
        from playsmith.config.yaml_file import dump_yaml  # which a shipped game's install lacks

        # Without these two, the saved file is safe to use as a config.
        flags = replace(settings.checkpoint_settings, resume=False, force=False)
        plain = replace(settings, checkpoint_settings=flags)
        write_atomically(self.configuration, dump_yaml(plain.to_json()).encode())

    def write_model(self, behavior: str, model: bytes, step: int, keep: int) -> None:
        """Write the latest model, and a copy that is named after its step."""
        copies = self.model_copies(behavior)
        write_atomically(copies.folder / f"{copies.prefix}{step}.onnx", model)
        write_atomically(self.model(behavior), model)
        copies.prune(keep)

    def write_checkpoint(self, tree: dict[str, Any], keep: int) -> None:
        """Write a checkpoint. Replay buffers can be huge, so only the newest are kept, apart."""
        path = self._checkpoints.next_path()
        schedules = {name: own["trainer"]["schedule"] for name, own in tree["behaviors"].items()}
        buffers = {name: each.pop("replay") for name, each in schedules.items() if "replay" in each}
        replay = path.with_name(self._replays.prefix + path.name)
        if buffers:
            write_tree(replay, buffers, REPLAY_FORMAT)
        write_tree(path, tree | {"replay": bool(buffers) and replay.name}, CHECKPOINT_FORMAT)
        self._checkpoints.prune(keep and max(2, keep))  # one to fall back on
        for old in set(self._replays.newest_first()) - {replay}:
            discard(old)

    def read_checkpoint(self, *, buffers: bool = False) -> dict[str, Any]:
        """The newest checkpoint that is whole."""
        try:
            tree = newest_tree(self._checkpoints.newest_first(), CHECKPOINT_FORMAT)
        except DamagedFileError as damage:
            raise PlaysmithError(
                f"{damage} No earlier checkpoint is whole either. Restore the folder from a "
                "backup, or start a new run. Nothing was changed."
            ) from None
        if tree is None and any(self.path.glob("*/*.pt")):
            raise PlaysmithError(
                f"{self.path} is a run of ML-Agents, whose checkpoints Playsmith does not read. To "
                f"go on from its policy, choose a new --run-id and add --initialize-from "
                f"{self.path.name}."
            )
        if tree is None:
            raise PlaysmithError(f"{self.path} has no Playsmith checkpoint. {self.guess_another()}")
        if buffers and tree["replay"]:
            path = self._replays.folder / Path(tree["replay"]).name
            try:
                for name, saved in read_tree(path, REPLAY_FORMAT).items() if path.exists() else ():
                    tree["behaviors"][name]["trainer"]["schedule"]["replay"] = saved
            except DamagedFileError as error:
                _log.warning(error)
        return tree


def _tagged(behavior: str) -> str:
    """A short file name that ends in a checksum of the behavior's name."""
    return f"{file_name(behavior)[:40]}_{zlib.crc32(behavior.encode()):08x}"


def _entries(stem: str) -> set[str]:
    """What a behavior puts in the run folder, as Windows and macOS compare names."""
    folded = unicodedata.normalize("NFD", stem).casefold()
    return {folded, f"{folded}.onnx", f"{folded}-best.onnx"}


def find_run(flags: "CheckpointSettings") -> Path | None:
    """The path that `initialize_from` names, as a run's id or else as a path."""
    if not flags.initialize_from:
        return None
    places = user_path(flags.results_dir) / flags.initialize_from, user_path(flags.initialize_from)
    if path := next((place for place in places if place.exists()), None):
        return path
    raise PlaysmithError(
        f"There is no run {places[0]} to initialise from. {RunFolder(places[0]).guess_another()}"
    )
