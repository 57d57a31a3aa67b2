"""Rules that turn a run's figures into plain advice."""

from collections.abc import Iterator

from playsmith.storage import file_name
from playsmith.training.curves import TAGS
from playsmith.training.report.facts import RunFacts

_COLLAPSED = 0.05  # of the first entropy
_COLLAPSED_NATS = 3.0  # below the first: a continuous spread of a twentieth
_AT_LIMITS = 0.8
_GAME_BOUND = 0.7


def find(run: RunFacts) -> Iterator[str]:
    for behavior, observed in run.observed.items():
        curves = run.curves.get(file_name(behavior), {})
        entropy, rewards, shared = (
            list(curves.get(TAGS[name], {}).items())
            for name in ("entropy", "reward", "group_reward")
        )
        if entropy:
            first = entropy[0][1]
            low = (
                first - _COLLAPSED_NATS if observed["actions"]["continuous"] else _COLLAPSED * first
            )
            step = next((step for step, value in entropy if value < low), None)
            if step is not None and step <= entropy[-1][0] / 2:
                yield (
                    f"{behavior}: Entropy collapsed by step {step:,}, so it explored little after "
                    "that. Unless it was already playing well, raise beta or lower learning_rate."
                )
        flat = all(len({value for _, value in curve}) <= 1 for curve in (rewards, shared))
        if flat and len(rewards) != 1 and observed["reward"]["min"] == observed["reward"]["max"]:
            yield (
                f"{behavior}: The reward never varied, so there was nothing to learn from. Reward "
                "steps that it can reach, or add a curriculum, curiosity or recordings."
            )
        for warning in observed["sensor_warnings"]:
            yield f"{behavior}: {warning}"
        if stuck := [str(n) for n, share in enumerate(observed["at_limits"]) if share > _AT_LIMITS]:
            yield (
                f"{behavior}: Continuous action {', '.join(stuck)} sits at its limits. Let the "
                "action do more, or make it a discrete choice."
            )
    total = sum(run.seconds.values())
    if total and (share := run.seconds.get("game", 0) / total) > _GAME_BOUND:
        yield (
            f"The game is the bottleneck: it took {share:.0%} of the time. Add --workers, or for "
            "Unity --num-envs and --no-graphics, or put more agents in a scene."
        )
