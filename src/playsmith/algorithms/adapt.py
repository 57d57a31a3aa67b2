"""Fast adaptation in a game: a small residual over a frozen actor, learned from replay.

The residual adds to the shipped policy's logits and means (Silver et al. 2018, arXiv:1812.06298)
and starts at zero. Choices are fitted to the shipped ones reweighted by the critic, as in MPO
(Abdolmaleki et al. 2018, arXiv:1806.06920, eq. 8), so a confident actor can still be turned round.
Continuous actions follow the critic's gradient. On anchors, which are states stored as the bundle
was made, the residual is held at zero. docs/adapting.md explains the parts.
"""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Float

from playsmith.algorithms.base import (
    Algorithm,
    Loss,
    Named,
    adam_init,
    adam_step,
    fill_leaves,
    name_leaves,
)
from playsmith.algorithms.shipped import Proposal, ShippedPolicy
from playsmith.networks.actions import (
    RAW_LIMIT,
    ActionDistribution,
    RawAction,
    apply_mask,
    best_choices,
    branch_sums,
    one_hots,
    split_branches,
)
from playsmith.networks.layers import Dense, constant, dense_layers
from playsmith.settings.hyperparameters import AdaptSettings
from playsmith.spec import ActionSpec

ANCHOR_ROWS = 32  # in one update
TEMPERATURE = 0.02  # of the reweighting, in units of the critic's error
CONTINUOUS_GAIN = 1.0
CONTINUOUS_PULL = 0.02
ACTOR_RATE = 1.0
MARGIN = 0.0
CAUTION, CAUTION_UPDATES = 10.0, 200
LEAST_EXPLORATION = 0.15
EXPLORATION_DECAY = 1 / 750
CHOICE_EXPLORATION, CONTINUOUS_EXPLORATION = 0.3, 0.4
MOMENT_RATE, USUAL_RATE = 0.01, 1 / 1000
CAP_RATE, MOST_CAP_WEIGHT = 0.5, 100.0
_TINY = 1e-12


class Perceptron(eqx.Module):
    """Two hidden layers with LayerNorm, which keeps outputs sane on inputs unlike any before."""

    layers: tuple[Dense, ...]
    head: Dense

    @classmethod
    def create(cls, rng: np.random.Generator, inputs: int, units: int, outputs: int) -> Self:
        """Its outputs start at zero."""
        return cls(dense_layers(rng, inputs, units, 2), Dense.normal(rng, units, outputs, gain=0))

    def __call__(self, x: Float[Array, "row inputs"]) -> Float[Array, "row outputs"]:
        for layer in self.layers:
            x = layer(x)
            x = jax.nn.swish(x / jnp.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-2))
        return self.head(x)


class ResidualActorCritic(eqx.Module):
    residual: Perceptron  # gives a shift of each mean, of each log sigma and of each logit
    critic: Perceptron  # gives a value, and each choice's advantage over that


class Progress(NamedTuple):
    """The scalars that an update keeps beside the weights. Values are in the reward's units."""

    updates: Array
    age: Array  # updates since the bundle was made
    value_mean: Array  # of the critic's targets. It works in units of their spread
    value_variance: Array
    error_variance: Array  # of the critic
    usual_value: Array  # a slow average of `value_mean`
    exploration: Array  # from 0 to 1: how much of its exploration is in use
    cap_weight: Array  # the Lagrange multiplier of `max_drift`


class Anchors(NamedTuple):
    """Shipped states, in blocks of `ANCHOR_ROWS`, with the shipped policy's masked logits."""

    features: Float[Array, "block values"]
    logits: Float[Array, "block values"]


