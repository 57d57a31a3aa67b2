"""Writes the native runtime for a game's project.

Each kind is a module here, whose `write(folder, targets)` fills an empty folder. `targets` is empty
if the user has named none.
"""

import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from playsmith.errors import PlaysmithError
from playsmith.runtime.native.targets import find_targets
from playsmith.storage import write_atomically


def write_sdk(kind: str, out: Path, targets: Sequence[str], *, force: bool = False) -> list[Path]:
    """Returns the files. It adds to what `out` holds, and changes no file unless `force`."""
    chosen = find_targets(targets)
    if out.is_file():
        raise PlaysmithError(f"{out} is a file. Give --out a folder.")
    with tempfile.TemporaryDirectory(prefix="playsmith-") as work:
        import_module(f"{__name__}.{kind}").write(Path(work), chosen)
        paths = sorted(path for path in Path(work).rglob("*") if path.is_file())
        files = {out / path.relative_to(work): path.read_bytes() for path in paths}
    same = {path for path, data in files.items() if path.is_file() and path.read_bytes() == data}
    changed = [path for path in files if path.exists() and path not in same]
    if changed and not force:
        others = f" and {len(changed) - 1} more" if changed[1:] else ""
        raise PlaysmithError(
            f"This would replace {changed[0]}{others}. Choose another --out, or add --force."
        )
    for path, data in files.items():
        if path not in same:
            write_atomically(path, data)
    return list(files)
