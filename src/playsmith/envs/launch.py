"""The settings that a game is started with."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from playsmith.envs.side_channel import SideChannel
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.spec import SavedSpecs


class Launch(NamedTuple):
    """Everything that `open_environment` needs besides the game and the number of copies."""

    env: EnvSettings = EnvSettings()
    engine: EngineSettings = EngineSettings()
    logs: Path | None = None  # the folder for a Unity build's own logs
    side_channels: Sequence[SideChannel] = ()
    debug: bool = False
    in_turns: bool = False  # whether a step may give the rows of only some of an engine's copies
    first_copy: int = 0  # the number of its log and its port
    saved: SavedSpecs = dict  # of the files whose reading of the observations is to be kept
