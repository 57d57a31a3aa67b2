// A stand-in for the ML-Agents types that the package touches: their names and visibility, and the
// order in which a policy is called. An agent's "own policy" here is always its Heuristic.
using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Unity.MLAgents
{
    /// <summary>What a test chooses of the package that is stood in for.</summary>
    public static class StandIn
    {
        /// <summary>2 declares and writes images channels last, 3 only writes so, and 4 neither.</summary>
        public static readonly int Generation = Environment.GetEnvironmentVariable("GENERATION")?[0] - '0' ?? 3;

        public static bool TrainerConnected { get; set; }

        /// <summary>The Inspector of Behavior Parameters makes the sensors anew, in Play mode too.</summary>
        public static void DrawBehaviorParameters(Agent agent)
        {
            agent.sensors = new List<ISensor>();
            agent.InitializeSensors();
        }
    }

    internal struct AgentInfo
    {
        public bool[] discreteActionMasks;
        public float reward, groupReward;
        public bool done, maxStepReached;
    }

    public sealed class Academy
    {
        private static Academy s_instance;
        private int _steps;

        private Academy()
        {
            Application.quitting += () => s_instance = null;
            var stepper = new GameObject("Academy");
            UnityEngine.Object.DontDestroyOnLoad(stepper);
            stepper.AddComponent<Stepper>();
        }

        public event Action<int> AgentPreStep;
        internal event Action Send, Decide, Act;

        public static bool IsInitialized => s_instance != null;
        public static Academy Instance => s_instance ??= new Academy();
        public bool IsCommunicatorOn => StandIn.TrainerConnected;

        private sealed class Stepper : MonoBehaviour
        {
            private void FixedUpdate()
            {
                s_instance.AgentPreStep?.Invoke(s_instance._steps++);
                s_instance.Send?.Invoke();
                s_instance.Decide?.Invoke();
                s_instance.Act?.Invoke();
            }
        }
    }

    public sealed class DecisionRequester : MonoBehaviour
    {
        public int DecisionPeriod = 5;
        private Academy _academy;
        private Agent _agent;

        private void Awake()
        {
            (_academy, _agent) = (Academy.Instance, GetComponent<Agent>());
            _academy.AgentPreStep += Request;
        }

        private void OnDestroy() => (_academy ?? Academy.Instance).AgentPreStep -= Request;

        private void Request(int step)
        {
            _agent.RequestAction();
            if (step % DecisionPeriod == 0)
            {
                _agent.RequestDecision();
            }
        }
    }

    public sealed class SimpleMultiAgentGroup
    {
        private readonly List<Agent> _members = new();

        public void RegisterAgent(Agent agent) => _members.Add(agent);
        public void AddGroupReward(float reward) => _members.ForEach(agent => agent.Pending.groupReward += reward);
    }

    public partial class Agent : MonoBehaviour
    {
        public int MaxStep;
        internal List<ISensor> sensors;
        internal AgentInfo Pending;

        // The hook reads these three, which are private in the real package too.
        private IPolicy m_Brain;
        private ActuatorManager m_ActuatorManager;
        private bool m_Initialized;

        private Academy _academy;
        private VectorSensor _vector;
        private ActionBuffers _chosen;
        private bool _wantsDecision, _wantsAction, _ended;
        private int _steps;

        public virtual void OnEpisodeBegin() { }
        public virtual void CollectObservations(VectorSensor sensor) { }
        public virtual void WriteDiscreteActionMask(IDiscreteActionMask actionMask) { }
        public virtual void OnActionReceived(ActionBuffers actions) { }
        public virtual void Heuristic(in ActionBuffers actionsOut) { }

        public void AddReward(float increment) => Pending.reward += increment;
        public void RequestDecision() => _wantsDecision = _wantsAction = true;
        public void RequestAction() => _wantsAction = true;
        public void EndEpisode() => Restart(interrupted: false);
        public void EpisodeInterrupted() => Restart(interrupted: true);

        internal void ReloadPolicy()
        {
            if (m_Initialized)
            {
                m_Brain?.Dispose();
                m_Brain = new OwnPolicy(m_ActuatorManager);
            }
        }

        internal void InitializeSensors()
        {
            var size = GetComponent<BehaviorParameters>().BrainParameters.VectorObservationSize;
            _vector = new VectorSensor(size);
            sensors.AddRange(GetComponents<SensorComponent>().SelectMany(each => each.CreateSensors()));
            sensors.AddRange(size > 0 ? new[] { _vector } : Array.Empty<ISensor>());
            sensors.Sort((a, b) => string.CompareOrdinal(a.GetName(), b.GetName()));
        }

        protected virtual void OnEnable()
        {
            var spec = GetComponent<BehaviorParameters>().BrainParameters.ActionSpec;
            m_ActuatorManager = new ActuatorManager { new VectorActuator(this, this, spec) };
            (m_Initialized, m_Brain, sensors, _academy) = (true, null, new List<ISensor>(), Academy.Instance);
            (Pending, _steps, _ended) = (default, 0, false);
            ReloadPolicy();
            InitializeSensors();
            _academy.Send += Send;
            _academy.Decide += Decide;
            _academy.Act += Act;
            OnEpisodeBegin();
        }

        protected virtual void OnDisable()
        {
            _academy.Send -= Send;
            _academy.Decide -= Decide;
            _academy.Act -= Act;
            if (Academy.IsInitialized)
            {
                Report(done: true, interrupted: false);
            }
            m_Brain.Dispose();
            m_Initialized = false;
        }

        private void Restart(bool interrupted)
        {
            Report(done: true, interrupted);
            _steps = 0;
            OnEpisodeBegin();
        }

        private void Report(bool done, bool interrupted)
        {
            if (done && _ended)
            {
                return;
            }
            sensors.ForEach(sensor => sensor.Update());
            CollectObservations(_vector);
            var info = Pending;
            (info.done, info.maxStepReached) = (done, interrupted);
            info.discreteActionMasks = done ? null : m_ActuatorManager.Mask(this);
            (Pending, _ended, _wantsDecision) = (default, done, false);
            _wantsAction &= !done;
            m_Brain.RequestDecision(info, sensors);
        }

        private void Send()
        {
            _steps++;
            if (_wantsDecision)
            {
                Report(done: false, interrupted: false);
            }
        }

        private void Decide() => _chosen = m_Brain.DecideAction();

        private void Act()
        {
            if (_wantsAction)
            {
                _wantsAction = false;
                OnActionReceived(_chosen);
            }
            if (_steps >= MaxStep && MaxStep > 0)
            {
                Restart(interrupted: true);
            }
        }
    }
}

