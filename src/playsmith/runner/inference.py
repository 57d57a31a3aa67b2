"""`--inference`: a run's models play, and nothing learns or is saved."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import TextIO

from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment, GameClosedError
from playsmith.evaluation.model_source import ModelSource
from playsmith.evaluation.players import play
from playsmith.experience.episodes import Episodes
from playsmith.results.progress import ProgressDisplay
from playsmith.stats import Stats


def run_inference(
    settings: RunSettings, model: ModelSource, game: Environment, stream: TextIO | None
) -> tuple[dict[str, int], dict[str, float | None]]:
    """Play until each behavior has made max_steps decisions. Gives the counts and mean rewards."""
    seed, behaviors = settings.env_settings.seed, [*settings.behaviors.values()]
    greedy = any(
        each.network_settings.deterministic for each in behaviors or [settings.for_behavior("")]
    )
    display = ProgressDisplay(stream)
    episodes: dict[str, Episodes] = defaultdict(Episodes)
    stats: dict[str, Stats] = defaultdict(Stats)
    counts: Counter[str] = Counter()
    rewards: dict[str, float | None] = {}

    def summarise(name: str) -> None:
        if reward := stats[name].take().get("reward"):
            rewards[name] = reward.value
            scores = f"Mean Reward: {reward.value:.3f}. Std of Reward: {reward.std:.3f}."
            display.say(f"{name}. Step: {counts[name]}. {scores} Not Training.")

    with suppress(KeyboardInterrupt, GameClosedError):
        for steps in play(game, model.players(game, seed, greedy), seed, model.parameters):
            for name, (decisions, terminals) in steps.items():
                stats[name].add_all("reward", episodes[name].end(terminals).total_reward)
                episodes[name].advance(decisions)
                every, before = settings.for_behavior(name).summary_freq, counts[name]
                counts[name] += len(decisions.agent)
                if counts[name] // every > before // every:
                    summarise(name)
            if counts and all(
                n >= settings.for_behavior(name).max_steps for name, n in counts.items()
            ):
                break
    for name in counts:
        summarise(name)
    return dict(counts), dict.fromkeys(counts) | rewards
