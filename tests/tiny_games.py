"""Tiny games, each of which cannot be solved when one feature is broken."""

import math
import tempfile
from fractions import Fraction

import numpy as np

import playsmith
from playsmith import Academy, Action, Agent

ACTION_KINDS = {"continuous": (1, 0), "discrete": (0, 1), "hybrid": (1, 1)}


class Markers(Agent):
    """Push every marker to the end that the goal (-1 or 1) names.

    Each continuous action and each branch moves a marker of its own by at most 0.2 a step. A step
    costs 0.01. With all markers at an end, the episode pays 1.06 times the mean of marker x goal.

    `shown_for` hides the goal after that many steps. `masked` adds a third choice to each branch
    and a branch of three, where one choice at random is masked; taking it fails an assertion.
    `clipped` moves a marker by the action cut to 0.2, where otherwise it is 0.2 times the action.
    """

    def __init__(self, kind, *, shown_for=None, masked=False, clipped=False, max_steps=None):
        self.continuous, self.discrete = ACTION_KINDS[kind]
        branches = [3] * (self.discrete + 1) if masked else [2] * self.discrete
        super().__init__(
            "Markers",
            observations=1,
            continuous_actions=self.continuous,
            discrete_branches=branches,
            max_steps=max_steps,
        )
        self.shown_for, self.masked, self.clipped = shown_for, masked, clipped
        self.finished = []

    def on_episode_begin(self):
        self.goal = int(self.academy.rng.choice([-1, 1]))
        self.markers = [0.0] * (self.continuous + self.discrete)

    def observe(self):
        return [self.goal if self.shown_for is None or self.episode_steps < self.shown_for else 0]

    def mask(self):
        if not self.masked:
            return None
        # Choices 1 and 2 both move right and only one is allowed, so no fixed choice will do.
        self.forbidden = self.academy.rng.integers(1, 3, self.discrete + 1)
        return [[choice != forbidden for choice in range(3)] for forbidden in self.forbidden]

    def act(self, action):
        if self.masked:
            assert (action.discrete != self.forbidden).all(), "a masked choice was taken"
        pushes = action.continuous.tolist()
        moves = [max(-0.2, min(0.2, push)) if self.clipped else 0.2 * push for push in pushes]
        moves += [0.2 if choice else -0.2 for choice in action.discrete[: self.discrete]]
        moved = zip(self.markers, moves, strict=True)
        self.markers = [max(-1.0, min(1.0, round(at + move, 6))) for at, move in moved]
        self.add_reward(-0.01)
        if all(abs(marker) == 1 for marker in self.markers):
            self.add_reward(1.06 * self.goal * sum(self.markers) / len(self.markers))
            self.finished.append((self.academy.steps_taken, self.episode_reward))
            self.end_episode()

    def heuristic(self, observation):
        right = [int(self.goal > 0)] * self.discrete
        return Action([self.goal] * self.continuous, right)


class Recall(Agent):
    """Two signs show in the first step. In the third, each half of the action must repeat one."""

    def __init__(self):
        super().__init__("Recall", observations=2, continuous_actions=1, discrete_branches=[3])

    def on_episode_begin(self):
        self.signs = self.academy.rng.choice([-1, 1], 2)

    def observe(self):
        return self.signs * (self.episode_steps == 0)

    def mask(self):
        return [True, self.episode_steps < 2, True]

    def act(self, action):
        if self.episode_steps == 2:
            assert action.discrete[0] != 1, "a masked choice was taken"
            said = action.continuous[0], action.discrete[0] - 1
            self.add_reward((self.signs * said > 0).mean())
            self.end_episode()


def recall():
    return Game(*(Recall() for _ in range(4)))


def recall_config(max_steps, **options):
    network = {"memory": {"memory_size": 16, "sequence_length": 3}}
    return tiny_config(max_steps, network=network, learning_rate=5e-3, **options)


