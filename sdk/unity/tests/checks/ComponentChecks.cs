using System;
using System.IO;
using System.Linq;
using System.Reflection;
using Playsmith.Samples;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEngine;
using static Playsmith.Checks.Program;
using static Playsmith.Checks.Scenes;
using Object = UnityEngine.Object;

namespace Playsmith.Checks
{
    internal static class ComponentChecks
    {
        private const BindingFlags Hidden = BindingFlags.Instance | BindingFlags.NonPublic;

        private static string[] Saves => Directory.GetFiles(".", "*.safetensors", SearchOption.AllDirectories);

        public static void AgentsLearnTogether()
        {
            var agents = SpawnAimers(Asset("aim"), 8);
            agents[0].Paused = true;
            var before = Score(agents[7]);
            Equal(0, agents[7].Stats.Updates);
            agents[3].Paused = false;
            Frames(600);
            agents[0].Paused = true;
            var after = Score(agents[7]);
            Expect(before < 0.5 && after > 0.85, $"them to learn, but they went from {before} to {after}");
            Equal(8 * 1000 / Aim.Steps, agents[5].Stats.Episodes);
            Expect(agents.All(each => each.InControl && each.Aimer().HeuristicCalls == 0), "the bundle to decide");
        }

        public static void TheSampleLearns()
        {
            var chase = new GameObject().AddComponent<Chase>();
            typeof(Chase).GetField("_bundle", Hidden).SetValue(chase, Asset("hunter"));
            Frames(1);
            var learning = Engine.Objects.Select(each => each.GetComponent<Learning>()).Last(each => each != null);
            (learning.Paused, learning.FrameBudget) = (true, float.PositiveInfinity);
            Frames(3000);
            var before = learning.Stats.MeanReward;
            learning.Paused = false;
            Frames(3000);
            Expect(learning.Stats.MeanReward > Math.Max(1.4, before.Value + 0.3), $"more than {before}, not {learning.Stats.MeanReward}");
        }

        public static void AHeuristicTeaches()
        {
            var bundle = Asset("pupil");
            var (teacher, pupil) = (SpawnAimer(bundle), SpawnAimer(bundle));
            pupil.Paused = true;
            var before = Score(pupil);
            (teacher.Teaching, pupil.Paused) = (true, false);
            Equal(1, Score(teacher));
            Frames(600);
            (teacher.Teaching, pupil.Paused) = (false, true);
            var after = Score(pupil);
            Expect(before < 0.5 && after > 0.85, $"it to copy, but it went from {before} to {after}");
            Equal((800, 0), (teacher.Aimer().HeuristicCalls, pupil.Aimer().HeuristicCalls));
        }

        public static void AHeuristicMayPlayForAnyBundle()
        {
            var agents = SpawnAimers(Asset("aim"), 2);
            agents[0].Teaching = true;
            Equal(1, Score(agents[0]));
            Expect(agents.All(each => each.InControl), "both to go on");
        }

        public static void ASteadyFrameMakesNoGarbage()
        {
            var agents = SpawnAimers(Asset("aim"), 32).Append(SpawnWatcher(Asset("senses"))).ToArray();
            (agents[0].FrameBudget, agents[32].FrameBudget, agents[0].TargetWinRate) = (0.5f, 0.5f, 0.5f);
            SpawnAimer(Asset("pupil")).Teaching = true;
            MakesNoGarbage(() => Engine.Frame());
            Expect(agents.All(each => each.InControl && each.Stats.Episodes > 0 && each.Milliseconds > 0), "play");
        }

        public static void DecidingComesBeforeLearning()
        {
            var agents = SpawnAimers(Asset("aim"), 8);
            agents[0].FrameBudget = 0;
            Frames(200);
            var stats = agents[7].Stats;
            Equal(8 * 200, stats.Steps);
            Expect(stats.Updates is > 0 and <= 200, $"one slice a frame, but found {stats.Updates} updates");
        }

