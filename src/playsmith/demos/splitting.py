"""Splits recordings into training and held-out steps, allowing for identical episodes."""

import hashlib
import logging
import math
from collections.abc import Sequence

import numpy as np

from playsmith.demos.reading import Recording
from playsmith.demos.transitions import episode_rows
from playsmith.experience.rollout import Rollout
from playsmith.spec import Array

_log = logging.getLogger(__name__)
HELD_OUT = 0.2


def select_rows(demos: Rollout, rows: Array) -> Rollout:
    """Some rows of a rollout."""
    return Rollout({name: column[rows] for name, column in demos.columns.items()})


def first_copies(demos: Rollout) -> Array:
    """For each episode, the number of the first one with exactly the same steps."""
    episode = demos.columns["episode"]
    compared = [column for name, column in demos.columns.items() if name != "episode"]
    originals, seen = np.arange(episode[-1] + 1), dict[bytes, int]()
    acted = np.flatnonzero(demos.has_next)
    numbers, starts = np.unique(episode[acted], return_index=True)
    for number, rows in zip(numbers, np.split(acted, starts)[1:], strict=True):
        digest = hashlib.sha256()
        for column in compared:
            digest.update(column[rows].tobytes())
        originals[number] = seen.setdefault(digest.digest(), number)
    return originals


def without_repeated_files(demos: Rollout, recordings: Sequence[Recording]) -> Rollout:
    """Drop from `demos`, made of `recordings`, the episodes that an earlier file holds too.

    Within one recording, copies stay: there it is the game that repeats itself.
    """
    counts = [episode_rows(each)["episode"][-1] + 1 for each in recordings]
    file = np.repeat(np.arange(len(recordings)), counts)
    source = file[first_copies(demos)]
    if not (repeated := source != file).any():
        return demos
    later, earlier = (recordings[each[repeated][0]].path for each in (file, source))
    _log.warning(
        f"Identical episodes in several recordings count once, which leaves out {repeated.sum():,} "
        f"of {len(file):,}: {later} repeats {earlier}. Give each recording another --seed, or none."
    )
    return select_rows(demos, ~repeated[demos.columns["episode"]])


def hold_out(demos: Rollout, rng: np.random.Generator) -> Array:
    """The rows of about a fifth of the episodes, or the last fifth if there is only one.

    Episodes that have no copy are taken, unless there are too few of them.
    """
    episode, originals = demos.columns["episode"], first_copies(demos)
    sizes, wanted = np.bincount(episode, demos.has_next), HELD_OUT * demos.has_next.sum()
    order = rng.permutation(np.flatnonzero((sizes > 0) & (sizes <= 2.5 * wanted)))
    unique = np.bincount(originals)[originals] == 1
    for candidates in order[unique[order]], order:
        chosen = candidates[: np.searchsorted(sizes[candidates].cumsum(), wanted) + 1]
        if sizes[chosen].sum() >= wanted / 2:
            return np.isin(episode, chosen)
    tail: Array = np.cumsum(demos.has_next[::-1])[::-1] <= math.ceil(wanted)
    return tail


def held_out_copies(demos: Rollout, held: Array) -> int:
    """How many of the `held` steps are also learned from, in a copy of their episode."""
    episode, step = demos.columns["episode"], demos.columns["step"]
    moment = first_copies(demos)[episode] * (step.max() + 1) + step
    return int(np.isin(moment[demos.has_next & held], moment[demos.has_next & ~held]).sum())
