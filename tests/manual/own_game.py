"""Stands for the reader's own game."""

from playsmith import Academy, Agent


class Boss(Agent):
    def __init__(self):
        super().__init__("Boss", observations=12, discrete_branches=[3], max_steps=5)

    def observe(self):
        return self.academy.rng.random(12)

    def act(self, action):
        self.add_reward(action.discrete[0] == 1)


class Game(Academy):
    def __init__(self):
        super().__init__()
        self.boss = self.add(Boss())
