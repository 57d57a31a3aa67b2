"""Lays the report out. Every name from a game or a config is escaped here or in `charts`."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from playsmith.results.diagnosis.evidence import number
from playsmith.results.diagnosis.facts import BehaviorFacts, RunFacts
from playsmith.results.diagnosis.verdict import diagnose, remarks
from playsmith.results.run_logs import TIME_PARTS
from playsmith.results.tensorboard import TAGS
from playsmith.tools.report.charts import chart, run_key
from playsmith.tools.report.clip import make_clip

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Playsmith report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; max-width: 72rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2rem; } summary { cursor: pointer; font-weight: 600; margin: 1rem 0; }
article { border-left: 5px solid #b45309; background: #f9fafb; padding: .5rem 1rem;
          margin: .75rem 0; max-width: 50rem; }
article h3, article p { margin: .25rem 0; }
.learned, .still-rising { border-color: #047857; } .unfinished { border-color: #6b7280; }
.collapsed, .stopped { border-color: #b91c1c; }
table { border-collapse: collapse; margin: 1rem 0; }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #e5e7eb;
         vertical-align: top; }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(18rem, 100%), 1fr));
          gap: 1.25rem; }
figure { margin: 0; } figcaption { font-weight: 600; font-size: 13px; } img { max-width: 100%; }
svg text { font-size: 11px; fill: #4b5563; } .grid { stroke: #e5e7eb; }
.line { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.key { display: inline-block; margin-right: .5rem; }
.legend, .note { font-size: 13px; margin: 0; } .note { color: #4b5563; }
@media (max-width: 45rem) {
  tr:first-child { display: none; }
  table, tbody, tr, td { display: block; border: 0; padding: 0; }
  tr { padding: .4rem 0; border-bottom: 1px solid #e5e7eb; }
  td:first-child { font-weight: 600; } td:empty { display: none; }
  td + td::before { content: attr(data-label) ": "; color: #4b5563; }
}
</style><h1>Playsmith report</h1>"""
_NOTES = {
    TAGS[name]: note
    for name, note in {
        "reward": "The mean reward of an episode. It should rise, and then level off.",
        "group_reward": "The mean reward that a team shares.",
        "evaluation": "The mean reward over the same test episodes each time.",
        "elo": "Its strength against its earlier selves. Under self-play, go by this.",
        "episode_length": "Decisions in an episode.",
        "entropy": "How random its actions are. It should fall slowly as the reward rises.",
        "exploration": "The share of its choices that are made at random.",
        "kl": "How far one update moves the policy. About 0.01 is usual.",
        "clip_fraction": "The share of steps on which epsilon held an update back.",
        "explained_variance": "How well it predicts its rewards. 1 is perfect, and 0 is a guess.",
    }.items()
}
_SPIKY = "Losses/", TAGS["kl"], TAGS["continuous_temperature"], TAGS["discrete_temperature"]


