"""TensorBoard curves, under ML-Agents' tags where it has the same figure."""

import struct
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import masked_crc32c
from tensorboardX.summary import make_histogram, text

from playsmith.stats import Summary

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


class CurveWriter:
    """Appends records itself: TensorBoardX's writer has a thread that dies on a full disk."""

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
        self._append(step, summary=text("Hyperparameters", settings))

    def write(self, step: int, trainer: Mapping[str, Summary], game: Mapping[str, Summary]) -> None:
        self.begin()
        tagged = {TAGS.get(name, f"Other/{name}"): each for name, each in trainer.items()}
        values = []
        for tag, each in {**game, **tagged}.items():
            values.append({"tag": tag, "simple_value": each.value})
            if each.sample and np.isfinite(each.sample).all():
                values.append({"tag": f"{tag}_hist", "histo": _histogram(each.sample)})
        self._append(step, summary={"value": values})

    def _append(self, step: int, **content: Any) -> None:
        def sealed(data: bytes) -> bytes:
            return data + struct.pack("<I", masked_crc32c(data))

        event = Event(wall_time=time.time(), step=step, **content).SerializeToString()
        with self._path.open("ab") as file:
            file.write(sealed(struct.pack("<Q", len(event))) + sealed(event))


def _histogram(sample: list[float]) -> Any:
    """The margin gives the bins a width, even for values that differ only by rounding."""
    values = np.clip(sample, -_LARGEST, _LARGEST)
    margin = 1e-6 * (np.abs(values).max() or 1.0)
    edges = np.linspace(values.min() - margin, values.max() + margin, _BINS + 1)
    return make_histogram(values, edges)
