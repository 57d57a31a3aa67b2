"""Learn a policy from recordings, with no game running."""

import argparse
from pathlib import Path

from playsmith.cli.common import CONFIG_HELP, add_json_argument, reporting, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "demos", metavar="DEMO", nargs="+", help="a .demo file, or a folder of them"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new run folder")
    parser.add_argument(
        "--config", help=f"the network, batch_size and learning_rate: {CONFIG_HELP}"
    )
    parser.add_argument("--seed", type=whole_number(0), default=0, help="(default: 0)")
    parser.add_argument("--device", help="cpu or cuda (default: whichever suits)")
    parser.add_argument("--force", action="store_true", help="move a run in DIR aside")
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config
    from playsmith.demos.transitions import read_recordings
    from playsmith.errors import PlaysmithError
    from playsmith.results.folder import RunFolder

    out, folder = arguments.out.absolute(), RunFolder(arguments.out)
    if folder.is_used and not arguments.force:
        raise PlaysmithError(
            f"{arguments.out} is not empty. Add --force to move a run there aside, or choose "
            "another --out."
        )
    flags = {"run_id": out.name, "results_dir": str(out.parent), "device": arguments.device}
    given = arguments.config and load_config(arguments.config, **flags)
    recordings = read_recordings(
        arguments.demos, given.env_settings.image_order if given else "auto"
    )
    from playsmith.tools.clone import clone, default_config

    settings = given or load_config(default_config(recordings), **flags)
    with reporting(arguments.json) as report, folder.lock():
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
