"""Starts a behavior from a run that had fewer observations, actions or units."""

from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.export.carried_weights import CarriedWeights, Shipped
from playsmith.networks.additions import Additions
from playsmith.runner.behavior import Behavior
from playsmith.runtime.upgrades import with_arrays
from playsmith.settings.behavior import settings_from_json
from playsmith.spec import BehaviorSpec


def grow_from(behavior: Behavior, saved: dict[str, Any], source: str) -> list[str]:
    """Take over what a checkpoint holds of a behavior, and say what has been added since."""
    trainer, spec = behavior.trainer, BehaviorSpec.from_json(saved["spec"])
    old = Shipped(spec, settings_from_json(saved["settings"]), saved["trainer"])
    new = Shipped(trainer.spec, behavior.settings, trainer.save_learned())
    additions = Additions(old.spec, new.spec)
    additions.require_no_loss(source)
    weights = CarriedWeights(old, new, additions, trained=False)
    if not weights.keeps_policy:
        raise PlaysmithError(
            f"The network of behavior {behavior.name!r} has no room for that of {source}. Give it "
            "the settings that it was trained with, but for more hidden_units or memory_size."
        )
    carried = weights(old.arrays, new.learned["state"])
    learned = with_arrays(new.learned, {name: np.asarray(x) for name, x in carried.items()})
    if old.settings.trainer_type == new.settings.trainer_type:  # the critic's scale
        learned["returns"] = old.learned["returns"]
    trainer.load_learned(learned)
    return additions.describe()
