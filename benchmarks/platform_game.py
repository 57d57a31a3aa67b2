"""Platform, the game of the papers on hybrid actions: Masson et al. 2016, arXiv:1509.01644.

The player crosses three platforms by running, hopping over enemies and leaping over gaps. An action
is one of those moves with its own parameter. The reward is the share of the level that it gains.
"""

from itertools import pairwise

import gymnasium
import numpy as np
from gymnasium import spaces

PLATFORMS = (0.0, 250.0), (475.0, 275.0), (985.0, 50.0)  # left edge and length
LENGTH, BODY_WIDTH, BODY_HEIGHT = 1035.0, 20.0, 30.0
GAPS = [(sum(near), far[0] - BODY_WIDTH) for near, far in pairwise(PLATFORMS)]  # to fall through
TICK, GRAVITY, DRAG = 0.05, 9.8, 0.99
PATROL_SPEED, GROUND_SPEED, MOST_PUSH, JITTER = 30.0, 70.0, 30.0, 0.025
RUN, RUN_TICKS, MOST_DECISIONS = 0, 20, 20
PARAMETER_LIMITS, TAKE_OFF_SPEEDS = (30.0, 720.0, 430.0), (0.0, 35.0, 25.0)


class Platform(gymnasium.Env):
    observation_space = spaces.Box(0, 1, (9,), np.float32)
    action_space = spaces.Tuple(
        [spaces.Discrete(3), spaces.Box(np.zeros(3, np.float32), np.float32(PARAMETER_LIMITS))]
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.height = self.speed = self.climb = 0.0
        self.enemies = [[left + size - BODY_WIDTH, -PATROL_SPEED] for left, size in PLATFORMS[:2]]
        self.decisions = 0
        return self._observe(), {}

    def step(self, action):
        move, start = int(action[0]), self.x
        parameter, ticks, over = float(action[1][move]), 0, False
        jitter = []
        while not over and (ticks < RUN_TICKS if move == RUN else not (ticks and self._standing)):
            jitter = jitter or self.np_random.normal(0, JITTER, (64, 2)).tolist()
            over = self._tick(move, parameter, *jitter.pop())
            ticks += 1
        self.decisions += 1
        late = self.decisions >= MOST_DECISIONS and not over
        return self._observe(), (self.x - start) / LENGTH, over, late, {}

    @property
    def _standing(self):
        return self.height == 0 and self._over_ground

    @property
    def _over_ground(self):
        return not (GAPS[0][0] < self.x < GAPS[0][1] or GAPS[1][0] < self.x < GAPS[1][1])

    def _tick(self, move, parameter, own_jitter, enemy_jitter):
        """Move everything by one tick, and say whether the episode is over."""
        push, standing = 0.0, self._standing
        if not standing:
            self.climb -= GRAVITY * TICK
        elif move == RUN:
            push = parameter
        else:
            lost, up = np.abs(self.np_random.normal(size=2)).tolist(), TAKE_OFF_SPEEDS[move]
            push = parameter / (2 * up / GRAVITY + 1) - self.speed - lost[0]
            self.climb = up - lost[1]
        self.speed = max(0.0, self.speed + min(max(push, -MOST_PUSH), MOST_PUSH) - abs(own_jitter))
        self.speed = min(self.speed, GROUND_SPEED)
        self._patrol(enemy_jitter)
        self.x = min(self.x + self.speed * TICK, LENGTH)
        self.height += self.climb * TICK
        self.speed *= DRAG
        if self.height < 0 and self._over_ground:
            self.height = self.climb = self.speed = 0.0
        (first, _), (second, _) = self.enemies
        near = abs(self.x - first) < BODY_WIDTH or abs(self.x - second) < BODY_WIDTH
        caught = near and self.height < BODY_HEIGHT
        return self.height < 0 or caught or self.x >= LENGTH

    def _patrol(self, jitter):
        """Only the enemy on the player's platform moves."""
        stage = int(self.x > PLATFORMS[1][0])
        (x, speed), (left, size) = self.enemies[stage], PLATFORMS[stage]
        right = left + size - BODY_WIDTH
        speed = (speed if left < x < right else -speed) + jitter
        speed = min(max(speed, -PATROL_SPEED), PATROL_SPEED)
        self.enemies[stage] = [min(max(x + speed * TICK, left), right), speed]

    def _observe(self):
        enemy_x, enemy_speed = self.enemies[int(self.x > PLATFORMS[1][0])]
        stage = sum(self.x >= left for left, _ in PLATFORMS[1:])
        left, size = PLATFORMS[stage]
        next_left, next_size = PLATFORMS[stage + 1] if stage < 2 else (left + size, 0.0)
        player = (self.x + BODY_WIDTH) / (LENGTH + BODY_WIDTH), self.speed / 100
        enemy = enemy_x / LENGTH, 0.5 + enemy_speed / (2 * PATROL_SPEED)
        layout = size / 275, next_size / 275, (next_left - left - size) / 235, left / LENGTH
        return np.array([*player, *enemy, *layout, 0.0], np.float32)  # the platforms are level
