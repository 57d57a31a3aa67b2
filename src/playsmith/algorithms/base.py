"""What every algorithm offers, and the naming that lets its state cross into files and graphs."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from playsmith.networks.actions import GameAction
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.protocols import Layouts

Named: TypeAlias = Mapping[str, Array]
Tree = TypeVar("Tree")

NoiseSource: TypeAlias = Callable[[Array], Array]
"""Gives noise in the shape of its argument."""


class Functions(Protocol):
    """Pure functions of a named state and named inputs. XLA compiles them; `export` lowers them.

    Noise, normaliser statistics and scheduled values all arrive among the inputs.
    """

    @property
    def layouts(self) -> Layouts: ...

    @property
    def template(self) -> Any:
        """A tree with the structure of its state."""

    def init(self, rng: np.random.Generator) -> dict[str, Array]: ...

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]: ...

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        """One gradient step: the new state, and scalar metrics."""


class Algorithm(Functions, Protocol):
    """Functions that also act."""

    @property
    def spec(self) -> BehaviorSpec: ...

    @property
    def settings(self) -> TrainerSettings[Any]: ...

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        """`continuous`, `discrete`, `next_memory`, and whatever else is to be stored."""

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        """For an exported policy: its usual action, its greedy action and its next memory."""


def valid_mean(values: Float[Array, "*rows"], valid: Bool[Array, "*rows"]) -> Float[Array, ""]:
    count = valid.astype(values.dtype).sum()
    return jnp.where(valid, values, 0.0).sum() / jnp.maximum(count, 1.0)


def name_leaves(tree: Any) -> dict[str, Array]:
    """A tree's arrays under names such as `model.actor.body.layers.0.weight`."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}


def fill_leaves(template: Tree, named: Named) -> Tree:
    """The inverse of `name_leaves`."""
    filled: Tree = jax.tree.map_with_path(
        lambda path, leaf: named[_name(path)] if leaf.size else leaf, template
    )
    return filled


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
