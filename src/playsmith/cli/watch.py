"""Show a model playing, in a window or as a GIF."""

import argparse
from contextlib import suppress
from itertools import islice
from pathlib import Path

from playsmith.cli import options

USAGE = "MODEL"
EXAMPLES = "results/ball", "random --env game:food --gif food.gif"
_GIF_STEPS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_playing(parser)
    parser.add_argument("--gif", type=Path, metavar="FILE", help="write this and open no window")
    options.add_number(parser, "--steps", None, f"when to stop (default for a GIF: {_GIF_STEPS})")


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.base import GameClosedError
    from playsmith.evaluation.model_source import ModelSource, open_game
    from playsmith.evaluation.players import play
    from playsmith.storage import write_atomically
    from playsmith.tools.watch import encode_gif, pictures, show_window

    flags = options.game_flags(arguments)
    model = ModelSource(arguments.model, save=arguments.save, watched=True, **flags)
    options.warn_if_no_model(arguments.deterministic, arguments.model)
    with open_game(model.settings, draw=True) as game, suppress(GameClosedError):
        players = model.players(game, arguments.seed, arguments.deterministic)
        most = arguments.steps or (_GIF_STEPS if arguments.gif else None)
        steps = islice(play(game, players, arguments.seed, model.parameters), most)
        if arguments.gif:
            gif = encode_gif(pictures(game, steps), game.frames_per_second)
            write_atomically(arguments.gif, gif)
            print(f"Wrote {arguments.gif}")
        elif game.has_window:
            for _ in steps:
                pass
        else:
            instead = "write a file with --gif FILE"
            show_window(pictures(game, steps), arguments.model, game.frames_per_second, instead)
