"""Several copies of a game as one, so that their agents decide in one batch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import Any

import numpy as np

from playsmith.envs.base import Environment, Pending
from playsmith.settings.parameters import Values
from playsmith.spec import Array, BehaviorSpec
from playsmith.stats import Stats, Summary
from playsmith.steps import Actions, Decisions, Steps, Terminals
from playsmith.steps.batches import Rows, concatenate, take

_SHIFTS = 4  # more would shorten each copy's wait, and cost the trainer more for each decision


class Copies(Environment):
    """Steps its copies side by side, and gives their agents and groups distinct numbers."""

    def __init__(self, copies: Sequence[Environment]) -> None:
        self._copies = copies
        self._asked: list[dict[str, int]] = []  # each copy's number of decisions, by behavior
        self.frames_per_second = copies[0].frames_per_second
        self.copies = sum(copy.copies for copy in copies)
        self.has_window = copies[0].has_window
        self.has_heuristics = copies[0].has_heuristics

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {name: spec for copy in self._copies for name, spec in copy.specs.items()}

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        steps = self._merge(self._start_resets(seed, parameters))
        self.image_order = self._copies[0].image_order
        return steps

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        pairs = zip(self._copies, self._split(actions), strict=True)
        return self._merge([copy.start_step(share) for copy, share in pairs])

    def set_parameters(self, parameters: Values) -> None:
        for copy in self._copies:
            copy.set_parameters(parameters)

    def take_lost(self) -> dict[str, Array]:
        parts: dict[str, list[Array]] = defaultdict(list)
        for index, copy in enumerate(self._copies):
            for behavior, agents in copy.take_lost().items():
                parts[behavior].append(agents * len(self._copies) + index)
        return {behavior: np.concatenate(each) for behavior, each in parts.items()}

    def heuristic_actions(self, behavior: str) -> Actions:
        pairs = zip(self._copies, self._asked, strict=True)
        return concatenate(
            [c.heuristic_actions(behavior) for c, asked in pairs if behavior in asked]
        )

    def take_stats(self) -> dict[str, Summary]:
        stats = Stats()
        for copy in reversed(self._copies):  # so that a "last" value is the first copy's
            for name, summary in copy.take_stats().items():
                stats.merge(name, summary)
        return stats.take()

    def render(self) -> Array | None:
        return self._copies[0].render()

    def save(self) -> dict[str, Any] | None:
        copies = [copy.save() for copy in self._copies]
        return None if None in copies else {"copies": copies, "asked": self._asked}

    def load(self, saved: dict[str, Any]) -> bool:
        if len(saved.get("copies", ())) != len(self._copies):
            return False
        self._asked = saved["asked"]
        return all(c.load(state) for c, state in zip(self._copies, saved["copies"], strict=True))

    def close(self) -> None:
        with ExitStack() as stack:
            for copy in self._copies:
                stack.callback(copy.close)

    def _start_resets(self, seed: int, parameters: Values) -> list[Pending]:
        seeds = accumulate((copy.copies for copy in self._copies), initial=seed)
        pairs = zip(self._copies, seeds, strict=False)
        return [copy.start_reset(first, parameters) for copy, first in pairs]

    def _split(self, actions: Mapping[str, Actions]) -> list[dict[str, Actions]]:
        shares: list[dict[str, Actions]] = [{} for _ in self._copies]
        for behavior, batch in actions.items():
            start = 0
            for share, asked in zip(shares, self._asked, strict=True):
                if behavior in asked:
                    share[behavior] = take(batch, slice(start, start + asked[behavior]))
                    start += asked[behavior]
        return shares

    def _merge(self, pending: Iterable[Pending]) -> dict[str, Steps]:
        decisions: dict[str, list[Decisions]] = defaultdict(list)
        terminals: dict[str, list[Terminals]] = defaultdict(list)
        count, self._asked = len(self._copies), []
        for index, wait in enumerate(pending):
            result = wait()
            self._asked.append({name: len(steps.decisions.agent) for name, steps in result.items()})
            for behavior, steps in result.items():
                decisions[behavior].append(_renumber(steps.decisions, index, count))
                terminals[behavior].append(_renumber(steps.terminals, index, count))
        if self._copies[0].game_seconds is not None:  # they work side by side
            self.game_seconds = max(copy.game_seconds or 0.0 for copy in self._copies)
        return {x: Steps(_joined(decisions[x]), _joined(terminals[x])) for x in decisions}


class CopiesInTurns(Copies):
    """An engine's processes in shifts: while one shift is answered, the others play.

    A step gives the rows of one shift. The order is fixed, so timing has no effect on a run.
    """

    def __init__(self, copies: Sequence[Environment]) -> None:
        super().__init__(copies)
        self._shifts, self._turn = min(len(copies), _SHIFTS), 0
        self.steps_under_way = self._shifts - 1
        self._pending: dict[int, Pending] = {}  # of the copies that are not in this turn

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        while self._pending:  # a process takes no order before its report has been read
            self._pending.popitem()[1]()
        # All are read now, so that the run knows every behavior, and any failure to start.
        results = [wait() for wait in self._start_resets(seed, parameters)]
        self._pending = {index: each.copy for index, each in enumerate(results)}
        self.image_order, self._turn = self._copies[0].image_order, 0
        return self._take_turn()

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        for index, share in enumerate(self._split(actions)):
            if index not in self._pending:
                self._pending[index] = self._copies[index].start_step(share)
        self._turn = (self._turn + 1) % self._shifts
        return self._take_turn()

    def _take_turn(self) -> dict[str, Steps]:
        due = range(self._turn, len(self._copies), self._shifts)
        everyone = range(len(self._copies))
        return self._merge([self._pending.pop(n) if n in due else dict for n in everyone])


def _joined(batches: list[Rows]) -> Rows:
    filled = [each for each in batches if len(each.agent)] or batches[:1]
    return concatenate(filled) if filled[1:] else filled[0]


def _renumber(batch: Rows, index: int, count: int) -> Rows:
    """Renumber one copy's agents and groups, to keep them apart from those of the others."""
    if not len(batch.agent):
        return batch
    group = batch.group * count + index * (batch.group != 0)
    return batch._replace(agent=batch.agent * count + index, group=group)
