#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.InteropServices;
using static Playsmith.Native;

namespace Playsmith
{
    /// <summary>
    /// One kind of character: a bundle's policy, and all that it has learned. Its agents share what
    /// any of them learns.
    /// </summary>
    /// <remarks>
    /// Call it from one thread at a time. Deciding, ending episodes, learning and reading the stats
    /// make no garbage. A call that fails throws <see cref="PlaysmithException"/>, or
    /// <see cref="ArgumentException"/> for a span of the wrong length, and changes nothing.
    /// </remarks>
    public sealed unsafe class Behavior : IDisposable
    {
        private readonly Handle _handle;
        private readonly SaveFiles _files;

        /// <summary>Opens a bundle.</summary>
        /// <param name="bundle">The content of a .playsmith file. It is not kept.</param>
        /// <param name="maxAgents">The most agents that exist at once, from 1 to 65,536.</param>
        /// <param name="seed">Null plays differently each time.</param>
        /// <param name="frozen">
        /// Play as if paused, with no memory for learning. Saves still load.
        /// </param>
        public Behavior(
            ReadOnlySpan<byte> bundle, int maxAgents = 32, ulong? seed = null, bool frozen = false)
        {
            RequireLibrary();
            var options = new ps_options
            {
                seed = seed ?? BitConverter.ToUInt64(Guid.NewGuid().ToByteArray(), 0),
                max_agents = maxAgents,
                frozen = frozen ? 1 : 0,
            };
            _handle = Open(bundle, &options);
            Spec = new BehaviorSpec(ps_get_spec(_handle));
            var older = new List<string>();
            while (Text(ps_older_save_prefix(_handle, older.Count)) is { Length: > 0 } prefix)
            {
                older.Add(prefix);
            }
            _files = new SaveFiles(Spec.SavePrefix, older);
        }

        /// <summary>What it sees and does.</summary>
        public BehaviorSpec Spec { get; }

        /// <summary>How its learning is going.</summary>
        public LearningStats Stats => new(ReadStats());

        /// <summary>Paused agents neither learn nor explore.</summary>
        public bool Paused
        {
            get => ReadStats().paused != 0;
            set => Check(ps_set_paused(_handle, value ? 1 : 0));
        }

        /// <summary>
        /// The share of wins, from 0 to 1, near which it holds itself by easing off. With null, the
        /// default, it plays its best.
        /// </summary>
        public float? TargetWinRate
        {
            get => ReadStats().target_win_rate is >= 0 and var target ? (float)target : null;
            set => Check(ps_set_target_win_rate(_handle, value ?? NoTarget));
        }

        /// <summary>The share of decisions that are its own, 0 to 1. The rest are random.</summary>
        public float Difficulty
        {
            get => (float)ReadStats().difficulty;
            set => Check(ps_set_difficulty(_handle, value));
        }

        /// <summary>Adds a character. Its first decision begins an episode.</summary>
        public AgentId AddAgent()
        {
            uint agent;
            Check(ps_add_agent(_handle, &agent));
            return new AgentId(agent);
        }

        /// <summary>Removes a character. If it died, end its episode first.</summary>
        public void RemoveAgent(AgentId agent) => Check(ps_remove_agent(_handle, agent.Value));

        /// <summary>Breaks off every open episode, as neither won nor lost.</summary>
        public void AbandonEpisodes() => Check(ps_abandon_episodes(_handle));

