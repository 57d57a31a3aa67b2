"""Encodes any mix of sensors (vectors, images and entity lists) as features."""

import math
from collections.abc import Mapping
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.networks.attention import ENTITY_WIDTH, EntityEncoder
from playsmith.networks.images import ImageEncoder
from playsmith.settings.behavior import NetworkSettings
from playsmith.spec import BehaviorSpec

NORMALIZED_LIMIT = 5.0


def as_floats(observation: Array) -> Array:
    return observation * np.float32(1 / 255) if observation.dtype == np.uint8 else observation


class SensorEncoders(eqx.Module):
    """Encodes each sensor: vectors and images in their order, and then entity lists."""

    images: dict[str, ImageEncoder]
    entities: dict[str, EntityEncoder]
    widths: tuple[tuple[str, int], ...] = eqx.field(static=True)
    normalize: bool = eqx.field(static=True)

    @classmethod
    def create(
        cls, rng: np.random.Generator, spec: BehaviorSpec, settings: NetworkSettings
    ) -> Self:
        shapes = {key: shape for key, shape in spec.observation_shapes.items() if math.prod(shape)}
        units, kind = settings.hidden_units, settings.vis_encode_type
        widths = {key: s[0] if len(s) == 1 else units for key, s in shapes.items() if len(s) != 2}
        images = {k: ImageEncoder.create(rng, s, kind, units) for k, s in shapes.items() if s[2:]}
        entities = {
            key: EntityEncoder.create(rng, shape[1], sum(widths.values()))
            for key, shape in shapes.items()
            if len(shape) == 2
        }
        widths |= dict.fromkeys(entities, ENTITY_WIDTH)
        return cls(images, entities, tuple(widths.items()), settings.normalize)

    @property
    def width(self) -> int:
        return sum(width for _, width in self.widths)

    def __call__(
        self, inputs: Mapping[str, Array], acting: bool = False
    ) -> dict[str, Float[Array, "row _"]]:
        """Each sensor's features."""
        parts = {}
        for key, _ in self.widths:
            if key in self.images:
                parts[key] = self.images[key](as_floats(inputs[key]), acting)
            elif key not in self.entities:
                parts[key] = self._vector(inputs, key)
        plain = list(parts.values())
        for key, _ in self.widths[len(plain) :]:
            nothing = jnp.zeros((inputs[key].shape[0], 0))
            parts[key] = self.entities[key](inputs[key], jnp.concatenate([nothing, *plain], axis=1))
        return parts

    def _vector(self, inputs: Mapping[str, Array], key: str) -> Array:
        if not self.normalize:
            return inputs[key]
        scaled = (inputs[key] - inputs[f"{key}.mean"][None]) * inputs[f"{key}.scale"][None]
        return jax.lax.clamp(-NORMALIZED_LIMIT, scaled, NORMALIZED_LIMIT)
