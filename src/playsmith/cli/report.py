"""Write one HTML page with the curves, findings and differences of some runs."""

import argparse
from pathlib import Path

from playsmith.cli.common import add_json_argument, reporting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="a run folder")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="(default: report.html in the first run)"
    )
    parser.add_argument("--no-clip", action="store_true", help="do not start the runs' games")
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.storage import write_atomically
    from playsmith.training.report.facts import read_facts
    from playsmith.training.report.findings import find
    from playsmith.training.report.page import make_page

    with reporting(arguments.json) as report:
        runs = [read_facts(path) for path in arguments.runs]
        out = arguments.out or arguments.runs[0] / "report.html"
        write_atomically(out, make_page(runs, clips=not arguments.no_clip).encode())
        findings = {str(each.folder.path): list(find(each)) for each in runs}
        report |= {"file": out, "findings": findings}
        for name, found in findings.items():
            for finding in found:
                print(f"{name}: {finding}")
        print(f"Wrote {out}")
