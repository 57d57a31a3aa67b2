"""The verdict on a run and its cause, from made-up curves."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import make_spec

from playsmith.config import load_config
from playsmith.results.diagnosis.facts import BehaviorFacts, RunFacts, Sample
from playsmith.results.diagnosis.trend import Point, find_trend
from playsmith.results.diagnosis.verdict import diagnose, findings
from playsmith.results.folder import RunFolder
from playsmith.results.sensor_ranges import BehaviorRanges, says_constant, size_reached
from playsmith.results.tensorboard import LESSON_TAG, TAGS
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.hyperparameters import RolloutSettings

STEPS = 200_000
ALONG = np.linspace(0, 1, 20)
FLAT, RISING, LEARNED = 0 * ALONG, ALONG, np.minimum(1, 3 * ALONG)
FALLEN = np.where(ALONG < 0.7, LEARNED, 0.1)
SLIPPED = np.where(ALONG < 0.7, 0.97 * LEARNED, 0.66)
DEAD = "Sensor 'eye' never changed at index 0, 1. Check that those values are updated."
HUGE = "Sensor 'eye' reached 3e+04. Scale it to about -1..1, or set normalize: true."


def make_run(reward, kind="ppo", hyper=None, trainer=None, top=None, seen=None, **curves):
    """A finished run, each of whose points is the mean of 100 episodes that differ by 0.3."""
    block = {"trainer_type": kind, "hyperparameters": hyper or {}, "max_steps": STEPS}
    settings = load_config({"default_settings": block | (trainer or {})} | (top or {}))
    steps = np.linspace(0, STEPS, len(reward) + 1, dtype=int)[1:].tolist()
    variance = curves.pop("variance", 0.09)
    curves = {"reward": reward, "episode_length": 20, "value_loss": 0.1} | curves
    drawn = {
        TAGS.get(name, name): dict(zip(steps, np.broadcast_to(y, len(steps)).tolist(), strict=True))
        for name, y in curves.items()
        if y is not None
    }
    samples = {TAGS["reward"]: dict.fromkeys(steps, Sample(100, variance))}
    observed = {"actions": {"continuous": 0, "branches": [3]}, "reward": {"min": -1, "max": 1}}
    behavior = BehaviorFacts(
        "Hero", settings.default_settings, STEPS, drawn, samples, None, observed | (seen or {})
    )
    return RunFacts(RunFolder(Path("run")), settings, [behavior], "finished")


def altered(run, **changes):
    return replace(run, behaviors=[replace(run.behaviors[0], **changes)])


def told(run):
    (verdict,) = diagnose(run)
    cause = verdict.cause and f"{verdict.cause.change} {verdict.cause.key.split('.')[-1]}"
    return verdict.outcome, cause


def signals(**blocks):
    return {"reward_signals": {"extrinsic": {}} | blocks}


SHAPES = {"flat": FLAT, "still rising": RISING, "learned": LEARNED, "collapsed": FALLEN}


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_is_told_through_noise_at_any_scale(shape, counted):
    rng, right = np.random.default_rng(0), 0
    for _ in range(50):
        scale, shift = 10 ** rng.uniform(-3, 3), rng.normal(0, 3)
        episodes = scale * (shift + rng.normal(SHAPES[shape][:, None], 0.3, (20, 40)))
        points = [
            Point(step, each.mean(), *(len(each), each.var()) * counted)
            for step, each in enumerate(episodes)
        ]
        right += find_trend(points).shape == shape
    assert right >= 45


def test_one_bad_last_episode_or_a_dip_that_passed_is_no_collapse():
    points = [Point(step, score, 20, 0.01) for step, score in enumerate(LEARNED)]
    assert find_trend([*points, Point(20, 0, 1, 0)]).shape == "learned"
    points[-4:-1] = [point._replace(score=0) for point in points[-4:-1]]
    assert find_trend(points).shape != "collapsed"


LIMITS = {"at_limits": [0.1, 0.95]}
CAUSES = [
    ("lower buffer_size", FLAT, {"hyper": {"buffer_size": 10**6}, "value_loss": None}),
    (
        "lower buffer_init_steps",
        FLAT,
        {"kind": "sac", "value_loss": None}
        | {"hyper": {"buffer_init_steps": 300_000, "buffer_size": 10**6}},
    ),
    ("raise learning_rate", FLAT, {"hyper": {"learning_rate": 1e-9}, "kl": 1e-12}),
    ("lower learning_rate", FALLEN, {"kind": "dqn", "hyper": {"learning_rate": 0.1}}),
    ("lower learning_rate", SLIPPED, {"kl": 10 * (ALONG > 0.7), "seen": LIMITS}),
    ("lower learning_rate", FLAT, {"kind": "dqn", "extrinsic_value": 1e6 * ALONG}),
    ("lower num_epoch", FALLEN, {"hyper": {"num_epoch": 50}, "kl": 2}),
    ("lower epsilon", FALLEN, {"hyper": {"epsilon": 5}, "kl": 2}),
    ("raise batch_size", FALLEN, {"hyper": {"batch_size": 4}, "kl": 2}),
    ("raise epsilon", FLAT, {"hyper": {"epsilon": 1e-3}, "clip_fraction": 0.9}),
    ("lower beta", FLAT, {"hyper": {"beta": 1}, "entropy": 1.09}),
    ("raise beta", FLAT, {"hyper": {"batch_size": 64}, "entropy": 1 - LEARNED}),
    ("set normalize", FLAT, {"seen": {"sensor_warnings": [HUGE]}, "kl": 5}),
    ("check observations", FLAT, {"kind": "dqn", "seen": {"sensor_warnings": [DEAD]}}),
    ("check actions", FLAT, {"kind": "sac", "seen": LIMITS}),
    ("lower rewards", FLAT, {"seen": {"reward": {"min": 0, "max": 1e6}}}),
    ("lower steps_per_update", FLAT, {"kind": "sac", "hyper": {"steps_per_update": 1000}}),
    (
        "lower init_entcoef",
        FLAT,
        {"kind": "sac", "hyper": {"init_entcoef": 100}, "discrete_temperature": 30},
    ),
    ("raise tau", RISING, {"kind": "dqn", "hyper": {"tau": 1e-6}}),
    ("raise buffer_size", FLAT, {"kind": "dqn", "hyper": {"buffer_size": 100}}),
    (
        "lower exploration_final_eps",
        FLAT,
        {"kind": "dqn", "hyper": {"exploration_final_eps": 0.9}, "exploration": 0.9},
    ),
    (
        "lower exploration_steps",
        FLAT,
        {"kind": "dqn", "hyper": {"exploration_steps": 10**7}, "exploration": 0.98},
    ),
    (
        "set exploration_schedule",
        FLAT,
        {"kind": "dqn", "hyper": {"exploration_schedule": "constant"}, "exploration": 1},
    ),
    ("raise exploration_initial_eps", FLAT, {"kind": "dqn", "exploration": 0}),
    ("raise gamma", FLAT, {"trainer": signals(extrinsic={"gamma": 0})}),
    ("lower strength", FLAT, {"trainer": signals(curiosity={}), "curiosity_reward": 50}),
    ("set strength", FLAT, {"trainer": {"reward_signals": {"curiosity": {}}}}),
    (
        "raise hidden_units",
        FLAT,
        {"kind": "dqn", "trainer": {"network_settings": {"hidden_units": 2}}},
    ),
    ("raise max_steps", FLAT, {"trainer": {"max_steps": 30_000}}),
    ("raise max_steps", RISING, {}),
]


@pytest.mark.parametrize(("cause", "reward", "options"), CAUSES)
def test_each_fault_is_named(cause, reward, options):
    run = make_run(reward, **options)
    assert told(run)[1] == cause
    assert "its limits" not in "".join(findings(run, diagnose(run))) or cause == "check actions"


@pytest.mark.parametrize(
    ("cause", "reward", "hyper", "curves"),
    [
        ("lower buffer_size", FLAT, {"buffer_size": 10**6}, {"value_loss": None}),
        ("lower beta", FLAT, {"beta": 1}, {"entropy": 1.09}),
        ("lower num_epoch", FALLEN, {"num_epoch": 50}, {"kl": 2}),
    ],
)
def test_a_new_algorithm_gets_the_rules_for_the_keys_that_it_has(
    monkeypatch, cause, reward, hyper, curves
):
    run = make_run(reward, **curves)
    monkeypatch.setitem(ALGORITHMS, "new", ALGORITHMS["ppo"]._replace(settings=RolloutSettings))
    block = run.behaviors[0].settings
    block = replace(block, trainer_type="new", hyperparameters=RolloutSettings(**hyper))
    assert told(altered(run, settings=block))[1] == cause


def test_the_sensor_warnings_that_a_run_stores_are_understood():
    ranges = BehaviorRanges()
    ranges.sensors[0].include(np.array([[1, -3e7], [1, 5]]))
    warnings = ranges.vector_warnings(make_spec([2]), normalize=False)
    assert [(says_constant(x), size_reached(x)) for x in warnings] == [(True, 0), (False, 3e7)]


@pytest.mark.parametrize("kind", ["ppo", "sac", "dqn"])
def test_a_run_that_learned_is_left_alone_whatever_its_other_figures(kind):
    seen = LIMITS | {"sensor_warnings": [DEAD, HUGE]}
    run = make_run(LEARNED, kind, {"learning_rate": 0.03}, seen=seen, entropy=1 - LEARNED)
    assert findings(run, diagnose(run)) == ["Hero: Learned. Its mean reward rose from 0 to 1."]


def test_a_run_that_learned_despite_a_fault_is_told_so():
    (verdict,) = diagnose(make_run(LEARNED, "dqn", {"tau": 1e-6}))
    assert (verdict.outcome, verdict.cause.key) == ("learned", "hyperparameters.tau")
    assert "holding it back" in verdict.summary


def test_a_moderate_fall_is_a_collapse_only_after_large_updates():
    (calm,) = diagnose(make_run(SLIPPED, kl=0.01))
    assert (calm.outcome, calm.cause) == ("learned", None)
    assert "0.66, after a peak of 0.97" in calm.summary
    (wild,) = diagnose(make_run(SLIPPED, kl=10 * (ALONG > 0.7)))
    assert wild.outcome == "collapsed"
    assert "fell from 0.97" in wild.summary
    assert "reached 10," in wild.cause.text


def test_a_game_that_pays_nothing_or_never_ends_is_named():
    assert "never varied" in str(*diagnose(make_run(FLAT - 200, variance=0)))
    run = make_run(FLAT)
    endless = altered(run, curves={TAGS["value_loss"]: {STEPS: 1.0}}, samples={})
    assert told(endless) == ("flat", "check episodes")


@pytest.mark.parametrize("state", ["running", "killed", "interrupted", "time_limit", "unknown"])
def test_a_run_cut_short_is_blamed_only_for_what_is_already_certain(state):
    def early(reward, **options):
        return replace(make_run(reward, trainer={"max_steps": 10**7}, **options), state=state)

    assert told(early(FLAT)) == told(early(LEARNED)) == ("unfinished", None)
    assert told(early(FLAT, hyper={"buffer_size": 10**6}, value_loss=None))[1] is None
    assert told(early(FLAT, hyper={"learning_rate": 1e-9})) == ("unfinished", "raise learning_rate")
    assert told(early(FALLEN))[0] == "collapsed"


def test_a_run_that_did_not_record_its_end_is_judged_by_its_steps_or_its_target():
    assert told(replace(make_run(LEARNED), state="unknown")) == ("learned", None)
    trainer = {"max_steps": 10**7, "evaluation": {"target_reward": 0.9}}
    run = replace(make_run(LEARNED, trainer=trainer), state="unknown")
    assert told(altered(run, status={"best": {"score": 1, "steps": 9}})) == ("learned", None)


def test_an_error_is_the_verdict_and_only_its_own_behavior_is_blamed():
    run = replace(make_run(LEARNED), state="failed", error="KeyError: 'door'")
    assert told(run) == ("stopped", None)
    assert "KeyError: 'door'" in str(*diagnose(run))
    run = replace(run, non_finite=True, error="An update of behavior 'Hero' gave ...")
    assert told(run) == ("stopped", "lower learning_rate")
    assert told(altered(run, observed={"sensor_warnings": [HUGE]}))[1] == "set normalize"
    both = replace(run, behaviors=[*run.behaviors, replace(run.behaviors[0], name="Villain")])
    assert [bool(each.cause) for each in diagnose(both)] == [True, False]


def test_self_play_is_judged_by_its_rating():
    def rated(gain):
        return told(make_run(FLAT, trainer={"self_play": {}}, elo=1200 + gain * LEARNED))[0]

    assert (rated(200), rated(15), rated(-200)) == ("learned", "flat", "collapsed")


@cache
def lessons(measure):
    ends = {"behavior": "Hero", "threshold": 0.8, "measure": measure}
    steps = [{"value": n, "completion_criteria": ends} for n in range(3)]
    return {"environment_parameters": {"wall": {"curriculum": steps}}}


def test_a_harder_lesson_is_no_collapse():
    def course(last, measure="reward"):
        lesson = np.where(ALONG < 0.2, 0, last)
        reward = np.where(lesson, 0.2, 0.9)
        return told(make_run(reward, "dqn", top=lessons(measure), **{LESSON_TAG + "wall": lesson}))

    assert course(2) == ("learned", None)
    assert course(1) == ("flat", "lower wall")
    assert course(2, "progress")[0] == "flat"  # those lessons pass with time alone


def test_one_summary_shows_a_trend_only_beside_the_last_checkpoint():
    run = make_run([0.5])
    assert told(run) == ("unfinished", "lower summary_freq")
    status = {"checkpoints": [{"steps": STEPS, "reward": 0.95}]}
    samples = {TAGS["reward"]: {STEPS: Sample(5000, 0.09)}}
    assert told(altered(run, status=status, samples=samples)) == ("learned", None)


def test_any_curves_get_a_verdict():
    rng = np.random.default_rng(0)
    values = [0, 0, 1, -1, 1e-30, 3e38, -3e38, np.nan, np.inf]
    runs = [make_run(FLAT, kind) for kind in ("ppo", "sac", "dqn")]
    for trial in range(300):
        steps = range(1, rng.integers(2, 9))
        curves = {
            tag: {step: float(rng.choice(values)) for step in steps if rng.random() < 0.8}
            for tag in TAGS.values()
            if rng.random() < 0.6
        }
        samples = {TAGS["reward"]: {s: Sample(rng.choice([1, 500]), 0.1) for s in steps[::2]}}
        run = altered(runs[trial % 3], curves=curves, samples=samples if trial % 2 else {})
        (verdict,) = diagnose(run)
        assert " nan" not in str(verdict)


def test_a_slow_game_is_named_as_the_bottleneck():
    for game, named in (6, False), (60, True):
        run = replace(make_run(LEARNED), seconds={"game": game, "learning": 4})
        assert ("game is the bottleneck" in findings(run, diagnose(run))[-1]) == named