        public static void AnActionRepeatsUntilItsEpisodeEnds()
        {
            var agent = SpawnAimer(Asset("aim"), body => body.GetComponent<DecisionRequester>().DecisionPeriod = 9).Aimer();
            Frames(1);
            var action = agent.LastAction;
            Frames(Aim.Steps - 1);
            Expect(action != default && agent.LastAction == action, "the same action");
            Frames(1);
            Equal(default, agent.LastAction);
        }

        public static void AReportedResultCountsOnce()
        {
            var learning = SpawnAimer(Asset("aim"), body => body.GetComponent<Agent>().MaxStep = 0);
            double? Finish(float reward)
            {
                Frames(1);
                learning.Aimer().AddReward(reward);
                learning.Aimer().EndEpisode();
                return learning.Stats.WinRate;
            }
            learning.ReportResult(0);
            var lost = Finish(5);
            Expect(lost < 0.5 && Finish(5) > lost, "a loss, and then a win by its reward");
        }

        public static void ItStandsAsideForATrainer()
        {
            StandIn.TrainerConnected = true;
            var agents = new[] { SpawnAimer(Asset("aim")), SpawnAimer(null) };
            Frames(5);
            Engine.Quit();
            Expect(agents.All(each => !each.InControl && each.Error == null) && Saves.Length == 0, "no sign of it");
        }

        public static void ItFollowsChangesToTheAgent()
        {
            var learning = SpawnAimer(Asset("aim"));
            var parameters = learning.GetComponent<BehaviorParameters>();
            void Decides(bool bundle, Action change)
            {
                Frames(2);
                change();
                var calls = learning.Aimer().HeuristicCalls;
                Frames(1);
                Equal((bundle, bundle), (learning.InControl, learning.Aimer().HeuristicCalls == calls));
            }
            Decides(true, () => parameters.BehaviorName = "Renamed");
            Decides(false, () => parameters.BehaviorType = BehaviorType.HeuristicOnly);
            Decides(true, () => parameters.BehaviorType = BehaviorType.Default);
            Decides(false, () => learning.enabled = false);
            Decides(true, () => learning.enabled = true);
            Decides(true, () => learning.Bundle = Asset("other"));
            Expect(learning.Stats.Steps == 0, "the other bundle");
            Decides(false, () => Object.DestroyImmediate(learning));
        }

        public static void AnAgentMayGoWhileOthersDecide()
        {
            var agents = SpawnAimers(Asset("aim"), 4);
            Frames(1);
            agents[2].Aimer().OnObserve = () => Object.DestroyImmediate(agents[0].gameObject);
            agents[3].Teaching = true;
            agents[3].Aimer().OnHeuristic = () => agents[1].gameObject.SetActive(false);
            Frames(1);
            Equal(2, agents[2].Stats.Episodes);
            Expect(agents[2].InControl && agents[3].InControl, "the others to go on");
        }

        public static void PooledAgentsTakeNoMoreRoom()
        {
            var agents = SpawnAimers(Asset("aim"), 8);
            var behavior = BehaviorOf(agents[0]);
            for (var round = 0; round < 50; round++)
            {
                Frames(2);
                Expect(agents.All(each => each.InControl), "the bundle to take over again");
                Array.ForEach(agents, each => each.gameObject.SetActive(false));
                Engine.Frame(seconds: 60);
                Array.ForEach(agents, each => each.gameObject.SetActive(true));
            }
            Equal(behavior, BehaviorOf(agents[0]));
            Equal(8 * 50, agents[0].Stats.Episodes); // being disabled ends an episode, as in training
        }

