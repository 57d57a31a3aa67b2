"""TensorBoard curves, under ML-Agents' tags where it has the same figure."""

from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter

from playsmith.stats import Summary

TAGS = {
    "reward": "Environment/Cumulative Reward",
    "episode_length": "Environment/Episode Length",
    "entropy": "Policy/Entropy",
    "learning_rate": "Policy/Learning Rate",
    "epsilon": "Policy/Epsilon",
    "exploration": "Policy/Exploration Rate",
    "beta": "Policy/Beta",
    "value": "Policy/Extrinsic Value Estimate",
    "kl": "Policy/KL Divergence",
    "clip_fraction": "Policy/Clip Fraction",
    "explained_variance": "Policy/Explained Variance",
    "policy_loss": "Losses/Policy Loss",
    "value_loss": "Losses/Value Loss",
    "gradient_norm": "Losses/Gradient Norm",
    "steps_per_second": "Speed/Steps per Second",
}


class Curves:
    def __init__(self, folder: Path, step: int) -> None:
        # Hide what an earlier process wrote after the checkpoint that this one starts from.
        self._writer = SummaryWriter(str(folder), purge_step=step + 1 if step else None)

    def write(self, step: int, trainer: Mapping[str, Summary], game: Mapping[str, Summary]) -> None:
        from tensorboardX.proto.summary_pb2 import Summary as Event

        summaries = {**game, **{TAGS[name]: summary for name, summary in trainer.items()}}
        # Not `add_scalar`, which would replace the spaces in the tags.
        values = [Event.Value(tag=tag, simple_value=each.value) for tag, each in summaries.items()]
        self._writer.file_writer.add_summary(Event(value=values), step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
