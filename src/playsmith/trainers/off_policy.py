"""Off-policy updates, as in DQN and SAC: minibatches drawn at random from a replay buffer."""

from typing import Any

import numpy as np

from playsmith.experience.columns import draw_noise
from playsmith.experience.layouts import NON_EPISODIC, burn_in
from playsmith.experience.normalizer import update_normalizer
from playsmith.experience.replay import ReplayBuffer
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import ReplaySettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.learner import Learned, Update, UpdateResult
from playsmith.trainers.minibatches import gather
from playsmith.trainers.schedule import Auxiliary, UpdateSchedule


class OffPolicySchedule(UpdateSchedule[ReplaySettings]):
    """Runs one gradient step for every `steps_per_update` steps of the game."""

    def _set_up(
        self, spec: BehaviorSpec, settings: TrainerSettings[ReplaySettings], auxiliary: Auxiliary
    ) -> None:
        network, hyper = settings.network_settings, self._hyper
        self.store = self.buffer = ReplayBuffer(self.layouts.stored, hyper.buffer_size)
        self.lag = hyper.update_interval
        self._length, self._burn_in = network.sequence_length, burn_in(network, hyper.burn_in)
        self._noise = {n: c for n, c in self.layouts.learned_from.items() if n.endswith("_noise")}
        self._owed = self._rewards_owed = 0.0  # updates of the algorithm, and of the reward models
        self._counted = 0  # steps, when `_owed` was last raised
        self._normalized = 0  # the buffer's `written` when the normaliser last took in rows

    def due(self) -> bool:
        return self._owes_updates(self.buffer.completed) and self.buffer.transitions > 0

    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        count = min(int(self._owed), self.layouts.minibatches_in(self._learner.rows_per_call))
        self._owed -= count
        if learned.normalizer:
            fresh, self._normalized = self.buffer.rows_since(self._normalized), self.buffer.written
            normalizer = update_normalizer(
                learned.normalizer, self.buffer.columns, fresh, self._clips
            )
            learned = learned._replace(normalizer=normalizer)
        rows, valid = self._draw(count)
        minibatches, to_reward, to_fit = self._minibatches(rows, valid), {}, {}
        if self._rewards:
            hyper, columns, links = self._hyper, self.buffer.columns, self.buffer.columns["next"]
            to_reward = self._rewards.transitions(columns, rows.ravel(), links[rows.ravel()])
            earned = count * hyper.steps_per_update / hyper.steps_per_reward_update
            owed, self._rewards_owed = divmod(self._rewards_owed + earned, 1)
            if owed:
                drawn = self.buffer.sample(self._rng, int(owed) * hyper.batch_size)
                drawn = drawn.reshape(int(owed), -1)
                to_fit = self._rewards.minibatches(columns, drawn, links[drawn])
        return self._update(learned, step, minibatches, to_reward, to_fit)

    def minibatches(self, count: int) -> Arrays:
        """Copies `[minibatch, row, ...]` of transitions drawn uniformly from the buffer."""
        return self._minibatches(*self._draw(count))

    def save(self, experience: bool) -> dict[str, Any]:
        saved = super().save(experience) | {"rewards_owed": self._rewards_owed}
        if experience:
            counts = [self._owed, self._counted, self.buffer.written - self._normalized]
            saved["replay"] = {"store": self.buffer.save(), "ledger": counts}
        return saved

    def load(self, saved: dict[str, Any]) -> None:
        super().load(saved)
        self._rewards_owed = saved.get("rewards_owed", 0.0)  # which a version 1 teaching save lacks
        if "replay" in saved:
            self.buffer.load(saved["replay"]["store"])
            self._owed, self._counted, unnormalized = saved["replay"]["ledger"]
            self._normalized = max(0, self.buffer.written - unnormalized)

    def _owes_updates(self, steps: int) -> bool:
        """Count the updates that new steps have earned, and say whether a whole one is due."""
        hyper = self._hyper
        fresh = steps - max(self._counted, hyper.warm_up)
        if fresh >= hyper.update_interval:
            self._counted = steps
            # A host that falls behind is let off the updates for steps that have left the buffer.
            most = max(1.0, max(fresh, hyper.buffer_size) / hyper.steps_per_update)
            self._owed = min(self._owed + fresh / hyper.steps_per_update, most + 1)
        return self._owed >= 1

    def _draw(self, count: int) -> tuple[Array, Array]:
        """Rows `[minibatch, row]`, and which of them are learned from."""
        windows = "ahead" in self.layouts.learned_from
        stride = self._length if windows else 1
        rows = self.buffer.sample(self._rng, count * self.layouts.sequences, stride)
        valid = np.ones(len(rows), bool)
        if windows:
            window = self._burn_in, self._length, self._hyper.look_ahead
            rows, valid = self.buffer.windows(rows, *window)
        return rows.reshape(count, -1), valid.reshape(count, -1)

    def _minibatches(self, rows: Array, valid: Array) -> Arrays:
        columns, layouts, signals = self.buffer.columns, self.layouts, self._signals
        steps = self._hyper.look_ahead
        later = self.buffer.look_ahead(rows, steps, next(iter(signals.values())).gamma)
        batch = gather(columns, layouts.stored, rows)
        batch |= draw_noise(self._rng, self._noise, *rows.shape)
        for name in layouts.learned_from:
            if name.startswith("next_") and name not in batch:
                batch[name] = columns[name.removeprefix("next_")].take(later.row, 0)
        if "ahead" in layouts.learned_from:
            batch["ahead"] = (later.steps[..., None] == np.arange(1, steps + 1)).astype(np.float32)
        batch["reward"], batch["discount"] = np.zeros((2, *rows.shape, len(signals)), np.float32)
        ended = columns["terminated"][later.row]
        for index, (name, signal) in enumerate(signals.items()):
            goes_on = True if name in NON_EPISODIC else ~ended
            batch["discount"][..., index] = signal.gamma**later.steps * goes_on
            if name == "extrinsic":
                batch["reward"][..., index] = signal.strength * later.reward
        return batch | {"valid": valid.astype(np.float32)}

    def _update(
        self, learned: Learned, step: int, minibatches: Arrays, to_reward: Arrays, to_fit: Arrays
    ) -> Update:
        state, count = learned.state, len(minibatches["valid"])
        shared, metrics = self._shared(learned.normalizer, step)
        if self._rewards:
            # They are worked out afresh for each draw, since their models keep changing.
            rewards = self._rewards.learner.evaluate(state, to_reward, shared)
            metrics |= self._add_learned_rewards(minibatches, rewards)
            yield
        state, sums = self._learner.update(state, minibatches, shared)
        metrics |= {name: total / count for name, total in sums.items()}
        if self._rewards and to_fit:
            state, means = yield from self._rewards.fit_drawn(state, shared, to_fit)
            metrics |= means
        state, means = yield from self._clone(state, shared, step, count)
        return UpdateResult(learned._replace(state=state), metrics | means, count)

    def _add_learned_rewards(self, minibatches: Arrays, rewards: Arrays) -> dict[str, float]:
        """Put these into the column `reward` at their strength, and give their means."""
        valid, metrics = minibatches["valid"], {}
        for index, (name, signal) in enumerate(self._signals.items()):
            if name in rewards:
                reward = signal.strength * rewards[name].reshape(valid.shape) * valid
                minibatches["reward"][..., index] = reward
                metrics[f"{name}_step_reward"] = float(reward.sum() / valid.sum())
        return metrics
