"""Search the ranges in a config's `sweep` block, and write the best config."""

import argparse
from dataclasses import replace

from playsmith.cli import options

USAGE = "CONFIG"
EXAMPLES = "config.yaml --run-id search --workers 4", "config.yaml --run-id search --resume"
_FLAGS = {
    "run_id": "the name of the sweep's folder",
    "results_dir": "where that folder goes (default: results)",
    "max_steps": "the length of each trial",
    "seed": "the seed of the search (default: 0)",
    "workers": "trials at once (default: 1)",
    "ray": "the address of a Ray cluster to run them on",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a YAML file with a `sweep` block")
    search = parser.add_argument_group("the search")
    options.add_number(search, "--trials", 30, "how many trials to run in all")
    options.add_flags(search, _FLAGS, {"resume": "go on with the sweep"})
    options.add_game(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config
    from playsmith.config.flag_conflicts import warn_no_effect
    from playsmith.tools.sweep import sweep

    flags = {key: getattr(arguments, key) for key in _FLAGS}
    settings = load_config(arguments.config, **flags, **options.game_flags(arguments))
    if arguments.resume:  # the sweep, and not its trials, which keep their initialize_from
        start = replace(settings.checkpoint_settings, resume=True)
        settings = replace(settings, checkpoint_settings=start)
    if "max_steps" in settings.sweep:
        warn_no_effect({"max_steps": arguments.max_steps}, "the `sweep` block chooses max_steps")
    with options.reporting(arguments.json) as report:
        report |= sweep(settings, arguments.trials)
        print(f"The best trial scored {report['score']:.3f}. Wrote {report['config']}")
