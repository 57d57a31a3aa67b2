"""How one behavior is trained."""

from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from playsmith.settings.algorithm_table import ALGORITHMS, AlgorithmEntry
from playsmith.settings.fields import own_setting, rebuild, setting
from playsmith.settings.hyperparameters import Hyperparameters, anneal

ImageEncoderType = Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"]


@dataclass(frozen=True)
class MemorySettings:
    sequence_length: int = setting(64, "Steps in a training sequence", ge=1)
    memory_size: int = setting(
        128, "How many numbers it remembers. The LSTM has half as many units", ge=2, multiple_of=2
    )


@dataclass(frozen=True)
class NetworkSettings:
    hidden_units: int = setting(128, "Units in each dense layer, whose activation is Swish", ge=1)
    num_layers: int = setting(2, "How many dense layers there are", ge=0)
    normalize: bool = setting(False, "Scale vector observations by their running mean and variance")
    memory: MemorySettings | None = setting(None, "An LSTM after the dense layers")
    vis_encode_type: ImageEncoderType = setting(
        "simple",
        "The network for images. In order, they need sides of at least 20, 36, 15, 5 and 1",
    )
    goal_conditioning_type: Literal["hyper", "none"] = setting(
        "hyper", "A goal makes the last layer's weights, which costs `hidden_units` cubed"
    )
    deterministic: bool = setting(False, "Do not explore")

    @property
    def memory_size(self) -> int:
        return self.memory.memory_size if self.memory else 0

    @property
    def sequence_length(self) -> int:
        return self.memory.sequence_length if self.memory else 1


@dataclass(frozen=True)
class RewardSignal:
    gamma: float = setting(0.99, "The discount", ge=0, le=1)
    strength: float = setting(1.0, "A factor of its reward")
    network_settings: NetworkSettings = setting(
        NetworkSettings(), "The network of the signal's own model, if it has one"
    )


@dataclass(frozen=True)
class LearnedSignal(RewardSignal):
    learning_rate: float = setting(3e-4, "The learning rate of the signal's own model", gt=0)
    encoding_size: int | None = setting(None, "The old name of its `hidden_units`", ge=1)


@dataclass(frozen=True)
class RNDSignal(LearnedSignal):
    learning_rate: float = setting(1e-4, gt=0)


@dataclass(frozen=True)
class GAILSignal(LearnedSignal):
    demo_path: str | tuple[str, ...] = setting((), "A recording, a folder or a list")
    use_actions: bool = setting(False, "Judge actions as well as observations")
    use_vail: bool = setting(False, "Add a variational bottleneck")


@dataclass(frozen=True)
class RewardSignals:
    extrinsic: RewardSignal | None = setting(None, "The game's own reward")
    curiosity: LearnedSignal | None = setting(None, "Pays for surprise")
    gail: GAILSignal | None = setting(None, "Pays for resembling recordings")
    rnd: RNDSignal | None = setting(None, "Pays for novelty")

    @property
    def active(self) -> dict[str, RewardSignal]:
        """The signals in use, in the order of their columns in rewards, values and returns."""
        return {name: signal for name, signal in vars(self).items() if signal}

    @property
    def learned(self) -> dict[str, LearnedSignal]:
        return {name: each for name, each in vars(self).items() if isinstance(each, LearnedSignal)}


@dataclass(frozen=True)
class CloningSettings:
    demo_path: str | tuple[str, ...] = setting((), "A recording, a folder or a list")
    strength: float = setting(1.0, "Cloning's learning rate, as a factor of the trainer's", ge=0)
    steps: int = setting(0, "Steps over which cloning fades to nothing. 0 is never", ge=0)
    samples_per_update: int = setting(0, "The most recorded steps in each pass. 0 is all", ge=0)
    batch_size: int | None = setting(
        None, "Recorded steps in a minibatch. Unless set, the trainer's", ge=1
    )
    num_epoch: int | None = setting(None, "Passes after each update. Unless set, 3", ge=1)

    @property
    def passes(self) -> int:
        return self.num_epoch or 3

    def rate(self, learning_rate: float, step: int) -> float:
        """The learning rate of cloning at this step, given the algorithm's own."""
        schedule: Any = "linear" if self.steps else "constant"
        return anneal(schedule, learning_rate * self.strength, 0.0, step, self.steps)


