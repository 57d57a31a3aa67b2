"""Prepares a trained run for adapting in a game: its settings, its frozen actor, and practice."""

import logging
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import jax
import numpy as np

from playsmith.algorithms.adapt import Adapt
from playsmith.config.run_settings import RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.evaluation.model_source import ModelSource, open_game
from playsmith.evaluation.players import Decide, play
from playsmith.evaluation.saved_specs import specs_in
from playsmith.experience.normalizer import Moments, normalizer_inputs, update_normalizer
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.runner.warm_start import saved_behavior
from playsmith.settings.behavior import (
    RewardSignal,
    RewardSignals,
    TrainerSettings,
    settings_from_json,
)
from playsmith.settings.hyperparameters import AdaptSettings
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.trainers.off_policy import OffPolicySchedule

_log = logging.getLogger(__name__)
_PYTHON_GAMES = "game:", "gym:", "pettingzoo:", "python:"
_PRACTICE_EXPLORATION = 0.5
_STEPS_PER_DECISION = 100  # of the game, at most, while it waits for the behavior to practise
# Where a run's actor goes. A Q-network is a body and a head too.
_RENAMED = {
    "model.actor.": "base.actor.",
    "model.body.": "base.actor.body.",
    "model.head.": "base.actor.head.logits.",
}


def adapting_settings(trained: TrainerSettings[Any]) -> TrainerSettings[AdaptSettings]:
    """The settings that adapt a behavior which was trained with `trained`."""
    signals = trained.reward_signals
    unused = [*signals.learned, *["behavioral_cloning"] * bool(trained.behavioral_cloning)]
    if unused:
        _log.warning(
            f"The run learned with {' and '.join(unused)}. In the game it goes on from the game's "
            "own reward alone, so see that the game gives one."
        )
    if trained.self_play:
        _log.info("The run used self-play. In the game it learns against whoever it meets.")
    if trained.algorithm.experience == "group_rollout":
        _log.info("In the game each agent learns alone, from its own reward plus its group's.")
    gamma = next(iter(signals.active.values())).gamma
    return TrainerSettings(
        "adapt",
        # A longer horizon needs rewards to travel back faster, and can bear the bias of that.
        AdaptSettings(n_step=1 if gamma <= 0.95 else 5),
        reward_signals=RewardSignals(RewardSignal(gamma=gamma)),
        clip_outliers=trained.clip_outliers,
    )


def adapting_behavior(
    name: str,
    spec: BehaviorSpec,
    own: TrainerSettings[AdaptSettings],
    run: RunFolder | None,
    settings: RunSettings,
    game_given: bool,
) -> Behavior:
    """A behavior with the settings `own`, over the actor of `run`. `settings` name the game."""
    seed = max(0, settings.env_settings.seed)
    if run is None:  # a fresh actor has nothing worth keeping
        return Behavior(name, spec, _changed(own, max_drift=None, anchor_states=0), seed)
    saved = saved_behavior(run, name)
    spec.require_fit(name, BehaviorSpec.from_json(saved["spec"]), f"the run in {run.path}")
    trained = settings_from_json(saved["settings"])
    network = replace(trained.network_settings, deterministic=own.network_settings.deterministic)
    kind = "ppo" if trained.algorithm.experience == "group_rollout" else trained.trainer_type
    own = _changed(replace(own, network_settings=network), trained_by=kind)

    def over_actor(chosen: TrainerSettings[AdaptSettings]) -> Behavior:
        behavior = Behavior(name, spec, chosen, seed)
        _take_actor(behavior, saved["trainer"])
        return behavior

    if own.hyperparameters.practice_steps:
        why = "Its game is a program of its own, which only --env starts."
        if game_given or str(settings.env_settings.env_path).startswith(_PYTHON_GAMES):
            try:
                with open_game(settings) as game:
                    game.match_saved_specs(lambda: specs_in(run.path))
                    behavior = over_actor(own)
                    _practise(behavior, game, ModelSource(str(run.path)), seed)
                return behavior
            except PlaysmithError as error:
                if game_given:
                    raise
                why = str(error)
        _log.warning(
            "Skipped the practice in the game, so the bundle has no warm critic and no anchors: "
            "it will explore more at first, and may forget how to beat its old opponents. Give "
            f"--env to add them. {why}"
        )
    return over_actor(_changed(own, practice_steps=0, anchor_states=0))


