// Plays the same frames through the C# binding and through C, in turns. See csharp_speed.py.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using Playsmith;

internal static unsafe class Speed
{
    private const int Agents = 32, Frames = 50;

    private static void Main(string[] arguments)
    {
        var (bundle, paused) = (File.ReadAllBytes(arguments[0]), arguments[1] == "paused");
        using Behavior ours = new(bundle, seed: 0) { Paused = paused }, theirs = new(bundle, seed: 0) { Paused = paused };
        var (spec, random) = (ours.Spec, new Random(0));
        var ids = Enumerable.Range(0, Agents).Select(_ => (ours.AddAgent(), theirs.AddAgent()).Item1).ToArray();
        float[] Draw(int count) => Enumerable.Range(0, count).Select(_ => (float)random.NextDouble()).ToArray();
        float[] seen = Draw(Agents * spec.ObservationSize), rewards = Draw(Agents), continuous = Draw(Agents * spec.ContinuousSize);
        var discrete = new int[Agents * spec.Branches.Count];
        var handle = (SafeHandle)typeof(Behavior).GetField("_handle", BindingFlags.Instance | BindingFlags.NonPublic).GetValue(theirs);

        for (var turn = 0; turn < int.Parse(arguments[2], null); turn++)
        {
            var (garbage, start) = (GC.GetAllocatedBytesForCurrentThread(), Stopwatch.GetTimestamp());
            for (var frame = 1; frame <= Frames; frame++)
            {
                _ = ours.Decide(ids, seen, rewards, continuous, discrete);
                _ = frame == Frames && ours.EndEpisodes(ids, seen, rewards);
                ours.Learn(double.PositiveInfinity);
            }
            var middle = Stopwatch.GetTimestamp();
            garbage = GC.GetAllocatedBytesForCurrentThread() - garbage;
            fixed (void* a = ids, o = seen, r = rewards, c = continuous, d = discrete)
            {
                var decisions = new Native.ps_decisions { count = Agents, observation_size = spec.ObservationSize, agents = a, observations = o, rewards = r, continuous = c, discrete = d };
                var failed = ps_benchmark_play(handle, &decisions, Frames) != 0;
                var end = Stopwatch.GetTimestamp();
                if (failed || ours.Stats.Updates != theirs.Stats.Updates)
                {
                    throw new InvalidOperationException("The two did not do the same work.");
                }
                var scale = 1e9 / Stopwatch.Frequency / Frames;
                Console.WriteLine($"{(long)((middle - start) * scale)} {(long)((end - middle) * scale)} {garbage}");
            }
        }
    }

    [DllImport("playsmith")]
    private static extern int ps_benchmark_play(SafeHandle behavior, Native.ps_decisions* decisions, int frames);
}
