"""The `hyperparameters` block of each `trainer_type`, and its values that change over a run."""

import math
from dataclasses import dataclass
from typing import Literal

from playsmith.settings.fields import own_setting, setting

Schedule = Literal["linear", "constant"]

# Where ML-Agents' linear schedules end, whether that is below or above their start.
LEARNING_RATE_FLOOR, EPSILON_FLOOR, BETA_FLOOR = 1e-10, 0.1, 1e-5
_TAU = (
    "The share of the online weights mixed into the target network at each update. Raise it to "
    "learn faster on simple games; lower it if the value loss grows"
)
_LAYER_NORM = "Normalise what each dense layer of the critic gives"
OWN_CRITIC_KEYS = "shared_critic", "critic_layer_norm"
"""PPO's keys that a group's critic has no use for."""


def anneal(schedule: Schedule, start: float, end: float, step: int, steps: int) -> float:
    """`start`, or a straight line that reaches `end` after `steps` steps and stays there."""
    if schedule == "constant":
        return start
    return end + (start - end) * max(0.0, 1 - step / steps)


@dataclass(frozen=True)
class Hyperparameters:
    """The keys that every algorithm has."""

    batch_size: int = setting(1024, "Steps in a minibatch", ge=1)
    buffer_size: int = setting(10240, "Steps in an update", ge=1)
    learning_rate: float = setting(3e-4, "The step size of the Adam optimiser", gt=0)
    learning_rate_schedule: Schedule = setting(
        "linear", "How the learning rate changes. `linear` takes it to near 0"
    )
    max_grad_norm: float | None = own_setting(None, "Shrink any gradient longer than this", gt=0)

    def scheduled(self, step: int, max_steps: int) -> dict[str, float]:
        """The scalars that an update at this step takes as inputs."""
        line = self.learning_rate_schedule, self.learning_rate, LEARNING_RATE_FLOOR
        return {"learning_rate": anneal(*line, step, max_steps)}

    def exploration(self, step: int, max_steps: int) -> float:
        """The `exploration` input of acting: 0 is greedy, and 1 is a true sample of the policy."""
        return 1.0


@dataclass(frozen=True)
class RolloutSettings(Hyperparameters):
    """The keys of the on-policy algorithms, which learn from each buffer once."""

    beta: float = setting(5e-3, "The weight of entropy", ge=0)
    beta_schedule: Schedule = setting(
        "linear",
        "How `beta` changes. `linear` ends at 1e-5. Unless set, as the rate's",
        "learning_rate_schedule",
    )
    lambd: float = setting(
        0.95, "How much later rewards count in an action's advantage (GAE's lambda)", ge=0, le=1
    )
    num_epoch: int = setting(3, "Passes over the buffer", ge=1)
    shared_critic: bool = setting(False, "PPO: the critic shares the actor's layers")
    scale_rewards: bool = own_setting(False, "The critic counts in units of the typical return")
    normalize_before_update: bool = own_setting(
        False, "ML-Agents' order: the normaliser takes in a buffer before it is learned from"
    )
    init_sigma: float = own_setting(
        1.0, "The first spread of continuous actions, of which the game gets a third", gt=0
    )

    def scheduled(self, step: int, max_steps: int) -> dict[str, float]:
        beta = anneal(self.beta_schedule, self.beta, BETA_FLOOR, step, max_steps)
        return super().scheduled(step, max_steps) | {"beta": beta}


@dataclass(frozen=True)
class PPOSettings(RolloutSettings):
    epsilon: float = setting(0.2, "The clip range", gt=0)
    epsilon_schedule: Schedule = setting(
        "linear",
        "How `epsilon` changes. `linear` ends at 0.1. Unless set, as the rate's",
        "learning_rate_schedule",
    )
    joint_ratio: bool = own_setting(False, "Clip the whole action's ratio, not each component's")
    target_kl: float | None = own_setting(
        None, "Slow the actor down while its KL divergence within an update is over this", gt=0
    )
    critic_layer_norm: bool = own_setting(False, f"PPO: {_LAYER_NORM.lower()}")

    def scheduled(self, step: int, max_steps: int) -> dict[str, float]:
        epsilon = anneal(self.epsilon_schedule, self.epsilon, EPSILON_FLOOR, step, max_steps)
        return super().scheduled(step, max_steps) | {"epsilon": epsilon}