def _changed(settings: TrainerSettings[AdaptSettings], **keys: Any) -> TrainerSettings[Any]:
    return replace(settings, hyperparameters=replace(settings.hyperparameters, **keys))


def _take_actor(behavior: Behavior, trained: dict[str, Any]) -> None:
    """Freeze the actor of a checkpoint's trainer, with its normaliser, as the shipped policy."""
    state = {
        new + name.removeprefix(old): array
        for name, array in trained["state"].items()
        for old, new in _RENAMED.items()
        if name.startswith(old)
    }
    state |= _statistics({key: Moments(**each) for key, each in trained["normalizer"].items()})
    own = behavior.trainer.learned.state
    kept = {name: array for name, array in state.items() if name in own}
    behavior.trainer.load_learned(trained | {"state": kept, "normalizer": {}, "returns": {}})


def _practise(behavior: Behavior, game: Environment, run: ModelSource, seed: int) -> None:
    """Play the shipped policy in the game that it was trained in, for anchors and a warm critic."""
    trainer, hyper = behavior.trainer, behavior.settings.hyperparameters
    buffer = cast(OffPolicySchedule, trainer.schedule).buffer
    first, counts = dict(trainer.learned.state), (trainer.step, trainer.gradient_steps)
    wanted = min(hyper.practice_steps, hyper.buffer_size)

    def change(arrays: Any) -> None:
        new = {name: np.asarray(array, np.float32) for name, array in arrays.items()}
        trainer.adopt(trainer.learned._replace(state={**trainer.learned.state, **new}))

    def decide(steps: Steps) -> Actions:
        trainer.observe(steps)
        return trainer.act()

    def find_player(name: str) -> Decide:
        if name != behavior.name and len(game.specs) > 1:
            return others(name)
        game.specs[name].require_fit(name, trainer.spec, f"the run in {run.name}")
        return decide

    others = run.players(game, seed, deterministic=False)
    change({"progress.exploration": _PRACTICE_EXPLORATION, "progress.age": -(2**23)})
    for _ in islice(play(game, find_player, seed, run.parameters), _STEPS_PER_DECISION * wanted):
        if buffer.completed >= wanted:
            break
    else:
        raise PlaysmithError(f"Behavior {behavior.name!r} made too few decisions in the game.")
    rng, rows = np.random.default_rng(seed), np.arange(len(buffer))
    if not behavior.settings.network_settings.normalize:
        vectors = {n.removeprefix("base.mean."): x for n, x in first.items() if "base.mean." in n}
        blank = {key: Moments.blank(array.shape) for key, array in vectors.items()}
        change(_statistics(update_normalizer(blank, buffer.columns, rows)))
    if hyper.anchor_states:
        chosen = buffer.sample(rng, hyper.anchor_states)
        columns = {name: buffer.columns[name][chosen] for name in trainer.schedule.layouts.stored}
        change(jax.jit(cast(Adapt, behavior.algorithm).anchors)(trainer.learned.state, columns))
    trainer.learn()
    change({name: array for name, array in first.items() if "adam." in name})
    usual = trainer.learned.state["progress.value_mean"]
    change({"progress.age": 0, "progress.usual_value": usual})
    change({"progress.exploration": 0})
    trainer.step, trainer.gradient_steps = counts


def _statistics(normalizer: dict[str, Moments]) -> Arrays:
    named = ((*name.rpartition("."), x) for name, x in normalizer_inputs(normalizer).items())
    return {f"base.{kind}.{key}": array for key, _, kind, array in named}
