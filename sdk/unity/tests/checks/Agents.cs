using System;
using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Playsmith.Checks
{
    /// <summary>The game of <see cref="Aim"/> as an ML-Agents agent. Its Heuristic plays it well.</summary>
    internal sealed class AimAgent : Agent
    {
        private static int s_seed;
        private readonly Aim _game = new(s_seed++);

        internal int HeuristicCalls { get; private set; }
        internal (float Aim, int Weapon) LastAction { get; private set; }
        internal (float Reward, int Steps) Earned { get; set; }
        internal Action OnObserve { get; set; }
        internal Action OnHeuristic { get; set; }

        public override void CollectObservations(VectorSensor sensor)
        {
            OnObserve?.Invoke();
            sensor.AddObservation(_game.Place);
            sensor.AddObservation(_game.Cue);
        }

        public override void WriteDiscreteActionMask(IDiscreteActionMask actionMask) =>
            actionMask.SetActionEnabled(0, 2, false);

        public override void Heuristic(in ActionBuffers actionsOut)
        {
            HeuristicCalls++;
            OnHeuristic?.Invoke();
            (actionsOut.ContinuousActions.Array[0], actionsOut.DiscreteActions.Array[0]) = (_game.Place, _game.Cue);
        }

        public override void OnActionReceived(ActionBuffers actions)
        {
            LastAction = (actions.ContinuousActions[0], actions.DiscreteActions[0]);
            var reward = _game.Shoot(LastAction.Aim, LastAction.Weapon);
            Earned = (Earned.Reward + reward, Earned.Steps + 1);
            AddReward(reward);
        }
    }

    /// <summary>A sensor whose values tell their own place, and how often it has been updated.</summary>
    internal sealed class NumberedSensor : ISensor
    {
        private readonly string _name;
        private readonly int[] _shape;
        private readonly float _start;
        private int _updates;

        /// <summary>An image's shape is channels first.</summary>
        internal NumberedSensor(string name, float start, params int[] shape) => (_name, _start, _shape) = (name, start, shape);

        internal static bool Broken { get; set; }

        public string GetName() => _name;
        public void Update() => _updates++;

        public ObservationSpec GetObservationSpec() => _shape.Length switch
        {
            1 => ObservationSpec.Vector(_shape[0]),
            2 => ObservationSpec.VariableLength(_shape[0], _shape[1]),
            _ when StandIn.Generation == 2 => ObservationSpec.Visual(_shape[1], _shape[2], _shape[0]),
            _ => ObservationSpec.Visual(_shape[0], _shape[1], _shape[2]),
        };

        public int Write(ObservationWriter writer)
        {
            Program.Expect(!Broken, "a sensor that works");
            var size = _shape[0] * (_shape.Length > 1 ? _shape[1] : 1) * (_shape.Length > 2 ? _shape[2] : 1);
            for (var i = 0; i < size; i++)
            {
                var value = (_start + i + (_updates % 100)) / 255;
                if (_shape.Length < 3)
                {
                    writer[i] = value;
                    continue;
                }
                var (channel, y, x) = (i / _shape[2] / _shape[1], i / _shape[2] % _shape[1], i % _shape[2]);
                var (a, b, c) = StandIn.Generation == 2 ? (y, x, channel) : (channel, y, x);
                writer[a, b, c] = value;
            }
            return size;
        }
    }

    /// <summary>The sensors of the bundle "senses", whose order is not that of their names.</summary>
    internal sealed class Senses : SensorComponent
    {
        public override ISensor[] CreateSensors() => new ISensor[]
        {
            new NumberedSensor("près", 0, 2),
            new NumberedSensor("eye", 10, 3, 4, 5),
            new NumberedSensor("far", 20, 2),
            new NumberedSensor("things", 30, 3, 2),
        };
    }

    /// <summary>Builds objects as a scene or a prefab would hold them.</summary>
    internal static class Scenes
    {
        internal static BundleAsset Asset(string name) => BundleAsset.Create(Program.Bundle(name));

        internal static Learning Spawn<T>(BundleAsset bundle, int observations, ActionSpec actions, Action<GameObject> setUp = null)
            where T : Agent, new()
        {
            var body = new GameObject("Boss");
            body.SetActive(false);
            var brain = body.AddComponent<BehaviorParameters>().BrainParameters;
            (brain.VectorObservationSize, brain.ActionSpec) = (observations, actions);
            body.AddComponent<T>().MaxStep = Aim.Steps;
            body.AddComponent<DecisionRequester>().DecisionPeriod = 1;
            var learning = body.AddComponent<Learning>();
            (learning.Bundle, learning.FrameBudget) = (bundle, float.PositiveInfinity);
            setUp?.Invoke(body);
            body.SetActive(true);
            return learning;
        }

        internal static Learning[] SpawnAimers(BundleAsset bundle, int count, Action<GameObject> setUp = null) =>
            Enumerable.Range(0, count).Select(_ => SpawnAimer(bundle, setUp)).ToArray();

        internal static Learning SpawnAimer(BundleAsset bundle, Action<GameObject> setUp = null) =>
            Spawn<AimAgent>(bundle, 2, new ActionSpec(1, new[] { 3 }), setUp);

        internal static Learning SpawnWatcher(BundleAsset bundle) =>
            Spawn<Agent>(bundle, 0, new ActionSpec(1, new[] { 3, 2 }), body => body.AddComponent<Senses>());

        internal static AimAgent Aimer(this Learning learning) => learning.GetComponent<AimAgent>();

        internal static void Frames(int count)
        {
            for (var i = 0; i < count; i++)
            {
                Engine.Frame();
            }
        }

        /// <summary>An agent's mean reward for a step.</summary>
        internal static float Score(Learning learning)
        {
            learning.Aimer().Earned = default;
            Frames(200);
            return learning.Aimer().Earned.Reward / learning.Aimer().Earned.Steps;
        }
    }
}
