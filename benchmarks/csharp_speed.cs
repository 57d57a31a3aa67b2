// Plays the same frames through the C# binding and through C, in turns. See csharp_speed.py.
using System;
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
        using Behavior ours = new(bundle, seed: 0), theirs = new(bundle, seed: 0);
        ours.Paused = theirs.Paused = paused;
        var (spec, random) = (ours.Spec, new Random(0));
        var ids = Enumerable.Range(0, Agents).Select(_ => (ours.AddAgent(), theirs.AddAgent()).Item1).ToArray();
        float[] Draw(int count) => Enumerable.Range(0, count).Select(_ => (float)random.NextDouble()).ToArray();
        float[] seen = Draw(Agents * spec.ObservationSize), rewards = Draw(Agents);
        var continuous = Draw(Agents * spec.ContinuousSize);
        var discrete = new int[Agents * spec.Branches.Count];
        var handle = (SafeHandle)typeof(Behavior)
            .GetField("_handle", BindingFlags.Instance | BindingFlags.NonPublic).GetValue(theirs);

        for (var turn = 0; turn < int.Parse(arguments[2], null); turn++)
        {
            var (garbage, start) = (GC.GetAllocatedBytesForCurrentThread(), Nanoseconds());
            for (var frame = 1; frame <= Frames; frame++)
            {
                _ = ours.Decide(ids, seen, rewards, continuous, discrete);
                _ = frame == Frames && ours.EndEpisodes(ids, seen, rewards);
                ours.Learn(double.PositiveInfinity);
            }
            var middle = Nanoseconds();
            garbage = GC.GetAllocatedBytesForCurrentThread() - garbage;
            fixed (void* a = ids, o = seen, r = rewards, c = continuous, d = discrete)
            {
                var decisions = new Native.ps_decisions
                {
                    count = Agents,
                    observation_size = spec.ObservationSize,
                    agents = a,
                    observations = o,
                    rewards = r,
                    continuous = c,
                    discrete = d,
                };
                var failed = ps_benchmark_play(handle, &decisions, Frames) != 0;
                var end = Nanoseconds();
                if (failed || ours.Stats.Updates != theirs.Stats.Updates)
                {
                    throw new InvalidOperationException("The two did not do the same work.");
                }
                Console.WriteLine($"{(middle - start) / Frames} {(end - middle) / Frames} {garbage}");
            }
        }
    }

    /// <summary>This thread's processor time on Linux, which other programs do not add to.</summary>
    private static long Nanoseconds()
    {
        var time = stackalloc long[2];
        _ = clock_gettime(3, time);
        return (time[0] * 1_000_000_000) + time[1];
    }

    [DllImport("libc.so.6")]
    private static extern int clock_gettime(int clock, long* time);

    [DllImport("playsmith")]
    private static extern int ps_benchmark_play(SafeHandle behavior, Native.ps_decisions* decisions, int frames);
}
