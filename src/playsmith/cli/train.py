"""Train a game's agents and export their policies."""

import argparse
import logging
import sys

from playsmith.cli import options

USAGE = "[CONFIG]"
EXAMPLES = "ball", "auto --run-id first --env Builds/Game", "--run-id first --resume"
_RUN_FLAGS = {
    "run_id": "the name of the run's folder",
    "results_dir": "where run folders go (default: results)",
    "max_steps": "how many steps each behavior trains for",
    "max_minutes": "stop after this long",
    "checkpoint_seconds": "the longest time between checkpoints (default: 600)",
    "seed": "the seed of the game and the weights (default: a random one)",
    "initialize_from": "start from the weights of this run, which may be one of ML-Agents",
}
_RUN_SWITCHES = {
    "resume": "go on with the run; with no CONFIG, under its own settings",
    "force": "start again; the old run is moved aside",
    "grow": "the run to start from may have had fewer observations, actions or units",
    "inference": "only play the run's models",
    "deterministic": options.DETERMINISTIC_HELP,
}
_SPEED_FLAGS = {
    "num_envs": "copies of the game",
    "workers": "processes to step those copies in, with at least one each",
    "ray": "the address of a Ray cluster to run the workers on",
}
_RESTART_FLAGS = {
    "max_lifetime_restarts": "the most for each build or worker; -1 for any number",
    "restarts_rate_limit_n": "the most in one period; -1 for any number",
    "restarts_rate_limit_period_s": "that period, in seconds",
}
_IGNORED = "train", "torch", "tensorflow"  # mlagents-learn takes these, and does nothing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help=options.CONFIG_HELP)
    options.add_flags(parser.add_argument_group("the run"), _RUN_FLAGS, _RUN_SWITCHES)
    options.add_flags(speed := parser.add_argument_group("speed"), _SPEED_FLAGS, {})
    speed.add_argument("--device", "--torch-device", help=options.DEVICE_HELP)
    options.add_game(parser)
    options.add_flags(parser.add_argument_group("restarts after a crash"), _RESTART_FLAGS, {})
    options.add_flags(parser, {}, dict.fromkeys(("load", *_IGNORED), argparse.SUPPRESS))


def run(arguments: argparse.Namespace) -> None:
    from playsmith.results.console import tolerant_console
    from playsmith.runner.start import run_training, training_settings

    keys = *_RUN_FLAGS, *_RUN_SWITCHES, *_SPEED_FLAGS, *_RESTART_FLAGS, "device"
    flags = {key: getattr(arguments, key) for key in keys} | options.game_flags(arguments)
    with tolerant_console(), options.reporting(arguments.json) as report:
        settings = training_settings(arguments.config, load_model=arguments.load, **flags)
        arguments.debug = settings.debug
        for flag in _IGNORED:
            if getattr(arguments, flag):
                logging.getLogger(__name__).warning(f"--{flag} has no effect, and can be left out.")
        result, interrupted = run_training(settings, None, sys.stdout)
        for name, model in result.models.items():
            if not settings.checkpoint_settings.inference:
                print(f"Exported {model}")
            steps, reward = result.steps[name], result.rewards[name]
            report[name] = {"model": model, "steps": steps, "mean_reward": reward}
        if interrupted and not result.models:
            print("Stopped before it had learned anything. Add --resume to begin again.")
        elif interrupted:
            print("Stopped and saved. Add --resume to go on from here.")
