"""Validate a config, and try its game with random actions."""

import argparse
from typing import Any

from playsmith.cli import options

USAGE = "[CONFIG]"
EXAMPLES = "config.yaml --env gym:CartPole-v1", "ball --json", "--schema > playsmith.schema.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help=options.CONFIG_HELP)
    options.add_game(parser)
    parser.add_argument(
        "--schema", action="store_true", help="only print the JSON Schema of configs, for editors"
    )


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import PRESETS, load_config
    from playsmith.config.json_schema import schema_text
    from playsmith.evaluation.game_check import check_game
    from playsmith.evaluation.model_source import open_game

    if arguments.schema:
        print(schema_text())
        return
    with options.reporting(arguments.json) as report:
        settings = load_config(arguments.config, **options.game_flags(arguments))
        report |= settings.to_json()
        print(f"{arguments.config or 'The default config'} is valid.")
        # Checking a file from elsewhere must not run whatever program it names.
        if arguments.env_path or (arguments.config in PRESETS and settings.env_settings.env_path):
            with open_game(settings) as game:
                report["game"] = check_game(game, settings)
            for name, found in report["game"].items():
                _print_findings(name, found)


def _print_findings(behavior: str, found: dict[str, Any]) -> None:
    def span(values: dict[str, Any]) -> str:
        return "no values" if values["min"] is None else f"{values['min']:g} to {values['max']:g}"

    def counted(key: str, kind: str = "") -> str:
        return f"{found[key]:,} {kind}{key[:-1] if found[key] == 1 else key}"

    print(
        f"{behavior}: {counted('agents')} made {counted('decisions', 'random ')} "
        f"and ended {counted('episodes')}."
    )
    for sensor, reading in zip(found["observations"], found["read_as"], strict=True):
        print(f"  Sensor {sensor['name']} {list(sensor['shape'])}: {span(sensor)}")
        print(f"    Read as {reading}.")
    actions = found["actions"]
    print(f"  Actions: {actions['continuous']} continuous, branches {list(actions['branches'])}")
    if "low" in actions:
        ranges = zip(actions["low"], actions["high"], strict=True)
        print(f"    -1..1 stands for {', '.join(f'{low:g}..{high:g}' for low, high in ranges)}.")
    if "starts" in actions:
        print(f"    Choices are counted from {list(actions['starts'])}.")
    print(f"  Reward: {span(found['reward'])}")
    for warning in found["warnings"]:
        print(f"  Warning: {warning}")
