"""The JSON files in run_logs. Two are as ML-Agents leaves them, for the tools that read those."""

import json
import statistics
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from playsmith import __version__
from playsmith.errors import NonFiniteUpdateError, PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.storage import write_atomically
from playsmith.trainers.trainer import Trainer

RunState = Literal[
    "running", "finished", "interrupted", "time_limit", "callback", "game_closed", "failed"
]
TIME_PARTS = "game", "transport", "acting", "learning", "evaluating", "saving"


def write_state(
    folder: RunFolder, state: RunState, trainers: Iterable[Trainer], error: Exception | None
) -> None:
    """Write how the run stands, with each behavior's counts of steps and gradient steps.

    A run that is killed goes on saying "running", but its folder is not locked.
    """
    counts = {
        each.behavior: {"steps": int(each.step), "gradient_steps": int(each.gradient_steps)}
        for each in trainers
    }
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
    return {name: each for name, each in read_json(folder.status).items() if isinstance(each, dict)}


def write_status(
    folder: RunFolder,
    trainers: Iterable[Trainer],
    bests: Mapping[str, Any],
    elos: Mapping[str, float],
    lessons: Mapping[str, int],
) -> None:
    """Write training_status.json, which lists the saved models and each parameter's lesson."""
    before, status = read_status(folder), dict[str, Any]()
    for trainer in trainers:
        name, rewards = trainer.behavior, trainer.recent_rewards
        listed = before.get(name, {}).get("checkpoints", ())
        known = {each["steps"]: each["reward"] for each in listed}
        known[trainer.step] = statistics.fmean(rewards) if rewards else None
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
        final = entries.get(trainer.step, {}) | {"file_path": str(folder.model(name))}
        status[name] = {"checkpoints": list(entries.values()), "final_checkpoint": final}
        if best := bests.get(name):
            status[name]["best"] = {"steps": best["step"], "score": best["score"]}
        if name in elos:
            status[name]["elo"] = elos[name]
    for name, lesson in lessons.items():
        status.setdefault(name, {})["lesson_num"] = lesson
    status["metadata"] = {"stats_format_version": "0.3.0", "playsmith_version": __version__}
    _write_json(folder.status, status)


def write_observed(folder: RunFolder, observed: Mapping[str, Any]) -> None:
    """Write observed.json. A resumed run keeps a behavior's block until it has a new sample."""
    _write_json(folder.observed, read_json(folder.observed) | dict(observed))


def write_timers(folder: RunFolder, seconds: Mapping[str, float]) -> None:
    """Write timers.json, which says where the run's time has gone."""
    parts = {name: seconds.get(name, 0.0) for name in TIME_PARTS}
    parts["acting"] = seconds["answering"] - seconds["learning"]
    children = {name: {"total": total, "self": total, "count": 1} for name, total in parts.items()}
    root = {"name": "root", "total": sum(parts.values()), "self": 0, "count": 1}
    _write_json(folder.timers, root | {"children": children})


def read_json(path: Path) -> dict[str, Any]:
    """The content of a log, which is empty if the file is missing or damaged."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=4).encode())
