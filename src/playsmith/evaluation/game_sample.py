"""Samples a training run's steps, for the observed.json that its diagnosis reads."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from playsmith.results.sensor_ranges import BehaviorRanges
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps

_FIRST_STEPS = 100  # which are all sampled
_BATCH = 32  # samples that are worked on together, which costs far less than each alone
_LARGE_BYTES = 2**16  # of a sample that is not kept for a batch
_PERIOD = 37  # steps between later samples; a prime keeps out of step with the game


class GameSample:
    """The ranges of observations, rewards and actions, from too few steps to slow a run."""

    def __init__(self) -> None:
        self._ranges: dict[str, BehaviorRanges] = defaultdict(BehaviorRanges)
        self._at_limits: dict[str, Array] = {}  # a running share, for each continuous action
        self._count = 0
        self._waiting: dict[str, list[tuple[Steps, Array]]] = defaultdict(list)

    def count_step(self) -> bool:
        """Whether this step of the game is one to `include`."""
        self._count += 1
        return self._count <= _FIRST_STEPS or not self._count % _PERIOD

    def include(self, steps: Mapping[str, Steps], actions: Mapping[str, Actions]) -> None:
        for name, each in steps.items():
            self._waiting[name].append((each, np.abs(actions[name].continuous)))
            size = sum(values.nbytes for values in each.decisions.observations)
            if size > _LARGE_BYTES or len(self._waiting[name]) >= _BATCH:
                self._take_in(name)

    def report(self, behaviors: Mapping[str, tuple[BehaviorSpec, bool]]) -> dict[str, Any]:
        """The content of observed.json, given each behavior's spec and `normalize` setting."""
        for name in list(self._waiting):
            self._take_in(name)
        return {
            name: {
                "actions": spec.to_json()["actions"],
                "reward": self._ranges[name].reward.to_json(),
                "at_limits": self._at_limits[name].tolist(),
                "sensor_warnings": self._ranges[name].vector_warnings(spec, normalize),
            }
            for name, (spec, normalize) in behaviors.items()
            if name in self._at_limits and self._count >= _FIRST_STEPS
        }

    def _take_in(self, name: str) -> None:
        samples, sizes = zip(*self._waiting.pop(name), strict=True)
        ranges = self._ranges[name]
        for index, parts in enumerate(
            zip(*(x.decisions.observations for x in samples), strict=True)
        ):
            if parts[0].ndim == 2:
                ranges.sensors[index].include(np.nan_to_num(np.concatenate(parts)))
        # The reward of an episode's first decision is always 0, so zeros are left out.
        earned = np.concatenate([x.reward + x.group_reward for each in samples for x in each])
        ranges.reward.include(np.nan_to_num(earned[earned != 0]))
        if decided := [each for each in sizes if len(each)]:
            share = (np.concatenate(decided) > 0.98).mean(axis=0)
            before = self._at_limits.get(name, share)
            self._at_limits[name] = share + 0.98 ** len(decided) * (before - share)
