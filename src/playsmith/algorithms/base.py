"""What all algorithms share: a state of named arrays, and the gradient step that updates it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from playsmith.experience.layouts import Layouts
from playsmith.networks.actions import ActionDistribution, GameAction, RawAction
from playsmith.networks.layers import constant
from playsmith.settings.behavior import NetworkSettings
from playsmith.settings.hyperparameters import Hyperparameters
from playsmith.spec import BehaviorSpec

Named: TypeAlias = Mapping[str, Array]
Loss: TypeAlias = tuple[Float[Array, ""], dict[str, Array]]
"""The number to make smaller, and scalar metrics."""
NoiseSource: TypeAlias = Callable[[Array], Array]
"""Gives noise in the shape of its argument."""
Model = TypeVar("Model")
Hyper = TypeVar("Hyper", bound=Hyperparameters)


class Functions(Protocol):
    """Pure functions of a named state and named inputs. XLA compiles them; `export` lowers them.

    Noise, normaliser statistics and scheduled values all arrive among the inputs.
    """

    layouts: Layouts

    @property
    def template(self) -> Any:
        """A tree with the structure of its state."""

    def init(self, rng: np.random.Generator) -> dict[str, Array]: ...

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]: ...

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]: ...


@dataclass(eq=False)
class Trainable(ABC, Generic[Model, Hyper]):
    """`Functions` for one model that Adam trains. A subclass gives the model and its loss."""

    spec: BehaviorSpec
    layouts: Layouts
    network: NetworkSettings
    hyper: Hyper
    signals: tuple[str, ...]  # the reward signals, in the order of their columns

    # The names of the model and of Adam's moments in the state, and of the gradient's norm.
    model_name, adam_name, norm_metric = "model", "adam", "gradient_norm"

    @abstractmethod
    def create(self, rng: np.random.Generator) -> Model:
        """A model with fresh weights."""

    @abstractmethod
    def loss(self, model: Model, target: Any, inputs: Named) -> Loss:
        """The loss on one minibatch. `target` is the target network, or None."""

    def target_part(self, model: Model) -> Any:
        """The part of the model that a target network follows at the rate `tau`, if any."""
        return None

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        """Outputs for stored rows, for the schedules that ask for them before an update."""
        return {}

    @cached_property
    def template(self) -> dict[str, Any]:
        return self.first_state(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self.first_state(rng))

    def model(self, state: Named) -> Model:
        """The model with the weights of `state`."""
        model: Model = fill_leaves(self.template, state)[self.model_name]
        return model

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        """One gradient step: the new state, and scalar metrics."""
        parts, hyper = fill_leaves(self.template, state), vars(self.hyper)
        model, target, adam = parts[self.model_name], parts["target"], parts[self.adam_name]
        gradient, metrics = jax.grad(self.loss, has_aux=True)(model, target, inputs)
        rate, max_norm = inputs["learning_rate"], self.hyper.max_grad_norm
        model, adam, norm = adam_step(model, gradient, adam, rate, max_norm)
        target = jax.tree.map(
            lambda old, new: old + hyper["tau"] * (new - old), target, self.target_part(model)
        )
        new = name_leaves({self.model_name: model, "target": target, self.adam_name: adam})
        return new, metrics | ({self.norm_metric: norm} if self.norm_metric else {})

    def first_state(self, rng: np.random.Generator) -> dict[str, Any]:
        """The state as a tree, with fresh weights."""
        model = self.create(rng)
        target, adam = self.target_part(model), adam_init(model)
        return {self.model_name: model, "target": target, self.adam_name: adam}


class Algorithm(Trainable[Model, Hyper]):
    """A trainable model that also acts. Unless overridden, it samples from `model.actor`."""

    squashed = False
    """Whether tanh brings its continuous actions into -1..1. Otherwise they are clipped."""

    def halves(self) -> Sequence[Trainable[Any, Any]]:
        """Two parts whose updates together are this one's, and need nothing of each other.

        The second does the evaluating. Empty if the update cannot be split.
        """
        return ()

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        """`continuous`, `discrete`, `next_memory`, and whatever else is to be stored."""
        policy, memory = self.policy(state, inputs)
        action = self.sample(policy, inputs)
        outputs = {**policy.in_game_scale(action)._asdict(), "next_memory": memory}
        if "log_prob" in self.layouts.stored:
            outputs |= {"raw_continuous": action.continuous, "log_prob": policy.log_prob(action)}
        return outputs

    def play(
        self, state: Named, inputs: Named, normal: NoiseSource, uniform: NoiseSource
    ) -> tuple[GameAction, GameAction, Array]:
        """For an exported policy: its usual action, its greedy action and its next memory."""
        policy, memory = self.policy(state, inputs)
        usual = policy.in_game_scale(policy.sample(normal(policy.mean), uniform(policy.logits)))
        return usual, policy.in_game_scale(policy.greedy()), memory

    def policy(self, state: Named, inputs: Named) -> tuple[ActionDistribution, Array]:
        """The distribution of each row's action, and the actor's next memory."""
        model: Any = self.model(state)
        policy, memory = model.actor(inputs, inputs["memory"], acting=True)
        return policy, memory

    def scores(self, state: Named, inputs: Named) -> Float[Array, "row choice"]:
        """Masked numbers that rank the choices of each branch, from worst to best."""
        return self.policy(state, inputs)[0].logits

    def sample(self, policy: ActionDistribution, inputs: Named) -> RawAction:
        return policy.sample(inputs["normal_noise"], inputs["uniform_noise"], inputs["exploration"])


def adam_init(model: Any) -> optax.ScaleByAdamState:
    zeros = jax.tree.map(lambda leaf: constant(np.zeros(leaf.shape)), model)
    # A float32 count stops at 2**24, long after the bias correction that it feeds has reached 1.
    return optax.ScaleByAdamState(count=constant(np.zeros(())), mu=zeros, nu=zeros)


def adam_step(
    model: Model,
    gradient: Model,
    moments: optax.ScaleByAdamState,
    learning_rate: Float[Array, ""],
    max_norm: float | None,
    epsilon: float = 1e-8,
) -> tuple[Model, optax.ScaleByAdamState, Float[Array, ""]]:
    """The new model, the new moments, and the gradient's norm before any clipping."""
    norm = jnp.sqrt(sum((leaf * leaf).sum() for leaf in jax.tree.leaves(gradient)))
    if max_norm is not None:
        shrink = max_norm / jnp.maximum(norm, max_norm)
        gradient = jax.tree.map(lambda leaf: leaf * shrink, gradient)
    direction, moments = optax.scale_by_adam(eps=epsilon).update(gradient, moments)
    model = jax.tree.map(lambda weight, step: weight - learning_rate * step, model, direction)
    return model, moments, norm


def valid_mean(values: Float[Array, "*rows"], valid: Bool[Array, "*rows"]) -> Float[Array, ""]:
    count = valid.astype(values.dtype).sum()
    return jnp.where(valid, values, 0.0).sum() / jnp.maximum(count, 1.0)


def name_leaves(tree: Any) -> dict[str, Array]:
    """A tree's arrays under names such as `model.actor.body.layers.0.weight`."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}


def fill_leaves(template: Model, named: Named) -> Model:
    """The inverse of `name_leaves`."""
    filled: Model = jax.tree.map_with_path(
        lambda path, leaf: named[_name(path)] if leaf.size else leaf, template
    )
    return filled


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
