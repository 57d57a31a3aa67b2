"""Reads one behavior's block, with the defaults that depend on other keys."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, Literal

from playsmith.config.validator import Validator
from playsmith.config.yaml_file import KeyPath
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import (
    NetworkSettings,
    RewardSignals,
    SelfPlaySettings,
    TrainerSettings,
)
from playsmith.settings.hyperparameters import OWN_CRITIC_KEYS

_TRAINER_TYPE: Any = Literal[(*ALGORITHMS, "auto")]
# A behavior inherits the schedules that these had in `default_settings`, set there or not.
_SCHEDULES = ("beta_schedule", "epsilon_schedule")
HYPERPARAMETER_KEYS = {
    kind: {field.name for field in fields(e.settings)} for kind, e in ALGORITHMS.items()
}


def trainer_type(block: Mapping[str, Any]) -> str:
    """The one that a block names, unchecked."""
    return str(block.get("trainer_type") or "ppo").strip().lower()


def inherit(base: dict[str, Any], defaults: TrainerSettings[Any], own: dict[str, Any]) -> Any:
    """Merges a behavior's `own` block over `base`, the block that `defaults` was read from."""
    hyper = dict(base.get("hyperparameters") or {})
    inherited = trainer_type(base)
    kind = trainer_type(own) if own.get("trainer_type") else inherited
    if "auto" not in (kind, inherited):
        hyper |= {key: vars(defaults.hyperparameters).get(key) for key in _SCHEDULES}
    keys = hyper if kind == "auto" else HYPERPARAMETER_KEYS.get(kind, ())
    usable = {key: value for key, value in hyper.items() if key in keys}
    signals = base.get("reward_signals")
    if not signals and (kind != "auto" or own.get("reward_signals")):  # or else auto chooses them
        signals = {"extrinsic": {}}
    return merge(base | {"hyperparameters": usable, "reward_signals": signals}, own)


def read_behavior(
    check: Validator, data: dict[str, Any], flags: dict[str, Any], path: KeyPath
) -> TrainerSettings[Any]:
    """The checked settings of one behavior, with `flags` laid over its block."""
    data = merge(data, flags)
    if data.pop("framework", None) is not None:
        check.warn((*path, "framework"), "framework has no effect, and can be deleted.")
    kind = check.value(_TRAINER_TYPE, data.get("trainer_type") or "ppo", (*path, "trainer_type"))
    ready = {
        "trainer_type": kind,
        "hyperparameters": _hyperparameters(check, kind, data, (*path, "hyperparameters")),
        "reward_signals": _reward_signals(check, data, (*path, "reward_signals")),
    }
    if data.get("self_play") is False:
        del data["self_play"]
    if data.get("self_play") is not None:
        ready["self_play"] = _self_play(check, data["self_play"], (*path, "self_play"))
    settings: TrainerSettings[Any] = check.build(TrainerSettings, data, path, **ready)
    _require_consistent(check, settings, path)
    _warn_of_unused(check, settings, path)
    if settings.even_checkpoints and settings.keep_checkpoints > 0:
        interval = max(1, settings.max_steps // settings.keep_checkpoints)
        return replace(settings, checkpoint_interval=interval)
    return settings


def merge(base: Any, over: Any) -> Any:
    """`over` laid over `base`, block by block."""
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: merge(base.get(key), value) for key, value in over.items()}}


def _hyperparameters(check: Validator, kind: str, data: dict[str, Any], path: KeyPath) -> Any:
    given = check.block(data.get("hyperparameters"), path)
    for key in given.keys() - HYPERPARAMETER_KEYS[kind]:
        if owners := [other for other, keys in HYPERPARAMETER_KEYS.items() if key in keys]:
            listed = " and ".join(filter(None, (", ".join(owners[:-1]), owners[-1])))
            raise check.error(
                (*path, key),
                f"{key} is a setting of {listed}, and trainer_type is {kind}. "
                "Delete it, or change trainer_type.",
            )
    hyper: Any = check.build(ALGORITHMS[kind].settings, given, path)
    unset = (each for each in fields(hyper) if given.get(each.name) is None)
    follows = {each.name: each.metadata.get("follows") for each in unset}
    return replace(hyper, **{key: getattr(hyper, other) for key, other in follows.items() if other})


