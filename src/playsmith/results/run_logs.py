"""The JSON files in run_logs. Two are as ML-Agents leaves them, for the tools that read those."""

import json
import statistics
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from playsmith import __version__
from playsmith.errors import NonFiniteUpdateError, PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.storage import write_atomically

if TYPE_CHECKING:
    from playsmith.runner.dispatcher import Dispatcher
    from playsmith.trainers.trainer import Trainer

RunState = Literal["running", "finished", "interrupted", "time_limit", "game_closed", "failed"]


def read_state(folder: RunFolder) -> dict[str, Any]:
    """What `write_state` wrote. It is empty if the file is missing or damaged.

    A run that was killed still says "running", and its folder is not locked.
    """
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(folder.state.read_bytes()))
    return {}


def write_state(
    folder: RunFolder, state: RunState, trainers: Iterable["Trainer"], error: Exception | None
) -> None:
    """Whether the run is going on or how it ended, and how far each behavior has come."""
    kind = "" if isinstance(error, PlaysmithError) else f"{type(error).__name__}: "
    content = {
        "state": state,
        "error": None if error is None else f"{kind}{error}",
        "non_finite": isinstance(error, NonFiniteUpdateError),
        "behaviors": {
            each.behavior: {"steps": int(each.step), "gradient_steps": int(each.gradient_steps)}
            for each in trainers
        },
    }
    write_atomically(folder.state, json.dumps(content, indent=4).encode())


def read_status(folder: RunFolder) -> dict[str, Any]:
    """Nothing depends on it, so a missing or damaged file is an empty one."""
    with suppress(OSError, ValueError, AttributeError):
        status = json.loads(folder.status.read_bytes())
        return {name: block for name, block in status.items() if isinstance(block, dict)}
    return {}


def write_status(folder: RunFolder, dispatcher: "Dispatcher", bests: Mapping[str, Any]) -> None:
    before, status = read_status(folder), dict[str, Any]()
    for trainer in dispatcher.trainers:
        name, rewards = trainer.behavior, trainer.recent_rewards
        known = {
            each["steps"]: each["reward"] for each in before.get(name, {}).get("checkpoints", ())
        }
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
        if rivalry := dispatcher.league.rivalries.get(name):
            status[name]["elo"] = rivalry.elo
    for name, lesson in dispatcher.curriculum.lessons.items():
        status.setdefault(name, {})["lesson_num"] = lesson
    status["metadata"] = {"stats_format_version": "0.3.0", "playsmith_version": __version__}
    write_atomically(folder.status, json.dumps(status, indent=4).encode())


def write_observed(folder: RunFolder, observed: Mapping[str, Any]) -> None:
    write_atomically(folder.logs / "observed.json", json.dumps(observed, indent=4).encode())


def write_timers(folder: RunFolder, seconds: Mapping[str, float]) -> None:
    """Where the run's time has gone."""
    parts = {
        name: seconds[name] for name in ("game", "transport", "learning", "evaluating", "saving")
    }
    parts["acting"] = seconds["answering"] - seconds["learning"]
    children = {name: {"total": total, "self": total, "count": 1} for name, total in parts.items()}
    root = {
        "name": "root",
        "total": sum(parts.values()),
        "self": 0,
        "count": 1,
        "children": children,
    }
    write_atomically(folder.logs / "timers.json", json.dumps(root, indent=4).encode())
