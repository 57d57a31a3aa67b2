"""Reads a learning bundle. docs/bundle-format.md describes the files."""

import hashlib
import json
from pathlib import Path
from typing import Any

from playsmith.errors import PlaysmithError
from playsmith.experience.layouts import algorithm_layouts
from playsmith.experience.normalizer import Moments, normalizer_inputs
from playsmith.runtime.graph import OnnxGraph
from playsmith.settings.behavior import settings_from_json
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.storage import (
    DamagedFileError,
    Format,
    encode_tree,
    newest_tree,
    read_tree,
    write_atomically,
)

BUNDLE_FORMAT = Format("playsmith-bundle", 2)
STATE_FORMAT = Format("playsmith-state", 2)
MANIFEST, STATE, PREVIOUS_STATE = "manifest.json", "state.safetensors", "state.previous.safetensors"
_FIX = (
    "Copy the whole folder again (if it is kept in Git LFS, run `git lfs pull`), or make it anew "
    "with `playsmith bundle`."
)


def is_bundle(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def is_harmless(game: str | None) -> bool:
    """Whether opening this game imports no user's code. A bundle may name only such a game."""
    return isinstance(game, str) and game.startswith(("game:", "gym:")) and game.count(":") == 1


class Bundle:
    """A bundle's files, read and checked at once so that nothing can fail in the middle of play."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == MANIFEST else path
        if not is_bundle(self.path):
            raise PlaysmithError(
                f"{path} is not a learning bundle: there is no {MANIFEST} in it. "
                "Give the folder that `playsmith bundle` wrote."
            )
        try:
            self._read(json.loads((self.path / MANIFEST).read_bytes()))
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
        """The same for two bundles whenever what one has learned makes sense to the other."""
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
        """Change the weights that the bundle ships with."""
        if keep_previous:
            write_atomically(self.path / PREVIOUS_STATE, encode_tree(self.learned, STATE_FORMAT))
        write_atomically(self.path / STATE, encode_tree(learned, STATE_FORMAT))

    def _read(self, manifest: dict[str, Any]) -> None:
        BUNDLE_FORMAT.check(manifest, self.path / MANIFEST)
        self.behavior: str = manifest["behavior"]
        self.game: str | None = manifest["game"] if is_harmless(manifest["game"]) else None
        self.spec = BehaviorSpec.from_json(manifest["spec"])
        self.settings = settings_from_json(manifest["settings"])
        self.rows: int = manifest["rows"]
        graphs = {name: self._checked(entry) for name, entry in manifest["graphs"].items()}
        self.act, self.learn = OnnxGraph(graphs["act"]), OnnxGraph(graphs["learn"])
        needed = algorithm_layouts(self.spec, self.settings).evaluated
        self.evaluate = OnnxGraph(graphs["evaluate"]) if needed else None
        self._template = self._checked(manifest["policy"])
        self._offsets = {name: int(at) for name, at in manifest["policy"]["offsets"].items()}
        states = [path for name in (STATE, PREVIOUS_STATE) if (path := self.path / name).exists()]
        self.learned = newest_tree(states, STATE_FORMAT) or read_tree(
            self.path / STATE, STATE_FORMAT
        )
        shapes = {name: list(array.shape) for name, array in self.learned["state"].items()}
        if shapes != manifest["state"]:
            raise DamagedFileError(f"{self.path / STATE} belongs to another bundle.")

    def _checked(self, entry: dict[str, Any]) -> bytes:
        path = self.path / Path(entry["file"]).name
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != entry["sha256"]:
            raise DamagedFileError(f"{path} is damaged, or belongs to another bundle.")
        return data