        /// <summary>Chooses actions. Each span has one row for each agent.</summary>
        /// <param name="agents">One call for many is much faster than a call for each.</param>
        /// <param name="observations">Each agent's sensors, one after another.</param>
        /// <param name="rewards">Earned since the agent's last decision. Empty means none.</param>
        /// <param name="continuous">Gets values from -1 to 1.</param>
        /// <param name="discrete">Gets one choice from each branch.</param>
        /// <param name="masks">True for each choice that is allowed. Empty allows all.</param>
        /// <param name="taught">True where the actions already hold a teacher's.</param>
        /// <returns>
        /// False if there was a NaN, an infinity or a mask that allows nothing. Every agent still
        /// has an action, but that one's episode is not learned from.
        /// </returns>
        public bool Decide(
            ReadOnlySpan<AgentId> agents,
            ReadOnlySpan<float> observations,
            ReadOnlySpan<float> rewards,
            Span<float> continuous,
            Span<int> discrete,
            ReadOnlySpan<bool> masks = default,
            ReadOnlySpan<bool> taught = default)
        {
            var count = agents.Length;
            RequireRows(nameof(observations), observations.Length, count, Spec.ObservationSize);
            RequireRows(nameof(continuous), continuous.Length, count, Spec.ContinuousSize);
            RequireRows(nameof(discrete), discrete.Length, count, Spec.Branches.Count);
            RequireRowsOrNone(nameof(rewards), rewards.Length, count, 1);
            RequireRowsOrNone(nameof(masks), masks.Length, count, Spec.MaskSize);
            RequireRowsOrNone(nameof(taught), taught.Length, count, 1);
            fixed (void* a = agents, o = observations, r = rewards, m = masks, t = taught)
            fixed (void* c = continuous, d = discrete)
            {
                var decisions = new ps_decisions
                {
                    count = count,
                    observation_size = Spec.ObservationSize,
                    agents = a,
                    observations = o,
                    rewards = r,
                    masks = m,
                    taught = t,
                    continuous = c,
                    discrete = d,
                };
                return CheckValues(ps_decide(_handle, &decisions));
            }
        }

        /// <summary>Ends episodes. Each span has one row for each agent.</summary>
        /// <param name="agents">One with no decision since its last ending is passed over.</param>
        /// <param name="observations">The last ones, from before the game starts again.</param>
        /// <param name="rewards">Earned since the agent's last decision. Empty means none.</param>
        /// <param name="truncated">True where time ran out, and the task had not ended.</param>
        /// <param name="results">
        /// 1 for a win, 0 for a loss and 0.5 for a draw. Where it is negative, or the span is
        /// empty, a win is a last reward above 0.
        /// </param>
        /// <param name="masks">Empty if they are not known.</param>
        /// <returns>False if there was a bad value. That episode is not learned from.</returns>
        public bool EndEpisodes(
            ReadOnlySpan<AgentId> agents,
            ReadOnlySpan<float> observations,
            ReadOnlySpan<float> rewards,
            ReadOnlySpan<bool> truncated = default,
            ReadOnlySpan<float> results = default,
            ReadOnlySpan<bool> masks = default)
        {
            var count = agents.Length;
            RequireRows(nameof(observations), observations.Length, count, Spec.ObservationSize);
            RequireRowsOrNone(nameof(rewards), rewards.Length, count, 1);
            RequireRowsOrNone(nameof(truncated), truncated.Length, count, 1);
            RequireRowsOrNone(nameof(results), results.Length, count, 1);
            RequireRowsOrNone(nameof(masks), masks.Length, count, Spec.MaskSize);
            fixed (void* a = agents, o = observations, r = rewards, m = masks)
            fixed (void* t = truncated, w = results)
            {
                var endings = new ps_endings
                {
                    count = count,
                    observation_size = Spec.ObservationSize,
                    agents = a,
                    observations = o,
                    rewards = r,
                    masks = m,
                    truncated = t,
                    results = w,
                };
                return CheckValues(ps_end_episodes(_handle, &endings));
            }
        }

        /// <summary>
        /// Learns until nothing is due or the budget is spent, in slices of some tens of
        /// microseconds. It does at least one if any is due. Call it once a frame.
        /// </summary>
        /// <param name="milliseconds">Infinity makes a seeded game reproducible.</param>
        public void Learn(double milliseconds)
        {
            // ps_learn takes a clock, and under IL2CPP a callback would need a Unity type.
            var ticks = milliseconds * Stopwatch.Frequency / 1000;
            long start = Stopwatch.GetTimestamp(), spent = 0;
            while (ps_learn_slice(_handle) != 0)
            {
                var slice = Stopwatch.GetTimestamp() - start - spent;
                spent += slice;
                if (!(spent + slice < ticks))
                {
                    return;
                }
            }
        }

        /// <summary>Goes back to the bundle's own weights, with no experience.</summary>
        public void Reset() => Check(ps_reset(_handle));

        /// <summary>Makes a save, for a game that stores the bytes itself.</summary>
        /// <param name="maxBytes">
        /// The oldest experience is left out to stay within this. The weights are always kept.
        /// </param>
        public byte[] Save(int maxBytes = int.MaxValue)
        {
            nuint least, most, size;
            Check(ps_save_size(_handle, &least, &most));
            var save = new byte[Math.Max((long)least, Math.Min((long)most, maxBytes))];
            fixed (byte* buffer = save)
            {
                Check(ps_save(_handle, buffer, (nuint)save.Length, &size));
            }
            Array.Resize(ref save, (int)size);
            return save;
        }

