"""Writes and reads TensorBoard's event files, with ML-Agents' tags for the same figures."""

import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.tensorflow_stub.errors import OpError
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from playsmith.stats import Summary

EVENT_FILES = "events.out.tfevents.*"
LESSON_TAG = "Environment/Lesson Number/"  # before a parameter's name
_BINS = 30
_LARGEST = float(np.finfo(np.float32).max)  # that a curve can hold
TAGS = {
    "reward": "Environment/Cumulative Reward",
    "group_reward": "Environment/Group Cumulative Reward",
    "evaluation": "Environment/Evaluation Reward",
    "dropped": "Environment/Dropped Episodes",
    "elo": "Self-play/ELO",
    "episode_length": "Environment/Episode Length",
    "entropy": "Policy/Entropy",
    "learning_rate": "Policy/Learning Rate",
    "epsilon": "Policy/Epsilon",
    "exploration": "Policy/Exploration Rate",
    "beta": "Policy/Beta",
    "randomness": "Policy/Target Entropy Share",
    "kl": "Policy/KL Divergence",
    "clip_fraction": "Policy/Clip Fraction",
    "explained_variance": "Policy/Explained Variance",
    "policy_loss": "Losses/Policy Loss",
    "value_loss": "Losses/Value Loss",
    "gradient_norm": "Losses/Gradient Norm",
    "steps_per_second": "Speed/Steps per Second",
    "baseline_loss": "Losses/Baseline Loss",
    "q1_loss": "Losses/Q1 Loss",
    "q2_loss": "Losses/Q2 Loss",
    "continuous_temperature": "Policy/Continuous Entropy Coeff",
    "discrete_temperature": "Policy/Discrete Entropy Coeff",
    "cloning_loss": "Losses/Pretraining Loss",
    "cloning_gradient_norm": "Losses/Pretraining Gradient Norm",
    "curiosity_forward_loss": "Losses/Curiosity Forward Loss",
    "curiosity_inverse_loss": "Losses/Curiosity Inverse Loss",
    "rnd_loss": "Losses/RND Loss",
    "gail_loss": "Losses/GAIL Loss",
    "gail_kl": "Losses/GAIL KL Loss",
    "gail_beta": "Policy/GAIL Beta",
    "gail_penalty": "Policy/GAIL Grad Mag Loss",
    "gail_policy_estimate": "Policy/GAIL Policy Estimate",
    "gail_expert_estimate": "Policy/GAIL Expert Estimate",
    **{
        f"{signal}_{figure}": f"Policy/{signal.title()} {words}"
        for signal in ("extrinsic", "curiosity", "gail", "rnd")
        for figure, words in {
            "value": "Value Estimate",
            "q": "Value",
            "baseline": "Baseline Estimate",
            "reward": "Reward",
        }.items()
    },
}


class Curve(NamedTuple):
    """One statistic over a run."""

    steps: NDArray[np.int64]
    values: NDArray[np.float64]


def by_tag(trainer: Mapping[str, Summary], game: Mapping[str, Summary]) -> dict[str, Summary]:
    """Statistics under the tags of their curves. The game's keep their own names."""
    return {**game, **{TAGS.get(name, f"Other/{name}"): each for name, each in trainer.items()}}


class CurveWriter:
    """Writes one behavior's statistics to an event file.

    It opens the file for each record, so that a full disk or a removed folder fails that write
    alone. TensorBoard's `EventFileWriter` has a thread that such an error would end.
    """

    def __init__(self, folder: Path, step: int, settings: str) -> None:
        now = time.time_ns()
        self._path = folder / f"events.out.tfevents.{now // 10**9}.{now % 10**9:09}"
        self._first_step = step
        self._settings = settings

    def begin(self) -> None:
        """Start the file, unless it is there."""
        if self._path.exists():
            return
        step, settings = self._first_step, textwrap.indent(self._settings, "    ")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._append(step, file_version="brain.Event:2")
        if step:  # hide what an earlier process wrote after the checkpoint that this starts from
            self._append(step + 1, session_log=SessionLog(status=SessionLog.START))
        self._append(step, summary=text_pb("Hyperparameters/text_summary", settings))

    def write(self, step: int, trainer: Mapping[str, Summary], game: Mapping[str, Summary]) -> None:
        """Add a point to each curve."""
        self.begin()
        values = []
        for tag, each in by_tag(trainer, game).items():
            values.append({"tag": tag, "simple_value": each.value})
            if each.sample and np.isfinite(each.sample).all():
                values.append({"tag": f"{tag}_hist", "histo": _histogram(each.sample)})
        self._append(step, summary={"value": values})

    def _append(self, step: int, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=step, **content).SerializeToString()
        with self._path.open("ab") as file:
            RecordWriter(file).write(event)


def read_events(folder: Path) -> list[Any]:
    """The events in a folder's files, each of which is read up to its first damaged record.

    As in TensorBoard, a resumed run hides the events that came after its checkpoint.
    """
    events: list[Any] = []
    for path in sorted(folder.glob(EVENT_FILES)):
        with suppress(OSError, OpError):
            # The other loaders would turn histograms into tensors, which lack the sums.
            for event in LegacyEventFileLoader(str(path)).Load():
                if event.HasField("session_log"):
                    events = [each for each in events if each.step < event.step]
                events.append(event)
    return events


def read_curves(folder: Path) -> dict[str, Curve]:
    """The curves in a folder's files, by tag."""
    points: dict[str, dict[int, float]] = {}
    for event in read_events(folder):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                points.setdefault(value.tag, {})[event.step] = value.simple_value
    return {
        tag: Curve(np.array(list(each), np.int64), np.array(list(each.values())))
        for tag, each in points.items()
    }


def _histogram(sample: list[float]) -> dict[str, Any]:
    """The fields of a `HistogramProto`, in which a bucket is known by its upper limit."""
    values = np.clip(sample, -_LARGEST, _LARGEST)
    low, high = values.min(), values.max()
    # The margin gives the bins a width, even for values that differ only by rounding.
    margin = 1e-6 * (np.abs(values).max() or 1.0)
    counts, limits = np.histogram(values, np.linspace(low - margin, high + margin, _BINS + 1))
    sums = {"num": len(values), "sum": values.sum(), "sum_squares": values @ values}
    return {"min": low, "max": high, "bucket": [0, *counts], "bucket_limit": limits, **sums}
