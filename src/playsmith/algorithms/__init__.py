"""Algorithms as pure functions, and the learner that compiles them."""

from typing import Any

from playsmith.algorithms.base import Algorithm
from playsmith.algorithms.cloning import Cloning
from playsmith.algorithms.dqn import DQN
from playsmith.algorithms.ppo import PPO
from playsmith.algorithms.sac import SAC
from playsmith.errors import PlaysmithError
from playsmith.networks.images import SMALLEST_SIDE
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.teaching import teaching_layouts


def make_algorithm(behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any]) -> Algorithm:
    _require_large_enough(behavior, spec, settings)
    match settings.trainer_type:
        case "dqn" if spec.actions.continuous:
            raise PlaysmithError(
                f"Behavior {behavior!r} has {spec.actions.continuous} continuous actions, and DQN "
                "picks only among discrete choices. Set trainer_type to sac or ppo."
            )
        case "dqn":
            return DQN(spec, settings)
        case "sac":
            return SAC(spec, settings)
        case "cloning":
            return Cloning(spec, settings, teaching_layouts(spec, settings))
    return PPO(spec, settings)


def _require_large_enough(
    behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any]
) -> None:
    signals = settings.reward_signals.learned.items()
    networks = {f"reward_signals.{name}.": each.network_settings for name, each in signals}
    for sensor in spec.observations:
        side = min(sensor.shape[1:]) if sensor.rank == 3 and min(sensor.shape) else 10**9
        for block, network in {"": settings.network_settings, **networks}.items():
            if side < (least := SMALLEST_SIDE[network.vis_encode_type]):
                fitting = next(kind for kind, needs in SMALLEST_SIDE.items() if needs <= side)
                raise PlaysmithError(
                    f"The image {sensor.name!r} of behavior {behavior!r} is {sensor.shape[2]} x "
                    f"{sensor.shape[1]}, and the {network.vis_encode_type} encoder needs at least "
                    f"{least} x {least}. Enlarge it, or set {block}network_settings."
                    f"vis_encode_type to {fitting}."
                )
