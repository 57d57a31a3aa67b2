"""The host's half of the learned reward signals."""

from collections.abc import Generator
from typing import Any

import numpy as np

from playsmith.experience.columns import Column, Layout, draw_noise, game_action, policy_inputs
from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.passes import Fitting, fit, gather
from playsmith.trainers.protocols import Layouts, Learner, State

VAIL_LATENTS = 128
ENDLESS = ("curiosity", "rnd")
"""Signals whose worth does not stop with the episode: there is more to see in the next one."""


def reward_layouts(spec: BehaviorSpec, settings: TrainerSettings[Any]) -> Layouts:
    inputs = policy_inputs(spec, 0)
    seen = {key: inputs[key] for key in spec.observation_keys}
    stored = seen | game_action(spec)
    evaluated = stored | {"done": Column(())}
    if settings.reward_signals.learned.keys() & ENDLESS:
        evaluated |= {f"next_{key}": column for key, column in seen.items()}
    return Layouts(0, stored, evaluated, evaluated, (), settings.hyperparameters.batch_size, 1)


class LearnedRewards:
    def __init__(
        self,
        spec: BehaviorSpec,
        settings: TrainerSettings[Any],
        learner: Learner,
        recordings: Rollout | None,
        rng: np.random.Generator,
    ) -> None:
        self.layouts = reward_layouts(spec, settings)
        self._learner = learner
        self._recordings = recordings
        self._shown = np.flatnonzero(recordings.has_next) if recordings else None
        self._rng = rng
        gail = settings.reward_signals.gail
        self._noise: Layout = {
            "mixing_noise": Column(()),
            "vail_normal_noise": Column((VAIL_LATENTS if gail and gail.use_vail else 0,)),
        }

    def transitions(self, columns: Arrays, rows: Array, later: Array) -> Arrays:
        """Copies of what the models read, from `rows` and the rows that followed them."""
        batch = gather(columns, self.layouts.stored, rows)
        for name in self.layouts.evaluated:
            if name.startswith("next_"):
                batch[name] = columns[name.removeprefix("next_")].take(later, 0)
        return batch | {"done": columns["terminated"][later].astype(np.float32)}

    def pay(self, state: State, shared: Arrays, batch: Arrays) -> Arrays:
        """Each signal's reward for rows of `transitions`, before its strength."""
        return self._learner.evaluate(state, batch, shared)

    def pay_rollout(
        self, state: State, shared: Arrays, rollout: Rollout
    ) -> Generator[None, None, Arrays]:
        used, per_call = np.flatnonzero(rollout.has_next), self._learner.rows_per_call
        rewards: Arrays = {}
        for start in range(0, len(used), per_call):
            rows = used[start : start + per_call]
            paid = self.pay(state, shared, self.transitions(rollout.columns, rows, rows + 1))
            for name, values in paid.items():
                rewards.setdefault(name, np.zeros(len(rollout)))[rows] = values
            yield
        return rewards

    def minibatches(self, columns: Arrays, rows: Array, later: Array) -> Arrays:
        """For rows `[minibatch, row]`, of which -1 is padding. GAIL's recordings may repeat."""
        batch = self.transitions(columns, rows, later) | {"valid": (rows >= 0).astype(np.float32)}
        if self._recordings and self._shown is not None:
            shown = self._rng.choice(self._shown, rows.shape)
            recorded = self.transitions(self._recordings.columns, shown, shown + 1)
            batch |= {f"expert_{name}": x for name, x in recorded.items() if "next_" not in name}
            batch |= draw_noise(self._rng, self._noise, *rows.shape)
        return batch

    def fit_rollout(self, state: State, shared: Arrays, rollout: Rollout, plan: Array) -> Fitting:
        def build(rows: Array) -> Arrays:
            return self.minibatches(rollout.columns, rows, rows + 1)

        return fit(self._learner, self.layouts, state, shared, plan, build)

    def fit_drawn(self, state: State, shared: Arrays, minibatches: Arrays) -> Fitting:
        def build(lines: Array) -> Arrays:
            return {name: values[lines] for name, values in minibatches.items()}

        lines = np.arange(len(minibatches["valid"]))
        return fit(self._learner, self.layouts, state, shared, lines, build)
