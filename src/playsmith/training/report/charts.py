"""Line charts as inline SVG."""

import math
from collections.abc import Mapping
from html import escape

COLORS = "#2563eb", "#dc2626", "#059669", "#d97706", "#7c3aed", "#0891b2", "#db2777", "#65a30d"
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _EDGE = 350, 180, 64, 22, 8
_MOST_POINTS = 400


def chart(title: str, lines: Mapping[int, Mapping[int, float]]) -> str:
    """`lines` has the points of each run, by its number."""
    finite = {n: [(x, y) for x, y in each.items() if math.isfinite(y)] for n, each in lines.items()}
    if not (points := [point for each in finite.values() for point in each]):
        return ""
    last, low, high = max(x for x, _ in points) or 1, *(f(y for _, y in points) for f in (min, max))
    low, high = (low - 1, high + 1) if low == high else (low, high)

    def across(x: float) -> float:
        return round(_LEFT + x / last * (_WIDTH - _LEFT - _EDGE), 1)

    def up(y: float) -> float:
        return round(_EDGE + (high - y) / (high - low) * (_HEIGHT - _BOTTOM - _EDGE), 1)

    parts = [
        f'<path class="grid" d="M{_LEFT} {up(y)}H{across(last)}"/>'
        f'<text x="{_LEFT - 5}" y="{up(y) + 4}" text-anchor="end">{_short(y)}</text>'
        for y in (low, (low + high) / 2, high)
    ]
    for x, anchor in (0, "start"), (last / 2, "middle"), (last, "end"):
        parts.append(
            f'<text x="{across(x)}" y="{_HEIGHT - 5}" text-anchor="{anchor}">{_short(x)}</text>'
        )
    for number, each in finite.items():
        shown = each[:: len(each) // _MOST_POINTS + 1] + each[-1:]  # twice, so one point is a dot
        path = " ".join(f"{across(x)},{up(y)}" for x, y in shown)
        parts.append(f'<polyline points="{path}" stroke="{color(number)}"/>')
    drawing = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{escape(title)}</figcaption>{drawing}</figure>"


def color(number: int) -> str:
    return COLORS[number % len(COLORS)]


def _short(value: float) -> str:
    for size, letter in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"
