"""Shows a game's pictures in a window, or writes them as a GIF."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from playsmith.errors import PlaysmithError
from playsmith.spec import Array
from playsmith.storage import write_atomically


def write_gif(frames: Iterable[Array], path: Path, frames_per_second: float) -> None:
    first, *rest = (Image.fromarray(frame).quantize(64) for frame in frames)
    encoded = io.BytesIO()
    # Browsers slow down a GIF whose frames last under 20 ms.
    duration = max(20, round(1000 / frames_per_second))
    first.save(encoded, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    write_atomically(path, encoded.getvalue())


def show_window(frames: Iterable[Array], title: str, frames_per_second: float) -> None:
    """Until the frames run out, the window is closed, or Escape is pressed."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        raise PlaysmithError(
            "A window needs pygame. Run `pip install pygame-ce`, or write a file with --gif FILE."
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
            f"Cannot open a window: {error}. Write a file with --gif FILE."
        ) from None
    finally:
        pygame.display.quit()
