"""The command line. A command imports what it needs only when it runs, so `--help` is instant."""

import io
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress

from playsmith import __version__
from playsmith.cli import (
    bundle,
    check,
    clone,
    evaluate,
    inspect,
    live,
    record,
    report,
    sweep,
    train,
    watch,
)
from playsmith.cli.common import Parser
from playsmith.errors import PlaysmithError

_COMMANDS = {
    "train": train,
    "eval": evaluate,
    "check": check,
    "inspect": inspect,
    "watch": watch,
    "record": record,
    "clone": clone,
    "bundle": bundle,
    "live": live,
    "report": report,
    "sweep": sweep,
}


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        _tell(prefix + record.getMessage())


def _tell(message: str) -> None:
    # Look the stream up each time: the progress display replaces it while it runs.
    with suppress(OSError, ValueError):
        print(message, file=sys.stderr)


def build_parser() -> Parser:
    parser = Parser(prog="playsmith", description="Train game characters by reinforcement.")
    parser.add_argument("--version", action="version", version=f"playsmith {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument(
            "--debug", action="store_true", help="show tracebacks, and a build's output"
        )
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    logger, notices, arguments = logging.getLogger("playsmith"), _Notices(), None
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    try:
        arguments = build_parser().parse_args(argv)
        arguments.run(arguments)
    except PlaysmithError as error:
        if arguments and arguments.debug:
            raise
        _tell(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(notices)
    return 0
