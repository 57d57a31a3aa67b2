"""What `trainer_type: auto` chooses: a pure function from facts about a game to plain settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playsmith.spec import BehaviorSpec

_CROWD = 32  # agents
_SPARSE = 0.05  # of the steps have a reward
_REPLAY_BYTES = 2**30


@dataclass(frozen=True)
class Facts:
    """One behavior: what the game declares, what random play showed, and what the user gave."""

    spec: BehaviorSpec
    max_steps: int
    agents: int = 1  # the most that played at once
    episode_length: float | None = None  # the mean, or None if no episode ended
    ends_early: bool = False  # some episode truly ended, and did not just run out of time
    rewarded_share: float = 0.0  # of the steps
    constant_reward: bool = False  # every step paid the same, and that was not 0
    reward_size: float = 0.0  # the mean size of the rewards that were not 0
    group_size: int = 1  # the most members that a group had, not counting opponents
    group_rewards: bool = False
    teams: int = 1
    opposed: bool = False  # whenever one of its teams won, another lost
    algorithms: tuple[str, ...] = ("ppo", "poca", "sac", "dqn")  # those that `given` allows
    given: Mapping[str, Any] = field(default_factory=dict)  # as in a behavior's block

    @property
    def memory(self) -> bool:
        return self.given.get("network_settings", {}).get("memory") is not None

    @property
    def self_play(self) -> bool:
        return self.given.get("self_play", self.opposed) is not False

    @property
    def imitates(self) -> bool:
        return "behavioral_cloning" in self.given or "gail" in self.given.get("reward_signals", {})

    @property
    def image_side(self) -> int | None:
        """The shortest side of any image."""
        images = (x.shape for x in self.spec.observations if x.rank == 3 and min(x.shape))
        return min((min(shape[1:]) for shape in images), default=None)


class Choice(NamedTuple):
    settings: dict[str, Any]  # a behavior's block, whose trainer_type is one of `Facts.algorithms`
    reasons: list[str]  # a line each, in a game developer's words


def choose(facts: Facts) -> Choice:
    """The settings for a behavior. The caller lays the user's keys over them."""
    algorithm, why = _algorithm(facts)
    gamma = _discount(facts)
    settings: dict[str, Any] = {
        "trainer_type": algorithm,
        "hyperparameters": _hyperparameters(algorithm, facts),
        "network_settings": _network(facts),
        "reward_signals": {"extrinsic": {"gamma": gamma}},
        "summary_freq": _rounded(facts.max_steps / 25),
        "checkpoint_interval": _rounded(facts.max_steps / 5),
    }
    reasons = [f"{algorithm.upper()}, because {why}."]
    if algorithm in ("ppo", "poca"):
        settings["time_horizon"] = 1000
    if "gamma" not in facts.given.get("reward_signals", {}).get("extrinsic", {}):
        reasons.append(f"It plans about {1 / (1 - gamma):.0f} steps ahead (gamma {gamma:g}).")
    if facts.self_play:
        save_steps = _rounded(min(facts.max_steps / 30, 50_000))
        settings["self_play"] = {"save_steps": save_steps, "swap_steps": _rounded(save_steps / 5)}
        if "self_play" not in facts.given:
            reasons.append("Self-play, because whenever one team won, another lost.")
    return Choice(settings, reasons)


def _algorithm(facts: Facts) -> tuple[str, str]:
    """The first algorithm that suits the game and is allowed, and why."""
    buffer_size = facts.given.get("hyperparameters", {}).get("buffer_size", math.inf)
    cases = [
        (facts.group_size > 1, "poca", "its agents play in groups"),
        (facts.self_play, "ppo", "its opponents keep changing, so old experience misleads"),
        (facts.memory, "ppo", "it has a memory"),
        (facts.image_side, "ppo", "it sees images, which are slow to learn from many times"),
        (any(x.rank == 2 for x in facts.spec.observations), "ppo", "it sees lists of entities"),
        (facts.imitates, "ppo", "it also learns from recordings"),
        (facts.agents >= _CROWD, "ppo", f"{facts.agents:,} agents give plenty of experience"),
        (buffer_size < 20_000, "ppo", "the buffer_size that you gave is small for a replay buffer"),
        (True, "sac", "with few agents it pays to learn from each step many times"),
        *((True, each, "the settings that it was given call for it") for each in facts.algorithms),
    ]
    return next((name, why) for holds, name, why in cases if holds and name in facts.algorithms)


def _discount(facts: Facts) -> float:
    """SimBa's rule (arXiv:2410.09754), but far-sighted where rewards are rare."""
    gamma = 1 - 5 / facts.episode_length if facts.episode_length else 0.99
    least = 0.99 if facts.rewarded_share < _SPARSE or facts.constant_reward else 0.95
    return round(min(max(gamma, least), 0.995), 3)


def _hyperparameters(algorithm: str, facts: Facts) -> dict[str, Any]:
    if algorithm in ("ppo", "poca"):
        return {
            "batch_size": 256,
            "buffer_size": max(2048, 16 * facts.agents),
            "learning_rate": 1e-3,
            "num_epoch": 8,
            "max_grad_norm": 0.5,
            "scale_rewards": True,
        }
    step_bytes = 4 * sum(math.prod(each.shape) for each in facts.spec.observations)
    replay = {
        "batch_size": 128,
        "buffer_size": max(2048, min(facts.max_steps, 10**6, _REPLAY_BYTES // max(1, step_bytes))),
        "learning_rate": 1e-3,
        "steps_per_update": min(max(facts.max_steps / 50_000, 1.0), 4.0),
        "update_interval": 64,
    }
    return replay | ({"init_entcoef": 0.01} if algorithm == "sac" else {})


def _network(facts: Facts) -> dict[str, Any]:
    network: dict[str, Any] = {"normalize": True, "goal_conditioning_type": "none"}
    if side := facts.image_side:
        encoder = "simple" if side >= 20 else "match3" if side >= 5 else "fully_connected"
        network["vis_encode_type"] = encoder
    return network


def _rounded(steps: float) -> int:
    """A number of steps, to one significant figure."""
    return max(1, int(float(f"{steps:.1g}")))
