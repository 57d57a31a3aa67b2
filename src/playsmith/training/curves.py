"""TensorBoard curves, under ML-Agents' tags where it has the same figure."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter
from tensorboardX.summary import make_histogram

from playsmith.stats import Summary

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
    def __init__(self, folder: Path, step: int, settings: str) -> None:
        # Hide what an earlier process wrote after the checkpoint that this one starts from.
        self._writer = SummaryWriter(str(folder), purge_step=step + 1 if step else None)
        self._writer.add_text("Hyperparameters", textwrap.indent(settings, "    "), step)

    def write(self, step: int, trainer: Mapping[str, Summary], game: Mapping[str, Summary]) -> None:
        from tensorboardX.proto.summary_pb2 import Summary as Event

        summaries = {**game, **{TAGS[name]: summary for name, summary in trainer.items()}}
        # Not `add_scalar`, which would replace the spaces in the tags.
        values = [Event.Value(tag=tag, simple_value=each.value) for tag, each in summaries.items()]
        for tag, each in summaries.items():
            if each.sample:
                drawn = make_histogram(np.array(each.sample), _BINS)
                values.append(Event.Value(tag=f"{tag}_hist", histo=drawn))
        self._writer.file_writer.add_summary(Event(value=values), step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
