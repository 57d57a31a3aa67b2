using System;
using System.IO;
using System.Linq;
using System.Reflection;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEditor.AssetImporters;
using UnityEngine;
using static Playsmith.Checks.Program;
using static Playsmith.Checks.Scenes;

namespace Playsmith.Checks
{
    internal static class EditorChecks
    {
        public static void ABundleIsImportedAndDescribed()
        {
            Application.isPlaying = false;
            Equal(
                "Behavior: Aim\nLearns: From rewards\nNone: observations: vector [2]; actions: 1 continuous, branches [3]",
                Inspect(Import(BundlePath("aim"))));
        }

        public static void ADamagedBundleIsImportedWithAnError()
        {
            File.WriteAllText("boss.playsmith", "version https://git-lfs.github.com/spec/v1");
            var asset = Import("boss.playsmith");
            LoggedOnce(Debug.Errors, "boss.playsmith");
            Expect(Inspect(asset).StartsWith("Error", StringComparison.Ordinal), "an error in the Inspector");
        }

        public static void AMismatchShowsBeforePlay()
        {
            Application.isPlaying = false;
            Equal("", Inspect(SpawnAimer(Asset("aim"))) + Inspect(SpawnWatcher(Asset("senses"))));
            Shows("Error: It has no bundle", SpawnAimer(null));
            Shows("VectorSensor_size3 [3]", Spawn<AimAgent>(Asset("aim"), 3, new ActionSpec(1, new[] { 3 })));
            Shows("2 continuous, branches []", Spawn<AimAgent>(Asset("aim"), 2, new ActionSpec(2)));
            Shows("Warning: The Heuristic plays", SpawnAimer(Asset("aim"), body => body.GetComponent<Learning>().Teaching = true));
        }

        public static void ProgressShowsDuringPlay()
        {
            var agents = SpawnAimers(Asset("aim"), 2);
            Shows("not deciding", agents[0]);
            Frames(1);
            Shows("Mean Reward: -\nWin Rate: -\nMilliseconds a Frame: ", agents[0]);
            Frames(Aim.Steps);
            Shows($"Mean Reward: {agents[0].Stats.MeanReward:0.000}\nWin Rate: {agents[0].Stats.WinRate:0%}\n", agents[1]);
            GUILayout.Pressed = "Reset Learning";
            _ = Inspect(agents[0]);
            Equal(0, agents[1].Stats.Steps);
        }

        public static void AnEditDuringPlayReachesEveryAgent()
        {
            var agents = SpawnAimers(Asset("aim"), 2);
            agents[1].TargetWinRate = 0.25f;
            _ = Inspect(agents[0]);
            Edit(agents[0], "_paused", true);
            Equal((true, (float?)0.25f), (agents[1].Paused, agents[1].TargetWinRate));
            Frames(Aim.Steps);
            Edit(agents[0], "_saveSlot", "second");
            Frames(1);
            Equal((true, 0, 2), (agents[0].InControl, agents[0].Stats.Episodes, agents[1].Stats.Episodes));
        }

        public static void ASelectedAgentGoesOnSeeing()
        {
            var learning = SpawnAimer(Asset("aim"));
            learning.Paused = true; // so that only what it sees changes its aim
            Frames(1);
            var aims = Enumerable.Range(0, 4).Select(_ =>
            {
                StandIn.DrawBehaviorParameters(learning.Aimer());
                Frames(1);
                return learning.Aimer().LastAction.Aim;
            });
            Equal((4, 0), (aims.Distinct().Count(), learning.Aimer().HeuristicCalls));

            learning.GetComponent<BehaviorParameters>().BrainParameters.VectorObservationSize = 3;
            StandIn.DrawBehaviorParameters(learning.Aimer());
            Frames(2);
            LoggedOnce(Debug.Errors, "VectorSensor_size3 [3]");
            Equal(1, learning.Aimer().HeuristicCalls);
        }

        private static void Edit(Learning learning, string field, object value)
        {
            typeof(Learning).GetField(field, BindingFlags.Instance | BindingFlags.NonPublic).SetValue(learning, value);
            learning.Send("OnValidate");
        }

        private static void Shows(string words, Learning learning) =>
            Expect(Inspect(learning).Contains(words, StringComparison.Ordinal), $"'{words}' in '{Inspect(learning)}'");

        private static T Make<T>(Func<Type, bool> suits) =>
            (T)Activator.CreateInstance(Assembly.Load("Playsmith.Editor").GetTypes().Single(suits));

        private static BundleAsset Import(string path)
        {
            var context = new AssetImportContext { assetPath = path };
            Make<ScriptedImporter>(type => $".{type.GetCustomAttribute<ScriptedImporterAttribute>()?.Extension}" == Path.GetExtension(path))
                .OnImportAsset(context);
            return (BundleAsset)context.mainObject;
        }

        private static string Inspect(UnityEngine.Object target)
        {
            var editor = Make<Editor>(type => type.GetCustomAttribute<CustomEditor>()?.Inspected == target.GetType());
            editor.target = target;
            EditorGUILayout.Drawn.Clear();
            editor.OnInspectorGUI();
            return string.Join("\n", EditorGUILayout.Drawn);
        }
    }
}
