"""The entries of a manifest's `upgrades`, with which a bundle takes over older bundles' saves."""

import logging
from typing import Any, NamedTuple

import numpy as np
import onnx

from playsmith.errors import PlaysmithError
from playsmith.experience.layouts import algorithm_layouts
from playsmith.export.algorithm_graphs import OPSET
from playsmith.export.carried_residual import CarriedResidual
from playsmith.export.carried_weights import CarriedWeights, Shipped
from playsmith.export.graph_chain import chain
from playsmith.export.lowering import lower
from playsmith.networks.additions import Additions, Sources, extended
from playsmith.runtime.bundle import Bundle, weights_id
from playsmith.runtime.upgrades import COUNTERS, OLD, Upgrade
from playsmith.spec import BehaviorSpec
from playsmith.trainers.learner import NEW

_log = logging.getLogger(__name__)
_NOTES = {  # by what is kept
    "nothing": "Its character starts again from the new shipped weights, since what it had "
    "learned does not fit them.",
    "experience": "Its character starts from the new shipped weights, and learns again from the "
    "experience in the save, if any.",
    "weights": "Its character keeps what it had learned.",
}
# The control values that say how the player fares. Those that judge the weights start again.
_PLAYERS_CONTROL = "ease", "win_rate", "results", "crowd"
_Columns = dict[str, dict[str, Any]]
_Weights = CarriedWeights | CarriedResidual


class Entry(NamedTuple):
    """An entry of `upgrades` but for its graph, and that graph."""

    fields: dict[str, Any]
    graph: onnx.ModelProto | None


def require_upgradable(old: Bundle, behavior: str, spec: BehaviorSpec) -> None:
    if old.behavior != behavior:
        raise PlaysmithError(
            f"{old.path} is a bundle of the behavior {old.behavior!r}, and this one is of "
            f"{behavior!r}. Give --upgrades the bundle that the game last shipped for {behavior!r}."
        )
    Additions(old.spec, spec).require_no_loss(str(old.path))


def upgrade_entries(old: Bundle, new: Shipped, trained: bool) -> list[Entry]:
    """One for `old`, and one for each bundle that it upgrades. `trained`: `new` is from a run."""
    control = {"control": old.manifest.get("control", {})}
    before = Shipped(old.spec, old.settings, old.learned | control)
    weights = carried_weights(before, new, trained)
    columns = _columns(before, new, weights.judges_added_choices)
    kept = "weights" if weights.keeps_policy else "experience" if columns else "nothing"
    fields: dict[str, Any] = {"id": old.id, "kept": kept, "note": _NOTES[kept]}
    fields |= {name: old.learned[name] for name in COUNTERS}
    fields |= {"columns": columns, "updates": weights.updates}
    direct = Entry(fields, upgrade_graph(weights, before, new))
    _explain(old, Additions(old.spec, new.spec), weights, kept)
    entries = [direct, *(_after(each, before, direct) for each in old.upgrades)]
    own_id = weights_id(new.learned, new.spec)
    return [each for each in entries if each.fields["id"] != own_id]


def carried_weights(old: Shipped, new: Shipped, trained: bool) -> _Weights:
    if new.settings.algorithm.frozen_actor:
        return CarriedResidual(old, new, Additions(old.spec, new.spec))
    return CarriedWeights(old, new, Additions(old.spec, new.spec), trained)


def upgrade_graph(weights: _Weights, old: Shipped, new: Shipped) -> onnx.ModelProto | None:
    """None if nothing is carried."""
    saved, state = old.arrays, new.learned["state"]

    def upgrade(inputs: dict[str, Any]) -> dict[str, Any]:
        own = {name: inputs[OLD + name] for name in saved}
        carried = weights(own, {name: inputs[name] for name in state})
        control = (
            f"control/{name}" for name in (*_PLAYERS_CONTROL, *["drift"] * weights.keeps_policy)
        )
        carried |= {name: own[name] for name in control if name in own}
        return {NEW + name: array for name, array in carried.items()}

    model = lower(upgrade, {OLD + name: x for name, x in saved.items()} | state, opset=OPSET)
    return model if model.graph.output else None