namespace Unity.MLAgents.Policies
{
    public enum BehaviorType { Default, HeuristicOnly }

    internal interface IPolicy : IDisposable
    {
        void RequestDecision(AgentInfo info, List<ISensor> sensors);
        ref readonly ActionBuffers DecideAction();
    }

    internal sealed class OwnPolicy : IPolicy
    {
        private readonly ActuatorManager _actuators;
        private readonly ActionBuffers _actions;

        internal OwnPolicy(ActuatorManager actuators)
        {
            var spec = actuators.GetCombinedActionSpec();
            _actuators = actuators;
            _actions = new ActionBuffers(new float[spec.NumContinuousActions], new int[spec.BranchSizes?.Length ?? 0]);
        }

        public void RequestDecision(AgentInfo info, List<ISensor> sensors)
        {
            if (!info.done)
            {
                _actuators.ApplyHeuristic(_actions);
            }
        }

        public ref readonly ActionBuffers DecideAction() => ref _actions;
        public void Dispose() { }
    }

    public sealed class BrainParameters
    {
        public int VectorObservationSize = 1;

        public ActionSpec ActionSpec { get; set; }
    }

    public sealed class BehaviorParameters : MonoBehaviour
    {
        private BehaviorType _type;
        private string _name;

        public BrainParameters BrainParameters { get; } = new();
        public bool UseChildActuators => true;
        public BehaviorType BehaviorType { get => _type; set => Change(value, _name); }
        public string BehaviorName { get => _name; set => Change(_type, value); }

        private void Change(BehaviorType type, string behavior)
        {
            (_type, _name) = (type, behavior);
            GetComponent<Agent>()?.ReloadPolicy();
        }
    }
}

namespace Unity.MLAgents.Actuators
{
    public struct ActionSpec
    {
        public int[] BranchSizes;

        public ActionSpec(int numContinuousActions = 0, int[] discreteBranchSizes = null) =>
            (NumContinuousActions, BranchSizes) = (numContinuousActions, discreteBranchSizes);

        public int NumContinuousActions { get; }

        public static ActionSpec MakeContinuous(int numActions) => new(numActions);
    }

    public readonly struct ActionSegment<T>
    {
        internal ActionSegment(T[] array) => Array = array;

        public T[] Array { get; }
        public T this[int index] { get => Array[index]; set => Array[index] = value; }
    }