@dataclass(frozen=True)
class ReplaySettings(Hyperparameters):
    """The keys of the algorithms that learn from a replay buffer."""

    batch_size: int = setting(64, ge=1)
    buffer_size: int = setting(
        50_000, "How many of the latest steps are kept. It must fit in memory", ge=2, le=2**31 - 1
    )
    learning_rate: float = setting(1e-3, gt=0)
    learning_rate_schedule: Schedule = setting("constant")
    max_grad_norm: float | None = setting(10.0, gt=0)
    buffer_init_steps: int | None = setting(
        None, "Steps before learning: at least one batch, and unless set, two", ge=0
    )
    steps_per_update: float = setting(4.0, "Steps for each minibatch", gt=0)
    update_interval: int = own_setting(
        1, "Steps between calls that run all the updates due. More is faster", ge=1
    )
    burn_in: int | None = own_setting(
        None, "Steps that refresh a stored memory. Unless set, a quarter of a sequence", ge=0
    )
    save_replay_buffer: bool = setting(True, "Save the replay buffer with the newest checkpoint")

    @property
    def warm_up(self) -> int:
        """Steps before the first update."""
        if self.buffer_init_steps is None:
            return 2 * self.batch_size
        return max(self.buffer_init_steps, min(self.batch_size, self.buffer_size // 2))

    @property
    def look_ahead(self) -> int:
        """How many rewards a target sums before it bootstraps."""
        return 1

    @property
    def steps_per_reward_update(self) -> float:
        return self.steps_per_update


@dataclass(frozen=True)
class DQNSettings(ReplaySettings):
    tau: float = setting(0.01, _TAU, gt=0, le=1)
    n_step: int = setting(
        3, "How many real rewards are counted before the critic's guess takes over", ge=1
    )
    double_q: bool = setting(True, "The online network picks the choice that the target one values")
    exploration_schedule: Schedule = setting("linear", "How the chance of a random choice changes")
    exploration_initial_eps: float = setting(
        1.0, "The chance of a random choice at first", ge=0, le=1
    )
    exploration_final_eps: float = setting(
        0.05, "The chance of a random choice in the end", ge=0, le=1
    )
    exploration_steps: int | None = setting(
        None,
        "Steps over which the chance of a random choice falls. Unless set, a tenth of the run",
        ge=1,
    )

    @property
    def look_ahead(self) -> int:
        return self.n_step

    def exploration(self, step: int, max_steps: int) -> float:
        """The chance of a random choice."""
        ends = self.exploration_initial_eps, self.exploration_final_eps
        steps = self.exploration_steps or math.ceil(max_steps / 10)
        return anneal(self.exploration_schedule, *ends, step, steps)

    def scheduled(self, step: int, max_steps: int) -> dict[str, float]:
        """With the exploration rate, which the update does not use but reports."""
        chance = self.exploration(step, max_steps)
        return super().scheduled(step, max_steps) | {"exploration": chance}


@dataclass(frozen=True)
class SACSettings(ReplaySettings):
    batch_size: int = setting(128, ge=1)
    learning_rate: float = setting(3e-4, gt=0)
    buffer_init_steps: int | None = setting(0, ge=0)
    steps_per_update: float = setting(1.0, gt=0)
    update_interval: int = setting(64, ge=1)
    max_grad_norm: float | None = setting(None, gt=0)
    tau: float = setting(0.005, _TAU, gt=0, le=1)
    init_entcoef: float = setting(
        1.0,
        "What randomness is paid at first. The continuous part and each branch then tune their own",
        gt=0,
    )
    reward_signal_steps_per_update: float | None = setting(
        None,
        "Steps for each minibatch of the reward models. Unless set, `steps_per_update`",
        "steps_per_update",
        gt=0,
    )
    n_step: int = own_setting(
        1, "How many real rewards are counted before the critic's guess takes over", ge=1
    )
    scale_rewards: bool = own_setting(False, "The critic counts in units of the typical return")
    critic_layer_norm: bool = own_setting(False, _LAYER_NORM)
    target_entropy_schedule: Literal["constant", "linear", "steep"] = own_setting(
        "constant",
        "How the randomness that SAC aims at changes. `linear` ends with little. `steep` does too, "
        "and begins with three times as much in discrete choices",
    )

    def scheduled(self, step: int, max_steps: int) -> dict[str, float]:
        values = super().scheduled(step, max_steps)
        if self.target_entropy_schedule != "constant":
            values["randomness"] = anneal("linear", 1.0, 0.0, step, max_steps)
        return values

    @property
    def look_ahead(self) -> int:
        return self.n_step

    @property
    def steps_per_reward_update(self) -> float:
        return self.reward_signal_steps_per_update or self.steps_per_update


@dataclass(frozen=True)
class AdaptSettings(ReplaySettings):
    """For a bundle that adapts a trained actor to one player."""

    buffer_size: int = setting(10_000, ge=2, le=2**31 - 1)
    buffer_init_steps: int | None = setting(0, ge=0)
    learning_rate: float = setting(2e-3, gt=0)
    steps_per_update: float = setting(2.0, gt=0)
    tau: float = own_setting(0.05, _TAU, gt=0, le=1)
    n_step: int = own_setting(
        1, "How many real rewards are counted before the critic's guess takes over", ge=1
    )
    residual_units: int = own_setting(
        32, "Units in each layer of the residual and the critic", ge=1, le=4096
    )
    critic_warm_up: int = own_setting(100, "Updates in the game before the actor moves", ge=0)
    critic_decay: float = own_setting(
        1.0, "The critic's weight decay, as a multiple of the learning rate", ge=0
    )
    explore: float = own_setting(1.0, "A factor of how much it tries new moves", ge=0, le=3)
    max_drift: float | None = own_setting(
        0.75, "The most that its actions may differ from the shipped ones, on average", gt=0, le=1
    )
    practice_steps: int = own_setting(
        4096, "Decisions that `bundle` plays, for anchors and a warm critic. 0 is none", ge=0
    )
    anchor_states: int = own_setting(
        1024,
        "How many states of `bundle`'s practice it goes on playing as shipped",
        ge=0,
        le=2**16,
        multiple_of=32,
    )
    anchor_weight: float = own_setting(
        0.1, "How firmly it is held to the shipped play in its `anchor_states`", ge=0
    )
    trained_by: Literal["ppo", "sac", "dqn"] = own_setting(
        "ppo", "The kind of the frozen actor. `--from` sets it, and `network_settings` too"
    )

    @property
    def look_ahead(self) -> int:
        return self.n_step


@dataclass(frozen=True)
class TeachingSettings(ReplaySettings):
    """For a bundle that copies a player. Only the player's decisions count as steps."""

    buffer_size: int = setting(10_000, ge=2, le=2**31 - 1)
    buffer_init_steps: int | None = setting(0, ge=0)
    steps_per_update: float = setting(0.5, gt=0)
