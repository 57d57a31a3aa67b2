"""Search the ranges in a config's `sweep` block, and write the best config."""

import argparse
from dataclasses import replace

from playsmith.cli.common import (
    add_flags,
    add_game_arguments,
    add_json_argument,
    game_flags,
    reporting,
    whole_number,
)

_FLAGS = {
    "run_id": "the name of the sweep's folder",
    "results_dir": "where that goes (default: results)",
    "max_steps": "of each trial",
    "seed": "(default: 0)",
    "workers": "trials at once (default: 1)",
    "ray": "the address of a Ray cluster to run them on",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a YAML file with a `sweep` block")
    parser.add_argument("--trials", type=whole_number(1), default=30, help="in all (default: 30)")
    add_game_arguments(parser)
    add_flags(parser, _FLAGS, {"resume": "go on with the sweep"})
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config
    from playsmith.config.flags import warn_no_effect
    from playsmith.tools.sweep import sweep

    flags = {key: getattr(arguments, key) for key in _FLAGS}
    settings = load_config(arguments.config, **flags, **game_flags(arguments))
    if arguments.resume:  # the sweep, and not its trials, which keep their initialize_from
        start = replace(settings.checkpoint_settings, resume=True)
        settings = replace(settings, checkpoint_settings=start)
    if "max_steps" in settings.sweep:
        warn_no_effect({"max_steps": arguments.max_steps}, "the `sweep` block chooses max_steps")
    with reporting(arguments.json) as report:
        report |= sweep(settings, arguments.trials)
        print(f"The best trial scored {report['score']:.3f}. Wrote {report['config']}")
