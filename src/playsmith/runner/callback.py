"""Calls the user's function at each summary."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from playsmith.stats import Summary

OnSummary: TypeAlias = Callable[[int, dict[str, float]], object]


class Callback:
    """A run's callback. Once it has returned False or raised, it is not called again."""

    def __init__(self, function: OnSummary | None) -> None:
        self.wants_stop = False
        self.error: BaseException | None = None  # to be raised once the run is saved
        self._function = function

    def __call__(self, behavior: str, step: int, tagged: Mapping[str, Summary]) -> None:
        if self._function is None or self.wants_stop:
            return
        stats = {f"{behavior}/{tag}": float(each.value) for tag, each in tagged.items()}
        try:
            answer = self._function(int(step), stats)
            self.wants_stop = answer is False or answer is np.False_
        except BaseException as error:
            self.wants_stop, self.error = True, error