class Adapt(Algorithm[ResidualActorCritic, AdaptSettings]):
    def create(self, rng: np.random.Generator) -> ResidualActorCritic:
        actions, units = self.spec.actions, self.hyper.residual_units
        width = self._create_base(rng).width
        return ResidualActorCritic(
            Perceptron.create(rng, width, units, 2 * actions.continuous + actions.choices),
            Perceptron.create(rng, width + actions.continuous, units, 1 + actions.choices),
        )

    def first_state(self, rng: np.random.Generator) -> dict[str, Any]:
        model, base = self.create(rng), self._create_base(rng)
        blocks = self.hyper.anchor_states // ANCHOR_ROWS
        sizes = base.width, self.spec.actions.choices
        progress = 0, 0, 0, 0, 0, 0, 1, 0
        return {
            "base": base,
            "model": model,
            "target": model.critic,
            "adam": adam_init(model.critic),
            "residual_adam": adam_init(model.residual),
            "progress": Progress(*(constant(np.array(each)) for each in progress)),
            "anchors": Anchors(*(constant(np.zeros((blocks, ANCHOR_ROWS * n))) for n in sizes)),
        }

    def policy(self, state: Named, inputs: Named) -> tuple[ActionDistribution, Array]:
        parts = fill_leaves(self.template, state)
        proposal, memory = parts["base"](inputs)
        shifts = parts["model"].residual(proposal.features)
        return self._shifted(proposal, shifts, inputs["action_masks"]), memory

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        return super().act(state, {**inputs, **state})

    def sample(self, policy: ActionDistribution, inputs: Named) -> RawAction:
        """The policy's sample, with more noise the more of its exploration is in use."""
        actions, own = self.spec.actions, super().sample(policy, inputs)
        amount = inputs["exploration"] * self.hyper.explore * inputs["progress.exploration"]
        noise = RAW_LIMIT * CONTINUOUS_EXPLORATION * amount * inputs["normal_noise"]
        drawn = best_choices(actions, inputs["uniform_noise"] + 2 * (policy.logits > -1e7))
        explores = inputs["branch_noise"] < CHOICE_EXPLORATION * amount
        return RawAction(own.continuous + noise, jnp.where(explores, drawn, own.discrete))

    def anchors(self, state: Named, rows: Named) -> dict[str, Array]:
        """The arrays of the state that make these rows its anchors."""
        parts = fill_leaves(self.template, state)
        proposal, _ = parts["base"](rows)
        values = proposal.features, apply_mask(proposal.logits, rows["action_masks"])
        shaped = (new.reshape(old.shape) for new, old in zip(values, parts["anchors"], strict=True))
        return name_leaves({"anchors": Anchors(*shaped)})

    def update(self, state: Named, inputs: Named) -> tuple[dict[str, Array], dict[str, Array]]:
        parts, hyper = fill_leaves(self.template, state), self.hyper
        model, progress, rate = parts["model"], parts["progress"], inputs["learning_rate"]
        gradient, metrics = jax.grad(self.loss, has_aux=True)(model, parts, inputs)
        critic, adam, norm = adam_step(
            model.critic, gradient.critic, parts["adam"], rate, hyper.max_grad_norm
        )
        rate = jnp.where(progress.age < hyper.critic_warm_up, 0.0, ACTOR_RATE * rate)
        residual, residual_adam, _ = adam_step(
            model.residual, gradient.residual, parts["residual_adam"], rate, hyper.max_grad_norm
        )
        follow = lambda old, new: old + hyper.tau * (new - old)  # noqa: E731
        new = {
            "model": ResidualActorCritic(residual, critic),
            "target": jax.tree.map(follow, parts["target"], critic),
            "adam": adam,
            "residual_adam": residual_adam,
            "progress": self._advance(progress, metrics),
        }
        del metrics["target_variance"], metrics["error_variance"]
        metrics |= {"gradient_norm": norm, "exploration": hyper.explore * progress.exploration}
        return name_leaves(parts | new), metrics

    def loss(self, model: ResidualActorCritic, target: Any, inputs: Named) -> Loss:
        """The sum of the critic's loss and the residual's. `target` is the state as a tree."""
        actions, progress, count = self.spec.actions, target["progress"], len(inputs["valid"])
        keys = (*self.spec.observation_keys, "action_masks", "memory")
        both = {key: jnp.concatenate([inputs[key], inputs[f"next_{key}"]]) for key in keys}
        proposals, _ = target["base"](both)
        proposals = proposals._replace(log_sigma=proposals.log_sigma + 0 * proposals.centre)
        now = Proposal(*(each[:count] for each in proposals))
        later = Proposal(*(each[count:] for each in proposals))
        spread = jnp.sqrt(progress.value_variance + _TINY)

        shifts = stop_gradient(model.residual)(later.features)
        policy = self._shifted(later, shifts, inputs["next_action_masks"])
        q = self._q(target["target"], later.features, _draw(policy, inputs["next_normal_noise"]))
        value = progress.value_mean + spread * self._expected(q, policy)
        returns = inputs["reward"].squeeze(1) + inputs["discount"].squeeze(1) * value
        q = self._q(model.critic, now.features, inputs["continuous"])
        taken = branch_sums(actions, one_hots(actions, inputs["discrete"]) * q[1])
        wanted = jax.lax.clamp(-10.0, (returns - progress.value_mean) / spread, 10.0)
        error = q[0] + taken.sum(axis=1) - wanted
        value_loss = 0.5 * (error * error).mean()

        anchors = self._some_anchors(target["anchors"], inputs["anchor_noise"])
        shifts = model.residual(jnp.concatenate([now.features, anchors.features]))
        shifts, anchor_shifts = shifts[:count], shifts[count:]
        mask = inputs["action_masks"]
        policy, shipped = self._shifted(now, shifts, mask), apply_mask(now.logits, mask)
        q = self._q(
            stop_gradient(model.critic), now.features, _draw(policy, inputs["normal_noise"])
        )
        unit = jnp.sqrt(progress.error_variance / (progress.value_variance + _TINY) + 1e-4)
        caution = 1 + CAUTION / (1 + jnp.maximum(progress.age, 0.0) / CAUTION_UPDATES)
        gains = stop_gradient(q[1] / unit)
        usual = branch_sums(actions, _softmax(actions, shipped) * gains) @ _membership(actions)
        gains -= usual + jax.lax.clamp(-MARGIN, gains - usual, MARGIN)
        better = _softmax(actions, shipped + gains / (TEMPERATURE * caution))
        policy_loss = -(better * policy.log_softmax()).sum(axis=1)
        policy_loss -= CONTINUOUS_GAIN * self._expected(q, stop_gradient(policy)) / unit
        moved = shifts[:, : 2 * actions.continuous]
        outside = jnp.maximum(jnp.abs(policy.centre()) - jnp.maximum(jnp.abs(now.centre), 1.1), 0)
        policy_loss += CONTINUOUS_PULL * caution * (moved * moved).sum(axis=1)
        policy_loss += (outside * outside).sum(axis=1)
        policy_loss += progress.cap_weight * self._departure(shipped, shifts)
        total = value_loss + policy_loss.mean()
        if len(anchor_shifts):
            total += (
                self.hyper.anchor_weight * self._departure(anchors.logits, anchor_shifts).mean()
            )

        gap = returns - progress.value_mean
        return total, {
            "value_loss": value_loss,
            "policy_loss": policy_loss.mean(),
            "drift": drift(self._shifted(now, 0 * shifts, mask), policy).mean(),
            "extrinsic_value": returns.mean(),
            "target_variance": (gap * gap).mean(),
            "error_variance": 2 * value_loss * progress.value_variance,
        }

    def _create_base(self, rng: np.random.Generator) -> ShippedPolicy:
        return ShippedPolicy.create(rng, self.spec, self.network, self.hyper.trained_by)

    def _shifted(self, proposal: Proposal, shifts: Array, mask: Array) -> ActionDistribution:
        size = self.spec.actions.continuous
        centre, log_sigma, logits = jnp.split(shifts, [size, 2 * size], axis=1)
        return ActionDistribution(
            RAW_LIMIT * (proposal.centre + centre),
            np.float32(np.log(RAW_LIMIT)) + proposal.log_sigma + log_sigma,
            apply_mask(proposal.logits + LOGIT_GAIN * logits, mask),
            self.spec.actions,
        )

    def _q(self, critic: Perceptron, features: Array, continuous: Array) -> tuple[Array, Array]:
        """A value for each row, and an advantage for each choice. The branches' add up."""
        outputs = critic(jnp.concatenate([features, ACTION_GAIN * continuous], axis=1))
        return outputs[:, :1].squeeze(1), outputs[:, 1:]

    def _expected(self, q: tuple[Array, Array], policy: ActionDistribution) -> Array:
        return q[0] + (jnp.exp(policy.log_softmax()) * q[1]).sum(axis=1)

    def _departure(self, shipped: Array, shifts: Array) -> Float[Array, " row"]:
        """A loss that is least where the residual changes nothing."""
        actions = self.spec.actions
        moved, logits = jnp.split(shifts, [2 * actions.continuous], axis=1)
        log_p = _log_softmax(actions, shipped + LOGIT_GAIN * logits)
        return (moved * moved).sum(axis=1) - (_softmax(actions, shipped) * log_p).sum(axis=1)

    def _some_anchors(self, anchors: Anchors, noise: Float[Array, " row"]) -> Anchors:
        """One block of them, as rows."""
        blocks = len(anchors.features)
        place = blocks * noise[:1] - np.arange(blocks, dtype=np.float32)
        chosen = ((place >= 0) & (place < 1)).astype(jnp.float32)[None]
        rows = min(blocks, 1) * ANCHOR_ROWS
        picked = (
            (chosen @ each).reshape(ANCHOR_ROWS, -1 if each.shape[1] else 0) for each in anchors
        )
        return Anchors(*(each[:rows] for each in picked))

    def _advance(self, old: Progress, metrics: Named) -> Progress:
        rate = jnp.maximum(1 / (old.updates + 1), MOMENT_RATE)
        mean = old.value_mean + rate * (metrics["extrinsic_value"] - old.value_mean)
        variance = old.value_variance + rate * (metrics["target_variance"] - old.value_variance)
        error = old.error_variance + rate * (metrics["error_variance"] - old.error_variance)
        fall = (old.usual_value - mean) / jnp.sqrt(variance + _TINY)
        exploration = jnp.maximum(old.exploration * (1 - EXPLORATION_DECAY), fall)
        excess = metrics["drift"] - (self.hyper.max_drift or 1.0)
        return Progress(
            updates=old.updates + 1,
            age=old.age + 1,
            value_mean=mean,
            value_variance=variance,
            error_variance=error,
            usual_value=old.usual_value + USUAL_RATE * (mean - old.usual_value),
            exploration=jax.lax.clamp(LEAST_EXPLORATION, exploration, 1.0),
            cap_weight=jax.lax.clamp(0.0, old.cap_weight + CAP_RATE * excess, MOST_CAP_WEIGHT),
        )


