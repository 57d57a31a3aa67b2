"""Describe a recording, a model, a bundle, a run or a player's save."""

import argparse
from pathlib import Path
from typing import Any

from playsmith.cli import options

USAGE = "FILE"
EXAMPLES = "results/ball", "food.demo --json", "boss --save saves/ann"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a .demo or .onnx file or a folder")
    options.add_save(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.tools.inspect import describe

    with options.reporting(arguments.json) as report:
        report |= describe(arguments.file, arguments.save)
        _print_facts(report, "")


def _print_facts(facts: dict[str, Any], indent: str) -> None:
    for key, value in facts.items():
        if key == "observations":
            value = ", ".join(f"{each['name']} {list(each['shape'])}" for each in value)
        if isinstance(value, dict):
            print(f"{indent}{key}:")
            _print_facts(value, indent + "  ")
        elif value is not None:
            print(f"{indent}{key}: {format(value, 'g') if isinstance(value, float) else value}")
