"""How one behavior is trained: plain frozen data, in the structure of ML-Agents' YAML.

The limits in each field's metadata are enforced by `playsmith.config`.
"""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Generic, Literal, TypeVar, get_args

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


@dataclass(frozen=True)
class DQNSettings:
    batch_size: int = setting(64, ge=1)
    buffer_size: int = setting(50_000, ge=2, le=2**31 - 1)
    learning_rate: float = setting(1e-3, gt=0)
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: int | None = setting(None, ge=0)
    steps_per_update: float = setting(4.0, gt=0)
    update_interval: int = setting(1, ge=1)
    tau: float = setting(0.01, gt=0, le=1)
    n_step: int = setting(3, ge=1)
    double_q: bool = True
    exploration_schedule: Schedule = "linear"
    exploration_initial_eps: float = setting(1.0, ge=0, le=1)
    exploration_final_eps: float = setting(0.05, ge=0, le=1)
    exploration_steps: int | None = setting(None, ge=1)
    burn_in: int | None = setting(None, ge=0)
    max_grad_norm: float | None = setting(10.0, gt=0)
    save_replay_buffer: bool = True

    @property
    def warm_up(self) -> int:
        """Steps before the first update."""
        return 2 * self.batch_size if self.buffer_init_steps is None else self.buffer_init_steps


HYPERPARAMETERS: dict[str, type] = {"ppo": PPOSettings, "dqn": DQNSettings}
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


def settings_from_json(data: dict[str, Any]) -> TrainerSettings[Any]:
    """The inverse of `asdict`, for files that Playsmith wrote. A missing key takes its default."""
    hyperparameters = _rebuild(HYPERPARAMETERS[data["trainer_type"]], data["hyperparameters"])
    settings: TrainerSettings[Any] = _rebuild(TrainerSettings, data)
    return replace(settings, hyperparameters=hyperparameters)


def _rebuild(kind: Any, data: Any) -> Any:
    for cls in (kind, *get_args(kind)):
        if isinstance(cls, type) and is_dataclass(cls) and data is not None:
            kinds = {each.name: each.type for each in fields(cls)}
            return cls(**{key: _rebuild(kinds[key], value) for key, value in data.items()})
    return data
