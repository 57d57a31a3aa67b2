"""A player's save, opened with its bundle as the game would open it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import Bundle, is_bundle
from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.saves import Saves
from playsmith.spec import Arrays

_NAME = re.compile(r".+-[0-9a-f]{8}-\d+\.safetensors")
_STATS = "player_steps", "episodes", "mean_reward", "win_rate", "drift", "restores"


def saves_at(path: Path) -> list[Path]:
    """The files that look like saves: this one, or those in this folder."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".safetensors" else []
    return sorted(each for each in path.glob("*.safetensors") if _NAME.fullmatch(each.name))


def refuse_lone_save(path: Path) -> None:
    """Refuse a save in the place of a model or a run. A bundle may hold saves too."""
    if saves_at(path) and not is_bundle(path):
        raise PlaysmithError(
            f"{path} holds only what a player's character has learned. Give the bundle that the "
            f"game shipped with too: BUNDLE --save {path}"
        )


def stored_rows(save: dict[str, Any]) -> Arrays:
    """The columns of a save's experience. Empty if it has none."""
    schedule = save["schedule"]
    columns: Arrays = schedule.get("replay", schedule).get("store", {}).get("columns", {})
    return columns


class PlayerSave:
    """A character as a save has it. An older bundle's save is upgraded, in memory only."""

    def __init__(self, bundle: Bundle, path: Path) -> None:
        """`path` is a save, or a folder of them."""
        self.bundle, self.path = bundle, path
        live = LiveTrainer(bundle.behavior, bundle, np.random.default_rng(0))
        saves = Saves(bundle.behavior, bundle)

        def resume(tree: dict[str, Any]) -> dict[str, Any]:
            live.resume(tree)
            return tree

        tree = saves.read_file(path, resume) if path.is_file() else saves.read(path, resume)
        if tree is None:
            raise PlaysmithError(
                f"There is no save of behavior {bundle.behavior!r} in {path}. Give --save the "
                "folder that the game saves to, or one file of it."
            )
        if saves.upgraded:
            live.work()  # the updates that the game would make at once
        self.policy = live.freeze()
        """An `.onnx` policy."""
        self.rows, self.recent_rewards = stored_rows(tree), tree["recent_rewards"].tolist()
        stats = live.stats()
        self.facts: dict[str, Any] = {"note": saves.note, "upgraded": saves.upgraded}
        self.facts |= {name: getattr(stats, name) for name in _STATS}
        # `stats` gives the ease only while a target is set, which is the game's to do.
        self.facts["ease"] = float(tree.get("control", {}).get("ease", 0))
        self.facts["experience_rows"] = len(self.rows.get("step", ()))
