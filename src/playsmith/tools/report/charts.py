"""Line and bar charts as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from playsmith.spec import Array

_COLORS = "#2563eb", "#dc2626", "#059669", "#d97706", "#7c3aed", "#0891b2", "#db2777", "#65a30d"
_DASHES = "none", "6 4", "1 4"  # for when the colours run out
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _TOP, _RIGHT = 340, 190, 50, 36, 8, 16
_MOST_POINTS, _MOST_DOTS, _MOST_LABELS = 400, 12, 12
_LOG_RATIO = 300  # between the greatest and the least of positive values


def chart(
    title: str,
    lines: Mapping[int, Mapping[int, float]],
    names: Sequence[str],
    *,
    note: str = "",
    may_be_log: bool = False,
    axis: str = "Steps",
) -> str:
    """One chart, as a `<figure>`. `lines` has the points of each run, by its place in `names`."""
    finite = {n: [(x, y) for x, y in each.items() if math.isfinite(y)] for n, each in lines.items()}
    if not (points := [point for each in finite.values() for point in each]):
        return ""
    last, low, high = max(x for x, _ in points) or 1, *(f(y for _, y in points) for f in (min, max))
    log = may_be_log and low > 0 and high / low > _LOG_RATIO
    scale = math.log10 if log else float
    levels = ticks(scale(low), scale(high), whole=log)
    steps = [x for x in ticks(0, last, whole=True) if x <= last]

    def across(x: float) -> float:
        return round(_LEFT + x / last * (_WIDTH - _LEFT - _RIGHT), 1)

    parts = [_grid(_up(y, levels), label(10**y if log else y)) for y in levels]
    parts += (_tick(across(x), label(x)) for x in steps)
    for number, each in finite.items():
        shown = [(across(x), _up(scale(y), levels)) for x, y in _thinned(each)]
        path = " ".join(f"{x},{y}" for x, y in shown)
        parts.append(f'<polyline points="{path}" {_stroke(number)}/>')
        if len(shown) <= _MOST_DOTS:
            parts += (
                f'<circle cx="{x}" cy="{y}" r="3" fill="{_color(number)}"/>' for x, y in shown
            )
    keys = {number: names[number] for number, each in finite.items() if each}
    return _figure(title + " (log scale)" * log, parts, axis, keys, note)


def bars(
    title: str,
    shares: Sequence[Sequence[float] | Array],
    labels: Sequence[str],
    names: Sequence[str],
    *,
    axis: str,
    note: str,
) -> str:
    """A bar chart with a series of shares for each name. One more label puts them between bars."""
    levels, count = ticks(0, max(map(max, shares))), len(shares[0])
    place, floor = (_WIDTH - _LEFT - _RIGHT) / count, _HEIGHT - _BOTTOM
    parts = [_grid(_up(y, levels), f"{y:.0%}") for y in levels]
    first, width = 0.5 * (len(labels) == count), 0.8 * place / len(shares)
    for index in range(0, len(labels), math.ceil(len(labels) / _MOST_LABELS)):
        parts.append(_tick(_LEFT + (index + first) * place, labels[index]))
    for number, series in enumerate(shares):
        for index, share in enumerate(series):
            x, y = _LEFT + (index + 0.1) * place + number * width, _up(share, levels)
            parts.append(
                f'<rect x="{x:.1f}" y="{y}" width="{width:.2f}" height="{floor - y:.1f}" '
                f'fill="{_color(number)}"><title>{share:.1%}</title></rect>'
            )
    return _figure(title, parts, axis, dict(enumerate(names)), note)


def run_key(number: int, name: str) -> str:
    """A run's name, after a sample of its line."""
    sample = f'<svg width="18" height="8"><path d="M1 4H17" {_stroke(number)}/></svg>'
    return f'<span class="key">{sample}&nbsp;{escape(name)}</span>'


def ticks(low: float, high: float, *, whole: bool = False) -> list[float]:
    """Round values that enclose a range, 1, 2 or 5 times a power of ten apart."""
    if high - low <= 1e-3 * max(abs(low), abs(high)):  # or rounding errors would fill the chart
        margin = abs(high) / 10 or 1
        low, high = low - margin, high + margin
    least = max((high - low) / 5, whole)
    power = 10.0 ** math.floor(math.log10(least))
    gap = next(size * power for size in (1, 2, 5, 10) if size * power >= least * (1 - 1e-6))
    first, last = math.floor(low / gap + 1e-4), math.ceil(high / gap - 1e-4)
    return [index * gap for index in range(first, last + 1)]


def label(value: float) -> str:
    """A short label for a value on an axis, such as 20k."""
    for size, letter in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.5g}{letter}"
    return f"{value:.5g}".replace("e-0", "e-").replace("e+", "e")


def _figure(title: str, parts: list[str], axis: str, keys: Mapping[int, str], note: str) -> str:
    heading, middle = escape(title), (_LEFT + _WIDTH - _RIGHT) / 2
    legend = " ".join(run_key(number, name) for number, name in keys.items())
    return (
        f"<figure><figcaption>{heading}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{heading}">{"".join(parts)}'
        f'<text x="{middle}" y="{_HEIGHT - 4}" text-anchor="middle">{escape(axis)}</text></svg>'
        f'<p class="legend">{legend}</p><p class="note">{escape(note)}</p></figure>'
    )


def _up(level: float, levels: list[float]) -> float:
    share = (levels[-1] - level) / (levels[-1] - levels[0])
    return round(_TOP + share * (_HEIGHT - _BOTTOM - _TOP), 1)


def _grid(y: float, text: str) -> str:
    return (
        f'<path class="grid" d="M{_LEFT} {y}H{_WIDTH - _RIGHT}"/>'
        f'<text x="{_LEFT - 5}" y="{y + 4}" text-anchor="end">{text}</text>'
    )


def _tick(x: float, text: str) -> str:
    return f'<text x="{x:.1f}" y="{_HEIGHT - 20}" text-anchor="middle">{escape(text)}</text>'


def _thinned(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """The lowest and highest point of each stretch, so that no spike is lost."""
    if len(points) <= _MOST_POINTS:
        return points
    values, kept = np.array([y for _, y in points]), {0, len(points) - 1}
    for part in np.array_split(np.arange(len(points)), _MOST_POINTS // 2):
        kept |= {part[values[part].argmin()], part[values[part].argmax()]}
    return [points[index] for index in sorted(kept)]


def _color(number: int) -> str:
    return _COLORS[number % len(_COLORS)]


def _stroke(number: int) -> str:
    dashes = _DASHES[number // len(_COLORS) % len(_DASHES)]
    return f'class="line" stroke="{_color(number)}" stroke-dasharray="{dashes}"'
