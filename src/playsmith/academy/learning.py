"""What a game holds of a behavior that learns inside it."""

import math
import os
from collections.abc import Callable
from numbers import Real
from operator import attrgetter
from pathlib import Path

import numpy as np

from playsmith.academy.agent_state import AgentHooks, AgentSetup
from playsmith.errors import PlaysmithError
from playsmith.runtime.host import Host
from playsmith.runtime.learning_stats import LearningStats
from playsmith.runtime.live import checked_target
from playsmith.storage import write_atomically

_setup_of: Callable[[AgentHooks], AgentSetup] = attrgetter("_playsmith")


class Learning:
    """The controls of a learning behavior. `Academy.learn` makes it."""

    def __init__(self, live: Host) -> None:
        self._live = live

    @property
    def paused(self) -> bool:
        """Whether `pause` has stopped the learning."""
        return not self._live.learning

    def pause(self) -> None:
        """Stop learning and exploring: the agents play what they think best."""
        self._live.learning = False

    def resume(self) -> None:
        """Go on learning after `pause`."""
        self._live.learning = True

    @property
    def difficulty(self) -> float:
        """The share of decisions that are the policy's own. The rest are random. From 0 to 1."""
        return 1 - self._live.random_share

    @difficulty.setter
    def difficulty(self, value: float) -> None:
        if not isinstance(value, Real) or math.isnan(value):
            raise PlaysmithError(f"difficulty must be a number from 0 to 1, not {value!r}.")
        self._live.random_share = 1 - min(1.0, max(0.0, float(value)))

    @property
    def target_win_rate(self) -> float | None:
        """The share of episodes that the agents are to win, from 0 to 1. None is full strength.

        They hold back by reacting late and by making their second-best choice, paused or not.
        """
        return self._live.target

    @target_win_rate.setter
    def target_win_rate(self, value: float | None) -> None:
        self._live.target = checked_target(value, self._live.bundle, "target_win_rate")

    def report_result(self, agent: AgentHooks, won: bool | float) -> None:
        """Say how an agent's episode turned out, before the step after its end. A draw is 0.5.

        Without this, an episode is won if its last reward is above 0.
        """
        behavior = self._live.behavior
        state = _setup_of(agent).state if hasattr(agent, "_playsmith") else None
        if state is None or state.behavior != behavior:
            raise PlaysmithError(
                f"report_result takes an agent of behavior {behavior!r} that is in the academy, "
                f"and then whether it won. It was given {agent!r}."
            )
        if not (isinstance(won, Real | np.bool_) and 0 <= float(won) <= 1):
            raise PlaysmithError(f"won must be True, False or 0.5 for a draw, not {won!r}.")
        self._live.report_result(state.id, float(won))

    @property
    def stats(self) -> LearningStats:
        """How the learning is going, as of now."""
        return self._live.stats()

    def save(self, folder: str | os.PathLike[str], *, buffer: bool = True) -> bool:
        """Save into a player's folder, with or without the experience. False if that failed.

        Any thread may call it.
        """
        return self._live.save(folder, buffer)

    def load(self, folder: str | os.PathLike[str]) -> bool:
        """Go on from the newest whole save in a folder. False, with no change, if it has none.

        That may be a save of an older bundle which this one upgrades. `load_note` says which.
        """
        return self._live.load(folder)

    @property
    def load_note(self) -> str:
        """What the latest `load` did and why, in a sentence or two. Empty before the first."""
        return self._live.load_note

    def reset(self) -> None:
        """Go back to the bundle's own weights and an empty buffer. Saves are left alone."""
        self._live.reset()

    def freeze(self, path: str | os.PathLike[str]) -> None:
        """Write what has been learned as an ordinary `.onnx` policy."""
        write_atomically(Path(path).expanduser(), self._live.freeze())
