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
_FOR_UNITY = "base_port", "editor_port", "num_areas", "timeout_wait", "listen_address"


@cache
def warn_once(message: str) -> None:
    """Warn, but not again: one command may open its game many times, as a sweep does."""
    _log.warning(message)


def warn_of_unused_settings(launch: Launch, *, editor: bool) -> None:
    """Warn of each setting that the Editor, or else a Python game, has no use for."""
    users: dict[str, str] = {}  # of each setting that is unused here
    if not editor:
        users = dict.fromkeys([*_FOR_UNITY, *vars(launch.engine)], "Unity")
        users["image_order"] = "Unity's games and recordings"
    users |= dict.fromkeys(_FOR_BUILDS, "a Unity build")
    # Only a run, which has logs, restarts a game at all.
    if launch.logs and not (launch.env.workers or launch.env.ray):
        users["max_lifetime_restarts"] = "a Unity build or --workers"
    game = "the Unity Editor" if editor else "this Python game"
    for settings in launch.env, launch.engine:
        for field in fields(settings):
            value = getattr(settings, field.name)
            if field.name in users and value not in (field.default, ()):
                flag = field.name.replace("editor_port", "base_port").replace("_", "-")
                warn_once(
                    f"--{flag} ({field.name} in a config) is for {users[field.name]}, "
                    f"and has no effect on {game}. Leave it out."
                )
