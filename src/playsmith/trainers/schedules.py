"""Which update schedule serves which algorithm."""

from typing import Any

import numpy as np

from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import PPOSettings, TeachingSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.aids import Aids
from playsmith.trainers.off_policy import OffPolicySchedule
from playsmith.trainers.on_policy import OnPolicySchedule
from playsmith.trainers.protocols import Learner, UpdateSchedule
from playsmith.trainers.teaching import TeachingSchedule


def make_schedule(
    spec: BehaviorSpec,
    settings: TrainerSettings[Any],
    learner: Learner,
    aids: Aids,
    rng: np.random.Generator,
) -> UpdateSchedule:
    if isinstance(settings.hyperparameters, PPOSettings):
        return OnPolicySchedule(spec, settings, learner, aids, rng)
    if isinstance(settings.hyperparameters, TeachingSettings):
        return TeachingSchedule(spec, settings, learner, rng)
    return OffPolicySchedule(spec, settings, learner, aids, rng)
