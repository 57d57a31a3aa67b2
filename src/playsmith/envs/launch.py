"""All that decides how a game is started."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from playsmith.envs.side_channel import SideChannel
from playsmith.settings.game import EngineSettings, EnvSettings


class Launch(NamedTuple):
    env: EnvSettings = EnvSettings()
    engine: EngineSettings = EngineSettings()
    logs: Path | None = None  # the folder for a Unity build's own logs
    side_channels: Sequence[SideChannel] = ()
    debug: bool = False
    first_copy: int = 0  # the number of its log and its port
