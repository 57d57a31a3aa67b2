#nullable enable
using System;
using System.IO;
using System.Text.RegularExpressions;
using Unity.MLAgents;
using Unity.MLAgents.Policies;
using UnityEngine;

namespace Playsmith
{
    /// <summary>Makes the ML-Agents Agent beside it decide with a bundle, and learn.</summary>
    /// <remarks>
    /// Agents with the same bundle and save slot share one learner. The first of them gives it its
    /// frame budget, target win rate and pause, and setting one of those on any of them sets it for
    /// all. Nothing here throws: after an error the agent uses its own model or heuristic.
    /// </remarks>
    [AddComponentMenu("ML Agents/Playsmith Learning")]
    [DisallowMultipleComponent]
    [RequireComponent(typeof(BehaviorParameters))]
    public sealed class Learning : MonoBehaviour
    {
        internal const string NoBundle =
            "It has no bundle. Make one with `playsmith bundle --out Assets/NAME.playsmith`, and " +
            "drag it to the Bundle field.";
        internal const string NoAgent = "There is no Agent on its object. Add one.";
        private const float NoResult = -1;

        [Tooltip("A .playsmith file from `playsmith bundle`.")]
        [SerializeField] private BundleAsset? _bundle;

        [Tooltip("Milliseconds of each frame that the behavior may take, to decide and learn.")]
        [SerializeField, Min(0)] private float _frameBudget = 1;

        [Tooltip("Ease off to stay near the target win rate. Otherwise it plays its best.")]
        [SerializeField] private bool _holdWinRate;

        [Tooltip("The share of episodes that the agent should win.")]
        [SerializeField, Range(0, 1)] private float _targetWinRate = 0.5f;

        [Tooltip("Names the folder of saves, such as one for each player. Empty saves nothing.")]
        [SerializeField] private string _saveSlot = "default";

        [Tooltip("The agent's Heuristic plays, and a cloning bundle learns from it.")]
        [SerializeField] private bool _teaching;

        [Tooltip("Neither learn nor explore.")]
        [SerializeField] private bool _paused;

        // Unity would carry these over a reload of scripts, which the learners do not survive.
        [NonSerialized] private LearningLoop? _loop;
        [NonSerialized] private string? _error;
        [NonSerialized] private float _result = NoResult;

        private Agent? _agent;
        private BehaviorParameters? _parameters;
        private AgentPolicy? _policy;

        /// <summary>What the agent decides with. A change holds from its next decision.</summary>
        public BundleAsset? Bundle
        {
            get => _bundle;
            set => Reopen(value, _saveSlot);
        }

        /// <summary>
        /// Names the folder of saves. With an empty one nothing is saved or loaded.
        /// </summary>
        public string SaveSlot
        {
            get => _saveSlot;
            set => Reopen(_bundle, value ?? "");
        }

        /// <summary>Milliseconds of each frame that the behavior may take.</summary>
        public float FrameBudget
        {
            get => Learner?.Budget ?? _frameBudget;
            set => SetControls(value, TargetWinRate, Paused);
        }

        /// <summary>
        /// The share of wins to stay near, from 0 to 1. With null it plays its best.
        /// </summary>
        public float? TargetWinRate
        {
            get => Learner != null ? Learner.Behavior.TargetWinRate : OwnTarget;
            set => SetControls(FrameBudget, value, Paused);
        }

        /// <summary>A paused behavior neither learns nor explores.</summary>
        public bool Paused
        {
            get => Learner?.Behavior.Paused ?? _paused;
            set => SetControls(FrameBudget, TargetWinRate, value);
        }

        /// <summary>
        /// Whether this agent's Heuristic plays, for a cloning bundle to learn from.
        /// </summary>
        public bool Teaching
        {
            get => _teaching;
            set => _teaching = value;
        }

        /// <summary>Whether the bundle stands in the place of the agent's own policy now.</summary>
        public bool InControl => _policy is { Disposed: false } && _error == null;

        /// <summary>Why the agent has fallen back to its own policy, or null.</summary>
        public string? Error => _error;

        /// <summary>How the behavior's learning is going.</summary>
        public LearningStats Stats => Learner?.Behavior.Stats ?? default;

        /// <summary>What the behavior takes of a frame, averaged over recent ones.</summary>
        public float Milliseconds => Learner?.Milliseconds ?? 0;

        internal LearningLoop? Loop => _loop;

        internal SharedLearner? Learner { get; private set; }

        private float? OwnTarget => _holdWinRate ? _targetWinRate : null;

        private string? Folder
        {
            get
            {
                // As every system accepts it, and so that it stays inside the folder.
                const string Unsafe = @"[<>:""/\\|?*\x00-\x1f]|^\.|[. ]$";
                const string Device = @"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))";
                var name = Regex.Replace(_saveSlot, $"{Unsafe}|{Device}", "_");
                return name.Length == 0
                    ? null
                    : Path.Combine(Application.persistentDataPath, "Playsmith", name);
            }
        }

        /// <summary>
        /// Says how this episode went: 1 for a win, 0 for a loss, 0.5 for a draw. Call it before
        /// the episode ends. Without it, a win is a last reward above 0.
        /// </summary>
        public void ReportResult(float result) => _result = Share(result) ?? NoResult;