        public static void ACrowdGetsMoreRoom()
        {
            var bundle = Asset("aim");
            var first = SpawnAimer(bundle);
            first.TargetWinRate = 0.25f;
            Frames(200);
            var (small, updates) = (BehaviorOf(first), first.Stats.Updates);
            first.Paused = true;
            var crowd = SpawnAimers(bundle, 200);
            Frames(Aim.Steps);
            Expect(updates > 0 && crowd.All(each => each.InControl) && first.InControl, "all to play");
            Equal((updates, (float?)0.25f, true), (first.Stats.Updates, crowd[9].TargetWinRate, crowd[9].Paused));
            ExpectFreed(small);
        }

        public static void LearningOutlastsASceneAndIsThenFreed()
        {
            var bundle = Asset("aim");
            var behavior = BehaviorOf(SpawnAimer(bundle));
            Frames(Aim.Steps + 2);
            Engine.LoadEmptyScene();
            Frames(1);
            Equal(behavior, BehaviorOf(SpawnAimer(bundle)));
            Equal((1, 0), (behavior.Stats.Episodes, Saves.Length)); // the second was neither won nor lost
            var steps = behavior.Stats.Steps;
            Engine.LoadEmptyScene();
            Engine.Frame(seconds: 60);
            ExpectFreed(behavior);
            Equal(steps, SpawnAimer(bundle).Stats.Steps);
        }

        public static void DestroyedAgentsAreNotKept()
        {
            var bundle = Asset("aim");
            var gone = Enumerable.Range(0, 100).Select(_ => new WeakReference(SpawnAimer(bundle))).ToArray();
            Frames(2);
            Engine.LoadEmptyScene();
            _ = SpawnAimer(bundle);
            Frames(2);
            GC.Collect();
            Expect(gone.Count(each => each.IsAlive) < 5, "them to be collected"); // Mono scans stacks loosely
        }

        public static void ItSavesOnPauseAndQuit()
        {
            var bundle = Asset("aim");
            foreach (var newestFirst in new[] { false, true })
            {
                var learning = SpawnAimer(bundle, body => body.GetComponent<Learning>().SaveSlot = $"{newestFirst}");
                var (behavior, count) = (BehaviorOf(learning), Saves.Length);
                Frames(10);
                Engine.Pause();
                Engine.Pause();
                Equal(count + 1, Saves.Length);
                Frames(10);
                var steps = learning.Stats.Steps;
                Engine.Quit(newestFirst);
                ExpectFreed(behavior);
                Expect(Engine.Objects.Count == 0 && !Academy.IsInitialized, "nothing to be made while quitting");
                Equal(steps, SpawnAimer(bundle, body => body.GetComponent<Learning>().SaveSlot = $"{newestFirst}").Stats.Steps);
                Engine.Quit();
            }
        }

        public static void ReloadingScriptsLosesNothing()
        {
            var learning = SpawnAimer(Asset("aim"));
            Frames(3 * Aim.Steps);
            var (behavior, steps) = (BehaviorOf(learning), learning.Stats.Steps);
            Engine.ReloadScripts();
            ExpectFreed(behavior);
            Equal(steps, learning.Stats.Steps);
            Frames(2);
            Expect(learning.InControl && Engine.Objects.Count(each => each.name == "Playsmith") == 1, "one loop");
        }

        public static void EachSlotHasItsOwnFolder()
        {
            var bundle = Asset("aim");
            var agents = new[] { "Zoë", "../up", "con", "" }
                .Select(slot => SpawnAimer(bundle, body => body.GetComponent<Learning>().SaveSlot = slot)).ToArray();
            Frames(Aim.Steps);
            Equal("True True True False", string.Join(" ", agents.Select(each => each.Save())));
            var folders = Saves.Select(Path.GetDirectoryName).OrderBy(x => x, StringComparer.Ordinal);
            Equal("./Playsmith/Zoë ./Playsmith/_._up ./Playsmith/_con", string.Join(" ", folders));
            agents[0].ResetLearning();
            Equal((0, 1), (agents[0].Stats.Steps, agents[1].Stats.Episodes));
            Engine.Quit();
            Equal(0, SpawnAimer(bundle, body => body.GetComponent<Learning>().SaveSlot = "Zoë").Stats.Steps);
        }

