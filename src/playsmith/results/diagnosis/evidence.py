"""The figures of one behavior that the rules in `causes` reason from."""

import math
import statistics
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from playsmith.results.diagnosis.facts import BehaviorFacts
from playsmith.settings.behavior import TrainerSettings

Change = Literal["raise", "lower", "set", "check"]
_HIGH_KL = 0.3  # for each part of the action; PPO usually keeps it near 0.01


class Cause(NamedTuple):
    """What held a behavior back, and the change that would help."""

    key: str  # a setting of the behavior, or the game's rewards, observations, actions or episodes
    change: Change
    text: str  # the evidence, and then what to do


@dataclass(frozen=True)
class Evidence:
    """A behavior's curves and settings, and how well it did."""

    facts: BehaviorFacts
    settings: TrainerSettings[Any]
    failed: bool  # its score stayed flat or fell, or an update was not finite
    weak: bool  # that, or it rose by little

    @property
    def hyper(self) -> Any:
        return self.settings.hyperparameters

    @property
    def defaults(self) -> Any:
        """The default hyperparameters of its algorithm."""
        return self.settings.algorithm.settings()

    @property
    def on_policy(self) -> bool:
        return self.settings.algorithm.experience in ("rollout", "group_rollout")

    def has(self, key: str) -> bool:
        """Whether its algorithm has this hyperparameter."""
        return hasattr(self.hyper, key)

    def values(self, name: str) -> list[float]:
        return list(self.facts.curve(name).values())

    def median(self, name: str) -> float:
        return statistics.median(self.values(name) or [0.0])

    def blame(self, key: str, change: Change, evidence: str, to: float | None = None) -> Cause:
        """Make a numeric setting the cause. A bare name is one of the hyperparameters."""
        key = f"hyperparameters.{key}" if self.has(key) else key
        goal = "" if to is None else f" to about {number(to)}"
        advice = f"{change.title()} {key} from {attrgetter(key)(self.settings):,.10g}{goal}."
        return Cause(key, change, f"{evidence} {advice}")

    @property
    def never_updated(self) -> bool:
        facts = self.facts
        if facts.gradient_steps is not None:
            return facts.gradient_steps == 0
        return bool(facts.curves) and not any(tag.startswith("Losses/") for tag in facts.curves)

    @property
    def updates(self) -> float:
        """The gradient steps of the whole run, if it goes on to `max_steps`."""
        hyper, steps = self.hyper, self.settings.max_steps
        if self.on_policy:
            batches = max(1, hyper.buffer_size // hyper.batch_size)
            return float(steps // hyper.buffer_size * hyper.num_epoch * batches)
        return float(max(0, steps - hyper.warm_up) / hyper.steps_per_update)

    @property
    def episode_reward(self) -> float:
        """The size of an episode's reward, at its largest."""
        spreads = (each.variance for each in self.facts.reward_samples[0].values())
        sizes = [*map(abs, self.facts.rewards.values()), *map(math.sqrt, spreads)]
        return max(sizes, default=0.0)

    @property
    def step_reward(self) -> float:
        """The size of the largest reward for one step that is known."""
        seen = [abs(x or 0) for x in self.facts.observed.get("reward", {}).values()]
        return float(max([*seen, self.episode_reward / (self.median("episode_length") or 1)]))

    @property
    def sensor_warnings(self) -> list[str]:
        return list(self.facts.observed.get("sensor_warnings", ()))


def is_unstable(facts: BehaviorFacts) -> bool:
    """Whether updates moved the policy much further than PPO means them to."""
    actions = facts.observed.get("actions", {})
    parts = actions.get("continuous", 0) + len(actions.get("branches", ()))
    return max(facts.curve("kl").values(), default=0) > _HIGH_KL * max(1, int(parts))


def number(value: float) -> str:
    """Format a number for a sentence: three digits, or a whole number with commas."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
