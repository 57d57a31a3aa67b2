"""Record a model, the game's heuristic or your own play as a .demo file."""

import argparse
import secrets
from contextlib import closing, suppress
from pathlib import Path

from playsmith.cli import options
from playsmith.errors import PlaysmithError

USAGE = "[MODEL] --out FILE"
EXAMPLES = "--env game:food --out food.demo", "keyboard --env game:pong --out mine.demo"
_KEYBOARD = "keyboard"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = f"{options.MODEL_HELP}, or `{_KEYBOARD}` (default: heuristic)"
    parser.add_argument("model", metavar="MODEL", nargs="?", default="heuristic", help=about)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="a new .demo file")
    options.add_number(parser, "--episodes", 20, "how many episodes to record")
    parser.add_argument("--behavior", help="the behavior to record, if the game has several")
    options.add_number(parser, "--seed", None, "the game's seed (default: a random one)", least=0)
    parser.add_argument("--deterministic", action="store_true", help=options.DETERMINISTIC_HELP)
    parser.add_argument("--show", action="store_true", help="open a window, for a heuristic's keys")
    options.add_game(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.base import GameClosedError
    from playsmith.evaluation.model_source import RANDOM, ModelSource, open_game
    from playsmith.tools.record import RecordingSession
    from playsmith.tools.watch import keyboard, pictures, show_window

    by_hand = arguments.model == _KEYBOARD
    shown = by_hand or arguments.show
    model = ModelSource(
        RANDOM if by_hand else arguments.model, watched=shown, **options.game_flags(arguments)
    )
    options.warn_if_no_model(arguments.deterministic, model.name)
    # A fixed default would repeat earlier recordings, and the very episodes that `eval` scores.
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    with options.reporting(arguments.json) as report, open_game(model.settings, draw=shown) as game:
        session = RecordingSession(game, arguments.out, arguments.behavior, arguments.episodes)
        players = model.players(game, seed, arguments.deterministic)
        steps = session.steps(players, seed, model.parameters, keyboard(game) if by_hand else None)
        with closing(steps), suppress(KeyboardInterrupt, GameClosedError):
            if shown and (by_hand or not game.has_window):
                instead = "record a model or the heuristic" if by_hand else "leave --show out"
                show_window(pictures(game, steps), "Recording", game.frames_per_second, instead)
            else:
                for _ in steps:
                    pass
        if not session.recorder:
            raise PlaysmithError(
                "The game stopped before its first decision, so nothing was recorded."
            )
        path, episodes = session.recorder.path, session.recorder.episodes
        report |= {"file": path, "episodes": episodes, "seed": seed}
        print(f"Wrote {episodes} episodes to {path} (seed {seed})")
