"""What the commands share."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any, NoReturn

from playsmith.errors import PlaysmithError

CONFIG_HELP = "a YAML file, or the name of a preset such as ball"
MODEL_HELP = "a run folder, an .onnx policy, a bundle, `heuristic` or `random`"
ENV_HELP = "game:ball, gym:CartPole-v1, pettingzoo:module, python:module:factory or a Unity build"
NAMED_GAMES = "A bundle names only a game:NAME or gym:ID, because opening any other runs its code."

# A flag is named after its key in the config, which checks its value.
_GAME_FLAGS = {
    "base_port": "the first port to try for a build, or the Editor's if you have changed it",
    "timeout_wait": "seconds to wait for the game to connect, and for a build to answer",
    "num_areas": "copies that a TrainingAreaReplicator makes",
    "listen_address": "an address for games on other machines; anyone who reaches it can connect",
    "image_order": "hwc or chw, for uncompressed images (default: by the package's version)",
    "width": "of the game's window",
    "height": "of the game's window",
    "quality_level": "of the game's graphics",
    "time_scale": "how many times as fast as real time the game runs",
    "target_frame_rate": "frames a second; -1 for as many as it can",
    "capture_frame_rate": "frames for each second of the game's time",
}
_GAME_SWITCHES = {
    "no_graphics": "do not render; cameras then see nothing",
    "no_graphics_monitor": "render only the first copy",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PlaysmithError(f"{message}. See `{self.prog} --help`.")


def whole_number(least: int) -> Callable[[str], int]:
    """Reads 5000, 5_000, 5,000 and 5e3."""

    def read(text: str) -> int:
        try:
            number = float(re.sub(r",(?=\d{3}(,|$))", "", text))
        except ValueError:
            number = float("nan")
        if not (number.is_integer() and number >= least):
            raise argparse.ArgumentTypeError(
                f"must be a whole number of at least {least}, not {text}"
            )
        return int(number)

    return read


def add_flags(group: Any, values: Mapping[str, str], switches: Mapping[str, str]) -> None:
    for key, text in values.items():
        group.add_argument(
            f"--{key.replace('_', '-')}", metavar=key.split("_")[-1].upper(), help=text
        )
    for key, text in switches.items():
        group.add_argument(
            f"--{key.replace('_', '-')}", action="store_true", default=None, help=text
        )


def add_game_arguments(parser: argparse.ArgumentParser) -> Any:
    """Gives the group of the flags for Unity."""
    parser.add_argument(
        "--env",
        dest="env_path",
        metavar="ENV",
        help=f"{ENV_HELP} (default: the run's or config's own, or else the Unity Editor)",
    )
    unity = parser.add_argument_group("Unity games")
    add_flags(unity, _GAME_FLAGS, _GAME_SWITCHES)
    unity.add_argument(
        "--env-args", nargs=argparse.REMAINDER, help="the rest of the line, for a build"
    )
    return unity


def game_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    keys = "env_path", "env_args", *_GAME_FLAGS, *_GAME_SWITCHES
    return {key: getattr(arguments, key) for key in keys} | {"debug": arguments.debug or None}


def warn_if_no_model(deterministic: bool, *players: str | None) -> None:
    """Of `--deterministic`, which only a model heeds."""
    from playsmith.config.flags import warn_no_effect

    if set(players) <= {"heuristic", "random", None}:
        warn_no_effect({"deterministic": deterministic}, "it is for a model, and none is playing")


def add_playing_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_game_arguments(parser)
    parser.add_argument("--seed", type=whole_number(0), default=0, help="(default: 0)")
    parser.add_argument("--deterministic", action="store_true", help="always take the best action")


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")


@contextmanager
def reporting(as_json: bool) -> Iterator[dict[str, Any]]:
    """With `as_json`, text goes to standard error, and the dict to standard output at the end."""
    report: dict[str, Any] = {}
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        yield report
    if as_json:
        print(json.dumps(report, indent=2, default=str))
