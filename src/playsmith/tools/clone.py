"""Behavioural cloning with no game running. It writes an ordinary run folder."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from playsmith.algorithms.cloning import Cloning
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.config.run_settings import RunSettings
from playsmith.demos.reading import Recording
from playsmith.demos.splitting import held_out_copies, hold_out, only, without_repeated_files
from playsmith.demos.transitions import demonstrations
from playsmith.errors import PlaysmithError
from playsmith.experience.normalizer import normalizer_inputs, update_normalizer
from playsmith.experience.rollout import Rollout
from playsmith.networks.images import SMALLEST_SIDE
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.settings.behavior import RewardSignal, RewardSignals
from playsmith.spec import ActionSpec, Array, Arrays
from playsmith.steps.batches import best_allowed
from playsmith.trainers.cloning import Cloner, recording_layouts
from playsmith.trainers.learner import run_to_end

_log = logging.getLogger(__name__)
_SPREAD = 0.1  # of continuous actions in the game's scale: little, but enough to train on from
_ROUND = 16  # minibatches between checks, at least
_PATIENCE = 15  # checks without a gain
_MOST_CHECKS = 400
_LEAST_STEPS = 1500  # of the gradient: a memory shows no gain for a long while, and then all of it


def default_config(recordings: list[Recording]) -> dict[str, Any]:
    """Normalising would blow up flags that are seldom set, so it is only for large values."""
    first = recordings[0]
    vectors = [first.columns[key] for key, each in first.spec.sensors.items() if each.rank == 1]
    large = any(np.abs(values).max(initial=0) > 5 for values in vectors)
    sides = [min(each.shape[1:]) for each in first.spec.observations if each.rank == 3]
    kind = next(
        k
        for k in ("simple", "match3", "fully_connected")
        if SMALLEST_SIDE[k] <= max(1, min([99, *sides]))
    )
    hyper = {"batch_size": 128, "learning_rate": 2e-3}
    network = {"normalize": large, "vis_encode_type": kind}
    return {"default_settings": {"hyperparameters": hyper, "network_settings": network}}


def make_student(settings: RunSettings, recording: Recording, seed: int) -> Behavior:
    """Its name is the recording's, unless the config has only another."""
    names = [*settings.behaviors]
    name = names[0] if len(names) == 1 else recording.behavior
    own = settings.for_behavior(name)
    recording.spec.require_usable(recording.behavior)
    if not own.algorithm.imitates:
        raise PlaysmithError(
            f"`playsmith clone` makes a run to train on from, which {own.trainer_type} cannot. "
            "Set trainer_type to ppo or sac; a teaching bundle can still start from the result."
        )
    extrinsic = RewardSignals(own.reward_signals.extrinsic or RewardSignal())
    own = replace(own, reward_signals=extrinsic, behavioral_cloning=None)
    return Behavior(name, recording.spec, own, seed, settings.torch_settings.device)


