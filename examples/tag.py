"""Tag: you run, and three hunters learn to catch you while you play.

    python examples/tag.py
    python examples/tag.py --teach    you steer one hunter, and the others copy you

They start knowing nothing. What they learn is saved when you quit, and loaded next time.
"""

import argparse
import math
from pathlib import Path

import numpy as np

from playsmith import Academy, Action, Agent

BUNDLES = Path(__file__).with_name("bundles")
RUNNER_SPEED, HUNTER_SPEED, REACH = 0.011, 0.006, 0.045  # the arena is 1 by 1
SIZE, PANEL = 640, 96  # pixels
HELP = "arrows steer    P pause learning    1 2 3 difficulty    R forget    Esc quit"


class Hunter(Agent):
    """Two branches: left, stay or right, and up, stay or down. Walls are masked."""

    def __init__(self):
        super().__init__(
            "Hunter", observations=3, discrete_branches=[3, 3], decision_period=6, max_steps=300
        )
        self.at = np.zeros(2)

    def on_episode_begin(self):
        self.at = self.academy.rng.random(2)
        while math.dist(self.at, self.academy.runner) < 0.3:
            self.at = self.academy.rng.random(2)

    def observe(self):
        gap = self.academy.runner - self.at
        distance = math.hypot(*gap)
        return [*gap / (distance + 0.01), distance]

    def mask(self):
        return [[x > 0, True, x < 1] for x in self.at]

    def act(self, action):
        before = math.dist(self.at, self.academy.runner)
        self.at = (self.at + HUNTER_SPEED * (action.discrete - 1)).clip(0, 1)
        after = math.dist(self.at, self.academy.runner)
        self.add_reward(3 * (before - after))
        if after < REACH:
            self.academy.tags.append(self.academy.frame)
            self.add_reward(1)
            self.end_episode()

    def heuristic(self, observation):
        return Action(discrete=np.add(self.academy.arrows, 1))


class Tag(Academy):
    def __init__(self, seed=None):
        super().__init__(seed)
        self.runner = np.array([0.5, 0.5])
        self.steering = None  # the runner strolls by itself until the player steers
        self.arrows = 0, 0
        self.frame = 0
        self.tags = []  # the frame of each
        self.hunters = [self.add(Hunter()) for _ in range(3)]

    def simulate(self):
        self.frame += 1
        steering = self.steering
        if steering is None:
            stroll = 0.5 + 0.4 * np.sin(self.frame * np.array([0.007, 0.011]))
            steering = ((stroll - self.runner) / RUNNER_SPEED).clip(-1, 1)
        self.runner = (self.runner + RUNNER_SPEED * np.array(steering)).clip(0, 1)


def draw(pygame, screen, font, game, learning):
    screen.fill("#171c26")
    pygame.draw.rect(screen, "#2b3447", (0, SIZE, SIZE, PANEL))
    for at, color in (
        *((hunter.at, "#ffc145" if hunter.teaching else "#ff6464") for hunter in game.hunters),
        (game.runner, "#4db5ff"),
    ):
        pygame.draw.circle(screen, color, 14 + at * (SIZE - 28), 14)
    stats, recent = learning.stats, sum(frame > game.frame - 600 for frame in game.tags[-99:])
    lines = (
        f"Caught {recent} times in the last 10 seconds",
        f"{'Paused' if learning.paused else 'Learning'}: {stats.steps:,} decisions, "
        f"{stats.updates:,} updates. Difficulty {learning.difficulty:.0%}",
        HELP,
    )
    for row, line in enumerate(lines):
        screen.blit(font.render(line, True, "#eef1f7"), (14, SIZE + 12 + 27 * row))


def play(saves, frames, frames_per_second, teach=False):
    import pygame

    game = Tag()
    learning = game.learn("Hunter", BUNDLES / ("pupil" if teach else "hunter"), budget_ms=2)
    saves = Path(saves, "taught" if teach else "")
    learning.load(saves)

    pygame.init()
    pygame.display.set_caption("Tag")
    screen = pygame.display.set_mode((SIZE, SIZE + PANEL))
    font, clock = pygame.font.Font(None, 24), pygame.time.Clock()
    difficulties = {pygame.K_1: 0.4, pygame.K_2: 0.7, pygame.K_3: 1.0}
    while game.frame < frames and not pygame.event.peek(pygame.QUIT):
        pressed = {event.key for event in pygame.event.get() if event.type == pygame.KEYDOWN}
        if pygame.K_ESCAPE in pressed:
            break
        if pygame.K_p in pressed:
            learning.resume() if learning.paused else learning.pause()
        if pygame.K_r in pressed:
            learning.reset()
        for key in pressed & difficulties.keys():
            learning.difficulty = difficulties[key]
        held = pygame.key.get_pressed()
        arrows = held[pygame.K_RIGHT] - held[pygame.K_LEFT], held[pygame.K_DOWN] - held[pygame.K_UP]
        if teach:  # the first hunter is yours for as long as you hold a key
            game.arrows, game.hunters[0].teaching = arrows, any(arrows)
        elif any(arrows) or game.steering is not None:
            game.steering = arrows

        game.step()  # the hunters decide, act and learn

        draw(pygame, screen, font, game, learning)
        pygame.display.flip()
        clock.tick(frames_per_second)
    learning.save(saves)
    pygame.quit()
    return game


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--teach", action="store_true", help="show the hunters how")
    parser.add_argument("--saves", default="tag-saves", help="the player's folder")
    parser.add_argument("--frames", type=int, default=math.inf, help="quit after so many")
    parser.add_argument("--fps", type=int, default=60, help="0 for as fast as possible")
    arguments = parser.parse_args()
    played = play(arguments.saves, arguments.frames, arguments.fps, arguments.teach)
    by_span = np.bincount(np.array(played.tags, int) // 600, minlength=played.frame // 600)
    print("Caught in each 10 seconds:", *by_span)
