"""The settings of a whole run. Those of one behavior are in `playsmith.settings`."""

import unicodedata
from dataclasses import asdict, dataclass, field
from typing import Any

from playsmith.errors import PlaysmithError, nearest
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.fields import own_setting, setting
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.settings.parameters import SAMPLERS, Lesson, Values


@dataclass(frozen=True)
class CheckpointSettings:
    """Where a run is saved, and how it starts and stops."""

    run_id: str = setting("ppo", "The name of the run's folder")
    results_dir: str = setting("results", "Where run folders go")
    initialize_from: str | None = setting(None, "Start from this run's weights")
    grow: bool = own_setting(
        False, "The run that it starts from may have had fewer observations, actions or units"
    )
    resume: bool = setting(False, "Go on with the run")
    force: bool = setting(False, "Start again, and move the old run aside")
    inference: bool = setting(False, "Only play the run's models")
    load_model: bool = setting(False, "The old name of `resume`. Its flag is `--load`")
    train_model: bool = setting(False, "Has no effect, in ML-Agents either")
    checkpoint_seconds: float = own_setting(600.0, "The longest time between checkpoints", gt=0)
    max_minutes: float | None = own_setting(None, "Stop so long after a start or a resume", gt=0)


@dataclass(frozen=True)
class DeviceSettings:
    """Where updates run. Its block has ML-Agents' name, `torch_settings`."""

    device: str | None = setting(None, "`cpu`, `cuda` or `cuda:1`. Unless set, whichever suits")


@dataclass(frozen=True)
class AutoSettings(TrainerSettings[Any]):
    """A block with `trainer_type: auto`. Fields that the user did not give are only stand-ins."""

    given: dict[str, Any] = field(default_factory=dict)  # the block, checked
    algorithms: tuple[str, ...] = ()  # those that can use all its keys


@dataclass(frozen=True)
class RunSettings:
    """A whole config, checked and with every default filled in."""

    default_settings: TrainerSettings[Any] | None = None
    behaviors: dict[str, TrainerSettings[Any]] = field(default_factory=dict)
    environment_parameters: dict[str, tuple[Lesson, ...]] = field(default_factory=dict)
    env_settings: EnvSettings = EnvSettings()
    engine_settings: EngineSettings = EngineSettings()
    checkpoint_settings: CheckpointSettings = CheckpointSettings()
    torch_settings: DeviceSettings = DeviceSettings()
    debug: bool = False
    sweep: dict[str, Any] = field(default_factory=dict)

    @property
    def blocks(self) -> list[TrainerSettings[Any]]:
        """`default_settings` if it is there, and the settings of each behavior that is named."""
        return list(filter(None, [self.default_settings, *self.behaviors.values()]))

    def for_behavior(self, behavior: str) -> TrainerSettings[Any]:
        """The settings of a behavior of the game: its own, or else `default_settings`."""
        settings = self.behaviors.get(behavior, self.default_settings)
        if settings is None:
            guess = nearest(behavior, self.behaviors)
            fix = f"Rename {guess!r} to {behavior!r}" if guess else "Add it under `behaviors`"
            if guess and len({unicodedata.normalize("NFC", n) for n in (guess, behavior)}) == 1:
                fix = f"The two encode their accents differently: rename {guess!a} to {behavior!a}"
            raise PlaysmithError(
                f"The game has a behavior {behavior!r}, but the config has settings only for "
                f"{', '.join(map(repr, self.behaviors))}. {fix}, or add `default_settings`."
            )
        return settings

    def lesson_values(self, lesson: int) -> Values:
        """Every parameter's value in its first lesson (0) or its last (-1)."""
        return {name: each[lesson].for_game for name, each in self.environment_parameters.items()}

    def to_json(self) -> dict[str, Any]:
        """These settings as plain data, in the structure of a config file."""
        data = asdict(self)
        inherited = self.default_settings.reward_signals.active if self.default_settings else {}
        for block in filter(None, [data["default_settings"], *data["behaviors"].values()]):
            signals = block["reward_signals"].items()
            block["reward_signals"] = {n: s or False for n, s in signals if s or n in inherited}
        if isinstance(self.default_settings, AutoSettings):
            data["default_settings"] = data["default_settings"]["given"]
        for name, own in self.behaviors.items():
            if isinstance(own, AutoSettings):
                given = data["behaviors"][name]["given"]
                if listed := given.get("reward_signals"):
                    given["reward_signals"] = dict.fromkeys(inherited, False) | listed
                data["behaviors"][name] = _only(given, data["default_settings"] or {})
        data["environment_parameters"] = {
            name: {"curriculum": [_lesson_json(lesson) for lesson in lessons]}
            for name, lessons in self.environment_parameters.items()
        }
        return data


def _only(given: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    """A block that unsets all else that it would inherit, which `auto` would take as given."""
    block = given | {key: None for key in inherited if key not in given}
    for key, value in given.items():
        if isinstance(value, dict) and isinstance(inherited.get(key), dict):
            block[key] = _only(value, inherited[key])
    return block


def _lesson_json(lesson: Lesson) -> dict[str, Any]:
    (kind,) = (name for name, cls in SAMPLERS.items() if isinstance(lesson.value, cls))
    value = {"sampler_type": kind, "sampler_parameters": asdict(lesson.value)}
    return asdict(lesson) | {"value": value}