    public readonly struct ActionBuffers
    {
        public ActionBuffers(float[] continuous, int[] discrete) =>
            (ContinuousActions, DiscreteActions) = (new ActionSegment<float>(continuous), new ActionSegment<int>(discrete));

        public ActionSegment<float> ContinuousActions { get; }
        public ActionSegment<int> DiscreteActions { get; }

        public void Clear()
        {
            ContinuousActions.Array.AsSpan().Clear();
            DiscreteActions.Array.AsSpan().Clear();
        }
    }

    public interface IDiscreteActionMask
    {
        void SetActionEnabled(int branch, int actionIndex, bool isEnabled);
    }

    public interface IActuator
    {
        ActionSpec ActionSpec { get; }
    }

    public abstract class ActuatorComponent : MonoBehaviour
    {
        public abstract IActuator[] CreateActuators();
    }

    internal sealed class VectorActuator : IActuator
    {
        internal VectorActuator(Agent receiver, Agent heuristic, ActionSpec spec) => (Agent, ActionSpec) = (heuristic, spec);

        public ActionSpec ActionSpec { get; }
        internal Agent Agent { get; }
    }

    internal sealed class ActuatorManager : List<IActuator>, IDiscreteActionMask
    {
        private bool[] _forbidden; // null until something is masked

        public ActionSpec GetCombinedActionSpec() => new(
            this.Sum(each => each.ActionSpec.NumContinuousActions),
            this.SelectMany(each => each.ActionSpec.BranchSizes ?? Array.Empty<int>()).ToArray());

        public void AddActuators(IActuator[] actuators) => AddRange(actuators);
        public void ApplyHeuristic(in ActionBuffers actions) => ((VectorActuator)this[0]).Agent.Heuristic(actions);

        public void SetActionEnabled(int branch, int actionIndex, bool isEnabled)
        {
            var sizes = this[0].ActionSpec.BranchSizes;
            _forbidden ??= new bool[sizes.Sum()];
            foreach (var size in sizes.AsSpan(0, branch))
            {
                actionIndex += size;
            }
            _forbidden[actionIndex] = !isEnabled;
        }

        internal bool[] Mask(Agent agent)
        {
            _forbidden.AsSpan().Clear();
            agent.WriteDiscreteActionMask(this);
            return _forbidden;
        }
    }
}

namespace Unity.MLAgents.Sensors
{
    public enum DimensionProperty { Unspecified, None, TranslationalEquivariance, VariableSize = 4 }

    public readonly struct ObservationSpec
    {
        private const DimensionProperty Plain = DimensionProperty.None, Spatial = DimensionProperty.TranslationalEquivariance;

        private ObservationSpec(int[] shape, params DimensionProperty[] axes) => (Shape, DimensionProperties) = (shape, axes);

        public int[] Shape { get; }
        public DimensionProperty[] DimensionProperties { get; }
        public int Rank => Shape.Length;

        public static ObservationSpec Vector(int length) => new(new[] { length }, Plain);
        public static ObservationSpec VariableLength(int rows, int size) => new(new[] { rows, size }, DimensionProperty.VariableSize, Plain);

        public static ObservationSpec Visual(int a, int b, int c) => StandIn.Generation == 2
            ? new(new[] { a, b, c }, Spatial, Spatial, Plain)
            : new(new[] { a, b, c }, Plain, Spatial, Spatial);
    }

    public sealed class ObservationWriter
    {
        private IList<float> _target;
        private int[] _shape;

        internal ObservationWriter() { }

        public float this[int index] { set => _target[index] = value; }

        public float this[int a, int b, int c]
        {
            set => this[StandIn.Generation == 3
                ? (((b * _shape[2]) + c) * _shape[0]) + a
                : (((a * _shape[1]) + b) * _shape[2]) + c] = value;
        }

        internal void SetTarget(IList<float> data, ObservationSpec spec, int offset) => (_target, _shape) = (data, spec.Shape);
    }

    public interface ISensor
    {
        string GetName();
        ObservationSpec GetObservationSpec();
        int Write(ObservationWriter writer);
        void Update();
    }

    public abstract class SensorComponent : MonoBehaviour
    {
        public abstract ISensor[] CreateSensors();
    }

    public sealed class VectorSensor : ISensor
    {
        private readonly float[] _values;
        private int _count;

        internal VectorSensor(int size) => _values = new float[size];

        public void AddObservation(float observation) => _values[_count++] = observation;
        public string GetName() => $"VectorSensor_size{_values.Length}";
        public ObservationSpec GetObservationSpec() => ObservationSpec.Vector(_values.Length);
        public void Update() => _count = 0;

        public int Write(ObservationWriter writer)
        {
            for (var i = 0; i < _values.Length; i++)
            {
                writer[i] = _values[i];
            }
            return _values.Length;
        }
    }
}
