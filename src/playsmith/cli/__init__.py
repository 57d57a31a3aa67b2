"""The command line: one module for each command, which has its help, its flags and `run`.

A command imports what it needs only when it runs, so that `--help` and completion are quick.

The parser is argparse, as in ML-Agents, because Typer 0.29 and Cyclopts 5.10 both refuse what users
type: a unique prefix (`--max-st`), and an `--env-args` that takes the whole rest of the line. Typer
gives such a flag one word, and Cyclopts keeps `--help` and `--` for itself.
"""

import argparse
import gc
import io
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import argcomplete

from playsmith import __version__
from playsmith.errors import PlaysmithError

_NAMES = (
    "train",
    "eval",
    "check",
    "inspect",
    "watch",
    "record",
    "clone",
    "bundle",
    "live",
    "sdk",
    "report",
    "sweep",
)
COMMANDS = {name: import_module(f"{__name__}.{name}") for name in _NAMES}


class _Parser(argparse.ArgumentParser):
    """A parser that raises a usage mistake as one message, where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        raise PlaysmithError(f"{message}. See `{self.prog} --help`.")


class _StderrHandler(logging.Handler):
    """Prints Playsmith's log messages on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        _print_error(prefix + record.getMessage())


def _print_error(message: str) -> None:
    # Look the stream up each time: the progress display replaces it while it runs.
    with suppress(OSError, ValueError):
        print(message, file=sys.stderr)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="playsmith",
        description="Train game characters by reinforcement.",
        epilog="Start with `playsmith train ball`. Each command's --help has examples.",
    )
    parser.add_argument("--version", action="version", version=f"playsmith {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            usage=f"%(prog)s {module.USAGE} [options]",
            description=module.__doc__,
            epilog=f"\n  playsmith {name} ".join(["examples:", *module.EXAMPLES]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        output = command.add_argument_group("output")
        if name != "watch":  # whose only result is a picture
            output.add_argument("--json", action="store_true", help="print JSON, and nothing else")
        output.add_argument(
            "--debug", action="store_true", help="show tracebacks, and a build's output"
        )
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    gc.set_threshold(50_000)  # loading JAX makes so many objects that collecting took a fifth of it
    parser = build_parser()
    argcomplete.autocomplete(parser)  # which answers and exits if a shell is asking
    logger, handler, arguments = logging.getLogger("playsmith"), _StderrHandler(), None
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    try:
        arguments = parser.parse_args(argv)
        arguments.run(arguments)
    except PlaysmithError as error:
        if arguments and arguments.debug:
            raise
        _print_error(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
    return 0
