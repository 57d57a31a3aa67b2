"""Lays out the report on a player's save."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np

from playsmith.evaluation.play_differences import NOTICEABLE, Comparison
from playsmith.results.diagnosis.evidence import number
from playsmith.tools.report.charts import bars, chart, run_key
from playsmith.tools.report.layout import HEAD, clip_figure, table
from playsmith.tools.report.save_facts import SaveFacts

_NAMES = "Shipped", "This player's"
_BINS = 8
_STATS = {
    "player_steps": ("Decisions", "{:,}".format),
    "episodes": ("Episodes", "{:,}".format),
    "mean_reward": ("Recent reward", number),
    "win_rate": ("Win rate", "{:.0%}".format),
    "ease": ("Holding back", "{:.0%}".format),
    "drift": ("Drift", "{:.2f}".format),
    "restores": ("Returns to good weights", "{:,}".format),
}


def make_save_page(facts: SaveFacts) -> str:
    """The report on a save, as HTML."""
    save = facts.save
    stats = {
        label: show(save.facts[key])
        for key, (label, show) in _STATS.items()
        if save.facts[key] is not None
    }
    parts = [
        HEAD,
        f'<article class="unfinished"><p class="legend">{escape(str(save.path))}, with the bundle '
        f"{escape(str(save.bundle.path))}</p><h3>{escape(save.bundle.behavior)}</h3>",
        *(f"<p>{escape(text)}</p>" for text in facts.findings()),
        "</article>",
        table(list(stats), [list(stats.values())]),
        *(_differences(facts.comparison) if facts.comparison else ()),
    ]
    first = save.facts["episodes"] - len(save.recent_rewards)
    rewards = {1: dict(enumerate(save.recent_rewards, 1))}
    axis = f"Episodes after the first {first:,}" if first else "Episodes"
    if curve := chart("The reward of each episode", rewards, _NAMES, axis=axis):
        parts.append(f"<h2>Against this player</h2><section>{curve}</section>")
    if facts.clips:
        clips = (clip_figure(run_key(n, _NAMES[n]), x) for n, x in enumerate(facts.clips.values()))
        parts.append(f"<h2>In the game as it opens</h2><section>{''.join(clips)}</section>")
    return "\n".join(parts)


def _differences(comparison: Comparison) -> Iterator[str]:
    found = comparison.to_json()
    yield "<h2>What it does in the same situations</h2><section>"
    for index, branch in enumerate(found["branches"]):
        shares, note = (branch["shipped"], branch["save"]), _differs(branch, "")
        labels = list(map(str, range(len(shares[0]))))
        yield bars(f"Branch {index}", shares, labels, _NAMES, axis="Choice", note=note)
    edges = np.linspace(-1, 1, _BINS + 1)
    for index, action in enumerate(found["continuous"]):
        counts = [
            np.histogram(each.continuous[:, index], edges)[0] / found["situations"]
            for each in (comparison.shipped, comparison.own)
        ]
        note = _differs(action, f" by over {NOTICEABLE}")
        note += f" The mean went from {action['shipped']:.2f} to {action['save']:.2f}."
        labels = [f"{edge:g}" * (place % 2 == 0) for place, edge in enumerate(edges)]
        yield bars(f"Continuous action {index}", counts, labels, _NAMES, axis="Value", note=note)
    yield "</section>"
    changes = [
        [str(index), str(each["shipped"]), str(each["save"]), f"{each['share']:.1%}"]
        for index, branch in enumerate(found["branches"])
        for each in branch["changes"]
    ]
    if changes:
        yield "<h2>What it chooses instead</h2>"
        yield table(["Branch", "Shipped choice", "Its choice", "Share of situations"], changes)
    if found["when"]:
        what = "chooses" if found["branches"] else "acts"
        yield f"<h2>When it {what} otherwise</h2>"
        header = ["Observation", "Mostly when it is", "Differs then", "Differs at other times"]
        yield table(header, map(_when, found["when"]))


def _differs(part: dict[str, Any], by: str) -> str:
    return f"It differs{by} in {part['differs']:.0%} of the situations."


def _when(value: dict[str, Any]) -> list[str]:
    side = "over" if value["above"] > value["below"] else "at most"
    shares = sorted([value["above"], value["below"]], reverse=True)
    name = escape(f"{value['sensor']}[{value['index']}]")
    return [name, f"{side} {number(value['split'])}", *(f"{share:.0%}" for share in shares)]
