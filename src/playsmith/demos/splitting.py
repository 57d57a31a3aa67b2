"""Splits recordings into steps to learn from and steps to be tested on, minding copies."""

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


def only(shown: Rollout, rows: Array) -> Rollout:
    return Rollout({name: column[rows] for name, column in shown.columns.items()})


def first_copies(shown: Rollout) -> Array:
    """For each episode, the number of the first one with exactly the same steps."""
    episode = shown.columns["episode"]
    compared = [column for name, column in shown.columns.items() if name != "episode"]
    originals, seen = np.arange(episode[-1] + 1), dict[bytes, int]()
    acted = np.flatnonzero(shown.has_next)
    numbers, starts = np.unique(episode[acted], return_index=True)
    for number, rows in zip(numbers, np.split(acted, starts)[1:], strict=True):
        digest = hashlib.sha256()
        for column in compared:
            digest.update(column[rows].tobytes())
        originals[number] = seen.setdefault(digest.digest(), number)
    return originals


def without_repeated_files(shown: Rollout, recordings: Sequence[Recording]) -> Rollout:
    """`shown`, made of `recordings`, less the episodes that an earlier one of them holds too.

    Within one recording, copies stay: there it is the game that repeats itself.
    """
    counts = [episode_rows(each)["episode"][-1] + 1 for each in recordings]
    file = np.repeat(np.arange(len(recordings)), counts)
    source = file[first_copies(shown)]
    if not (repeated := source != file).any():
        return shown
    later, earlier = (recordings[each[repeated][0]].path for each in (file, source))
    _log.warning(
        f"Identical episodes in several recordings count once, which leaves out {repeated.sum():,} "
        f"of {len(file):,}: {later} repeats {earlier}. Give each recording another --seed, or none."
    )
    return only(shown, ~repeated[shown.columns["episode"]])


def hold_out(shown: Rollout, rng: np.random.Generator) -> Array:
    """The rows of about a fifth of the episodes, or the last fifth if there is only one.

    Episodes that have no copy are taken, unless there are too few of them.
    """
    episode, originals = shown.columns["episode"], first_copies(shown)
    sizes, wanted = np.bincount(episode, shown.has_next), HELD_OUT * shown.has_next.sum()
    order = rng.permutation(np.flatnonzero((sizes > 0) & (sizes <= 2.5 * wanted)))
    unique = np.bincount(originals)[originals] == 1
    for candidates in order[unique[order]], order:
        chosen = candidates[: np.searchsorted(sizes[candidates].cumsum(), wanted) + 1]
        if sizes[chosen].sum() >= wanted / 2:
            return np.isin(episode, chosen)
    tail: Array = np.cumsum(shown.has_next[::-1])[::-1] <= math.ceil(wanted)
    return tail


def held_out_copies(shown: Rollout, held: Array) -> int:
    """How many of the `held` steps are also learned from, in a copy of their episode."""
    episode, step = shown.columns["episode"], shown.columns["step"]
    moment = first_copies(shown)[episode] * (step.max() + 1) + step
    return int(np.isin(moment[shown.has_next & held], moment[shown.has_next & ~held]).sum())
