#nullable enable
using System;
using System.Collections.Generic;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;

namespace Playsmith
{
    /// <summary>
    /// The policy that stands in an agent's own place, and asks the shared learner.
    /// </summary>
    /// <remarks>
    /// In each step ML-Agents calls RequestDecision on the agents that want one, and then
    /// DecideAction on all. An ending is a RequestDecision with `done`, and may come at any time.
    /// </remarks>
    internal sealed class AgentPolicy : IPolicy
    {
        private readonly Learning _owner;
        private readonly Agent _agent;
        private readonly SharedLearner _learner;
        private readonly bool[] _allowed;
        private readonly ActionBuffers _actions;
        private List<ISensor>? _source; // the agent's list, of which the readers were made
        private List<SensorReader> _sensors = new();

        internal AgentPolicy(Learning owner, Agent agent, SharedLearner learner)
        {
            var spec = learner.Behavior.Spec;
            _owner = owner;
            _agent = agent;
            _learner = learner;
            _allowed = new bool[spec.MaskSize];
            _actions = new ActionBuffers(
                new float[spec.ContinuousSize], new int[spec.Branches.Count]);
            learner.Add(this);
        }

        internal AgentId Id { get; set; }

        /// <summary>Whether it has asked for a decision that has not been made yet.</summary>
        internal bool Waiting { get; private set; }

        /// <summary>
        /// Whether the agent's Heuristic has chosen the action that it waits for.
        /// </summary>
        internal bool Taught { get; private set; }

        /// <summary>What it has earned since its last decision.</summary>
        internal float Reward { get; private set; }

        internal bool Disposed { get; private set; }

        internal ReadOnlySpan<bool> Allowed => _allowed;

        internal Span<float> Continuous => _actions.ContinuousActions.Array;

        internal Span<int> Discrete => _actions.DiscreteActions.Array;

        public void RequestDecision(AgentInfo info, List<ISensor> sensors)
        {
            try
            {
                if (!Disposed && _owner.Error == null && (sensors == _source || Follow(sensors)))
                {
                    Record(info);
                }
            }
            catch (Exception error)
            {
                Fail(error);
            }
        }

        public ref readonly ActionBuffers DecideAction()
        {
            if (Waiting)
            {
                _learner.DecideAll();
            }
            return ref _actions; // between decisions the last action is repeated
        }

        /// <summary>
        /// ML-Agents calls this when the agent is disabled or given another policy.
        /// </summary>
        public void Dispose()
        {
            if (!Disposed)
            {
                Disposed = true;
                Waiting = false;
                _learner.Remove(this);
            }
        }

        internal void CopyObservations(Span<float> row)
        {
            foreach (var sensor in _sensors)
            {
                row = sensor.CopyTo(row);
            }
        }

        internal void AskTeacher()
        {
            Taught = _owner.Teaching;
            if (Taught)
            {
                try
                {
                    _actions.Clear();
                    _agent.PlaysmithActuators.ApplyHeuristic(_actions);
                }
                catch (Exception error)
                {
                    Fail(error);
                }
            }
        }

        internal void Answer(ReadOnlySpan<float> continuous, ReadOnlySpan<int> discrete)
        {
            Waiting = false;
            if (!Taught)
            {
                continuous.CopyTo(Continuous);
                discrete.CopyTo(Discrete);
            }
        }

        /// <summary>Stops deciding. The agent has its own policy back from the next step.</summary>
        internal void Fail(Exception error)
        {
            Stop();
            _owner.Fail(error);
        }

        private void Stop()
        {
            Waiting = false;
            _actions.Clear();
        }

        /// <summary>Reads these sensors from here on. False if they do not fit.</summary>
        /// <remarks>
        /// Even in Play mode, ML-Agents' Inspector gives an agent new ones whenever it is drawn.
        /// </remarks>
        private bool Follow(List<ISensor> sensors)
        {
            var spec = _learner.Behavior.Spec;
            var actions = _agent.PlaysmithActuators.GetCombinedActionSpec();
            if (AgentFit.Mismatch(spec, sensors, actions) is { } mismatch)
            {
                Stop();
                _owner.Fail(mismatch);
                return false;
            }
            _source = sensors;
            _sensors = AgentFit.InBundleOrder(spec, sensors)
                .ConvertAll(sensor => new SensorReader(sensor));
            return true;
        }

        private void Record(in AgentInfo info)
        {
            // An ending may overtake a decision that still waits, whose reward it then carries.
            Reward = (Waiting ? Reward : 0) + info.reward + info.groupReward;
            Waiting = !info.done;
            foreach (var sensor in _sensors)
            {
                sensor.Capture();
            }
            if (info.done)
            {
                _actions.Clear();
                var result = _owner.TakeResult();
                // Unloading a scene disables its agents, which have then neither won nor lost.
                if (_agent.isActiveAndEnabled || _agent.gameObject.scene.isLoaded)
                {
                    _learner.EndEpisode(this, info.maxStepReached, result);
                }
                return;
            }
            var forbidden = info.discreteActionMasks; // null until the agent first masks a choice
            for (var i = 0; i < _allowed.Length; i++)
            {
                _allowed[i] = forbidden == null || !forbidden[i];
            }
        }
    }
}