        /// <summary>Saves now, as on pause and quit. False if it failed, or is not saved.</summary>
        public bool Save() => Learner?.Folder != null && Learner.Save();

        /// <summary>Goes back to the bundle's own weights. The next save makes that last.</summary>
        public void ResetLearning() => Learner?.Reset();

        internal float TakeResult()
        {
            var result = _result;
            _result = NoResult;
            return result;
        }

        /// <summary>Copies the learner's controls to the fields that the Inspector shows.</summary>
        internal void ShowSharedControls() => SetFields(FrameBudget, TargetWinRate, Paused);

        /// <summary>
        /// Puts the bundle in the place of the agent's policy, or gives that back.
        /// </summary>
        internal void UpdatePolicy()
        {
            try
            {
                if (!Wanted())
                {
                    GiveBack();
                }
                else if (!InControl)
                {
                    TakeOver();
                }
            }
            catch (Exception error)
            {
                Fail(error);
            }
        }

        /// <summary>Lets go of the agent, the learner and the loop.</summary>
        internal void Leave()
        {
            (Learner, _loop) = (null, null);
            UpdatePolicy();
        }

        internal void Fail(Exception error) =>
            Fail(error is PlaysmithException ? error.Message : error.ToString());

        internal void Fail(string problem)
        {
            _error = problem;
            if (_loop != null && _loop.IsFirstReport(problem) && this != null)
            {
                Debug.LogError(
                    $"Playsmith: {name} uses its own model or heuristic. {problem}", this);
            }
        }

        private static float? Share(float? value) =>
            value is { } number && !float.IsNaN(number) ? Math.Clamp(number, 0, 1) : null;

        private void OnEnable()
        {
            _loop = LearningLoop.Join(this);
            Reopen(_bundle, _saveSlot);
        }

        // The Inspector writes to the fields, past the properties.
        private void OnValidate()
        {
            if (_loop != null)
            {
                SetControls(_frameBudget, OwnTarget, _paused);
                _error = null;
                if (Learner != null && (Learner.Asset != _bundle || Learner.Folder != Folder))
                {
                    Learner = null;
                    _policy?.Dispose();
                }
            }
        }

        private bool Wanted()
        {
            // The trainer's agents are its own. After quitting, asking would make a new Academy.
            if (_loop == null || _error != null || this == null || !isActiveAndEnabled
                || !Academy.IsInitialized || Academy.Instance.IsCommunicatorOn)
            {
                return false;
            }
            if (_agent == null || _parameters == null)
            {
                (_agent, _parameters) = (GetComponent<Agent>(), GetComponent<BehaviorParameters>());
            }
            if (_agent == null || _bundle == null)
            {
                Fail(_agent == null ? NoAgent : NoBundle);
                return false;
            }
            return _agent.PlaysmithInitialized
                && _parameters.BehaviorType != BehaviorType.HeuristicOnly;
        }

        private void TakeOver()
        {
            var (agent, learner) = (_agent!, Learner ?? Open());
            var actions = agent.PlaysmithActuators.GetCombinedActionSpec();
            if (AgentFit.Mismatch(learner.Behavior.Spec, agent.sensors, actions) is { } mismatch)
            {
                Fail(mismatch);
                return;
            }
            _policy = new AgentPolicy(this, agent, learner);
            agent.PlaysmithPolicy?.Dispose();
            agent.PlaysmithPolicy = _policy;
        }

        private void GiveBack()
        {
            var policy = _policy;
            _policy = null;
            policy?.Dispose();
            if (policy != null && Academy.IsInitialized
                && _agent != null && _agent.PlaysmithPolicy == policy)
            {
                _agent.ReloadPolicy();
            }
        }

        private SharedLearner Open()
        {
            Learner = _loop!.Find(_bundle!, Folder);
            if (Learner == null)
            {
                Learner = _loop.Open(_bundle!, Folder);
                SetControls(_frameBudget, OwnTarget, _paused);
            }
            return Learner;
        }

        /// <summary>
        /// Opens the learner early, so that a script's Start can read and set it.
        /// </summary>
        private void Reopen(BundleAsset? bundle, string slot)
        {
            try
            {
                _error = null;
                if (bundle != _bundle || slot != _saveSlot)
                {
                    (_bundle, _saveSlot, Learner) = (bundle, slot, null);
                    GiveBack();
                }
                if (Learner == null && _loop != null && _bundle != null
                    && !Academy.Instance.IsCommunicatorOn)
                {
                    _ = Open();
                }
            }
            catch (Exception error)
            {
                Fail(error);
            }
        }

        private void SetFields(float budget, float? target, bool paused)
        {
            _frameBudget = budget > 0 ? budget : 0;
            _holdWinRate = Share(target) != null;
            _targetWinRate = Share(target) ?? _targetWinRate;
            _paused = paused;
        }

        private void SetControls(float budget, float? target, bool paused)
        {
            SetFields(budget, target, paused);
            if (Learner != null)
            {
                Learner.Budget = _frameBudget;
                Learner.Behavior.Paused = paused;
                try
                {
                    Learner.Behavior.TargetWinRate = OwnTarget;
                }
                catch (PlaysmithException error) // an old bundle, which can still play
                {
                    Debug.LogWarning(
                        $"Playsmith: {name} has no target win rate. {error.Message}", this);
                }
            }
        }
    }
}
