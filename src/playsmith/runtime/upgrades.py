"""Turns a save of an older bundle into one of this bundle, as an entry of its manifest says."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from playsmith.experience.columns import BOOKKEEPING, Layout
from playsmith.experience.layouts import algorithm_layouts
from playsmith.runtime.graph import OnnxGraph
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.trainers.learner import NEW

OLD = "old."
"""What an upgrade's graph puts before the name of an array of the save."""
COUNTERS = "step", "gradient_steps"


def with_arrays(learned: Mapping[str, Any], arrays: Arrays) -> dict[str, Any]:
    """A copy of a tree, in which arrays that are named as in a save have been replaced."""
    tree = copy.deepcopy(dict(learned))
    for name, array in arrays.items():
        *parents, key = name.split("/")
        holder = reduce(getitem, parents, tree)
        holder[key] = int(array) if key == "seen" else array.astype(holder.get(key, array).dtype)
    return tree


@dataclass(frozen=True)
class Upgrade:
    """One entry of a manifest's `upgrades`. docs/bundle-format.md describes it."""

    entry: Mapping[str, Any]
    graph: bytes | None
    id: str
    note: str

    def apply(
        self,
        saved: dict[str, Any],
        shipped: dict[str, Any],
        spec: BehaviorSpec,
        settings: TrainerSettings[Any],
    ) -> dict[str, Any]:
        """The tree of a save of the bundle that ships `shipped`, from that of an older save."""
        tree = with_arrays({"control": {}} | shipped, self._run(saved, shipped["state"]))
        for name in COUNTERS:
            tree[name] += max(0, saved[name] - self.entry[name])
        tree |= {key: saved[key] for key in ("episodes_ended", "recent_rewards", "episodes_begun")}
        if self.entry["columns"] is None or "replay" not in saved["schedule"]:
            return tree | {"schedule": {}}
        store = saved["schedule"]["replay"]["store"]
        columns = self._columns(store["columns"], algorithm_layouts(spec, settings).stored)
        rows = min(store["written"], settings.hyperparameters.buffer_size)
        owed = min(self.entry["updates"], rows / settings.hyperparameters.steps_per_update)
        store = store | {"columns": columns, "completed": rows}
        return tree | {"schedule": {"replay": {"store": store, "ledger": [owed, rows, 0]}}}

    def _run(self, saved: dict[str, Any], state: Arrays) -> Arrays:
        if self.graph is None:
            return {}
        graph = OnnxGraph(self.graph)
        inputs = graph.blank_inputs() | state
        for name in (name for name in graph.inputs if name.startswith(OLD)):
            array = reduce(getitem, name.removeprefix(OLD).split("/"), saved)
            inputs[name] = np.asarray(array, np.float32).reshape(inputs[name].shape)
        outputs = graph(inputs)
        if not all(np.isfinite(array).all() for array in outputs.values()):
            raise ValueError("it gives numbers that are not finite")
        return {name.removeprefix(NEW): array for name, array in outputs.items()}

    def _columns(self, old: Arrays, layout: Layout) -> Arrays:
        rows, columns = len(old["next"]), {n: old[n] for n in (*BOOKKEEPING, "next", "previous")}
        for name, column in self.entry["columns"].items():
            values = old[column["from"]] if column["from"] else np.zeros((rows, 1))
            if "index" in column:
                index, flat = np.array(column["index"]), values.reshape(rows, -1 if rows else 1)
                values = np.where(index < 0, column["fill"], flat.take(index, 1, mode="clip"))
            if column["from"] or "index" in column:
                columns[name] = values.reshape(rows, *layout[name].shape)
        return columns
