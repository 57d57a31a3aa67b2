"""How many of a seeded sample of mutmut's mutants the quick tests catch.

    python benchmarks/mutants.py [--seed 0] [--count 300]

mutmut makes the mutants: one change inside one function. It leaves alone type annotations,
properties and whatever is outside a function. Each is written into a temporary copy of the
checkout, and meets the tests that reach its statement, quickest first, until one fails.

Only test files that import a mutated package take part, less their slow tests, so the score is a
lower bound on the whole suite's. All limits are in CPU time. It needs `fork`, so not Windows.

Run it again to resume. After tests have been added, only the survivors are tried again.
"""

import argparse
import ast
import compileall
import contextlib
import difflib
import gc
import hashlib
import importlib
import importlib.util
import json
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import coverage
import pytest
from harness import HERE, WORK, table
from mutmut.mutation.file_mutation import create_mutations

PACKAGES = "algorithms", "experience", "trainers"
HUNG = 900  # seconds by the clock, for a test that waits without using the processor


def digest(*paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def sources():
    return [path for name in PACKAGES for path in sorted(Path("src").glob(f"*/{name}/**/*.py"))]


def test_files():
    """Those that import a mutated package, themselves or through one of the tests' helpers."""

    def importing(modules):
        pattern = re.compile(rf"^\s*(from|import) ({'|'.join(modules)})\b", re.MULTILINE)
        return [path for path in everything if pattern.search(path.read_text("utf-8"))]

    everything = sorted(Path("tests").rglob("*.py"))
    modules = [rf"playsmith\.{name}" for name in PACKAGES]
    modules += [path.stem for path in importing(modules) if path.stem != "conftest"]
    return [path for path in importing(modules) if path.match("test_*.py")]


def draw(seed, count):
    """How many mutants there are, and a sample of them."""
    found = []
    for path in sources():
        module, mutations, *_ = create_mutations(str(path), path.read_text("utf-8"))
        found += [(path, module, each) for each in mutations if _in_function(each)]
    sample = []
    for path, module, mutation in random.Random(seed).sample(found, count):
        code = module.deep_replace(mutation.original_node, mutation.mutated_node).code
        line = mutation.source_span.start_line
        statements = (
            each for each in ast.walk(ast.parse(module.code)) if isinstance(each, ast.stmt)
        )
        spans = (range(each.lineno, each.end_lineno + 1) for each in statements)
        changes = difflib.unified_diff(module.code.splitlines(), code.splitlines(), n=0)
        mutant = {"path": str(path), "line": line, "code": code, "diff": list(changes)[3:]}
        mutant["statement"] = list(min((span for span in spans if line in span), key=len))
        mutant["function"] = mutation.contained_by_top_level_function.name.value
        sample.append(mutant)
    return len(found), sample


def _in_function(mutation):
    return type(mutation.contained_by_top_level_function).__name__ == "FunctionDef"


class Plugin:
    """Runs tests in a given order, each within its limit, and writes a line for each event."""

    def __init__(self, log, limits, trace):
        self.log, self.limits, self.trace = log, limits, trace

    def write(self, **event):
        print(json.dumps(event), file=self.log, flush=True)

    def pytest_collectreport(self, report):
        if report.failed:
            self.write(test=report.nodeid, outcome="failed")

    def pytest_collection_modifyitems(self, items):
        if self.limits:
            by_name = {item.nodeid: item for item in items}
            items[:] = [by_name[name] for name in self.limits]
            return
        installed = [
            name
            for name, module in list(sys.modules.items())
            if "site-packages" in (vars(module).get("__file__") or "")
        ]
        tests = [item.nodeid for item in items]
        self.write(tests=tests, installed=installed, environment=dict(os.environ))
        items.clear()

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self.outcome = report.outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self.write(test=item.nodeid, outcome="unfinished")
        tracer = coverage.Coverage(None, include=list(map(str, sources()))) if self.trace else None
        self.outcome, started = "passed", time.process_time()
        signal.setitimer(signal.ITIMER_PROF, self.limits[item.nodeid])
        signal.alarm(HUNG)
        with tracer.collect() if tracer else contextlib.nullcontext():
            result = yield
        seconds, lines = time.process_time() - started, {}
        if tracer:
            data = tracer.get_data()
            root = item.config.rootpath
            lines = {os.path.relpath(f, root): data.lines(f) for f in data.measured_files()}
        self.write(test=item.nodeid, outcome=self.outcome, seconds=seconds, lines=lines)
        return result


def run_pytest(files, limits=None, trace=False):
    """The events of a forked pytest, up to its first failure. With no limits, it only collects."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        if not (child := os.fork()):
            try:
                for stream in 1, 2:
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                tempfile.tempdir = folder
                options = "-xq", "--assert=plain", "--tb=no", "-oaddopts=", "-pno:cacheprovider"
                pytest.main([*options, *map(str, files)], [Plugin(log, limits, trace)])
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == -signal.SIGALRM:
            sys.exit(f"A test in {files} hung.")
        log.seek(0)
        return [json.loads(line) for line in log]


def run_tests(limits, trace=False):
    """By test, how it ended. One that crashed or ran out of time is `unfinished`."""
    files = dict.fromkeys(name.partition("::")[0] for name in limits)
    if not (events := run_pytest(files, limits, trace)):
        sys.exit(f"pytest did not start on {list(files)}.")
    return {event["test"]: event for event in events}


def first_failure(tests):
    limits = {name: 10 + 3 * test["seconds"] for name, test in tests.items()}
    ended = run_tests(limits) if tests else {}
    return next((each for each in ended.values() if each["outcome"] != "passed"), None)


def survey(names, slow):
    """The time and the lines of each test that passes within `slow` seconds.

    Each test function has a process of its own, so that no other's caches hide lines from it.
    """
    quick = {}
    for function in dict.fromkeys(name.partition("[")[0] for name in names):
        cases = {name: slow for name in names if name.partition("[")[0] == function}
        for name, test in run_tests(cases, trace=True).items():
            if test["outcome"] == "passed":
                quick[name] = test
            else:
                print(f"left out ({test['outcome']}): {name}", file=sys.stderr)
    return quick


def choose(mutant, tests, killers, budget):
    """Those that reach it, quickest first, but led by any that killed another in its function."""
    reach = [
        name
        for name, test in tests.items()
        if set(test["lines"].get(mutant["path"], ())) & set(mutant["statement"])
    ]
    chosen, cases = {}, Counter()
    order = {}
    for name in sorted(reach, key=lambda name: tests[name]["seconds"]):
        function = name.partition("[")[0]
        # A test's further cases seldom catch what its first missed, so they count as slower.
        cases[function] += tests[name]["seconds"]
        order[name] = name not in killers, cases[function]
    for name in sorted(order, key=order.get):
        if tests[name]["seconds"] <= budget:
            budget -= tests[name]["seconds"]
            chosen[name] = tests[name]
    return chosen


@contextlib.contextmanager
def applied(mutant):
    path = Path(mutant["path"])
    original, compiled = path.read_bytes(), Path(importlib.util.cache_from_source(path))
    try:
        path.write_text(mutant["code"], "utf-8")
        compiled.unlink(missing_ok=True)  # Python would tell it is stale only by size and second
        yield
    finally:
        path.write_bytes(original)
        compileall.compile_file(path, force=True, quiet=1)


def kept(path, measure, *arguments):
    if not path.exists():
        keep(path, measure(*arguments))
    return json.loads(path.read_text())


def keep(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_text(json.dumps(data))
    path.with_suffix(".part").replace(path)


def measure(options):
    folder, files = WORK / "mutants" / digest(*sources()), test_files()
    *errors, collected = run_pytest(files)
    if errors:
        sys.exit(f"These do not import: {errors}")
    # The libraries load once, as conftest.py sets them up. JAX starts threads only in the children.
    os.environ |= collected["environment"]
    for name in collected["installed"]:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    gc.freeze()

    tests, versions = {}, {str(path): digest(path) for path in files}
    for file, version in versions.items():
        names = [name for name in collected["tests"] if name.startswith(f"{file}::")]
        tests |= kept(folder / f"tests-{version}-{options.slow}.json", survey, names, options.slow)

    name = f"{options.seed}-{options.count}"
    total, sample = kept(folder / f"sample-{name}.json", draw, options.seed, options.count)
    path = folder / f"results-{name}.json"
    results = kept(path, lambda: [{"met": [], "killer": None} for _ in sample])
    for number, (mutant, result) in enumerate(zip(sample, results, strict=True)):
        unmet = {file for file, version in versions.items() if version not in result["met"]}
        if result["killer"] in tests or not (unmet or result["killer"]):
            continue
        killers = {
            other["killer"]
            for each, other in zip(sample, results, strict=True)
            if (each["path"], each["function"]) == (mutant["path"], mutant["function"])
        }
        new = {n: t for n, t in tests.items() if result["killer"] or n.partition("::")[0] in unmet}
        with applied(mutant):
            failure = first_failure(choose(mutant, new, killers, options.budget))
        result |= {"killer": failure and failure["test"], "met": list(versions.values())}
        result["outcome"] = failure and failure["outcome"]
        result.setdefault("killed_at_first", bool(failure))
        keep(path, results)
        print(number, f"{mutant['path']}:{mutant['line']}", result["killer"], file=sys.stderr)

    killers = {each["killer"] for each in results}
    if failure := first_failure({name: tests[name] for name in tests if name in killers}):
        sys.exit(f"{failure['test']} fails with no mutant, so its kills mean nothing.")
    print(f"{len(sample)} of {total:,} mutants, seed {options.seed}, against {len(tests)} tests.\n")
    return list(zip(sample, results, strict=True))


def report(tried):
    def row(name, results):
        killed = [each for each in results if each["killer"]]
        counts = sum(each["killed_at_first"] for each in results), len(killed)
        shares = (f"{count} ({count / max(1, len(results)):.1%})" for count in counts)
        return name, len(results), *shares, sum(each["outcome"] == "unfinished" for each in killed)

    rows = [row(name, [r for m, r in tried if name in Path(m["path"]).parts]) for name in PACKAGES]
    header = "Package", "Mutants", "Killed at first", "Killed", "By a crash or a timeout"
    table(header, [*rows, row("All", [result for _, result in tried])])
    for mutant, result in sorted(tried, key=lambda pair: (pair[0]["path"], pair[0]["line"])):
        if not result["killer"]:
            print(f"\n{mutant['path']}:{mutant['line']} survives", *mutant["diff"], sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--slow", type=int, default=6, help="seconds that make a test slow")
    parser.add_argument("--budget", type=int, default=20, help="seconds of tests for a mutant")
    options = parser.parse_args()
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(WORK / "mutants/compiled"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = os.environ["PJRT_NPROC"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder).resolve() / "checkout"
        ignored = shutil.ignore_patterns(".*", "__pycache__", "node_modules")
        shutil.copytree(HERE.parent, copy, ignore=ignored)
        sys.path.remove(str(HERE.parent / "tests"))
        sys.path.insert(0, str(copy / "src"))
        with contextlib.chdir(copy):
            for code in "src", "tests":
                compileall.compile_dir(code, quiet=1)
            report(measure(options))


if __name__ == "__main__":
    main()