def fit_student(
    student: Behavior, shown: Rollout, held: Array, rng: np.random.Generator
) -> Callable[[Rollout], Arrays]:
    """Train until the `held` rows stop improving. Gives a function that judges any recordings."""
    trainer, lessons = student.trainer, only(shown, ~held)
    if not lessons.has_next.any():
        raise PlaysmithError(
            "The recordings have too few steps to hold any out. Record for longer."
        )
    spec, settings = trainer.spec, student.settings
    layouts = recording_layouts(
        spec, settings.network_settings, settings.cloning_batch_size, lessons
    )
    functions = Cloning.beside(student.algorithm, layouts)
    learner = CompiledLearner(functions, student.device)
    rows = np.arange(len(lessons))
    normalizer = update_normalizer(trainer.learned.normalizer, lessons.columns, rows)
    shared = normalizer_inputs(normalizer)
    best = state = {**functions.init(rng), **trainer.learned.state}

    def judge(recordings: Rollout, weights: Any = None) -> Arrays:
        return run_to_end(
            Cloner(learner, layouts, recordings, rng).evaluate(weights or best, shared)
        )

    # The held-out tail of an episode needs the memory of its beginning.
    context = np.isin(shown.columns["episode"], shown.columns["episode"][held])
    exam, marked = only(shown, context), (held & shown.has_next)[context]
    cloner, least, stale = Cloner(learner, layouts, lessons, rng), math.inf, 0
    passes = math.ceil(_ROUND * layouts.minibatch_rows / len(lessons))
    steps = "cloning_adam.count"
    for _ in range(_MOST_CHECKS):
        rate = settings.hyperparameters.learning_rate
        state = dict(run_to_end(cloner.fit(state, shared, rate, min(passes, _ROUND)))[0])
        loss = float(judge(exam, state)["loss"][marked].mean())
        best, least, stale = (state, loss, 0) if loss < least else (best, least, stale + 1)
        if stale >= _PATIENCE and (state[steps] >= _LEAST_STEPS or not layouts.memory_size):
            break
    if not math.isfinite(least):
        raise PlaysmithError(
            "Cloning gave numbers that are not finite. Lower learning_rate, or turn on normalize."
        )
    state = {name: best[name] for name in trainer.learned.state}
    if spec.actions.continuous:
        raw = _SPREAD if student.algorithm.squashed else 3 * _SPREAD
        state["model.actor.head.log_sigma"] = np.full(spec.actions.continuous, math.log(raw), "f4")
    trainer.adopt(trainer.learned._replace(state=state, normalizer=normalizer))
    return judge


def compare(spec: ActionSpec, shown: Rollout, guesses: Arrays, held: Array) -> dict[str, Any]:
    """On the `held` rows: the clone, beside the other rows' commonest choice and mean value."""
    lessons, exam = shown.has_next & ~held, shown.has_next & held
    continuous, discrete = shown.columns["continuous"], shown.columns["discrete"]
    report: dict[str, Any] = {"trained_on": int(lessons.sum()), "held_out": int(exam.sum())}
    counts = [np.bincount(discrete[lessons, b], minlength=n) for b, n in enumerate(spec.branches)]
    commonest = best_allowed(
        spec, np.concatenate([[], *counts])[None], shown.columns["action_masks"][exam]
    )
    right = (
        np.mean(each == discrete[exam], axis=0)
        for each in (guesses["best_discrete"][exam], commonest)
    )
    report["branches"] = [
        {"accuracy": float(ours), "baseline": float(plain)}
        for ours, plain in zip(*right, strict=True)
    ]
    if spec.continuous:
        guessed = guesses["best_continuous"][exam], continuous[lessons].mean(axis=0)
        ours, plain = (float(np.mean((each - continuous[exam]) ** 2)) for each in guessed)
        report["continuous"] = {"squared_error": ours, "baseline": plain}
    return report


def clone(
    settings: RunSettings, recordings: list[Recording], folder: RunFolder, seed: int
) -> tuple[str, dict[str, Any]]:
    """The behavior's name, and how it does on held-out steps."""
    student, rng = make_student(settings, recordings[0], seed), np.random.default_rng(seed)
    name, spec = student.trainer.behavior, student.trainer.spec
    student.export()
    shown = without_repeated_files(demonstrations(recordings, name, spec), recordings)
    held = hold_out(shown, rng)
    report = compare(spec.actions, shown, fit_student(student, shown, held, rng)(shown), held)
    report["held_out_copies"] = copies = held_out_copies(shown, held)
    if copies:
        _log.warning(
            f"The recordings repeat the same episodes, so {copies:,} of the {report['held_out']:,} "
            "held-out steps are copies of steps that were learned from, and the figures say little "
            "about new situations. If the game has more variety, record more of it."
        )

    folder.move_aside()
    folder.write_configuration(settings)
    folder.write_checkpoint({"behaviors": {name: student.save()}, "game": None, "seed": seed}, 0)
    folder.write_model(name, student.export(), 0, 0)
    return name, report | {"model": folder.model(name)}
