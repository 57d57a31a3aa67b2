"""Train a game's agents and export their policies."""

import argparse
import sys

from playsmith.cli.common import CONFIG_HELP, ENV_HELP, add_json_argument, reporting, whole_number

_FLAGS = ("env_path", "run_id", "results_dir", "max_steps", "num_envs", "seed", "resume", "force")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help=CONFIG_HELP)
    parser.add_argument("--env", dest="env_path", metavar="ENV", help=ENV_HELP)
    parser.add_argument("--run-id", help="the name of the run's folder")
    parser.add_argument("--results-dir", help="where run folders go (default: results)")
    parser.add_argument("--max-steps", type=whole_number(1), help="for every behavior")
    parser.add_argument("--num-envs", type=whole_number(1), help="copies of the game")
    parser.add_argument("--seed", type=whole_number(-1), help="(default: a random one)")
    parser.add_argument("--resume", action="store_true", default=None, help="go on with the run")
    parser.add_argument(
        "--force", action="store_true", default=None, help="start again; the old run is moved aside"
    )
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config

    settings = load_config(arguments.config, **{key: getattr(arguments, key) for key in _FLAGS})

    from playsmith.training.api import run_training

    with reporting(arguments.json) as report:
        result, interrupted = run_training(settings, None, sys.stdout)
        for name, model in result.models.items():
            print(f"Exported {model}")
            steps, reward = result.steps[name], result.rewards[name]
            report[name] = {"model": model, "steps": steps, "mean_reward": reward}
        if interrupted:
            print("Stopped and saved. Add --resume to go on from here.")
