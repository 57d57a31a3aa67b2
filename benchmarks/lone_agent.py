"""One agent that learns from a bundle, with as little Python around the host as it can have."""

import ctypes

import numpy as np

from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.native import api
from playsmith.runtime.native.host import NativeHost
from playsmith.steps import StepsBuilder


class PythonAgent(LiveTrainer):
    def __init__(self, bundle, seed):
        super().__init__(bundle.behavior, bundle, np.random.default_rng([seed, 2]))
        self.rows = StepsBuilder(bundle.behavior, bundle.spec)

    def act(self, observation, reward, mask):
        """The choice, and the continuous action."""
        self.rows.decision(0, [np.float32(observation)], reward, mask)
        actions = self.decide(self.rows.build())
        return int(actions.discrete[0, 0]), actions.continuous[0].tolist()

    def end(self, observation, reward, truncated=False):
        self.rows.terminal(0, [np.float32(observation)], reward, truncated)
        self.decide(self.rows.build())


class NativeAgent(NativeHost):
    """The same, calling the library with arrays that are made once."""

    def __init__(self, bundle, seed):
        super().__init__(bundle.behavior, bundle, np.random.default_rng([seed, 2]))
        (size,), actions = bundle.spec.observations[0].shape, bundle.spec.actions
        self.id, self.choice = (ctypes.c_uint32 * 1)(self._add(0)), (ctypes.c_int32 * 1)()
        self.seen, self.reward = (ctypes.c_float * size)(), (ctypes.c_float * 1)()
        self.mask, self.truncated = (ctypes.c_uint8 * actions.choices)(), (ctypes.c_uint8 * 1)()
        self.amounts, self.no_clock = (ctypes.c_float * actions.continuous)(), api.Clock()
        at = ctypes.addressof
        shared = 1, size, at(self.id), at(self.seen), at(self.reward)
        self.decision = api.Decisions(
            *shared, at(self.mask), None, at(self.amounts), at(self.choice)
        )
        self.ending = api.Endings(*shared, None, at(self.truncated), None)

    def act(self, observation, reward, mask):
        self.seen[:], self.reward[0], self.mask[:] = observation, reward, mask
        self._pass_controls_on()
        self._call("ps_decide", self.decision)
        return self.choice[0], self.amounts[:]

    def end(self, observation, reward, truncated=False):
        self.seen[:], self.reward[0], self.truncated[0] = observation, reward, truncated
        self._call("ps_end_episodes", self.ending)

    def work(self):
        self._c.ps_learn(self._handle, 1, self.no_clock, None, 0.0)

    def abandon_episodes(self):
        super().abandon_episodes()
        self.id[0] = self._add(0)


AGENTS = {"native": NativeAgent, "python": PythonAgent}