        /// <summary>Goes on from a save of this bundle, or of an older one it upgrades.</summary>
        /// <returns>A sentence on what was kept.</returns>
        public string Load(ReadOnlySpan<byte> save)
        {
            var note = IntPtr.Zero;
            fixed (byte* bytes = Addressable(save))
            {
                Check(ps_load(_handle, bytes, (nuint)save.Length, &note));
            }
            return Text(note);
        }

        /// <summary>Adds a save to a player's folder, where the newest three are kept.</summary>
        /// <param name="folder">It is made if need be. Several behaviors may share it.</param>
        /// <param name="maxBytes">As for <see cref="Save"/>.</param>
        public void SaveTo(string folder, int maxBytes = int.MaxValue) =>
            _files.Write(folder, Save(maxBytes));

        /// <summary>Goes on from the newest whole save in a folder.</summary>
        /// <returns>A sentence on what was kept, or null if the folder has no save.</returns>
        public string? LoadFrom(string folder) => _files.Read(folder, save => Load(save));

        /// <summary>What has been learned, as an ordinary .onnx policy.</summary>
        public byte[] Freeze()
        {
            nuint size = 0;
            _ = ps_freeze(_handle, null, 0, &size); // the second call reports any real failure
            var model = new byte[size];
            fixed (byte* buffer = model)
            {
                Check(ps_freeze(_handle, buffer, size, &size));
            }
            return model;
        }

        /// <summary>Frees its memory. It does not save.</summary>
        public void Dispose() => _handle.Dispose();

        private static void RequireLibrary()
        {
            const string Fix = "Write it again with `playsmith sdk`, for this platform.";
            try
            {
                if (ps_version() < Native.Version)
                {
                    throw new PlaysmithException(
                        Result.Unsupported, $"Playsmith's native library is too old. {Fix}");
                }
            }
            catch (Exception error) when (error is TypeLoadException or BadImageFormatException)
            {
                throw new PlaysmithException(
                    Result.Unsupported,
                    $"Playsmith's native library is missing, or cannot be loaded. {Fix}",
                    error);
            }
        }

        private static Handle Open(ReadOnlySpan<byte> bundle, ps_options* options)
        {
            fixed (byte* bytes = Addressable(bundle))
            {
                nuint size, length = (nuint)bundle.Length;
                IntPtr behavior, message = IntPtr.Zero;
                var result = ps_memory_needed(bytes, length, options, &size, &message);
                if (result == Result.Ok)
                {
                    var memory = Allocate(size);
                    result = ps_open(bytes, length, options, memory, size, &behavior, &message);
                    if (result == Result.Ok)
                    {
                        return new Handle(behavior, memory);
                    }
                    Marshal.FreeHGlobal(memory);
                }
                throw new PlaysmithException(result, Text(message));
            }
        }

        // An empty file is damaged, but an empty span would reach the library as a null pointer.
        private static ReadOnlySpan<byte> Addressable(ReadOnlySpan<byte> bytes) =>
            bytes.IsEmpty ? new byte[1] : bytes;

        private static IntPtr Allocate(nuint size)
        {
            try
            {
                return Marshal.AllocHGlobal((nint)size);
            }
            catch (OutOfMemoryException error)
            {
                throw new PlaysmithException(
                    Result.NoRoom,
                    $"The bundle needs {size / 1_000_000} MB of memory, which is not free. " +
                    "Make it with a smaller buffer_size.",
                    error);
            }
        }

        private static void RequireRows(string name, int length, int agents, int width)
        {
            if (length != (long)agents * width)
            {
                throw new ArgumentException(
                    $"It has {length} values, but must have {width} for each of {agents} agents.",
                    name);
            }
        }

        private static void RequireRowsOrNone(string name, int length, int agents, int width) =>
            RequireRows(name, length, length == 0 ? 0 : agents, width);

        private ps_stats ReadStats()
        {
            ps_stats stats;
            Check(ps_get_stats(_handle, &stats));
            return stats;
        }

        private bool CheckValues(Result result)
        {
            Check(result == Result.BadValue ? Result.Ok : result);
            return result == Result.Ok;
        }

        private void Check(Result result)
        {
            if (result != Result.Ok)
            {
                throw new PlaysmithException(result, Text(ps_message(_handle)));
            }
        }
    }
}
