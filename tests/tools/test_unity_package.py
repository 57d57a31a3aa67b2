"""The structure of the package that `playsmith sdk unity` writes. .ci/unity runs its C#."""

import json
import re
from pathlib import Path

import pytest
from helpers import files_in
from ruamel.yaml import YAML

import playsmith
from playsmith.runtime.native.compiler import exported, shared_name
from playsmith.runtime.native.targets import host_target
from playsmith.tools.sdk import unity

PLATFORMS = {
    "android-arm64/libplaysmith.so": {"Android": "ARM64"},
    "android-x86_64/libplaysmith.so": {"Android": "X86_64"},
    "linux-x86_64/libplaysmith.so": {"Linux64": "x86_64", "Editor": "x86_64 Linux"},
    "macos/libplaysmith.dylib": {"OSXUniversal": "AnyCPU", "Editor": "AnyCPU OSX"},
    "windows-x86_64/playsmith.dll": {"Win64": "x86_64", "Editor": "x86_64 Windows"},
}


@pytest.fixture
def write(cli, monkeypatch):
    """Writes the package with empty files for its libraries, which take long to compile."""

    def build(target, folder, static):
        folder.mkdir()
        (folder / shared_name(target)).touch()

    def run(out, *flags):
        assert cli("sdk", "unity", "--out", out, *flags)[0] == 0
        return Path(out)

    monkeypatch.setattr(unity, "build", build)
    return run


def meta_of(path):
    return YAML(typ="safe").load(path.with_name(f"{path.name}.meta"))


def test_every_asset_has_a_meta_file_with_a_guid_of_its_own(write):
    package = write("package")
    assets = {path for path in package.rglob("*") if path.suffix != ".meta"} - {
        package / "Samples~"
    }
    assert {path.with_suffix("") for path in package.rglob("*.meta")} == assets
    guids = set()
    for path in assets:
        meta = meta_of(path)
        assert (meta["fileFormatVersion"], "folderAsset" in meta) == (2, path.is_dir())
        guids |= {re.fullmatch("[0-9a-f]{32}", meta["guid"])[0]}
    assert len(guids) == len(assets)
    first, again = (
        {p.relative_to(x): data for p, data in files_in(x).items()}
        for x in (package, write("again"))
    )
    assert first == again


def test_the_guids_that_scenes_and_assets_refer_to_never_change(write):
    package = write("package")
    for path, guid in {
        "Runtime/Components/Learning.cs": "6b5ed4795dc157fd86627716b5701813",
        "Runtime/Components/BundleAsset.cs": "f02a7dee22ec5a0ea260162afe89b226",
        "Editor/BundleImporter.cs": "a803c34e5d2358f0a2ed91ccba02f29c",
    }.items():
        assert meta_of(package / path)["guid"] == guid


def test_each_plugin_is_enabled_for_its_own_platform_only(write):
    plugins, found = write("package") / "Plugins", {}
    for path in plugins.glob("*/*.meta"):
        path, enabled = path.with_suffix(""), {}
        (anywhere, *rows) = meta_of(path)["PluginImporter"]["platformData"]
        for row in anywhere, *rows:
            (platform,), settings = row["first"].values(), row["second"]["settings"]
            if row["second"]["enabled"]:
                enabled[platform] = f"{settings['CPU']} {settings.get('OS', '')}".strip()
        included = {key for key, out in anywhere["second"]["settings"].items() if not out}
        assert included == {f"Exclude {platform}" for platform in enabled}
        found[path.relative_to(plugins).as_posix()] = enabled
    sources = {name: found.pop(name) for name in list(found) if name.startswith("Source/")}
    assert found == PLATFORMS
    assert {tuple(sorted(each)) for each in sources.values()} == {("WebGL", "iOS")}
    for name in sources:
        included = re.findall(r'#include "(.*)"', (plugins / name).read_text(encoding="utf-8"))
        assert {f"Source/{each}" for each in included} <= sources.keys()


def test_the_manifest_and_the_assemblies_name_what_exists(write):
    package = write("package")
    manifest = json.loads((package / "package.json").read_bytes())
    assert manifest["version"] == playsmith.__version__
    assert all(any((package / each["path"]).glob("*.cs")) for each in manifest["samples"])
    assert {"README.md", "LICENSE.md"} <= {path.name for path in package.iterdir()}
    assemblies = [json.loads(path.read_bytes()) for path in package.rglob("*.asmdef")]
    names = {each["name"] for each in assemblies} | {"Unity.ML-Agents"}
    assert {name for each in assemblies for name in each.get("references", ())} <= names
    assert "playsmith" not in map(str.lower, names)  # which on Windows is the native library's file
    binding = (package / "Runtime/Binding/Native.cs").read_text(encoding="utf-8")
    assert {"ps_open"} <= set(re.findall(r"extern \S+ (\w+)\(", binding)) <= set(exported())


def test_chosen_targets_come_with_the_editors_own(write, cli):
    folders = {
        path.parent.name for path in write("some", "--target", "android-arm64").glob("Plugins/*/*")
    }
    own = {host_target().name} & {name.split("/")[0] for name in PLATFORMS}
    assert folders == {"Source", "android-arm64", *own}
    status, _, err = cli("sdk", "unity", "--out", "none", "--target", "linux-arm64")
    assert (status, "no library for linux-arm64" in err, Path("none").exists()) == (2, True, False)
