"""Finds the trend of a behavior's score, telling a real change from noise."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from playsmith.results.diagnosis.facts import BehaviorFacts
from playsmith.trainers.trainer import RECENT_EPISODES

Shape = Literal["learned", "still rising", "flat", "collapsed"]
_LEAST_EPISODES = 10  # in a window of the curve
_LEAST_CHANGE = 0.25  # of the spread between episodes
_RISE, _LATE_RISE, _FALL = 3.0, 2.0, 3.5  # standard errors
_LATE_SHARE, _FALL_SHARE, _UNSTABLE_FALL_SHARE = 0.1, 0.5, 0.1  # of the whole gain
_ELO_NOISE = 10.0  # how far a rating wanders among equals, at one point a game


class Point(NamedTuple):
    """A behavior's score at one step."""

    step: int
    score: float
    episodes: float = 0  # 0 if the run does not say
    variance: float = 0  # between those episodes


class Trend(NamedTuple):
    """The shape of a score curve, with its level at the start and at the end."""

    shape: Shape
    start: float
    end: float
    peak: Point | None  # if it has fallen from one
    clear: bool = False  # it rose by more than its last episodes differ from each other


def score_points(behavior: BehaviorFacts) -> list[Point]:
    """A behavior's rating under self-play, where the reward stays level, or else its reward."""
    if ratings := behavior.curve("elo"):
        rules = behavior.settings and behavior.settings.self_play
        first = [Point(0, rules.initial_elo)] if rules else []
        return first + [Point(*each) for each in ratings.items()]
    points = []
    for step, reward in behavior.rewards.items():
        known = [each[step] for each in behavior.reward_samples if step in each]
        size = max((each.size for each in known), default=0)
        points.append(Point(step, reward, size, sum(each.variance for each in known)))
    latest = behavior.saved_rewards.get(behavior.steps)
    if len(points) == 1 and latest is not None and points[0].episodes >= 2 * RECENT_EPISODES:
        # One summary covers the whole run, but the checkpoint knows how its last episodes went.
        (whole,) = points
        return [whole, Point(behavior.steps, latest, RECENT_EPISODES, whole.variance)]
    return points


def find_trend(points: Sequence[Point], *, rating: bool = False, unstable: bool = False) -> Trend:
    """The trend of two points or more. A smaller fall counts if the updates are `unstable`."""
    curve, count = _ScoreCurve(points, rating), len(points)
    width = max(1, count // 4)
    starts = [curve.window(0, size) for size in range(1, width + 1)]
    ends = [curve.window(count - size, count) for size in range(1, width + 1)]
    top = max(1, count // 8)
    peak = max((curve.window(at, at + top) for at in range(count - top + 1)), key=curve.mean)

    def fall(end: range) -> float:
        return curve.mean(peak) - curve.mean(end)

    # A dip from which the latest points have come most of the way back is no fall.
    falls = [
        end
        for end in ends
        if fall(ends[0]) > fall(end) / 2 and curve.exceeds(peak, end, _FALL, wanders=True)
    ]

    def trend(shape: Shape, start: range, end: range, clear: bool = False) -> Trend:
        highest = Point(points[peak[len(peak) // 2]].step, curve.mean(peak)) if falls else None
        return Trend(shape, curve.mean(start), curve.mean(end), highest, clear)

    for end in falls:
        if fall(end) > fall(starts[0]) * (_UNSTABLE_FALL_SHARE if unstable else _FALL_SHARE):
            return trend("collapsed", starts[0], end)

    rises = [
        (a, b) for b in (ends[top - 1], ends[-1]) for a in starts if curve.exceeds(b, a, _RISE)
    ]
    if not rises:
        return trend("flat", starts[-1], ends[-1])
    start, end = rises[0]
    gain, last = curve.mean(end) - curve.mean(start), ends[-1]
    before = curve.window(max(0, last.start - len(last)), max(1, last.start))
    rising = (
        count > 2
        and points[-1].score != points[-2].score
        and curve.mean(last) - curve.mean(before) > _LATE_SHARE * gain
        and curve.exceeds(last, before, _LATE_RISE)
    )
    return trend("still rising" if rising else "learned", start, end, gain > curve.spread(end))


class _ScoreCurve:
    """Compares windows of a curve, each of which is a range of its points."""

    def __init__(self, points: Sequence[Point], rating: bool) -> None:
        _, self._scores, episodes, self._variances = np.array(points, np.float64).T
        self._counted = bool(episodes.any())
        self._weights = np.maximum(episodes, 1)
        self._floor = _ELO_NOISE if rating else 0.0
        # The noise of one point, by medians, which ignore a steady slope and a sudden change.
        moves = np.diff(self._scores)
        if len(moves) >= 5:
            deviation = float(np.median(np.abs(moves - np.median(moves))))
            caution = 1 + 5 / len(moves)  # a few points give only a rough figure
            self._jitter = caution * deviation / (0.6745 * math.sqrt(2))
        else:
            unknown = not (self._counted or rating)
            self._jitter = 0.03 * float(np.abs(self._scores).max()) * unknown

    def window(self, first: int, stop: int) -> range:
        """A range of points, widened up to half the curve until it has enough episodes."""
        count = len(self._scores)
        while (
            self._counted
            and self._weights[first:stop].sum() < _LEAST_EPISODES
            and stop - first < count // 2
        ):
            first, stop = (first, stop + 1) if stop < count else (first - 1, stop)
        return range(first, stop)

    def mean(self, at: Sequence[int]) -> float:
        return float(np.average(self._scores[at], weights=self._weights[at]))

    def spread(self, at: Sequence[int]) -> float:
        """The standard deviation of the episodes at these points."""
        squares = self._variances[at] + (self._scores[at] - self.mean(at)) ** 2
        return math.sqrt(np.average(squares, weights=self._weights[at]))

    def exceeds(self, high: range, low: range, errors: float, wanders: bool = False) -> bool:
        """Whether `high` is above `low` by so many standard errors.

        `wanders` also allows for the policy's own ups and downs.
        """
        error = least = 0.0
        if self._counted:
            spread = self.spread([*high, *low])
            error = spread * math.sqrt(sum(1 / self._weights[at].sum() for at in (high, low)))
            least = _LEAST_CHANGE * min(spread, self.spread(high))
        if wanders or not self._counted:
            error = max(error, self._jitter * math.sqrt(1 / len(high) + 1 / len(low)))
        rounding = 1e-5 * abs(self.mean(high))
        needed = max(errors * max(error, self._floor), least, rounding)
        return self.mean(high) - self.mean(low) > needed
