"""Which columns each kind of experience stores, and which it hands to an algorithm."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from playsmith.experience.columns import Column, Layout, game_action, policy_inputs
from playsmith.settings.behavior import NetworkSettings, RewardSignals, TrainerSettings
from playsmith.settings.hyperparameters import ReplaySettings, RolloutSettings
from playsmith.spec import BehaviorSpec

VAIL_LATENTS = 128
NON_EPISODIC = ("curiosity", "rnd")
"""Reward signals whose value goes on past an episode's end: the next one has more to see."""
_NUMBER = Column(())


class Layouts(NamedTuple):
    """The arrays that pass between an algorithm's pure functions and the trainer."""

    memory_size: int  # of the `memory` that acting carries from one decision to the next
    stored: Layout
    evaluated: Layout  # the rows that `evaluate` takes; empty if nothing calls it
    learned_from: Layout  # the rows that `update` takes
    sequences: int  # in a minibatch
    sequence_rows: int

    @property
    def minibatch_rows(self) -> int:
        return self.sequences * self.sequence_rows

    def minibatches_in(self, rows: int) -> int:
        return max(1, rows // self.minibatch_rows)


def algorithm_layouts(spec: BehaviorSpec, settings: TrainerSettings[Any]) -> Layouts:
    """The layouts of the behavior's own algorithm."""
    network, hyper, entry = settings.network_settings, settings.hyperparameters, settings.algorithm
    signals = len(settings.reward_signals.active)
    match entry.experience:
        case "teacher":
            return cloning_layouts(spec, network, hyper.batch_size)._replace(evaluated={})
        case "replay" if entry.frozen_actor:
            return _frozen_actor_layouts(spec, network, hyper)
        case "replay":
            return _replay_layouts(spec, network, hyper, signals, entry.memories)
    return _rollout_layouts(spec, network, hyper, signals, entry.experience == "group_rollout")


def cloning_layouts(
    spec: BehaviorSpec, network: NetworkSettings, batch_size: int, sequences_at_most: int = 2**31
) -> Layouts:
    shown, length = policy_inputs(spec, network.memory_size), network.sequence_length
    shown |= game_action(spec)
    sequences = min(max(1, batch_size // length), sequences_at_most)
    return Layouts(network.memory_size, shown, shown, shown | {"valid": _NUMBER}, sequences, length)


def group_critic_layouts(spec: BehaviorSpec, memory_size: int, signals: int, rows: int) -> Layouts:
    """The columns of one member. The learner's arrays are `[group, member, ...]`."""
    member = policy_inputs(spec, memory_size) | game_action(spec)
    del member["action_masks"]
    targets = {"return": Column((signals,)), "valid": _NUMBER}
    return Layouts(0, member, member, member | targets, rows, 1)


def reward_layouts(spec: BehaviorSpec, signals: RewardSignals, batch_size: int) -> Layouts:
    """The layouts of the models behind the learned reward signals."""
    inputs = policy_inputs(spec, 0)
    stored = {key: inputs[key] for key in spec.observation_keys} | game_action(spec)
    evaluated = stored | {"done": _NUMBER}
    if signals.learned.keys() & NON_EPISODIC:
        evaluated |= {f"next_{key}": inputs[key] for key in spec.observation_keys}
    return Layouts(0, stored, evaluated, evaluated, batch_size, 1)


def burn_in(network: NetworkSettings, chosen: int | None) -> int:
    """How many rows are run through the memory before a sequence, to bring it up to date."""
    return network.sequence_length // 4 if chosen is None or not network.memory else chosen


def _rollout_layouts(
    spec: BehaviorSpec, network: NetworkSettings, hyper: RolloutSettings, signals: int, groups: bool
) -> Layouts:
    inputs, action = policy_inputs(spec, network.memory_size), game_action(spec)
    played = inputs | {"raw_continuous": action["continuous"], "discrete": action["discrete"]}
    played["log_prob"] = Column((spec.actions.continuous + len(spec.actions.branches),))
    stored = played | action | {"overruled": Column((), np.bool_)}
    critic = {"critic_memory": Column((0 if hyper.shared_critic else network.memory_size,))}
    targets = {"advantage": _NUMBER, "valid": _NUMBER}
    if groups:  # their critic is a learner of its own
        stored |= dict.fromkeys(("group", "tick"), Column((), np.int64)) | {"own_reward": _NUMBER}
    else:
        targets |= critic | {"return": Column((signals,))}
    length = network.sequence_length
    sequences = max(1, hyper.batch_size // length)
    return Layouts(
        network.memory_size, stored, inputs | critic, played | targets, sequences, length
    )


def _replay_layouts(
    spec: BehaviorSpec, network: NetworkSettings, hyper: ReplaySettings, signals: int, memories: int
) -> Layouts:
    memory_size, length = network.memory_size * memories, 1
    stored = policy_inputs(spec, memory_size) | game_action(spec)
    outcome = {"reward": Column((signals,)), "discount": Column((signals,)), "valid": _NUMBER}
    outcome["next_action_masks"] = stored["action_masks"]
    outcome |= dict.fromkeys(("normal_noise", "next_normal_noise"), stored["continuous"])
    if network.memory:
        # The next observations are further rows of the same window; `ahead` says which.
        outcome["ahead"] = Column((hyper.look_ahead,))
        length = burn_in(network, hyper.burn_in) + network.sequence_length + hyper.look_ahead
    else:
        outcome |= {f"next_{key}": stored[key] for key in spec.observation_keys}
    sequences = max(1, hyper.batch_size // network.sequence_length)
    return Layouts(memory_size, stored, {}, stored | outcome, sequences, length)


def _frozen_actor_layouts(
    spec: BehaviorSpec, network: NetworkSettings, hyper: ReplaySettings
) -> Layouts:
    """A stored memory never goes stale, so it is one more input, and no windows are needed."""
    plain = _replay_layouts(spec, replace(network, memory=None), hyper, signals=1, memories=1)
    memory = Column((network.memory_size,))
    more = {"memory": memory, "next_memory": memory, "anchor_noise": _NUMBER}
    return plain._replace(
        memory_size=network.memory_size,
        stored=plain.stored | {"memory": memory},
        learned_from=plain.learned_from | more,
    )
