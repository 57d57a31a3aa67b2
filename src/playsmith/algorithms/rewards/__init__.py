"""Reward signals that are learned. The host's half is `playsmith.trainers.rewards`."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from playsmith.algorithms.base import Named, fill_leaves, name_leaves
from playsmith.algorithms.optimizer import adam_init, adam_step
from playsmith.algorithms.rewards.curiosity import Curiosity
from playsmith.algorithms.rewards.gail import Discriminator
from playsmith.algorithms.rewards.rnd import Distillation
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.protocols import Layouts


class RewardModel(Protocol):
    def reward(self, inputs: Named) -> Float[Array, " row"]:
        """Before `strength`."""

    def loss(self, inputs: Named) -> tuple[Float[Array, ""], dict[str, Array]]: ...

    def after_step(self, metrics: Named) -> Any:
        """The model with whatever changes by a rule of its own, and not by the gradient."""


class RewardState(NamedTuple):
    model: RewardModel
    adam: optax.ScaleByAdamState


_MODELS: dict[str, Callable[[np.random.Generator, BehaviorSpec, Any], RewardModel]] = {
    "curiosity": Curiosity.create,
    "gail": Discriminator.create,
    "rnd": Distillation.create,
}


class RewardModels:
    """All of a behavior's learned signals. Each has an optimiser and a rate of its own."""

    def __init__(
        self, spec: BehaviorSpec, settings: TrainerSettings[Any], layouts: Layouts
    ) -> None:
        self.layouts = layouts
        self.spec = spec
        self._signals = settings.reward_signals.learned
        self.template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        """An untrained model's opinion is noise, so it pays nothing before its first update."""
        return {
            name: model.reward(inputs) * (adam.count > 0)
            for name, (model, adam) in fill_leaves(self.template, state).items()
        }

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        new, metrics = {}, dict[str, Array]()
        for name, (model, adam) in fill_leaves(self.template, state).items():
            gradient, own = jax.grad(lambda each: each.loss(inputs), has_aux=True)(model)
            rate = jnp.float32(self._signals[name].learning_rate)
            model, adam, _ = adam_step(model, gradient, adam, learning_rate=rate, max_norm=None)
            new[name] = RewardState(model.after_step(own), adam)
            metrics |= own
        return name_leaves(new), metrics

    def _create(self, rng: np.random.Generator) -> dict[str, RewardState]:
        models = {name: _MODELS[name](rng, self.spec, each) for name, each in self._signals.items()}
        return {name: RewardState(model, adam_init(model)) for name, model in models.items()}
