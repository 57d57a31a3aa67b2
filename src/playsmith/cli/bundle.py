"""Write a learning bundle, with which a shipped game goes on learning."""

import argparse
from dataclasses import replace
from pathlib import Path

from playsmith.cli.common import (
    CONFIG_HELP,
    NAMED_GAMES,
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
    from playsmith.config.flags import warn_no_effect
    from playsmith.results.folder import RunFolder

    source = RunFolder.find(arguments.source) if arguments.source else None
    config = arguments.config or (source.configuration if source else None)
    flags, ask_game = game_flags(arguments), bool(arguments.env_path or not source)
    settings = load_config(config, seed=arguments.seed, **flags)
    if source and not ask_game:
        warn_no_effect(flags | {"debug": None}, "with --from, only --env starts a game")
        if arguments.config and not settings.env_settings.env_path:
            game = load_config(source.configuration).env_settings.env_path
            settings = replace(settings, env_settings=replace(settings.env_settings, env_path=game))
    from playsmith.tools.bundle import make_bundle

    with reporting(arguments.json) as report:
        bundle = make_bundle(
            settings,
            arguments.out,
            run=source,
            behavior=arguments.behavior,
            ask_game=ask_game,
            force=arguments.force,
        )
        if source and bundle.learned["step"]:  # which starts from 0 if any part is fresh
            warn_no_effect({"seed": arguments.seed}, "all the weights come from the run")
        size = sum(path.stat().st_size for path in bundle.path.iterdir())
        report[bundle.behavior] = {"bundle": bundle.path, "bytes": size}
        print(f"Wrote {bundle.path} for behavior {bundle.behavior} ({size / 1000:,.0f} kB)")
        if not bundle.game:
            print(f"It does not name its game, so give --env to `live` and `eval`. {NAMED_GAMES}")
