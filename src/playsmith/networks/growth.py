"""Moves a network's weights into one with more inputs, units or actions.

The larger network then computes what the smaller did: added inputs and units have no effect yet
(Berner et al. 2019, arXiv:1912.06680, appendix B). An added choice scores the mean of its branch's
old ones, so that it is never the best and never ruled out.
"""

import re
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from playsmith.networks.additions import Additions, Sources, extended, joined
from playsmith.networks.attention import ENTITY_WIDTH
from playsmith.spec import Array, BehaviorSpec

_RELATED = 0.5  # the least correlation of a layer's old and new weights. Chance gives about 0
_Rows = Mapping[str, tuple[int, int]]
_SENSOR_KEY = re.compile(r"obs_\d+")
_ONE_FOR_EACH_CHOICE = re.compile(r"\.(logits|head|values\.\w+)\.(weight|bias)$")
_READS_SENSORS = re.compile(r"(.*body)\.(layers\.0|hyper\.layers\.0|.*\.context)\.weight")
_Q_FUNCTION = re.compile(r"(.*)\.twins\.\d+\.layers\.0\.weight")
_TRUNK = re.compile(r"\.(layers|lstm|stages)\.")  # the weights that both networks must have


class Placement(NamedTuple):
    """Where the elements of one of the smaller network's arrays go."""

    old_name: str
    axes: tuple[Sources, ...]
    mixing: Array | None = None  # [old choice, new choice], in the place of the last axis's sources

    def spread(self, old: Any) -> Any:
        """An old array, of NumPy or JAX, in the new shape. Added inputs and units are zero."""
        for axis, sources in enumerate(self.axes):
            last = axis == old.ndim - 1
            old = (
                old @ self.mixing if last and self.mixing is not None else take(old, sources, axis)
            )
        return old

    def replace(self, old: Any, fresh: Any) -> Any:
        """As `spread`, but added units have the incoming weights of `fresh`, so they can learn."""
        added = self.axes[-1] < 0 if self.mixing is None else ~self.mixing.any(axis=0)
        if not added.any():
            return self.spread(old)
        return self.spread(old) + fresh * np.array(added, np.float32, ndmin=fresh.ndim)


def take(array: Any, sources: Sources, axis: int = 0) -> Any:
    """`array` at `sources`, and zeros at -1. It takes slices, since ONNX export has no gather."""
    xp = array.__array_namespace__()
    steps = np.diff(np.where(sources < 0, -1, sources - np.arange(len(sources)) + len(sources)))
    parts = []
    for start, end in pairwise([0, *(np.flatnonzero(steps) + 1).tolist(), len(sources)]):
        first, shape = int(sources[start]), list(array.shape)
        shape[axis] = end - start
        part = (*[slice(None)] * axis, slice(first, first + end - start))
        parts.append(np.zeros(shape, array.dtype) if first < 0 else array[part])
    return xp.concat(parts, axis=axis)


