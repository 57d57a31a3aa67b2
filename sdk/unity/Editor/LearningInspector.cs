#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEditor;
using UnityEngine;

namespace Playsmith
{
    /// <summary>Shows a mismatch with the agent before Play, and the learning during it.</summary>
    [CustomEditor(typeof(Learning))]
    [CanEditMultipleObjects]
    internal sealed class LearningInspector : Editor
    {
        private double _drawnAt;

        // Once a second, since drawing the Behavior Parameters beside it empties stacked sensors.
        public override bool RequiresConstantRepaint() =>
            Application.isPlaying && EditorApplication.timeSinceStartup > _drawnAt + 1;

        public override void OnInspectorGUI()
        {
            _drawnAt = EditorApplication.timeSinceStartup;
            var learning = (Learning)target;
            learning.ShowSharedControls();
            _ = DrawDefaultInspector();
            var playing = Application.IsPlaying(learning); // false for a prefab, even in Play mode
            if ((playing ? learning.Error : Problem(learning)) is { } problem)
            {
                EditorGUILayout.HelpBox(problem, MessageType.Error);
            }
            else if (playing)
            {
                DrawProgress(learning);
            }
            if (learning.Teaching && learning.Bundle != null
                && BundleCheck.Of(learning.Bundle).Spec is { Teachable: false })
            {
                EditorGUILayout.HelpBox(
                    "The Heuristic plays, but only a bundle with trainer_type: cloning copies it.",
                    MessageType.Warning);
            }
        }

        private static void DrawProgress(Learning learning)
        {
            if (!learning.InControl)
            {
                EditorGUILayout.HelpBox(
                    "The bundle is not deciding: a trainer is connected, the Behavior Type is " +
                    "Heuristic Only, or the agent is not running.",
                    MessageType.Info);
                return;
            }
            var stats = learning.Stats;
            Figure("Mean Reward", stats.MeanReward, "0.000");
            Figure("Win Rate", stats.WinRate, "0%");
            Figure("Milliseconds a Frame", learning.Milliseconds, "0.00");
            Figure("Episodes", stats.Episodes, "N0");
            Figure("Updates", stats.Updates, "N0");
            if (GUILayout.Button("Reset Learning"))
            {
                learning.ResetLearning();
            }
        }

        private static void Figure(string label, double? value, string format) =>
            EditorGUILayout.LabelField(
                label, value?.ToString(format, CultureInfo.CurrentCulture) ?? "-");

        private static string? Problem(Learning learning)
        {
            var agent = learning.GetComponent<Agent>();
            if (agent == null || learning.Bundle == null)
            {
                return agent == null ? Learning.NoAgent : Learning.NoBundle;
            }
            var check = BundleCheck.Of(learning.Bundle);
            try
            {
                return check.Error?.Message
                    ?? AgentFit.Mismatch(check.Spec!, Sensors(agent), Actions(agent));
            }
            catch (Exception error) // such as from a sensor that works only in Play mode
            {
                return $"The agent could not be checked before Play: {error.Message}";
            }
        }

        private static List<ISensor> Sensors(Agent agent)
        {
            agent.sensors = new List<ISensor>();
            agent.InitializeSensors();
            return agent.sensors;
        }

        private static ActionSpec Actions(Agent agent)
        {
            var parameters = agent.GetComponent<BehaviorParameters>();
            var actuators = new ActuatorManager
            {
                new VectorActuator(agent, agent, parameters.BrainParameters.ActionSpec),
            };
            var components = parameters.UseChildActuators
                ? agent.GetComponentsInChildren<ActuatorComponent>()
                : agent.GetComponents<ActuatorComponent>();
            foreach (var component in components)
            {
                actuators.AddActuators(component.CreateActuators());
            }
            return actuators.GetCombinedActionSpec();
        }
    }
}
