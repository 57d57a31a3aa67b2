"""On-policy updates with MA-POCA's critic, which learns from whole groups of agents."""

from collections.abc import Generator, Iterable

import numpy as np

from playsmith.experience.groups import Groups
from playsmith.experience.layouts import group_critic_layouts
from playsmith.experience.rollout import Rollout
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.hyperparameters import RolloutSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.learner import Fitting, State
from playsmith.trainers.minibatches import fit, gather, plan_minibatches
from playsmith.trainers.on_policy import Estimates, OnPolicySchedule
from playsmith.trainers.schedule import Auxiliary


class GroupSchedule(OnPolicySchedule):
    """The actor's update is the ordinary on-policy one. The critic has a learner of its own."""

    def _set_up(
        self, spec: BehaviorSpec, settings: TrainerSettings[RolloutSettings], auxiliary: Auxiliary
    ) -> None:
        super()._set_up(spec, settings, auxiliary)
        assert auxiliary.group_critic
        sizes = self.layouts.memory_size, len(self._signals), self._hyper.batch_size
        self._critic = auxiliary.group_critic
        self._critic_layouts = group_critic_layouts(spec, *sizes)
        self._critic_state = 1  # the largest group so far: a width that only grows seldom compiles

    def _estimate(
        self, rollout: Rollout, open_episodes: Array, state: State, shared: Arrays
    ) -> Generator[None, None, Estimates]:
        groups, critic, layouts = Groups(rollout, open_episodes), self._critic, self._critic_layouts
        self._critic_state = width = max(self._critic_state, groups.members.shape[1])
        padding = (0, 1), (0, width - groups.members.shape[1])  # moment -1 has no members
        members = np.pad(groups.members, padding, constant_values=-1)
        # A member that did not decide at a moment is only seen there, and has no target.
        own = (groups.moment[members] == np.arange(len(members))[:, None]) & (members >= 0)

        def batch(names: Iterable[str], moments: Array) -> Arrays:
            rows = members[moments]
            return gather(rollout.columns, names, rows) | {"present": (rows >= 0).astype("f4")}

        results, per_call = [], 2 ** (critic.rows_per_call // width // 2).bit_length()
        for start in range(0, len(members), per_call):
            moments = np.arange(start, min(start + per_call, len(members)))
            results.append(critic.evaluate(state, batch(layouts.evaluated, moments), shared))
            yield
        value = np.concatenate([each["value"] for each in results])[groups.moment].astype("f8")
        baseline = value.copy()
        baseline[members[own]] = np.concatenate([each["baseline"] for each in results])[own]

        def minibatches(moments: Array) -> Arrays:
            arrays = batch(layouts.learned_from, moments)
            return arrays | {"valid": arrays["valid"] * own[moments]}

        def fit_critic(state: State) -> Fitting:
            useful = np.unique(groups.moment[rollout.has_next])[:, None]
            size = max(1, self._hyper.batch_size // width)
            plan = plan_minibatches(self._rng, useful, size, self._hyper.num_epoch)
            return fit(critic, layouts, state, shared, plan, minibatches)

        return Estimates(groups.earned(), value, baseline, groups.returns, fit_critic)
