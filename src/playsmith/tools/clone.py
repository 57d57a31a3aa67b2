"""Behavioural cloning with no game running. It writes an ordinary run folder."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from playsmith.algorithms.cloning import Cloning
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.config.auto import require_plain
from playsmith.config.run_settings import RunSettings
from playsmith.demos.godot import possible_choices, with_actions
from playsmith.demos.reading import Recording
from playsmith.demos.splitting import held_out_copies, hold_out, select_rows, without_repeated_files
from playsmith.demos.transitions import demonstrations
from playsmith.errors import PlaysmithError
from playsmith.evaluation.model_source import open_game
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
_FINAL_SIGMA = 0.1  # of continuous actions in the game's scale: little, but enough to train on
_CHECK_BATCHES = 16  # minibatches between checks, at least
_PATIENCE = 15  # checks without a gain
_MOST_CHECKS = 400
_LEAST_UPDATES = 1500  # with memory, which shows no gain for a long while, and then all of it


def as_declared(recordings: list[Recording], settings: RunSettings | None) -> list[Recording]:
    """Godot's recordings with the actions that the game in `settings` declares, if there is one."""
    if settings is None:
        for recording in recordings:
            if places := possible_choices(recording):
                raise PlaysmithError(
                    f"{recording.path} does not say which of its actions are discrete, and value "
                    f"{places[0]} is always a whole number. Add --env godot:PATH, or --env godot: "
                    "for the editor, so that Playsmith can ask the game."
                )
        return recordings
    with open_game(settings) as game:
        game.reset(0, {})
        specs = dict(game.specs)
    chosen = {name: specs[name] for name in settings.behaviors if name in specs} or specs
    shapes = recordings[0].spec.observation_shapes
    names = [name for name, spec in chosen.items() if spec.observation_shapes == shapes]
    if len(names) > 1:
        raise PlaysmithError(
            f"The recordings could be of {' or '.join(names)}. Give a --config whose `behaviors` "
            "names only one."
        )
    name = next(iter(names or chosen), None)
    if name is None:
        raise PlaysmithError("The game has no agents when it starts. Leave out --env.")
    declared = [with_actions(each, specs[name].actions) for each in recordings]
    for each in declared:
        specs[name].require_fit(name, each.spec, f"The recording {each.path}", exactly=False)
    return [each._replace(behavior=name) for each in declared]


def default_config(recordings: list[Recording]) -> dict[str, Any]:
    """A config that suits these recordings, for when the user gives none."""
    first = recordings[0]
    vectors = [first.columns[key] for key, each in first.spec.sensors.items() if each.rank == 1]
    # Normalising would blow up flags that are seldom set, so it is only for large values.
    large = any(np.abs(values).max(initial=0) > 5 for values in vectors)
    sides = [min(each.shape[1:]) for each in first.spec.observations if each.rank == 3]
    side = max(1, min([99, *sides]))
    kind = next(k for k in ("simple", "match3", "fully_connected") if SMALLEST_SIDE[k] <= side)
    hyper = {"batch_size": 128, "learning_rate": 2e-3}
    network = {"normalize": large, "vis_encode_type": kind}
    return {"default_settings": {"hyperparameters": hyper, "network_settings": network}}


def make_behavior(settings: RunSettings, recording: Recording, seed: int) -> Behavior:
    """The behavior to train. It has the recording's name, unless the config has only another."""
    names = [*settings.behaviors]
    name = names[0] if len(names) == 1 else recording.behavior
    own = settings.for_behavior(name)
    require_plain([own], "clone", "Leave out --config, and settings are chosen to suit.")
    recording.spec.require_usable(recording.behavior)
    if not own.algorithm.imitates:
        raise PlaysmithError(
            f"`playsmith clone` makes a run to train on from, which {own.trainer_type} cannot. "
            "Set trainer_type to ppo or sac; a teaching bundle can still start from the result."
        )
    extrinsic = RewardSignals(own.reward_signals.extrinsic or RewardSignal())
    own = replace(own, reward_signals=extrinsic, behavioral_cloning=None)
    return Behavior(name, recording.spec, own, seed, settings.torch_settings.device)


