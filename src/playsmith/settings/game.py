"""Which game is played, and how a Unity game is started."""

from dataclasses import dataclass
from typing import Literal

from playsmith.settings.fields import setting

ImageOrder = Literal["auto", "hwc", "chw"]
_INT32 = 2**31 - 1


@dataclass(frozen=True)
class EnvSettings:
    env_path: str | None = None
    env_args: tuple[str, ...] | None = None
    base_port: int = setting(5005, ge=1, le=65535)
    num_envs: int = setting(1, ge=1)
    num_areas: int = setting(1, ge=1, le=_INT32)
    timeout_wait: float = setting(60.0, gt=0)
    seed: int = setting(-1, ge=-1, le=_INT32)
    max_lifetime_restarts: int = setting(10, ge=-1)
    restarts_rate_limit_n: int = setting(1, ge=-1)
    restarts_rate_limit_period_s: float = setting(60.0, ge=0)
    # Playsmith's own keys.
    workers: int = setting(0, ge=0, le=4096)
    ray: str | None = None
    listen_address: str | None = None
    image_order: ImageOrder = "auto"


@dataclass(frozen=True)
class EngineSettings:
    width: int = setting(84, ge=1, le=_INT32)
    height: int = setting(84, ge=1, le=_INT32)
    quality_level: int = setting(5, ge=0, le=_INT32)
    time_scale: float = setting(20.0, gt=0, le=1e6)
    target_frame_rate: int = setting(-1, ge=-1, le=_INT32)
    capture_frame_rate: int = setting(60, ge=0, le=_INT32)
    no_graphics: bool = False
    no_graphics_monitor: bool = False
