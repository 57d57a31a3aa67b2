"""The `hyperparameters` block of each `trainer_type`."""

from dataclasses import dataclass
from typing import Literal

from playsmith.settings.fields import setting

Schedule = Literal["linear", "constant"]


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
class ReplaySettings:
    """What the algorithms that learn from a replay buffer have in common."""

    batch_size: int = setting(64, ge=1)
    buffer_size: int = setting(50_000, ge=2, le=2**31 - 1)
    learning_rate: float = setting(1e-3, gt=0)
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: int | None = setting(None, ge=0)
    steps_per_update: float = setting(4.0, gt=0)
    update_interval: int = setting(1, ge=1)
    burn_in: int | None = setting(None, ge=0)
    max_grad_norm: float | None = setting(10.0, gt=0)
    save_replay_buffer: bool = True

    @property
    def warm_up(self) -> int:
        """Steps before the first update."""
        if self.buffer_init_steps is None:
            return 2 * self.batch_size
        return max(self.buffer_init_steps, min(self.batch_size, self.buffer_size // 2))


@dataclass(frozen=True)
class DQNSettings(ReplaySettings):
    tau: float = setting(0.01, gt=0, le=1)
    n_step: int = setting(3, ge=1)
    double_q: bool = True
    exploration_schedule: Schedule = "linear"
    exploration_initial_eps: float = setting(1.0, ge=0, le=1)
    exploration_final_eps: float = setting(0.05, ge=0, le=1)
    exploration_steps: int | None = setting(None, ge=1)


@dataclass(frozen=True)
class SACSettings(ReplaySettings):
    batch_size: int = setting(128, ge=1)
    learning_rate: float = setting(3e-4, gt=0)
    buffer_init_steps: int | None = setting(0, ge=0)
    steps_per_update: float = setting(1.0, gt=0)
    update_interval: int = setting(64, ge=1)
    max_grad_norm: float | None = setting(None, gt=0)
    tau: float = setting(0.005, gt=0, le=1)
    init_entcoef: float = setting(1.0, gt=0)
    reward_signal_steps_per_update: float | None = setting(None, gt=0)


@dataclass(frozen=True)
class TeachingSettings(ReplaySettings):
    """For a bundle that copies a player. Only the player's decisions count as steps."""

    buffer_size: int = setting(10_000, ge=2, le=2**31 - 1)
    buffer_init_steps: int | None = setting(0, ge=0)
    steps_per_update: float = setting(0.5, gt=0)


HYPERPARAMETERS: dict[str, type] = {
    "ppo": PPOSettings,
    "poca": PPOSettings,
    "sac": SACSettings,
    "dqn": DQNSettings,
    "cloning": TeachingSettings,
}
