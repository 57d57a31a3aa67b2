"""Decides what a newer bundle keeps of the weights in a player's save, and does the maths.

Each network is carried in one of two ways, or else stays as shipped.

- *Added*: what the player changed, the saved weights less the old shipped ones, is added to the
  new shipped ones. That is sound only if those were trained on from the old, so that their units
  still mean the same.
- *Whole*: the player's network takes the place of the shipped one. A critic can always be carried
  so, but a policy only into a bundle that ships no training, since it would undo the patch.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np

from playsmith.experience.normalizer import VARIANCE_FLOOR
from playsmith.networks.additions import Additions
from playsmith.networks.growth import Growth, Placement, take
from playsmith.networks.rescaling import Rescaling, Scaling
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec

RELEARNING_UPDATES = 5000  # a few seconds of work
_MOST_SEEN = 10_000  # rows behind a lengthened sensor's statistics, so that added values catch up
_PARTS = "seen", "mean", "variance"
Named = Mapping[str, Any]


class Shipped(NamedTuple):
    """What a bundle ships."""

    spec: BehaviorSpec
    settings: TrainerSettings[Any]
    learned: Mapping[str, Any]

    @property
    def arrays(self) -> Arrays:
        """Its state, control state and normaliser as float32, by their names in a save."""
        parts = {part: self.learned.get(part, {}) for part in ("state", "control")}
        parts |= {f"normalizer/{key}": each for key, each in self.learned["normalizer"].items()}
        return {f"{part}/{n}": _floats(x) for part, each in parts.items() for n, x in each.items()}

    @property
    def moments(self) -> Mapping[str, Named]:
        """The running statistics by which its networks normalise each sensor."""
        return self.learned["normalizer"] if self.settings.network_settings.normalize else {}

    def scalings(self, arrays: Named) -> dict[str, Scaling]:
        """The same, as they stand in these arrays of a save."""
        return {
            key: Scaling.of(*(arrays[f"normalizer/{key}/{part}"] for part in _PARTS[1:]))
            for key in self.moments
        }

    def squashes_as(self, other: "Shipped") -> bool:
        """Whether both actors bring their continuous actions into range in the same way."""
        squash = [any("head.spread" in name for name in x.learned["state"]) for x in (self, other)]
        return squash[0] == squash[1] or not self.spec.actions.continuous


class _Network(NamedTuple):
    placements: dict[str, Placement]
    way: Literal["added", "whole"]


class CarriedWeights:
    """A function from the arrays of an older bundle's save to those of the newer one's."""

    judges_added_choices = False

    def __init__(self, old: Shipped, new: Shipped, additions: Additions, trained: bool) -> None:
        """`trained` says whether the new bundle's weights come from a run."""
        self._old, self._new, self._additions = old, new, additions
        self._growth = Growth(additions, old.learned["state"], new.learned["state"])
        policy, critic = _policy_and_critic(new.learned["state"])
        # Statistics that begin now would shift under the old weights as they fill.
        alike = old.squashes_as(new) and bool(old.moments or not new.moments)
        self.fits = alike and bool(self._growth.placements(*policy))
        """Whether the new policy's network has room for the old one."""
        self._policy = self._network(policy, adds=trained) if self.fits else None
        if trained and self._policy and self._policy.way == "whole":
            self._policy = None
        self.keeps_policy = bool(self._policy)
        self.updates = 0 if self._policy else RELEARNING_UPDATES
        self._networks = [self._policy] if self._policy else []
        # A rollout's critic gives the worth of one policy's play, and is no use without that.
        off_policy = new.settings.algorithm.experience == "replay"
        found = self._network(critic, adds=trained and self.keeps_policy)
        if found and (self.keeps_policy or off_policy):
            self._networks.append(found)
        # A whole critic is of use only with the running means that its values count from.
        whole = any(each is found and each.way == "whole" for each in self._networks)
        shapes = {name: x.shape for name, x in old.learned["state"].items() if whole}
        self._running = [
            name
            for name, x in new.learned["state"].items()
            if name.startswith("running.") and shapes.get(name) == x.shape
        ]

    def __call__(self, saved: Named, state: Named) -> dict[str, Any]:
        """`saved` and the result have the names of a save. `state` is the new shipped one."""
        normalizer = self._normalizer(saved)
        carried = {name: saved[f"state/{name}"] for name in self._running}
        after = self._new.scalings(self._new.arrays | normalizer)
        rescaling = Rescaling(self._additions, self._old.scalings(saved), after)
        for placements, way in self._networks:
            own = {each.old_name: saved[f"state/{each.old_name}"] for each in placements.values()}
            if way == "whole":
                own |= self._growth.rescaled(own, placements, rescaling.layer)
            for name, each in placements.items():
                if way == "whole":
                    carried[name] = each.replace(own[each.old_name], state[name])
                else:
                    change = own[each.old_name] - self._old.learned["state"][each.old_name]
                    carried[name] = state[name] + each.spread(change)
        return with_targets(carried, state) | normalizer

    def _network(self, prefixes: tuple[str, ...], adds: bool) -> _Network | None:
        """None if it does not fit. With `adds` it is added, if it can be."""
        if not (placements := self._growth.placements(*prefixes)):
            return None
        adds &= bool(self._old.moments) == bool(self._new.moments)
        adds &= self._growth.related(placements)
        return _Network(placements, "added" if adds else "whole")

    def _normalizer(self, saved: Named) -> dict[str, Any]:
        """The statistics that go with the carried policy. They move as its weights do."""
        old = self._old.moments
        carried: dict[str, Any] = {}
        for key, now in self._new.moments.items():
            if not self._policy or (was := self._additions.sensors.get(key, "")) not in old:
                continue
            sources, whole = self._additions.values(key), self._policy.way == "whole"
            kept, then = sources >= 0, old[was]
            seen, mean, variance = (saved[f"normalizer/{was}/{part}"] for part in _PARTS)
            if whole:
                seen = seen if kept.all() else jnp.minimum(seen, _MOST_SEEN)
                mean, variance = take(mean, sources), take(variance, sources) + _floats(~kept)
            else:
                seen = jnp.maximum(seen - float(then["seen"]), 0.0) + float(now["seen"])
                mean = _floats(now["mean"]) + take(mean - _floats(then["mean"]), sources)
                # A rise is added and a fall scales, so that neither can swamp the shipped variance.
                rise = variance - _floats(then["variance"])
                fall = jnp.minimum(rise, 0.0) / _floats(then["variance"] + VARIANCE_FLOOR)
                variance = _floats(now["variance"]) * (1 + take(fall, sources))
                variance += take(jnp.maximum(rise, 0.0), sources)
            values = seen, mean, variance
            carried |= {f"normalizer/{key}/{n}": x for n, x in zip(_PARTS, values, strict=True)}
        return carried


def with_targets(carried: Named, state: Named) -> dict[str, Any]:
    """State arrays by their names in a save, with each target network a copy of what it follows."""
    targets = {re.sub(r"^model(\.critic)?", "target", name): x for name, x in carried.items()}
    return {f"state/{name}": x for name, x in {**carried, **targets}.items() if name in state}


def _policy_and_critic(state: Named) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """How the names of each one's weights begin. Without an actor, the whole model decides."""
    parts = {".".join(name.split(".")[:2]) for name in state if name.startswith("model.")}
    if "model.actor" not in parts:
        return ("model.",), ()
    return ("model.actor.",), tuple(parts - {"model.actor"})


def _floats(values: Array) -> Array:
    return np.asarray(values, np.float32)
