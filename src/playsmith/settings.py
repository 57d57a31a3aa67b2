"""How one behavior is trained: plain frozen data, in the structure of ML-Agents' YAML.

The limits in each field's metadata are enforced by `playsmith.config`.
"""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

Schedule = Literal["linear", "constant"]


def setting(default: Any, **limits: float) -> Any:
    """A field with limits, named as pydantic names them: `gt`, `ge`, `le`, `multiple_of`."""
    return field(default=default, metadata=limits)


@dataclass(frozen=True)
class MemorySettings:
    sequence_length: int = setting(64, ge=1)
    memory_size: int = setting(128, ge=2, multiple_of=2)


@dataclass(frozen=True)
class NetworkSettings:
    hidden_units: int = setting(128, ge=1)
    num_layers: int = setting(2, ge=0)
    normalize: bool = False
    memory: MemorySettings | None = None
    # These two concern only images and goals, so they have no effect on vector observations.
    vis_encode_type: Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"] = (
        "simple"
    )
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"

    @property
    def memory_size(self) -> int:
        return self.memory.memory_size if self.memory else 0

    @property
    def sequence_length(self) -> int:
        return self.memory.sequence_length if self.memory else 1


@dataclass(frozen=True)
class RewardSignal:
    gamma: float = setting(0.99, ge=0, le=1)
    strength: float = 1.0


@dataclass(frozen=True)
class RewardSignals:
    extrinsic: RewardSignal = RewardSignal()


@dataclass(frozen=True)
class PPOSettings:
    batch_size: int = setting(1024, ge=1)
    buffer_size: int = setting(10240, ge=1)
    learning_rate: float = setting(3e-4, gt=0)
    learning_rate_schedule: Schedule = "linear"
    beta: float = setting(5e-3, ge=0)
    beta_schedule: Schedule = "linear"
    epsilon: float = setting(0.2, gt=0)
    epsilon_schedule: Schedule = "linear"
    lambd: float = setting(0.95, ge=0, le=1)
    num_epoch: int = setting(3, ge=1)
    shared_critic: bool = False
    # Playsmith's own keys. Their defaults give ML-Agents' behaviour.
    joint_ratio: bool = False
    max_grad_norm: float | None = setting(None, gt=0)
    scale_rewards: bool = False
    init_sigma: float = setting(1.0, gt=0)


HYPERPARAMETERS: dict[str, type] = {"ppo": PPOSettings}
"""The class of the `hyperparameters` block, by `trainer_type`."""

Hyperparameters = TypeVar("Hyperparameters")


@dataclass(frozen=True)
class TrainerSettings(Generic[Hyperparameters]):
    trainer_type: str
    hyperparameters: Hyperparameters
    network_settings: NetworkSettings = NetworkSettings()
    reward_signals: RewardSignals = RewardSignals()
    max_steps: int = setting(500_000, ge=1)
    time_horizon: int = setting(64, ge=1)
    summary_freq: int = setting(50_000, ge=1)
    checkpoint_interval: int = setting(500_000, ge=1)
    keep_checkpoints: int = 5