def _columns(old: Shipped, new: Shipped, allow_added: bool) -> _Columns | None:
    """Where each stored column finds its values in an old row. None if those are of no use."""
    kind = new.settings.algorithm.experience
    if kind not in ("replay", "teacher") or kind != old.settings.algorithm.experience:
        return None
    before, after = (algorithm_layouts(each.spec, each.settings).stored for each in (old, new))
    additions, columns = Additions(old.spec, new.spec), {}
    for name, column in after.items():
        if not all(column.shape):
            continue
        was, size = additions.sensors.get(name, name), int(np.prod(column.shape))
        old_size = int(np.prod(before[was].shape)) if was in before else 0
        sources, fill = extended(old_size, size), np.zeros(size)
        if name in new.spec.sensors:
            sources = additions.values(name)
            fill += new.learned["normalizer"].get(name, {}).get("mean", 0)
        elif name == "action_masks":
            sources = additions.choices
            fill += allow_added
            for added in new.spec.actions.branch_slices[len(old.spec.actions.branches) :]:
                fill[added], fill[added.start] = 0, 1  # its column says that it took the first
        elif name == "memory" and old_size != size:
            sources = extended(0, size)
        columns[name] = _column(was, old_size, sources, fill)
    return columns


def _column(source: str | None, size: int, index: Sources, fill: Any) -> dict[str, Any]:
    """`size` is that of the column `source`."""
    source, fill = source if (index >= 0).any() else None, np.where(index < 0, fill, 0)
    if np.array_equal(index, np.arange(size)) or not (source or fill.any()):
        return {"from": source}
    return {"from": source, "index": index.tolist(), "fill": fill.tolist()}


def _after(earlier: Upgrade, between: Shipped, later: Entry) -> Entry:
    """The entry that does what two do, one after the other."""
    first, second = earlier.entry, later.fields
    columns = None
    if first["columns"] and second["columns"]:
        columns = {n: _column_after(first["columns"], x) for n, x in second["columns"].items()}
    graph = onnx.load_from_string(earlier.graph) if earlier.graph else None
    graph = later.graph and chain(graph, later.graph, between.arrays)
    # What the first put into a frozen actor is gone, if the second keeps only the residual.
    reads = graph and any(each.name.startswith(f"{OLD}state/") for each in graph.graph.input)
    weights = reads and first["kept"] == second["kept"] == "weights"
    kept = "weights" if weights else "experience" if columns else "nothing"
    fields: dict[str, Any] = {"id": earlier.id, "kept": kept, "note": _NOTES[kept]}
    fields |= {name: first[name] for name in COUNTERS}
    fields |= {"columns": columns, "updates": max(first["updates"], second["updates"])}
    return Entry(fields, graph)


def _column_after(earlier: _Columns, later: dict[str, Any]) -> dict[str, Any]:
    if later["from"] is None:
        return later
    first = earlier[later["from"]]
    if "index" not in later:
        return first
    index, fill = np.array(later["index"]), np.array(later["fill"])
    if "index" in first:
        fill = np.where(index < 0, fill, np.array(first["fill"])[index])
        index = np.where(index < 0, -1, np.array(first["index"])[index])
    return _column(first["from"], -1, index if first["from"] else np.full_like(index, -1), fill)


def _explain(old: Bundle, additions: Additions, weights: _Weights, kept: str) -> None:
    if changes := additions.describe():
        _log.info(f"Since {old.path}, {'; '.join(changes)}.")
    if kept == "weights":
        return
    why = (
        "were not trained on from its own. To keep them, train with --initialize-from the run "
        "that it was made from, and --grow if anything was added"
        if weights.fits
        else "are of another kind of network. To keep them, change no setting but to raise "
        "hidden_units or memory_size"
    )
    lost = "can only learn again from their experience" if kept == "experience" else "start again"
    _log.warning(
        f"The saves of {old.path} lose their weights and {lost}, because the new weights {why}."
    )
