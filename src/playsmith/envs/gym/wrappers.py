"""Looks through the wrappers around a Gymnasium or PettingZoo game."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from playsmith.envs.opening_warnings import warn_once


def layers(game: Any) -> Iterator[Any]:
    """A game's wrappers from the outside in, and then the game itself."""
    seen = set()
    while hasattr(game, "step") and id(game) not in seen:
        seen.add(id(game))
        yield game
        own = getattr(game, "__dict__", {})  # a wrapper may pass other look-ups on
        game = own.get("env", own.get("aec_env"))


def warn_of_running_statistics(game: Any) -> None:
    """Warn of each wrapper that keeps a running mean, which no model or checkpoint holds."""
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
