"""Say how runs went and why, and write an HTML page of their curves."""

import argparse
from pathlib import Path

from playsmith.cli import options

USAGE = "RUN..."
EXAMPLES = "results/ball", "results/first results/second --out both.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="a run folder")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="the page (default: report.html in the first run)"
    )
    parser.add_argument("--no-clip", action="store_true", help="do not start the runs' games")


def run(arguments: argparse.Namespace) -> None:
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
