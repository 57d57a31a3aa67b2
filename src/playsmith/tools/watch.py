"""Shows a game's pictures in a window, whose keys can play it, or writes them as a GIF."""

import io
import os
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.evaluation.players import Decide, PlayerFor
from playsmith.spec import Array
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import best_allowed


def pictures(game: Environment, steps: Iterable[object]) -> Iterator[Array]:
    """The game's picture after each of its steps."""
    if game.has_window:
        raise PlaysmithError(
            "A Unity or Godot game draws in its own window, and Playsmith gets no pictures from "
            "it. For a clip use Unity's Recorder or Godot's Movie Maker. For your own play use "
            "Unity's Demonstration Recorder, or the Godot plugin's Record Expert Demos."
        )
    for _ in steps:
        frame = game.render()
        if frame is None or getattr(frame, "dtype", None) != "uint8" or frame.shape[2:] != (3,):
            raise PlaysmithError(
                "The game gave no picture. Make its render() return RGB bytes: a uint8 "
                "array of shape [height, width, 3]."
            )
        yield frame


def keyboard(game: Environment) -> PlayerFor:
    """A player that reads the keys of an open window.

    The arrows and then WASD give continuous values. A branch takes choice 0 unless a key is held: 1
    to 9 for the first, Z to M for the second, and space for a third.
    """

    def find_player(behavior: str) -> Decide:
        import pygame

        spec = game.specs[behavior].actions
        axes = [(pygame.K_LEFT, pygame.K_RIGHT), (pygame.K_DOWN, pygame.K_UP), b"ad", b"sw"]
        rows = dict(enumerate([b"123456789", b"zxcvbnm", b" "]))

        def decide(steps: Steps) -> Actions:
            held, mask = pygame.key.get_pressed(), steps.decisions.mask
            continuous = np.zeros((len(mask), spec.continuous), np.float32)
            pressed = np.zeros(mask.shape)
            for column, (less, more) in zip(continuous.T, axes, strict=False):
                column[:] = held[more] - held[less]
            for index, branch in enumerate(spec.branch_slices):
                choices = range(branch.start + 1, branch.stop)
                for choice, key in zip(choices, rows.get(index, b""), strict=False):
                    pressed[:, choice] = held[key]
            return Actions(continuous, best_allowed(spec, pressed, mask))

        return decide

    return find_player


def encode_gif(frames: Iterable[Array], frames_per_second: float) -> bytes:
    first, *rest = (Image.fromarray(frame).quantize(64) for frame in frames)
    encoded = io.BytesIO()
    # Browsers slow down a GIF whose frames last under 20 ms.
    duration = max(20, round(1000 / frames_per_second))
    first.save(encoded, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return encoded.getvalue()


def show_window(
    frames: Iterable[Array], title: str, frames_per_second: float, instead: str
) -> None:
    """Show frames until they run out, the window is closed, or Escape is pressed.

    `instead` is what a user with no window can do.
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        raise PlaysmithError(
            f"A window needs pygame. Run `pip install pygame-ce`, or {instead}."
        ) from None
    try:
        pygame.display.init()
        if pygame.display.get_driver() == "offscreen":
            raise pygame.error("there is no screen")
        pygame.display.set_caption(title)
        clock, screen = pygame.time.Clock(), None
        for frame in frames:
            picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
            screen = screen or pygame.display.set_mode(picture.get_size())
            screen.blit(picture, (0, 0))
            pygame.display.flip()
            if pygame.event.get(pygame.QUIT) or pygame.key.get_pressed()[pygame.K_ESCAPE]:
                break
            pygame.event.clear()
            clock.tick(frames_per_second)
    except pygame.error as error:
        raise PlaysmithError(
            f"Cannot open a window: {error}. Use a screen, or {instead}."
        ) from None
    finally:
        pygame.display.quit()
