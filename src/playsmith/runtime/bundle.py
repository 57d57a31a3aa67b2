"""Reads a learning bundle. docs/bundle-format.md describes the files."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.experience.columns import Column, policy_noise
from playsmith.experience.layouts import algorithm_layouts
from playsmith.experience.normalizer import Moments, normalizer_inputs
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.save_format import decode_save, encode_save
from playsmith.runtime.upgrades import Upgrade
from playsmith.settings.behavior import settings_from_json
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.storage import DamagedFileError, Format, write_atomically
from playsmith.storage.arrays import decode_arrays, encode_arrays
from playsmith.storage.trees import first_whole
from playsmith.trainers.control import ControlPlan

BUNDLE_FORMAT = Format("playsmith-bundle", 2)
PROGRAM = "program.bin"
"""What the native host runs."""
SUFFIX = ".playsmith"
"""Of a bundle that is one file."""
MANIFEST, STATE, PREVIOUS_STATE = "manifest.json", "state.safetensors", "state.previous.safetensors"
_FIX = (
    "Copy the whole bundle again (if it is kept in Git LFS, run `git lfs pull`), or make it anew "
    "with `playsmith bundle`."
)


def is_bundle(path: Path) -> bool:
    return (path if is_one_file(path) else path / MANIFEST).is_file()


def is_one_file(path: Path) -> bool:
    """Whether a bundle at this path is, or will be, one file and not a folder."""
    return path.suffix.lower() == SUFFIX and not path.is_dir()


def pack(files: Mapping[str, bytes]) -> bytes:
    """A bundle's files as one."""
    arrays = {name: np.frombuffer(data, np.uint8) for name, data in files.items()}
    return encode_arrays(arrays, BUNDLE_FORMAT)


def weights_id(learned: Mapping[str, Any], spec: BehaviorSpec) -> str:
    """An id for a bundle that ships these weights. Its saves carry it."""
    digest = hashlib.sha256(json.dumps([spec.observation_shapes, str(spec.actions)]).encode())
    digest.update("".join(sorted(learned["normalizer"])).encode())
    for name, array in sorted(learned["state"].items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:8]


def is_harmless(game: str | None) -> bool:
    """Whether opening this game imports no user's code. A bundle may name only such a game."""
    return isinstance(game, str) and game.startswith(("game:", "gym:")) and game.count(":") == 1


