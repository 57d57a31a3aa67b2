#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;

namespace Playsmith
{
    /// <summary>Compares an agent's sensors and actions with a bundle's.</summary>
    internal static class AgentFit
    {
        /// <summary>The agent's sensors in the bundle's order.</summary>
        /// <remarks>
        /// ML-Agents sorts them by name, and runtimes differ on how names sort. So if the names are
        /// the bundle's they decide, and otherwise the agent's order does.
        /// </remarks>
        internal static List<ISensor> InBundleOrder(BehaviorSpec bundle, List<ISensor> sensors)
        {
            var names = bundle.Sensors.Select(sensor => sensor.Name).Distinct().ToList();
            var named = names.Select(name => sensors.Find(each => each.GetName() == name)).ToList();
            return named.Count == sensors.Count && named.TrueForAll(each => each != null)
                ? named
                : sensors;
        }

        /// <summary>What differs and how to mend it, or null if the agent fits.</summary>
        internal static string? Mismatch(
            BehaviorSpec bundle, List<ISensor> sensors, ActionSpec actions)
        {
            var wanted = bundle.Sensors.Select(each => (each.Name, each.Shape)).ToList();
            var found = InBundleOrder(bundle, sensors)
                .Select(each => (Name: each.GetName(), Shape: SensorReader.Shape(each)))
                .ToList();
            var branches = actions.BranchSizes ?? Array.Empty<int>();
            var fits = wanted.Count == found.Count
                && wanted.Zip(found, (a, b) => a.Shape.SequenceEqual(b.Shape)).All(same => same)
                && bundle.ContinuousSize == actions.NumContinuousActions
                && bundle.Branches.SequenceEqual(branches);
            if (fits)
            {
                return null;
            }
            return "The bundle does not fit the agent.\n" +
                $"It was made for {Describe(wanted, bundle.ContinuousSize, bundle.Branches)}\n" +
                $"The agent has {Describe(found, actions.NumContinuousActions, branches)}\n" +
                "Make the bundle again, or give the agent the sensors and actions that it had.";
        }

        /// <summary>Sensors and actions in the words of Playsmith's other messages.</summary>
        internal static string Describe(
            IEnumerable<(string Name, IReadOnlyList<int> Shape)> sensors,
            int continuous,
            IEnumerable<int> branches)
        {
            var seen = sensors.Select(each => $"{each.Name} [{string.Join(", ", each.Shape)}]");
            return $"observations: {string.Join(", ", seen)}; " +
                $"actions: {continuous} continuous, branches [{string.Join(", ", branches)}]";
        }
    }
}
