#nullable enable
using System.Collections.Generic;
using Unity.MLAgents;
using UnityEngine;

namespace Playsmith
{
    /// <summary>
    /// The one hidden object that outlives scenes and owns every learner. It gives them their time
    /// in each frame, saves them, and frees them.
    /// </summary>
    [AddComponentMenu("")]
    internal sealed class LearningLoop : MonoBehaviour
    {
        // A learner outlasts its last agent by this long, for a respawn or a new scene.
        private const float IdleSeconds = 10;

        private static LearningLoop? s_current;

        private readonly List<Learning> _components = new();
        private readonly List<SharedLearner> _learners = new();
        private readonly HashSet<string> _logged = new();
        private Academy? _academy;

        /// <summary>Has the component looked after until it is destroyed.</summary>
        internal static LearningLoop Join(Learning component)
        {
            if (s_current == null)
            {
                var holder = new GameObject("Playsmith") { hideFlags = HideFlags.HideInHierarchy };
                DontDestroyOnLoad(holder);
                s_current = holder.AddComponent<LearningLoop>();
            }
            s_current.Follow(Academy.Instance);
            if (component.Loop != s_current)
            {
                s_current._components.Add(component);
            }
            return s_current;
        }

        internal SharedLearner? Find(BundleAsset bundle, string? folder) =>
            _learners.Find(each => each.Asset == bundle && each.Folder == folder);

        internal SharedLearner Open(BundleAsset bundle, string? folder)
        {
            var learner = new SharedLearner(bundle, folder) { LastHeld = Time.unscaledTime };
            _learners.Add(learner);
            return learner;
        }

        /// <summary>
        /// Whether this is news. A hundred copies of a prefab then log one error.
        /// </summary>
        internal bool IsFirstReport(string problem) => _logged.Add(problem);

        private void Follow(Academy? academy)
        {
            if (_academy == academy)
            {
                return;
            }
            if (_academy != null)
            {
                _academy.AgentPreStep -= BeforeStep;
            }
            if (academy != null)
            {
                academy.AgentPreStep += BeforeStep;
            }
            _academy = academy;
        }

        // ML-Agents puts an agent's own policy back when it is enabled or its settings change.
        private void BeforeStep(int step)
        {
            for (var i = 0; i < _components.Count; i++)
            {
                _components[i].UpdatePolicy();
            }
        }

        private void LateUpdate()
        {
            var now = Time.unscaledTime;
            for (var i = _components.Count - 1; i >= 0; i--)
            {
                var component = _components[i];
                if (component == null) // destroyed
                {
                    component!.Leave();
                    _components.RemoveAt(i);
                }
                else if (component.Learner != null)
                {
                    component.Learner.LastHeld = now;
                }
            }
            for (var i = _learners.Count - 1; i >= 0; i--)
            {
                var learner = _learners[i];
                learner.FinishFrame();
                if (now - learner.LastHeld > IdleSeconds)
                {
                    learner.LastHeld = now; // if it cannot be saved, it is kept and tried again
                    if (learner.Save())
                    {
                        learner.Dispose();
                        _learners.RemoveAt(i);
                    }
                }
            }
        }

        private void OnApplicationPause(bool paused)
        {
            if (paused)
            {
                SaveAll();
            }
        }

        private void OnApplicationFocus(bool focused) =>
            OnApplicationPause(!focused && Application.platform == RuntimePlatform.WebGLPlayer);

        private void OnApplicationQuit() => SaveAll();

        // Unity calls this on quitting, on leaving Play mode and before it reloads scripts. After a
        // reload each component is enabled again, and joins a new loop.
        private void OnDisable()
        {
            s_current = s_current == this ? null : s_current;
            Follow(null);
            _components.ForEach(component => component.Leave());
            _components.Clear();
            SaveAll();
            _learners.ForEach(learner => learner.Dispose());
            _learners.Clear();
            Destroy(gameObject);
        }

        private void SaveAll() => _learners.ForEach(learner => learner.Save());
    }
}
