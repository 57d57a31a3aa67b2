"""`auto` beside the default settings and hand-tuned ones, on the games of `suite_games`."""

from functools import partial

import numpy as np
from harness import parts, remembered, table
from scipy.stats import gmean, trim_mean
from suite_games import GAMES, HELD_OUT, TUNING, tuned_settings
from suite_run import run

from playsmith.config.behaviors import merge

SEEDS, FEW_SEEDS = range(5), range(3)
CHEAP = "ball", "acrobot", "pendulum", "platform"
CHEAP_FOR_PPO = "ball", "acrobot", "hallway", "platform"  # it cannot solve pendulum in the budget
FAILED = 0.5  # a run whose final score is below this share of the range
SLOW_STEP = 1e-3  # seconds that a slower game would add to each of its steps


def memory_of(name):
    return {"network_settings": {"memory": {}}} if GAMES[name].memory else {}


def runs(name, arm, seeds=SEEDS, label="", given=None, **options):
    """The results of `defaults`, `tuned` or `auto`, the last with the keys that are `given`."""
    behavior, copies = memory_of(name), GAMES[name].copies
    if arm == "tuned":
        behavior, copies = tuned_settings(GAMES[name])
    elif arm == "auto":
        behavior = merge(behavior | {"trainer_type": "auto"}, given or {})
    measure = partial(run, name, behavior, copies=copies, **options)
    found = (remembered(f"{name}-{arm}{label}-{seed}", measure, seed) for seed in seeds)
    return [each | {"copies": copies} for each in found]


def reached(result):
    """When it arrived at the target. A run that never did counts as its whole budget."""
    return result["arrived"] or result["end"]


def steps(result):
    return reached(result)["steps"]


def seconds(result, added=0.0):
    """The copies of a game take their steps in turn, so each pays what is `added`."""
    return reached(result)["seconds"] + added * reached(result)["game_steps"] * result["copies"]


def final(result):
    return result["curve"][-1][1]


def iqm(values):
    """The mean of the middle half, along the last axis."""
    return trim_mean(values, 0.25, axis=-1)


def draws(results, measure, rng):
    """The interquartile mean, and then those of 2,000 resamplings of the seeds."""
    values = np.array([measure(each) for each in results], float)
    return iqm(np.vstack([values, rng.choice(values, (2000, len(values)))]))


def interval(drawn, form):
    low, high = np.percentile(drawn[1:], [2.5, 97.5])
    return f"{drawn[0]:{form}} ({low:{form}} to {high:{form}})"


def half(games):
    rng, arms = np.random.default_rng(0), ("auto", "defaults", "tuned")
    results = {
        (name, arm): runs(name, arm)
        for name in games
        for arm in arms
        if arm != "tuned" or GAMES[name].tuned
    }

    def cell(name, arm, measure, form):
        found = results.get((name, arm))
        return interval(draws(found, measure, rng), form) if found else ""

    def row(name):
        thousands = (cell(name, arm, lambda x: steps(x) / 1000, ".1f") for arm in arms)
        finals = (cell(name, arm, lambda x: 100 * final(x), ".0f") for arm in arms)
        return name, results[name, "auto"][0]["trainer"], *thousands, *finals

    def beside(peer, measure):
        both = [name for name in games if (name, peer) in results]
        return (
            np.array([draws(results[name, arm], measure, rng) for name in both])
            for arm in ("auto", peer)
        )

    def ratio(peer, measure):
        return interval(gmean(np.divide(*beside(peer, measure))), ".2f")

    def lead(peer):
        points = 100 * np.subtract(*beside(peer, final))
        return f"{interval(points.mean(axis=0), '+.1f')}; worst {points[:, 0].min():+.1f}"

    columns = (f"{what}, {arm}" for what in ("Thousand steps", "Final %") for arm in arms)
    table(["Game", "Chose", *columns], map(row, games))
    slowed = partial(seconds, added=SLOW_STEP)
    print()
    table(
        ["Beside", "Steps", "Time", "Time, 1 ms more a step", "Final score, in points"],
        [(x, *(ratio(x, each) for each in (steps, seconds, slowed)), lead(x)) for x in arms[1:]],
    )
    for arm in arms:
        all_runs = [each for key, found in results.items() if key[1] == arm for each in found]
        late = sum(not each["arrived"] for each in all_runs)
        failed = sum(final(each) < FAILED for each in all_runs)
        print(f"{arm}: of {len(all_runs)} runs, {late} never arrived and {failed} failed")


