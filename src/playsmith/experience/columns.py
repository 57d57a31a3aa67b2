"""The typed columns that experience is kept in.

A row is a moment in one agent's episode: what it saw, the reward that came with that, and what it
then did. An episode's last row has no action. A transition is two rows in succession, so each
observation is stored once.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from playsmith.spec import Arrays, BehaviorSpec


class Column(NamedTuple):
    shape: tuple[int, ...]  # of one row
    dtype: type[np.generic] = np.float32


Layout: TypeAlias = dict[str, Column]


def policy_inputs(spec: BehaviorSpec, memory_size: int) -> Layout:
    """What a policy decides from."""
    return {
        **{key: Column(sensor.shape, sensor.dtype) for key, sensor in spec.sensors.items()},
        "action_masks": Column((spec.actions.choices,)),  # 1 where allowed, 0 where not
        "memory": Column((memory_size,)),
    }


def game_action(spec: BehaviorSpec) -> Layout:
    """An action as the game got it."""
    return {
        "continuous": Column((spec.actions.continuous,)),
        "discrete": Column((len(spec.actions.branches),), np.int32),
    }


def policy_noise(spec: BehaviorSpec) -> Layout:
    """The randomness of one decision: standard normal values, and uniform ones in 0..1."""
    return {
        "normal_noise": Column((spec.actions.continuous,)),
        "uniform_noise": Column((spec.actions.choices,)),
        "branch_noise": Column((len(spec.actions.branches),)),
    }


def draw_noise(rng: np.random.Generator, layout: Layout, *rows: int) -> Arrays:
    """Values for noise columns: standard normal where the name says so, and otherwise uniform."""
    return {
        name: (rng.standard_normal if "normal" in name else rng.random)(
            (*rows, *column.shape), np.float32
        )
        for name, column in layout.items()
    }


BOOKKEEPING: Layout = {
    "episode": Column((), np.int64),
    "step": Column((), np.int64),
    "reward": Column(()),  # earned by the action of the row before
    "terminated": Column((), np.bool_),  # nothing follows, so this row is worth zero
}


def row_bytes(layout: Layout) -> int:
    return sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in layout.values())


def allocate(layout: Layout, rows: int) -> Arrays:
    return {name: np.zeros((rows, *column.shape), column.dtype) for name, column in layout.items()}
