"""What `trainer_type: auto` chooses: a pure function from facts about a game to plain settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playsmith.spec import BehaviorSpec

_CROWD = 32  # agents
_SPARSE = 0.05  # of the steps have a reward
_SHORT = 50  # steps of a horizon
_REPLAY_BYTES = 2**30
_MOST_UPDATES = 250_000  # of a replay buffer's minibatches in a run
_LEAST_UNITS, _RATE = 64, 3e-3  # a network that is twice as wide gets half the rate


@dataclass(frozen=True)
class Facts:
    """One behavior: what the game declares, what random play showed, and what the user gave."""

    spec: BehaviorSpec
    max_steps: int
    agents: int = 1  # the most that played at once
    episode_length: float | None = None  # the mean, or None if no episode ended
    ends_early: bool = False  # some episode truly ended, and did not just run out of time
    one_length: bool = False  # several episodes ended, all after the same number of steps
    rewarded_share: float = 0.0  # of the steps
    steady_reward: float | None = None  # what all steps but the last ones paid, if it never varied
    group_size: int = 1  # the most members that a group had, not counting opponents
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
    def learns_rewards(self) -> bool:
        return any(name != "extrinsic" for name in self.given.get("reward_signals", {}))

    @property
    def sparse(self) -> bool:
        return self.rewarded_share < _SPARSE

    @property
    def shaped(self) -> bool:
        """Whether the steps before an episode's end tell good play from bad."""
        return not self.sparse and self.steady_reward is None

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
    horizon, why_so_far = _horizon(facts)
    network = _network(facts)
    on_policy = algorithm in ("ppo", "poca")
    own = (_rollout if on_policy else _replay)(algorithm, facts, horizon)
    rate = _RATE * min(1.0, _LEAST_UNITS / network["hidden_units"])
    gamma = round(1 - 1 / horizon, 3)
    settings: dict[str, Any] = {
        "trainer_type": algorithm,
        "hyperparameters": own | {"learning_rate": rate, "learning_rate_schedule": "linear"},
        "network_settings": network,
        "reward_signals": {"extrinsic": {"gamma": gamma}},
        "summary_freq": _rounded(facts.max_steps / 25),
        "checkpoint_interval": _rounded(facts.max_steps / 5),
    }
    reasons = [f"{algorithm.upper()}, because {why}."]
    if on_policy:
        settings["time_horizon"] = 1000
    if "hidden_units" not in facts.given.get("network_settings", {}):
        reasons.append(
            f"Layers of {network['hidden_units']} units, to suit what it sees and does and the "
            "length of the run."
        )
    if "gamma" not in facts.given.get("reward_signals", {}).get("extrinsic", {}):
        reasons.append(
            f"To plan {horizon:.0f} steps ahead (gamma {gamma:g}), because {why_so_far}."
        )
    if facts.self_play:
        save_steps = _rounded(min(facts.max_steps / 30, 50_000))
        settings["self_play"] = {"save_steps": save_steps, "swap_steps": _rounded(save_steps / 5)}
        if "self_play" not in facts.given:
            reasons.append("Self-play, because whenever one team won, another lost.")
    return Choice(settings, reasons)


def _algorithm(facts: Facts) -> tuple[str, str]:
    """The first algorithm that suits the game and is allowed, and why."""
    buffer_size = facts.given.get("hyperparameters", {}).get("buffer_size", math.inf)
    has_lists = any(each.rank == 2 for each in facts.spec.observations)
    only_chooses = not facts.spec.actions.continuous
    cases = [
        (facts.group_size > 1, "poca", "its agents play in groups"),
        (facts.self_play, "ppo", "its opponents keep changing, so old experience misleads"),
        (facts.memory, "ppo", "it has a memory"),
        (facts.image_side, "ppo", "it sees images, which are slow to learn from many times"),
        (has_lists, "ppo", "it sees lists of entities, which are slow to learn from many times"),
        (facts.imitates, "ppo", "it also learns from recordings"),
        (facts.agents >= _CROWD, "ppo", f"{facts.agents:,} agents give plenty of experience"),
        (facts.sparse and only_chooses, "ppo", "its rewards are rare, so it must keep exploring"),
        (buffer_size < 20_000, "ppo", "the buffer_size that you gave is small for a replay buffer"),
        (True, "sac", "with few agents it pays to learn from each step many times"),
        *((True, each, "the settings that it was given call for it") for each in facts.algorithms),
    ]
    return next((name, why) for holds, name, why in cases if holds and name in facts.algorithms)