def fit_behavior(
    behavior: Behavior, demos: Rollout, held: Array, rng: np.random.Generator
) -> Callable[[Rollout], Arrays]:
    """Train until the `held` rows stop improving. Returns the policy's prediction function."""
    trainer, training = behavior.trainer, select_rows(demos, ~held)
    if not training.has_next.any():
        raise PlaysmithError(
            "The recordings have too few steps to hold any out. Record for longer."
        )
    spec, settings = trainer.spec, behavior.settings
    network, batch_size = settings.network_settings, settings.cloning_batch_size
    layouts = recording_layouts(spec, network, batch_size, training)
    functions = Cloning.beside(behavior.algorithm, layouts)
    learner = CompiledLearner(functions, behavior.device)
    rows = np.arange(len(training))
    normalizer = update_normalizer(trainer.learned.normalizer, training.columns, rows)
    shared = normalizer_inputs(normalizer)
    best = state = {**functions.init(rng), **trainer.learned.state}

    def predict(recordings: Rollout, weights: Any = None) -> Arrays:
        cloner = Cloner(learner, layouts, recordings, rng)
        return run_to_end(cloner.evaluate(weights or best, shared))

    # The held-out tail of an episode needs the memory of its beginning.
    context = np.isin(demos.columns["episode"], demos.columns["episode"][held])
    test, scored = select_rows(demos, context), (held & demos.has_next)[context]
    cloner, least, stale = Cloner(learner, layouts, training, rng), math.inf, 0
    passes = min(math.ceil(_CHECK_BATCHES * layouts.minibatch_rows / len(training)), _CHECK_BATCHES)
    rate = settings.hyperparameters.learning_rate
    for _ in range(_MOST_CHECKS):
        state = dict(run_to_end(cloner.fit(state, shared, rate, passes))[0])
        loss = float(predict(test, state)["loss"][scored].mean())
        best, least, stale = (state, loss, 0) if loss < least else (best, least, stale + 1)
        long_enough = not layouts.memory_size or state["cloning_adam.count"] >= _LEAST_UPDATES
        if stale >= _PATIENCE and long_enough:
            break
    if not math.isfinite(least):
        raise PlaysmithError(
            "Cloning gave numbers that are not finite. Lower learning_rate, or turn on normalize."
        )
    state = {name: best[name] for name in trainer.learned.state}
    if spec.actions.continuous:
        raw = _FINAL_SIGMA if behavior.algorithm.squashed else 3 * _FINAL_SIGMA
        state["model.actor.head.log_sigma"] = np.full(spec.actions.continuous, math.log(raw), "f4")
    trainer.adopt(trainer.learned._replace(state=state, normalizer=normalizer))
    return predict


def compare(spec: ActionSpec, demos: Rollout, predicted: Arrays, held: Array) -> dict[str, Any]:
    """Score the predictions on the `held` rows, beside the others' commonest or mean action."""
    training, test = demos.has_next & ~held, demos.has_next & held
    continuous, discrete = demos.columns["continuous"], demos.columns["discrete"]
    report: dict[str, Any] = {"trained_on": int(training.sum()), "held_out": int(test.sum())}
    counts = [np.bincount(discrete[training, b], minlength=n) for b, n in enumerate(spec.branches)]
    masks = demos.columns["action_masks"][test]
    commonest = best_allowed(spec, np.concatenate([[], *counts])[None], masks)
    choices = predicted["best_discrete"][test], commonest
    right = (np.mean(each == discrete[test], axis=0) for each in choices)
    report["branches"] = [
        {"accuracy": float(ours), "baseline": float(plain)}
        for ours, plain in zip(*right, strict=True)
    ]
    if spec.continuous:
        guessed = predicted["best_continuous"][test], continuous[training].mean(axis=0)
        ours, plain = (float(np.mean((each - continuous[test]) ** 2)) for each in guessed)
        report["continuous"] = {"squared_error": ours, "baseline": plain}
    return report


def clone(
    settings: RunSettings, recordings: list[Recording], folder: RunFolder, seed: int
) -> tuple[str, dict[str, Any]]:
    """Train and write a run. Returns the behavior's name, and its scores on held-out steps."""
    behavior, rng = make_behavior(settings, recordings[0], seed), np.random.default_rng(seed)
    name, spec = behavior.name, behavior.trainer.spec
    behavior.check_exports()
    demos = without_repeated_files(demonstrations(recordings, name, spec), recordings)
    held = hold_out(demos, rng)
    report = compare(spec.actions, demos, fit_behavior(behavior, demos, held, rng)(demos), held)
    report["held_out_copies"] = copies = held_out_copies(demos, held)
    if copies:
        _log.warning(
            f"The recordings repeat the same episodes, so {copies:,} of the {report['held_out']:,} "
            "held-out steps are copies of steps that were learned from, and the figures say little "
            "about new situations. If the game has more variety, record more of it."
        )

    folder.move_aside()
    folder.name_files(name)
    folder.write_configuration(settings)
    folder.write_checkpoint({"behaviors": {name: behavior.save()}, "game": None, "seed": seed}, 0)
    folder.write_model(name, behavior.export(), 0, 0)
    behavior.write_godot_model(folder.model(name))
    return name, report | {"model": folder.model(name)}
