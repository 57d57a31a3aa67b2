"""Pairs each recorded observation with the action that it caused, for a behavior to learn from."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from playsmith.demos.godot import read_godot_recording, with_actions
from playsmith.demos.reading import NO_CHOICE, Recording, read_recording
from playsmith.errors import PlaysmithError, nearest
from playsmith.experience.rollout import Rollout
from playsmith.settings.game import ImageOrder
from playsmith.spec import Array, Arrays, BehaviorSpec, ObservationSpec
from playsmith.storage import user_path


def read_recordings(places: str | Sequence[str], order: ImageOrder = "auto") -> list[Recording]:
    """Read each of `places`: a file, or all of a folder's `.demo` files, or else its `.json`."""
    paths: list[Path] = []
    for place in [places] if isinstance(places, str) else places:
        path = user_path(place)
        if not path.exists():
            guess = nearest(
                str(path), map(str, path.parent.glob("*.json" if _is_json(path) else "*.demo"))
            )
            hint = f"Did you mean {guess}?" if guess else f"Paths start from {Path.cwd()}."
            raise PlaysmithError(f"There is no recording {place}. {hint}")
        # macOS leaves a ._ file beside each one on other systems' disks.
        inside = sorted(each for each in path.glob("*") if not each.name.startswith("._"))
        found = [x for x in inside if x.suffix.lower() == ".demo"] or [*filter(_is_json, inside)]
        if path.is_dir() and not found:
            raise PlaysmithError(
                f"The folder {place} holds no .demo files or .json ones. Name one that does."
            )
        paths += found if path.is_dir() else [path]
    return [read_any_recording(path, order) for path in paths]


def read_any_recording(path: Path, order: ImageOrder = "auto") -> Recording:
    return read_godot_recording(path) if _is_json(path) else read_recording(path, order)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def episode_rows(recording: Recording) -> Arrays:
    """Rows as `playsmith.experience.columns` means them, in order, numbered from episode 0."""
    columns, done = recording.columns, recording.columns["done"]
    records, ends = np.arange(len(done)), done
    if recording.late:
        acted = np.minimum(records + 1, len(done) - 1)
    else:  # a terminal shows the world after its reset, and is also the next episode's first step
        records = acted = np.repeat(records, 1 + done)
        ends = done[records] & (np.diff(records, prepend=-1) != 0)
    rows = {name: column[records] for name, column in columns.items()}
    rows |= {name: columns[name][acted] for name in ("continuous", "discrete")}
    rows["terminated"] = ends & ~rows.pop("truncated")
    rows["episode"] = np.cumsum(ends) - ends
    # A gap in the steps after an impossible choice leaves that row with no outcome to learn from.
    impossible = (rows["discrete"] == NO_CHOICE).any(axis=1)
    clock = np.arange(len(ends)) + np.cumsum(impossible) - impossible
    rows["step"] = clock - clock[rows["episode"].searchsorted(rows["episode"])]
    rows["discrete"] = rows["discrete"].clip(0)
    del rows["done"]
    return rows


def demonstrations(recordings: Sequence[Recording], behavior: str, spec: BehaviorSpec) -> Rollout:
    """The recordings as one rollout, with the sensors of `spec`. No transition crosses a file."""
    parts, episodes = [], 0
    for recording in recordings:
        rows = _for_behavior(with_actions(recording, spec.actions), behavior, spec)
        rows["episode"] += episodes
        episodes = int(rows["episode"][-1]) + 1
        parts.append(rows)
    rollout = Rollout(
        {name: np.concatenate([p.pop(name) for p in parts]) for name in list(parts[0])}
    )
    if not rollout.has_next.any():
        raise PlaysmithError(
            f"{recordings[0].path} shows no usable action with its outcome. Record for longer."
        )
    return rollout


def _for_behavior(recording: Recording, behavior: str, spec: BehaviorSpec) -> Arrays:
    def seeing(of: BehaviorSpec) -> dict[str, ObservationSpec]:
        return {key: sensor for key, sensor in of.sensors.items() if math.prod(sensor.shape)}

    def trimmed(of: BehaviorSpec) -> BehaviorSpec:
        return replace(of, observations=tuple(seeing(of).values()))

    source = f"The recording {recording.path}"
    trimmed(spec).require_fit(behavior, trimmed(recording.spec), source, exactly=False)
    rows = episode_rows(recording)
    for name in (*recording.spec.observation_keys, "continuous"):
        if not (finite := np.isfinite(recording.columns[name])).all():
            raise PlaysmithError(
                f"{source} holds NaN or infinity in record {np.argwhere(~finite)[0, 0]}. "
                "Leave this file out, or mend the game and record again."
            )
    recorded = {key: rows.pop(key) for key in recording.spec.observation_keys}
    sources = dict(zip(seeing(spec), seeing(recording.spec), strict=True))
    for key, sensor in spec.sensors.items():
        blank = np.zeros((len(rows["step"]), *sensor.shape), sensor.dtype)
        rows[key] = _convert(recorded[sources[key]], sensor) if key in sources else blank
    rows["continuous"] = rows["continuous"].clip(-1, 1)
    rows["action_masks"] = rows["action_masks"].astype(np.float32)
    return rows


def _convert(values: Array, sensor: ObservationSpec) -> Array:
    if values.dtype == sensor.dtype:
        return values
    scaled = (values * 255).round().clip(0, 255) if sensor.pixels else values / np.float32(255)
    return scaled.astype(sensor.dtype)
