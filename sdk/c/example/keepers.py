"""The game of keepers.c in Python.

A bundle of random weights needs only `Keeper.__init__`, which says what a keeper sees and does. The
rules are here too so that `playsmith train` can teach the keepers before the game ships.
"""

from playsmith import Academy, Agent

FLIGHT, STRIDE, REACH = 16, 0.125, 0.2


class Keeper(Agent):
    def __init__(self):
        super().__init__("Keeper", observations=4, discrete_branches=[3])

    def on_episode_begin(self):
        self.ball, aim = self.academy.rng.uniform(-1, 1, 2)
        self.at, self.ball_speed, self.frames_left = 0.0, (aim - self.ball) / FLIGHT, FLIGHT

    def observe(self):
        return [self.at, self.ball - self.at, self.ball_speed * FLIGHT, self.frames_left / FLIGHT]

    def mask(self):
        return [[self.at > -1, True, self.at < 1]]

    def act(self, action):
        self.at += STRIDE * (action.discrete[0] - 1)
        self.ball += self.ball_speed
        self.frames_left -= 1
        if not self.frames_left:
            self.add_reward(1 if abs(self.ball - self.at) < REACH else -1)
            self.end_episode()


class Keepers(Academy):
    def __init__(self, seed=None):
        super().__init__(seed)
        for _ in range(8):
            self.add(Keeper())