LOGIT_GAIN = 4.0
ACTION_GAIN = 3.0


def drift(shipped: ActionDistribution, policy: ActionDistribution) -> Float[Array, " row"]:
    """How far two policies differ, from 0 to 1: a mean over the parts of the action.

    For a branch it is the share of choices that differ (the total variation distance), and for a
    continuous action the distance between the means, as a share of its range.
    """
    spec = policy.spec
    gaps = jnp.abs(jnp.exp(policy.log_softmax()) - jnp.exp(shipped.log_softmax())).sum(axis=1)
    means = [each.in_game_scale(each.greedy()).continuous for each in (policy, shipped)]
    gaps += jnp.abs(means[0] - means[1]).sum(axis=1)
    return gaps / (2 * (spec.continuous + len(spec.branches)))


def _draw(policy: ActionDistribution, normal: Array) -> Float[Array, "row continuous"]:
    """A continuous action as the game gets it. The gradient passes through the clipping."""
    free = policy.centre() + jnp.exp(policy.log_sigma) * normal / RAW_LIMIT
    return free + stop_gradient(jax.lax.clamp(-1.0, free, 1.0) - free)


def _membership(spec: ActionSpec) -> Float[np.ndarray, "branch choice"]:
    return np.repeat(np.eye(len(spec.branches), dtype=np.float32), spec.branches, axis=1)


def _log_softmax(spec: ActionSpec, logits: Array) -> Array:
    parts = [jax.nn.log_softmax(part) for part in split_branches(spec, logits)]
    return jnp.concatenate([logits[:, :0], *parts], axis=1)


def _softmax(spec: ActionSpec, logits: Array) -> Array:
    return jnp.exp(_log_softmax(spec, logits))
