"""The options that several commands take, and the code that acts on them."""

import argparse
import ast
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any

CONFIG_HELP = "a YAML file, or the name of a preset such as ball"
MODEL_HELP = "a run folder, an .onnx policy, a bundle, `heuristic` or `random`"
DEVICE_HELP = "cpu or cuda (default: whichever suits)"
DETERMINISTIC_HELP = "always take the best action"
NAMED_GAMES = (
    "A bundle names only a game:NAME or gym:ID that has no --env-kwargs, because opening any other "
    "runs its code."
)

# A flag is named after its key in the config, which checks its value.
_UNITY_FLAGS = {
    "base_port": "the first port to try for a build, or the Editor's if you have changed it",
    "timeout_wait": "seconds to wait for the game to connect, and for a build to answer",
    "num_areas": "copies that a TrainingAreaReplicator makes",
    "listen_address": "an address for games on other machines; anyone who reaches it can connect",
    "image_order": "hwc or chw, for uncompressed images (default: by the package's version)",
    "width": "the width of the game's window",
    "height": "the height of the game's window",
    "quality_level": "the quality of the game's graphics",
    "time_scale": "how many times as fast as real time the game runs",
    "target_frame_rate": "frames a second; -1 for as many as it can",
    "capture_frame_rate": "frames for each second of the game's time",
}
_GODOT_FLAGS = {"action_repeat": "physics frames for each decision (default: the Sync node's)"}
_GODOT_SWITCHES = {
    "endings_are_timeouts": "take `done` for a time limit, and not for a true ending"
}
_UNITY_SWITCHES = {
    "no_graphics": "do not render; cameras then see nothing",
    "no_graphics_monitor": "render only the first copy",
}


def whole_number(least: int) -> Callable[[str], int]:
    """A flag's type: a whole number, written as 5000, 5_000, 5,000 or 5e3."""

    def read(given: str) -> int:
        try:
            number = float(re.sub(r",(?=\d{3}(,|$))", "", given))
        except ValueError:
            number = float("nan")
        if not (number.is_integer() and number >= least):
            raise argparse.ArgumentTypeError(
                f"must be a whole number of at least {least}, not {given}"
            )
        return int(number)

    return read


def add_number(group: Any, flag: str, default: int | None, text: str, least: int = 1) -> None:
    text += "" if default is None else f" (default: {default:,})"
    group.add_argument(flag, type=whole_number(least), default=default, metavar="N", help=text)


def add_flags(group: Any, values: Mapping[str, str], switches: Mapping[str, str]) -> None:
    """Adds a flag for each config key, with its help. A flag that is not given is None."""
    for key, text in values.items():
        metavar = key.split("_")[-1].upper()
        group.add_argument(f"--{key.replace('_', '-')}", metavar=metavar, help=text)
    for key, text in switches.items():
        group.add_argument(
            f"--{key.replace('_', '-')}", action="store_true", default=None, help=text
        )


def add_game(
    parser: argparse.ArgumentParser,
    default: str = "the run's or config's own, or else the Unity Editor",
) -> None:
    """Adds `--env`, and the flags that say how a Unity or Godot game is started."""
    parser.add_argument(
        "--env",
        dest="env_path",
        metavar="ENV",
        help="game:ball, gym:CartPole-v1, pettingzoo:module, python:module:factory, godot:PATH, "
        "godot: for its editor, or a Unity build "
        f"(default: {default})",
    )
    parser.add_argument(
        "--env-kwargs",
        nargs="+",
        action=_KeywordArguments,
        metavar="KEY=VALUE",
        help="arguments for a Python game, such as size=8 slippery=false, or one JSON object",
    )
    unity = parser.add_argument_group("Unity and Godot games")
    add_flags(unity, _UNITY_FLAGS, _UNITY_SWITCHES)
    unity.add_argument(
        "--env-args", nargs=argparse.REMAINDER, help="pass the rest of the line to a build"
    )
    # Without these, later flags would make prefixes ambiguous that scripts may rely on.
    parser.add_argument("--en", dest="env_path", help=argparse.SUPPRESS)
    unity.add_argument("--env-", dest="env_args", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add_flags(parser.add_argument_group("Godot games"), _GODOT_FLAGS, _GODOT_SWITCHES)


class _KeywordArguments(argparse.Action):
    """Collects `KEY=VALUE` words and JSON objects into one dict."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: Any = None) -> None:
        found = getattr(namespace, self.dest) or {}
        for word in values:
            key, equals, text = word.partition("=")
            if isinstance(whole := _literal(word), dict):
                found |= whole
            elif not (equals and key.isidentifier()):
                parser.error(f"--env-kwargs takes KEY=VALUE words, as in size=8, not {word!r}")
            elif (value := _literal(text)) is text and text.startswith(("[", "{", "(")):
                parser.error(f"--env-kwargs cannot read {word!r}. Write it as in JSON, in quotes")
            else:
                found[key] = value
        setattr(namespace, self.dest, found)


def _literal(text: str) -> Any:
    """What the text stands for in JSON or in Python, or else the text itself."""
    for read in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    return text


def game_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    """The values of `add_game`'s flags and of `--debug`, by their keys in the config."""
    keys = ["env_path", "env_kwargs", "env_args", *_UNITY_FLAGS, *_UNITY_SWITCHES]
    keys += [*_GODOT_FLAGS, *_GODOT_SWITCHES]
    return {key: getattr(arguments, key) for key in keys} | {"debug": arguments.debug or None}


def add_save(parser: argparse.ArgumentParser) -> None:
    about = "with a bundle: a player's save, or the folder of that player's saves"
    parser.add_argument("--save", type=Path, metavar="PATH", help=about)


def add_playing(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments that say which model plays which game."""
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_save(parser)
    add_game(parser)
    add_number(parser, "--seed", 0, "the seed of the game and the model", least=0)
    parser.add_argument("--deterministic", action="store_true", help=DETERMINISTIC_HELP)


def warn_if_no_model(deterministic: bool, *players: str | None) -> None:
    """Warns of `--deterministic` if none of the players is a model, since only a model uses it."""
    from playsmith.config.flag_conflicts import warn_no_effect

    if set(players) <= {"heuristic", "random", None}:
        warn_no_effect({"deterministic": deterministic}, "it is for a model, and none is playing")


@contextmanager
def reporting(as_json: bool) -> Iterator[dict[str, Any]]:
    """Gives a dict for a command's results. `--json` prints it, and sends other text to stderr."""
    report: dict[str, Any] = {}
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        yield report
    if as_json:
        print(json.dumps(report, indent=2, default=str))
