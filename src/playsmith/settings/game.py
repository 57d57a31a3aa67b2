"""Which game is played, and how a Unity or Godot game is started."""

from dataclasses import dataclass
from typing import Any, Literal

from playsmith.settings.fields import own_setting, setting

ImageOrder = Literal["auto", "hwc", "chw"]
_INT32 = 2**31 - 1


@dataclass(frozen=True)
class EnvSettings:
    env_path: str | None = setting(None, "The game. Its flag is `--env`")
    env_args: tuple[str, ...] | None = setting(
        None, "Unity, Godot: arguments that a build is started with"
    )
    base_port: int = setting(5005, "Unity, Godot: the first port to try", ge=1, le=65535)
    num_envs: int = setting(1, "How many copies of the game play at once", ge=1)
    num_areas: int = setting(
        1, "Unity: the copies that a `TrainingAreaReplicator` makes", ge=1, le=_INT32
    )
    timeout_wait: float = setting(
        60.0, "Unity, Godot: seconds to connect, and for a build to answer", gt=0
    )
    seed: int = setting(
        -1, "The seed of the game and the weights. -1 is a random one", ge=-1, le=_INT32
    )
    max_lifetime_restarts: int = setting(
        10, "How often each crashed build or worker is restarted. -1 is any number", ge=-1
    )
    restarts_rate_limit_n: int = setting(
        1, "Unity, Godot: the most restarts in one period. -1 is any number", ge=-1
    )
    restarts_rate_limit_period_s: float = setting(
        60.0, "The seconds in which `restarts_rate_limit_n` counts", ge=0
    )
    env_kwargs: dict[str, Any] | None = own_setting(
        None, "Python: the arguments that the game is made with"
    )
    workers: int = own_setting(
        0, "Processes to step the copies in. With 0 it is the trainer's own", ge=0, le=4096
    )
    ray: str | None = own_setting(None, "The address of a Ray cluster for the workers")
    listen_address: str | None = own_setting(
        None, "Unity: the address at which games on other machines connect"
    )
    editor_port: int | None = own_setting(
        None,
        "The port that an editor connects to. `--base-port` with no build sets it",
        ge=1,
        le=65535,
    )
    image_order: ImageOrder = own_setting(
        "auto", "Unity, Godot: whether uncompressed images have their channels last or first"
    )
    action_repeat: int | None = own_setting(
        None, "Godot: physics frames for each decision", ge=1, le=_INT32
    )
    endings_are_timeouts: bool = own_setting(
        False, "Godot: `done` means that time ran out, unless the game's `info` says which it is"
    )
    share_policy: bool = own_setting(
        False, "PettingZoo: agents with equal spaces are one behavior, whatever their names"
    )


@dataclass(frozen=True)
class EngineSettings:
    width: int = setting(84, "The width of a build's window", ge=1, le=_INT32)
    height: int = setting(84, "The height of a build's window", ge=1, le=_INT32)
    quality_level: int = setting(5, "The project's level of graphics quality", ge=0, le=_INT32)
    time_scale: float = setting(
        20.0, "How many times as fast as real time the game runs", gt=0, le=1e6
    )
    target_frame_rate: int = setting(
        -1, "Frames a second. -1 is as many as it can", ge=-1, le=_INT32
    )
    capture_frame_rate: int = setting(
        60, "Frames for each second of the game's time", ge=0, le=_INT32
    )
    no_graphics: bool = setting(False, "Do not render. Cameras then see nothing")
    no_graphics_monitor: bool = setting(False, "Render only the first copy")
