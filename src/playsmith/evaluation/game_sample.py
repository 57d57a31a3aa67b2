"""Samples a training run's steps, for the observed.json that its diagnosis reads."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from playsmith.results.sensor_ranges import BehaviorRanges
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps

_FIRST_STEPS = 100  # which are all sampled
_PERIOD = 37  # steps between later samples; a prime keeps out of step with the game


class GameSample:
    """The ranges of observations, rewards and actions, from too few steps to slow a run."""

    def __init__(self) -> None:
        self._ranges: dict[str, BehaviorRanges] = defaultdict(BehaviorRanges)
        self._at_limits: dict[str, Array] = {}  # a running share, for each continuous action
        self._count = 0

    def include(self, steps: Mapping[str, Steps], actions: Mapping[str, Actions]) -> None:
        self._count += 1
        if self._count > _FIRST_STEPS and self._count % _PERIOD:
            return
        for name, (decisions, terminals) in steps.items():
            ranges = self._ranges[name]
            for index, values in enumerate(decisions.observations):
                if values.ndim == 2:
                    ranges.sensors[index].include(np.nan_to_num(values))
            # The reward of an episode's first decision is always 0, so zeros are left out.
            earned = np.concatenate([x.reward + x.group_reward for x in (decisions, terminals)])
            ranges.reward.include(np.nan_to_num(earned[earned != 0]))
            if len(decisions.agent):
                share = (np.abs(actions[name].continuous) > 0.98).mean(axis=0)
                before = self._at_limits.get(name, share)
                self._at_limits[name] = before + 0.02 * (share - before)

    def report(self, behaviors: Mapping[str, tuple[BehaviorSpec, bool]]) -> dict[str, Any]:
        """The content of observed.json, given each behavior's spec and `normalize` setting."""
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
