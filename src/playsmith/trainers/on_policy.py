"""On-policy updates, as in PPO: fill a buffer, work out advantages, then pass over it."""

import math
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from playsmith.experience.layouts import NON_EPISODIC
from playsmith.experience.normalizer import Moments, update_normalizer
from playsmith.experience.rollout import Rollout, RolloutStore
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import RolloutSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.learner import Fitting, Learned, State, Update, UpdateResult
from playsmith.trainers.minibatches import (
    evaluate_in_order,
    fit,
    gather,
    plan_minibatches,
    transition_sequences,
)
from playsmith.trainers.schedule import Auxiliary, UpdateSchedule


class Estimates(NamedTuple):
    """What the critic makes of a rollout."""

    earned: Array  # [row]: the game's reward for each action
    value: Array  # [row, signal]
    baseline: Array  # [row, signal]: what a return is compared with
    returns: Callable[..., Array]  # takes the arguments of `lambda_returns`, but for the rollout
    fit: Callable[[State], Fitting] | None  # for a critic that does not learn with the actor


def discounted_sums(terms: Array, discount: Array) -> Array:
    """Solve `total[i] = terms[i] + discount[i] * total[i + 1]`, in float64.

    Each pass doubles the span that is summed, so a stretch of n rows takes log2(n) passes.
    """
    total, factor = terms.astype(np.float64), discount.astype(np.float64)
    span = 1
    while span < len(total) and factor.any():
        total[:-span] += factor[:-span] * total[span:]
        factor[:-span] = factor[:-span] * factor[span:]
        span *= 2
    return total


def lambda_returns(
    rollout: Rollout,
    reward: Array,
    value: Array,
    *,
    gamma: float,
    lambd: float,
    horizon: int,
    episodic: bool = True,
) -> Array:
    """Each row's value plus its advantage by GAE: Schulman et al. 2015, arXiv:1506.02438, eq. 16.

    The sum stops at the end of a trajectory and after every `horizon` rows of it. There it
    bootstraps from the next row's value, unless that is a true ending and the reward is `episodic`.
    """
    next_value = np.roll(np.where(rollout.columns["terminated"] & episodic, 0.0, value), -1)
    error = np.where(rollout.has_next, reward + gamma * next_value - value, 0.0)
    goes_on = rollout.has_next & ((rollout.position + 1) % horizon != 0)
    returns: Array = value + discounted_sums(error, gamma * lambd * goes_on)
    return returns


