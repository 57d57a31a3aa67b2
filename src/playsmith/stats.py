"""Named running summaries that take constant memory, however long nobody reads them."""

import math
from dataclasses import astuple, dataclass, field
from typing import Any, Literal

from playsmith.spec import Array

Aggregation = Literal["mean", "sum", "last", "histogram"]
_SAMPLE = 2048  # the latest values, which a histogram is drawn from


@dataclass
class Summary:
    """The count, sum and latest values of one statistic."""

    how: Aggregation = "mean"
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    last: float = 0.0
    sample: list[float] = field(default_factory=list)

    @property
    def value(self) -> float:
        return {"sum": self.total, "last": self.last}.get(self.how, self.total / self.count)

    @property
    def std(self) -> float:
        return math.sqrt(max(0.0, self.squares / self.count - (self.total / self.count) ** 2))


class Stats:
    """Summaries by name."""

    def __init__(self) -> None:
        self._summaries: dict[str, Summary] = {}

    def add(self, name: str, value: float, how: Aggregation = "mean") -> None:
        self.merge(name, Summary(how, 1, value, value * value, value, [value]))

    def add_all(self, name: str, values: Array, how: Aggregation = "mean") -> None:
        if len(values):
            total, squares = float(values.sum()), float(values @ values)
            listed = values.tolist()
            self.merge(name, Summary(how, len(listed), total, squares, listed[-1], listed))

    def merge(self, name: str, more: Summary) -> None:
        summary = self._summaries.setdefault(name, Summary(more.how))
        summary.count += more.count
        summary.total += more.total
        summary.squares += more.squares
        summary.last = more.last
        if more.how == "histogram":
            summary.sample += more.sample
            del summary.sample[:-_SAMPLE]

    def take(self) -> dict[str, Summary]:
        """Everything recorded since the last call."""
        taken, self._summaries = self._summaries, {}
        return taken

    def save(self) -> dict[str, Any]:
        return {name: astuple(summary) for name, summary in self._summaries.items()}

    def load(self, saved: dict[str, Any]) -> None:
        self._summaries = {name: Summary(*fields) for name, fields in saved.items()}
