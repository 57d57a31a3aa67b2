"""Compares two policies by what they do in the same situations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from playsmith.runtime.policy import OnnxPolicy
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.steps import Actions, Decisions, Steps

MOST_SITUATIONS = 5000
NOTICEABLE = 0.25
"""The least change of a continuous action, which runs from -1 to 1, that counts as a difference."""
_MOST_LISTED = 5
_LEAST_ROWS, _LEAST_GAP = 20, 0.25  # on either side of a value's median, and between their shares


class Comparison(NamedTuple):
    """The shipped policy's greedy actions and a player's character's, a row for each situation."""

    spec: BehaviorSpec
    vectors: Arrays  # what was seen, by sensor name
    shipped: Actions
    own: Actions

    @property
    def differs(self) -> Array:
        """`[row, part]`, for each continuous action and then each branch."""
        moved = np.abs(self.own.continuous - self.shipped.continuous) > NOTICEABLE
        return np.hstack([moved, self.own.discrete != self.shipped.discrete])

    def to_json(self) -> dict[str, Any]:
        differs, size = self.differs, self.spec.actions.continuous
        pair = {"shipped": self.shipped, "save": self.own}
        continuous = [
            {"differs": float(differs[:, index].mean())}
            | {who: float(each.continuous[:, index].mean()) for who, each in pair.items()}
            for index in range(size)
        ]
        branches = [
            {"differs": float(differs[:, size + index].mean()), "changes": self._changes(index)}
            | {
                who: (np.bincount(each.discrete[:, index], minlength=count) / len(differs)).tolist()
                for who, each in pair.items()
            }
            for index, count in enumerate(self.spec.actions.branches)
        ]
        return {
            "situations": len(differs),
            "differs": float(differs.any(axis=1).mean()),
            "continuous": continuous,
            "branches": branches,
            "when": self._when(),
        }

    def _changes(self, branch: int) -> list[dict[str, Any]]:
        """The commonest pairs of a shipped choice and the one that is made instead."""
        choices = [each.discrete[:, branch].tolist() for each in (self.shipped, self.own)]
        counts = Counter((old, new) for old, new in zip(*choices, strict=True) if old != new)
        return [
            {"shipped": old, "save": new, "share": count / len(choices[0])}
            for (old, new), count in counts.most_common(_MOST_LISTED)
        ]

    def _when(self) -> list[dict[str, Any]]:
        """The observed values that best tell when their choices, or else their actions, differ."""
        actions, found = self.spec.actions, []
        differs = self.differs[:, actions.continuous * bool(actions.branches) :].max(axis=1)
        for sensor, values in self.vectors.items():
            for index, column in enumerate(values.T):
                middle = np.median(column)
                if middle == column.max():
                    middle = column[column < middle].max(initial=column.min())
                above = column > middle
                if min(above.sum(), (~above).sum()) >= _LEAST_ROWS:
                    shares = {"below": differs[~above].mean(), "above": differs[above].mean()}
                    numbers = {key: float(x) for key, x in (shares | {"split": middle}).items()}
                    found.append({"sensor": sensor, "index": index, **numbers})

        def gap(each: dict[str, Any]) -> float:
            return float(abs(each["above"] - each["below"]))

        return sorted((x for x in found if gap(x) >= _LEAST_GAP), key=gap)[::-1][:_MOST_LISTED]


def compare(shipped: OnnxPolicy, own: OnnxPolicy, situations: Iterable[Steps]) -> Comparison | None:
    """Both policies see every step, so that each has a memory of its own. None if no decisions."""
    spec, answers, seen = shipped.spec, [], []
    vectors = [index for index, sensor in enumerate(spec.observations) if sensor.rank == 1]
    for steps in situations:
        answers.append([*shipped.decide(steps), *own.decide(steps)])
        seen.append([steps.decisions.observations[index] for index in vectors])
    if not any(len(each[0]) for each in answers):
        return None
    actions = [np.concatenate(part) for part in zip(*answers, strict=True)]
    columns = zip(vectors, zip(*seen, strict=True), strict=True)
    named = {spec.observations[index].name: np.concatenate(part) for index, part in columns}
    return Comparison(spec, named, Actions(*actions[:2]), Actions(*actions[2:]))


def replayed(rows: Arrays, spec: BehaviorSpec) -> Iterator[Steps]:
    """The latest decisions of a save's experience, as if each episode were an agent's."""
    if not rows:
        return
    kept = np.flatnonzero((rows["episode"] >= 0) & (rows["terminated"] == 0))[-MOST_SITUATIONS:]
    nothing = Steps.empty(spec)
    for step in np.unique(rows["step"][kept]):
        at = kept[rows["step"][kept] == step]
        seen = tuple(
            rows[key][at] if key in rows else np.zeros((len(at), *shape), np.float32)
            for key, shape in spec.observation_shapes.items()
        )
        mask = (
            rows["action_masks"][at] > 0 if spec.actions.branches else np.zeros((len(at), 0), bool)
        )
        whole, real = np.zeros(len(at), np.int64), np.zeros(len(at), np.float32)
        decisions = Decisions(rows["episode"][at], seen, real, mask, whole, whole, real)
        yield nothing._replace(decisions=decisions)
