"""Plays a game of one agent straight on the C library, as an engine would."""

import ctypes
from pathlib import Path

import numpy as np

from playsmith import Action
from playsmith.runtime.bundle import Bundle, pack
from playsmith.runtime.native import api


class NativeLoop:
    """Has the game's `step`, and the `stats` and `freeze` of its learning."""

    def __init__(self, game, path, seed, max_steps):
        bundle, (self.agent,), self.max_steps = Bundle(path), game.agents, max_steps
        self.c, self.handle, size = api.load_library(), ctypes.c_void_p(), ctypes.c_size_t()
        self.data = pack(bundle.files)
        opening = self.data, len(self.data), api.Options(seed, 1)
        assert not self.c.ps_memory_needed(*opening, size, None)
        self.memory, self.id = np.empty(size.value, np.uint8), ctypes.c_uint32()
        assert not self.c.ps_open(*opening, self.memory.ctypes.data, size, self.handle, None)
        assert not self.c.ps_add_agent(self.handle, self.id)

        actions, width = bundle.spec.actions, len(self.agent.observe())
        self.seen, self.reward = np.zeros(width, "f4"), np.zeros(1, "f4")
        self.mask, self.truncated = np.ones(actions.choices, bool), np.zeros(1, bool)
        self.action = Action(np.zeros(actions.continuous))
        self.action.discrete = np.zeros(len(actions.branches), np.int32)
        arrays = self.seen, self.reward, self.mask
        shared = 1, width, ctypes.addressof(self.id), *(x.ctypes.data for x in arrays)
        outputs = self.action.continuous.ctypes.data, self.action.discrete.ctypes.data
        self.decisions = api.Decisions(*shared, None, *outputs)
        self.endings = api.Endings(*shared, self.truncated.ctypes.data, None)
        self.agent.add_reward, self.agent.end_episode = self.reward.fill, self._end
        self.steps, self.ended, self.no_clock = 0, False, api.Clock()

    def step(self):
        if not self.steps:
            self.agent.on_episode_begin()
        self._send(self.c.ps_decide, self.decisions)
        self.agent.act(self.action)
        self.steps += 1
        if self.ended or self.steps == self.max_steps:
            self.truncated[0] = not self.ended
            self._send(self.c.ps_end_episodes, self.endings)
            self.steps, self.ended = 0, False
        self.c.ps_learn(self.handle, 1, self.no_clock, None, 0)

    @property
    def stats(self):
        stats = api.Stats()
        assert not self.c.ps_get_stats(self.handle, stats)
        return stats

    def freeze(self, path):
        self.c.ps_freeze(self.handle, None, 0, size := ctypes.c_size_t())
        buffer = ctypes.create_string_buffer(size.value)
        assert not self.c.ps_freeze(self.handle, buffer, size.value, size)
        Path(path).write_bytes(buffer.raw)

    def _end(self):
        self.ended = True

    def _send(self, function, batch):
        self.seen[:], self.mask[:] = self.agent.observe(), self.agent.mask() or True
        assert not function(self.handle, batch), self.c.ps_message(self.handle)
        self.reward[0] = 0
