"""The host's side of DQN and SAC: when to update, and on which rows of the replay buffer."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from playsmith.experience.columns import Column, Layout, draw_noise, game_action, policy_inputs
from playsmith.experience.moments import normalizer_inputs
from playsmith.experience.replay import ReplayBuffer
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import DQNSettings, ReplaySettings, SACSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.aids import Aids
from playsmith.trainers.annealing import LEARNING_RATE_FLOOR, anneal
from playsmith.trainers.ledger import Ledger
from playsmith.trainers.passes import gather
from playsmith.trainers.protocols import Layouts, Learned, Learner, Outcome, State, Update
from playsmith.trainers.rewards import ENDLESS


def burn_in(settings: TrainerSettings[ReplaySettings]) -> int:
    """Rows that are run through the memory before a sequence, to bring it up to date."""
    chosen, network = settings.hyperparameters.burn_in, settings.network_settings
    return network.sequence_length // 4 if chosen is None or not network.memory else chosen


def learning_rate(settings: TrainerSettings[ReplaySettings], step: int) -> float:
    hyper = settings.hyperparameters
    line = hyper.learning_rate_schedule, hyper.learning_rate, LEARNING_RATE_FLOOR
    return anneal(*line, step, settings.max_steps)


def _n_step(hyper: ReplaySettings) -> int:
    return hyper.n_step if isinstance(hyper, DQNSettings) else 1


def off_policy_layouts(spec: BehaviorSpec, settings: TrainerSettings[ReplaySettings]) -> Layouts:
    network, hyper = settings.network_settings, settings.hyperparameters
    soft = isinstance(hyper, SACSettings)  # whose critic has a memory of its own
    memory_size = network.memory_size * (1 + soft)
    inputs = policy_inputs(spec, memory_size)
    stored = inputs | game_action(spec)
    by_signal = Column((len(settings.reward_signals.active),))
    outcome: Layout = {"reward": by_signal, "discount": by_signal, "valid": Column(())}
    outcome["next_action_masks"] = inputs["action_masks"]
    if soft:
        outcome |= dict.fromkeys(("normal_noise", "next_normal_noise"), stored["continuous"])
    if network.memory:
        # The next observations are further rows of the same window; `ahead` says which.
        outcome["ahead"] = Column((_n_step(hyper),))
        length = burn_in(settings) + network.sequence_length + _n_step(hyper)
    else:
        outcome |= {f"next_{key}": inputs[key] for key in spec.observation_keys}
        length = 1
    return Layouts(
        memory_size=memory_size,
        stored=stored,
        evaluated=inputs,
        learned_from=stored | outcome,
        scheduled=("learning_rate",),
        sequences=max(1, hyper.batch_size // network.sequence_length),
        sequence_rows=length,
    )


class OffPolicySchedule:
    def __init__(
        self,
        spec: BehaviorSpec,
        settings: TrainerSettings[ReplaySettings],
        learner: Learner,
        aids: Aids,
        rng: np.random.Generator,
    ) -> None:
        self.layouts = off_policy_layouts(spec, settings)
        self._settings = settings
        self._hyper = settings.hyperparameters
        self._learner = learner
        self._rng = rng
        self._noise = {n: c for n, c in self.layouts.learned_from.items() if n.endswith("_noise")}
        self.store = ReplayBuffer(self.layouts.stored, self._hyper.buffer_size)
        self._ledger = Ledger(self.store, self._hyper)
        self._rewards, self._cloner = aids.hosts(spec, settings, rng)
        self._rewards_owed = 0.0  # updates

    @property
    def wants_rows(self) -> bool:
        return True

    def exploration(self, step: int) -> float:
        hyper = self._hyper
        if not isinstance(hyper, DQNSettings):
            return 1.0
        ends = hyper.exploration_initial_eps, hyper.exploration_final_eps
        steps = hyper.exploration_steps or math.ceil(self._settings.max_steps / 10)
        return anneal(hyper.exploration_schedule, *ends, step, steps)

    def due(self, step: int) -> bool:
        return self._ledger.due(self.store.completed) and self.store.transitions > 0

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        """All that the update needs is copied now, so the game may go on filling the buffer."""
        count = self._ledger.take(self.layouts.minibatches_in(self._learner.rows_per_call))
        learned = learned._replace(normalizer=self._ledger.normalize(learned.normalizer))
        rows, valid = self._draw(count)
        minibatches, to_pay, to_fit = self._minibatches(rows, valid), {}, {}
        if self._rewards and isinstance(hyper := self._hyper, SACSettings):
            columns, links = self.store.columns, self.store.columns["next"]
            to_pay = self._rewards.transitions(columns, rows.ravel(), links[rows.ravel()])
            period = hyper.reward_signal_steps_per_update or hyper.steps_per_update
            owed, self._rewards_owed = divmod(
                self._rewards_owed + count * hyper.steps_per_update / period, 1
            )
            if owed:
                drawn = self.store.sample(self._rng, int(owed) * hyper.batch_size)
                drawn = drawn.reshape(int(owed), -1)
                to_fit = self._rewards.minibatches(columns, drawn, links[drawn])
        return self._update(learned, step, minibatches, to_pay, to_fit)

    def minibatches(self, count: int) -> Arrays:
        """Copies `[minibatch, row, ...]` of transitions drawn uniformly from the buffer."""
        return self._minibatches(*self._draw(count))

    def save(self, experience: bool) -> dict[str, Any]:
        saved = {"rng": self._rng.bit_generator.state, "rewards_owed": self._rewards_owed}
        if self._cloner:
            saved["cloner"] = self._cloner.save()
        if experience:
            saved["replay"] = {"store": self.store.save(), "ledger": self._ledger.save()}
        return saved

    def load(self, saved: dict[str, Any]) -> None:
        self._rng.bit_generator.state, self._rewards_owed = saved["rng"], saved["rewards_owed"]
        if self._cloner and "cloner" in saved:
            self._cloner.load(saved["cloner"])
        if "replay" in saved:
            self.store.load(saved["replay"]["store"])
            self._ledger.load(saved["replay"]["ledger"])

    def _draw(self, count: int) -> tuple[Array, Array]:
        """Rows `[minibatch, row]`, and which of them are learned from."""
        length = self._settings.network_settings.sequence_length
        rows = self.store.sample(self._rng, count * self.layouts.sequences, length)
        valid = np.ones(len(rows), bool)
        if self.layouts.memory_size:
            lead, tail = burn_in(self._settings), _n_step(self._hyper)
            rows, valid = self.store.windows(rows, lead, length, tail)
        return rows.reshape(count, -1), valid.reshape(count, -1)

    def _minibatches(self, rows: Array, valid: Array) -> Arrays:
        columns, layouts, steps = self.store.columns, self.layouts, _n_step(self._hyper)
        signals = self._settings.reward_signals.active
        later = self.store.look_ahead(rows, steps, next(iter(signals.values())).gamma)
        batch = gather(columns, layouts.stored, rows) | draw_noise(
            self._rng, self._noise, *rows.shape
        )
        for name in layouts.learned_from:
            if name.startswith("next_") and name not in batch:
                batch[name] = columns[name.removeprefix("next_")].take(later.row, 0)
        if layouts.memory_size:
            batch["ahead"] = (later.steps[..., None] == np.arange(1, steps + 1)).astype(np.float32)
        batch["reward"], batch["discount"] = np.zeros((2, *rows.shape, len(signals)), np.float32)
        ended = columns["terminated"][later.row]
        for index, (name, signal) in enumerate(signals.items()):
            goes_on = True if name in ENDLESS else ~ended
            batch["discount"][..., index] = signal.gamma**later.steps * goes_on
            if name == "extrinsic":
                batch["reward"][..., index] = signal.strength * later.reward
        return batch | {"valid": valid.astype(np.float32)}

    def _update(
        self, learned: Learned, step: int, minibatches: Arrays, to_pay: Arrays, to_fit: Arrays
    ) -> Update:
        count, metrics = (
            len(minibatches["valid"]),
            {"learning_rate": learning_rate(self._settings, step)},
        )
        shared = normalizer_inputs(learned.normalizer)
        shared["learning_rate"] = np.array(metrics["learning_rate"], np.float32)
        if isinstance(self._hyper, DQNSettings):
            metrics["exploration"] = self.exploration(step)
        if to_pay:
            metrics |= yield from self._add_learned_rewards(
                learned.state, shared, minibatches, to_pay
            )
        state, sums = self._learner.update(learned.state, minibatches, shared)
        metrics |= {name: total / count for name, total in sums.items()}
        if self._rewards and to_fit:
            state, means = yield from self._rewards.fit_drawn(state, shared, to_fit)
            metrics |= means
        if self._cloner:
            state, means = yield from self._cloner.follow(
                state, shared, self._settings, step, count
            )
            metrics |= means
        return Outcome(learned._replace(state=state), metrics, count)

    def _add_learned_rewards(
        self, state: State, shared: Arrays, minibatches: Arrays, to_pay: Arrays
    ) -> Generator[None, None, dict[str, float]]:
        """They are worked out at each draw, because the models that pay them keep changing."""
        assert self._rewards
        paid, valid, metrics = self._rewards.pay(state, shared, to_pay), minibatches["valid"], {}
        for index, (name, signal) in enumerate(self._settings.reward_signals.active.items()):
            if name in paid:
                reward = signal.strength * paid[name].reshape(valid.shape) * valid
                minibatches["reward"][..., index] = reward
                metrics[f"{name}_step_reward"] = float(reward.sum() / valid.sum())
        yield
        return metrics
