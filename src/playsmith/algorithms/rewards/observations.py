"""How the reward models read observations: an encoder without memory, and other rows' inputs."""

from dataclasses import replace

import numpy as np

from playsmith.algorithms.base import Named
from playsmith.networks.body import Body
from playsmith.settings.behavior import RewardSignal
from playsmith.spec import BehaviorSpec


def encoder(
    rng: np.random.Generator, spec: BehaviorSpec, signal: RewardSignal, layers: int | None = None
) -> Body:
    settings = replace(signal.network_settings, memory=None, goal_conditioning_type="none")
    return Body.create(rng, spec, settings, layers=layers)


def with_prefix(inputs: Named, prefix: str) -> Named:
    """The inputs, with each one that has `prefix` in the place of its namesake."""
    swapped = {
        name.removeprefix(prefix): x for name, x in inputs.items() if name.startswith(prefix)
    }
    return {**inputs, **swapped}
