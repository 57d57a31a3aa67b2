"""Cuts stored rows into minibatches, and runs a learner over them with pauses between calls."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable

import numpy as np

from playsmith.experience.layouts import Layouts
from playsmith.experience.rollout import Rollout
from playsmith.spec import Array, Arrays
from playsmith.trainers.learner import Fitting, Learner, State


def cut_sequences(rollout: Rollout, length: int) -> Array:
    """Row numbers `[sequence, length]` that cover each trajectory in turn; -1 is padding."""
    offset = rollout.position % length
    rows = np.full((np.count_nonzero(offset == 0), length), -1, np.int32)
    rows[np.cumsum(offset == 0) - 1, offset] = np.arange(len(rollout))
    return rows


def transition_sequences(rollout: Rollout, length: int) -> Array:
    """As `cut_sequences`, with only the rows whose outcome is known."""
    rows = cut_sequences(rollout, length)
    rows[~rollout.has_next[rows]] = -1
    kept: Array = rows[rows[:, 0] >= 0]
    return kept


def plan_minibatches(rng: np.random.Generator, sequences: Array, size: int, epochs: int) -> Array:
    """Row numbers `[minibatch, row]` for all the epochs, `size` sequences each; -1 is padding.

    Less than half a minibatch is not worth a gradient step, and is left out: other sequences in
    each epoch. The rest are spread evenly, so that the minibatches are equally full.
    """
    count, length = max(1, (len(sequences) + size // 2) // size), sequences.shape[1]
    dealt = np.full((epochs, size * count, length), -1, np.int32)
    for epoch in dealt:
        epoch[: len(sequences)] = sequences[rng.permutation(len(sequences))[: len(epoch)]]
    return dealt.reshape(-1, size, count, length).swapaxes(1, 2).reshape(-1, size * length)


def gather(columns: Arrays, names: Iterable[str], rows: Array) -> Arrays:
    """Copies of some columns at `rows`. Padding rows are not `valid`."""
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
    held, sequences = columns[memory], cut_sequences(rollout, length)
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