class OnPolicySchedule(UpdateSchedule[RolloutSettings]):
    """Learns from each buffer once, with a critic that values every agent alone."""

    store: RolloutStore

    def _set_up(
        self, spec: BehaviorSpec, settings: TrainerSettings[RolloutSettings], auxiliary: Auxiliary
    ) -> None:
        self.store = RolloutStore(self.layouts.stored, self._hyper.buffer_size * 5 // 4)
        self.lag, self._horizon = self._hyper.buffer_size // 4, settings.time_horizon
        # What the critic keeps between updates. Here, the previous rollout's episodes, and its
        # memory before each one's last row.
        (size,) = self.layouts.evaluated["critic_memory"].shape
        self._critic_state: Any = np.zeros(0, np.int64), np.zeros((0, size), np.float32)

    @property
    def wants_rows(self) -> bool:
        # Only a host that updates more slowly than the game plays ever gets this far ahead.
        return self.store.transitions < 2 * self._hyper.buffer_size

    def due(self) -> bool:
        return self.store.transitions >= self._hyper.buffer_size

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        return self._update(self.store.drain(open_episodes), open_episodes, learned, step)

    def save(self, experience: bool) -> dict[str, Any]:
        held = {"store": self.store.save(), "critic": self._critic_state} if experience else {}
        return super().save(experience) | held

    def load(self, saved: dict[str, Any]) -> None:
        super().load(saved)
        if "store" in saved:
            self.store.load(saved["store"])
            self._critic_state = saved.get("critic", self._critic_state)

    def _update(
        self, rollout: Rollout, open_episodes: Array, learned: Learned, step: int
    ) -> Update:
        columns, used, layouts = rollout.columns, rollout.has_next, self.layouts
        if not (used & ~columns["overruled"]).any():
            return UpdateResult(learned, {}, 0)
        state = learned.state
        normalizer = update_normalizer(learned.normalizer, columns, used, self._clips)
        # The rows' log-probabilities were worked out with the old statistics. New ones would move
        # the ratios away from 1 before any weight had changed.
        early = self._hyper.normalize_before_update
        shared, metrics = self._shared(normalizer if early else learned.normalizer, step)
        yield

        estimates = yield from self._estimate(rollout, open_episodes, state, shared)
        rewards, returns = {"extrinsic": estimates.earned}, dict(learned.returns)
        if self._rewards:
            rewards |= yield from self._rewards.for_rollout(state, shared, rollout)
        metrics |= self._add_targets(rollout, estimates, rewards, returns)
        sequences = transition_sequences(rollout, layouts.sequence_rows)
        plan = plan_minibatches(self._rng, sequences, layouts.sequences, self._hyper.num_epoch)
        yield

        build = partial(gather, columns, layouts.learned_from)
        state, means = yield from fit(self._learner, layouts, state, shared, plan, build)
        metrics |= means
        if estimates.fit:
            state, means = yield from estimates.fit(state)
            metrics |= means
        if self._rewards:
            state, means = yield from self._rewards.fit_rollout(state, shared, rollout, plan)
            metrics |= means
        state, means = yield from self._clone(state, shared, step, 1)
        return UpdateResult(Learned(state, normalizer, returns), metrics | means, len(plan))

    def _estimate(
        self, rollout: Rollout, open_episodes: Array, state: State, shared: Arrays
    ) -> Generator[None, None, Estimates]:
        columns, (earlier, carried) = rollout.columns, self._critic_state
        # The memory starts at zero, but for an episode that goes on from the previous rollout.
        memory = columns["critic_memory"] = np.zeros((len(rollout), carried.shape[1]), np.float32)
        resumed = (rollout.position == 0) & np.isin(columns["episode"], earlier)
        source = earlier.searchsorted(columns["episode"][resumed], side="right") - 1
        memory[resumed] = np.nan_to_num(carried[source])
        outputs = yield from evaluate_in_order(
            self._learner, self.layouts, state, shared, rollout, "critic_memory"
        )
        self._critic_state = columns["episode"][~rollout.has_next], memory[~rollout.has_next]
        earned = np.where(rollout.has_next, np.roll(columns["reward"], -1), 0).astype(np.float64)
        value = outputs["value"].astype(np.float64)
        return Estimates(earned, value, value, partial(lambda_returns, rollout), None)

    def _add_targets(
        self, rollout: Rollout, estimates: Estimates, rewards: Arrays, returns: dict[str, Moments]
    ) -> dict[str, float]:
        """Add the columns `advantage`, `return` and `valid`, and report how good the critic was.

        With `scale_rewards` the critic counts each signal in a unit of its own: the root mean
        square of all its returns so far, which `returns` is updated to hold.
        """
        used, value, baseline, metrics = rollout.has_next, estimates.value, estimates.baseline, {}
        target, advantage = np.zeros_like(value), np.zeros(len(rollout))
        for index, (name, signal) in enumerate(self._signals.items()):
            reward, unit = signal.strength * rewards[name], 1.0
            if self._hyper.scale_rewards:
                sums = discounted_sums(reward, signal.gamma * used)[used]
                moments = returns[name] = returns.get(name, Moments.blank()).including(sums)
                unit = math.sqrt(moments.variance + moments.mean**2) or 1.0
            target[:, index] = estimates.returns(
                reward / unit,
                value[:, index],
                gamma=signal.gamma,
                lambd=self._hyper.lambd,
                horizon=self._horizon,
                episodic=name not in NON_EPISODIC,
            )
            advantage += unit * (target[:, index] - baseline[:, index])
            metrics[f"{name}_value"] = unit * float(value[used, index].mean())
            if baseline is not value:
                metrics[f"{name}_baseline"] = unit * float(baseline[used, index].mean())
            if name != "extrinsic":
                metrics[f"{name}_step_reward"] = float(reward[used].mean())
        standardised = (advantage - advantage[used].mean()) / (advantage[used].std() + 1e-10)
        own = used & ~rollout.columns["overruled"]
        for name, column in ("advantage", standardised), ("return", target), ("valid", own):
            rollout.columns[name] = column.astype(np.float32)
        spread, missed = target[used, 0].var(), (target - value)[used, 0].var()
        return metrics | {"explained_variance": float(1 - missed / spread) if spread else 0.0}
