"""Keeps a Trainer going when the game sends a NaN, an infinity or a mask that allows nothing."""

import logging

import numpy as np

from playsmith.spec import Array
from playsmith.steps import Actions, Decisions, Steps, Terminals
from playsmith.steps.batches import HeuristicActions
from playsmith.steps.checks import find_faults
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)


class BadValueGuard:
    """Wraps a Trainer's `observe` and `act`, and takes out NaNs and masks that allow nothing.

    An agent with a bad value still gets an action, but all that is held of its episode is dropped.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._bad_rows: Array | None = None  # of the decisions that wait for `act`
        self._agents = np.zeros(0, np.int64)
        self._warned = False

    def observe(self, trainer: Trainer, steps: Steps) -> None:
        decisions, terminals = steps
        if (bad := self._find(trainer, terminals)) is not None:
            self._drop(trainer, terminals.agent[bad])
        self._agents, self._bad_rows = decisions.agent, self._find(trainer, decisions)
        if self._bad_rows is not None:
            # Now as well as after acting, or an update in between would learn from the repair.
            trainer.drop_episodes(np.setdiff1d(decisions.agent[self._bad_rows], terminals.agent))
            decisions = repair(trainer, decisions)
        trainer.observe(Steps(decisions, terminals))

    def act(
        self, trainer: Trainer, greedy: bool = False, taught: HeuristicActions | None = None
    ) -> Actions:
        actions, bad = trainer.act(greedy, taught), self._bad_rows
        if actions.continuous.size and np.isnan(actions.continuous.sum()):
            lost = np.isnan(actions.continuous.sum(axis=1))
            self._warn(f"An observation of behavior {trainer.behavior!r} overflowed the network.")
            actions.continuous[lost] = 0
            bad = lost if bad is None else bad | lost
        if bad is not None:
            self._drop(trainer, self._agents[bad])
        return actions

    def _find(self, trainer: Trainer, batch: Decisions | Terminals) -> Array | None:
        bad = None
        for fault in find_faults(trainer.behavior, trainer.spec, batch):
            self._warn(fault.message)
            bad = fault.rows if bad is None else bad | fault.rows
        return bad

    def _drop(self, trainer: Trainer, agents: Array) -> None:
        trainer.drop_episodes(agents)
        self.dropped += len(agents)

    def _warn(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            _log.warning(f"{problem} That episode is not learned from; more are only counted.")


def repair(trainer: Trainer, decisions: Decisions) -> Decisions:
    """The decisions with zeros for values that are not finite, and no fully masked branch."""

    def finite(values: Array) -> Array:
        return np.nan_to_num(values, posinf=0, neginf=0)

    mask = decisions.mask.copy()
    for choices in trainer.spec.actions.branch_slices:
        mask[:, choices] |= ~mask[:, choices].any(axis=1, keepdims=True)
    return decisions._replace(
        observations=tuple(map(finite, decisions.observations)),
        reward=finite(decisions.reward),
        group_reward=finite(decisions.group_reward),
        mask=mask,
    )
