"""Tells a game that is written for the API of Gym, or of early PettingZoo, what to change."""

import inspect
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from playsmith.envs.gym.wrappers import layers
from playsmith.errors import PlaysmithError

_WRAPPER_MODULES = "gymnasium.core", "gymnasium.wrappers", "pettingzoo.utils"
_SEQUENCES = tuple, list
RESET_FIX = "Write reset(self, *, seed=None, options=None), and return (observation, info) from it."
STEP_FIX = (
    "Make step() return (observation, reward, terminated, truncated, info), where `terminated` is "
    "a true ending and `truncated` is a time limit."
)


def reset(game: Any, seed: int | None, options: Mapping[str, Any]) -> tuple[Any, Any]:
    """Call `reset`, and return the observation and the info."""
    result = _call(_reset, game, seed, options)
    if not (isinstance(result, _SEQUENCES) and len(result) == 2 and hasattr(result[1], "get")):
        raise _outdated(getattr(game, "unwrapped", game), RESET_FIX)
    return result[0], result[1]


def step(game: Any, action: Any) -> Any:
    """Call `step`, and return its five values."""
    result = _call(game.step, action)
    if not (isinstance(result, _SEQUENCES) and len(result) == 5):
        raise _outdated(getattr(game, "unwrapped", game), STEP_FIX)
    return result


def reset_turns(game: Any, seed: int | None, options: Mapping[str, Any]) -> None:
    """Call `reset` of a turn-based game, which returns nothing."""
    _reset(game, seed, options)
    if hasattr(game, "dones") and not hasattr(game, "terminations"):
        raise _outdated(
            game.unwrapped,
            "Replace self.dones with self.terminations, for true endings, and self.truncations, "
            "for time limits.",
        )


def _reset(game: Any, seed: int | None, options: Mapping[str, Any]) -> Any:
    try:
        return game.reset(seed=seed, options=dict(options) or None)
    except TypeError:
        for layer in layers(game):
            try:
                inspect.signature(layer.reset).bind(seed=seed, options=None)
            except TypeError:
                fix = "Write reset(self, seed=None, options=None)."
                raise _outdated(layer, fix if hasattr(game, "last") else RESET_FIX) from None
        raise


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or None if a wrapper such as TimeLimit could not unpack it."""
    try:
        return function(*arguments)
    except (TypeError, ValueError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        in_wrapper = str(frame.f_globals.get("__name__")).startswith(_WRAPPER_MODULES)
        if in_wrapper and frame.f_code.co_name in ("reset", "step") and "unpack" in str(error):
            return None
        raise


def _outdated(game: Any, fix: str) -> PlaysmithError:
    library = "PettingZoo" if hasattr(game, "possible_agents") else "Gymnasium"
    return PlaysmithError(f"{type(game).__name__} does not follow {library}'s API. {fix}")
