"""Decides what an adapting bundle keeps of the weights in a player's save, and does the maths.

The residual and the critic are the player's own and read the sensors, so they are carried whole,
whatever has become of the frozen actor. The residual corrected another actor, though, so it is
fitted again on the save's experience. What a player's play has changed in the actor itself, under
an older bundle of another algorithm, is added to the frozen one if that was trained on from it.
"""

import re
from itertools import accumulate
from typing import Any

import numpy as np

from playsmith.export.carried_weights import RELEARNING_UPDATES, Named, Shipped, with_targets
from playsmith.networks.additions import Additions, Sources, extended, joined
from playsmith.networks.growth import Growth, Placement
from playsmith.networks.rescaling import Rescaling, Scaling

_ACTOR = "base.actor."
_REFITTING_UPDATES = 700  # more, with no new play, let the residual exploit the critic's errors
_UNTRIED_PENALTY = 1.0  # in the critic's units, which are the spread of its targets


class CarriedResidual:
    """A function from the arrays of an older bundle's save to those of an adapting bundle's."""

    def __init__(self, old: Shipped, new: Shipped, additions: Additions) -> None:
        self._old, self._new, self._additions = old, new, additions
        self._before, self._after = old.learned["state"], new.learned["state"]
        adapts = old.settings.algorithm.frozen_actor
        self._names = {
            _as_frozen(name): name for name in self._before if adapts or "model." in name
        }
        self._growth = Growth(additions, self._actor(self._before), self._after)
        actor = self._growth.placements(_ACTOR) if old.squashes_as(new) else None
        self._added = actor if actor and self._growth.related(actor) else {}
        self._whole = self._residual_and_critic() if adapts else {}
        self.fits = bool(actor)
        """Whether the frozen actor's network has room for the old actor's."""
        self.keeps_policy = bool(self._whole if adapts else self._added)
        self.judges_added_choices = bool(self._whole)
        """Whether the old experience is to offer them, as the critic has a value for them."""
        frozen = (name for name in self._after if name.startswith("base."))
        same = all(np.array_equal(self._after[name], self._before.get(name, ())) for name in frozen)
        self.updates = _REFITTING_UPDATES * (not same) if self._whole else RELEARNING_UPDATES
        """The most gradient steps to make on the save's experience."""

    def __call__(self, saved: Named, state: Named) -> dict[str, Any]:
        """`saved` and the result have the names of a save. `state` is the new shipped one."""
        own = {name: saved[f"state/{name}"] for name in self._before}
        carried = self._changed_actor(own, saved, state)
        if self._whole:
            rescaling = Rescaling(self._additions, _frozen(self._old), _frozen(self._new))
            for name in "model.residual.layers.0.", "model.critic.layers.0.":
                layer = own[f"{name}weight"], own[f"{name}bias"], _rows(self._old)
                own[f"{name}weight"], own[f"{name}bias"] = rescaling.layer(*layer)
            carried |= {name: each.spread(own[name]) for name, each in self._whole.items()}
            # An added choice is untried against this player, and must not push out what works.
            untried = np.r_[False, self._additions.choices < 0] * _UNTRIED_PENALTY
            untried[1:] *= self._growth.mixing.any(axis=0)  # an added branch pushes out nothing
            carried["model.critic.head.bias"] -= untried.astype(np.float32)
            carried |= {name: x for name, x in own.items() if name.startswith("progress.")}
        return with_targets(carried, state)

    def _actor(self, state: Named) -> dict[str, Any]:
        """An old state's actor, under the frozen one's names."""
        return {new: state[old] for new, old in self._names.items() if new.startswith(_ACTOR)}

    def _changed_actor(self, own: Named, saved: Named, state: Named) -> dict[str, Any]:
        own, shipped, same = self._actor(own), self._actor(self._before), self._old.spec
        # The frozen actor's statistics stay as they are, so the weights take in how those moved.
        scalings = (self._old.scalings(each) for each in (saved, self._old.arrays))
        rescaling = Rescaling(Additions(same, same), *scalings)
        own |= self._growth.rescaled(own, self._added, rescaling.layer)
        return {
            name: state[name] + each.spread(own[each.old_name] - shipped[each.old_name])
            for name, each in self._added.items()
        }

    def _residual_and_critic(self) -> dict[str, Placement]:
        units, new_units = (
            len(x["model.critic.layers.0.bias"]) for x in (self._before, self._after)
        )
        if new_units < units or (features := self._features()) is None:
            return {}
        old, new = self._old.spec.actions.continuous, self._new.spec.actions.continuous
        continuous, width = extended(old, new), len(self._before["model.residual.layers.0.weight"])
        # These layers divide by their units' size. Added units are copies, which leaves that be.
        copied, heard = np.arange(new_units) % units, extended(units, new_units)
        placed = {}
        for network, inputs, first_outputs in [
            ("residual", features, joined((0, continuous), (old, continuous))),
            ("critic", joined((0, features), (width, continuous)), extended(1, 1)),
        ]:
            mixing = self._mixing(first_outputs)
            for layer, rows in ("layers.0", inputs), ("layers.1", heard), ("head", heard):
                name, last = f"model.{network}.{layer}.", mixing if layer == "head" else None
                placed[f"{name}weight"] = Placement(f"{name}weight", (rows, copied), last)
                placed[f"{name}bias"] = Placement(f"{name}bias", (copied,), last)
        return placed

    def _features(self) -> Sources | None:
        """None if they include an actor's hidden units that mean something else in the new one."""
        additions, rows, new_rows = self._additions, _rows(self._old), _rows(self._new)
        parts = [
            (rows.get(additions.sensors.get(k, ""), [0])[0], additions.values(k)) for k in new_rows
        ]
        vectors, new_vectors = (sum(b - a for a, b in each.values()) for each in (rows, new_rows))
        width, new_width = (
            len(state["model.residual.layers.0.weight"]) for state in (self._before, self._after)
        )
        if width > vectors and not self._added:
            return None
        return joined(*parts, (vectors, extended(width - vectors, new_width - new_vectors)))

    def _mixing(self, first_outputs: Sources) -> Any:
        """From old outputs to new ones, of which the choices' come last."""
        first, choices = int((first_outputs >= 0).sum()), self._growth.mixing
        kept = np.arange(first)[:, None] == first_outputs
        corners = np.zeros((first, choices.shape[1])), np.zeros((len(choices), len(first_outputs)))
        return np.block([[kept, corners[0]], [corners[1], choices]]).astype(np.float32)


def _as_frozen(name: str) -> str:
    """The name of another algorithm's actor's array in the frozen one. A Q-network is one too."""
    name = re.sub(r"^model\.head\.", "model.head.logits.", name)
    return re.sub(r"^model\.(actor\.|(?=body\.|head\.))", _ACTOR, name)


def _frozen(shipped: Shipped) -> dict[str, Scaling]:
    state = shipped.learned["state"]
    keys = (key for key in shipped.spec.sensors if f"base.mean.{key}" in state)
    return {key: Scaling(state[f"base.mean.{key}"], state[f"base.scale.{key}"]) for key in keys}


def _rows(shipped: Shipped) -> dict[str, tuple[int, int]]:
    """Where each vector lies among the features, which `ShippedPolicy` orders by key."""
    sizes = {key: len(each.mean) for key, each in sorted(_frozen(shipped).items())}
    ends = accumulate(sizes.values())
    return {key: (end - size, end) for (key, size), end in zip(sizes.items(), ends, strict=True)}
