"""What PPO asks of a critic, and the host's half of the one that judges each agent alone."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from playsmith.experience.returns import earned_rewards, generalized_advantages
from playsmith.experience.rollout import Rollout
from playsmith.spec import Array, Arrays
from playsmith.trainers.passes import Fitting, evaluate_in_order
from playsmith.trainers.protocols import Layouts, Learner, State


class Assessment(NamedTuple):
    earned: Array  # [row]: the game's reward for each action
    value: Array  # [row, signal]
    baseline: Array  # [row, signal]: what a return is compared with
    returns: Callable[..., Array]  # takes the arguments of `Groups.returns`
    fit: Callable[[State], Fitting] | None  # for a critic that does not learn with the actor


Assessing: TypeAlias = Generator[None, None, Assessment]


class Critic(Protocol):
    def assess(
        self, rollout: Rollout, open_episodes: Array, state: State, shared: Arrays
    ) -> Assessing: ...

    def save(self) -> Any: ...

    def load(self, saved: Any) -> None: ...


class AgentCritic:
    def __init__(self, learner: Learner, layouts: Layouts) -> None:
        self._learner = learner
        self._layouts = layouts
        # The previous rollout's episodes, and the critic's memory before each one's last row.
        (size,) = layouts.evaluated["critic_memory"].shape
        self._carried: tuple[Array, ...] = np.zeros(0, np.int64), np.zeros((0, size), np.float32)

    def assess(
        self, rollout: Rollout, open_episodes: Array, state: State, shared: Arrays
    ) -> Assessing:
        memory = rollout.columns["critic_memory"] = self._starting_memory(rollout)
        outputs = yield from evaluate_in_order(
            self._learner, self._layouts, state, shared, rollout, "critic_memory"
        )
        last, value = ~rollout.has_next, outputs["value"].astype(np.float64)
        self._carried = rollout.columns["episode"][last], memory[last]

        def returns(reward: Array, value: Array, **options: Any) -> Array:
            total: Array = value + generalized_advantages(rollout, reward, value, **options)
            return total

        return Assessment(earned_rewards(rollout), value, value, returns, None)

    def save(self) -> Any:
        return self._carried

    def load(self, saved: Any) -> None:
        self._carried = tuple(saved)

    def _starting_memory(self, rollout: Rollout) -> Array:
        """Zeros, but for the first row of an episode that goes on from the previous rollout."""
        episode, (earlier, carried) = rollout.columns["episode"], self._carried
        memory = np.zeros((len(rollout), carried.shape[1]), np.float32)
        resumed = (rollout.position == 0) & np.isin(episode, earlier)
        source = earlier.searchsorted(episode[resumed], side="right") - 1
        memory[resumed] = np.nan_to_num(carried[source])
        return memory