def _in_todays_terms(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest's settings. Version 1 lacks some, and stands for values that are no defaults."""
    settings: dict[str, Any] = manifest["settings"]
    if manifest["version"] > 1:
        return settings
    hyper = settings["hyperparameters"]
    if settings["trainer_type"] == "ppo":
        hyper = hyper | {"normalize_before_update": True}
    return settings | {"clip_outliers": False, "keep_good_weights": False, "hyperparameters": hyper}


class Bundle:
    """A bundle's files, read and checked at once so that nothing can fail in the middle of play."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == MANIFEST else path
        if not is_bundle(self.path):
            raise PlaysmithError(
                f"{path} is not a learning bundle: there is no {MANIFEST} in it. "
                f"Give the folder or the {SUFFIX} file that `playsmith bundle` wrote."
            )
        self.files: dict[str, bytes] = {}
        """Each file that the bundle is made of, by name."""
        try:
            if is_one_file(self.path):
                self._unpack()
            self.manifest: dict[str, Any] = json.loads(self._file(MANIFEST))
            self._read(self.manifest)
        except DamagedFileError as error:
            raise PlaysmithError(f"{error} {_FIX}") from None
        except OSError as error:
            raise PlaysmithError(
                f"Cannot read {error.filename}: {error.strerror}. {_FIX}"
            ) from None
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            problem = f"{type(error).__name__}: {error}"
            raise PlaysmithError(f"{self.path / MANIFEST} is damaged ({problem}). {_FIX}") from None

    @property
    def fingerprint(self) -> str:
        """The id of a version 1 bundle, which depends on its shapes alone."""
        shapes = sorted((name, array.shape) for name, array in self.learned["state"].items())
        sensors = list(self.spec.observation_shapes.values())
        about: list[Any] = [
            self.settings.trainer_type,
            shapes,
            sensors,
            list(self.learned["normalizer"]),
        ]
        about += [self.spec.actions.continuous, self.spec.actions.branches]
        return hashlib.sha256(json.dumps(about).encode()).hexdigest()[:8]

    def freeze(self, weights: Arrays | None = None) -> bytes:
        """An ordinary policy file with these weights, or else with the bundle's own."""
        if weights is None:
            normalizer = {key: Moments(**each) for key, each in self.learned["normalizer"].items()}
            weights = self.learned["state"] | normalizer_inputs(normalizer)
        model = bytearray(self._template)
        for name, offset in self._offsets.items():
            data = weights[name].astype("<f4").tobytes()
            model[offset : offset + len(data)] = data
        return bytes(model)

    def replace_learned(self, learned: dict[str, Any], *, keep_previous: bool) -> None:
        """Change the weights that the bundle ships with, and so its id, unless of version 1."""
        new_id = self.id if self.id == self.fingerprint else weights_id(learned, self.spec)
        state = encode_save(learned, new_id)
        if is_one_file(self.path):
            target, previous = self.path, self.path.with_suffix(f".previous{SUFFIX}")
            old, new = pack(self.files), pack(self.files | {STATE: state})
        else:
            target, previous = self.path / STATE, self.path / PREVIOUS_STATE
            old, new = self.files[STATE], state
        if keep_previous:
            write_atomically(previous, old)
        write_atomically(target, new)

    def _read(self, manifest: dict[str, Any]) -> None:
        BUNDLE_FORMAT.check(manifest, self.path / MANIFEST)
        self.behavior: str = manifest["behavior"]
        self.game: str | None = manifest["game"] if is_harmless(manifest["game"]) else None
        self.spec = BehaviorSpec.from_json(manifest["spec"])
        self.settings = settings_from_json(_in_todays_terms(manifest))
        self.rows: int = manifest["rows"]
        graphs = {name: self._checked(entry) for name, entry in manifest["graphs"].items()}
        self.act, self.learn = OnnxGraph(graphs["act"]), OnnxGraph(graphs["learn"])
        needed = algorithm_layouts(self.spec, self.settings).evaluated
        self.evaluate = OnnxGraph(graphs["evaluate"]) if needed else None
        self.control = self._control(graphs["episode"]) if "episode" in graphs else None
        if "program" in manifest:
            self._checked(manifest["program"])
        self._template = self._checked(manifest["policy"])
        self._offsets = {name: int(at) for name, at in manifest["policy"]["offsets"].items()}
        self.upgrades = [
            Upgrade(each, each["graph"] and self._checked(each["graph"]), each["id"], each["note"])
            for each in manifest.get("upgrades", ())
        ]
        """For each older bundle whose saves it takes over, the newest first."""
        states = [path for name in (STATE, PREVIOUS_STATE) if (path := self.path / name).exists()]
        self.learned: dict[str, Any] = first_whole(states or [self.path / STATE], self._state) or {}
        shapes = {name: list(array.shape) for name, array in self.learned["state"].items()}
        if shapes != manifest["state"]:
            raise DamagedFileError(f"{self.path / STATE} belongs to another bundle.")
        self.id: str = self.learned.get("bundle") or self.fingerprint
        """What the saves that are made with these weights carry in their names."""
        if not re.fullmatch("[0-9a-f]{8}", self.id):
            raise DamagedFileError(f"{self.path / STATE} is damaged: it has no id.")

    def _control(self, graph: bytes) -> ControlPlan:
        blank, policy = self.act.blank_inputs(), policy_noise(self.spec)
        return ControlPlan(
            OnnxGraph(graph),
            {name: float(value) for name, value in self.manifest["control"].items()},
            int(self.manifest["snapshots"]),
            history=blank["history"].size,
            noise={
                name: Column(array.shape[1:])
                for name, array in blank.items()
                if name.endswith("_noise") and name not in policy
            },
        )

    def _unpack(self) -> None:
        if (arrays := decode_arrays(self.path.read_bytes(), BUNDLE_FORMAT, self.path)) is None:
            raise DamagedFileError(f"{self.path} is not a learning bundle.")
        self.files = {name: array.tobytes() for name, array in arrays.items()}

    def _file(self, name: str) -> bytes:
        if name not in self.files:
            self.files[name] = (self.path / name).read_bytes()
        return self.files[name]

    def _state(self, path: Path) -> dict[str, Any]:
        data = self.files.get(path.name) or path.read_bytes()
        learned, self.files[STATE] = decode_save(data, path), data
        return learned

    def _checked(self, entry: dict[str, Any]) -> bytes:
        path = self.path / Path(entry["file"]).name
        data = self._file(path.name)
        if hashlib.sha256(data).hexdigest() != entry["sha256"]:
            raise DamagedFileError(f"{path} is damaged, or belongs to another bundle.")
        return data
