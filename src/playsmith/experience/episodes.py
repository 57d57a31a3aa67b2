"""Tracks the episodes of agents that join, leave and decide at different times, with no loop."""

from typing import Any, NamedTuple

import numpy as np

from playsmith.spec import Array
from playsmith.steps import Decisions, Terminals

_NO_AGENT = np.iinfo(np.int64).max  # closes the sorted ids, so that every search lands on one


class Positions(NamedTuple):
    """Where some rows stand in their agents' episodes."""

    slot: Array  # a small integer that is the agent's alone while its episode lasts
    episode: Array  # episodes are numbered in the order in which they begin
    step: Array  # decisions made in the episode before this row
    memory: Array  # the policy's memory before this row


class Endings(NamedTuple):
    """The episodes that some terminals closed."""

    known: Array  # bool: the terminals that closed an episode; the other fields cover only those
    positions: Positions
    total_reward: Array  # the agent's own
    group_reward: Array
    group: Array  # 0 for none
    outlived: Array  # bool: other members of its group play on


class Episodes:
    """The open episode of each agent of one behavior: its number, length, reward and memory."""

    def __init__(self, memory_size: int = 0) -> None:
        self.begun = 0
        self._agents = np.array([_NO_AGENT])
        self._slots = np.array([-1])
        self._episode = np.zeros(0, np.int64)  # by slot; -1 between episodes
        self._step = np.zeros(0, np.int64)
        self._reward = np.zeros(0, np.float64)
        self._group = np.zeros(0, np.int64)
        self._group_reward = np.zeros(0, np.float64)
        self._memory = np.zeros((0, memory_size), np.float32)
        self._recent: tuple[bytes, tuple[Array, Array | slice]] | None = None

    @property
    def open(self) -> Array:
        """The numbers of the episodes that are still going on."""
        return self._episode[self._episode >= 0]

    def advance(self, decisions: Decisions) -> Positions:
        """Count one decision for each agent, beginning an episode where none is open."""
        slots, at = self._slots_for(decisions.agent)
        episode, step = self._episode[at].copy(), self._step[at].copy()
        self._reward[at] += decisions.reward
        self._step[at] += 1
        if np.count_nonzero(decisions.group):
            self._group[slots] = decisions.group
            self._group_reward[slots] += decisions.group_reward * (step > 0)
        if fresh := len(step) - int(np.count_nonzero(step)):
            first = step == 0
            episode[first] = np.arange(self.begun, self.begun + fresh)
            self.begun += fresh
            self._episode[slots] = episode
            # A reward that comes with the first observation was earned by no action.
            self._reward[slots[first]] = 0.0
        return Positions(slots, episode, step, self._memory[at].copy())

    def remember(self, positions: Positions, memory: Array) -> None:
        """Keep the memory that the policy returned for these decisions."""
        self._memory[positions.slot] = memory

    def end(self, terminals: Terminals) -> Endings:
        """Close episodes. A terminal of an agent that never decided is ignored."""
        known, slots = self._open_slots(terminals.agent)
        positions = Positions(slots, self._episode[slots], self._step[slots], self._memory[slots])
        total_reward = self._reward[slots] + terminals.reward[known]
        shared = self._group_reward[slots] + terminals.group_reward[known]
        group = self._group[slots]
        self._close(slots)
        outlived = group != 0
        if np.count_nonzero(outlived):
            outlived &= np.isin(group, self._group)
        return Endings(known, positions, total_reward, shared, group, outlived)

    def abandon(self, agents: Array | None = None) -> Array:
        """Close some agents' episodes, or all, without an ending. Returns their numbers."""
        _, slots = self._open_slots(self._agents[:-1] if agents is None else agents)
        episodes: Array = self._episode[slots]
        self._close(slots)
        return episodes

    def save(self) -> dict[str, Any]:
        return {
            "begun": self.begun,
            "agents": self._agents,
            "slots": self._slots,
            "episode": self._episode,
            "step": self._step,
            "reward": self._reward,
            "group": self._group,
            "group_reward": self._group_reward,
            "memory": self._memory,
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.begun, self._agents, self._slots = saved["begun"], saved["agents"], saved["slots"]
        self._episode, self._step = saved["episode"].copy(), saved["step"].copy()
        self._reward, self._memory = saved["reward"].copy(), saved["memory"].copy()
        self._group, self._group_reward = saved["group"].copy(), saved["group_reward"].copy()
        self._recent = None

    def _close(self, slots: Array) -> None:
        self._episode[slots] = -1
        self._step[slots] = self._group[slots] = self._group_reward[slots] = 0
        self._memory[slots] = 0.0

    def _open_slots(self, agents: Array) -> tuple[Array, Array]:
        at = self._agents.searchsorted(agents)
        known = self._agents[at] == agents
        known[known] = self._episode[self._slots[at[known]]] >= 0
        return known, self._slots[at[known]]

    def _slots_for(self, agents: Array) -> tuple[Array, Array | slice]:
        """The slots, and the quickest index to them. In most games they are the same each time."""
        key = agents.tobytes()
        if self._recent is None or self._recent[0] != key:
            at = self._agents.searchsorted(agents)
            if (self._agents[at] != agents).any():
                self._assign_slots(agents)
                at = self._agents.searchsorted(agents)
            slots = self._slots[at]
            in_order = slots.tobytes() == np.arange(len(slots)).tobytes()
            self._recent = key, (slots, slice(len(slots)) if in_order else slots)
        return self._recent[1]

    def _assign_slots(self, agents: Array) -> None:
        """Give slots to newcomers, taking back those of agents that are between episodes."""
        playing = self._episode[self._slots[:-1]] >= 0
        kept_agents, kept_slots = self._agents[:-1][playing], self._slots[:-1][playing]
        newcomers = np.setdiff1d(agents, kept_agents, assume_unique=True)
        if len(kept_agents) + len(newcomers) > len(self._episode):
            self._grow(max(len(newcomers), len(self._episode)))
        free = np.flatnonzero(self._episode < 0)[: len(newcomers)]
        everyone = np.concatenate([kept_agents, newcomers, [_NO_AGENT]])
        order = everyone.argsort(kind="stable")
        self._agents, self._slots = everyone[order], np.concatenate([kept_slots, free, [-1]])[order]

    def _grow(self, extra: int) -> None:
        self._episode = np.pad(self._episode, (0, extra), constant_values=-1)
        self._step = np.pad(self._step, (0, extra))
        self._reward = np.pad(self._reward, (0, extra))
        self._group = np.pad(self._group, (0, extra))
        self._group_reward = np.pad(self._group_reward, (0, extra))
        self._memory = np.pad(self._memory, ((0, extra), (0, 0)))