        public static void WhatCannotBeSavedIsKept()
        {
            var bundle = Asset("aim");
            _ = SpawnAimer(bundle);
            File.WriteAllText("Playsmith", "in the way");
            Frames(Aim.Steps);
            Engine.LoadEmptyScene();
            Engine.Frame(seconds: 60);
            Engine.Frame(seconds: 60);
            LoggedOnce(Debug.Errors, "was not saved");
            File.Delete("Playsmith");
            Engine.Quit();
            Equal(1, SpawnAimer(bundle).Stats.Episodes);
        }

        public static void ADamagedSaveIsLeftAlone()
        {
            var bundle = Asset("aim");
            _ = SpawnAimer(bundle);
            Frames(Aim.Steps);
            Engine.Quit();
            var damaged = Saves.Single();
            File.WriteAllText(damaged, "torn");
            var learning = SpawnAimer(bundle);
            LoggedOnce(Debug.Warnings, "starts as it was shipped");
            for (var i = 0; i < 5; i++)
            {
                Frames(1 + Aim.Steps);
                Expect(learning.InControl && learning.Save(), "it to go on");
            }
            Equal("torn", File.ReadAllText(damaged));
        }

        public static void NoBundleFallsBack() => ExpectFallback(SpawnAimers(null, 3), "no bundle");

        public static void ADamagedBundleFallsBack()
        {
            var bytes = Bundle("aim");
            bytes[bytes.Length / 2] ^= 1;
            var agents = SpawnAimers(BundleAsset.Create(bytes), 3);
            ExpectFallback(agents, "damaged");
            agents[0].Bundle = Asset("aim");
            Frames(1);
            Expect(agents[0].InControl && agents[0].Error == null, "a good bundle to mend it");
        }

        public static void AnAgentThatDoesNotFitFallsBack()
        {
            ExpectFallback(SpawnAimers(Asset("senses"), 3), "The agent has observations: VectorSensor_size2 [2];");
            var bundle = Asset("aim");
            var (fits, more) = (SpawnAimer(bundle), Spawn<AimAgent>(bundle, 2, new ActionSpec(1, new[] { 4 })));
            ExpectFallback(new[] { more }, "branches [4]");
            Expect(fits.InControl, "the one that fits to go on");
        }

        public static void ASensorThatThrowsFallsBack()
        {
            var learning = SpawnWatcher(Asset("senses"));
            Frames(2);
            NumberedSensor.Broken = true;
            Frames(5);
            LoggedOnce(Debug.Errors, "a sensor that works");
            Expect(!learning.InControl, "its own policy");
        }

        public static void ABadValueWarnsOnce()
        {
            var learning = SpawnAimer(Asset("aim"));
            learning.Aimer().OnObserve = () => learning.Aimer().AddReward(float.NaN);
            Frames(5 * Aim.Steps);
            LoggedOnce(Debug.Warnings, "NaN");
            Expect(learning.InControl && learning.Stats.DroppedEpisodes >= 5, "those episodes to be dropped");
        }

        internal static void ExpectFallback(Learning[] agents, string words)
        {
            Frames(3);
            agents[0].gameObject.SetActive(false);
            agents[0].gameObject.SetActive(true);
            Frames(3);
            LoggedOnce(Debug.Errors, words);
            Expect(agents.All(each => each.Error != null && each.Aimer().HeuristicCalls == 6), "their heuristics to play");
            agents[0].ResetLearning();
            agents[0].TargetWinRate = float.NaN;
        }

        private static Behavior BehaviorOf(Learning learning)
        {
            var learner = typeof(Learning).GetProperty("Learner", Hidden).GetValue(learning);
            return (Behavior)learner.GetType().GetProperty("Behavior", Hidden).GetValue(learner);
        }

        private static void ExpectFreed(Behavior behavior) => Throws<ObjectDisposedException>(() => behavior.Learn(0));
    }
}
