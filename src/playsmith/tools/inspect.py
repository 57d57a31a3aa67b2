"""Describes a recording, a model, a bundle, a run or a player's saves."""

from pathlib import Path
from typing import Any

import numpy as np

from playsmith.demos.transitions import episode_rows, read_any_recording
from playsmith.errors import PlaysmithError
from playsmith.evaluation.player_save import PlayerSave, saves_at, stored_rows
from playsmith.experience.rollout import Rollout
from playsmith.results.folder import RunFolder
from playsmith.runtime.bundle import Bundle, is_bundle
from playsmith.runtime.policy import OnnxPolicy
from playsmith.runtime.save_format import read_save
from playsmith.spec import BehaviorSpec

_UNITS = {"low": "continuous_low", "high": "continuous_high", "starts": "discrete_starts"}


def describe(path: Path, save: Path | None = None) -> dict[str, Any]:
    """The facts about a file or folder, ready for JSON. With a `save`, that is its bundle."""
    if is_bundle(path) or save:
        bundle = Bundle(path)
        return _bundle(bundle) | ({"save": PlayerSave(bundle, save).facts} if save else {})
    if saves := saves_at(path):
        if path.is_file():
            return {"kind": "save", **_save(path)}
        return {"kind": "saves", "saves": {each.name: _save_or_damage(each) for each in saves}}
    if path.is_dir():
        return _run(RunFolder.find(path, ", a bundle, or a .demo or .onnx file"))
    if not path.exists():
        raise PlaysmithError(f"There is no {path}. Give a .demo or .onnx file, a bundle or a run.")
    if path.suffix.lower() == ".pt":
        raise PlaysmithError(
            f"{path} is a pickle, which can run any code, so Playsmith does not open it. "
            "Give the .onnx file that was written with it."
        )
    return _model(path) if path.suffix.lower() == ".onnx" else _recording(path)


def _spec(spec: BehaviorSpec) -> dict[str, Any]:
    return {
        "observations": spec.to_json()["observations"],
        "continuous_size": spec.actions.continuous,
        "discrete_branches": list(spec.actions.branches),
        **{_UNITS[key]: list(values) for key, values in spec.actions.units.items()},
    }


def _bundle(bundle: Bundle) -> dict[str, Any]:
    return {
        "kind": "bundle",
        "behavior": bundle.behavior,
        **_spec(bundle.spec),
        "trainer_type": bundle.settings.trainer_type,
        "step": bundle.learned["step"],
        "id": bundle.id,
        "upgrades": {each.id: each.note for each in bundle.upgrades} or None,
    }


def _save(path: Path) -> dict[str, Any]:
    """What a save says without its bundle."""
    save = read_save(path)
    if "schedule" not in save:
        raise PlaysmithError(f"{path} holds a bundle's own weights. Give the bundle's folder.")
    rewards = save["recent_rewards"]
    return {
        "bundle": save.get("bundle"),
        "step": save["step"],
        "episodes": save["episodes_ended"],
        "mean_reward": float(rewards.mean()) if len(rewards) else None,
        "experience_rows": len(stored_rows(save).get("step", ())),
    }


def _save_or_damage(path: Path) -> dict[str, Any]:
    try:
        return _save(path)
    except PlaysmithError as error:
        return {"problem": str(error)}


def _recording(path: Path) -> dict[str, Any]:
    recording = read_any_recording(path)
    reward_sum = float(recording.columns["reward"].sum(dtype=np.float64))
    about = {"behavior": recording.behavior, **_spec(recording.spec)}
    if recording.flat_actions:  # Godot's files hold no name, no kinds of action and no rewards
        about = {"observations": about["observations"], "action_values": about["continuous_size"]}
        reward_sum = np.nan
    return {
        "kind": "recording",
        **about,
        "records": len(recording.columns["done"]),
        "transitions": int(Rollout(episode_rows(recording)).has_next.sum()),
        "episodes": int(recording.columns["done"].sum()),
        "reward_sum": reward_sum if np.isfinite(reward_sum) else None,
    }


def _model(path: Path) -> dict[str, Any]:
    policy = OnnxPolicy(path, deterministic=False, rng=np.random.default_rng(0))
    return {
        "kind": "model",
        "behavior": policy.behavior,
        "exported_by": "Playsmith" if policy.behavior else "ML-Agents",
        "version": policy.signature.version,
        **_spec(policy.spec),
        "memory_size": policy.signature.memory_size,
    }


def _run(folder: RunFolder) -> dict[str, Any]:
    if not folder.has_checkpoint:
        models = {path.stem: _model(path) for path in sorted(folder.path.glob("*.onnx"))}
        return {"kind": "run", "behaviors": models}
    behaviors = {}
    for name, saved in folder.read_checkpoint()["behaviors"].items():
        rewards = saved["trainer"]["recent_rewards"]
        behaviors[name] = {
            **_spec(BehaviorSpec.from_json(saved["spec"])),
            "trainer_type": saved["settings"]["trainer_type"],
            "step": saved["trainer"]["step"],
            "max_steps": saved["settings"]["max_steps"],
            "mean_reward": float(rewards.mean()) if len(rewards) else None,
        }
    return {"kind": "run", "behaviors": behaviors}