@dataclass(frozen=True)
class SelfPlaySettings:
    save_steps: int = setting(20_000, "Steps between snapshots", ge=1)
    team_change: int = setting(
        100_000,
        "Steps before the next team learns and the game is reset. Unless set, 5 x `save_steps`",
        ge=1,
    )
    swap_steps: int = setting(2000, "The opponents' steps between draws of a new opponent", ge=1)
    window: int = setting(10, "Snapshots kept", ge=1)
    play_against_latest_model_ratio: float = setting(
        0.5, "The chance that the opponent is no snapshot", ge=0, le=1
    )
    initial_elo: float = setting(1200.0, "The first rating")


@dataclass(frozen=True)
class EvaluationSettings:
    interval: int | None = setting(None, "Steps between scores. Unless set, `summary_freq`", ge=1)
    episodes: int = setting(20, "Episodes in one score", ge=1)
    target_reward: float | None = setting(None, "Stop on reaching this score")
    patience: int | None = setting(None, "Stop after so many scores with no new best", ge=1)


Hyper = TypeVar("Hyper", bound=Hyperparameters, covariant=True)


@dataclass(frozen=True)
class TrainerSettings(Generic[Hyper]):
    trainer_type: str
    hyperparameters: Hyper
    network_settings: NetworkSettings = setting(
        NetworkSettings(), "The actor's, and the critic's too"
    )
    reward_signals: RewardSignals = setting(
        RewardSignals(RewardSignal()), "Only those listed count, and with none listed, `extrinsic`"
    )
    behavioral_cloning: CloningSettings | None = setting(None, "Learn from recordings as well")
    self_play: SelfPlaySettings | None = setting(None, "Play against earlier selves")
    max_steps: int = setting(500_000, "The run's length, and that of linear schedules", ge=1)
    time_horizon: int = setting(
        64, "PPO and POCA: steps after which a return is bootstrapped", ge=1
    )
    summary_freq: int = setting(50_000, "Steps between points of the curves", ge=1)
    checkpoint_interval: int = setting(500_000, "Steps between checkpoints", ge=1)
    keep_checkpoints: int = setting(5, "How many checkpoints are kept. 0 keeps all")
    even_checkpoints: bool = setting(False, "Spread the checkpoints that are kept over the run")
    init_path: str | None = setting(None, "A run folder or an `.onnx` policy to start from")
    threaded: bool = setting(
        False,
        "Update beside the game. New weights come a quarter of a buffer later, or for replay "
        "after `update_interval`",
    )
    evaluation: EvaluationSettings | None = own_setting(None, "Score the policy in a second game")
    drop_bad_episodes: bool = own_setting(False, "Go on after a NaN from the game")
    clip_outliers: bool = own_setting(
        True, "Clip an observation or reward that is far larger than any before it"
    )
    keep_good_weights: bool = own_setting(
        True, "In a bundle: return to the last good weights when play has declined"
    )

    @property
    def algorithm(self) -> AlgorithmEntry:
        return ALGORITHMS[self.trainer_type]

    @property
    def cloning_batch_size(self) -> int:
        cloning = self.behavioral_cloning
        return (cloning and cloning.batch_size) or self.hyperparameters.batch_size

    @property
    def normalizes(self) -> bool:
        """Whether any of its networks normalises. They share one set of statistics."""
        if self.algorithm.frozen_actor:  # its statistics are part of its state
            return False
        signals = self.reward_signals.learned.values()
        return self.network_settings.normalize or any(s.network_settings.normalize for s in signals)


def settings_from_json(data: dict[str, Any]) -> TrainerSettings[Any]:
    hyperparameters = rebuild(ALGORITHMS[data["trainer_type"]].settings, data["hyperparameters"])
    settings: TrainerSettings[Any] = rebuild(TrainerSettings, data)
    return replace(settings, hyperparameters=hyperparameters)
