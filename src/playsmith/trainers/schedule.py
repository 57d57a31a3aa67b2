"""The base of the update schedules, which decide when an algorithm updates, and on which rows."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from playsmith.experience.layouts import algorithm_layouts, reward_layouts
from playsmith.experience.normalizer import Moments, normalizer_inputs
from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import Hyper, TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.cloning import Cloner, recording_layouts
from playsmith.trainers.learned_rewards import LearnedRewards
from playsmith.trainers.learner import Fitting, Learned, Learner, State, Update


class Store(Protocol):
    """Where a trainer puts its rows."""

    def append(self, rows: Arrays) -> None: ...
    def amend(self, actions: Arrays) -> None: ...
    def drop(self, episodes: Array) -> None: ...


class Auxiliary(NamedTuple):
    """The learners and recordings that train beside an algorithm. Only the desktop has them."""

    group_critic: Learner | None = None
    rewards: Learner | None = None
    gail_recordings: Rollout | None = None
    cloning: Learner | None = None
    cloning_recordings: Rollout | None = None


class UpdateSchedule(ABC, Generic[Hyper]):
    """Keeps one kind of experience, and turns it into updates."""

    store: Store
    lag: int
    """Steps after which an update that runs beside the game is adopted."""

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: TrainerSettings[Hyper],
        learner: Learner,
        auxiliary: Auxiliary,
        rng: np.random.Generator,
    ) -> None:
        self.layouts = algorithm_layouts(spec, settings)
        self._hyper, self._max_steps = settings.hyperparameters, settings.max_steps
        self._signals, self._cloning = settings.reward_signals.active, settings.behavioral_cloning
        self._learner, self._rng, self._clips = learner, rng, settings.clip_outliers
        self._rewards = self._cloner = None
        if auxiliary.rewards:
            signals, recordings = settings.reward_signals, auxiliary.gail_recordings
            layouts = reward_layouts(spec, signals, self._hyper.batch_size)
            vail = bool(signals.gail and signals.gail.use_vail)
            self._rewards = LearnedRewards(auxiliary.rewards, layouts, recordings, vail, rng)
        if auxiliary.cloning and (recordings := auxiliary.cloning_recordings):
            network, batch_size = settings.network_settings, settings.cloning_batch_size
            layouts = recording_layouts(spec, network, batch_size, recordings)
            self._cloner = Cloner(auxiliary.cloning, layouts, recordings, rng)
        self._set_up(spec, settings, auxiliary)

    @property
    def wants_rows(self) -> bool:
        """False while the store is full and waits for an update."""
        return True

    def exploration(self, step: int) -> float:
        return self._hyper.exploration(step, self._max_steps)

    @abstractmethod
    def due(self) -> bool:
        """Whether there is enough new experience for an update."""

    @abstractmethod
    def begin(self, learned: Learned, step: int, open_episodes: Array) -> Update:
        """Start an update. It copies all that it needs now, so the game may go on storing rows."""

    def save(self, experience: bool) -> dict[str, Any]:
        saved: dict[str, Any] = {"rng": self._rng.bit_generator.state}
        return saved | ({"cloner": self._cloner.save()} if self._cloner else {})

    def load(self, saved: dict[str, Any]) -> None:
        self._rng.bit_generator.state = saved.get("rng", self._rng.bit_generator.state)
        if self._cloner and "cloner" in saved:
            self._cloner.load(saved["cloner"])

    @abstractmethod
    def _set_up(
        self, spec: BehaviorSpec, settings: TrainerSettings[Hyper], auxiliary: Auxiliary
    ) -> None:
        """Make the store, and keep the settings that this kind of schedule uses."""

    def _shared(self, normalizer: dict[str, Moments], step: int) -> tuple[Arrays, dict[str, float]]:
        """An update's inputs that are not per row, and the scheduled values among them."""
        scheduled = self._hyper.scheduled(step, self._max_steps)
        scalars = {name: np.array(value, np.float32) for name, value in scheduled.items()}
        return normalizer_inputs(normalizer) | scalars, scheduled

    def _clone(self, state: State, shared: Arrays, step: int, updates: int) -> Fitting:
        """The cloning, if any, that follows so many `updates` of the algorithm."""
        cloning, rate = self._cloning, self._hyper.learning_rate
        if not (self._cloner and cloning and updates and (rate := cloning.rate(rate, step))):
            return state, {}
        passes, most = updates * cloning.passes, cloning.samples_per_update
        return (yield from self._cloner.fit(state, shared, rate, passes, most))
