"""Warnings about a game and its settings, given when it is opened."""

import logging
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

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
    """One command may open its game many times: to evaluate in, or for each trial of a sweep."""
    _log.warning(message)


def warn_of_unused_settings(launch: Launch, *, editor: bool) -> None:
    """For a game that is no Unity build: the Editor, or else a Python game."""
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


def layers(game: Any) -> Iterator[Any]:
    """A Gymnasium or PettingZoo game's wrappers from the outside in, and then the game itself."""
    seen = set()
    while hasattr(game, "step") and id(game) not in seen:
        seen.add(id(game))
        yield game
        own = getattr(game, "__dict__", {})  # a wrapper may pass other look-ups on
        game = own.get("env", own.get("aec_env"))


def warn_of_running_statistics(game: Any) -> None:
    """Of each wrapper that keeps a running mean, which no model or checkpoint holds."""
    for layer in layers(game):
        own, name = getattr(layer, "__dict__", {}), type(layer).__name__
        running = [key for key, value in own.items() if _is_running_mean(value)]
        if not running or not getattr(layer, "update_running_mean", True):
            continue
        if any(word in f"{name} {running}".lower() for word in ("reward", "return")):
            warn_once(
                f"{name} scales rewards by running statistics that are not saved, so scores are "
                "not in the game's own units, and the scale starts again on --resume. Remove it. "
                "For PPO, set scale_rewards: true under hyperparameters."
            )
        else:
            warn_once(
                f"{name} scales observations by running statistics that are not saved, so a model "
                "sees other values wherever the game starts anew: in eval, on --resume and once "
                "shipped. Remove it and set normalize: true under network_settings, which keeps "
                "the statistics in the model."
            )


def _is_running_mean(value: Any) -> bool:
    own = getattr(value, "__dict__", {})
    return all(isinstance(own.get(key), np.ndarray | np.number | float) for key in ("mean", "var"))
