"""The settings of a whole run. Those of one behavior are in `playsmith.settings`."""

from dataclasses import asdict, dataclass, field
from typing import Any

from playsmith.errors import PlaysmithError, nearest
from playsmith.settings import TrainerSettings, setting


@dataclass(frozen=True)
class EnvSettings:
    env_path: str | None = None
    num_envs: int = setting(1, ge=1)
    seed: int = setting(-1, ge=-1, le=2**31 - 1)


@dataclass(frozen=True)
class CheckpointSettings:
    run_id: str = "ppo"
    results_dir: str = "results"
    resume: bool = False
    force: bool = False


@dataclass(frozen=True)
class RunSettings:
    default_settings: TrainerSettings[Any] | None = None
    behaviors: dict[str, TrainerSettings[Any]] = field(default_factory=dict)
    environment_parameters: dict[str, float] = field(default_factory=dict)
    env_settings: EnvSettings = EnvSettings()
    checkpoint_settings: CheckpointSettings = CheckpointSettings()

    def for_behavior(self, behavior: str) -> TrainerSettings[Any]:
        settings = self.behaviors.get(behavior, self.default_settings)
        if settings is None:
            guess = nearest(behavior, self.behaviors)
            fix = f"Rename {guess!r} to {behavior!r}" if guess else "Add it under `behaviors`"
            raise PlaysmithError(
                f"The game has a behavior {behavior!r}, but the config has settings only for "
                f"{', '.join(map(repr, self.behaviors))}. {fix}, or add `default_settings`."
            )
        return settings

    def to_json(self) -> dict[str, Any]:
        """In the structure of the YAML, with every default filled in."""
        return asdict(self)
