"""Reads observations as Unity's packages send them, and gives them channels first."""

import io
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from playsmith.settings.game import ImageOrder
from playsmith.spec import Array, ObservationSpec
from playsmith.wire.messages import MalformedError
from playsmith.wire.writing import PLAIN, PNG_SIGNATURE, SPATIAL

MOST_VALUES = 2**26  # in one observation


class Sensor:
    """Reads one sensor of one behavior, as its first observation describes it."""

    def __init__(self, first: Any, index: int, package: tuple[int, ...], order: ImageOrder) -> None:
        """`package` is the version of Unity's package, or empty where that is not known."""
        name, shape = first.name or f"obs_{index}", tuple(first.shape)
        if not (1 <= len(shape) <= 3 and min(shape) >= 0 and math.prod(shape) <= MOST_VALUES):
            raise MalformedError(f"sensor {name!r} has the shape {list(shape)}")
        pixels = first.compression == 1
        if first.compression and not (pixels and len(shape) == 3 and min(shape) > 0):
            raise MalformedError(f"sensor {name!r} is compressed, but is not a PNG image")
        self._channels_last = False  # whether the floats come in that order
        if len(shape) == 3:
            declared_last = _declares_channels_last(first, package)
            shape = (shape[2], *shape[:2]) if declared_last else shape
            self._channels_last = declared_last or float_order(package, order) == "hwc"
        self.spec = ObservationSpec(name, shape, goal=first.purpose == 1, pixels=pixels)
        self._mapping = list(first.channel_mapping)
        self._wrapping = None if pixels else _wrapping(first, math.prod(shape))
        if pixels and self._mapping and set(self._mapping) - {-1} != set(range(shape[0])):
            raise MalformedError(f"the channel mapping of sensor {name!r} does not fit its shape")

    def read(self, observations: Sequence[Any]) -> Array:
        shape = self.spec.shape
        if self.spec.pixels:
            images = np.empty((len(observations), *shape), np.uint8)
            for image, observation in zip(images, observations, strict=True):
                self._decode(observation.pngs, image)
            return images
        parts = [observation.floats.data for observation in observations]
        if wrong := set(map(len, parts)) - {4 * math.prod(shape)}:
            raise MalformedError(
                f"sensor {self.spec.name!r} has the shape {list(shape)}, but an observation holds "
                f"{min(wrong) / 4:g} values"
            )
        return self._arrange(np.frombuffer(b"".join(parts), "<f4"), len(parts))

    def read_serialized(self, observations: list[bytes]) -> Array | None:
        """As `read`, if these differ from the first observation in nothing but their floats."""
        if self._wrapping is None:
            return None
        (before, after), count = self._wrapping, len(observations)
        end = len(before) + 4 * math.prod(self.spec.shape)
        if set(map(len, observations)) != {end + len(after)}:
            return None
        table = np.frombuffer(b"".join(observations), np.uint8).reshape(count, -1)
        around = table[:, : len(before)].tobytes(), table[:, end:].tobytes()
        if around != (before * count, after * count):
            return None
        return self._arrange(table[:, len(before) : end].copy().view("<f4"), count)

    def _arrange(self, values: Array, count: int) -> Array:
        shape = self.spec.shape
        if self._channels_last:
            by_pixel = values.reshape(count, *shape[1:], shape[0])
            return np.ascontiguousarray(by_pixel.transpose(0, 3, 1, 2))
        return values.reshape(count, *shape)

    def _decode(self, data: bytes, image: Array) -> None:
        name, (wanted, *size) = self.spec.name, self.spec.shape
        files = list(_split_pngs(data, name))
        if len(files) > max(wanted, len(self._mapping)):
            raise MalformedError(f"sensor {name!r} sent more PNG files than it has channels")
        channels = [plane for png in files for plane in _decode_png(png, size, name)]
        mapping = self._mapping or ([0, 0, 0] if wanted == 1 else list(range(wanted)))
        if (missing := len(mapping) - len(channels)) > 0:
            # A stacking sensor sends one blank file for each frame that it does not have yet.
            if not channels or channels[0].any():
                raise MalformedError(f"sensor {name!r} sent too few PNG channels")
            channels = [np.zeros(size, np.uint8)] * missing + channels
        for target, plane in enumerate(image):
            sources = [each for each, to in zip(channels, mapping, strict=False) if to == target]
            plane[:] = sources[0] if len(sources) == 1 else np.mean(sources, axis=0).round()


def float_order(package: tuple[int, ...], chosen: ImageOrder) -> ImageOrder:
    """The order of an image's floats. Packages 3.0 to 4.0.0 declare chw, and still send hwc."""
    return chosen if chosen != "auto" else "hwc" if package <= (4, 0, 0) else "chw"


def _wrapping(first: Any, values: int) -> tuple[bytes, bytes] | None:
    """The bytes of a serialised observation before its floats, and those after them."""
    if not values or len(first.floats.data) != 4 * values:
        return None
    forms, copy = [], type(first)()
    for filling in b"\0", b"\1":
        copy.CopyFrom(first)
        copy.floats.data = filling * 4 * values
        forms.append(copy.SerializeToString())
    start = int(np.not_equal(*(np.frombuffer(form, np.uint8) for form in forms)).argmax())
    return forms[0][:start], forms[0][start + 4 * values :]


def _declares_channels_last(first: Any, package: tuple[int, ...]) -> bool:
    kinds = tuple(first.axis_kinds)
    if kinds in ((SPATIAL, SPATIAL, PLAIN), (PLAIN, SPATIAL, SPATIAL)):
        return kinds[0] == SPATIAL
    if package:
        return package < (3,)
    return png_size(first.pngs) != tuple(first.shape[1:]) or len(set(first.shape)) == 1


def png_size(data: bytes) -> tuple[int, ...]:
    """The height and width, or nothing if this is not a PNG file."""
    if not (data.startswith(PNG_SIGNATURE) and data[12:16] == b"IHDR" and len(data) >= 24):
        return ()
    return struct.unpack_from(">II", data, 16)[::-1]


def _split_pngs(data: bytes, sensor: str) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        at, kind = start + len(PNG_SIGNATURE), b""
        while kind != b"IEND":
            if at + 12 > len(data):
                raise MalformedError(f"sensor {sensor!r} sent a PNG image that is cut off")
            length, kind = struct.unpack_from(">I4s", data, at)
            at += length + 12
        yield data[start:at]
        start = at


def _decode_png(data: bytes, size: list[int], sensor: str) -> Array:
    # Checked before decoding, so that a false size cannot take all the memory.
    if list(png_size(data)) != size:
        raise MalformedError(f"sensor {sensor!r} sent an image that is not a PNG of size {size}")
    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except Exception:  # Pillow's errors have no common base
        raise MalformedError(f"sensor {sensor!r} sent a PNG image that is damaged") from None
    return pixels.transpose(2, 0, 1)
