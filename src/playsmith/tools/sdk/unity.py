"""The Unity package: its C#, the native runtime for each platform, and Unity's `.meta` files."""

import json
import logging
import re
import shutil
import uuid
from pathlib import Path
from typing import NamedTuple

import playsmith
from playsmith.errors import PlaysmithError
from playsmith.runtime.native.compiler import SDK, build
from playsmith.runtime.native.targets import TARGETS, Target, host_target

_log = logging.getLogger(__name__)
# A file's GUID is made from this and its path. Scenes refer to GUIDs, so neither may ever change.
_GUIDS = uuid.UUID("5d0c8a5e-3f0b-4b7e-9a53-6f1f2c7d9e41")
_PLUGINS, _SOURCE = "Plugins", "Source"
_PLAIN_ON_THE_WEB = """\
/* Unity's Emscripten may announce SSE2 and SIMD, and yet lack their headers. */
#ifdef __EMSCRIPTEN__
#define PLAYSMITH_PLAIN_C 1
#endif

"""
_GROUPS = {  # of each platform that a plug-in can be enabled for
    "Android": "Android",
    "Editor": "Editor",
    "Linux64": "Standalone",
    "OSXUniversal": "Standalone",
    "WebGL": "WebGL",
    "Win": "Standalone",
    "Win64": "Standalone",
    "iOS": "iPhone",
}
_IMPORTERS = {
    ".asmdef": "AssemblyDefinitionImporter",
    ".asmref": "AssemblyDefinitionReferenceImporter",
    ".cs": "MonoImporter",
    ".json": "PackageManifestImporter",
    ".md": "TextScriptImporter",
    ".yaml": "TextScriptImporter",
}


class _Plugin(NamedTuple):
    """Where Unity uses the files of one folder."""

    platforms: tuple[str, ...]
    cpu: str = "AnyCPU"
    editor: str | None = None  # the system whose Editor loads it


_PLUGIN_FOLDERS = {
    "linux-x86_64": _Plugin(("Linux64",), "x86_64", "Linux"),
    "windows-x86_64": _Plugin(("Win64",), "x86_64", "Windows"),
    "macos": _Plugin(("OSXUniversal",), "AnyCPU", "OSX"),
    "android-arm64": _Plugin(("Android",), "ARM64"),
    "android-x86_64": _Plugin(("Android",), "X86_64"),
    _SOURCE: _Plugin(("iOS", "WebGL")),
}


def write(folder: Path, targets: list[Target]) -> None:
    libraries = _choose_libraries(targets)
    left_out = shutil.ignore_patterns(".*", "__pycache__", "tests")
    shutil.copytree(SDK / "unity", folder, ignore=left_out, dirs_exist_ok=True)
    manifest = json.loads((folder / "package.json").read_bytes())
    manifest["version"] = playsmith.__version__
    (folder / "package.json").write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    _write_sources(folder / _PLUGINS / _SOURCE)
    for target in libraries:
        _log.info(f"Building for {target.name}")
        build(target, folder / _PLUGINS / target.name, static=False)
    for path in list(folder.rglob("*")):
        if not path.name.endswith("~"):  # Unity does not import such a folder
            meta = _meta(path.relative_to(folder), path.is_dir())
            path.with_name(f"{path.name}.meta").write_bytes(meta.encode())


def _choose_libraries(targets: list[Target]) -> list[Target]:
    """Those that were asked for, or else all. This machine's Editor always gets its own."""
    usable = [target for target in TARGETS.values() if target.name in _PLUGIN_FOLDERS]
    if targets and not any(each in usable or each.system in ("ios", "wasm") for each in targets):
        raise PlaysmithError(
            f"The Unity package has no library for {targets[0].name}. Choose from "
            f"{', '.join(target.name for target in usable)}, ios and wasm."
        )
    return [each for each in usable if not targets or each in targets or each == host_target()]


def _write_sources(folder: Path) -> None:
    """Unity compiles every plug-in's sources side by side, so these get names of their own."""

    def renamed(name: str) -> str:
        return name if name.startswith("playsmith") else f"playsmith_{name}"

    folder.mkdir(parents=True)
    for path in (SDK / "c/include/playsmith.h", *(SDK / "c/src").glob("*.[ch]")):
        text = re.sub(
            r'#include "(?:[^"]*/)?([^"/]+)"',
            lambda found: f'#include "{renamed(found[1])}"',
            path.read_text(encoding="utf-8"),
        )
        first = _PLAIN_ON_THE_WEB if path.name == "kernels.h" else ""
        (folder / renamed(path.name)).write_bytes((first + text).encode())


def _meta(path: Path, is_folder: bool) -> str:
    lines = ["fileFormatVersion: 2", f"guid: {uuid.uuid5(_GUIDS, path.as_posix()).hex}"]
    if is_folder:
        lines += ["folderAsset: yes", "DefaultImporter:"]
    elif path.parts[0] == _PLUGINS:
        lines += ["PluginImporter:", "  serializedVersion: 2"]
        lines += ["  isPreloaded: 0", "  isOverridable: 0", "  isExplicitlyReferenced: 0"]
        lines += ["  platformData:", *_platform_data(_PLUGIN_FOLDERS[path.parts[1]])]
    else:
        lines += [f"{_IMPORTERS[path.suffix]}:"]
        lines += ["  serializedVersion: 2", "  executionOrder: 0"] * (path.suffix == ".cs")
    lines += ["  externalObjects: {}", "  userData:", "  assetBundleName:", "  assetBundleVariant:"]
    return "\n".join(lines) + "\n"


def _platform_data(plugin: _Plugin) -> list[str]:
    def row(key: str, enabled: bool, settings: dict[str, object]) -> list[str]:
        head = ["  - first:", f"      {key}", "    second:", f"      enabled: {int(enabled)}"]
        values = [f"        {name}: {value}" for name, value in settings.items()]
        return [*head, "      settings:" if values else "      settings: {}", *values]

    used: dict[str, dict[str, object]] = {name: {"CPU": plugin.cpu} for name in plugin.platforms}
    if "Android" in used:
        used["Android"]["Is16KbAligned"] = "true"
    if plugin.editor:
        used["Editor"] = {"CPU": plugin.cpu, "DefaultValueInitialized": "true", "OS": plugin.editor}
    lines = row("'': Any", False, {f"Exclude {name}": int(name not in used) for name in _GROUPS})
    lines += row("Any:", False, {})
    for name, group in _GROUPS.items():
        unused = {"DefaultValueInitialized": "true"} if name == "Editor" else {}
        lines += row(f"{group}: {name}", name in used, used.get(name, {**unused}))
    return lines
