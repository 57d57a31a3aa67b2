"""What a game asks of a behavior that learns inside it, whichever runtime does the work."""

import logging
import os
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from playsmith.runtime.bundle import Bundle
from playsmith.runtime.learning_stats import LearningStats
from playsmith.runtime.saves import Saves
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import HeuristicActions

_log = logging.getLogger(__name__)


def warn_of_rollback(behavior: str, what: str) -> None:
    _log.warning(
        f"An update of behavior {behavior!r} {what}, and was rolled back; more are only counted. "
        "Look for huge rewards or observations, or lower learning_rate."
    )


class Host(ABC):
    """Runs one bundle in a game. Any thread may save or load; the rest is for the game's own."""

    learning = True
    random_share = 0.0
    """The chance that a decision is replaced by a random one."""
    target: float | None = None
    """The share of episodes that the agents are to win."""

    def __init__(self, behavior: str, bundle: Bundle) -> None:
        self.behavior = behavior
        self.bundle = bundle
        self.load_note = ""
        self._saves = Saves(behavior, bundle)
        self._lock = threading.RLock()

    def require_fit(self, behavior: str, spec: BehaviorSpec) -> None:
        spec.require_fit(behavior, self.bundle.spec, f"The bundle {self.bundle.path}")

    def save(self, folder: str | os.PathLike[str], experience: bool) -> bool:
        try:
            self._saves.write_bytes(Path(folder).expanduser(), self.save_bytes(experience))
        except Exception as error:  # whatever went wrong, the game goes on
            _log.warning(f"Behavior {self.behavior!r} was not saved. {error}")
            return False
        return True

    def load(self, folder: str | os.PathLike[str]) -> bool:
        def use(saved: dict[str, Any]) -> bool:
            self.resume(saved)
            return True

        try:
            loaded = self._saves.read(Path(folder).expanduser(), use)
        except Exception as error:
            self.load_note = f"Behavior {self.behavior!r} keeps the weights that it has. {error}"
            _log.warning(self.load_note)
            return False
        self.load_note = self._saves.note
        return bool(loaded)

    @property
    @abstractmethod
    def step(self) -> int:
        """As `stats().steps`, but quick."""

    @abstractmethod
    def decide(self, steps: Steps, taught: HeuristicActions | None = None) -> Actions:
        """Take in a step, and answer its decisions. A bad value drops its episode."""

    @abstractmethod
    def work(self) -> None:
        """Learn, for what is left of this step's budget."""

    @abstractmethod
    def report_result(self, agent: int, result: float) -> None:
        """Say how an agent's episode is about to end: 1 is a win, and 0 a loss."""

    @abstractmethod
    def abandon_episodes(self) -> None: ...

    @abstractmethod
    def stats(self) -> LearningStats: ...

    @abstractmethod
    def freeze(self) -> bytes:
        """What has been learned, as an ordinary `.onnx` policy."""

    @abstractmethod
    def save_learned(self) -> dict[str, Any]:
        """The weights that `freeze` writes, as the state for a bundle to ship with."""

    @abstractmethod
    def save_bytes(self, experience: bool) -> bytes: ...

    @abstractmethod
    def resume(self, saved: dict[str, Any]) -> None:
        """Go on from the tree of a save. If that raises, nothing has changed."""

    @abstractmethod
    def reset(self) -> None: ...
