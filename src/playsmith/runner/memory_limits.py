"""Refuses networks, batches and buffers that cannot fit in memory, before they are allocated."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from playsmith.config.run_settings import RunSettings
from playsmith.errors import PlaysmithError
from playsmith.experience.columns import BOOKKEEPING, row_bytes
from playsmith.experience.layouts import Layouts
from playsmith.settings.behavior import NetworkSettings, TrainerSettings
from playsmith.spec import BehaviorSpec

MOST_LAYERS = 1000
MOST_WEIGHTS = 500_000_000  # in one network: an ONNX file holds 2 GB
_USABLE = 0.9  # of the machine's memory
# Both are a little under what PPO takes on a CPU, so that what would fit is not refused.
_BYTES_PER_WEIGHT = 40  # with its gradient, Adam's moments and the copies that act and are saved
_BYTES_PER_ACTIVATION = 8
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def machine_memory() -> int:
    """The machine's memory in bytes, or its container's if that is less."""
    limits: list[int] = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_room_for_run(settings: RunSettings) -> None:
    """Refuse networks that fit no game, before the game and JAX, which are slow to start."""
    for name, own in settings.behaviors.items():
        require_room_for_networks(f"behavior {name!r}", None, own)
    if settings.default_settings:
        require_room_for_networks("default_settings", None, settings.default_settings)


def require_room_for_networks(
    owner: str, spec: BehaviorSpec | None, settings: TrainerSettings[Any]
) -> None:
    for block, network, _ in _networks(settings):
        if network.num_layers > MOST_LAYERS:
            raise PlaysmithError(
                f"In {owner}, {block}.num_layers is {network.num_layers:,}, and the "
                f"limit is {MOST_LAYERS:,}. Most games need 1 to 3."
            )
        own = _weights(spec, network, block)
        if own.total() > MOST_WEIGHTS:
            raise PlaysmithError(
                f"A network of {owner} would have about {own.total():,} weights, "
                f"and the limit is {MOST_WEIGHTS:,}. {own.most_common(1)[0][0]}."
            )
    weights, room = count_weights(spec, settings), machine_memory()
    if (needed := _BYTES_PER_WEIGHT * weights.total()) > _USABLE * room:
        raise PlaysmithError(
            f"The networks of {owner} need {_compare(needed, room)}. "
            f"{weights.most_common(1)[0][0]}."
        )


def require_room_for_experience(
    behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any], layouts: Layouts
) -> None:
    """Refuse too large a minibatch or buffer. A buffer would fail only hours later, when full."""
    hyper, room = settings.hyperparameters, machine_memory()
    copies = 2.25 if settings.algorithm.experience in ("rollout", "group_rollout") else 1
    each = math.ceil(copies * (row_bytes(BOOKKEEPING | layouts.stored) + 8))
    if hyper.buffer_size * each > _USABLE * room:
        raise PlaysmithError(
            f"The buffer of behavior {behavior!r} needs {_compare(hyper.buffer_size * each, room)}"
            f". Lower buffer_size from {hyper.buffer_size:,} to about "
            f"{float(f'{0.5 * room / each:.1g}'):,.0f}, or make the observations smaller."
        )
    units = max(count * _activations(spec, network) for _, network, count in _networks(settings))
    each = row_bytes(layouts.learned_from) + _BYTES_PER_ACTIVATION * units
    sizes = {"batch_size": hyper.batch_size}
    if settings.network_settings.memory:
        sizes["burn_in"] = getattr(hyper, "burn_in", None) or 0
    sizes["n_step"] = getattr(hyper, "n_step", 0)
    each += 8 * sizes["n_step"]
    if (needed := layouts.minibatch_rows * each) > _USABLE * room:
        key = max(sizes, key=sizes.__getitem__)
        raise PlaysmithError(
            f"One minibatch of behavior {behavior!r} needs {_compare(needed, room)}. "
            f"Lower {key} from {sizes[key]:,}, or make the network smaller."
        )


def count_weights(spec: BehaviorSpec | None, settings: TrainerSettings[Any]) -> Counter[str]:
    """Roughly how many weights a behavior learns, by the advice that would make them fewer."""
    weights: Counter[str] = Counter()
    for block, network, count in _networks(settings):
        weights.update({key: count * n for key, n in _weights(spec, network, block).items()})
    return weights


def _networks(settings: TrainerSettings[Any]) -> list[tuple[str, NetworkSettings, int]]:
    """Each block of network settings: its key, what applies of it, and how often it is built."""
    shared = getattr(settings.hyperparameters, "shared_critic", False)
    count = 1 if shared else settings.algorithm.networks
    found = [("network_settings", settings.network_settings, count)]
    for name, signal in settings.reward_signals.learned.items():
        plain = replace(signal.network_settings, memory=None, goal_conditioning_type="none")
        count = 2 if name == "rnd" else 1  # a predictor and its target
        found.append((f"reward_signals.{name}.network_settings", plain, count))
    return found


def _weights(spec: BehaviorSpec | None, network: NetworkSettings, block: str) -> Counter[str]:
    """Count one network's weights. With no `spec`, only those that it has in any game."""
    units, layers = network.hidden_units, max(1, network.num_layers)
    cells, lower = network.memory_size // 2, f"Lower {block}.hidden_units from {units:,}"
    dense = f"{lower}, or num_layers from {layers:,}" if layers > 3 else lower
    weights = Counter({dense: (layers - 1) * units**2 + (1 + 4 * cells) * units})
    weights[f"Lower {block}.memory.memory_size from {2 * cells:,}"] = 4 * cells**2
    if spec:
        width, pixels = _encoder_sizes(spec, network)
        outputs = spec.actions.continuous + spec.actions.choices
        ends = (pixels + width) * units + (cells or units) * outputs
        weights[f"{lower}, or use fewer observations or actions"] = ends
        if _has_hypernetwork(spec, network):
            made = (units if layers > 1 else width) * units
            weights[f"{lower}, or set goal_conditioning_type to none"] = made * units
    return weights


