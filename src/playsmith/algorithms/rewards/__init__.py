"""The models of learned reward signals. `playsmith.trainers.learned_rewards` feeds them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from playsmith.algorithms.base import Loss, Named, adam_init, adam_step, fill_leaves, name_leaves
from playsmith.algorithms.rewards.curiosity import Curiosity
from playsmith.algorithms.rewards.gail import Discriminator
from playsmith.algorithms.rewards.rnd import RND
from playsmith.experience.layouts import Layouts
from playsmith.settings.behavior import LearnedSignal
from playsmith.spec import BehaviorSpec


class RewardModel(Protocol):
    def reward(self, inputs: Named) -> Float[Array, " row"]:
        """Each row's reward, before the signal's `strength`."""

    def loss(self, inputs: Named) -> Loss: ...

    def after_step(self, metrics: Named) -> Any:
        """The model with whatever changes by a rule of its own, and not by the gradient."""


class RewardState(NamedTuple):
    model: RewardModel
    adam: optax.ScaleByAdamState


_MODELS: dict[str, Callable[[np.random.Generator, BehaviorSpec, Any], RewardModel]] = {
    "curiosity": Curiosity.create,
    "gail": Discriminator.create,
    "rnd": RND.create,
}


class RewardModels:
    """`Functions` for all of a behavior's learned signals, each with an optimiser of its own."""

    def __init__(
        self, spec: BehaviorSpec, layouts: Layouts, signals: dict[str, LearnedSignal]
    ) -> None:
        self.layouts = layouts
        self.spec = spec
        self._signals = signals
        self.template = self._create(np.random.default_rng(0))

    def init(self, rng: np.random.Generator) -> dict[str, Array]:
        return name_leaves(self._create(rng))

    def evaluate(self, state: Named, inputs: Named) -> dict[str, Array]:
        """Each signal's rewards: 0 until its model's first update, since they would be noise."""
        return {
            name: model.reward(inputs) * (adam.count > 0)
            for name, (model, adam) in fill_leaves(self.template, state).items()
        }

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        new, metrics = {}, dict[str, Array]()
        for name, (model, adam) in fill_leaves(self.template, state).items():
            gradient, own = jax.grad(lambda each: each.loss(inputs), has_aux=True)(model)
            rate = jnp.float32(self._signals[name].learning_rate)
            model, adam, _ = adam_step(model, gradient, adam, rate, None)
            new[name] = RewardState(model.after_step(own), adam)
            metrics |= own
        return name_leaves(new), metrics

    def _create(self, rng: np.random.Generator) -> dict[str, RewardState]:
        models = {name: _MODELS[name](rng, self.spec, each) for name, each in self._signals.items()}
        return {name: RewardState(model, adam_init(model)) for name, model in models.items()}
