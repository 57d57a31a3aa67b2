"""One behavior's agents at one moment, a row each."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from playsmith.spec import ActionSpec, Array, BehaviorSpec


class Decisions(NamedTuple):
    """Agents that want an action. A reward belongs to the agent's previous action."""

    agent: Array  # int64 [n], each id at most once
    observations: tuple[Array, ...]  # [n, *shape] for each sensor
    reward: Array  # float32 [n]
    mask: Array  # bool [n, choices], true where allowed
    team: Array  # int64 [n]
    group: Array  # int64 [n]; 0 is no group
    group_reward: Array  # float32 [n]: each member carries it in full


class Terminals(NamedTuple):
    """Agents whose episode ended, with its last observation and reward."""

    agent: Array
    observations: tuple[Array, ...]
    reward: Array
    truncated: Array  # bool [n]: cut short from outside, so the future still has value
    team: Array
    group: Array
    group_reward: Array
    mask: Array  # as a decision's, for the value of a truncated row. All false if it is not known


class Steps(NamedTuple):
    """One behavior's rows at one step. An id in both ended an episode, then began the next."""

    decisions: Decisions
    terminals: Terminals

    @staticmethod
    def empty(spec: BehaviorSpec) -> "Steps":
        seen = tuple(np.zeros((0, *sensor.shape), sensor.dtype) for sensor in spec.observations)
        whole, real = np.zeros(0, np.int64), np.zeros(0, np.float32)
        mask = np.zeros((0, spec.actions.choices), bool)
        return Steps(
            Decisions(whole, seen, real, mask, whole, whole, real),
            Terminals(whole, seen, real, np.zeros(0, bool), whole, whole, real, mask),
        )


class Actions(NamedTuple):
    """One row for each row of the decisions that it answers, in the game's scale."""

    continuous: Array  # float32 [n, continuous], in -1..1
    discrete: Array  # integers [n, branches]

    @staticmethod
    def of(continuous: Array | None, discrete: Array | None, n: int, spec: ActionSpec) -> "Actions":
        """Actions from a graph's outputs, with zeros for the parts that it lacks."""
        return Actions(
            np.zeros((n, spec.continuous), np.float32) if continuous is None else continuous,
            np.zeros((n, len(spec.branches)), np.int32) if discrete is None else discrete,
        )


class HeuristicActions(NamedTuple):
    """The decisions that a player or a script makes in a policy's place."""

    rows: Array  # bool, for each decision
    actions: Actions  # for each of those that are true


def best_allowed(spec: ActionSpec, scores: Array, mask: Array) -> Array:
    """The allowed choice with the highest score, in each branch."""
    scores = np.where(mask, scores, -np.inf)
    discrete = np.zeros((len(mask), len(spec.branches)), np.int32)
    for branch, choices in enumerate(spec.branch_slices):
        discrete[:, branch] = scores[:, choices].argmax(axis=1)
    return discrete


def random_actions(spec: ActionSpec, mask: Array, rng: np.random.Generator) -> Actions:
    """Actions drawn uniformly from the continuous range and from the allowed choices."""
    discrete = best_allowed(spec, rng.random(mask.shape), mask)
    return Actions(rng.uniform(-1, 1, (len(mask), spec.continuous)).astype(np.float32), discrete)


Batch = TypeVar("Batch", Decisions, Terminals, Actions)
Rows = TypeVar("Rows", Decisions, Terminals)


def take(batch: Batch, rows: Array | slice) -> Batch:
    """Some rows of a batch."""
    columns: list[Any] = [
        tuple(sensor[rows] for sensor in column) if isinstance(column, tuple) else column[rows]
        for column in batch
    ]
    return type(batch)(*columns)


def overwrite(actions: Actions, rows: Array, others: Actions) -> None:
    """Put `others` in the place of some rows."""
    actions.continuous[rows], actions.discrete[rows] = others


def concatenate(batches: list[Batch]) -> Batch:
    """The rows of several batches, in order."""
    columns: list[Any] = [
        tuple(np.concatenate(sensor) for sensor in zip(*parts, strict=True))
        if isinstance(parts[0], tuple)
        else np.concatenate(parts)
        for parts in zip(*batches, strict=True)
    ]
    return type(batches[0])(*columns)
