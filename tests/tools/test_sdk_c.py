"""`playsmith sdk c`. The library's own tests are in C, in sdk/c/tests, and .ci/native runs them."""

import ctypes
import importlib.util
import json
import shutil
import struct
from pathlib import Path

import pytest
from helpers import files_in

from playsmith.errors import PlaysmithError
from playsmith.runtime.native import compiler
from playsmith.runtime.native.library import library_path
from playsmith.runtime.native.targets import TARGETS, find_targets, host_target


@pytest.fixture
def tiny_sdk(monkeypatch, tmp_path):
    """The SDK with one source in place of the library's, which take seconds for each target."""
    sdk = tmp_path / "sources"
    shutil.copytree(compiler.SDK / "c", sdk / "c", ignore=shutil.ignore_patterns("src", "build"))
    others = (name for name in compiler.exported() if name != "ps_version")
    (sdk / "c/src").mkdir()
    (sdk / "c/src/tiny.c").write_text(
        "#ifndef PS_API\n#define PS_API\n#endif\n"
        "typedef struct { float x[3000]; } large;\n"
        "void ps_swap(volatile large *a, volatile large *b) { large c = *a; *a = *b; *b = c; }\n"
        "PS_API int ps_version(void) { large a = {{1}}, b = {{7}}; ps_swap(&a, &b); "
        "return a.x[0]; }\n" + "".join(f"PS_API void {name}(void) {{}}\n" for name in others)
    )
    monkeypatch.setattr(compiler, "SDK", sdk)
    monkeypatch.setattr("playsmith.tools.sdk.c.SDK", sdk)
    return sdk


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("all", list(TARGETS)),
        ("Windows", ["windows-x86_64", "windows-arm64"]),
        ("linux-x86-64", ["linux-x86_64"]),
        ("aarch64-linux-gnu", ["linux-arm64"]),
        ("aarch64-linux-android", ["android-arm64"]),
        ("x86_64-pc-windows-msvc", ["windows-x86_64"]),
        ("macos-arm64", ["macos"]),
        ("ios", ["ios", "ios-simulator"]),
        ("wasm32-freestanding", ["wasm"]),
    ],
)
def test_a_target_may_be_a_system_a_name_or_a_triple(name, targets):
    assert [target.name for target in find_targets([name, name])] == targets


@pytest.mark.parametrize(
    ("platform", "target"),
    [("win-amd64", "windows-x86_64"), ("macosx-14.0-arm64", "macos"), ("win32", None)],
)
def test_the_default_target_is_this_pythons(monkeypatch, platform, target):
    monkeypatch.setattr("sysconfig.get_platform", lambda: platform)
    if target:
        assert host_target().name == target
    else:
        with pytest.raises(PlaysmithError, match="PLAYSMITH_LIBRARY"):
            host_target()


def test_it_writes_a_library_that_loads_with_its_headers_and_sources(cli):
    status, out, _ = cli("sdk", "c", "--out", "my game/sdk", "--json")
    files, folder = json.loads(out)["files"], Path("my game/sdk").resolve()
    shared = f"lib/{host_target().name}/{compiler.shared_name(host_target())}"
    assert status == 0
    assert {"CMakeLists.txt", "include/playsmith.h", "src/program.c", shared} <= files.keys()
    assert not any(name.startswith(("tests", "fuzz")) for name in files)
    library = ctypes.CDLL(str(folder / shared))
    assert library.ps_version() == 1
    assert all(hasattr(library, name) for name in compiler.exported())
    assert not hasattr(library, "ps_run_slice")


def test_each_system_gets_its_own_kind_of_file(cli, tiny_sdk):
    assert cli("sdk", "c", "--out", "sdk", "--target", "macos, windows-arm64,wasm")[0] == 0
    starts = {path.name: data[:4] for path, data in files_in("sdk/lib").items()}
    assert starts["playsmith.dll"][:2] == b"MZ"
    assert starts["playsmith.lib"] == starts["playsmith_static.lib"] == b"!<ar"
    assert starts["playsmith.wasm"] == b"\0asm"
    universal = Path("sdk/lib/macos/libplaysmith.dylib").read_bytes()
    assert struct.unpack_from(">2I", universal) == (0xCAFEBABE, 2)
    for entry in 8, 28:
        processor, _, offset = struct.unpack_from(">3I", universal, entry)
        assert struct.unpack_from("<2I", universal, offset) == (0xFEEDFACF, processor)


def test_it_adds_to_a_folder_and_replaces_a_changed_file_only_by_force(cli, tiny_sdk):
    assert cli("sdk", "c", "--out", "sdk", "--target", "wasm")[0] == 0
    assert cli("sdk", "c", "--out", "sdk", "--target", "wasm", "--target", "android-arm64")[0] == 0
    Path("sdk/example/keepers.c").write_text("mine")
    before = files_in("sdk")
    status, _, error = cli("sdk", "c", "--out", "sdk", "--target", "wasm")
    assert (status, files_in("sdk")) == (2, before)
    assert "keepers.c" in error and "--force" in error
    assert cli("sdk", "c", "--out", "sdk", "--target", "wasm", "--force")[0] == 0
    assert files_in("sdk").keys() == before.keys()
    assert "main" in Path("sdk/example/keepers.c").read_text()


def test_mistakes_get_one_message_and_write_nothing(cli, monkeypatch):
    Path("file").touch()
    assert "Did you mean 'windows'" in cli("sdk", "c", "--out", "sdk", "--target", "winows")[2]
    assert "is a file" in cli("sdk", "c", "--out", "file")[2]
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    status, _, error = cli("sdk", "c", "--out", "sdk")
    assert status == 2 and "pip install ziglang" in error
    assert not Path("sdk").exists()


def test_this_machines_library_is_built_again_only_when_a_source_changes(monkeypatch, tiny_sdk):
    monkeypatch.delenv("PLAYSMITH_LIBRARY", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: Path("cache").resolve())
    first, source = library_path(), tiny_sdk / "c/src/tiny.c"
    built = first.stat().st_mtime_ns
    assert (library_path(), first.stat().st_mtime_ns) == (first, built)
    source.write_text(source.read_text().replace("{{7}}", "{{8}}"))
    assert [ctypes.CDLL(str(path)).ps_version() for path in (first, library_path())] == [7, 8]

    monkeypatch.setenv("PLAYSMITH_LIBRARY", str(first))
    assert library_path() == first
    monkeypatch.setenv("PLAYSMITH_LIBRARY", "missing")
    with pytest.raises(PlaysmithError, match="not a file"):
        library_path()
