"""What may learn beside an algorithm's own functions. Only the desktop has these."""

from typing import Any, NamedTuple

import numpy as np

from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.cloner import Cloner, recording_layouts
from playsmith.trainers.protocols import Learner
from playsmith.trainers.rewards import LearnedRewards


class Aids(NamedTuple):
    group_critic: Learner | None = None
    rewards: Learner | None = None
    gail_recordings: Rollout | None = None
    cloning: Learner | None = None
    cloning_recordings: Rollout | None = None

    def hosts(
        self, spec: BehaviorSpec, settings: TrainerSettings[Any], rng: np.random.Generator
    ) -> tuple[LearnedRewards | None, Cloner | None]:
        rewards = cloner = None
        if self.rewards:
            rewards = LearnedRewards(spec, settings, self.rewards, self.gail_recordings, rng)
        if self.cloning and self.cloning_recordings:
            layouts = recording_layouts(spec, settings, self.cloning_recordings)
            cloner = Cloner(self.cloning, layouts, self.cloning_recordings, rng)
        return rewards, cloner


NO_AIDS = Aids()
