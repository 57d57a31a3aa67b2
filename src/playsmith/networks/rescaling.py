"""Changes a layer that reads sensors, so that it gives the same under another normaliser."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from playsmith.experience.normalizer import VARIANCE_FLOOR
from playsmith.networks.additions import Additions
from playsmith.networks.encoders import NORMALIZED_LIMIT
from playsmith.networks.growth import take

_MOST_FACTOR = 10.0  # a value that never varied before has weights that mean nothing


class Scaling(NamedTuple):
    """A network takes a sensor as `(observation - mean) * scale`."""

    mean: Any
    scale: Any

    @staticmethod
    def of(mean: Any, variance: Any) -> "Scaling":
        return Scaling(mean, 1 / jnp.sqrt(variance + VARIANCE_FLOOR))


class Rescaling(NamedTuple):
    """Two normalisers, by the sensors' old keys and new keys. A sensor that one lacks is raw."""

    additions: Additions
    before: Mapping[str, Scaling]
    after: Mapping[str, Scaling]

    def layer(self, weight: Any, bias: Any, rows: Mapping[str, tuple[int, int]]) -> tuple[Any, Any]:
        """An old layer's weight and bias. `rows` has the start and end of each sensor's rows."""
        factor, shift = jnp.ones(len(weight)), jnp.zeros(len(weight))
        for key, was in self.additions.sensors.items():
            if was in rows and (was in self.before or key in self.after):
                more, moved = self._sensor(key, was)
                places = np.full(len(weight), -1)
                places[slice(*rows[was])] = np.arange(len(more))
                factor, shift = factor + take(more - 1, places), shift + take(moved, places)
        return weight * factor.reshape(-1, 1), bias + shift @ weight

    def _sensor(self, key: str, was: str) -> tuple[Any, Any]:
        """For each old value: as it was taken = as it is taken now * factor + shift."""
        kept = np.flatnonzero(self.additions.values(key) >= 0)
        raw = Scaling(np.zeros(len(kept), np.float32), np.ones(len(kept), np.float32))
        now = Scaling(*(take(each, kept) for each in self.after[key])) if key in self.after else raw
        then = self.before.get(was, raw)
        factor, shift = then.scale / now.scale, (now.mean - then.mean) * then.scale
        if then is raw:
            return factor, shift
        limit = NORMALIZED_LIMIT
        return jnp.minimum(factor, _MOST_FACTOR), jnp.minimum(jnp.maximum(shift, -limit), limit)
