"""Train a game's agents and export their policies."""

import argparse
import logging
import sys

from playsmith.cli.common import (
    CONFIG_HELP,
    add_flags,
    add_game_arguments,
    add_json_argument,
    game_flags,
    reporting,
)

_FLAGS = {
    "run_id": "the name of the run's folder",
    "results_dir": "where run folders go (default: results)",
    "max_steps": "for every behavior",
    "num_envs": "copies of the game",
    "workers": "processes to step those copies in, with at least one each",
    "ray": "the address of a Ray cluster to run the workers on",
    "max_minutes": "stop after this long",
    "checkpoint_seconds": "the longest time between checkpoints (default: 600)",
    "seed": "(default: a random one)",
    "initialize_from": "start from the weights of this run, which may be one of ML-Agents",
}
_SWITCHES = {
    "resume": "go on with the run; with no CONFIG, under its own settings",
    "force": "start again; the old run is moved aside",
    "inference": "only play the run's models",
    "deterministic": "always take the best action",
}
_RESTART_FLAGS = {
    "max_lifetime_restarts": "of each build that crashes or hangs; -1 for any number",
    "restarts_rate_limit_n": "the most in one period; -1 for any number",
    "restarts_rate_limit_period_s": "that period",
}
_RETIRED = "train", "torch", "tensorflow"  # mlagents-learn takes these, and does nothing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help=CONFIG_HELP)
    add_flags(add_game_arguments(parser), _RESTART_FLAGS, {})
    add_flags(parser, _FLAGS, _SWITCHES)
    parser.add_argument("--device", "--torch-device", help="cpu or cuda (default: whichever suits)")
    add_flags(parser, {}, dict.fromkeys(("load", *_RETIRED), argparse.SUPPRESS))
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.results.console import tolerant_console

    with tolerant_console():
        _train(arguments)


def _train(arguments: argparse.Namespace) -> None:
    from playsmith.runner.start import run_training, training_settings

    flags = {
        key: getattr(arguments, key) for key in (*_FLAGS, *_SWITCHES, *_RESTART_FLAGS, "device")
    }
    settings = training_settings(
        arguments.config, load_model=arguments.load, **flags, **game_flags(arguments)
    )
    arguments.debug = settings.debug
    for flag in _RETIRED:
        if getattr(arguments, flag):
            logging.getLogger(__name__).warning(f"--{flag} has no effect, and can be left out.")

    with reporting(arguments.json) as report:
        result, interrupted = run_training(settings, None, sys.stdout)
        for name, model in result.models.items():
            if not settings.checkpoint_settings.inference:
                print(f"Exported {model}")
            steps, reward = result.steps[name], result.rewards[name]
            report[name] = {"model": model, "steps": steps, "mean_reward": reward}
        if interrupted:
            print("Stopped and saved. Add --resume to go on from here.")
