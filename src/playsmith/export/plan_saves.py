"""The tables from which the native host writes saves, loads them, and upgrades older ones."""

from collections.abc import Mapping
from typing import Any

import onnx

from playsmith.export.host_memory import HostMemory, Spot
from playsmith.export.plan_file import Graph, Need, Place, PlanWriter, Table, Type
from playsmith.export.program import compile_graph
from playsmith.runtime.upgrades import OLD
from playsmith.settings.behavior import TrainerSettings
from playsmith.storage import file_name
from playsmith.trainers.learner import NEW

_TYPES = {Place.MOMENTS: Type.F64, Place.COUNTERS: Type.F64, Place.ROW_BYTES: Type.U8}


class SaveTables:
    """Writes the tables of a plan that concern saves."""

    def __init__(
        self,
        writer: PlanWriter,
        memory: HostMemory,
        manifest: Mapping[str, Any],
        files: Mapping[str, bytes],
        settings: TrainerSettings[Any],
    ) -> None:
        self.scratch = 0
        """How much of it the upgrades' graphs need."""
        self._writer, self._memory, self._manifest, self._files = writer, memory, manifest, files
        self._rollout = settings.algorithm.experience == "rollout"
        self._scales_rewards = self._rollout and settings.hyperparameters.scale_rewards

    def arrays(self) -> Table:
        memory, entries = self._memory, {}
        learned = {
            name: spot
            for name, spot in memory.learned.items()
            if self._scales_rewards or not name.startswith("returns/")
        }
        for name, spot in (learned | memory.control | memory.usual | memory.counters).items():
            need = Need.REQUIRED if name.startswith(("state/", "normalizer/")) else Need.OPTIONAL
            if not name.startswith("replay/"):
                entries[name] = spot, 0, need
            elif not self._rollout:
                entries[name] = spot, 0, Need.WITH_EXPERIENCE
        for copy in range(1, self._manifest.get("snapshots", 0) + 1):
            for name, spot in learned.items():
                entries[f"snapshots/{copy}/{name}"] = spot, copy, Need.OPTIONAL
        # The host finds them quickest in the order of a file.
        names = sorted(entries, key=lambda name: (_type_of(entries[name][0]), name))
        return self._writer.table(self._array(name, *entries[name]) for name in names)

    def columns(self) -> Table:
        row = self._memory.row
        names = [name for name in row if row[name].size and (self._rollout or name != "overruled")]
        return self._writer.table(self._column({"from": name}, row[name]) for name in sorted(names))

    def policy_weights(self) -> Table:
        spots = self._memory.state | self._memory.shared
        return self._writer.table(
            (spots[name].place, spots[name].offset, spots[name].size, at)
            for name, at in self._manifest["policy"]["offsets"].items()
        )

    def upgrades(self) -> Table:
        return self._writer.table(map(self._upgrade, self._manifest.get("upgrades", ())))

    def _array(
        self, name: str, spot: Spot, copy: int = 0, need: Need = Need.REQUIRED
    ) -> tuple[int, ...]:
        texts = self._writer.text(name), self._writer.text(",".join(map(str, spot.shape)))
        return *texts, _type_of(spot), spot.place, spot.offset, spot.size, copy, need

    def _column(self, source: Mapping[str, Any], spot: Spot) -> tuple[Any, ...]:
        """`source` is as in an upgrade's `columns`."""
        index = source.get("index", () if source["from"] else [-1] * spot.size)
        fill = map(float, source.get("fill", [0] * len(index)))
        elements = self._writer.table(zip(index, fill, strict=True))
        return self._array(f"rows/{source['from']}", spot), bool(source["from"]), elements

    def _upgrade(self, entry: Mapping[str, Any]) -> tuple[Any, ...]:
        writer, row = self._writer, self._memory.row
        kept = {name: {"from": name} for name in ("reward", "terminated")}
        columns = {} if entry["columns"] is None else kept | entry["columns"]
        return (
            writer.text(entry["id"]),
            writer.text(f"{file_name(self._manifest['behavior'])}-{entry['id']}-"),
            writer.text(entry["note"]),
            self._upgrade_graph(entry["graph"]) if entry["graph"] else (Graph(), Table(), Table()),
            writer.table(self._column(source, row[name]) for name, source in columns.items()),
            divmod(entry["step"], 2**32)[::-1],
            divmod(entry["gradient_steps"], 2**32)[::-1],
            entry["updates"],
        )

    def _upgrade_graph(self, entry: Mapping[str, Any]) -> tuple[Graph, Table, Table]:
        """With its inputs from the save, and those from the shipped state."""
        writer, program = (
            self._writer,
            compile_graph(onnx.load_from_string(self._files[entry["file"]])),
        )
        self.scratch = max(self.scratch, program.scratch)
        spots = self._memory.learned | self._memory.control
        outputs = (
            (*spots[name.removeprefix(NEW)][:2], count, at)
            for name, (at, count) in program.outputs.items()
        )
        saved, shipped = [], []
        for name, (at, count) in sorted(program.inputs.items()):
            spot = Spot(Place.SCRATCH, at, (count,))
            if name.startswith(OLD):
                saved.append(self._array(name.removeprefix(OLD), spot))
            else:
                shipped.append(self._array(f"state/{name}", spot))
        graph = Graph(writer.program(program.words), writer.table(()), writer.table(outputs))
        return graph, writer.table(saved), writer.table(shipped)


def _type_of(spot: Spot) -> Type:
    return _TYPES.get(spot.place, Type.F32)
