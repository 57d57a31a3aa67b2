using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using Unity.MLAgents;
using static Playsmith.Checks.Program;
using static Playsmith.Checks.Scenes;

namespace Playsmith.Checks
{
    /// <summary>Play that test_csharp.py sets up, or whose outcome it judges.</summary>
    internal static class Scripts
    {
        /// <summary>Makes the calls in script.txt, and prints each decision and the stats.</summary>
        public static void Follow()
        {
            var lines = File.ReadAllLines("script.txt");
            using var behavior = new Behavior(Bundle(lines[0]));
            var ids = new Dictionary<float, AgentId>();
            _ = behavior.LoadFrom("saves");
            foreach (var fields in lines.Skip(1).Select(line => line.Split('|')))
            {
                float[] Numbers(int i) => fields[i].Split(' ', StringSplitOptions.RemoveEmptyEntries)
                    .Select(x => float.Parse(x, CultureInfo.InvariantCulture)).ToArray();
                bool[] Flags(int i) => Numbers(i).Select(x => x != 0).ToArray();
                var agents = Numbers(1).Select(x => ids.TryGetValue(x, out var id) ? id : ids[x] = behavior.AddAgent()).ToArray();
                switch (fields[0])
                {
                    case "decide":
                        var (continuous, discrete) = (Numbers(6), Numbers(7).Select(x => (int)x).ToArray());
                        _ = behavior.Decide(agents, Numbers(2), Numbers(3), continuous, discrete, Flags(4), Flags(5));
                        Print(continuous.Select(x => (double)x).Concat(discrete.Select(x => (double)x)).ToArray());
                        behavior.Learn(double.PositiveInfinity);
                        break;
                    case "end":
                        _ = behavior.EndEpisodes(agents, Numbers(2), Numbers(3), Flags(4));
                        break;
                    default:
                        behavior.Paused = fields[0] == "pause";
                        break;
                }
            }
            var stats = behavior.Stats;
            Print(stats.Steps, stats.Updates, stats.Episodes, stats.MeanReward ?? double.NaN);
            behavior.SaveTo("saves");
        }

        /// <summary>An episode that runs out of time, and one whose ending overtakes a decision.</summary>
        public static void Watch()
        {
            var learning = SpawnWatcher(Asset("senses"));
            var (agent, other, team) = (learning.GetComponent<Agent>(), SpawnAimer(Asset("aim")), new SimpleMultiAgentGroup());
            team.RegisterAgent(agent);
            for (var step = 0; step < Aim.Steps + 2; step++)
            {
                other.Aimer().OnObserve = step == Aim.Steps + 1 ? agent.EndEpisode : null;
                Frames(1);
                agent.AddReward(step + 1);
                team.AddGroupReward(0.5f);
            }
            Expect(learning.Save(), "a save");
        }

        public static void WithoutTheLibrary()
        {
            Refused(Result.Unsupported, () => new Behavior(Bundle("aim")).Dispose());
            ComponentChecks.ExpectFallback(SpawnAimers(Asset("aim"), 3), "native library is missing");
        }

        private static void Print(params double[] values) =>
            Console.WriteLine(string.Join(" ", values.Select(x => x.ToString("R", CultureInfo.InvariantCulture))));
    }
}
