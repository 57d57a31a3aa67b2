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
from playsmith.networks.encoders import NORMALIZED_LIMIT
from playsmith.networks.growth import Growth, Placement, take
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec

_RELATED = 0.5  # the least correlation of a layer's old and new weights. Chance gives about 0
_MOST_SEEN = 10_000  # rows behind a lengthened sensor's statistics, so that added values catch up
_MOST_RESCALED = 10.0  # a value that never varied before has weights that mean nothing
_Named = Mapping[str, Any]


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


class _Network(NamedTuple):
    placements: dict[str, Placement]
    way: Literal["added", "whole"]


class CarriedWeights:
    """A function from the arrays of an older bundle's save to those of the newer one's."""

    def __init__(self, old: Shipped, new: Shipped, additions: Additions, trained: bool) -> None:
        """`trained` says whether the new bundle's weights come from a run."""
        self._old, self._new, self._additions = old, new, additions
        self._growth = Growth(additions, old.learned["state"], new.learned["state"])
        policy, critic = _policy_and_critic(new.learned["state"])
        self.fits = self._same_scale() and bool(self._growth.placements(*policy))
        """Whether the new policy's network has room for the old one."""
        self.policy = self._network(policy, whole=not trained) if self.fits else None
        if self.policy and not trained:
            self.policy = self.policy._replace(way="whole")
        self._networks = [self.policy] if self.policy else []
        # A rollout's critic gives the worth of one policy's play, and is no use without that.
        off_policy = new.settings.algorithm.experience == "replay"
        if (self.policy or off_policy) and (found := self._network(critic, whole=True)):
            together = self.policy and self.policy.way == "added"
            self._networks.append(found if together else found._replace(way="whole"))

    def __call__(self, saved: _Named, state: _Named) -> dict[str, Any]:
        """`saved` and the result have the names of a save. `state` is the new shipped one."""
        normalizer, carried = self._normalizer(saved), {}
        for placements, way in self._networks:
            own = {each.old_name: saved[f"state/{each.old_name}"] for each in placements.values()}
            if way == "whole":
                own |= self._rescaled(own, placements, saved, normalizer)
            for name, each in placements.items():
                if way == "whole":
                    carried[name] = each.replace(own[each.old_name], state[name])
                else:
                    change = own[each.old_name] - self._old.learned["state"][each.old_name]
                    carried[name] = state[name] + each.spread(change)
        targets = {re.sub(r"^model(\.critic)?", "target", name): x for name, x in carried.items()}
        carried |= {name: array for name, array in targets.items() if name in state}
        return {f"state/{name}": array for name, array in carried.items()} | normalizer

    def _same_scale(self) -> bool:
        """Whether both policies bring their continuous actions into range in the same way."""
        old, new = (
            any(name.endswith("head.spread") for name in each.learned["state"])
            for each in (self._old, self._new)
        )
        return old == new or not self._old.spec.actions.continuous

    def _network(self, prefixes: tuple[str, ...], whole: bool) -> _Network | None:
        if not (placements := self._growth.placements(*prefixes)):
            return None
        old, new = self._old.learned["state"], self._new.learned["state"]
        related = bool(_moments(self._old)) == bool(_moments(self._new)) and all(
            _correlation(old[each.old_name], new[name], each) > _RELATED
            for name, each in placements.items()
            if name.endswith(".weight")
        )
        return _Network(placements, "added" if related else "whole") if related or whole else None

    def _normalizer(self, saved: _Named) -> dict[str, Any]:
        """The statistics that go with the carried policy. They move as its weights do."""
        old = _moments(self._old)
        carried: dict[str, Any] = {}
        for key, now in _moments(self._new).items():
            if not self.policy or (was := self._additions.sensors.get(key, "")) not in old:
                continue
            sources, whole = self._additions.values(key), self.policy.way == "whole"
            kept, then = sources >= 0, old[was]
            seen, mean, variance = (saved[f"normalizer/{was}/{part}"] for part in _PARTS)
            if whole:
                seen = seen if kept.all() else jnp.minimum(seen, _MOST_SEEN)
                mean, variance = take(mean, sources), take(variance, sources) + _floats(~kept)
            else:
                seen = jnp.maximum(seen - float(then["seen"]), 0.0) + float(now["seen"])
                mean = _floats(now["mean"]) + take(mean - _floats(then["mean"]), sources)
                grown = (variance + VARIANCE_FLOOR) / _floats(then["variance"] + VARIANCE_FLOOR)
                grown = take(grown, sources) + _floats(~kept)
                variance = _floats(now["variance"] + VARIANCE_FLOOR) * grown - VARIANCE_FLOOR
            values = seen, mean, jnp.maximum(variance, 0.0)
            carried |= {f"normalizer/{key}/{n}": x for n, x in zip(_PARTS, values, strict=True)}
        return carried

    def _rescaled(
        self, own: _Named, placements: Mapping[str, Placement], saved: _Named, normalizer: _Named
    ) -> dict[str, Any]:
        """The layers that read sensors, changed to give the same under the new normaliser."""
        changed = {}
        for name, placement in placements.items():
            if not (rows := self._growth.features(name)):
                continue
            weight = own[placement.old_name]
            factor, shift = jnp.ones(len(weight)), jnp.zeros(len(weight))
            for key, was in self._additions.sensors.items():
                if was in rows and self._new.spec.sensors[key].rank == 1:
                    more, moved = self._rescaling(key, was, saved, normalizer)
                    places = np.full(len(weight), -1)
                    places[slice(*rows[was])] = np.arange(len(more))
                    factor, shift = factor + take(more - 1, places), shift + take(moved, places)
            bias = placement.old_name.removesuffix("weight") + "bias"
            changed[placement.old_name] = weight * factor.reshape(-1, 1)
            changed[bias] = own[bias] + shift @ weight
        return changed

    def _rescaling(self, key: str, was: str, saved: _Named, normalizer: _Named) -> tuple[Any, Any]:
        """For a sensor's old values: as normalised before = as normalised now * factor + shift."""
        sources = self._additions.values(key)
        then, now = _unit(int((sources >= 0).sum())), _unit(len(sources))
        if was in _moments(self._old):
            then = [saved[f"normalizer/{was}/{part}"] for part in _PARTS[1:]]
        if shipped := _moments(self._new).get(key):
            now = [normalizer.get(f"normalizer/{key}/{n}", _floats(shipped[n])) for n in _PARTS[1:]]
        mean, variance = (take(each, np.flatnonzero(sources >= 0)) for each in now)
        spread = jnp.sqrt(then[1] + VARIANCE_FLOOR)
        factor, shift = jnp.sqrt(variance + VARIANCE_FLOOR) / spread, (mean - then[0]) / spread
        if was not in _moments(self._old):
            return factor, shift
        limit = NORMALIZED_LIMIT
        return jnp.minimum(factor, _MOST_RESCALED), jnp.minimum(jnp.maximum(shift, -limit), limit)


_PARTS = "seen", "mean", "variance"


def _policy_and_critic(state: _Named) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """How the names of each one's weights begin. Without an actor, the whole model decides."""
    parts = {".".join(name.split(".")[:2]) for name in state if name.startswith("model.")}
    if "model.actor" not in parts:
        return ("model.",), ()
    return ("model.actor.",), tuple(parts - {"model.actor"})


def _moments(shipped: Shipped) -> Mapping[str, _Named]:
    """The statistics by which a bundle's networks normalise each sensor."""
    return shipped.learned["normalizer"] if shipped.settings.network_settings.normalize else {}


def _correlation(old: Array, new: Array, placement: Placement) -> float:
    """The cosine between a layer's old weights and the new ones in their places."""
    placement = placement._replace(mixing=None)
    old, new = placement.spread(old), new * placement.spread(np.ones_like(old))
    lengths = np.linalg.norm(old) * np.linalg.norm(new)
    return float((old * new).sum() / lengths) if lengths else 1.0


def _floats(values: Array) -> Array:
    return np.asarray(values, np.float32)


def _unit(size: int) -> list[Any]:
    return [np.zeros(size, np.float32), np.ones(size, np.float32)]
