"""The host's side of PPO and POCA: fill a buffer, score it, then pass over it in minibatches."""

import math
from functools import partial
from typing import Any

import numpy as np

from playsmith.experience.columns import Column, Layout, game_action, policy_inputs
from playsmith.experience.moments import Moments, normalizer_inputs, update_normalizer
from playsmith.experience.returns import discounted_sums
from playsmith.experience.rollout import Rollout, RolloutStore
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import PPOSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.aids import Aids
from playsmith.trainers.annealing import BETA_FLOOR, EPSILON_FLOOR, LEARNING_RATE_FLOOR, anneal
from playsmith.trainers.critics import AgentCritic, Assessment, Critic
from playsmith.trainers.group_critic import GroupCriticHost
from playsmith.trainers.passes import deal, fit, gather
from playsmith.trainers.protocols import Layouts, Learned, Learner, Outcome, Update
from playsmith.trainers.rewards import ENDLESS

_GROUP_COLUMNS: Layout = {
    "group": Column((), np.int64),
    "tick": Column((), np.int64),
    "own_reward": Column(()),
}


def on_policy_layouts(spec: BehaviorSpec, settings: TrainerSettings[PPOSettings]) -> Layouts:
    network, hyper, actions = settings.network_settings, settings.hyperparameters, spec.actions
    inputs = policy_inputs(spec, network.memory_size)
    played = inputs | {
        "raw_continuous": Column((actions.continuous,)),
        "discrete": Column((len(actions.branches),), np.int32),
        "log_prob": Column((actions.continuous + len(actions.branches),)),
    }
    stored = played | game_action(spec) | {"overruled": Column((), np.bool_)}
    critic = {"critic_memory": Column((0 if hyper.shared_critic else network.memory_size,))}
    targets = dict.fromkeys(("advantage", "valid"), Column(()))
    if settings.trainer_type == "poca":
        stored |= _GROUP_COLUMNS
    else:
        targets |= critic | {"return": Column((len(settings.reward_signals.active),))}
    return Layouts(
        memory_size=network.memory_size,
        stored=stored,
        evaluated=inputs | critic,
        learned_from=played | targets,
        scheduled=("learning_rate", "epsilon", "beta"),
        sequences=max(1, hyper.batch_size // network.sequence_length),
        sequence_rows=network.sequence_length,
    )


class OnPolicySchedule:
    def __init__(
        self,
        spec: BehaviorSpec,
        settings: TrainerSettings[PPOSettings],
        learner: Learner,
        aids: Aids,
        rng: np.random.Generator,
    ) -> None:
        self._settings = settings
        self._hyper = settings.hyperparameters
        self.layouts = on_policy_layouts(spec, settings)
        self._learner = learner
        self._rng = rng
        self.store = RolloutStore(self.layouts.stored, self._hyper.buffer_size * 5 // 4)
        self._rewards, self._cloner = aids.hosts(spec, settings, rng)
        self._critic: Critic = AgentCritic(learner, self.layouts)
        if aids.group_critic:
            self._critic = GroupCriticHost(spec, settings, aids.group_critic, rng)

    @property
    def wants_rows(self) -> bool:
        # Only a host that updates more slowly than the game plays ever gets this far ahead.
        return self.store.transitions < 2 * self._hyper.buffer_size

    def exploration(self, step: int) -> float:
        return 1.0

    def due(self, step: int) -> bool:
        return self.store.transitions >= self._hyper.buffer_size

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        return self._update(self.store.drain(open_episodes), open_episodes, learned, step)

    def save(self, experience: bool) -> dict[str, Any]:
        saved: dict[str, Any] = {"rng": self._rng.bit_generator.state}
        if self._cloner:
            saved["cloner"] = self._cloner.save()
        if experience:
            saved |= {"store": self.store.save(), "critic": self._critic.save()}
        return saved

    def load(self, saved: dict[str, Any]) -> None:
        self._rng.bit_generator.state = saved["rng"]
        if self._cloner and "cloner" in saved:
            self._cloner.load(saved["cloner"])
        if "store" in saved:
            self.store.load(saved["store"])
            self._critic.load(saved["critic"])

    def _update(
        self, rollout: Rollout, open_episodes: Array, learned: Learned, step: int
    ) -> Update:
        columns, used, layouts = rollout.columns, rollout.has_next, self.layouts
        if not (used & ~columns["overruled"]).any():
            return Outcome(learned, {}, 0)
        normalizer = update_normalizer(learned.normalizer, columns, used)
        metrics, state = self._scheduled(step), learned.state
        # The rows' log-probabilities were worked out with the old statistics. New ones would move
        # the ratios away from 1 before any weight had changed.
        early = self._hyper.normalize_before_update
        shared = normalizer_inputs(normalizer if early else learned.normalizer)
        shared |= {name: np.array(value, np.float32) for name, value in metrics.items()}
        yield

        assessment = yield from self._critic.assess(rollout, open_episodes, state, shared)
        rewards = {"extrinsic": assessment.earned}
        if self._rewards:
            rewards |= yield from self._rewards.pay_rollout(state, shared, rollout)
        returns = dict(learned.returns)
        metrics |= self._add_targets(rollout, assessment, rewards, returns)
        sequences = rollout.transition_sequences(layouts.sequence_rows)
        plan = deal(self._rng, sequences, layouts.sequences, self._hyper.num_epoch)
        yield

        build = partial(gather, columns, layouts.learned_from)
        stages: list[Any] = [lambda now: fit(self._learner, layouts, now, shared, plan, build)]
        stages.append(assessment.fit)
        if self._rewards:
            stages.append(
                partial(self._rewards.fit_rollout, shared=shared, rollout=rollout, plan=plan)
            )
        if cloner := self._cloner:
            stages.append(lambda now: cloner.follow(now, shared, self._settings, step, 1))
        for stage in filter(None, stages):
            state, means = yield from stage(state)
            metrics |= means
        return Outcome(Learned(state, normalizer, returns), metrics, len(plan))

    def _scheduled(self, step: int) -> dict[str, float]:
        hyper, when = self._hyper, (step, self._settings.max_steps)
        rate = anneal(hyper.learning_rate_schedule, hyper.learning_rate, LEARNING_RATE_FLOOR, *when)
        return {
            "learning_rate": rate,
            "epsilon": anneal(hyper.epsilon_schedule, hyper.epsilon, EPSILON_FLOOR, *when),
            "beta": anneal(hyper.beta_schedule, hyper.beta, BETA_FLOOR, *when),
        }

    def _add_targets(
        self, rollout: Rollout, seen: Assessment, rewards: Arrays, returns: dict[str, Moments]
    ) -> dict[str, float]:
        """Add the columns that the losses aim at, and report how good the critic was.

        With `scale_rewards` the critic counts each signal in a unit of its own: the root mean
        square of all its returns so far, which `returns` is updated to hold.
        """
        used, metrics = rollout.has_next, {}
        target, advantage = np.zeros_like(seen.value), np.zeros(len(rollout))
        for index, (name, signal) in enumerate(self._settings.reward_signals.active.items()):
            reward, unit = signal.strength * rewards[name], 1.0
            if self._hyper.scale_rewards:
                sums = discounted_sums(reward, signal.gamma * used)[used]
                moments = returns[name] = returns.get(name, Moments.blank()).including(sums)
                unit = math.sqrt(moments.variance + moments.mean**2) or 1.0
            target[:, index] = seen.returns(
                reward / unit,
                seen.value[:, index],
                gamma=signal.gamma,
                lambd=self._hyper.lambd,
                horizon=self._settings.time_horizon,
                ends=name not in ENDLESS,
            )
            advantage += unit * (target[:, index] - seen.baseline[:, index])
            metrics[f"{name}_value"] = unit * float(seen.value[used, index].mean())
            if seen.baseline is not seen.value:
                metrics[f"{name}_baseline"] = unit * float(seen.baseline[used, index].mean())
            if name != "extrinsic":
                metrics[f"{name}_step_reward"] = float(reward[used].mean())
        standardised = (advantage - advantage[used].mean()) / (advantage[used].std() + 1e-10)
        own = used & ~rollout.columns["overruled"]
        for name, column in ("advantage", standardised), ("return", target), ("valid", own):
            rollout.columns[name] = column.astype(np.float32)
        spread, missed = target[used, 0].var(), (target - seen.value)[used, 0].var()
        return metrics | {"explained_variance": float(1 - missed / spread) if spread else 0.0}
