"""A save as flat arrays, which the Python host and the native one both read and write.

A trainer's saved tree also holds the moment of play: open episodes and random generators. A save
leaves those out, since a game that loads one starts its episodes anew.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.spec import Array, Arrays
from playsmith.storage import DamagedFileError, Format, read_tree
from playsmith.storage.arrays import decode_arrays, encode_arrays

STATE_FORMAT = Format("playsmith-state", 2)
_LEFT_OUT = {"noise", "tick", "stats", "episodes", "episodes_begun", "schedule", "counted"}
_WHOLE_NUMBERS = {"step", "gradient_steps", "episodes_ended", "seen", "counts"}
_LINKS = {"episode", "step", "next", "previous"}


def encode_save(tree: Mapping[str, Any], bundle_id: str) -> bytes:
    """The file for a player's save, or for the state that a bundle ships with."""
    arrays = dict(_flatten({**tree, "bundle": bundle_id}))
    arrays |= _flatten_experience(tree.get("schedule", {}))
    return encode_arrays(arrays, STATE_FORMAT)


def read_save(path: Path) -> dict[str, Any]:
    """The tree of a save or of a bundle's state, of any version."""
    try:
        return decode_save(path.read_bytes(), path)
    except OSError as error:
        raise DamagedFileError(f"{path} is damaged or cannot be read ({error}).") from error


def decode_save(data: bytes, path: Path) -> dict[str, Any]:
    """As `read_save`. Only a save has `schedule`. Version 2 has the id of its `bundle`."""
    arrays = decode_arrays(data, STATE_FORMAT, path)
    if arrays is None:
        return read_tree(path, STATE_FORMAT)
    try:
        return _unflatten(arrays)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise DamagedFileError(f"{path} is damaged ({type(error).__name__}: {error}).") from error


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for key, value in tree.items():
        if key in _LEFT_OUT:
            continue
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}/")
        elif isinstance(value, str):
            yield prefix + key, np.frombuffer(value.encode(), np.uint8)
        else:
            array = np.asarray(value)
            yield prefix + key, array if array.dtype == np.float32 else array.astype(np.float64)


def _flatten_experience(schedule: Mapping[str, Any]) -> Arrays:
    """Rows, the oldest first. Each names the `next` of its episode. A dropped one has step -1."""
    counts = {}
    if replay := schedule.get("replay"):
        store, (owed, counted, unnormalized) = replay["store"], replay["ledger"]
        size = len(store["columns"]["next"])
        oldest = store["written"] % max(size, 1)
        columns = {name: np.roll(each, -oldest, 0) for name, each in store["columns"].items()}
        later = np.where(columns["next"] < 0, -1, (columns["next"] - oldest) % max(size, 1))
        counts = {"owed": owed, "counted": counted, "unnormalized": unnormalized}
        counts |= {"written": store["written"] + replay.get("gone", 0)}
        counts |= {"completed": store["completed"]}
    elif "store" in schedule:
        columns = schedule["store"]["columns"]
        order = columns["episode"].argsort(kind="stable")
        follows = (np.diff(columns["episode"][order]) == 0) & (np.diff(columns["step"][order]) == 1)
        later = np.full(len(order), -1)
        later[order[:-1][follows]] = order[1:][follows]
    else:
        return {}
    rows = {
        name: column if column.dtype == np.uint8 else column.astype(np.float32)
        for name, column in columns.items()
        if name not in _LINKS and all(column.shape[1:])
    }
    rows["step"] = np.where(columns["episode"] < 0, -1, columns["step"]).astype(np.int32)
    rows["next"] = later.astype(np.int32)
    return {f"rows/{name}": column for name, column in rows.items()} | {
        f"replay/{name}": np.array(float(count)) for name, count in counts.items()
    }


def _unflatten(arrays: Arrays) -> dict[str, Any]:
    tree: dict[str, Any] = {"normalizer": {}, "returns": {}}
    for name, array in arrays.items():
        *parents, key = name.split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        whole = key in _WHOLE_NUMBERS and array.dtype == np.float64
        node[key] = np.vectorize(int)(array).tolist() if whole else array
    for holder in tree.get("snapshots", {}).values():
        holder.setdefault("normalizer", {})
        holder.setdefault("returns", {})
    for clip in tree.get("outliers", {}).values():
        clip["counted"] = []
    tree["bundle"] = tree["bundle"].tobytes().decode()
    if "episodes_ended" in tree:
        rows, counts = tree.pop("rows", None), tree.pop("replay", None)
        tree["episodes_begun"] = 0 if rows is None else len(rows["step"])
        tree["schedule"] = {} if rows is None else _unflatten_experience(rows, counts)
    return tree


def _unflatten_experience(rows: Arrays, counts: Arrays | None) -> dict[str, Any]:
    later, index = rows.pop("next"), np.arange(len(rows["step"]))
    linked = later >= 0
    if any(len(column) != len(later) for column in rows.values()) or (later <= index)[linked].any():
        raise ValueError("its rows do not fit together")
    first = index.copy()
    first[later[linked]] = index[linked]
    earlier = first.copy()
    while ((further := first[first]) != first).any():
        first = further
    rows["episode"] = np.where(rows["step"] < 0, -1, first)  # numbered by its first row
    if counts is None:
        kept = {name: column[rows["step"] >= 0] for name, column in rows.items()}
        return {"store": {"columns": kept, "transitions": int(linked.sum())}}
    numbers = {name: value.item() for name, value in counts.items()}
    store = {"columns": rows | {"next": later, "previous": earlier}, "written": len(later)}
    store |= {"completed": int(numbers["completed"]), "newest": np.zeros(0, np.int64)}
    ledger = [numbers["owed"], int(numbers["counted"]), int(numbers["unnormalized"])]
    gone = int(numbers["written"]) - len(later)
    return {"replay": {"store": store, "ledger": ledger, "gone": gone}}
