#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Playsmith
{
    /// <summary>The declarations of playsmith.h, under its own names.</summary>
    internal static unsafe class Native
    {
#if (UNITY_IOS || UNITY_WEBGL) && !UNITY_EDITOR
        private const string Library = "__Internal"; // Unity compiles the C source into the game
#else
        private const string Library = "playsmith";
#endif
        private const CallingConvention C = CallingConvention.Cdecl;

        internal const int Version = 1;
        internal const float NoTarget = -1;

        [StructLayout(LayoutKind.Sequential)]
        internal struct ps_options
        {
            internal ulong seed;
            internal int max_agents, frozen, jobs, portable;
        }

        [StructLayout(LayoutKind.Sequential)]
        internal struct ps_sensor
        {
            internal IntPtr name;
            internal int rank;
            internal fixed int shape[3];
            internal int offset, size;
        }

        [StructLayout(LayoutKind.Sequential)]
        internal struct ps_spec
        {
            internal IntPtr name, save_prefix;
            internal ps_sensor* sensors;
            internal int* branches;
            internal int sensor_count, observation_size, continuous_size, branch_count, mask_size;
            internal int learns, teachable;
        }

        [StructLayout(LayoutKind.Sequential)]
        internal struct ps_decisions
        {
            internal int count, observation_size;
            internal void* agents, observations, rewards, masks, taught, continuous, discrete;
        }

        [StructLayout(LayoutKind.Sequential)]
        internal struct ps_endings
        {
            internal int count, observation_size;
            internal void* agents, observations, rewards, masks, truncated, results;
        }

        [StructLayout(LayoutKind.Sequential)]
        internal struct ps_stats
        {
            internal long steps, player_steps, updates, episodes;
            internal long dropped_episodes, rolled_back, outliers, restores;
            internal double mean_reward, win_rate, drift, ease, target_win_rate, difficulty;
            internal int paused, metric_count;
        }

        /// <summary>A behavior, and the block of memory that it lives in.</summary>
        internal sealed class Handle : SafeHandle
        {
            private readonly IntPtr _memory;

            internal Handle(IntPtr behavior, IntPtr memory) : base(IntPtr.Zero, ownsHandle: true)
            {
                _memory = memory;
                SetHandle(behavior);
            }

            public override bool IsInvalid => handle == IntPtr.Zero;

            protected override bool ReleaseHandle()
            {
                Marshal.FreeHGlobal(_memory);
                return true;
            }
        }

        internal static string Text(IntPtr utf8) => Marshal.PtrToStringUTF8(utf8) ?? "";

        [DllImport(Library, CallingConvention = C)]
        internal static extern int ps_version();

        [DllImport(Library, CallingConvention = C)]
        internal static extern IntPtr ps_message(Handle behavior);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_memory_needed(
            void* bundle, nuint size, ps_options* options, nuint* memorySize, IntPtr* message);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_open(
            void* bundle, nuint size, ps_options* options, IntPtr memory, nuint memorySize,
            IntPtr* behavior, IntPtr* message);

        [DllImport(Library, CallingConvention = C)]
        internal static extern ps_spec* ps_get_spec(Handle behavior);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_add_agent(Handle behavior, uint* agent);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_remove_agent(Handle behavior, uint agent);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_abandon_episodes(Handle behavior);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_decide(Handle behavior, ps_decisions* decisions);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_end_episodes(Handle behavior, ps_endings* endings);

        [DllImport(Library, CallingConvention = C)]
        internal static extern int ps_learn_slice(Handle behavior);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_set_paused(Handle behavior, int paused);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_set_target_win_rate(Handle behavior, float target);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_set_difficulty(Handle behavior, float difficulty);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_reset(Handle behavior);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_get_stats(Handle behavior, ps_stats* stats);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_save_size(Handle behavior, nuint* least, nuint* most);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_save(
            Handle behavior, void* buffer, nuint capacity, nuint* size);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_check_save(void* save, nuint size);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_load(
            Handle behavior, void* save, nuint size, IntPtr* note);

        [DllImport(Library, CallingConvention = C)]
        internal static extern IntPtr ps_older_save_prefix(Handle behavior, int index);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result ps_freeze(
            Handle behavior, void* buffer, nuint capacity, nuint* size);
    }
}
