"""What a run folder tells about itself."""

import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event

from playsmith.config import load_config
from playsmith.config.schema import RunSettings
from playsmith.training.folder import RunFolder
from playsmith.training.run_logs import read_status

Curves: TypeAlias = dict[str, dict[int, float]]
"""By tag, the value at each step."""
TIME_PARTS = "game", "transport", "acting", "learning", "evaluating", "saving"


class RunFacts(NamedTuple):
    folder: RunFolder
    settings: RunSettings
    curves: dict[str, Curves]  # by the name of the behavior's folder
    seconds: dict[str, float]
    observed: dict[str, Any]  # by behavior, as `Survey.report` gives it
    status: dict[str, Any]


def read_facts(path: Path) -> RunFacts:
    folder = RunFolder.find(path)
    curves = {each.name: read_curves(each) for each in sorted(path.iterdir()) if each.is_dir()}
    timers = _read_json(folder.logs / "timers.json").get("children", {})
    return RunFacts(
        folder,
        load_config(folder.configuration),
        {name: each for name, each in curves.items() if each},
        {part: float(timers[part]["total"]) for part in TIME_PARTS if part in timers},
        _read_json(folder.logs / "observed.json"),
        read_status(folder),
    )


def read_curves(folder: Path) -> Curves:
    """A resumed run's points replace those that its crashed self wrote after the checkpoint."""
    curves: Curves = {}
    for path in sorted(folder.glob("events.out.tfevents.*")):
        for event in _events(path.read_bytes()):
            if event.HasField("session_log"):
                curves = {
                    t: {s: v for s, v in c.items() if s < event.step} for t, c in curves.items()
                }
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    curves.setdefault(value.tag, {})[event.step] = value.simple_value
    return {tag: dict(sorted(points.items())) for tag, points in curves.items() if points}


def _events(data: bytes) -> Iterator[Any]:
    """Up to the first record that is torn."""
    at = 0
    with suppress(DecodeError, struct.error):
        while at + 16 + (size := struct.unpack_from("<Q", data, at)[0]) <= len(data):
            yield Event.FromString(data[at + 12 : at + 12 + size])
            at += size + 16


def _read_json(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}
