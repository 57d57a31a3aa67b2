"""Compiles a Unity package as its assembly definitions say, and runs C# under Mono and .NET.

It needs `mono` on the PATH, and a `dotnet` whose SDK has the reference for .NET Standard 2.1.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
RUNTIMES = "mono", "dotnet"
ML_AGENTS = "Unity.ML-Agents"


def tool(name):
    if not (found := shutil.which(name)):
        raise SystemExit(f"{name} is not on the PATH. .ci/unity shows how to install it.")
    return Path(found).resolve()


def in_dotnet(pattern):
    return max(tool("dotnet").parent.glob(pattern))


def compile_assembly(out, sources, references=(), flags=(), rules=None):
    """Compiles C# 9 for .NET Standard 2.1, with warnings as errors. `rules` runs the analysers."""
    standard = in_dotnet("packs/NETStandard.Library.Ref/*/ref/netstandard2.1/netstandard.dll")
    command = [tool("dotnet"), in_dotnet("sdk/*/Roslyn/bincore/csc.dll"), "-nologo", "-noconfig"]
    command += ["-shared", "-keepalive:5"]  # one compiler process serves calls that come in a row
    command += ["-nostdlib", "-langversion:9", "-optimize", "-warn:9", "-warnaserror", *flags]
    command += [f"-out:{out}", f"-target:{'exe' if out.suffix == '.exe' else 'library'}"]
    command += [f"-reference:{each}" for each in (standard, *references)]
    if rules:
        sdk = in_dotnet("sdk/*/Sdks/Microsoft.NET.Sdk")
        analysers = [*sdk.glob("analyzers/*NetAnalyzers.dll"), *sdk.glob("codestyle/cs/*Style.dll")]
        command += [f"-analyzer:{each}" for each in analysers if "VisualBasic" not in each.name]
        configs = sdk / "analyzers/build/config/analysislevel_9_all.globalconfig", *rules
        command += [f"-analyzerconfig:{each}" for each in configs]
    done = subprocess.run([*command, *sources], capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    if out.suffix == ".exe":
        framework = {
            "name": "Microsoft.NETCore.App",
            "version": in_dotnet("shared/Microsoft.NETCore.App/*").name,
        }
        properties = {"System.Globalization.Invariant": True}
        options = {"framework": framework, "configProperties": properties}
        out.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return out


def assemblies(package):
    """Each assembly's definition and sources, by name. A file belongs to the nearest definition."""
    definitions = {each.parent: json.loads(each.read_text()) for each in package.rglob("*.asm?ef")}
    found = {}
    for source in sorted(package.rglob("*.cs")):
        if not any(part.endswith("~") for part in source.relative_to(package).parts):
            own = next(definitions[folder] for folder in source.parents if folder in definitions)
            found.setdefault(own.get("name") or own["reference"], (own, []))[1].append(source)
    return found


def compile_package(package, out, analyse=False):
    """Compiles the stand-ins, the package, and then its samples with the checks, into `out`."""
    own = [HERE / "package.globalconfig"] * analyse
    loose = [*own, HERE / "tests.globalconfig"] * analyse
    parts, stand_ins = assemblies(package), HERE / "stand_ins"

    def dll(name):
        return out / f"{name}.dll"

    engine, editor = dll("UnityEngine"), dll("UnityEditor")
    compile_assembly(engine, [stand_ins / "UnityEngine.cs"], rules=loose)
    compile_assembly(editor, [stand_ins / "UnityEditor.cs"], [engine], rules=loose)
    _, hook = parts.pop(ML_AGENTS)
    compile_assembly(dll(ML_AGENTS), [stand_ins / "MLAgents.cs", *hook], [engine], rules=loose)
    for name in sorted(parts, key=lambda name: len(parts[name][0].get("references", ()))):
        definition, sources = parts[name]
        references = [dll(each) for each in definition.get("references", ())]
        references += [engine] * (not definition.get("noEngineReferences"))
        references += [editor] * (definition.get("includePlatforms") == ["Editor"])
        # With -doc, whatever is public must have its comment.
        flags = [f"-doc:{out / name}.xml", *["-unsafe"] * definition.get("allowUnsafeCode", False)]
        compile_assembly(dll(name), sources, references, flags, own)
    sources = [*package.glob("Samples~/*/*.cs"), *HERE.glob("checks/*.cs")]
    references = [engine, editor, *map(dll, [ML_AGENTS, *parts])]
    return compile_assembly(out / "Checks.exe", sources, references, ["-nowarn:649"], loose)


def run(runtime, program, *arguments, **environment):
    """What a program printed. The native library must lie beside it."""
    command = [tool(runtime), program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout
