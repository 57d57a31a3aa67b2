"""The trainer's side of curiosity, RND and GAIL. Their maths is in `algorithms.rewards`."""

from collections.abc import Generator
from functools import partial

import numpy as np

from playsmith.experience.columns import Column, draw_noise
from playsmith.experience.layouts import VAIL_LATENTS, Layouts
from playsmith.experience.rollout import Rollout
from playsmith.spec import Array, Arrays
from playsmith.trainers.learner import Fitting, Learner, State
from playsmith.trainers.minibatches import fit, gather


class LearnedRewards:
    """Picks the rows that the reward models score and learn from, and runs them."""

    def __init__(
        self,
        learner: Learner,
        layouts: Layouts,
        recordings: Rollout | None,
        vail: bool,
        rng: np.random.Generator,
    ) -> None:
        self.learner, self.layouts = learner, layouts
        self._recordings, self._rng = recordings, rng
        self._shown = np.flatnonzero(recordings.has_next) if recordings else None
        latents = Column((VAIL_LATENTS * vail,))
        self._noise = {"mixing_noise": Column(()), "vail_normal_noise": latents}

    def transitions(self, columns: Arrays, rows: Array, later: Array) -> Arrays:
        """Copies of what the models read, from `rows` and the rows that followed them."""
        batch = gather(columns, self.layouts.stored, rows)
        for name in self.layouts.evaluated:
            if name.startswith("next_"):
                batch[name] = columns[name.removeprefix("next_")].take(later, 0)
        return batch | {"done": columns["terminated"][later].astype(np.float32)}

    def for_rollout(
        self, state: State, shared: Arrays, rollout: Rollout
    ) -> Generator[None, None, Arrays]:
        """Each signal's reward for every row, before its strength."""
        used, per_call = np.flatnonzero(rollout.has_next), self.learner.rows_per_call
        rewards: Arrays = {}
        for start in range(0, len(used), per_call):
            rows = used[start : start + per_call]
            batch = self.transitions(rollout.columns, rows, rows + 1)
            for name, values in self.learner.evaluate(state, batch, shared).items():
                rewards.setdefault(name, np.zeros(len(rollout)))[rows] = values
            yield
        return rewards

    def minibatches(self, columns: Arrays, rows: Array, later: Array) -> Arrays:
        """Minibatches of rows `[minibatch, row]` (-1 is padding), with recorded ones for GAIL."""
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

        return fit(self.learner, self.layouts, state, shared, plan, build)

    def fit_drawn(self, state: State, shared: Arrays, minibatches: Arrays) -> Fitting:
        build = partial(gather, minibatches, minibatches.keys())
        lines = np.arange(len(minibatches["valid"]))
        return fit(self.learner, self.layouts, state, shared, lines, build)
