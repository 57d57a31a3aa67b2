"""Where the native host keeps each of a bundle's arrays."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from playsmith.experience.layouts import Layouts
from playsmith.export import plan_file
from playsmith.export.plan_file import Place
from playsmith.trainers.control import CONTROL, METRIC

Shape = tuple[int, ...]


class Spot(NamedTuple):
    place: Place
    offset: int
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Block(dict[str, Spot]):
    """Named arrays, one after another. `fixed` are the numbers that C expects at its start."""

    def __init__(self, place: Place, fixed: Iterable[str] = (), alignment: int = 1) -> None:
        self.size = 0
        self._place, self._alignment = place, alignment
        for name in fixed:
            self.add(name)

    def add(self, name: str, shape: Iterable[int] = (), pixels: bool = False) -> None:
        if name not in self:
            place = Place.ROW_BYTES if pixels else self._place
            spot = self[name] = Spot(place, self.size, tuple(shape))
            unit = self._alignment * (4 if pixels else 1)
            self.size += math.ceil(spot.size / unit) * self._alignment

    def offset(self, name: str) -> int:
        """0 for an array that it lacks."""
        return self[name].offset if name in self else 0


class HostMemory:
    """The blocks of one behavior. Their arrays are named as in a graph, or else as in a save."""

    def __init__(
        self,
        manifest: Mapping[str, Any],
        layouts: Layouts,
        *,
        metrics: Iterable[str],
        acting: Collection[str],
        normalized: Mapping[str, Shape],
        clipped: Mapping[str, Shape],
        history: int,
    ) -> None:
        """`acting` are the state arrays that both learn and act, which are checked for NaNs."""
        self.state = Block(Place.STATE, alignment=16)
        self.acting_size = 0
        for name in sorted(manifest["state"], key=lambda name: name not in acting):
            self.state.add(name, manifest["state"][name])
            self.acting_size = self.state.size if name in acting else self.acting_size

        self.row = Block(Place.ROW, plan_file.ROW_FIXED)
        for name, column in layouts.stored.items():
            self.row.add(name, column.shape, column.dtype is np.uint8)
        self.extra = Block(Place.EXTRA, plan_file.EXTRA_FIXED)
        self.extra["reward"] = self.extra["return"]  # a replay's sum of them
        for name in {"ahead", "critic_memory"} & layouts.learned_from.keys():
            self.extra.add(name, layouts.learned_from[name].shape)
        self.carried = Block(Place.EXTRA)
        self.carried.add("memory", (layouts.memory_size,))
        self.carried.add("history", (history,))

        self.shared = Block(Place.SHARED, plan_file.SHARED_FIXED)
        for name in metrics:
            self.shared.add(METRIC + name)
        for name in manifest.get("control", ()):
            self.shared.add(CONTROL + name)
        self.moments = Block(Place.MOMENTS)
        for key, shape in normalized.items():
            self.shared.add(f"{key}.mean", shape)
            self.shared.add(f"{key}.scale", shape)
            self.add_moments(f"normalizer/{key}", shape)

        replay = (f"replay/{name}" for name in plan_file.REPLAY_COUNTERS)
        self.counters = Block(Place.COUNTERS, (*plan_file.COUNTERS, *replay))
        self.usual = Block(Place.USUAL)
        for key, shape in clipped.items():
            self.usual.add(f"outliers/{key}/usual", shape)
            self.counters.add(f"outliers/{key}/counts", (2,))

    def add_moments(self, name: str, shape: Shape) -> None:
        self.moments.add(f"{name}/seen")
        self.moments.add(f"{name}/mean", shape)
        self.moments.add(f"{name}/variance", shape)

    @property
    def learned(self) -> dict[str, Spot]:
        """What a snapshot holds, by its name in a save."""
        return {f"state/{name}": spot for name, spot in self.state.items()} | self.moments

    @property
    def control(self) -> dict[str, Spot]:
        """By their names in a save."""
        values = ((name, spot) for name, spot in self.shared.items() if name.startswith(CONTROL))
        return {f"control/{name.removeprefix(CONTROL)}": spot for name, spot in values}
