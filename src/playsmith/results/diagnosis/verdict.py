"""Reaches one plain verdict on each behavior of a run, with its likely cause."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from playsmith.results.diagnosis.causes import RULES, actions_at_limits, huge_inputs
from playsmith.results.diagnosis.evidence import Cause, Evidence
from playsmith.results.diagnosis.facts import BehaviorFacts, RunFacts
from playsmith.results.diagnosis.score_summary import ScoreSummary, summarize_score
from playsmith.results.diagnosis.trend import Shape

Outcome = Shape | Literal["stopped", "unfinished"]
_GAME_BOUND = 0.7  # of the time
_EARLY = 0.25  # of max_steps, before which a level score is no failure
_ENDINGS = {
    "running": "It is still training, at step {}.",
    "killed": "Its process was killed after step {}; --resume goes on from the last checkpoint.",
    "interrupted": "It was interrupted at step {}; --resume goes on.",
    "time_limit": "It reached max_minutes at step {}; --resume goes on.",
    "callback": "Its callback stopped it at step {}; --resume goes on.",
    "game_closed": "The game closed at step {}; --resume goes on.",
    "unknown": "It has come only as far as step {}.",
}


class Verdict(NamedTuple):
    """Whether a behavior learned, and what held it back."""

    behavior: str  # empty if the run has none yet
    outcome: Outcome
    summary: str
    cause: Cause | None = None
    warnings: tuple[str, ...] = ()  # what else may have held it back

    def __str__(self) -> str:
        name = f"{self.behavior}: " if self.behavior else ""
        cause = f" {self.cause.text}" if self.cause else ""
        return f"{name}{self.outcome.capitalize()}. {self.summary}{cause}"

    def to_json(self) -> dict[str, str | None]:
        key, change, text = self.cause or (None, None, None)
        told = {"verdict": self.outcome, "summary": self.summary}
        return told | {"cause": text, "key": key, "change": change}


def diagnose(run: RunFacts) -> list[Verdict]:
    """A verdict on each behavior, or one on the run if it has no behavior yet."""
    if run.behaviors:
        return [_diagnose_behavior(run, each) for each in run.behaviors]
    if run.state == "failed":
        return [Verdict("", "stopped", f"An error ended it before its first step: {run.error}")]
    return [Verdict("", "unfinished", "The run has no curves or logs of training to go by.")]


def findings(run: RunFacts, verdicts: list[Verdict]) -> list[str]:
    """The verdicts and then the remarks, as lines of text."""
    return [*map(str, verdicts), *remarks(run, verdicts)]


def remarks(run: RunFacts, verdicts: list[Verdict]) -> Iterator[str]:
    """What is worth saying beside the verdicts: sensor warnings, and a slow game."""
    for verdict in verdicts:
        yield from (f"{verdict.behavior}: {warning}" for warning in verdict.warnings)
    total = sum(run.seconds.values())
    if total and (share := run.seconds.get("game", 0) / total) > _GAME_BOUND:
        yield (
            f"The game is the bottleneck: it took {share:.0%} of the time. Add --workers, or for "
            "Unity --num-envs and --no-graphics, or put more agents in a scene."
        )


def _diagnose_behavior(run: RunFacts, behavior: BehaviorFacts) -> Verdict:
    score, settings = summarize_score(run, behavior), behavior.settings
    ended, shape = _has_ended(run, behavior), score.shape
    at = f"{behavior.steps:,}" + (f" of {settings.max_steps:,}" if settings else "")
    # With several behaviors, the error names the one whose update it was.
    diverged = run.non_finite and (not run.behaviors[1:] or repr(behavior.name) in str(run.error))
    outcome: Outcome
    if diverged:
        outcome = "stopped"
        summary = f"At step {at} an update gave numbers that are not finite."
    elif run.state == "failed":
        outcome, summary = "stopped", f"An error ended the run at step {at}: {run.error}"
    elif not ended:
        outcome = "collapsed" if shape == "collapsed" else "unfinished"
        summary = f"{_ENDINGS.get(run.state, _ENDINGS['unknown']).format(at)} {score.text}"
    else:
        outcome, summary = shape or "unfinished", score.text
    if shape == "collapsed" and (best := run.folder.best_model(behavior.name)).is_file():
        summary += f" Its best policy is kept as {best.name}."
    if not settings or (outcome == "stopped" and not diverged):
        return Verdict(behavior.name, outcome, summary)

    had_time = ended or behavior.steps > _EARLY * settings.max_steps
    level = shape == "flat" or (bool(behavior.curves) and not behavior.rewards)
    failed = diverged or shape == "collapsed" or (level and had_time)
    weak = failed or (had_time and shape is not None and not score.clear)
    evidence = Evidence(behavior, settings, failed, weak)
    if diverged:
        too_large = "The network's numbers grew without bound, as they do when updates are large."
        rate = min(evidence.defaults.learning_rate, evidence.hyper.learning_rate / 3)
        cause: Cause | None = next(huge_inputs(evidence), None)
        cause = cause or evidence.blame("learning_rate", "lower", too_large, rate)
    else:
        rules = (x for x in RULES if x is not actions_at_limits or shape != "collapsed")
        cause = next((found for rule in rules for found in rule(evidence)), score.stuck)
        if ended and (evidence.never_updated or (cause and level)):
            outcome = "flat"  # whatever chance made of its curve
        elif cause and outcome in ("learned", "still rising"):
            summary += " But something is holding it back."
        cause = cause or _general_advice(run, evidence, score, outcome)
    warnings = (x for x in evidence.sensor_warnings if weak and not (cause and x in cause.text))
    return Verdict(behavior.name, outcome, summary, cause, tuple(warnings))


def _has_ended(run: RunFacts, behavior: BehaviorFacts) -> bool:
    """Whether its training is complete. Without a recorded state, its steps or score tell."""
    settings = behavior.settings
    if run.state != "unknown" or not settings:
        return run.state == "finished"
    target = settings.evaluation.target_reward if settings.evaluation else None
    best = behavior.status.get("best")
    reached = target is not None and bool(best and best["score"] >= target)
    return reached or behavior.steps >= settings.max_steps


def _general_advice(
    run: RunFacts, evidence: Evidence, score: ScoreSummary, outcome: Outcome
) -> Cause | None:
    """The advice to give when no rule has found a cause."""
    settings = evidence.settings
    if outcome == "still rising" and evidence.facts.steps >= settings.max_steps:
        return evidence.blame("max_steps", "raise", "With --resume, it would likely gain more.")
    if outcome == "collapsed":
        found = "No figure shows why. Updates that are too large are the usual reason."
        return evidence.blame("learning_rate", "lower", found)
    if outcome == "flat":
        text = (
            "No setting stands out. Check that the rewards follow from what the agent does, and "
            "that it observes what it needs. If success is rare, reward the steps toward it, add "
            "a curriculum, curiosity or recordings, or raise max_steps. If this is already a "
            "good score, it learned before the first summary, and a lower summary_freq shows how."
        )
        if settings.init_path or run.settings.checkpoint_settings.initialize_from:
            text = (
                "It started from trained weights, and may have had nothing left to gain. If this "
                "score is too low, check that the game rewards better play."
            )
        return Cause("rewards", "check", text)
    if score.shape is None and _has_ended(run, evidence.facts):
        found = "It ended with too few points on its curve to show a trend."
        if settings.summary_freq > settings.max_steps / 10:
            return evidence.blame("summary_freq", "lower", found, max(1, settings.max_steps // 20))
        return evidence.blame("max_steps", "raise", found)
    return None
