"""The host's side of learning from a replay buffer: when to update, and on which rows."""

import math
from typing import Any

import numpy as np

from playsmith.experience.columns import Column, Layout, policy_inputs
from playsmith.experience.moments import normalizer_inputs
from playsmith.experience.replay import ReplayBuffer
from playsmith.settings import DQNSettings, TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.annealing import LEARNING_RATE_FLOOR, anneal
from playsmith.trainers.protocols import Layouts, Learned, Learner, Outcome, Update


def burn_in(settings: TrainerSettings[DQNSettings]) -> int:
    """Rows that are run through the memory before a sequence, to bring it up to date."""
    chosen = settings.hyperparameters.burn_in
    return settings.network_settings.sequence_length // 4 if chosen is None else chosen


def off_policy_layouts(spec: BehaviorSpec, settings: TrainerSettings[DQNSettings]) -> Layouts:
    network, hyper = settings.network_settings, settings.hyperparameters
    inputs = policy_inputs(spec, network.memory_size)
    stored = inputs | {"discrete": Column((len(spec.actions.branches),), np.int32)}
    outcome: Layout = dict.fromkeys(("reward", "discount", "valid"), Column(()))
    outcome["next_action_masks"] = inputs["action_masks"]
    if network.memory:
        # The next observations are further rows of the same window; `ahead` says which.
        outcome["ahead"] = Column((hyper.n_step,))
        length = burn_in(settings) + network.sequence_length + hyper.n_step
    else:
        outcome |= {f"next_{key}": inputs[key] for key in spec.observation_keys}
        length = 1
    return Layouts(
        memory_size=network.memory_size,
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
        settings: TrainerSettings[DQNSettings],
        learner: Learner,
        rng: np.random.Generator,
    ) -> None:
        self.layouts = off_policy_layouts(spec, settings)
        self._settings = settings
        self._hyper = settings.hyperparameters
        self._learner = learner
        self._rng = rng
        self.store = ReplayBuffer(self.layouts.stored, self._hyper.buffer_size)
        self._owed = 0.0  # updates
        self._counted = 0  # the store's `completed` when `_owed` was last raised
        self._normalized = 0  # the store's `written` when the normaliser last took in rows

    @property
    def wants_rows(self) -> bool:
        return True

    def exploration(self, step: int) -> float:
        hyper = self._hyper
        ends = hyper.exploration_initial_eps, hyper.exploration_final_eps
        steps = hyper.exploration_steps or math.ceil(self._settings.max_steps / 10)
        return anneal(hyper.exploration_schedule, *ends, step, steps)

    def due(self, step: int) -> bool:
        hyper, completed = self._hyper, self.store.completed
        fresh = completed - max(self._counted, hyper.warm_up)
        if fresh >= hyper.update_interval:
            self._counted = completed
            # A host that falls behind is let off the updates for steps that have left the buffer.
            most = max(1.0, max(fresh, hyper.buffer_size) / hyper.steps_per_update)
            self._owed = min(self._owed + fresh / hyper.steps_per_update, most + 1)
        return self._owed >= 1 and self.store.transitions > 0

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        count = min(int(self._owed), self.layouts.minibatches_in(self._learner.rows_per_call))
        self._owed -= count
        if learned.normalizer:
            rows, self._normalized = self.store.rows_since(self._normalized), self.store.written
            normalizer = {
                key: moments.including(self.store.columns[key][rows])
                for key, moments in learned.normalizer.items()
            }
            learned = learned._replace(normalizer=normalizer)
        hyper = self._hyper
        line = hyper.learning_rate_schedule, hyper.learning_rate, LEARNING_RATE_FLOOR
        rate = anneal(*line, step, self._settings.max_steps)
        figures = {"learning_rate": rate, "exploration": self.exploration(step)}
        return self._update(learned, self.minibatches(count), figures)

    def minibatches(self, count: int) -> Arrays:
        """Copies `[minibatch, row, ...]` of transitions drawn uniformly from the buffer."""
        store, layouts, steps = self.store, self.layouts, self._hyper.n_step
        length = self._settings.network_settings.sequence_length
        rows = store.sample(self._rng, count * layouts.sequences, length)
        if layouts.memory_size:
            rows, valid = store.windows(rows, burn_in(self._settings), length, steps)
        else:
            valid = np.ones(len(rows), bool)
        rows = rows.reshape(count, -1)
        signal = self._settings.reward_signals.extrinsic
        later = store.look_ahead(rows, steps, signal.gamma)
        batch = {name: store.columns[name].take(rows, 0) for name in layouts.stored}
        for name in layouts.learned_from:
            if name.startswith("next_"):
                batch[name] = store.columns[name.removeprefix("next_")].take(later.row, 0)
        if layouts.memory_size:
            batch["ahead"] = (later.steps[..., None] == np.arange(1, steps + 1)).astype(np.float32)
        batch["reward"], batch["discount"] = later.reward * signal.strength, later.discount
        batch["valid"] = valid.reshape(count, -1).astype(np.float32)
        return batch

    def save(self, experience: bool) -> dict[str, Any]:
        saved: dict[str, Any] = {"rng": self._rng.bit_generator.state}
        if experience:
            saved["store"], saved["owed"], saved["counted"] = (
                self.store.save(),
                self._owed,
                self._counted,
            )
            saved["unnormalized"] = self.store.written - self._normalized
        return saved

    def load(self, saved: dict[str, Any]) -> None:
        self._rng.bit_generator.state = saved["rng"]
        if "store" in saved:
            self.store.load(saved["store"])
            self._owed, self._counted = saved["owed"], saved["counted"]
            self._normalized = max(0, self.store.written - saved["unnormalized"])

    def _update(self, learned: Learned, minibatches: Arrays, figures: dict[str, float]) -> Update:
        yield from ()  # one call to the learner, so nowhere to pause
        shared = normalizer_inputs(learned.normalizer)
        shared["learning_rate"] = np.array(figures["learning_rate"], np.float32)
        state, sums = self._learner.update(learned.state, minibatches, shared)
        count = len(minibatches["valid"])
        metrics = figures | {name: total / count for name, total in sums.items()}
        return Outcome(learned._replace(state=state), metrics, count)