class Growth:
    """Places the arrays of an older state in a newer one."""

    def __init__(self, additions: Additions, old: Mapping[str, Array], new: Mapping[str, Array]):
        self._additions, self._old, self._new = additions, old, new

    def placements(self, *prefixes: str) -> dict[str, Placement] | None:
        """By new name, those of one network. None if it has other layers, or has shrunk."""
        placed = {}
        for name in (name for name in self._new if name.startswith(prefixes)):
            if (old_name := self._old_name(name)) in self._old:
                placed[name] = self._place(name, old_name)
            elif old_name and _TRUNK.search(name):
                return None
        kept, sensors = {each.old_name for each in placed.values()}, self._additions.sensors
        for name in self._old.keys() - kept:
            gone = any(key not in sensors.values() for key in _SENSOR_KEY.findall(name))
            if name.startswith(prefixes) and not gone:
                return None
        return placed if all(self._fits(name, each) for name, each in placed.items()) else None

    def related(self, placements: Mapping[str, Placement]) -> bool:
        """Whether a new network was trained on from the old, so that its units mean the same."""
        return all(
            _correlation(self._old[each.old_name], self._new[name], each) > _RELATED
            for name, each in placements.items()
            if name.endswith(".weight")
        )

    def rescaled(
        self,
        arrays: Mapping[str, Any],
        placements: Mapping[str, Placement],
        rescale: Callable[[Any, Any, _Rows], tuple[Any, Any]],
    ) -> dict[str, Any]:
        """What `rescale` makes of each old layer that reads the sensors, by its old names."""
        changed = {}
        for name, placement in placements.items():
            if rows := self._rows(name):
                weight = placement.old_name
                bias = weight.removesuffix("weight") + "bias"
                changed[weight], changed[bias] = rescale(arrays[weight], arrays[bias], rows)
        return changed

    def _rows(self, name: str) -> _Rows:
        """Where each sensor's rows start and end in the old layer, if that reads the sensors."""
        if not (reading := self._reading(name)):
            return {}
        widths = _widths(self._additions.old, self._old, *reading)
        ends = accumulate(widths.values())
        return {key: (end - n, end) for (key, n), end in zip(widths.items(), ends, strict=True)}

    def _old_name(self, name: str) -> str:
        """Empty for the encoder of an added sensor."""
        if not (key := _SENSOR_KEY.search(name)):
            return name
        was = self._additions.sensors.get(key[0])
        return name.replace(key[0], was) if was else ""

    def _place(self, name: str, old_name: str) -> Placement:
        before, after = self._old[old_name].shape, self._new[name].shape
        axes, mixing = [extended(*sizes) for sizes in zip(before, after, strict=True)], None
        if reading := self._reading(name):
            axes[0] = self._sensor_sources(name, *reading)
        if _Q_FUNCTION.fullmatch(name):  # which takes the continuous action after its features
            old, new = (
                self._additions.old.actions.continuous,
                self._additions.new.actions.continuous,
            )
            features = axes[0] if reading else extended(before[0] - old, after[0] - new)
            axes[0] = joined((0, features), (before[0] - old, extended(old, new)))
        if name.endswith("log_temperature") and not self._additions.old.actions.continuous:
            ahead = min(1, self._additions.new.actions.continuous)  # its part comes first
            axes[0] = joined((0, extended(0, ahead)), (0, extended(before[0], after[0] - ahead)))
        if ".lstm." in name:  # four gates side by side
            units = extended(before[-1] // 4, after[-1] // 4)
            axes[-1] = joined(*((gate * before[-1] // 4, units) for gate in range(4)))
        if _ONE_FOR_EACH_CHOICE.search(name) and self._additions.new.actions.branches:
            axes[-1], mixing = self._additions.choices, self.mixing
        return Placement(old_name, tuple(axes), mixing)

    def _fits(self, name: str, placement: Placement) -> bool:
        before, after = self._old[placement.old_name].shape, self._new[name].shape
        if ".hyper." in name:  # the layer that it makes is scaled by its width
            return bool(before[-1] == after[-1])
        if placement.mixing is not None and len(placement.mixing) != before[-1]:
            return False
        first = bool(self._reading(name))  # the rows of a sensor that is gone are left behind
        return all(old <= new for old, new in zip(before[first:], after[first:], strict=True))

    def _reading(self, name: str) -> tuple[str, str] | None:
        """The body whose sensors a layer reads, and which of its layers that is."""
        if found := _READS_SENSORS.fullmatch(name):
            return found[1], found[2]
        found = _Q_FUNCTION.fullmatch(name)
        if found and f"{found[1]}.body.layers.0.weight" not in self._new:
            return f"{found[1]}.body", ""
        return None

    def _sensor_sources(self, name: str, body: str, layer: str) -> Sources:
        additions, rows, parts = self._additions, self._rows(name), []
        for key, width in _widths(additions.new, self._new, body, layer).items():
            start, end = rows.get(additions.sensors.get(key, ""), (0, 0))
            vector = additions.new.sensors[key].rank == 1
            parts.append((start, additions.values(key) if vector else extended(end - start, width)))
        return joined(*parts)

    @property
    def mixing(self) -> Array:
        """`[old choice, new choice]`: how much of an old choice's score each new one gets."""
        old, new = self._additions.old.actions, self._additions.new.actions
        mixing = np.zeros((old.choices, new.choices), np.float32)
        for was, now in zip(old.branch_slices, new.branch_slices, strict=False):
            size = was.stop - was.start
            mixing[was, now] = 1 / size
            mixing[was, now.start : now.start + size] = np.eye(size)
        return mixing


def _correlation(old: Array, new: Array, placement: Placement) -> float:
    """The cosine between a layer's old weights and the new ones in their places."""
    placement = placement._replace(mixing=None)
    old, new = placement.spread(old), new * placement.spread(np.ones_like(old))
    lengths = np.linalg.norm(old) * np.linalg.norm(new)
    return float((old * new).sum() / lengths) if lengths else 1.0


def _widths(
    spec: BehaviorSpec, state: Mapping[str, Array], body: str, layer: str
) -> dict[str, int]:
    """How many features each sensor gives a layer, in the order of `SensorEncoders`."""
    widths = {}
    for key, sensor in sorted(spec.sensors.items(), key=lambda item: item[1].rank == 2):
        skipped = (layer.startswith("hyper") and not sensor.goal) or (
            layer.endswith("context") and sensor.rank == 2
        )
        if min(sensor.shape) and not skipped:
            image = state.get(f"{body}.senses.images.{key}.dense.bias", ())
            widths[key] = {1: sensor.shape[0], 2: ENTITY_WIDTH, 3: len(image)}[sensor.rank]
    return widths
