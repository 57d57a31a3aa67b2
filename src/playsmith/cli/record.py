"""Record a model, the game's heuristic or your own play as a .demo file."""

import argparse
import secrets
from contextlib import closing, suppress
from pathlib import Path

from playsmith.cli.common import (
    MODEL_HELP,
    add_game_arguments,
    add_json_argument,
    game_flags,
    reporting,
    warn_if_no_model,
    whole_number,
)

_KEYBOARD = "keyboard"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        default="heuristic",
        help=f"{MODEL_HELP}, or `{_KEYBOARD}` (default: heuristic)",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="never overwritten")
    parser.add_argument("--episodes", type=whole_number(1), default=20, help="(default: 20)")
    parser.add_argument("--behavior", help="which one, if the game has several")
    parser.add_argument("--seed", type=whole_number(0), help="(default: a random one)")
    parser.add_argument("--deterministic", action="store_true", help="always take the best action")
    parser.add_argument(
        "--show", action="store_true", help="in a window, for a heuristic with keys"
    )
    add_game_arguments(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.base import GameClosedError
    from playsmith.errors import PlaysmithError
    from playsmith.evaluation.model_source import RANDOM, ModelSource, open_game
    from playsmith.tools.record import RecordingSession
    from playsmith.tools.watch import keyboard, pictures, show_window

    typing = arguments.model == _KEYBOARD
    shown = typing or arguments.show
    model = ModelSource(
        RANDOM if typing else arguments.model, watched=shown, **game_flags(arguments)
    )
    warn_if_no_model(arguments.deterministic, model.name)
    # A fixed default would repeat earlier recordings, and the very episodes that `eval` scores.
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    with reporting(arguments.json) as report, open_game(model.settings, draw=shown) as game:
        session = RecordingSession(game, arguments.out, arguments.behavior, arguments.episodes)
        cast = model.players(game, seed, arguments.deterministic)
        steps = session.steps(cast, seed, model.parameters, keyboard(game) if typing else None)
        with closing(steps), suppress(KeyboardInterrupt, GameClosedError):
            if shown and (typing or not game.shows_itself):
                show_window(pictures(game, steps), "Recording", game.frames_per_second)
            else:
                for _ in steps:
                    pass
        if not session.recorder:
            raise PlaysmithError(
                "The game stopped before its first decision, so nothing was recorded."
            )
        report |= {
            "file": session.recorder.path,
            "episodes": session.recorder.episodes,
            "seed": seed,
        }
        print(f"Wrote {report['episodes']} episodes to {report['file']} (seed {seed})")
