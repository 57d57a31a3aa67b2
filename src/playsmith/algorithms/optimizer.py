"""How weights move: Adam, with its rate as an argument and float32 state, and target networks."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from playsmith.networks.layers import constant

Model = TypeVar("Model")


def adam_init(model: Any) -> optax.ScaleByAdamState:
    zeros = jax.tree.map(lambda leaf: constant(np.zeros(leaf.shape)), model)
    # A float32 count stops at 2**24, long after the bias correction that it feeds has reached 1.
    return optax.ScaleByAdamState(count=constant(np.zeros(())), mu=zeros, nu=zeros)


def adam_step(
    model: Model,
    gradient: Model,
    moments: optax.ScaleByAdamState,
    *,
    learning_rate: Float[Array, ""],
    max_norm: float | None,
) -> tuple[Model, optax.ScaleByAdamState, Float[Array, ""]]:
    """The new model, the new moments, and the gradient's norm before any clipping."""
    norm = jnp.sqrt(sum((leaf * leaf).sum() for leaf in jax.tree.leaves(gradient)))
    if max_norm is not None:
        shrink = max_norm / jnp.maximum(norm, max_norm)
        gradient = jax.tree.map(lambda leaf: leaf * shrink, gradient)
    direction, moments = optax.scale_by_adam().update(gradient, moments)
    model = jax.tree.map(lambda weight, step: weight - learning_rate * step, model, direction)
    return model, moments, norm


def follow(target: Model, model: Model, tau: float) -> Model:
    """Move a target network the share `tau` of the way to its model."""
    moved: Model = jax.tree.map(lambda old, new: old + tau * (new - old), target, model)
    return moved
