"""Reads a block with `trainer_type: auto`, and lays its keys over the settings that are chosen."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from playsmith.config.behaviors import HYPERPARAMETER_KEYS, merge, read_behavior
from playsmith.config.run_settings import AutoSettings
from playsmith.config.validator import Validator
from playsmith.config.yaml_file import KeyPath
from playsmith.errors import PlaysmithError
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import MemorySettings, RewardSignals, TrainerSettings
from playsmith.settings.hyperparameters import OWN_CRITIC_KEYS

CANDIDATES = tuple(name for name, entry in ALGORITHMS.items() if entry.trains)


def read_auto(
    check: Validator, data: dict[str, Any], flags: dict[str, Any], path: KeyPath
) -> AutoSettings:
    """Check the user's keys as those of the first algorithm that can have them all."""
    data = merge(data, flags)
    algorithms = _allowed_algorithms(check, data, path)
    kind, place = algorithms[0], (*path, "hyperparameters")
    hyper = check.block(data.get("hyperparameters"), place)
    hyper = data["hyperparameters"] = {k: value for k, value in hyper.items() if value is not None}
    # Until a batch_size is chosen, none may be too small for a sequence.
    stand_in = {"hyperparameters": {"batch_size": 2**31} | hyper, "trainer_type": kind}
    settings = read_behavior(check, data | stand_in, {}, path)
    given = _as_checked(data, asdict(settings)) | {"trainer_type": "auto"}
    if data.get("self_play") is False:
        given["self_play"] = False
    if listed := data.get("reward_signals"):
        active = settings.reward_signals.active.items()
        given["reward_signals"] = {n: _as_checked(listed[n] or {}, asdict(x)) for n, x in active}
    else:
        given.pop("reward_signals", None)
    if not hyper:
        del given["hyperparameters"]
    _require_room_in_buffer(check, given, (*place, "buffer_size"))
    usual = {"trainer_type": kind, "network_settings": {"normalize": True}}
    return AutoSettings(**vars(with_given(usual, given)), given=given, algorithms=algorithms)


def with_given(
    chosen: Mapping[str, Any], given: Mapping[str, Any], source: str = "auto"
) -> TrainerSettings[Any]:
    """Plain settings: the user's keys, and the `chosen` ones wherever they leave room."""
    data = merge(chosen, given) | {"trainer_type": chosen["trainer_type"]}
    if listed := given.get("reward_signals"):  # only those that are listed count
        data["reward_signals"] = {name: data["reward_signals"][name] for name in listed}
    hyper, own = dict(data.get("hyperparameters", {})), given.get("hyperparameters", {})
    usual = ALGORITHMS[data["trainer_type"]].settings()
    batch, buffer = (hyper.get(key, getattr(usual, key)) for key in ("batch_size", "buffer_size"))
    if "batch_size" not in own:
        most = own["buffer_size"] // 4 if "buffer_size" in own else batch
        batch = hyper["batch_size"] = max(min(batch, most), _sequence_length(data))
    if "buffer_size" not in own and buffer < batch:
        hyper["buffer_size"] = 4 * batch
    check = Validator(lambda path: source, {}, ())
    return read_behavior(check, data | {"hyperparameters": hyper}, {}, ())


def require_plain(blocks: Iterable[TrainerSettings[Any]], command: str, fix: str) -> None:
    """Refuse `auto` in a command that does not train in the game and must use one of `blocks`."""
    if all(isinstance(each, AutoSettings) for each in blocks):
        raise PlaysmithError(
            "trainer_type auto chooses settings for `playsmith train`, and not for `playsmith "
            f"{command}`. {fix}"
        )


def _allowed_algorithms(check: Validator, data: dict[str, Any], path: KeyPath) -> tuple[str, ...]:
    allowed = CANDIDATES
    earlier: dict[KeyPath, list[str]] = {}
    for key, able in _steering_keys(check, data, path):
        if not able:
            raise check.error(
                (*path, *key), f"{key[-1]} is a setting of bundles, and not of training. Delete it."
            )
        if not set(allowed) & set(able):
            apart = [other for other, theirs in earlier.items() if not set(theirs) & set(able)]
            others = " and ".join(str(other[-1]) for other in apart[:1] or earlier)
            raise check.error(
                (*path, *key),
                f"{key[-1]} needs {' or '.join(able)}, but {others} "
                f"{'needs' if apart else 'need'} "
                f"{' or '.join(earlier[apart[0]] if apart else allowed)}, so auto has no algorithm "
                "to choose. Delete one of them.",
            )
        if set(allowed) - set(able):
            allowed, earlier[key] = tuple(each for each in allowed if each in able), able
    if data.get("time_horizon") is not None:  # only a leaning, since files for sac have it too
        return tuple(x for x in allowed if ALGORITHMS[x].experience != "replay") or allowed
    return allowed


def _steering_keys(
    check: Validator, data: dict[str, Any], path: KeyPath
) -> Iterator[tuple[KeyPath, list[str]]]:
    """The given keys that may rule out an algorithm, each with the algorithms that can use it."""
    kinds = {name: ALGORITHMS[name] for name in CANDIDATES}
    for key, value in check.block(data.get("hyperparameters"), (*path, "hyperparameters")).items():
        if value is not None and any(key in keys for keys in HYPERPARAMETER_KEYS.values()):
            able = [name for name in kinds if key in HYPERPARAMETER_KEYS[name]]
            if key in OWN_CRITIC_KEYS and value:
                able = [name for name in able if kinds[name].experience != "group_rollout"]
            yield ("hyperparameters", key), able
    imitating = [name for name, entry in kinds.items() if entry.imitates]
    if data.get("behavioral_cloning") is not None:
        yield ("behavioral_cloning",), imitating
    for name, block in check.block(data.get("reward_signals"), (*path, "reward_signals")).items():
        if name in vars(RewardSignals()) and name != "extrinsic" and block is not False:
            yield ("reward_signals", name), imitating


def _as_checked(raw: Mapping[str, Any], checked: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that `raw` sets, with the values that checking made of them."""
    return {
        key: _as_checked(value, checked[key]) if isinstance(value, Mapping) else checked[key]
        for key, value in raw.items()
        if value is not None and checked.get(key) is not None
    }


def _require_room_in_buffer(check: Validator, given: dict[str, Any], path: KeyPath) -> None:
    hyper = given.get("hyperparameters", {})
    sizes = {"batch_size": hyper.get("batch_size", 1), "sequence_length": _sequence_length(given)}
    for key, size in sizes.items():
        if size > hyper.get("buffer_size", size):
            raise check.error(
                path,
                f"buffer_size ({hyper['buffer_size']}) is less than {key} ({size}), so no batch "
                "can be filled. Raise the one or lower the other.",
            )


def _sequence_length(block: Mapping[str, Any]) -> int:
    memory = block.get("network_settings", {}).get("memory")
    return 1 if memory is None else MemorySettings(**memory).sequence_length
