"""Passes of a learner over stored rows. Each pauses between calls, as an `Update` does."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from typing import TypeAlias

import numpy as np

from playsmith.experience.rollout import Rollout
from playsmith.spec import Array, Arrays
from playsmith.trainers.protocols import Layouts, Learner, State

Fitting: TypeAlias = Generator[None, None, tuple[State, dict[str, float]]]
"""Gives the new state, and each metric's mean."""


def deal(rng: np.random.Generator, sequences: Array, size: int, epochs: int) -> Array:
    """Row numbers `[minibatch, row]` for all the epochs, `size` sequences each; -1 is padding.

    Less than half a minibatch is not worth a gradient step, and sits out: other sequences in each
    epoch. The rest are dealt out like cards, so that the minibatches are equally full.
    """
    count, length = max(1, (len(sequences) + size // 2) // size), sequences.shape[1]
    dealt = np.full((epochs, size * count, length), -1, np.int32)
    for epoch in dealt:
        epoch[: len(sequences)] = sequences[rng.permutation(len(sequences))[: len(epoch)]]
    return dealt.reshape(-1, size, count, length).swapaxes(1, 2).reshape(-1, size * length)


def gather(columns: Arrays, names: Iterable[str], rows: Array) -> Arrays:
    batch = {name: columns[name].take(rows, 0) for name in names}
    if "valid" in batch:
        batch["valid"][rows < 0] = 0
    return batch


def fit(
    learner: Learner,
    layouts: Layouts,
    state: State,
    shared: Arrays,
    plan: Array,
    build: Callable[[Array], Arrays],
) -> Fitting:
    """One gradient step for each line of `plan`. `build` turns some lines into minibatches."""
    totals: Counter[str] = Counter()
    per_call = layouts.minibatches_in(learner.rows_per_call)
    for start in range(0, len(plan), per_call):
        state, sums = learner.update(state, build(plan[start : start + per_call]), shared)
        totals.update(sums)
        yield
    return state, {name: total / len(plan) for name, total in totals.items()}


def evaluate_in_order(
    learner: Learner, layouts: Layouts, state: State, shared: Arrays, rollout: Rollout, memory: str
) -> Generator[None, None, Arrays]:
    """The learner's outputs for every row.

    The column `memory` must hold what each trajectory starts with, and gets the rest filled in.
    """
    columns, length = rollout.columns, layouts.sequence_rows
    held, sequences = columns[memory], rollout.sequences(length)
    outputs: Arrays = {}
    turn = rollout.position[sequences[:, 0]] * bool(held.size)
    per_call = max(1, learner.rows_per_call // length)
    for now in np.unique(turn):
        ready = sequences[turn == now]
        for start in range(0, len(ready), per_call):
            rows = ready[start : start + per_call].ravel()
            result = learner.evaluate(state, gather(columns, layouts.evaluated, rows), shared)
            real, after = rows >= 0, result.pop(f"next_{memory}", held)
            if held.size:
                goes_on = real & rollout.has_next[rows]
                held[rows[goes_on] + 1] = after[goes_on]
            for name, values in result.items():
                if name not in outputs:
                    outputs[name] = np.zeros((len(rollout), *values.shape[1:]), values.dtype)
                outputs[name][rows[real]] = values[real]
            yield
    return outputs
