"""The platforms that the native runtime is built for."""

import sysconfig
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from playsmith.errors import PlaysmithError, suggest

System = Literal["linux", "windows", "macos", "android", "ios", "wasm"]


class Target(NamedTuple):
    """One platform. With several triples, each of its libraries holds them all."""

    name: str
    system: System
    triples: tuple[str, ...]  # as Zig spells them, with the oldest system that is supported


TARGETS = {
    target.name: target
    for target in (
        Target("linux-x86_64", "linux", ("x86_64-linux-none",)),
        Target("linux-arm64", "linux", ("aarch64-linux-none",)),
        Target("windows-x86_64", "windows", ("x86_64-windows-msvc",)),
        Target("windows-arm64", "windows", ("aarch64-windows-msvc",)),
        Target("macos", "macos", ("x86_64-macos.10.13", "aarch64-macos.11.0")),
        Target("android-arm64", "android", ("aarch64-linux-android.21",)),
        Target("android-x86_64", "android", ("x86_64-linux-android.21",)),
        Target("ios", "ios", ("aarch64-ios.13.0",)),
        Target("ios-simulator", "ios", ("x86_64-ios.14.0-simulator", "aarch64-ios.14.0-simulator")),
        Target("wasm", "wasm", ("wasm32-freestanding",)),
    )
}
_SYNONYMS = {
    "aarch64": "arm64",
    "amd64": "x86_64",
    "x64": "x86_64",
    "win": "windows",
    "mac": "macos",
    "macosx": "macos",
    "darwin": "macos",
    "web": "wasm",
    "wasm32": "wasm",
    "webassembly": "wasm",
}
# Words of a triple that choose nothing here, since the library calls no C library.
_IGNORED = {"apple", "freestanding", "gnu", "msvc", "musl", "none", "pc", "unknown"}


def find_targets(names: Iterable[str]) -> list[Target]:
    """The targets that these select: each is a target's name, a system, a triple or `all`."""
    found: dict[Target, None] = {}
    for name in names:
        if not (matches := _matching(name)):
            choices = {*TARGETS, *get_args(System), "all"}
            raise PlaysmithError(f"There is no target {name!r}. {suggest(name, choices)}")
        found |= dict.fromkeys(matches)
    return list(found)


def host_target() -> Target:
    """The target whose library this Python can load."""
    platform = sysconfig.get_platform()  # such as win-amd64 or macosx-11.0-universal2
    if matches := _matching("macos" if platform.startswith("macos") else platform):
        return matches[0]
    raise PlaysmithError(
        f"The native runtime has no ready-made build for {platform}. Compile the sources that "
        "`playsmith sdk c --target all` writes, and name the library in PLAYSMITH_LIBRARY."
    )


def _matching(name: str) -> list[Target]:
    if name.lower() == "all":
        return list(TARGETS.values())
    wanted = _words(name) - _IGNORED
    if "android" in wanted:
        wanted -= {"linux"}
    return [target for target in TARGETS.values() if wanted and wanted <= _described_by(target)]


def _described_by(target: Target) -> set[str]:
    processors = (triple.split("-")[0] for triple in target.triples)
    return _words("-".join([target.name, *processors]))


def _words(name: str) -> set[str]:
    words = name.lower().replace("x86-64", "x86_64").split("-")
    return {_SYNONYMS.get(word, word) for word in words}
