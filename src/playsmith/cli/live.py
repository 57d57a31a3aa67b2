"""Let a bundle learn as a shipped game would, on ONNX Runtime alone, and save its state."""

import argparse
from pathlib import Path

from playsmith.cli.common import NAMED_GAMES, add_json_argument, reporting, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count = whole_number(1)
    parser.add_argument("bundle", metavar="BUNDLE", type=Path, help="from `playsmith bundle`")
    parser.add_argument(
        "--env",
        help="any game but Unity's (needed unless the bundle was made for a game:NAME or gym:ID)",
    )
    parser.add_argument("--steps", type=count, default=100_000, help="(default: 100,000)")
    parser.add_argument("--seed", type=whole_number(0), default=0, help="(default: 0)")
    parser.add_argument(
        "--eval-every", type=count, default=5000, metavar="STEPS", help="(default: 5,000)"
    )
    parser.add_argument(
        "--eval-episodes", type=count, default=10, metavar="N", help="played greedily (default: 10)"
    )
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.opening import is_unity, open_environment
    from playsmith.errors import PlaysmithError
    from playsmith.runtime.bundle import Bundle
    from playsmith.tools.live import learn_live

    bundle = Bundle(arguments.bundle)
    source, evaluations = arguments.env or bundle.game, []
    if source is None:
        raise PlaysmithError(
            f"{bundle.path} does not name its game. {NAMED_GAMES} Add --env, as in "
            "--env python:module:factory."
        )
    if is_unity(source):
        raise PlaysmithError(
            "`playsmith live` plays two copies of a Python game, one to learn in and one to be "
            "scored in. Name it with --env, as in game:ball or python:module:factory."
        )
    with (
        reporting(arguments.json) as report,
        open_environment(source) as game,
        open_environment(source) as test_game,
    ):
        for each in learn_live(
            bundle,
            game,
            test_game,
            steps=arguments.steps,
            every=arguments.eval_every,
            episodes=arguments.eval_episodes,
            seed=arguments.seed,
        ):
            evaluations.append(each._asdict())
            print(f"{bundle.behavior}. Step: {each.steps}. Greedy reward: {each.mean_reward:.3f}.")
        report[bundle.behavior] = {"evaluations": evaluations}
        print(f"Saved the state in {bundle.path}")
