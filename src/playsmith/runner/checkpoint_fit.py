"""Checks that what a checkpoint holds of a behavior fits that behavior's game and settings."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from playsmith.errors import PlaysmithError
from playsmith.settings.behavior import settings_from_json
from playsmith.settings.hyperparameters import OWN_CRITIC_KEYS
from playsmith.spec import BehaviorSpec

if TYPE_CHECKING:
    from playsmith.runner.behavior import Behavior

# The settings that give saved weights their shape or their meaning.
_NETWORK_KEYS = "hidden_units", "num_layers", "normalize", "memory.memory_size"
CRITIC_KEYS = "trainer_type", *(f"hyperparameters.{x}" for x in (*OWN_CRITIC_KEYS, "scale_rewards"))


def changed_settings(behavior: "Behavior", saved: dict[str, Any], *keys: str) -> list[str]:
    """A sentence for each of these dotted keys whose value differs from the saved one."""
    # Read as settings, so that a key which is newer than the checkpoint has its default.
    now, then = asdict(behavior.settings), asdict(settings_from_json(saved["settings"]))
    return [
        f"{key} was {_look_up(then, key)}, and is now {_look_up(now, key)}"
        for key in keys
        if _look_up(then, key) != _look_up(now, key)
    ]


def require_same_network(
    behavior: "Behavior", saved: dict[str, Any], source: str, critic: bool = True
) -> None:
    """Refuse weights that were saved for another actor or, with `critic`, any other network."""
    spec, state = behavior.trainer.spec, behavior.trainer.learned.state
    spec.require_fit(behavior.name, BehaviorSpec.from_json(saved["spec"]), source)
    used = [*_NETWORK_KEYS]
    used += ["vis_encode_type"] * any(each.rank == 3 for each in spec.observations)
    used += ["goal_conditioning_type"] * any(each.goal for each in spec.observations)
    keys = [f"network_settings.{key}" for key in used]
    changes = changed_settings(behavior, saved, *keys, *CRITIC_KEYS * critic)
    if critic and not changes:  # a reward model's network, say
        changes = [
            f"the weights {name} had the shape {list(old.shape)}, and now have "
            f"{list(state[name].shape)}"
            for name, old in saved["trainer"]["state"].items()
            if name in state and state[name].shape != old.shape
        ][:1]
    if changes:
        listed = "".join(f"\n  {change}" for change in changes)
        raise PlaysmithError(
            f"The settings of behavior {behavior.name!r} do not fit {source}:{listed}\n"
            "Put them back, or start a new run. Nothing was changed."
        )


def require_every_weight(behavior: "Behavior", saved: dict[str, Any], source: str) -> None:
    """Refuse to resume with weights missing, except those of an added reward signal or cloning."""
    settings, learned, then = behavior.settings, behavior.trainer.learned, saved["settings"]
    added = {n for n in settings.reward_signals.active if not then["reward_signals"].get(n)}
    if not then["behavioral_cloning"]:
        added.add("cloning_adam")
    missing = [
        name
        for name in learned.state
        if name not in saved["trainer"]["state"] and added.isdisjoint(name.split("."))
    ]
    if settings.network_settings.normalize:
        kept = saved["trainer"]["normalizer"]
        missing += [f"normalizer.{key}" for key in learned.normalizer if key not in kept]
    if missing:
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        raise PlaysmithError(
            f"Behavior {behavior.name!r} needs the weights {missing[0]}{more}, which {source} "
            "lacks. Put back the settings that it was trained with, or start a new run from it "
            "with --initialize-from. Nothing was changed."
        )


def _look_up(settings: Any, key: str) -> Any:
    for part in key.split("."):
        settings = settings.get(part) if settings else None
    return settings
