"""Finds the mistakes in a game's values that would silently ruin a policy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps.batches import Decisions, Steps, Terminals


class Fault(NamedTuple):
    """One kind of mistake in one batch."""

    rows: Array  # bool [n]: the rows that show it
    message: str  # about the first of them


def check_steps(behavior: str, spec: BehaviorSpec, steps: Steps) -> None:
    """Raise on the first non-finite value or fully masked branch."""
    for batch in steps:
        for fault in find_faults(behavior, spec, batch) if len(batch.agent) else ():
            raise PlaysmithError(fault.message)


def find_faults(behavior: str, spec: BehaviorSpec, batch: Decisions | Terminals) -> Iterator[Fault]:
    """The non-finite observations and rewards in a batch, and its fully masked branches."""
    if not len(batch.agent):
        return

    def who(row: int) -> str:
        return f"Agent {batch.agent[row]} of behavior {behavior!r}"

    for sensor, values in zip(spec.observations, batch.observations, strict=True):
        if not (sensor.pixels or _all(finite := np.isfinite(values))):
            row, *index = np.argwhere(~finite)[0].tolist()
            yield Fault(
                np.asarray(~finite.reshape(len(finite), -1).all(axis=1)),
                f"{who(row)} observed {values[row][tuple(index)]} in sensor {sensor.name!r} at "
                f"index {', '.join(map(str, index))}. Observations must be finite: look for a "
                "division by zero, or a zero-length vector being normalised.",
            )
    reward = batch.reward + batch.group_reward
    finite = np.isfinite(reward)
    if not _all(finite):
        row = int(finite.argmin())
        yield Fault(
            ~finite,
            f"{who(row)} got a reward of {reward[row]}. Rewards must be finite: look for a "
            "division by zero or an overflow where the reward is computed.",
        )
    if batch.mask.size and isinstance(batch, Decisions) and not _all(batch.mask):
        for branch, choices in enumerate(spec.actions.branch_slices):
            can_act = np.asarray(batch.mask[:, choices].any(axis=1))
            if not _all(can_act):
                yield Fault(
                    ~can_act,
                    f"{who(int(can_act.argmin()))} asked for a decision with all "
                    f"{spec.actions.branches[branch]} choices of branch {branch} masked. Leave one "
                    "allowed (add a 'do nothing' choice if none fits), or ask when it can act.",
                )


def _all(flags: Array) -> bool:
    # Several times quicker than `flags.all()` on the small arrays of every step.
    return bool(np.count_nonzero(flags) == flags.size)
