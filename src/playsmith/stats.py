"""Named running summaries that take constant memory, however long nobody reads them."""

import math
from dataclasses import astuple, dataclass
from typing import Any, Literal

from playsmith.spec import Array

Aggregation = Literal["mean", "sum", "last"]


@dataclass
class Summary:
    how: Aggregation = "mean"
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    last: float = 0.0

    @property
    def value(self) -> float:
        return {"mean": self.total / self.count, "sum": self.total, "last": self.last}[self.how]

    @property
    def std(self) -> float:
        return math.sqrt(max(0.0, self.squares / self.count - (self.total / self.count) ** 2))


class Stats:
    def __init__(self) -> None:
        self._summaries: dict[str, Summary] = {}

    def add(self, name: str, value: float, how: Aggregation = "mean") -> None:
        self.merge(name, Summary(how, 1, value, value * value, value))

    def add_all(self, name: str, values: Array) -> None:
        if len(values):
            total, squares = float(values.sum()), float(values @ values)
            self.merge(name, Summary("mean", len(values), total, squares, float(values[-1])))

    def merge(self, name: str, more: Summary) -> None:
        summary = self._summaries.setdefault(name, Summary(more.how))
        summary.count += more.count
        summary.total += more.total
        summary.squares += more.squares
        summary.last = more.last

    def take(self) -> dict[str, Summary]:
        """Everything recorded since the last call."""
        taken, self._summaries = self._summaries, {}
        return taken

    def save(self) -> dict[str, Any]:
        return {name: astuple(summary) for name, summary in self._summaries.items()}

    def load(self, saved: dict[str, Any]) -> None:
        self._summaries = {name: Summary(*fields) for name, fields in saved.items()}
