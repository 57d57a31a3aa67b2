"""Makes the algorithm that a behavior's settings name, if it can learn that behavior."""

import pkgutil
from typing import Any

from playsmith.algorithms.base import Algorithm
from playsmith.errors import PlaysmithError
from playsmith.experience.layouts import algorithm_layouts
from playsmith.networks.images import SMALLEST_SIDE
from playsmith.settings.behavior import NetworkSettings, TrainerSettings
from playsmith.spec import BehaviorSpec


def make_algorithm(
    behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any]
) -> Algorithm[Any, Any]:
    network, signals = settings.network_settings, settings.reward_signals
    _require_large_images(behavior, spec, network, "")
    for name, each in signals.learned.items():
        _require_large_images(behavior, spec, each.network_settings, f"reward_signals.{name}.")
    if spec.actions.continuous and not settings.algorithm.continuous:
        raise PlaysmithError(
            f"Behavior {behavior!r} has {spec.actions.continuous} continuous actions, and "
            f"{settings.trainer_type.upper()} picks only among discrete choices. Set trainer_type "
            "to sac or ppo."
        )
    name = f"playsmith.algorithms.{settings.algorithm.functions}"
    kind: type[Algorithm[Any, Any]] = pkgutil.resolve_name(name)
    layouts = algorithm_layouts(spec, settings)
    return kind(spec, layouts, network, settings.hyperparameters, tuple(signals.active))


def _require_large_images(
    behavior: str, spec: BehaviorSpec, network: NetworkSettings, block: str
) -> None:
    least = SMALLEST_SIDE[network.vis_encode_type]
    for sensor in spec.observations:
        if sensor.rank == 3 and min(sensor.shape) and (side := min(sensor.shape[1:])) < least:
            fitting = next(kind for kind, needs in SMALLEST_SIDE.items() if needs <= side)
            raise PlaysmithError(
                f"The image {sensor.name!r} of behavior {behavior!r} is {sensor.shape[2]} x "
                f"{sensor.shape[1]}, and the {network.vis_encode_type} encoder needs at least "
                f"{least} x {least}. Enlarge it, or set {block}network_settings."
                f"vis_encode_type to {fitting}."
            )
