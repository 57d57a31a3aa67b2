"""Warnings given as a game is opened, chiefly of settings that have no effect on it."""

import logging
from dataclasses import fields
from functools import cache

from playsmith.envs.launch import Launch

_log = logging.getLogger(__name__)
_FOR_BUILDS = (
    "env_args",
    "no_graphics",
    "no_graphics_monitor",
    "restarts_rate_limit_n",
    "restarts_rate_limit_period_s",
)
_FOR_ENGINES = "base_port", "editor_port", "timeout_wait", "time_scale"
_FOR_UNITY = (
    "num_areas",
    "listen_address",
    "width",
    "height",
    "quality_level",
    "target_frame_rate",
    "capture_frame_rate",
)
_EDITORS = {"Unity": "the Unity Editor", "Godot": "the Godot editor"}


@cache
def warn_once(message: str) -> None:
    """Warn, but not again: one command may open its game many times, as a sweep does."""
    _log.warning(message)


def warn_of_unused_settings(launch: Launch, engine: str | None, *, editor: bool) -> None:
    """Warn of each setting that a game has no use for. A Python game has no `engine`."""
    users: dict[str, str] = {}  # of each setting that is unused here
    if engine is None:
        users |= dict.fromkeys(_FOR_ENGINES, "Unity or Godot")
        users["image_order"] = "Unity's games and recordings, or Godot's games"
    if engine != "Unity":
        users |= dict.fromkeys(_FOR_UNITY, "Unity")
    if engine != "Godot":
        users |= dict.fromkeys(("action_repeat", "endings_are_timeouts"), "Godot")
    elif editor:  # whose Sync node has these two
        users |= dict.fromkeys(("action_repeat", "time_scale"), "an exported game")
    if engine is None or editor:
        users |= dict.fromkeys(_FOR_BUILDS, "a Unity build or an exported Godot game")
        # Only a run, which has logs, restarts a game at all.
        if launch.logs and not (launch.env.workers or launch.env.ray):
            users["max_lifetime_restarts"] = "a build or --workers"
    game = _EDITORS[engine] if engine and editor else f"this {engine or 'Python'} game"
    for settings in launch.env, launch.engine:
        for field in fields(settings):
            value = getattr(settings, field.name)
            if field.name in users and value not in (field.default, ()):
                flag = field.name.replace("editor_port", "base_port").replace("_", "-")
                warn_once(
                    f"--{flag} ({field.name} in a config) is for {users[field.name]}, "
                    f"and has no effect on {game}. Leave it out."
                )