class Grid(Agent):
    """Walk to a random cell of a 5 x 5 grid. It pays 1, and a step costs 0.02.

    Walls are masked. With the parameter `mirrored`, every move goes the other way.
    """

    MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1))

    def __init__(self):
        super().__init__("Grid", observations=2, discrete_branches=[4], max_steps=20)

    def on_episode_begin(self):
        self.at, self.goal = (divmod(int(c), 5) for c in self.academy.rng.choice(25, 2, False))

    def observe(self):
        return [(goal - at) / 2 for goal, at in zip(self.goal, self.at, strict=True)]

    def after(self, move):
        sign = -1 if self.academy.parameters.get("mirrored") else 1
        return self.at[0] + sign * move[0], self.at[1] + sign * move[1]

    def mask(self):
        return [all(0 <= x < 5 for x in self.after(move)) for move in self.MOVES]

    def act(self, action):
        assert self.mask()[action.discrete[0]], "a masked choice was taken"
        self.at = self.after(self.MOVES[action.discrete[0]])
        self.add_reward((self.at == self.goal) - 0.02)
        if self.at == self.goal:
            self.end_episode()


def grid(agents=4, **parameters):
    game = Game(*(Grid() for _ in range(agents)))
    game.parameters.update(parameters)
    return game


class Vault(Agent):
    """A combination lock: press 16 of four buttons in the right order, within 48 steps.

    The agent sees how many digits it has got right. A wrong press clears them, and does not end
    the episode, so staying alive is no clue. Only opening pays, and pays 1. The code has each
    button equally often, so favouring one does not help. With the parameter `digits`, only so many
    of the last digits have to be pressed.
    """

    CODE = (2, 3, 3, 2, 0, 0, 3, 1, 2, 0, 2, 1, 1, 0, 1, 3)
    BUTTONS, STEPS = 4, 48

    def __init__(self):
        super().__init__(
            "Vault",
            observations=len(self.CODE) + 1,
            discrete_branches=[self.BUTTONS],
            max_steps=self.STEPS,
        )
        self.lights = np.eye(len(self.CODE) + 1, dtype=np.float32)
        self.opened = 0

    def on_episode_begin(self):
        digits = round(self.academy.parameters.get("digits", len(self.CODE)))
        self.right = self.given = len(self.CODE) - digits

    def observe(self):
        return self.lights[self.right]

    def act(self, action):
        self.right = self.right + 1 if action.discrete[0] == self.CODE[self.right] else self.given
        if self.right == len(self.CODE):
            self.opened += 1
            self.add_reward(1)
            self.end_episode()

    def heuristic(self, observation):
        return Action(discrete=[self.CODE[observation.argmax()]])


VAULT_AGENTS, VAULT_BUDGET = 32, 40_000
VAULT_EPISODES = VAULT_AGENTS * math.ceil(VAULT_BUDGET / VAULT_AGENTS / Vault.STEPS)  # that begin


def vault():
    return Game(*(Vault() for _ in range(VAULT_AGENTS)))


def chance_of_opening(digits=None, episodes=1):
    """That random presses open the `Vault` in any of so many episodes, by dynamic programming."""
    digits, lucky = digits or len(Vault.CODE), Fraction(1, Vault.BUTTONS)
    chances = [Fraction(1)] + [Fraction(0)] * digits  # of having so many right
    for _ in range(Vault.STEPS):
        *shut, opened = chances
        chances = [(1 - lucky) * sum(shut), *(lucky * each for each in shut)]
        chances[-1] += opened
    return float(1 - (1 - chances[-1]) ** episodes)


def vault_config(aid=None):
    """Plain PPO, or with the aid `cloning` (from vault.demo), `curiosity`, `rnd` or `lessons`.

    All share PPO's settings and the budget, and stop once they open the vault every time. Chosen
    on seeds from 100 up.
    """
    signals = {"extrinsic": {"gamma": 0.95}}
    trainer = {"reward_signals": signals, "evaluation": {"interval": 8000, "target_reward": 1}}
    if aid == "cloning":
        trainer["behavioral_cloning"] = {"demo_path": "vault.demo"}
    if aid in ("curiosity", "rnd"):
        network = {"hidden_units": 32, "num_layers": 1}
        signals[aid] = {
            "gamma": 0.9,
            "strength": 0.5,
            "learning_rate": 5e-3,
            "network_settings": network,
        }
    shared = {"batch_size": 128, "buffer_size": 512, "learning_rate": 0.01, "beta": 0.1}
    config = tiny_config(VAULT_BUDGET, trainer=trainer, **shared)
    if aid == "lessons":
        ends = {"behavior": "Vault", "threshold": 0.8, "min_lesson_length": 30}
        lessons = [{"value": n, "completion_criteria": ends} for n in range(2, 17, 2)]
        config["environment_parameters"] = {"digits": {"curriculum": lessons}}
    return config