def _horizon(facts: Facts) -> tuple[float, str]:
    """How many steps ahead a reward still counts, and why. Fewer are quicker to learn."""
    length, steady = facts.episode_length, facts.steady_reward
    usual = min(max(length / 5, 20), 200) if length else 40  # SimBa's rule, arXiv:2410.09754
    if facts.sparse or (steady is not None and not facts.ends_early):
        return max(usual, 100), "the rewards that matter are rare"
    if length is None:
        return usual, "its rewards come often"
    if steady is not None and steady > 0:
        return max(usual, 100), "it is paid for lasting"
    if facts.ends_early and steady is None and not facts.one_length:
        return max(usual, min(2 * length, 100)), "better play may make its episodes longer"
    return usual, "that suits the length of its episodes"


def _network(facts: Facts) -> dict[str, Any]:
    spec, given = facts.spec, facts.given.get("network_settings", {})
    inputs = sum(each.shape[-1] for each in spec.observations if each.rank < 3)
    outputs = spec.actions.continuous + len(spec.actions.branches)
    size = max(inputs / 100, outputs / 6, math.sqrt(facts.max_steps / 500_000))
    if facts.image_side:
        size = max(size, 2)
    units = _LEAST_UNITS * (1 if size <= 1 else 2 if size <= 2 else 4)
    network: dict[str, Any] = {"normalize": True, "hidden_units": given.get("hidden_units", units)}
    if facts.memory:
        network |= {"num_layers": 1, "memory": {"sequence_length": 16, "memory_size": units}}
    if side := facts.image_side:
        encoder = "simple" if side >= 20 else "match3" if side >= 5 else "fully_connected"
        network["vis_encode_type"] = encoder
    return network


def _rollout(algorithm: str, facts: Facts, horizon: float) -> dict[str, Any]:
    """A short run needs many small updates. A long one gains more from exact ones."""
    wanted = max(1024, 16 * facts.agents, min(facts.max_steps / 500, 16_384))
    buffer_size = 2 ** round(math.log2(wanted))
    own = {
        "batch_size": min(buffer_size // 4, 2048),
        "buffer_size": buffer_size,
        "num_epoch": 8,
        "beta": 0.03,
        "target_kl": 0.03,
        "max_grad_norm": 0.5,
        "scale_rewards": True,
    }
    if facts.shaped and horizon < _SHORT:  # what follows the next few rewards is mostly noise
        own |= {"lambd": 0.7, "beta": 0.01}
    if facts.image_side:  # an encoder's gradient costs far more than a step of most games
        own |= {"num_epoch": 3, "batch_size": min(buffer_size // 8, 2048), "beta": 0.01}
    if algorithm == "poca":
        return own
    given = facts.given.get("hyperparameters", {})
    shared = bool(facts.image_side) and not given.get("critic_layer_norm")
    shared = given.get("shared_critic", shared)
    return own | {"shared_critic": shared, "critic_layer_norm": not shared}


def _replay(algorithm: str, facts: Facts, horizon: float) -> dict[str, Any]:
    step_bytes = 4 * sum(math.prod(each.shape) for each in facts.spec.observations)
    own = {
        "batch_size": 128,
        "buffer_size": max(2048, min(facts.max_steps, 10**6, _REPLAY_BYTES // max(1, step_bytes))),
        "buffer_init_steps": min(800, facts.max_steps // 4),
        "steps_per_update": min(max(facts.max_steps / _MOST_UPDATES, 4.0), 32.0),
        "update_interval": 128,
        "tau": 0.05,
        "n_step": 1 if facts.learns_rewards else 3 if horizon < _SHORT else 5,
    }
    if algorithm == "dqn":
        return own
    # A steady cost makes whatever is untried look good. With other rewards it has to be pushed.
    costs = facts.steady_reward is not None and facts.steady_reward <= 0
    return own | {
        "init_entcoef": 0.02,
        "target_entropy_schedule": "linear" if costs or facts.spec.actions.continuous else "steep",
        "scale_rewards": True,
        "critic_layer_norm": True,
    }


def _rounded(steps: float) -> int:
    """A number of steps, to one significant figure."""
    return max(1, int(float(f"{steps:.1g}")))
