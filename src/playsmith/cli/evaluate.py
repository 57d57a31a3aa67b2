"""Score a model over whole episodes."""

import argparse

from playsmith.cli.common import add_json_argument, add_playing_arguments, reporting, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_playing_arguments(parser)
    parser.add_argument("--episodes", type=whole_number(1), default=100, help="(default: 100)")
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.opening import open_environment
    from playsmith.training.players import Model, play
    from playsmith.training.scoring import episode_rewards

    model = Model.find(arguments.model)
    with reporting(arguments.json) as report, open_environment(arguments.env or model.game) as game:
        cast = model.cast(game, arguments.seed, arguments.deterministic)
        steps = play(game, cast, arguments.seed, model.parameters)
        for name, rewards in episode_rewards(steps, arguments.episodes).items():
            mean, std = float(rewards.mean()), float(rewards.std())
            report[name] = {"episodes": len(rewards), "mean_reward": mean, "std_reward": std}
            print(f"{name}: mean reward {mean:.3f}, std {std:.3f}, over {len(rewards)} episodes")
