"""Gymnasium's spaces as JSON, so that a model can say which ones it was trained for."""

from typing import Any

import numpy as np
from gymnasium import spaces

from playsmith.spec import Array


def space_to_json(space: spaces.Space[Any]) -> dict[str, Any]:
    """Raises TypeError for a space that JSON cannot hold."""
    match space:
        case spaces.Dict() if all(type(key) in (str, int) for key in space):
            parts = [space_to_json(part) for part in space.values()]
            return {"kind": "dict", "keys": list(space), "parts": parts}
        case spaces.Tuple():
            return {"kind": "tuple", "parts": [space_to_json(part) for part in space]}
        case spaces.Discrete():
            return {"kind": "discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            sizes = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"kind": "multi_discrete", "dtype": space.nvec.dtype.name} | sizes
        case spaces.MultiBinary():
            return {"kind": "multi_binary", "n": np.asarray(space.n).tolist()}
        case spaces.Box():
            about = {"shape": list(map(int, space.shape)), "dtype": space.low.dtype.name}
            return {"kind": "box", "low": _bound(space.low), "high": _bound(space.high)} | about
    raise TypeError(f"{space} has no form in JSON")


def space_from_json(data: dict[str, Any], most: int) -> spaces.Space[Any]:
    """Raises ValueError for a part that holds more than `most` values, or other than numbers."""
    parts = [space_from_json(part, most) for part in data.get("parts", ())]
    shape = data["n"] if data["kind"] == "multi_binary" else data.get("shape", ())
    if np.broadcast_to(0, shape).size > most or np.dtype(data.get("dtype")).kind not in "biuf":
        raise ValueError("no policy has such a space")
    match data["kind"]:
        case "dict":
            return spaces.Dict(list(zip(data["keys"], parts, strict=True)))
        case "tuple":
            return spaces.Tuple(parts)
        case "discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "multi_discrete":
            return spaces.MultiDiscrete(data["nvec"], data["dtype"], start=data["start"])
        case "multi_binary":
            return spaces.MultiBinary(data["n"])
        case "box":
            shape, dtype = tuple(data["shape"]), data["dtype"]
            low, high = (np.array(data[key], dtype) for key in ("low", "high"))
            return spaces.Box(np.resize(low, shape), np.resize(high, shape), shape, dtype)
    raise ValueError(f"unknown space {data['kind']!r}")


def _bound(values: Array) -> list[Any]:
    """The values in a row, or one for all. JSON has no infinity, so that is text."""
    flat = values.ravel()
    flat = flat[:1] if (flat == flat[:1]).all() else flat
    return [each if np.isfinite(each) else str(each) for each in flat.tolist()]
