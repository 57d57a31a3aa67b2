"""What a hunter of game.js sees and does, which is all that a bundle of random weights needs."""

from playsmith import Academy, Agent


class Hunter(Agent):
    def __init__(self):
        super().__init__("Hunter", observations=7, discrete_branches=[3, 3])

    def observe(self):
        return [0] * 7

    def act(self, action):
        pass


class Hunters(Academy):
    def __init__(self, seed=None):
        super().__init__(seed)
        self.add(Hunter())
