"""Fast adaptation in a game: a small residual over a frozen actor, learned from replay.

The residual adds to the shipped policy's logits and means (Silver et al. 2018, arXiv:1812.06298)
and starts at zero. Choices are fitted to the shipped ones reweighted by the critic, as in MPO
(Abdolmaleki et al. 2018, arXiv:1806.06920, eq. 8), so a confident actor can still be turned round.
Continuous actions follow the critic's gradient. On anchors, which are states stored as the bundle
was made, the residual is held at zero. docs/adapting.md explains the parts.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Float

from playsmith.algorithms.adapt_progress import Progress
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
    branch_log_softmax,
    branch_sums,
    one_hots,
)
from playsmith.networks.layers import constant
from playsmith.networks.residual import Perceptron, ResidualActorCritic
from playsmith.settings.hyperparameters import AdaptSettings
from playsmith.spec import ActionSpec

ANCHOR_ROWS = 32  # in one update
LOGIT_GAIN = 8.0  # of the residual's outputs, since logits have further to go than means
ACTION_GAIN = 3.0  # of the critic's continuous inputs, to match the normalised features
# In units of the critic's error. An advantage within the margin may be noise, and is ignored.
MARGIN, TEMPERATURE = 0.05, 0.02
CONTINUOUS_PULL = 0.01  # toward the shipped means and spreads
CENTRE_PULL = 0.15  # toward 0 while it explores, since an actor is often extreme on strange inputs
# With a mean far outside -1..1, or a wide spread, only the ends of the range are tried, and nothing
# brings it back. So a barrier holds both, and even a perfect critic pushes only so hard.
MOST_CENTRE, BARRIER, LEAST_ERROR = 1.0, 10.0, 0.2
CHOICE_EXPLORATION, CONTINUOUS_EXPLORATION = 0.3, 0.4  # a chance and a spread, at their most
MOST_TARGET = 10.0  # in the critic's units


class Anchors(NamedTuple):
    """Shipped states, in blocks of `ANCHOR_ROWS`, with the shipped policy's masked logits."""

    features: Float[Array, "block values"]
    logits: Float[Array, "block values"]


