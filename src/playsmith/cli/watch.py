"""Show a model playing, in a window or as a GIF."""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from playsmith.cli.common import add_playing_arguments, whole_number
from playsmith.errors import PlaysmithError
from playsmith.spec import Array

_GIF_STEPS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_playing_arguments(parser)
    parser.add_argument("--gif", type=Path, metavar="FILE", help="write this and open no window")
    parser.add_argument(
        "--steps",
        type=whole_number(1),
        help=f"stop after so many (default for a GIF: {_GIF_STEPS})",
    )


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.opening import open_environment
    from playsmith.training.players import Model, play
    from playsmith.training.viewing import show_window, write_gif

    model = Model.find(arguments.model)
    with open_environment(arguments.env or model.game, draw=True) as game:

        def frames() -> Iterator[Array]:
            cast = model.cast(game, arguments.seed, arguments.deterministic)
            for _ in play(game, cast, arguments.seed, model.parameters):
                frame = game.render()
                if (
                    getattr(frame, "dtype", None) != "uint8"
                    or frame is None
                    or frame.shape[2:] != (3,)
                ):
                    raise PlaysmithError(
                        "The game gave no picture. Make its render() return RGB bytes: a uint8 "
                        "array of shape [height, width, 3]."
                    )
                yield frame

        if arguments.gif:
            shown = islice(frames(), arguments.steps or _GIF_STEPS)
            write_gif(shown, arguments.gif, game.frames_per_second)
            print(f"Wrote {arguments.gif}")
        else:
            show_window(islice(frames(), arguments.steps), arguments.model, game.frames_per_second)
