"""Reads the JSON demonstrations of the Godot RL Agents plugin.

A file is a list of episodes, each a list of observations and a list of actions, one fewer. An
action is a flat list that does not say which of its values are choices: only the game knows.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.demos.reading import NO_CHOICE, Recording, mark_impossible_choices
from playsmith.errors import PlaysmithError
from playsmith.spec import ActionPart, ActionSpec, Array, BehaviorSpec, ObservationSpec

MOST_BYTES = 2**29
_FIX = "Give the file that an AIController wrote in the mode Record Expert Demos."


def read_godot_recording(path: Path) -> Recording:
    """The recording, with every value of an action taken as continuous."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise PlaysmithError(
                f"{path} is over the limit of {MOST_BYTES >> 20} MiB. Record several shorter files."
            )
        episodes = json.loads(path.read_bytes())
    except OSError as error:
        raise PlaysmithError(f"Cannot read the recording {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise PlaysmithError(f"{path} is not JSON, or is cut off: {error}. {_FIX}") from None
    if not (isinstance(episodes, list) and all(map(_is_episode, episodes))):
        raise PlaysmithError(
            f"{path} is not a list of episodes, each with its observations and then its actions, "
            f"one fewer. {_FIX}"
        )
    if not (episodes := [each for each in episodes if each[1]]):
        raise PlaysmithError(f"{path} holds no steps. Record again, and finish an episode.")
    # An episode's last observation is from after the reset, so the one before it stands in.
    seen = _table([x for each, _ in episodes for x in (*each[:-1], each[-2])], path, "observation")
    # As in a .demo file, a record holds the action that led to it.
    acted = _table([x for _, each in episodes for x in (each[0], *each)], path, "action")
    count, ends = len(seen), np.cumsum([len(each) for each, _ in episodes]) - 1
    columns = {
        "obs_0": seen,
        "action_masks": np.zeros((count, 0), bool),
        "reward": np.zeros(count, np.float32),
        "done": np.isin(np.arange(count), ends),
        "truncated": np.zeros(count, bool),
        "continuous": acted,
        "discrete": np.zeros((count, 0), np.int32),
    }
    actions = ActionSpec.of_parts((ActionPart("action", acted.shape[1], False),))
    spec = BehaviorSpec((ObservationSpec("obs", seen.shape[1:]),), actions)
    return Recording(path, "shared_policy", spec, columns, late=True, flat_actions=True)


def possible_choices(recording: Recording) -> list[int]:
    """The places in a flat action whose values look like choices: whole, and never negative."""
    values = recording.columns["continuous"]
    whole = ((values >= 0) & (values == values.round())).all(axis=0)
    return [int(place) for place in np.flatnonzero(whole & recording.flat_actions)]


def with_actions(recording: Recording, actions: ActionSpec) -> Recording:
    """The recording with the names and the order that a Godot game gives its actions."""
    spec = replace(recording.spec, actions=actions)
    if not (recording.flat_actions and actions.parts):
        return recording._replace(spec=spec) if actions == recording.spec.actions else recording
    values = recording.columns["continuous"]
    is_choice = np.concatenate([[True] if x.discrete else [False] * x.size for x in actions.parts])
    if values.shape[1] != len(is_choice):
        names = ", ".join(part.name for part in actions.parts)
        raise PlaysmithError(
            f"An action in {recording.path} has {values.shape[1]} values, and the game's have "
            f"{len(is_choice)}. Make get_action() return {names} in that order, with one number "
            "for each discrete action."
        )
    discrete = values[:, is_choice]
    # The plugin's own imitation takes a choice between two as a number that is above 0 or not.
    signed = (np.array(actions.branches) == 2) & (abs(discrete) <= 1)
    discrete = np.where(signed, discrete > 0, discrete)
    columns = recording.columns | {
        "continuous": values[:, ~is_choice],
        "discrete": np.where(discrete == discrete.round(), discrete, NO_CHOICE),
        "action_masks": np.ones((len(values), actions.choices), bool),
    }
    mark_impossible_choices(recording.path, actions, columns, "get_action()")
    return recording._replace(spec=spec, columns=columns, flat_actions=False)


def _is_episode(episode: Any) -> bool:
    match episode:
        case [list(observations), list(actions)]:
            return len(observations) == len(actions) + 1
    return False


def _table(rows: list[Any], path: Path, kind: str) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        if (table := np.array(rows, np.float32)).size:
            return table.reshape(len(rows), -1)
    raise PlaysmithError(
        f"Not every {kind} in {path} is a list of numbers of the same length. Make the "
        "AIController give plain numbers, with no Vector2 or Vector3, and record again."
    )
