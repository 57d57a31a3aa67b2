"""The manual's C# compiles against the binding."""

import pytest
from code_blocks import code_in
from csharp import HERE, compile_assembly

# By page, a whole source file with BLOCK in the place of the sample.
AROUND = {
    "godot": """BLOCK
namespace Godot
{
    public class Node { public virtual void _Ready() {} public virtual void _ExitTree() {}
                        public virtual void _Process(double delta) {} }
    public static class ProjectSettings { public static string GlobalizePath(string x) => x; }
    public static class FileAccess { public static byte[] GetFileAsBytes(string x) => null; }
}""",
    "unity-package": """using System.IO;
static class Game
{
    static void Play(string saveFolder, bool fightIsOver, float[] observations, float[] rewards,
                     float[] continuous, int[] discrete, bool[] masks) { BLOCK }
}""",
}


@pytest.mark.parametrize(("page", "code"), code_in("csharp"), ids=lambda x: x * (x in AROUND))
def test_a_sample_compiles(page, code, tmp_path):
    (sample := tmp_path / "Sample.cs").write_text(AROUND[page].replace("BLOCK", code))
    sources = [sample, *HERE.parent.glob("Runtime/Binding/*.cs")]
    assert compile_assembly(tmp_path / "Sample.dll", sources, flags=["-unsafe"]).is_file()
