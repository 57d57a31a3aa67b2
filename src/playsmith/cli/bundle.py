"""Write a learning bundle, with which a shipped game goes on learning."""

import argparse
from pathlib import Path

from playsmith.cli.common import (
    CONFIG_HELP,
    add_game_arguments,
    add_json_argument,
    game_flags,
    reporting,
    whole_number,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", nargs="?", help=f"{CONFIG_HELP} (default: the run's own)"
    )
    add_game_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    parser.add_argument(
        "--from", dest="source", type=Path, metavar="RUN", help="start from this run's weights"
    )
    parser.add_argument("--behavior", help="which one, if the game has several")
    parser.add_argument("--seed", type=whole_number(0), help="for fresh weights (default: 0)")
    parser.add_argument("--force", action="store_true", help="move a bundle in DIR aside")
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config
    from playsmith.training.folder import RunFolder

    source = RunFolder.find(arguments.source) if arguments.source else None
    config = arguments.config or (source.configuration if source else None)
    settings = load_config(config, seed=arguments.seed, **game_flags(arguments))
    from playsmith.training.bundling import make_bundle

    with reporting(arguments.json) as report:
        bundle = make_bundle(
            settings,
            arguments.out,
            run=source,
            behavior=arguments.behavior,
            ask_game=bool(arguments.env_path or not source),
            force=arguments.force,
        )
        size = sum(path.stat().st_size for path in bundle.path.iterdir())
        report[bundle.behavior] = {"bundle": bundle.path, "bytes": size}
        print(f"Wrote {bundle.path} for behavior {bundle.behavior} ({size / 1000:,.0f} kB)")
