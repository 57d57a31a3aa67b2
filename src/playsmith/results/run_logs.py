"""The JSON files in run_logs. Two are as ML-Agents leaves them, for the tools that read those."""

import json
import statistics
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from playsmith import __version__
from playsmith.errors import NonFiniteUpdateError, PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.storage import write_atomically

RunState = Literal["running", "finished", "interrupted", "time_limit", "game_closed", "failed"]


class Status(NamedTuple):
    """How one behavior stands at a checkpoint."""

    step: int
    rewards: Sequence[float]  # of its recent episodes
    best: Mapping[str, Any] | None  # the `step` and `score` of its best model
    elo: float | None


def read_state(folder: RunFolder) -> dict[str, Any]:
    """The content of state.json, which is empty if the file is missing or damaged.

    A run that was killed still says "running", and its folder is not locked.
    """
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(folder.state.read_bytes()))
    return {}


def write_state(
    folder: RunFolder, state: RunState, counts: Mapping[str, Any], error: Exception | None
) -> None:
    """Write how the run stands, with each behavior's `counts` of steps and gradient steps."""
    kind = "" if isinstance(error, PlaysmithError) else f"{type(error).__name__}: "
    content = {
        "state": state,
        "error": None if error is None else f"{kind}{error}",
        "non_finite": isinstance(error, NonFiniteUpdateError),
        "behaviors": counts,
    }
    _write_json(folder.state, content)


def read_status(folder: RunFolder) -> dict[str, Any]:
    """The blocks of training_status.json, or none if it is missing or damaged."""
    with suppress(OSError, ValueError, AttributeError):
        status = json.loads(folder.status.read_bytes())
        return {name: block for name, block in status.items() if isinstance(block, dict)}
    return {}


def write_status(
    folder: RunFolder, behaviors: Mapping[str, Status], lessons: Mapping[str, int]
) -> None:
    """Write training_status.json, which lists the saved models and each parameter's lesson."""
    before, status = read_status(folder), dict[str, Any]()
    for name, own in behaviors.items():
        listed = before.get(name, {}).get("checkpoints", ())
        known = {each["steps"]: each["reward"] for each in listed}
        known[own.step] = statistics.fmean(own.rewards) if own.rewards else None
        entries: dict[int, dict[str, Any]] = {
            step: {
                "steps": step,
                "file_path": str(path),
                "reward": known.get(step),
                "creation_time": path.stat().st_mtime,
                "auxillary_file_paths": [],  # sic
            }
            for step, path in sorted(folder.model_copies(name).numbered().items())
        }
        final = entries.get(own.step, {}) | {"file_path": str(folder.model(name))}
        status[name] = {"checkpoints": list(entries.values()), "final_checkpoint": final}
        if best := own.best:
            status[name]["best"] = {"steps": best["step"], "score": best["score"]}
        if own.elo is not None:
            status[name]["elo"] = own.elo
    for name, lesson in lessons.items():
        status.setdefault(name, {})["lesson_num"] = lesson
    status["metadata"] = {"stats_format_version": "0.3.0", "playsmith_version": __version__}
    _write_json(folder.status, status)


def write_observed(folder: RunFolder, observed: Mapping[str, Any]) -> None:
    """Write observed.json. A resumed run keeps a behavior's block until it has a new sample."""
    path = folder.logs / "observed.json"
    _write_json(path, _read_json(path) | dict(observed))


def write_timers(folder: RunFolder, seconds: Mapping[str, float]) -> None:
    """Write timers.json, which says where the run's time has gone."""
    kinds = "game", "transport", "learning", "evaluating", "saving"
    parts = {name: seconds[name] for name in kinds}
    parts["acting"] = seconds["answering"] - seconds["learning"]
    children = {name: {"total": total, "self": total, "count": 1} for name, total in parts.items()}
    root = {"name": "root", "total": sum(parts.values()), "self": 0, "count": 1}
    _write_json(folder.logs / "timers.json", root | {"children": children})


def _read_json(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=4).encode())
