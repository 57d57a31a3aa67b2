"""Starts a behavior from the weights of another run, Playsmith's or ML-Agents'."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.config.run_settings import CheckpointSettings
from playsmith.errors import PlaysmithError
from playsmith.evaluation.saved_specs import find_start
from playsmith.experience.normalizer import VARIANCE_FLOOR, Moments
from playsmith.export.policy_weights import ActorWeights, read_actor
from playsmith.results.folder import RunFolder
from playsmith.results.run_logs import read_status
from playsmith.runner.behavior import Behavior
from playsmith.runner.checkpoint_fit import CRITIC_KEYS, changed_settings, require_same_network
from playsmith.runner.growing import grow_from
from playsmith.runtime.policy import OnnxPolicy
from playsmith.spec import Arrays

_log = logging.getLogger(__name__)
_ACTOR = "model.actor."
_ASSUMED_STEPS = 100_000  # behind a normaliser whose run does not say


def initialize(behavior: Behavior, flags: CheckpointSettings, game: Collection[str] = ()) -> None:
    """Load the weights that `init_path` or `initialize_from` names, if any. Steps start at 0.

    `game` has the names of all the game's behaviors.
    """
    name, init_path = behavior.name, behavior.settings.init_path
    source = find_start(name, init_path, flags)
    if source is None:
        return
    run = RunFolder(source)
    if not init_path and lacks_behavior(run, name, game):
        _log.warning(
            f"The run in {source} has no behavior {name!r}, so that one starts with fresh weights. "
            "To start it from another's, set its init_path to that one's .onnx file."
        )
        return
    if flags.grow and not run.has_checkpoint:
        raise PlaysmithError(
            f"--grow needs the checkpoint of a Playsmith run, and {source} has none. Train "
            "briefly from it with the game and settings that it fits, and grow that run."
        )
    if flags.grow:
        for change in grow_from(behavior, saved_behavior(run, name), f"the run in {source}"):
            _log.info(f"In behavior {name!r}, {change}.")
    elif run.has_checkpoint:
        take_from_run(behavior, run)
    else:
        take_from_model(behavior, _find_model(source, name))
    _log.info(f"{name} starts from the weights in {source}.")


def take_from_run(behavior: Behavior, run: RunFolder, *, go_on: bool = False) -> None:
    """Load a run's actor, and its other weights if they fit. `go_on` adds optimiser and step."""
    trainer, saved = behavior.trainer, saved_behavior(run, behavior.name)
    source = f"the run in {run.path}"
    require_same_network(behavior, saved, source, critic=False)
    own, theirs = trainer.learned.state, saved["trainer"]["state"]
    alike = not changed_settings(behavior, saved, *CRITIC_KEYS)
    if not alike:
        _require_same_actor(behavior, theirs, source)
    state = {
        name: array
        for name, array in theirs.items()
        if name in own
        and own[name].shape == array.shape
        and (name.startswith(_ACTOR) or (alike and (go_on or "adam." not in name)))
    }
    counts = {} if go_on and alike else {"step": 0, "gradient_steps": 0}
    trainer.load_learned(
        saved["trainer"] | counts | {"state": state} | ({} if alike else {"returns": {}})
    )


def saved_behavior(run: RunFolder, name: str) -> dict[str, Any]:
    trained: dict[str, dict[str, Any]] = run.read_checkpoint()["behaviors"]
    if len(trained) > 1 and name not in trained:
        raise PlaysmithError(
            f"The run in {run.path} has no behavior {name!r}, only "
            f"{', '.join(map(repr, trained))}. Give each behavior an init_path of its own."
        )
    return trained.get(name) or next(iter(trained.values()))


def lacks_behavior(run: RunFolder, name: str, game: Collection[str]) -> bool:
    """Whether a run has nothing for this behavior. Its only one serves, if no other claims it."""
    if run.has_checkpoint:
        trained = run.read_checkpoint()["behaviors"].keys()
        return name not in trained and (len(trained) > 1 or any(each in game for each in trained))
    model = run.find_model(name)
    if model.is_file():
        return any(model == run.model(other) for other in game if other != name)
    return any(run.path.glob("*.onnx"))


