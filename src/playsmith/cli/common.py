"""What the commands share."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any, NoReturn

from playsmith.errors import PlaysmithError

CONFIG_HELP = "a YAML file, or the name of a preset such as ball"
MODEL_HELP = "a run folder, an .onnx policy, a bundle, `heuristic` or `random`"
ENV_HELP = "the game: game:ball, gym:CartPole-v1, pettingzoo:module or python:module:factory"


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


def add_playing_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--env", help=f"{ENV_HELP} (default: the run folder's own)")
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
