"""Say how runs went and why, or what a player's character has learned, and write a page."""

import argparse
from pathlib import Path

from playsmith.cli import options
from playsmith.errors import PlaysmithError

USAGE = "RUN..."
EXAMPLES = "results/ball", "results/first results/second --out both.html", "boss --save saves/ann"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", type=Path, nargs="+", help="a run folder, or with --save a bundle"
    )
    options.add_save(parser)
    parser.add_argument("--env", help="with --save: the game, if the bundle does not name it")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the page (default: report.html in the first run; for a save, in this folder)",
    )
    parser.add_argument("--no-clip", action="store_true", help="do not start the runs' games")


def run(arguments: argparse.Namespace) -> None:
    from playsmith.config.flag_conflicts import warn_no_effect
    from playsmith.evaluation.player_save import refuse_lone_save

    for path in arguments.runs:
        refuse_lone_save(path)
    if arguments.no_clip or not arguments.save:
        warn_no_effect({"env": arguments.env}, "it is for playing a save, without --no-clip")
    (_report_save if arguments.save else _report_runs)(arguments)


def _report_save(arguments: argparse.Namespace) -> None:
    from playsmith.storage import write_atomically
    from playsmith.tools.report.save_facts import read_save_facts
    from playsmith.tools.report.save_page import make_save_page

    bundle, *others = arguments.runs
    if others:
        raise PlaysmithError("--save goes with one bundle: the one that the game shipped with.")
    with options.reporting(arguments.json) as report:
        facts = read_save_facts(bundle, arguments.save, arguments.env, not arguments.no_clip)
        out = arguments.out or Path("report.html")
        write_atomically(out, make_save_page(facts).encode())
        findings = {str(arguments.save): facts.findings()}
        report |= {"file": out, "findings": findings, "save": facts.to_json()}
        print(*facts.findings(), f"Wrote {out}", sep="\n")


def _report_runs(arguments: argparse.Namespace) -> None:
    from playsmith.results.diagnosis.facts import read_facts
    from playsmith.results.diagnosis.verdict import diagnose, findings
    from playsmith.storage import write_atomically
    from playsmith.tools.report.page import make_page

    with options.reporting(arguments.json) as report:
        runs = [read_facts(path) for path in arguments.runs]
        out = arguments.out or arguments.runs[0] / "report.html"
        write_atomically(out, make_page(runs, clips=not arguments.no_clip).encode())
        report |= {"file": out, "findings": {}, "verdicts": {}}
        for each in runs:
            name, verdicts = str(each.folder.path), diagnose(each)
            report["findings"][name] = findings(each, verdicts)
            report["verdicts"][name] = {x.behavior: x.to_json() for x in verdicts}
            for finding in report["findings"][name]:
                print(f"{name}: {finding}")
        print(f"Wrote {out}")