def long_runs():
    rows = []
    for name in CHEAP:
        budget = int(10 * iqm([steps(each) for each in runs(name, "auto")]))
        found = runs(name, "auto", FEW_SEEDS, "-long", budget=budget, after="score")
        falls = (100 * (max(share for _, share in x["curve"]) - final(x)) for x in found)
        rows.append((name, f"{budget:,}", ", ".join(f"{fall:.1f}" for fall in falls)))
    table(["Game", "Steps", "Points below its best, by seed"], rows)


def compare(variants, games=CHEAP, base=None):
    """Steps to the target, as ratios to those of `auto`, with `base` given, on the same seeds."""

    def mean_steps(name, label, given=None, **options):
        given = merge(base or {}, given or {})
        if base or label:
            options |= {"label": f"-{'ppo-' if base else ''}{label}", "after": "stop"}
        return gmean(
            [steps(each) for each in runs(name, "auto", FEW_SEEDS, given=given, **options)]
        )

    plain = np.array([mean_steps(name, "") for name in games])
    rows = [("None: thousand steps", *(f"{x / 1000:.1f}" for x in [*plain, gmean(plain)]))]
    for label, options in variants.items():
        ratios = [mean_steps(name, label, **options) for name in games] / plain
        rows.append((label, *(f"{each:.2f}" for each in [*ratios, gmean(ratios)])))
    table(["Change", *games, "Geometric mean"], rows)


def rescaling():
    compare(
        {
            "rewards x 1000": {"change": {"reward": 1000}},
            "rewards x 0.001": {"change": {"reward": 0.001}},
            "observations x 100 + 500": {"change": {"stretch": 100, "shift": 500}},
        }
    )


def without(**keys):
    """A variant for each hyperparameter, in which it has the value that switches it off."""
    return {
        f"{key}: {str(value).lower()}": {"given": {"hyperparameters": {key: value}}}
        for key, value in keys.items()
    }


def sac_ablation():
    compare(
        {
            "normalize: false": {"given": {"network_settings": {"normalize": False}}},
            "gamma: 0.99": {"given": {"reward_signals": {"extrinsic": {"gamma": 0.99}}}},
        }
        | without(scale_rewards=False, critic_layer_norm=False, n_step=1, steps_per_update=16)
        | without(target_entropy_schedule="constant")
    )


def steep_ablation():
    compare(without(target_entropy_schedule="linear"), ("cartpole", "lunarlander"))


def ppo_ablation():
    variants = without(critic_layer_norm=False, target_kl=1000)
    compare(variants, CHEAP_FOR_PPO, base={"time_horizon": 1000})  # a key that asks for PPO


def platform():
    """In its own score, which is the share of the course that is covered."""
    game, found = GAMES["platform"], runs("platform", "auto")
    scores = [game.random + final(each) * (game.good - game.random) for each in found]
    drawn = draws(scores, float, np.random.default_rng(0))
    print(f"After {game.budget:,} steps: {interval(drawn, '.3f')}; by seed {np.round(scores, 3)}")


if __name__ == "__main__":
    parts(
        held_out=partial(half, HELD_OUT),
        tuning=partial(half, TUNING),
        long_runs=long_runs,
        rescaling=rescaling,
        sac_ablation=sac_ablation,
        steep_ablation=steep_ablation,
        ppo_ablation=ppo_ablation,
        platform=platform,
    )
