"""Says how a behavior's score went, through the lessons of a curriculum if it has one."""

from itertools import groupby
from typing import NamedTuple

from playsmith.results.diagnosis.evidence import Cause, is_unstable, number
from playsmith.results.diagnosis.facts import BehaviorFacts, RunFacts
from playsmith.results.diagnosis.trend import Point, Shape, Trend, find_trend, score_points
from playsmith.results.tensorboard import LESSON_TAG

_STUCK_SHARE = 1 / 3  # of the run, spent in one lesson without a gain


class ScoreSummary(NamedTuple):
    """The shape of a behavior's score, and a sentence that describes it."""

    shape: Shape | None  # None if there are too few points to tell
    text: str
    clear: bool = False  # as in `Trend`
    stuck: Cause | None = None  # the lesson that it does not pass


def summarize_score(run: RunFacts, behavior: BehaviorFacts) -> ScoreSummary:
    points, rating = score_points(behavior), bool(behavior.curve("elo"))
    measure = "rating against its earlier selves (ELO)" if rating else "mean reward"
    if len(points) < 2:
        seen = f"Its {measure} is {number(points[0].score)}, from one summary." if points else ""
        return ScoreSummary(None, seen or "It has no reward to show.")

    # Scores of different lessons cannot be compared.
    lessons = {
        name: behavior.curves[LESSON_TAG + name]
        for name, each in run.settings.environment_parameters.items()
        if len(each) > 1 and LESSON_TAG + name in behavior.curves
    }

    def lessons_at(point: Point) -> dict[str, int]:
        return {name: int(curve.get(point.step, 0)) for name, curve in lessons.items()}

    first, *later = (list(each) for _, each in groupby(points, lessons_at))
    stages = [first, *(each[1:] for each in later)]  # the point of a change mixes two lessons
    *earlier, trend = (
        find_trend(each, rating=rating, unstable=is_unstable(behavior)) if each[1:] else None
        for each in stages
    )
    if not lessons:
        assert trend
        return ScoreSummary(trend.shape, f"Its {measure} {_describe(trend)}.", trend.clear)

    reached, curricula = lessons_at(points[-1]), run.settings.environment_parameters
    where = ", ".join(f"{at + 1} of {len(curricula[n])} of {n!r}" for n, at in reached.items())
    text = f"It reached lesson {where}"
    text += f", in which its {measure} {_describe(trend)}." if trend else "."
    if trend and trend.shape in ("collapsed", "still rising"):
        return ScoreSummary(trend.shape, text, trend.clear)
    passed = (each.completion_criteria for n, at in reached.items() for each in curricula[n][:at])
    improved = any(each and each.measure == "reward" for each in passed) or any(
        each and each.shape in ("learned", "still rising") for each in (*earlier, trend)
    )
    waiting = {n: curricula[n][at] for n, at in reached.items() if curricula[n][at + 1 :]}
    if trend and len(stages[-1]) > _STUCK_SHARE * len(points):
        for name, lesson in waiting.items():
            ends = lesson.completion_criteria
            if ends and ends.measure == "reward" and ends.behavior == behavior.name:
                advice = (
                    f"It levelled off without passing lesson {lesson.name!r}, which asks for a "
                    f"reward of {number(ends.threshold)}. Lower that lesson's threshold under "
                    f"environment_parameters.{name}, or put an easier lesson before it."
                )
                stuck = Cause(f"environment_parameters.{name}", "lower", advice)
                return ScoreSummary("flat", text, stuck=stuck)
    if improved:
        return ScoreSummary("still rising" if waiting else "learned", text, clear=True)
    return ScoreSummary("flat" if trend or any(earlier) else None, text)


def _describe(trend: Trend) -> str:
    start, end = number(trend.start), number(trend.end)
    peak = trend.peak and f"{number(trend.peak.score)} near step {trend.peak.step:,}"
    if trend.shape == "collapsed":
        return f"fell from {peak} to {end}"
    if trend.shape == "flat":
        level = start == end
        return f"stayed at {end}" if level else f"went from {start} to {end}, which could be chance"
    if trend.shape == "still rising":
        return f"rose from {start} to {end}, and had not levelled off"
    return f"rose from {start} to {end}" + (f", after a peak of {peak}" if peak else "")
