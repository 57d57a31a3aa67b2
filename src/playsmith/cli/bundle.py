"""Write a learning bundle, with which a shipped game goes on learning."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playsmith.cli import options
from playsmith.errors import PlaysmithError

if TYPE_CHECKING:
    from playsmith.runtime.bundle import Bundle

USAGE = "[CONFIG] --out DIR"
EXAMPLES = "ball --out player", "--from results/ball --out player.playsmith"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = f"{options.CONFIG_HELP} (default: settings that adapt the run's actor)"
    parser.add_argument("config", metavar="CONFIG", nargs="?", help=about)
    options.add_game(parser)
    about = "a new folder, or NAME.playsmith for one file, as engines take it"
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help=about)
    parser.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="RUN",
        help="start from this run's weights, or convert this bundle",
    )
    parser.add_argument(
        "--upgrades", type=Path, metavar="OLD", help="take over the saves of this older bundle"
    )
    parser.add_argument(
        "--same-algorithm",
        action="store_true",
        help="go on with the run's own algorithm and settings, which adapt far more slowly",
    )
    parser.add_argument("--behavior", help="the behavior to bundle, if the game has several")
    options.add_number(parser, "--seed", None, "the seed of fresh weights (default: 0)", least=0)
    # Without this, --same-algorithm would make a prefix ambiguous that scripts may rely on.
    parser.add_argument("--s", dest="seed", type=options.whole_number(0), help=argparse.SUPPRESS)
    parser.add_argument("--force", action="store_true", help="move a bundle in DIR aside")


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config import load_config
    from playsmith.config.flag_conflicts import warn_no_effect
    from playsmith.results.folder import RunFolder
    from playsmith.runtime.bundle import Bundle, is_bundle

    if arguments.source and is_bundle(arguments.source):
        _convert(arguments)
        return
    old = Bundle(arguments.upgrades) if arguments.upgrades else None
    source = RunFolder.find(arguments.source) if arguments.source else None
    config = arguments.config or (source.configuration if source else None)
    flags, ask_game = options.game_flags(arguments), bool(arguments.env_path or not source)
    settings = load_config(config, seed=arguments.seed, **flags)
    if arguments.config or not source:
        given = {"same_algorithm": arguments.same_algorithm or None}
        warn_no_effect(given, "it is for --from with no CONFIG")
    if source and not ask_game:
        warn_no_effect(flags | {"debug": None}, "with --from, only --env starts a game")
        if arguments.config and not settings.env_settings.env_path:
            game = load_config(source.configuration).env_settings.env_path
            settings = replace(settings, env_settings=replace(settings.env_settings, env_path=game))
    from playsmith.tools.bundle import make_bundle

    with options.reporting(arguments.json) as report:
        bundle = make_bundle(
            settings,
            arguments.out,
            run=source,
            behavior=arguments.behavior,
            ask_game=ask_game,
            adapt=bool(source) and not (arguments.config or arguments.same_algorithm),
            force=arguments.force,
            upgrades=old,
        )
        adapts = bundle.settings.algorithm.frozen_actor
        if source and bundle.learned["step"] and not adapts:  # it is 0 if any part is fresh
            warn_no_effect({"seed": arguments.seed}, "all the weights come from the run")
        report[bundle.behavior] = _announce(bundle)
        if old:
            report[bundle.behavior]["upgrades"] = {x.id: x.entry["kept"] for x in bundle.upgrades}
        for each in bundle.upgrades:
            print(f"It takes over a save of the bundle {each.id}. {each.note}")
        if not bundle.game:
            fix = "It does not name its game, so give --env to `live` and `eval`."
            print(fix, options.NAMED_GAMES)


def _convert(arguments: argparse.Namespace) -> None:
    from playsmith.config.flag_conflicts import warn_no_effect
    from playsmith.runtime.bundle import Bundle
    from playsmith.tools.bundle_output import convert_bundle

    if arguments.config or arguments.upgrades:
        raise PlaysmithError(
            f"{arguments.source} is a bundle, which --from converts just as it is. To change it, "
            "bundle its run again, and give the old bundle to --upgrades."
        )
    given = {name: vars(arguments)[name] for name in ("seed", "behavior")}
    given |= {"same_algorithm": arguments.same_algorithm or None}
    flags = options.game_flags(arguments) | {"debug": None}
    warn_no_effect(given | flags, "a bundle is converted just as it is")
    with options.reporting(arguments.json) as report:
        bundle = convert_bundle(Bundle(arguments.source), arguments.out, arguments.force)
        report[bundle.behavior] = _announce(bundle)


def _announce(bundle: "Bundle") -> dict[str, Any]:
    files = bundle.path.iterdir() if bundle.path.is_dir() else [bundle.path]
    size = sum(path.stat().st_size for path in files)
    print(f"Wrote {bundle.path} for behavior {bundle.behavior} ({size / 1000:,.0f} kB)")
    return {"bundle": bundle.path, "bytes": size}
