#nullable enable
using System;
using System.Collections.Generic;

namespace Playsmith
{
    /// <summary>The arrays in which agents' rows are handed to a behavior.</summary>
    internal sealed class Batch
    {
        private readonly int _observationSize, _maskSize, _continuousSize, _branchCount;
        private readonly float[] _observations, _rewards, _continuous;
        private readonly bool[] _masks, _taught;
        private readonly int[] _discrete;

        internal Batch(BehaviorSpec spec, int capacity)
        {
            (_observationSize, _maskSize) = (spec.ObservationSize, spec.MaskSize);
            (_continuousSize, _branchCount) = (spec.ContinuousSize, spec.Branches.Count);
            Agents = new AgentId[capacity];
            _observations = new float[capacity * _observationSize];
            _rewards = new float[capacity];
            _masks = new bool[capacity * _maskSize];
            _taught = new bool[capacity];
            _continuous = new float[capacity * _continuousSize];
            _discrete = new int[capacity * _branchCount];
        }

        internal AgentId[] Agents { get; }

        /// <summary>Answers those that wait. False if one had a bad value.</summary>
        internal bool Decide(Behavior behavior, List<AgentPolicy> agents)
        {
            var count = 0;
            foreach (var agent in agents)
            {
                if (agent.Waiting)
                {
                    Fill(count, agent);
                    agent.Allowed.CopyTo(Row(_masks, count, _maskSize));
                    agent.Continuous.CopyTo(Row(_continuous, count, _continuousSize));
                    agent.Discrete.CopyTo(Row(_discrete, count, _branchCount));
                    _taught[count++] = agent.Taught;
                }
            }
            var good = behavior.Decide(
                Agents.AsSpan(0, count),
                _observations.AsSpan(0, count * _observationSize),
                _rewards.AsSpan(0, count),
                _continuous.AsSpan(0, count * _continuousSize),
                _discrete.AsSpan(0, count * _branchCount),
                _masks.AsSpan(0, count * _maskSize),
                _taught.AsSpan(0, count));
            var row = 0;
            foreach (var agent in agents)
            {
                if (agent.Waiting)
                {
                    agent.Answer(
                        Row(_continuous, row, _continuousSize), Row(_discrete, row, _branchCount));
                    row++;
                }
            }
            return good;
        }

        /// <summary>Ends one agent's episode. False if it had a bad value.</summary>
        internal bool EndEpisode(Behavior behavior, AgentPolicy agent, bool truncated, float result)
        {
            Fill(0, agent);
            return behavior.EndEpisodes(
                Agents.AsSpan(0, 1),
                _observations.AsSpan(0, _observationSize),
                _rewards.AsSpan(0, 1),
                stackalloc[] { truncated },
                stackalloc[] { result });
        }

        private static Span<T> Row<T>(T[] array, int row, int width) =>
            array.AsSpan(row * width, width);

        private void Fill(int row, AgentPolicy agent)
        {
            Agents[row] = agent.Id;
            _rewards[row] = agent.Reward;
            agent.CopyObservations(Row(_observations, row, _observationSize));
        }
    }
}
