"""Converts the config files of ML-Agents 0.17 and older, keeping their line numbers."""

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from playsmith.config.run_settings import RunSettings
from playsmith.config.yaml_file import Document, KeyPath
from playsmith.errors import PlaysmithError
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import MemorySettings, NetworkSettings

_log = logging.getLogger(__name__)


def _keys(*classes: Any) -> set[str]:
    return {field.name for cls in classes for field in fields(cls)}


_SECTIONS = _keys(RunSettings) | {"curriculum", "parameter_randomization"}
_ANY_HYPERPARAMETER = _keys(*(entry.settings for entry in ALGORITHMS.values()))
_SIGNAL_KEYS = {
    "gamma": ("extrinsic", "gamma"),
    "curiosity_strength": ("curiosity", "strength"),
    "curiosity_enc_size": ("curiosity", "encoding_size"),
}
_DROPPED = {"summary_path", "model_path", "output_path", "use_recurrent", "use_curiosity"}


def convert_legacy(document: Document) -> Document:
    """Rewrites a document of an old layout in the current one. Any other is returned as it is."""
    data = document.data
    if not isinstance(data, Mapping):
        return document
    converter = _Converter(document)
    blocks = [block for block in data.values() if isinstance(block, Mapping)]
    if data.keys() & _SECTIONS:
        converter.sections(data)
    elif any("thresholds" in block for block in blocks):
        converter.curricula(data, ())
    elif any(block.keys() & {"trainer", *_ANY_HYPERPARAMETER} for block in blocks):
        converter.behaviors(data, ())
    if not converter.changed:
        return document
    _log.info(
        f"{document.name} has the layout of ML-Agents 0.17 or older, and was converted. "
        "`playsmith check --json` shows the result, and a run saves it as configuration.yaml."
    )
    return Document(document.name, converter.data, converter.lines)


class _Converter:
    """Builds the new document's data and line numbers from the blocks of an old one."""

    def __init__(self, document: Document) -> None:
        self.data: dict[str, Any] = {}
        self.lines: dict[KeyPath, int] = {}
        self.changed = False
        self._old = document

    def sections(self, data: Mapping[str, Any]) -> None:
        # Curricula and samplers are added to `environment_parameters`, so that is copied first.
        for key, block in sorted(data.items(), key=lambda x: x[0] != "environment_parameters"):
            if key == "curriculum":
                self.curricula(self._block(block, (key,)), (key,))
            elif key == "parameter_randomization":
                self._samplers(self._block(block, (key,)), (key,))
            elif key == "behaviors" and _is_flat(block):
                self.behaviors(block, (key,))
            else:
                self._put((key,), block, (key,))

    def behaviors(self, data: Mapping[str, Any], at: KeyPath) -> None:
        """Converts flat behaviors, in which a key replaces the whole of that key in `default`."""
        self.changed = True
        shared = self._block(data.get("default"), (*at, "default"))
        for name, block in data.items():
            own = self._block(block, (*at, name))
            origins = {key: (*at, name if key in own else "default", key) for key in shared | own}
            to = ("default_settings",) if name == "default" else ("behaviors", name)
            self._behavior(shared | own, origins, to)
        inherited = self.data.get("default_settings", {})
        for block in self.data.get("behaviors", {}).values():
            signals = block["reward_signals"]
            signals |= dict.fromkeys(inherited.get("reward_signals", {}).keys() - signals, False)

    def curricula(self, data: Mapping[str, Any], at: KeyPath) -> None:
        self.changed = True
        for behavior, given in data.items():
            block = self._block(given, (*at, behavior))
            thresholds, parameters = block.pop("thresholds", None), block.pop("parameters", None)
            for name, values in self._block(parameters, (*at, behavior, "parameters")).items():
                origin = (*at, behavior, "parameters", name)
                lists = isinstance(thresholds, list) and isinstance(values, list)
                if not (lists and len(values) == len(thresholds) + 1):
                    raise PlaysmithError(
                        f"{self._old.where(origin)}: {name} must list one value more than there "
                        "are thresholds."
                    )
                ends = [block | {"behavior": behavior, "threshold": each} for each in thresholds]
                lessons = [
                    {"value": value, "completion_criteria": criteria}
                    for value, criteria in zip(values, [*ends, None], strict=True)
                ]
                self._put(("environment_parameters", name), {"curriculum": lessons}, origin)

    def _samplers(self, data: Mapping[str, Any], at: KeyPath) -> None:
        self.changed = True
        for name, given in data.items():
            if name != "resampling-interval":
                block = self._block(given, (*at, name))
                kind = str(block.pop("sampler-type", None)).replace("_", "")
                sampler = {"sampler_type": kind, "sampler_parameters": block}
                self._put(("environment_parameters", name), sampler, (*at, name))

    def _behavior(self, flat: dict[str, Any], origins: Mapping[str, KeyPath], to: KeyPath) -> None:
        usable = _keys(ALGORITHMS.get(str(flat.get("trainer")), ALGORITHMS["ppo"]).settings)
        signals = self._block(flat.get("reward_signals"), origins.get("reward_signals", ()))
        recurrent = flat.get("use_recurrent")
        self._put((*to, "network_settings", "memory"), {} if recurrent else None, to)
        self._put(
            (*to, "reward_signals"),
            signals or {"extrinsic": {}} | ({"curiosity": {}} if flat.get("use_curiosity") else {}),
            origins.get("reward_signals", to),
        )
        for key, value in flat.items():
            place: KeyPath | None = (key,)
            if key in _DROPPED or key == "reward_signals":
                place = None
            elif key in _SIGNAL_KEYS:
                wanted = not signals and (key == "gamma" or flat.get("use_curiosity"))
                place = ("reward_signals", *_SIGNAL_KEYS[key]) if wanted else None
            elif key in _ANY_HYPERPARAMETER:
                place = ("hyperparameters", key) if key in usable else None
            elif key in _keys(MemorySettings):
                place = ("network_settings", "memory", key) if recurrent else None
            elif key in _keys(NetworkSettings):
                place = ("network_settings", key)
            elif key == "trainer":
                place = ("trainer_type",)
            if place:
                self._put((*to, *place), value, origins[key])

    def _put(self, path: KeyPath, value: Any, origin: KeyPath) -> None:
        """Sets a key of the new data, with the line numbers of the old key `origin`."""
        node: Any = self.data
        for key in path[:-1]:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node[path[-1]] = dict(value) if isinstance(value, Mapping) else value
        for old, line in self._old.lines.items():
            if old[: len(origin)] == origin:
                self.lines[(*path, *old[len(origin) :])] = line

    def _block(self, data: Any, at: KeyPath) -> dict[str, Any]:
        if not (data is None or isinstance(data, Mapping)):
            raise PlaysmithError(f"{self._old.where(at)}: {at[-1]} must hold `key: value` lines.")
        return dict(data or {})


def _is_flat(behaviors: Any) -> bool:
    """Whether behaviors have the old form, with all their keys at one level."""
    blocks = behaviors.values() if isinstance(behaviors, Mapping) else ()
    return any(
        isinstance(block, Mapping) and "trainer" in block and "hyperparameters" not in block
        for block in blocks
    )
