"""Lays out the report on runs. Every name from a game or a config is escaped."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from playsmith.results.diagnosis.evidence import number
from playsmith.results.diagnosis.facts import BehaviorFacts, RunFacts
from playsmith.results.diagnosis.verdict import diagnose, remarks
from playsmith.results.run_logs import TIME_PARTS
from playsmith.results.tensorboard import TAGS
from playsmith.tools.report.charts import chart, run_key
from playsmith.tools.report.clip import run_clip
from playsmith.tools.report.layout import HEAD, clip_figure, table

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
        HEAD,
        *(part for key, run in keyed for part in _findings(key, run)),
        table(header, results),
        *_curves(runs, names),
    ]
    shown = [(key, run_clip(run)) for key, run in keyed] if clips else []
    if figures := [clip_figure(key, clip) for key, clip in shown if clip]:
        parts.append(f"<h2>The latest policy</h2><section>{''.join(figures)}</section>")
    if times := [[key, *_times(run)] for key, run in keyed if sum(run.seconds.values())]:
        header = ["Run", *map(str.title, TIME_PARTS), "Seconds"]
        parts += ["<h2>Where the time went</h2>", table(header, times)]
    return "\n".join([*parts, *_settings(runs, names)])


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
        yield f"<h2>Settings that differ</h2>{table(['Setting', *names], rows)}"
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
