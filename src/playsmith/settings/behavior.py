"""How one behavior is trained."""

from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from playsmith.settings.fields import rebuild, setting
from playsmith.settings.hyperparameters import HYPERPARAMETERS

ImageEncoderType = Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"]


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
    vis_encode_type: ImageEncoderType = "simple"
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    deterministic: bool = False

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
    network_settings: NetworkSettings = NetworkSettings()  # of the signal's own model, if any


@dataclass(frozen=True)
class LearnedSignal(RewardSignal):
    learning_rate: float = setting(3e-4, gt=0)
    encoding_size: int | None = setting(None, ge=1)  # the old name of its hidden_units


@dataclass(frozen=True)
class RNDSignal(LearnedSignal):
    learning_rate: float = setting(1e-4, gt=0)


@dataclass(frozen=True)
class GAILSignal(LearnedSignal):
    demo_path: str | tuple[str, ...] = ()
    use_actions: bool = False
    use_vail: bool = False


@dataclass(frozen=True)
class RewardSignals:
    extrinsic: RewardSignal | None = None
    curiosity: LearnedSignal | None = None
    gail: GAILSignal | None = None
    rnd: RNDSignal | None = None

    @property
    def active(self) -> dict[str, RewardSignal]:
        """In the order of the columns that rewards, values and returns have for them."""
        return {name: signal for name, signal in vars(self).items() if signal}

    @property
    def learned(self) -> dict[str, LearnedSignal]:
        return {name: each for name, each in vars(self).items() if isinstance(each, LearnedSignal)}


@dataclass(frozen=True)
class CloningSettings:
    demo_path: str | tuple[str, ...] = ()
    strength: float = setting(1.0, ge=0)
    steps: int = setting(0, ge=0)
    samples_per_update: int = setting(0, ge=0)
    batch_size: int | None = setting(None, ge=1)
    num_epoch: int | None = setting(None, ge=1)


@dataclass(frozen=True)
class SelfPlaySettings:
    save_steps: int = setting(20_000, ge=1)
    team_change: int = setting(100_000, ge=1)
    swap_steps: int = setting(2000, ge=1)
    window: int = setting(10, ge=1)
    play_against_latest_model_ratio: float = setting(0.5, ge=0, le=1)
    initial_elo: float = 1200.0


@dataclass(frozen=True)
class EvaluationSettings:
    interval: int | None = setting(None, ge=1)  # or else summary_freq
    episodes: int = setting(20, ge=1)
    target_reward: float | None = None
    patience: int | None = setting(None, ge=1)


Hyperparameters = TypeVar("Hyperparameters", covariant=True)


@dataclass(frozen=True)
class TrainerSettings(Generic[Hyperparameters]):
    trainer_type: str
    hyperparameters: Hyperparameters
    network_settings: NetworkSettings = NetworkSettings()
    reward_signals: RewardSignals = RewardSignals(RewardSignal())
    behavioral_cloning: CloningSettings | None = None
    self_play: SelfPlaySettings | None = None
    max_steps: int = setting(500_000, ge=1)
    time_horizon: int = setting(64, ge=1)
    summary_freq: int = setting(50_000, ge=1)
    checkpoint_interval: int = setting(500_000, ge=1)
    keep_checkpoints: int = 5
    even_checkpoints: bool = False
    init_path: str | None = None
    threaded: bool = False
    # Playsmith's own keys.
    evaluation: EvaluationSettings | None = None
    drop_bad_episodes: bool = False

    @property
    def normalizes(self) -> bool:
        """Whether any of its networks does. They share one set of statistics."""
        signals = self.reward_signals.learned.values()
        return self.network_settings.normalize or any(s.network_settings.normalize for s in signals)


def settings_from_json(data: dict[str, Any]) -> TrainerSettings[Any]:
    hyperparameters = rebuild(HYPERPARAMETERS[data["trainer_type"]], data["hyperparameters"])
    settings: TrainerSettings[Any] = rebuild(TrainerSettings, data)
    return replace(settings, hyperparameters=hyperparameters)
