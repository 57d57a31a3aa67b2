"""Writes the pages of reference/ from the Python API, the C headers and the command line."""

import argparse
import ast
import inspect
import re
import textwrap
from itertools import groupby
from pathlib import Path

import griffe

import playsmith
from playsmith.cli import COMMANDS
from playsmith.evaluation.api import Policy, Score
from playsmith.runner.loop import TrainResult
from playsmith.runtime.learning_stats import LearningStats

DOCS = Path(__file__).resolve().parent
INCLUDE = DOCS.parent / "sdk/c/include"
C_NAME = re.compile(r"(?<![`\w])((?:ps|PS)_\w+(?:\(\))?)")
RETURNED = {each.__name__: each for each in (LearningStats, Policy, Score, TrainResult)}
PYTHON = {
    "Writing a game": ["Agent", "Academy", "Action", "Sensor", "RaySensor", "Group"],
    "Learning in the game": ["Learning", "LearningStats"],
    "Training and playing": ["train", "TrainResult", "load", "Policy", "evaluate", "Score"],
    "Unity": ["SideChannel", "unity_gymnasium", "unity_pettingzoo"],
    "Errors": ["PlaysmithError"],
}


def page(title, *parts):
    return "\n\n".join([f"<!-- Written by reference.py. -->\n# {title}", *parts]) + "\n"


def code(language, text):
    return f"```{language}\n{text}\n```"


def table(header, rows):
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])


def python_page():
    parts = [
        "Every public class and function, from its own source. [Python games](../python-games.md) "
        "and [Training from Python](../python-api.md) are the guides. Import each name from "
        f"`playsmith`, but for {', '.join(f'`{name}`' for name in RETURNED)}, which only come "
        "back from calls."
    ]
    for title, names in PYTHON.items():
        parts.append(f"## {title}")
        for name in names:
            source = inspect.getsource(RETURNED.get(name) or getattr(playsmith, name))
            parts += python_entry(ast.parse(source).body[0])
    return page("Python reference", *parts)


def python_entry(node):
    yield f"### `{node.name}`"
    if isinstance(node, ast.FunctionDef):
        yield signature(node.name, node)
        yield from docstring(node)
        return
    methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
    if fields := [each for each in node.body if isinstance(each, ast.AnnAssign)]:
        lines = (f"{each.target.id}: {ast.unparse(each.annotation)}" for each in fields)
        yield code("python", "\n".join(lines))
    made_by_users = node.name not in (*RETURNED, "Group", "Learning", "Sensor")
    yield from (signature(node.name, m) for m in methods if m.name == "__init__" and made_by_users)
    yield from docstring(node)
    decorators = {each: [*map(ast.unparse, each.decorator_list)] for each in methods}
    settable = {text.removesuffix(".setter") for each in decorators.values() for text in each}
    for method in methods:
        if method.name.startswith("_") or f"{method.name}.setter" in decorators[method]:
            continue
        yield f"#### `{node.name}.{method.name}`"
        if "property" in decorators[method]:
            note = "" if method.name in settable else "  # read only"
            yield code("python", f"{method.name}: {result_of(method)}{note}")
        else:
            owner = f"{node.name}." * ("classmethod" in decorators[method])
            yield signature(owner + method.name, method)
        yield from docstring(method)


def signature(name, function):
    """On one line if it is short, and otherwise with a line for each argument."""
    given = function.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults

    def written(argument, default, stars=""):
        return stars + ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    parts = [*map(written, given.args, defaults)]
    parts += [written(given.vararg, None, "*")] if given.vararg else ["*"] * bool(given.kwonlyargs)
    parts += map(written, given.kwonlyargs, given.kw_defaults)
    parts += [written(given.kwarg, None, "**")] if given.kwarg else []
    parts = [part for part in parts if part not in ("self", "cls")]
    result = f" -> {result_of(function)}".removesuffix(" -> None")
    if len(line := f"{name}({', '.join(parts)}){result}") > 80:
        line = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){result}"])
    return code("python", line)


def result_of(function):
    return ast.unparse(function.returns).strip("'")


def docstring(node):
    if not (text := ast.get_docstring(node)):
        raise SystemExit(f"{node.name} is public, so it needs a docstring.")
    for section in griffe.Docstring(text).parse("google", warnings=False):
        if section.kind == "text":
            yield section.value
        elif section.kind == "raises":
            rows = [[f"`{each.annotation}`", each.description] for each in section.value]
            yield table(["Raises", "When"], rows)
        else:
            title = {"parameters": "Argument", "attributes": "Attribute"}[section.kind]
            yield table([title, "Meaning"], [[f"`{x.name}`", x.description] for x in section.value])


def c_page():
    opening = (
        "Every type and function of [the native runtime](../native.md), from "
        "[`playsmith.h`](../../sdk/c/include/playsmith.h) and its optional companion, "
        "[`playsmith_system.h`](../../sdk/c/include/playsmith_system.h)."
    )
    core, system = ((INCLUDE / f"playsmith{x}.h").read_text("utf-8") for x in ("", "_system"))
    companion = "## A clock and files"
    return page("C reference", opening, "## Overview", *header(core), companion, *header(system))


def header(text):
    """A comment at the margin describes the code right below it, or else stands by itself."""
    text = re.sub(r"(?ms)^#if(ndef PS_API|def __cplusplus).*?^#endif\n", "", text)
    text = re.sub(r"(?m)^#(ifndef|include|endif|define \w+_H).*\n", "", text)
    for comment, below in re.findall(r"(?ms)^/\* (.*?)\s\*/\n((?:(?!/\*|\n)[^\n]*\n)*)", text):
        if title := re.match("-+ (.*?) -", comment):
            yield f"## {title[1]}"
            continue
        if below:
            name = re.search(r"(?s)(ps_\w+)(?:\(| \{|;)", below)[1]
            yield from (f"### `{name}`", code("c", below.strip()))
        paragraphs = re.sub(r"(?m)^ \* ?", "", comment).strip().split("\n\n")
        for is_sample, run in groupby(paragraphs, lambda each: each.startswith("    ")):
            joined = textwrap.dedent("\n\n".join(run))
            yield code("text", joined) if is_sample else C_NAME.sub(r"`\1`", joined)


def commands_page():
    parts = [
        "Every command and flag, as `--help` gives them. Each command also takes `--debug`, which "
        "shows tracebacks and a build's output, and all but `watch` take `--json`. "
        "[The command line](../commands.md) is the guide."
    ]
    for name, command in COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        shown = [each for each in parser._actions if each.help != argparse.SUPPRESS]
        usage = [f"playsmith {name} {command.USAGE} [options]", ""]
        usage += [f"playsmith {name} {example}" for example in command.EXAMPLES]
        parts += [f"## `{name}`", command.__doc__, code("text", "\n".join(usage))]
        parts.append(table(["Argument", "Meaning"], map(flag_row, shown)))
    return page("Command reference", *parts)


def flag_row(flag):
    value = flag.metavar or "|".join(flag.choices or [flag.dest.upper()])
    written = " ".join([*flag.option_strings[:1], *[value] * (flag.nargs != 0)])
    meaning = flag.help.replace("%%", "%")
    return f"`{written}`", re.sub(r"(?<![`\w])(--[a-z-]+)", r"`\1`", meaning)


def pages():
    writers = {"python": python_page, "c": c_page, "commands": commands_page}
    return {DOCS / f"reference/{name}.md": write() for name, write in writers.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
