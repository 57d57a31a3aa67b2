"""The host's half of MA-POCA's critic. It learns from whole groups, the actor from sequences."""

from typing import Any

import numpy as np

from playsmith.experience.columns import Column, game_action, policy_inputs
from playsmith.experience.groups import Groups
from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import PPOSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.critics import Assessing, Assessment
from playsmith.trainers.passes import Fitting, deal, fit, gather
from playsmith.trainers.protocols import Layouts, Learner, State


def group_critic_layouts(spec: BehaviorSpec, settings: TrainerSettings[PPOSettings]) -> Layouts:
    """Of one member. The learner's arrays are `[group, member, ...]`."""
    member = policy_inputs(spec, settings.network_settings.memory_size) | game_action(spec)
    del member["action_masks"]
    targets = {"return": Column((len(settings.reward_signals.active),)), "valid": Column(())}
    return Layouts(0, member, member, member | targets, (), settings.hyperparameters.batch_size, 1)


class GroupCriticHost:
    def __init__(
        self,
        spec: BehaviorSpec,
        settings: TrainerSettings[PPOSettings],
        learner: Learner,
        rng: np.random.Generator,
    ) -> None:
        self._hyper = settings.hyperparameters
        self._layouts = group_critic_layouts(spec, settings)
        self._learner = learner
        self._rng = rng
        self._width = 1  # the largest group so far: a width that only grows seldom recompiles

    def assess(
        self, rollout: Rollout, open_episodes: Array, state: State, shared: Arrays
    ) -> Assessing:
        groups, columns = Groups(rollout, open_episodes), rollout.columns
        self._width = width = max(self._width, groups.members.shape[1])
        padding = (0, 1), (0, width - groups.members.shape[1])  # moment -1 has no members
        members = np.pad(groups.members, padding, constant_values=-1)
        # A member that did not decide at a moment is only seen there, and has no target.
        own = (groups.moment[members] == np.arange(len(members))[:, None]) & (members >= 0)

        def batch(names: Any, moments: Array) -> Arrays:
            rows = members[moments]
            return gather(columns, names, rows) | {"present": (rows >= 0).astype(np.float32)}

        values, baselines, per_call = (
            [],
            [],
            2 ** (self._learner.rows_per_call // width // 2).bit_length(),
        )
        for start in range(0, len(members), per_call):
            moments = np.arange(start, min(start + per_call, len(members)))
            result = self._learner.evaluate(state, batch(self._layouts.evaluated, moments), shared)
            values.append(result["value"])
            baselines.append(result["baseline"])
            yield
        value = np.concatenate(values)[groups.moment].astype(np.float64)
        baseline = value.copy()
        baseline[members[own]] = np.concatenate(baselines)[own]

        def minibatches(moments: Array) -> Arrays:
            arrays = batch(self._layouts.learned_from, moments)
            return arrays | {"valid": arrays["valid"] * own[moments]}

        def train(state: State) -> Fitting:
            useful = np.unique(groups.moment[rollout.has_next])[:, None]
            size = max(1, self._hyper.batch_size // width)
            plan = deal(self._rng, useful, size, self._hyper.num_epoch)
            return fit(self._learner, self._layouts, state, shared, plan, minibatches)

        return Assessment(groups.earned(), value, baseline, groups.returns, train)

    def save(self) -> Any:
        return self._width

    def load(self, saved: Any) -> None:
        self._width = saved
