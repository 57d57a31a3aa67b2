"""Warnings given as a game is opened, chiefly of settings that have no effect on it."""

import logging
from dataclasses import fields
from functools import cache

from playsmith.envs.launch import Launch
from playsmith.settings.game import EngineSettings

_log = logging.getLogger(__name__)
_FOR_BUILDS = (
    "env_args",
    "no_graphics",
    "no_graphics_monitor",
    "restarts_rate_limit_n",
    "restarts_rate_limit_period_s",
)
_FOR_UNITY = (
    *_FOR_BUILDS,
    "base_port",
    "editor_port",
    "num_areas",
    "timeout_wait",
    "listen_address",
    "image_order",
    *(each.name for each in fields(EngineSettings)),
)


@cache
def warn_once(message: str) -> None:
    """Warn, but not again: one command may open its game many times, as a sweep does."""
    _log.warning(message)


def warn_of_unused_settings(launch: Launch, *, editor: bool) -> None:
    """Warn of each setting that the Editor, or else a Python game, has no use for."""
    unused = set(_FOR_BUILDS if editor else _FOR_UNITY)
    # Only a run, which has logs, restarts a game at all.
    if launch.logs and not (launch.env.workers or launch.env.ray):
        unused.add("max_lifetime_restarts")
    game = "the Unity Editor" if editor else "this Python game"
    for settings in launch.env, launch.engine:
        for field in fields(settings):
            value = getattr(settings, field.name)
            if field.name in unused and value not in (field.default, ()):
                users = {
                    "max_lifetime_restarts": "a Unity build or --workers",
                    "image_order": "Unity's games and recordings",
                }.get(field.name, "a Unity build" if field.name in _FOR_BUILDS else "Unity")
                flag = field.name.replace("editor_port", "base_port").replace("_", "-")
                warn_once(
                    f"--{flag} ({field.name} in a config) is for {users}, "
                    f"and has no effect on {game}. Leave it out."
                )
