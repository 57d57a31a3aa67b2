#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using Debug = UnityEngine.Debug;

namespace Playsmith
{
    /// <summary>The behavior of all agents that have one bundle and one save slot.</summary>
    internal sealed class SharedLearner : IDisposable
    {
        private const int MaxSaveBytes = 8_000_000;
        private const int FirstCapacity = 32;
        private const int MaxCapacity = 65_536;

        private readonly byte[] _bundle;
        private readonly BehaviorSpec _spec;
        private readonly List<AgentPolicy> _agents = new();
        private Batch _batch;
        private bool _disposed, _warnedOfValues, _warnedOfSaving;
        private (long, long, long)? _saved; // the progress that the folder has
        private double _spent; // milliseconds of this frame

        /// <summary>Opens the bundle, and goes on from the folder's save if there is one.</summary>
        internal SharedLearner(BundleAsset asset, string? folder)
        {
            Asset = asset;
            Folder = folder;
            _bundle = asset.Bytes;
            Behavior = new Behavior(_bundle, FirstCapacity);
            _spec = Behavior.Spec;
            _batch = new Batch(_spec, FirstCapacity);
            Load();
            _saved = Progress;
        }

        internal BundleAsset Asset { get; }

        /// <summary>Null if it is not saved.</summary>
        internal string? Folder { get; }

        internal Behavior Behavior { get; private set; }

        /// <summary>The milliseconds that deciding and learning may take in a frame.</summary>
        internal float Budget { get; set; }

        /// <summary>The milliseconds that they took, averaged over recent frames.</summary>
        internal float Milliseconds { get; private set; }

        /// <summary>When a component last held it, in unscaled seconds.</summary>
        internal float LastHeld { get; set; }

        private (long, long, long) Progress =>
            Behavior.Stats is var stats ? (stats.Steps, stats.Updates, stats.Episodes) : default;

        internal void Add(AgentPolicy agent)
        {
            _ = _agents.RemoveAll(each => each.Disposed);
            if (_agents.Count == _batch.Agents.Length && _agents.Count < MaxCapacity)
            {
                Grow(Math.Min(4 * _agents.Count, MaxCapacity));
            }
            agent.Id = Behavior.AddAgent();
            _agents.Add(agent);
        }

        /// <summary>
        /// It stays in the list for now, since a Heuristic may cause this mid-loop.
        /// </summary>
        internal void Remove(AgentPolicy agent)
        {
            if (!_disposed)
            {
                Behavior.RemoveAgent(agent.Id);
            }
        }

        /// <summary>Answers every waiting agent, in one call.</summary>
        internal void DecideAll()
        {
            foreach (var agent in _agents)
            {
                if (agent.Waiting)
                {
                    agent.AskTeacher();
                }
            }
            var start = Stopwatch.GetTimestamp();
            try
            {
                WarnOnceUnless(_batch.Decide(Behavior, _agents));
            }
            catch (Exception error)
            {
                _agents.FindAll(agent => agent.Waiting).ForEach(agent => agent.Fail(error));
            }
            _spent += MillisecondsSince(start);
        }

        internal void EndEpisode(AgentPolicy agent, bool truncated, float result)
        {
            var start = Stopwatch.GetTimestamp();
            WarnOnceUnless(_batch.EndEpisode(Behavior, agent, truncated, result));
            _spent += MillisecondsSince(start);
        }

        /// <summary>Learns for what is left of this frame's budget.</summary>
        internal void FinishFrame()
        {
            var start = Stopwatch.GetTimestamp();
            Behavior.Learn(Budget - _spent);
            Milliseconds += 0.05f * ((float)(_spent + MillisecondsSince(start)) - Milliseconds);
            _spent = 0;
        }

        internal void Reset()
        {
            Behavior.Reset();
            _saved = null;
        }

        /// <summary>Saves unless the folder is up to date. False if that failed.</summary>
        internal bool Save()
        {
            try
            {
                if (Folder != null && _saved != Progress)
                {
                    Behavior.SaveTo(Folder, MaxSaveBytes);
                    (_saved, _warnedOfSaving) = (Progress, false);
                }
                return true;
            }
            catch (Exception error)
            {
                if (!_warnedOfSaving)
                {
                    Debug.LogError($"Playsmith: {_spec.Name} was not saved. {error.Message}");
                }
                _warnedOfSaving = true;
                return false;
            }
        }

        public void Dispose()
        {
            _disposed = true;
            Behavior.Dispose();
        }

        private static double MillisecondsSince(long start) =>
            (Stopwatch.GetTimestamp() - start) * 1000.0 / Stopwatch.Frequency;

        private void Load()
        {
            try
            {
                if (Folder != null && Behavior.LoadFrom(Folder) is { } note)
                {
                    Debug.Log($"Playsmith: {_spec.Name} goes on from its save. {note}");
                }
            }
            catch (Exception error)
            {
                Debug.LogWarning(
                    $"Playsmith: {_spec.Name} starts as it was shipped. {error.Message}");
            }
        }

        /// <summary>
        /// Moves to a behavior with room for more agents. Open episodes break off.
        /// </summary>
        private void Grow(int capacity)
        {
            var batch = new Batch(_spec, capacity);
            var spare = new Behavior(_bundle, capacity);
            try
            {
                _ = spare.Load(Behavior.Save());
                (spare.Paused, spare.TargetWinRate) = (Behavior.Paused, Behavior.TargetWinRate);
                _agents.ForEach(agent => agent.Id = spare.AddAgent());
                (Behavior, spare, _batch) = (spare, Behavior, batch);
            }
            finally
            {
                spare.Dispose();
            }
        }

        private void WarnOnceUnless(bool valuesAreGood)
        {
            if (!valuesAreGood && !_warnedOfValues)
            {
                _warnedOfValues = true;
                Debug.LogWarning(
                    $"Playsmith: an agent of {_spec.Name} gave a NaN, an infinity or a mask that " +
                    "allows nothing. Such episodes are not learned from; Stats counts them.");
            }
        }
    }
}
