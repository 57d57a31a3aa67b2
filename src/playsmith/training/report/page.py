"""Lays the report out. Every name from a game or a config is escaped here."""

import base64
import logging
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice
from typing import Any

from playsmith.envs.opening import is_unity
from playsmith.errors import PlaysmithError
from playsmith.training.curves import TAGS
from playsmith.training.models import Model, open_game
from playsmith.training.players import play
from playsmith.training.report.charts import chart, color
from playsmith.training.report.facts import TIME_PARTS, RunFacts
from playsmith.training.report.findings import find
from playsmith.training.viewing import encode_gif, pictures

_log = logging.getLogger(__name__)
_CLIP_STEPS = 120
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Playsmith report</title>
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; max-width: 72rem; margin: 2rem auto;
       padding: 0 1rem; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #e5e7eb; }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: 1rem; }
figure { margin: 0; } figcaption { font-weight: 600; font-size: 13px; } img { max-width: 100%; }
svg text { font-size: 11px; fill: #6b7280; } .grid { stroke: #e5e7eb; }
polyline { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
</style><h1>Playsmith report</h1>"""


def make_page(runs: Sequence[RunFacts], *, clips: bool) -> str:
    names = [
        f'<b style="color:{color(n)}">{escape(str(r.folder.path))}</b>' for n, r in enumerate(runs)
    ]
    found = [
        f"<li>{name} {escape(x)}" for name, run in zip(names, runs, strict=True) for x in find(run)
    ]
    parts = [
        _HEAD,
        _table(["Run", "Behavior", "Steps", "Last reward", "Best score"], _results(names, runs)),
        "<h2>Findings</h2>",
        f"<ul>{''.join(found)}</ul>" if found else "<p>Nothing looks wrong.</p>",
        *_curves(runs),
        "<h2>Where the time went</h2>",
        _table(["Run", *map(str.title, TIME_PARTS), "Seconds"], _times(names, runs)),
    ]
    if rows := list(_differences(runs)):
        parts += ["<h2>Settings that differ</h2>", _table(["Setting", *names], rows)]
    shown = [(name, _clip(run)) for name, run in zip(names, runs, strict=True)] if clips else []
    if figures := [
        f"<figure><figcaption>{name}</figcaption>{x}</figure>" for name, x in shown if x
    ]:
        parts.append(f"<h2>The latest policy</h2><section>{''.join(figures)}</section>")
    return "\n".join(parts)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = (f"<tr>{''.join(f'<td>{cell}' for cell in row)}" for row in rows)
    return f"<table><tr>{''.join(f'<th>{cell}' for cell in header)}{''.join(lines)}</table>"


def _results(names: list[str], runs: Sequence[RunFacts]) -> Iterator[list[str]]:
    for name, run in zip(names, runs, strict=True):
        for behavior, curves in run.curves.items():
            steps = max(max(points) for points in curves.values())
            own, shared = ([*curves.get(TAGS[k], {}).values()] for k in ("reward", "group_reward"))
            best = run.status.get(behavior, {}).get("best")
            last = f"{sum(own[-1:] + shared[-1:]):.3f}" if own else ""
            top = f"{best['score']:.3f} at step {best['steps']:,}" if best else ""
            yield [name, escape(behavior), f"{steps:,}", last, top]


def _curves(runs: Sequence[RunFacts]) -> Iterator[str]:
    order = list(TAGS.values())
    for behavior in sorted({name for run in runs for name in run.curves}):
        own = {number: run.curves.get(behavior, {}) for number, run in enumerate(runs)}
        tags = sorted({tag for curves in own.values() for tag in curves})
        tags.sort(key=lambda tag: order.index(tag) if tag in order else len(order))
        charts = (chart(tag, {n: c[tag] for n, c in own.items() if tag in c}) for tag in tags)
        yield f"<h2>{escape(behavior)}</h2><section>{''.join(charts)}</section>"


def _times(names: list[str], runs: Sequence[RunFacts]) -> Iterator[list[str]]:
    for name, run in zip(names, runs, strict=True):
        if total := sum(run.seconds.values()):
            shares = (f"{run.seconds.get(part, 0) / total:.0%}" for part in TIME_PARTS)
            yield [name, *shares, f"{total:,.0f}"]


def _differences(runs: Sequence[RunFacts]) -> Iterator[list[str]]:
    flat = [dict(_leaves(run.settings.to_json(), "")) for run in runs]
    for key in dict.fromkeys(key for each in flat for key in each):
        values = [str(each.get(key, "")) for each in flat]
        if len(set(values)) > 1 and not key.startswith("checkpoint_settings.r"):
            yield list(map(escape, [key, *values]))


def _leaves(data: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(value, f"{path}.{key}" if path else str(key))
    elif data is not None:
        yield path, data


def _clip(run: RunFacts) -> str:
    if is_unity(run.settings.env_settings.env_path):
        return ""
    try:
        model = Model(str(run.folder.path))
        with open_game(model.settings, draw=True) as game:
            steps = play(game, model.cast(game, 0, False), 0, model.parameters)
            clip = encode_gif(pictures(game, islice(steps, _CLIP_STEPS)), game.frames_per_second)
    except PlaysmithError as error:
        _log.info(f"There is no clip of {run.folder.path}. {error}")
        return ""
    encoded = base64.b64encode(clip).decode()
    return f'<img alt="The policy playing" src="data:image/gif;base64,{encoded}">'
