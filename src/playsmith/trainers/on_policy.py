"""PPO's side of the host: fill a buffer, score it, then pass over it in shuffled minibatches."""

import math
from collections import Counter
from collections.abc import Generator
from typing import Any

import numpy as np

from playsmith.experience.columns import Column, policy_inputs
from playsmith.experience.moments import Moments, normalizer_inputs
from playsmith.experience.returns import discounted_sums, earned_rewards, generalized_advantages
from playsmith.experience.rollout import Rollout, RolloutStore
from playsmith.settings import PPOSettings, TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.annealing import BETA_FLOOR, EPSILON_FLOOR, LEARNING_RATE_FLOOR, anneal
from playsmith.trainers.protocols import Layouts, Learned, Learner, Outcome, State, Update


def on_policy_layouts(spec: BehaviorSpec, settings: TrainerSettings[PPOSettings]) -> Layouts:
    network, hyper, actions = settings.network_settings, settings.hyperparameters, spec.actions
    inputs = policy_inputs(spec, network.memory_size)
    stored = inputs | {
        "raw_continuous": Column((actions.continuous,)),
        "discrete": Column((len(actions.branches),), np.int32),
        "log_prob": Column((actions.continuous + len(actions.branches),)),
    }
    critic = {"critic_memory": Column((0 if hyper.shared_critic else network.memory_size,))}
    targets = dict.fromkeys(("advantage", "return", "valid"), Column(()))
    return Layouts(
        memory_size=network.memory_size,
        stored=stored | {"overruled": Column((), np.bool_)},
        evaluated=inputs | critic,
        learned_from=stored | critic | targets,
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
        rng: np.random.Generator,
    ) -> None:
        self._settings = settings
        self._hyper = settings.hyperparameters
        self._length = settings.network_settings.sequence_length
        self.layouts = on_policy_layouts(spec, settings)
        self._learner = learner
        self._rng = rng
        self.store = RolloutStore(self.layouts.stored, self._hyper.buffer_size * 5 // 4)
        # The previous rollout's episodes, and the critic's memory before each one's last row.
        (size,) = self.layouts.evaluated["critic_memory"].shape
        self._carried: tuple[Array, ...] = np.zeros(0, np.int64), np.zeros((0, size), np.float32)

    @property
    def wants_rows(self) -> bool:
        # Only a host that updates more slowly than the game plays ever gets this far ahead.
        return self.store.transitions < 2 * self._hyper.buffer_size

    def exploration(self, step: int) -> float:
        return 1.0

    def due(self, step: int) -> bool:
        return self.store.transitions >= self._hyper.buffer_size

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        return self._update(self.store.drain(open_episodes), learned, step)

    def save(self, experience: bool) -> dict[str, Any]:
        saved: dict[str, Any] = {"rng": self._rng.bit_generator.state}
        if experience:
            saved |= {"store": self.store.save(), "carried": self._carried}
        return saved

    def load(self, saved: dict[str, Any]) -> None:
        self._rng.bit_generator.state = saved["rng"]
        if "store" in saved:
            self.store.load(saved["store"])
            self._carried = tuple(saved["carried"])

    def _update(self, rollout: Rollout, learned: Learned, step: int) -> Update:
        columns, used = rollout.columns, rollout.has_next
        if not (used & ~columns["overruled"]).any():
            return Outcome(learned, {}, 0)
        normalizer = {
            key: old.including(columns[key][used]) for key, old in learned.normalizer.items()
        }
        scheduled = self._scheduled(step)
        shared = normalizer_inputs(normalizer)
        shared |= {name: np.array(value, np.float32) for name, value in scheduled.items()}
        yield

        value = yield from self._evaluate(rollout, learned.state, shared)
        returns, unit = self._reward_unit(rollout, learned.returns)
        metrics = self._add_targets(rollout, value, unit)
        plan = self._plan(rollout.transition_sequences(self._length))
        yield

        state = learned.state
        totals: Counter[str] = Counter()
        per_call = self.layouts.minibatches_in(self._learner.rows_per_call)
        for start in range(0, len(plan), per_call):
            rows = plan[start : start + per_call]
            minibatches = {name: columns[name].take(rows, 0) for name in self.layouts.learned_from}
            minibatches["valid"][rows < 0] = 0
            state, sums = self._learner.update(state, minibatches, shared)
            totals.update(sums)
            yield
        metrics |= scheduled | {name: total / len(plan) for name, total in totals.items()}
        return Outcome(Learned(state, normalizer, returns), metrics, len(plan))

    def _scheduled(self, step: int) -> dict[str, float]:
        hyper = self._hyper
        lines = {
            "learning_rate": (
                hyper.learning_rate_schedule,
                hyper.learning_rate,
                LEARNING_RATE_FLOOR,
            ),
            "epsilon": (hyper.epsilon_schedule, hyper.epsilon, EPSILON_FLOOR),
            "beta": (hyper.beta_schedule, hyper.beta, BETA_FLOOR),
        }
        return {name: anneal(*line, step, self._settings.max_steps) for name, line in lines.items()}

    def _evaluate(
        self, rollout: Rollout, state: State, shared: Arrays
    ) -> Generator[None, None, Array]:
        """Every row's value. Also fills the column of the critic's memory before each row."""
        columns = rollout.columns
        value = np.zeros(len(rollout))
        memory = columns["critic_memory"] = self._starting_memory(rollout)
        sequences = rollout.sequences(self._length)
        # A critic with memory must go through each agent's sequences in order.
        turn = rollout.position[sequences[:, 0]] * bool(memory.size)
        per_call = max(1, self._learner.rows_per_call // self._length)
        for now in np.unique(turn):
            ready = sequences[turn == now]
            for start in range(0, len(ready), per_call):
                rows = ready[start : start + per_call].ravel()
                batch = {name: columns[name].take(rows, 0) for name in self.layouts.evaluated}
                result = self._learner.evaluate(state, batch, shared)
                real = rows >= 0
                value[rows[real]] = result["value"][real]
                if memory.size:
                    goes_on = real & rollout.has_next[rows]
                    memory[rows[goes_on] + 1] = result["next_critic_memory"][goes_on]
                yield
        last = ~rollout.has_next
        self._carried = columns["episode"][last], memory[last]
        return value

    def _starting_memory(self, rollout: Rollout) -> Array:
        """Zeros, but for the first row of an episode that goes on from the previous rollout."""
        episode, (earlier, carried) = rollout.columns["episode"], self._carried
        memory = np.zeros((len(rollout), carried.shape[1]), np.float32)
        resumed = (rollout.position == 0) & np.isin(episode, earlier)
        source = earlier.searchsorted(episode[resumed], side="right") - 1
        memory[resumed] = np.nan_to_num(carried[source])
        return memory

    def _reward_unit(self, rollout: Rollout, returns: Moments) -> tuple[Moments, float]:
        """What the critic counts in: 1, or the root mean square of all returns so far."""
        if not self._hyper.scale_rewards:
            return returns, 1.0
        signal = self._settings.reward_signals.extrinsic
        sums = discounted_sums(earned_rewards(rollout), signal.gamma * rollout.has_next)
        returns = returns.including(signal.strength * sums[rollout.has_next])
        return returns, math.sqrt(returns.variance + returns.mean**2) or 1.0

    def _add_targets(self, rollout: Rollout, value: Array, unit: float) -> dict[str, float]:
        """Add the columns that the losses aim at, and report how good the critic was."""
        signal, used = self._settings.reward_signals.extrinsic, rollout.has_next
        advantage = generalized_advantages(
            rollout,
            earned_rewards(rollout) * (signal.strength / unit),
            value,
            gamma=signal.gamma,
            lambd=self._hyper.lambd,
            horizon=self._settings.time_horizon,
        )
        target = advantage + value
        standardised = (advantage - advantage[used].mean()) / (advantage[used].std() + 1e-10)
        own = used & ~rollout.columns["overruled"]
        for name, column in ("advantage", standardised), ("return", target), ("valid", own):
            rollout.columns[name] = column.astype(np.float32)
        spread = target[used].var()
        return {
            "value": float(value[used].mean()) * unit,
            "explained_variance": float(1 - advantage[used].var() / spread) if spread else 0.0,
        }

    def _plan(self, sequences: Array) -> Array:
        """Row numbers `[minibatch, row]` for all the epochs; -1 is padding.

        Sequences are dealt out like cards, so none is dropped and no minibatch is nearly empty.
        """
        size = self.layouts.sequences
        count = math.ceil(len(sequences) / size)
        dealt = np.full((self._hyper.num_epoch, size * count, self._length), -1, np.int32)
        for epoch in dealt:
            epoch[: len(sequences)] = sequences[self._rng.permutation(len(sequences))]
        by_minibatch = dealt.reshape(-1, size, count, self._length).swapaxes(1, 2)
        return by_minibatch.reshape(-1, size * self._length)