class Game(Academy):
    def __init__(self, *agents):
        super().__init__()
        self.steps_taken = 0
        for agent in agents:
            self.add(agent)

    def simulate(self):
        self.steps_taken += 1


class Scripted(Agent):
    """Sees `see(agent)` and then does `do(agent, action)`. By default it earns 1 a step."""

    def __init__(self, see=None, do=None, allow=None, behavior="Scripted", **options):
        options = {"observations": 1, "discrete_branches": [2]} | options
        super().__init__(behavior, **options)
        self.see = see or (lambda agent: [1.0])
        self.do = do or (lambda agent, action: agent.add_reward(1))
        self.allow = allow or (lambda agent: None)

    def observe(self):
        return self.see(self)

    def mask(self):
        return self.allow(self)

    def act(self, action):
        self.do(self, action)


def tiny_config(max_steps, *, memory=False, network=None, trainer=None, **hyperparameters):
    """One layer of 32 units, rate 1e-3, batch 64, buffer 128, and if asked a memory of 16."""
    network = {"hidden_units": 32, "num_layers": 1} | (network or {})
    if memory:
        network["memory"] = {"memory_size": 16, "sequence_length": 16}
    hyperparameters = {
        "batch_size": 64,
        "buffer_size": 128,
        "learning_rate": 1e-3,
        "learning_rate_schedule": "constant",
    } | hyperparameters
    settings = {"hyperparameters": hyperparameters, "network_settings": network}
    return {"default_settings": settings | {"max_steps": max_steps} | (trainer or {})}


def dqn_config(max_steps=10_000, *, gamma=0.9, trainer=None, **options):
    """As `tiny_config`, with a buffer of 1,024."""
    trainer = {"trainer_type": "dqn", "reward_signals": {"extrinsic": {"gamma": gamma}}} | (
        trainer or {}
    )
    defaults = {"buffer_size": 1024, "learning_rate": 3e-3, "exploration_steps": 1000}
    return tiny_config(max_steps, trainer=trainer, **defaults | options)


def sac_config(max_steps, *, gamma=0.9, trainer=None, **options):
    trainer = {"trainer_type": "sac", "reward_signals": {"extrinsic": {"gamma": gamma}}} | (
        trainer or {}
    )
    defaults = {
        "buffer_size": 5000,
        "learning_rate": 5e-3,
        "init_entcoef": 0.05,
        "steps_per_update": 2,
        "tau": 0.05,
    }
    return tiny_config(max_steps, trainer=trainer, **defaults | options)


def markers_config(max_steps, *, memory=True, **hyperparameters):
    """For `Markers`. Chosen on seeds from 100 up, which nothing else uses."""
    discount = {"reward_signals": {"extrinsic": {"gamma": 0.9}}}
    hyperparameters = {"beta": 0.04, "num_epoch": 12} | hyperparameters
    return tiny_config(max_steps, memory=memory, trainer=discount, **hyperparameters)


def steps_to_solve(config, seed, *, agents=1, clipped=True):
    """When the hybrid memory game first averages 0.9 over 20 training episodes, or infinity."""
    finished = []

    class SolvedError(Exception):
        pass

    class Watched(Game):
        def simulate(self):
            super().simulate()
            if len(finished) >= 20 and sum(reward for _, reward in finished[-20:]) >= 0.9 * 20:
                raise SolvedError

    game = Watched(*(Markers("hybrid", shown_for=2, clipped=clipped) for _ in range(agents)))
    for agent in game.agents:
        agent.finished = finished
    with tempfile.TemporaryDirectory() as folder:
        try:
            playsmith.train(config, env=lambda: game, results_dir=folder, seed=seed, progress=False)
        except SolvedError:
            return game.steps_taken * agents
    return math.inf
