"""This machine's build of the native runtime."""

import hashlib
import os
from pathlib import Path

from playsmith.errors import PlaysmithError
from playsmith.runtime.native import compiler
from playsmith.runtime.native.targets import host_target


def library_path() -> Path:
    """The shared library that PLAYSMITH_LIBRARY names, or else one built on first use and kept."""
    if named := os.environ.get("PLAYSMITH_LIBRARY"):
        if not Path(named).is_file():
            raise PlaysmithError(
                f"PLAYSMITH_LIBRARY is {named}, which is not a file. Name a shared library that "
                "`playsmith sdk c` wrote, or unset it to have one built."
            )
        return Path(named).resolve()
    return cached_build()


def cached_build(*extra: Path) -> Path:
    """A shared library with these further C files, which is built on first use and kept."""
    try:
        from platformdirs import user_cache_path
    except ImportError:  # a shipped game has only the runtime's packages
        raise PlaysmithError(
            "The native runtime's library is needed: ship the one that `playsmith sdk c` writes, "
            "and name it in PLAYSMITH_LIBRARY."
        ) from None

    target = host_target()
    sources = *compiler.inputs(), *extra
    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in sources))
    folder = user_cache_path("playsmith", appauthor=False) / "native"
    folder /= f"{target.name}-{digest.hexdigest()[:16]}"
    path = folder / compiler.shared_name(target)
    if not path.is_file():
        try:
            compiler.build(target, folder, static=False, extra=extra)
        except PlaysmithError:
            if not path.is_file():  # on Windows, another process may have built and locked it
                raise
    return path
