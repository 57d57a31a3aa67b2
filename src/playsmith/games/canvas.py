"""Smooth flat shapes in a game's own units, for the built-in games' pictures."""

from collections.abc import Sequence

import numpy as np

from playsmith.spec import Array

BACKGROUND, PANEL, LINE = "#171c26", "#2b3447", "#5a6787"
WHITE, GOLD, BLUE, RED, GREEN = "#eef1f7", "#ffc145", "#4db5ff", "#ff6464", "#5fd68b"

_OVERSAMPLING = 2
Point = Sequence[float] | Array


class Canvas:
    """A picture to draw on. It is drawn oversized and then reduced, for smooth edges."""

    def __init__(self, width: float, height: float, pixels_per_unit: int) -> None:
        from PIL import Image, ImageDraw  # not needed by a game that never draws

        self._scale = pixels_per_unit * _OVERSAMPLING
        size = round(width * self._scale), round(height * self._scale)
        self._image = Image.new("RGB", size, BACKGROUND)
        self._pen = ImageDraw.Draw(self._image)

    def circle(self, centre: Point, radius: float, color: str) -> None:
        self._pen.circle(self._at(centre), radius * self._scale, fill=color)

    def box(self, centre: Point, width: float, height: float, color: str) -> None:
        (x, y), w, h = centre, width / 2, height / 2
        corners = [self._at((x - w, y - h)), self._at((x + w, y + h))]
        self._pen.rounded_rectangle(corners, 0.1 * min(width, height) * self._scale, fill=color)

    def line(self, start: Point, end: Point, width: float, color: str) -> None:
        self._pen.line([self._at(start), self._at(end)], color, round(width * self._scale))

    def pixels(self) -> Array:
        return np.asarray(self._image.reduce(_OVERSAMPLING))

    def _at(self, point: Point) -> tuple[float, float]:
        return float(point[0]) * self._scale, float(point[1]) * self._scale
