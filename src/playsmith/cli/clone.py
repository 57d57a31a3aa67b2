"""Learn a policy from recordings, with no game running."""

import argparse
from pathlib import Path

from playsmith.cli import options
from playsmith.errors import PlaysmithError

USAGE = "DEMO... --out DIR"
EXAMPLES = "food.demo --out results/copy", "demos --config net.yaml --out results/copy"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "demos",
        metavar="DEMO",
        nargs="+",
        help="a .demo file, a Godot .json file or a folder of them",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new run folder")
    parser.add_argument(
        "--config", help=f"the network, batch_size and learning_rate: {options.CONFIG_HELP}"
    )
    parser.add_argument("--env", help="godot:PATH or godot:, to ask the game for its actions")
    options.add_number(parser, "--seed", 0, "the seed of the weights and minibatches", least=0)
    parser.add_argument("--device", help=options.DEVICE_HELP)
    parser.add_argument("--force", action="store_true", help="move a run in DIR aside")


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config
    from playsmith.demos.transitions import read_recordings
    from playsmith.results.folder import RunFolder

    out, folder = arguments.out.absolute(), RunFolder(arguments.out)
    if folder.is_used and not arguments.force:
        raise PlaysmithError(
            f"{arguments.out} is not empty. Add --force to move a run there aside, or choose "
            "another --out."
        )
    flags = {"run_id": out.name, "results_dir": str(out.parent), "device": arguments.device}
    flags["env_path"] = arguments.env
    given = arguments.config and load_config(arguments.config, **flags)
    recordings = read_recordings(
        arguments.demos, given.env_settings.image_order if given else "auto"
    )
    from playsmith.tools.clone import as_declared, clone, default_config

    # Only --env starts a game: a config from elsewhere must not run whatever program it names.
    game = (given or load_config(None, **flags)) if arguments.env else None
    recordings = as_declared(recordings, game)
    settings = given or load_config(default_config(recordings), **flags)
    with options.reporting(arguments.json) as report, folder.lock():
        name, found = clone(settings, recordings, folder, arguments.seed)
        report[name] = found
        print(
            f"{name}: learned from {found['trained_on']:,} steps. On {found['held_out']:,} others:"
        )
        for index, branch in enumerate(found["branches"]):
            print(
                f"  Branch {index}: {branch['accuracy']:.1%} right "
                f"(the commonest choice: {branch['baseline']:.1%})"
            )
        if error := found.get("continuous"):
            print(
                f"  Continuous: squared error {error['squared_error']:.4f} "
                f"(the mean action: {error['baseline']:.4f})"
            )
        print(f"Exported {found['model']}")