def _encoder_sizes(spec: BehaviorSpec, network: NetworkSettings) -> tuple[int, int]:
    """The inputs of the first dense layer, and those of the image encoders' last layers."""
    from playsmith.networks.encoders import SensorEncoders
    from playsmith.networks.images import SMALLEST_SIDE

    kind = network.vis_encode_type
    sides = [min(each.shape[1:]) for each in spec.observations if each.rank == 3]
    if any(0 < side < SMALLEST_SIDE[kind] for side in sides):
        kind = "fully_connected"  # `make_algorithm` refuses it
    # With one unit the encoders are small, and still show how many features they give.
    narrow = replace(network, hidden_units=1, vis_encode_type=kind)
    encoders = SensorEncoders.create(np.random.default_rng(0), spec, narrow)
    width = encoders.width + len(encoders.images) * (network.hidden_units - 1)
    return width, sum(len(each.dense.weight) for each in encoders.images.values())


def _has_hypernetwork(spec: BehaviorSpec, network: NetworkSettings) -> bool:
    from playsmith.networks.body import conditioning_goals

    return bool(conditioning_goals(spec, network))


def _activations(spec: BehaviorSpec, network: NetworkSettings) -> int:
    """How many values one row keeps for the gradient, outside the encoders."""
    units = network.hidden_units
    made = units**2 if _has_hypernetwork(spec, network) and network.num_layers > 1 else 0
    return max(1, network.num_layers) * units + 2 * network.memory_size + made // 2


def _compare(needed: int, room: int) -> str:
    whole, tenths = divmod(needed // 10**8, 10)  # a float could overflow
    return f"{whole:,}.{tenths} GB, and this machine has {room / 1e9:,.1f}"