def make_page(runs: Sequence[RunFacts], *, clips: bool) -> str:
    """The report on some runs, as HTML."""
    names = [run.folder.path.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = [str(run.folder.path) for run in runs]
    keyed = [(run_key(index, names[index]), run) for index, run in enumerate(runs)]
    header = ["Run", "Behavior", "Steps", "Last reward", "Best reward", "Best model"]
    results = ([key, *_results(each)] for key, run in keyed for each in run.behaviors)
    parts = [
        _HEAD,
        *(part for key, run in keyed for part in _findings(key, run)),
        _table(header, results),
        *_curves(runs, names),
    ]
    shown = [(key, make_clip(run)) for key, run in keyed] if clips else []
    if figures := [_figure(key, clip) for key, clip in shown if clip]:
        parts.append(f"<h2>The latest policy</h2><section>{''.join(figures)}</section>")
    if times := [[key, *_times(run)] for key, run in keyed if sum(run.seconds.values())]:
        header = ["Run", *map(str.title, TIME_PARTS), "Seconds"]
        parts += ["<h2>Where the time went</h2>", _table(header, times)]
    return "\n".join([*parts, *_settings(runs, names)])


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    """A table, from a header of text and cells of HTML. A phone shows each cell by its label."""
    labels = list(map(escape, header))
    lines = (
        "".join(f'<td data-label="{x}">{cell}</td>' for x, cell in zip(labels, row, strict=True))
        for row in rows
    )
    body = "".join(f"<tr>{line}" for line in lines)
    return body and f"<table><tr>{''.join(f'<th>{x}' for x in labels)}{body}</table>"


def _findings(key: str, run: RunFacts) -> Iterator[str]:
    verdicts = diagnose(run)
    for verdict in verdicts:
        cause = f"<p>{escape(verdict.cause.text)}</p>" if verdict.cause else ""
        yield (
            f'<article class="{verdict.outcome.replace(" ", "-")}">'
            f'<p class="legend">{key}<b>{escape(verdict.behavior)}</b></p>'
            f"<h3>{verdict.outcome.capitalize()}</h3><p>{escape(verdict.summary)}</p>{cause}"
            "</article>"
        )
    if items := "".join(f"<li>{key}{escape(text)}" for text in remarks(run, verdicts)):
        yield f"<ul>{items}</ul>"


def _results(behavior: BehaviorFacts) -> list[str]:
    """A behavior's row of results. The best model's score is shown unless it is a plain reward."""
    rewards, last, top, model = behavior.rewards, "", "", ""
    if rewards:
        step = max(reversed(rewards), key=rewards.__getitem__)
        last, top = number(rewards[max(rewards)]), f"{number(rewards[step])} at step {step:,}"
    if best := behavior.status.get("best"):
        model = f"From step {best['steps']:,}"
        if behavior.curve("elo"):
            model += f", rated {number(best['score'])}"
        elif behavior.curve("evaluation"):
            model += f", evaluated at {number(best['score'])}"
    return [escape(behavior.name), f"{behavior.steps:,}", last, top, model]


def _curves(runs: Sequence[RunFacts], names: list[str]) -> Iterator[str]:
    order = {tag: at for at, tag in enumerate(dict.fromkeys([*_NOTES, *TAGS.values()]))}
    for name in sorted({each.name for run in runs for each in run.behaviors if each.curves}):
        own = {n: x.curves for n, run in enumerate(runs) for x in run.behaviors if x.name == name}
        tags = {tag for curves in own.values() for tag in curves}
        main, more = "", ""
        for tag in sorted(tags, key=lambda tag: (order.get(tag, len(order)), tag)):
            lines = {index: curves[tag] for index, curves in own.items() if tag in curves}
            note = _NOTES.get(tag, "")
            drawn = chart(tag, lines, names, note=note, may_be_log=tag.startswith(_SPIKY))
            if note or tag not in TAGS.values():  # which includes lessons and the game's own
                main += drawn
            else:
                more += drawn
        yield f"<h2>{escape(name)}</h2><section>{main}</section>"
        yield f"<details><summary>Losses and other curves</summary><section>{more}</section>"
        yield "</details>"


def _figure(key: str, clip: bytes) -> str:
    source = f"data:image/gif;base64,{base64.b64encode(clip).decode()}"
    return f'<figure><figcaption>{key}</figcaption><img alt="It plays" src="{source}"></figure>'


def _times(run: RunFacts) -> list[str]:
    total = sum(run.seconds.values())
    until = ", to its last summary" * (run.state in ("running", "killed"))
    shares = (f"{run.seconds.get(part, 0) / total:.0%}" for part in TIME_PARTS)
    return [*shares, number(total) + until]


def _settings(runs: Sequence[RunFacts], names: list[str]) -> Iterator[str]:
    """The runs' settings. A behavior's go under its name, wherever its config gave them."""
    flat = []
    for run in runs:
        data = run.settings.to_json()
        default, named = data.pop("default_settings"), data.pop("behaviors")
        used = {each.name: named.get(each.name, default) for each in run.behaviors}
        flat.append(dict(_leaves({"behaviors": used or named | {"*": default}} | data, "")))
    keys = dict.fromkeys(key for each in flat for key in each)
    values = {key: [escape(each.get(key, "")) for each in flat] for key in keys}
    same = {key: own[0] for key, own in values.items() if len(set(own)) == 1}
    if rows := [
        [_dotted(key), *own]
        for key, own in values.items()
        if key not in same and not key.startswith("checkpoint_settings.r")
    ]:
        yield f"<h2>Settings that differ</h2>{_table(['Setting', *names], rows)}"
    blocks: dict[str, list[str]] = {}
    for key, value in same.items():
        block, _, last = key.rpartition(".")
        blocks.setdefault(block or last, []).append(f"{escape(last)}: <b>{value}</b>")
    yield f"<h2>{'Settings in common' if runs[1:] else 'Settings'}</h2><section>"
    for block, lines in blocks.items():
        yield f"<figure><figcaption>{_dotted(block)}</figcaption>"
        yield f'<p class="legend">{"<br>".join(lines)}</p></figure>'
    yield "</section>"


def _dotted(key: str) -> str:
    return escape(key).replace(".", ".<wbr>")


def _leaves(data: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each value in nested data, as text, with its dotted key."""
    if isinstance(data, dict | list | tuple):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(value, f"{path}.{key}" if path else str(key))
    elif data is not None:
        yield path, str(data).lower() if isinstance(data, bool) else str(data)