def _find_model(source: Path, behavior: str) -> Path:
    """Find the .onnx policy. A .pt file is a pickle, which can run any code, so it is not read."""
    model = source.with_suffix(".onnx")
    if source.is_dir():
        model = RunFolder(source).find_model(behavior)
    elif source.name == "checkpoint.pt":
        model = RunFolder(source.parent.parent).find_model(source.parent.name)
    if not model.is_file():
        why = "Playsmith reads the .onnx file that belongs to a .pt file. "
        raise PlaysmithError(
            f"Cannot start behavior {behavior!r} from {source}: there is no {model}. "
            f"{why * (source.suffix == '.pt')}Give a run folder or an .onnx policy."
        )
    return model


def take_from_model(behavior: Behavior, path: Path) -> None:
    """Load the actor and the normaliser of an .onnx policy."""
    trainer = behavior.trainer
    policy = OnnxPolicy(path, deterministic=False, rng=np.random.default_rng(0))
    policy.require_fit(behavior.name, trainer.spec)
    weights = read_actor(path, trainer.spec)
    _require_same_actor(behavior, weights.state, str(path))
    normalizer = dict(trainer.learned.normalizer)
    normalizes = behavior.settings.network_settings.normalize and bool(normalizer)
    if normalizes != bool(weights.mean.size):
        raise PlaysmithError(
            f"{path} was trained with normalize: {str(bool(weights.mean.size)).lower()}. "
            f"Set the same under the network_settings of behavior {behavior.name!r}."
        )
    if weights.mean.size:
        normalizer = _moments_by_sensor(weights, normalizer, _steps_trained(path))
    state = {**trainer.learned.state, **weights.state}
    trainer.adopt(trainer.learned._replace(state=state, normalizer=normalizer))


def _moments_by_sensor(
    weights: ActorWeights, blank: dict[str, Moments], seen: int
) -> dict[str, Moments]:
    ends = np.cumsum([len(each.mean) for each in blank.values()])[:-1]
    variance = np.maximum(0, weights.scale**-2 - VARIANCE_FLOOR)
    parts = zip(blank, np.split(weights.mean, ends), np.split(variance, ends), strict=True)
    return {key: Moments(seen, mean, spread) for key, mean, spread in parts}


def _steps_trained(model: Path) -> int:
    """How long a model was trained, so that its normaliser goes on moving just as slowly."""
    if (step := model.stem.rpartition("-")[2]).isdecimal():
        return max(1, int(step))
    with suppress(ValueError, LookupError, TypeError):
        status = read_status(RunFolder(model.parent))
        return max(1, int(status[model.stem]["final_checkpoint"]["steps"]))
    return _ASSUMED_STEPS


def _require_same_actor(behavior: Behavior, theirs: Arrays, source: str) -> None:
    def actor(state: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
        prefix = _ACTOR if any(name.startswith(_ACTOR) for name in state) else "model."
        return {name: x.shape for name, x in state.items() if name.startswith(prefix)}

    ours, found = actor(behavior.trainer.learned.state), actor(theirs)
    if ours != found:
        raise PlaysmithError(
            f"The network of behavior {behavior.name!r} does not fit {source}.\n"
            f"  That has       {_describe_actor(found)}\n"
            f"  The config has {_describe_actor(ours)}\n"
            "Give the behavior the settings that it was trained with."
        )


def _describe_actor(shapes: Mapping[str, tuple[int, ...]]) -> str:
    def matching(ending: str, within: str = "") -> list[tuple[int, ...]]:
        return [s for name, s in shapes.items() if name.endswith(ending) and within in name]

    layers, memory = matching(".bias", "body.layers."), matching("lstm.from_output")
    kind = "sac" if matching(".spread") else "ppo" if matching("", _ACTOR) else "dqn"
    return (
        f"num_layers {len(layers)}, hidden_units {layers[0][0] if layers else 0}, "
        f"{f'memory_size {2 * memory[0][0]}' if memory else 'no memory'}, an actor as for {kind}"
    )
