"""TensorBoard curves, under ML-Agents' tags where it has the same figure."""

import logging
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

_log = logging.getLogger(__name__)
_BINS = 30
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


class Curves:
    """Appends records itself: TensorBoardX's writer has a thread that dies on a full disk."""

    def __init__(self, folder: Path, step: int, settings: str) -> None:
        now = time.time_ns()
        self._path = folder / f"events.out.tfevents.{now // 10**9}.{now % 10**9:09}"
        self._warned = False
        self._append(step, file_version="brain.Event:2")
        if step:  # hide what an earlier process wrote after the checkpoint that this starts from
            self._append(step + 1, session_log=SessionLog(status=SessionLog.START))
        self._append(step, summary=text("Hyperparameters", textwrap.indent(settings, "    ")))

    def write(self, step: int, trainer: Mapping[str, Summary], game: Mapping[str, Summary]) -> None:
        summaries = {**game, **{TAGS[name]: summary for name, summary in trainer.items()}}
        values = []
        for tag, each in summaries.items():
            values.append({"tag": tag, "simple_value": each.value})
            if each.sample and np.isfinite(each.sample).all():
                drawn = make_histogram(np.array(each.sample), _BINS)
                values.append({"tag": f"{tag}_hist", "histo": drawn})
        self._append(step, summary={"value": values})

    def _append(self, step: int, **content: Any) -> None:
        def sealed(data: bytes) -> bytes:
            return data + struct.pack("<I", masked_crc32c(data))

        event = Event(wall_time=time.time(), step=step, **content).SerializeToString()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(sealed(struct.pack("<Q", len(event))) + sealed(event))
        except OSError as error:
            if not self._warned:
                self._warned = True
                _log.warning(
                    f"Could not write the curves in {self._path.parent}: {error.strerror}."
                )
