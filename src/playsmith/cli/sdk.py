"""Build the native runtime, ready to drop into a game's project."""

import argparse
from pathlib import Path

from playsmith.cli import options

USAGE = "KIND --out DIR"
EXAMPLES = (
    "c --out playsmith",
    "c --out playsmith --target windows --target android-arm64",
    "unity --out MyGame/Packages/com.playsmith.learning",
    "web --out my-game/playsmith",
)
# Each is a module of playsmith.tools.sdk.
KINDS = {
    "c": "a header, libraries and sources for any engine",
    "unity": "a package with which ML-Agents characters learn in the built game",
    "web": "an ES module with TypeScript types, for browsers and Node",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "; ".join(f"{kind}: {text}" for kind, text in KINDS.items())
    parser.add_argument("kind", metavar="KIND", choices=KINDS, help=about)
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="where to write it")
    parser.add_argument(
        "--target",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",")],
        default=[],
        metavar="T",
        help="linux, windows, macos, android, ios, wasm or all, perhaps with -x86_64 or -arm64; "
        "may be repeated (default for c: this machine; for unity: all)",
    )
    parser.add_argument("--force", action="store_true", help="replace files in DIR that differ")


def run(arguments: argparse.Namespace) -> None:
    from playsmith.tools.sdk import write_sdk

    with options.reporting(arguments.json) as report:
        out = arguments.out.expanduser()
        files = write_sdk(arguments.kind, out, arguments.target, force=arguments.force)
        sizes = {path.relative_to(out).as_posix(): path.stat().st_size for path in files}
        report |= {"kind": arguments.kind, "out": out, "files": sizes}
        print(f"Wrote {len(files)} files to {out}")
        for name, size in sizes.items():
            if Path(name).suffix in (".so", ".dll", ".dylib", ".wasm", ".a", ".lib"):
                print(f"  {name} ({size / 1000:,.0f} kB)")