def _reward_signals(check: Validator, data: dict[str, Any], path: KeyPath) -> RewardSignals:
    """Reads the signals that are listed. `false` takes an inherited one away."""
    listed = check.block(data.get("reward_signals"), path) or {"extrinsic": {}}
    blocks = {}
    for name, block in listed.items():
        if block is not False and (block is not None or name != "gail"):
            own = blocks[name] = check.block(block, (*path, name))
            if own.get("encoding_size") and own.get("network_settings") is None:
                units = check.value(int, own["encoding_size"], (*path, name, "encoding_size"), ge=1)
                own["network_settings"] = {"hidden_units": units}
    if not blocks:
        raise check.error(path, "no reward signal is left. List at least one, such as extrinsic.")
    return check.build(RewardSignals, blocks, path)


def _self_play(check: Validator, data: Any, path: KeyPath) -> SelfPlaySettings:
    given = check.block(data, path)
    if given.pop(old := "play_against_current_self_ratio", None) is not None:
        check.warn((*path, old), f"{old} is ignored. It is now play_against_latest_model_ratio.")
    settings = check.build(SelfPlaySettings, given, path)
    if given.get("team_change") is None:
        return replace(settings, team_change=5 * settings.save_steps)
    return settings


def _warn_of_unused(check: Validator, settings: TrainerSettings[Any], path: KeyPath) -> None:
    """Warns of keys that nothing uses, unless at their default: a saved config lists them all."""

    def warn(place: KeyPath, block: Any, usual: Any, keys: Iterable[str], reason: str) -> None:
        for key in keys:
            if getattr(block, key) != getattr(usual, key):
                check.warn((*path, *place, key), f"{key} has no effect here: {reason}.")

    for name, signal in settings.reward_signals.active.items():
        keys, reason = ["memory", "deterministic"], "a reward model neither remembers nor acts"
        if name == "extrinsic":
            keys += ["hidden_units", "num_layers", "normalize"]
            reason = "the game's own reward has no model. Use the behavior's network_settings"
        place = "reward_signals", name, "network_settings"
        warn(place, signal.network_settings, NetworkSettings(), keys, reason)
    if not settings.algorithm.trains:
        hyper, reason = settings.hyperparameters, f"{settings.trainer_type} does not use it"
        warn(("hyperparameters",), hyper, type(hyper)(), ["burn_in", "save_replay_buffer"], reason)


def _require_consistent(check: Validator, settings: TrainerSettings[Any], path: KeyPath) -> None:
    """Refuses keys that are valid alone but do not work together."""
    length, hyper = settings.network_settings.sequence_length, settings.hyperparameters
    if length > hyper.batch_size:
        raise check.error(
            (*path, "network_settings", "memory", "sequence_length"),
            f"sequence_length ({length}) is more than batch_size ({hyper.batch_size}), so no "
            "sequence fits in a batch. Lower the one or raise the other.",
        )
    users = {
        ("behavioral_cloning",): settings.behavioral_cloning,
        ("reward_signals", "gail"): settings.reward_signals.gail,
    }
    for place, block in users.items():
        if block and not block.demo_path:
            raise check.error(
                (*path, *place), f"{place[-1]} needs a demo_path: a .demo file, a folder or a list."
            )
    extras = [*settings.reward_signals.learned]
    extras += ["behavioral_cloning"] if settings.behavioral_cloning else []
    if extras and not settings.algorithm.imitates:
        able = " or ".join(name for name, entry in ALGORITHMS.items() if entry.imitates)
        raise check.error(
            (*path, "trainer_type"),
            f"{extras[0]} does not work with trainer_type {settings.trainer_type}. "
            f"Delete it, or use {able}.",
        )
    for key in OWN_CRITIC_KEYS:
        if settings.algorithm.experience == "group_rollout" and getattr(hyper, key):
            raise check.error(
                (*path, "hyperparameters", key),
                f"{key} does not work with {settings.trainer_type}, whose critic sees the "
                "whole group. Delete it.",
            )
    if settings.reward_signals.learned and getattr(hyper, "n_step", 1) > 1:
        raise check.error(
            (*path, "hyperparameters", "n_step"),
            f"n_step is {hyper.n_step}, but {extras[0]} pays for one step at a time. Set n_step "
            "to 1, or delete the reward signal.",
        )
