"""Which update schedule serves which algorithm."""

from typing import Any

import numpy as np

from playsmith.settings import PPOSettings, TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.off_policy import OffPolicySchedule
from playsmith.trainers.on_policy import OnPolicySchedule
from playsmith.trainers.protocols import Learner, UpdateSchedule


def make_schedule(
    spec: BehaviorSpec, settings: TrainerSettings[Any], learner: Learner, rng: np.random.Generator
) -> UpdateSchedule:
    if isinstance(settings.hyperparameters, PPOSettings):
        return OnPolicySchedule(spec, settings, learner, rng)
    return OffPolicySchedule(spec, settings, learner, rng)