class Values(NamedTuple):
    """The critic's outputs. An action's value is `shared` plus that of each branch's choice."""

    shared: Float[Array, " row"]
    choices: Float[Array, "row choice"]

    @classmethod
    def of(cls, critic: Perceptron, features: Array, continuous: Array) -> "Values":
        outputs = critic(jnp.concatenate([features, ACTION_GAIN * continuous], axis=1))
        return cls(outputs[:, :1].squeeze(1), outputs[:, 1:])

    def expected(self, chances: Float[Array, "row choice"]) -> Float[Array, " row"]:
        return self.shared + (chances * self.choices).sum(axis=1)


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
        return {
            "base": base,
            "model": model,
            "target": model.critic,
            "adam": adam_init(model.critic),
            "residual_adam": adam_init(model.residual),
            "progress": Progress(*(constant(np.array(each)) for each in Progress())),
            "anchors": Anchors(*(constant(np.zeros((blocks, ANCHOR_ROWS * n))) for n in sizes)),
        }

    def policy(self, state: Named, inputs: Named) -> tuple[ActionDistribution, Array]:
        parts = fill_leaves(self.template, state)
        proposal, memory = parts["base"](inputs)
        shifts = parts["model"].residual(proposal.features)
        return self._shifted(proposal, shifts, inputs["action_masks"]), memory

    def act(self, state: Named, inputs: Named) -> dict[str, Array]:
        amount = self.hyper.explore * state["progress.exploration"] * inputs["exploration"]
        return super().act(state, {**inputs, "added_exploration": amount})

    def sample(self, policy: ActionDistribution, inputs: Named) -> RawAction:
        """The policy's own sample, with wider noise and now and then any allowed choice."""
        own, amount = super().sample(policy, inputs), inputs["added_exploration"]
        noise = RAW_LIMIT * CONTINUOUS_EXPLORATION * amount * inputs["normal_noise"]
        drawn = best_choices(policy.spec, inputs["uniform_noise"] + 2 * inputs["action_masks"])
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
        model, old, rate = parts["model"], parts["progress"], inputs["learning_rate"]
        gradient, metrics = jax.grad(self.loss, has_aux=True)(model, parts, inputs)
        critic, adam, norm = adam_step(
            model.critic, gradient.critic, parts["adam"], rate, hyper.max_grad_norm
        )
        # Decoupled weight decay (Loshchilov and Hutter 2019, arXiv:1711.05101). Each decision is
        # replayed many times, and a critic that learns its noise by heart misleads the residual.
        kept = 1 / (1 + rate * hyper.critic_decay)
        critic = jax.tree.map(lambda weight: kept * weight, critic)
        rate = jnp.where(old.age < hyper.critic_warm_up, 0.0, rate)
        # Where no choice is clearly better its gradient is only rounding, which Adam's usual
        # epsilon would make a whole step of. A smaller one than this lets that grow into a jitter.
        moments, limit = parts["residual_adam"], hyper.max_grad_norm
        residual, residual_adam, _ = adam_step(
            model.residual, gradient.residual, moments, rate, limit, epsilon=1e-3
        )
        target = jax.tree.map(lambda a, b: a + hyper.tau * (b - a), parts["target"], critic)
        returns, excess = metrics.pop("returns"), metrics["drift"] - (hyper.max_drift or 1.0)
        new = old.after(inputs["reward"].squeeze(1), returns, 2 * metrics["value_loss"], excess)
        # As the critic's units move, its values stay: van Hasselt et al. 2016, arXiv:1602.07714.
        units = old.spread / new.spread, (old.value_mean - new.value_mean) / new.spread
        parts |= {
            "model": ResidualActorCritic(residual, critic.rescaled(*units)),
            "target": target.rescaled(*units),
            "adam": adam,
            "residual_adam": residual_adam,
            "progress": new,
        }
        return name_leaves(parts), metrics | {
            "gradient_norm": norm,
            "extrinsic_value": new.value_mean,
            "exploration": hyper.explore * new.exploration,
        }

    def loss(self, model: ResidualActorCritic, target: Any, inputs: Named) -> Loss:
        """The critic's loss plus the residual's. `target` is the whole state, as a tree."""
        actions, progress, mask = self.spec.actions, target["progress"], inputs["action_masks"]
        now, later = self._proposals(target["base"], inputs)
        returns = stop_gradient(self._returns(model.residual, target, later, inputs))
        values = Values.of(model.critic, now.features, inputs["continuous"])
        wanted = (returns - progress.value_mean) / progress.spread
        error = values.expected(one_hots(actions, inputs["discrete"]))
        error -= jax.lax.clamp(-MOST_TARGET, wanted, MOST_TARGET)
        value_loss = 0.5 * (error * error).mean()

        anchors = self._some_anchors(target["anchors"], inputs["anchor_noise"])
        shifts = model.residual(jnp.concatenate([now.features, anchors.features]))
        shifts, anchor_shifts = jnp.split(shifts, [len(mask)])
        policy, shipped = self._shifted(now, shifts, mask), self._shifted(now, 0 * shifts, mask)
        continuous = _draw(policy, inputs["normal_noise"])
        values = Values.of(stop_gradient(model.critic), now.features, continuous)
        losses = improvement_loss(shipped, policy, values, progress)
        losses += progress.cap_weight * departure(actions, shipped.logits, shifts)
        policy_loss = losses.mean()
        if len(anchor_shifts):
            held = departure(actions, anchors.logits, anchor_shifts)
            policy_loss += self.hyper.anchor_weight * held.mean()
        return value_loss + policy_loss, {
            "value_loss": value_loss,
            "policy_loss": policy_loss,
            "drift": drift(shipped, policy).mean(),
            "returns": returns,
        }

    def _create_base(self, rng: np.random.Generator) -> ShippedPolicy:
        return ShippedPolicy.create(rng, self.spec, self.network, self.hyper.trained_by)

    def _proposals(self, base: ShippedPolicy, inputs: Named) -> tuple[Proposal, Proposal]:
        """At both ends of each transition, in one pass."""
        keys, count = (*self.spec.observation_keys, "action_masks", "memory"), len(inputs["valid"])
        both, _ = base({key: jnp.concatenate([inputs[key], inputs[f"next_{key}"]]) for key in keys})
        return Proposal(*(x[:count] for x in both)), Proposal(*(x[count:] for x in both))

    def _returns(self, residual: Perceptron, parts: Any, later: Proposal, inputs: Named) -> Array:
        progress, discount = parts["progress"], inputs["discount"].squeeze(1)
        policy = self._shifted(later, residual(later.features), inputs["next_action_masks"])
        continuous = _draw(policy, inputs["next_normal_noise"])
        value = Values.of(parts["target"], later.features, continuous).expected(_chances(policy))
        value = progress.bounded(progress.value_mean + progress.spread * value, discount)
        returns: Array = inputs["reward"].squeeze(1) + discount * value
        return returns

    def _shifted(self, proposal: Proposal, shifts: Array, mask: Array) -> ActionDistribution:
        size = self.spec.actions.continuous
        centre, log_sigma, logits = jnp.split(shifts, [size, 2 * size], axis=1)
        return ActionDistribution(
            RAW_LIMIT * (proposal.centre + centre),
            math.log(RAW_LIMIT) + proposal.log_sigma + log_sigma,
            apply_mask(proposal.logits + LOGIT_GAIN * logits, mask),
            self.spec.actions,
        )

    def _some_anchors(self, anchors: Anchors, noise: Float[Array, " row"]) -> Anchors:
        """One block of them at random, as rows, or none if there are none."""
        blocks = len(anchors.features)
        place = blocks * noise[:1] - np.arange(blocks, dtype=np.float32)
        chosen = ((place >= 0) & (place < 1)).astype(jnp.float32)[None]
        rows = ((chosen @ x).reshape(ANCHOR_ROWS, x.shape[1] // ANCHOR_ROWS) for x in anchors)
        return Anchors(*(each[: blocks and ANCHOR_ROWS] for each in rows))


def improvement_loss(
    shipped: ActionDistribution, policy: ActionDistribution, values: Values, progress: Progress
) -> Float[Array, " row"]:
    """The residual's loss, given the critic's `values` at a sample of its continuous action."""
    spec, gains = policy.spec, stop_gradient(values.choices / progress.error)
    branches = np.repeat(np.eye(len(spec.branches), dtype=np.float32), spec.branches, axis=1)
    gains -= branch_sums(spec, _chances(shipped) * gains) @ branches
    gains -= jax.lax.clamp(-MARGIN, gains, MARGIN)
    better = branch_log_softmax(spec, shipped.logits + gains / (TEMPERATURE * progress.caution))
    loss = -(stop_gradient(jnp.exp(better)) * policy.log_softmax()).sum(axis=1)
    if spec.continuous:
        wider = policy.log_sigma - shipped.log_sigma
        moved = (policy.centre() - shipped.centre()) ** 2 + wider**2
        beyond = jnp.abs(policy.centre()) - jnp.maximum(jnp.abs(shipped.centre()), MOST_CENTRE)
        loss += CONTINUOUS_PULL * progress.caution * moved.sum(axis=1)
        loss += CENTRE_PULL * progress.exploration * (policy.centre() ** 2).sum(axis=1)
        loss += BARRIER * (jnp.maximum(beyond, 0) ** 2 + jnp.maximum(wider, 0) ** 2).sum(axis=1)
        value = values.expected(stop_gradient(_chances(policy)))
        loss -= value / jnp.maximum(progress.error, LEAST_ERROR)
    return loss


def departure(
    spec: ActionSpec, logits: Float[Array, "row choice"], shifts: Float[Array, "row output"]
) -> Float[Array, " row"]:
    """A loss that is least where the residual's `shifts` leave the shipped policy as it is."""
    moved, added = jnp.split(shifts, [2 * spec.continuous], axis=1)
    log_p = branch_log_softmax(spec, logits + LOGIT_GAIN * added)
    return (moved * moved).sum(1) - (jnp.exp(branch_log_softmax(spec, logits)) * log_p).sum(1)


def drift(shipped: ActionDistribution, policy: ActionDistribution) -> Float[Array, " row"]:
    """How far two policies differ, from 0 to 1: a mean over the parts of the action.

    For a branch it is the share of choices that differ (the total variation distance), and for a
    continuous action the distance between the means, as a share of its range.
    """
    means = [each.in_game_scale(each.greedy()).continuous for each in (policy, shipped)]
    gaps = jnp.concatenate([_chances(policy) - _chances(shipped), means[0] - means[1]], axis=1)
    return jnp.abs(gaps).sum(axis=1) / (2 * (policy.spec.continuous + len(policy.spec.branches)))


def _chances(policy: ActionDistribution) -> Float[Array, "row choice"]:
    return jnp.exp(policy.log_softmax())


def _draw(policy: ActionDistribution, normal: Array) -> Float[Array, "row continuous"]:
    """A continuous action as the game gets it. The gradient passes through the clipping."""
    free = policy.centre() + jnp.exp(policy.log_sigma) * normal / RAW_LIMIT
    return free + stop_gradient(jax.lax.clamp(-1.0, free, 1.0) - free)
