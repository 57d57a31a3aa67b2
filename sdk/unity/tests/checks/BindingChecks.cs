using System;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using static Playsmith.Checks.Program;

namespace Playsmith.Checks
{
    internal static class BindingChecks
    {
        public static void LearnsAGame()
        {
            using var behavior = new Behavior(Bundle("aim"), seed: 1);
            var game = new AimGame(behavior);
            behavior.Paused = true;
            var before = game.Play(20);
            behavior.Paused = false;
            _ = game.Play(150);
            behavior.Paused = true;
            var after = game.Play(20);
            Expect(before < 0.5 && after > 0.85, $"it to learn, but it went from {before} to {after}");
        }

        public static void DescribesItsBundle()
        {
            using var behavior = new Behavior(Bundle("senses"));
            var spec = behavior.Spec;
            var sensors = spec.Sensors.Select(s => $"{s.Name} {string.Join("x", s.Shape)} {s.Offset}+{s.Size}");
            Equal("près 2 0+2, eye 3x4x5 2+60, far 2 62+2, things 3x2 64+6", string.Join(", ", sensors));
            Equal(("Senses", 70, 1, 5), (spec.Name, spec.ObservationSize, spec.ContinuousSize, spec.MaskSize));
            Expect(spec.Branches.SequenceEqual(new[] { 3, 2 }) && spec.Learns && !spec.Teachable, "its actions");
        }

        public static void KeepsItsControls()
        {
            using var behavior = new Behavior(Bundle("aim"));
            Equal((false, (float?)null, 1f), (behavior.Paused, behavior.TargetWinRate, behavior.Difficulty));
            Equal(((double?)null, (double?)null), (behavior.Stats.MeanReward, behavior.Stats.WinRate));
            (behavior.Paused, behavior.TargetWinRate, behavior.Difficulty) = (true, 0.25f, 0.5f);
            Equal((true, (float?)0.25f, 0.5f), (behavior.Paused, behavior.TargetWinRate, behavior.Difficulty));
            behavior.TargetWinRate = null;
            Equal(null, behavior.TargetWinRate);
        }

        public static void ASeedReproducesPlay()
        {
            static byte[] Played(ulong? seed)
            {
                using var behavior = new Behavior(Bundle("aim"), seed: seed);
                _ = new AimGame(behavior).Play(5);
                return behavior.Freeze();
            }
            Expect(Played(1).SequenceEqual(Played(1)), "the same weights from one seed");
            Expect(!Played(null).SequenceEqual(Played(null)), "other weights with no seed");
        }

        public static void NoBudgetStillMakesProgress()
        {
            using Behavior hurried = new(Bundle("aim")), free = new(Bundle("aim"));
            _ = new AimGame(hurried).Play(100, budget: 0);
            _ = new AimGame(free).Play(100);
            var (few, many) = (hurried.Stats.Updates, free.Stats.Updates);
            Expect(few > 0 && few <= 400 && many > 1000, $"a slice a frame, but found {few} and {many} updates");
        }

        public static void ASteadyStepMakesNoGarbage()
        {
            using var behavior = new Behavior(Bundle("aim"));
            var game = new AimGame(behavior);
            MakesNoGarbage(() => _ = game.Play(1, budget: 0.2) + behavior.Stats.MeanReward);
            Expect(behavior.Stats.Updates > 0, "learning among those steps");
        }

        public static void RefusesBadCalls()
        {
            var bundle = Bundle("aim");
            Refused(Result.Damaged, () => new Behavior(default).Dispose());
            Refused(Result.Damaged, () => new Behavior(bundle.AsSpan(0, bundle.Length / 2)).Dispose());
            Refused(Result.BadArgument, () => new Behavior(bundle, maxAgents: 0).Dispose());
            var behavior = new Behavior(bundle, maxAgents: 1);
            var agents = new[] { behavior.AddAgent() };
            var (aim, weapon) = (new float[1], new int[1]);
            Refused(Result.NoRoom, () => behavior.AddAgent());
            Refused(Result.UnknownAgent, () => behavior.RemoveAgent(default));
            Refused(Result.Damaged, () => behavior.Load(new byte[100]));
            Refused(Result.Damaged, () => behavior.Load(default));
            Equal("observations", Throws<ArgumentException>(
                () => behavior.Decide(agents, new float[1], default, aim, weapon)).ParamName);
            Equal("discrete", Throws<ArgumentException>(
                () => behavior.Decide(agents, new float[2], default, aim, default)).ParamName);
            Equal("masks", Throws<ArgumentException>(
                () => behavior.EndEpisodes(agents, new float[2], default, masks: new bool[2])).ParamName);
            Expect(behavior.Decide(default, default, default, default, default), "no agents to be fine");
            Expect(!behavior.Decide(agents, new[] { float.NaN, 0 }, default, aim, weapon), "a bad value");
            Expect(Math.Abs(aim[0]) <= 1, "an action all the same");
            behavior.Dispose();
            behavior.Dispose();
            _ = Throws<ObjectDisposedException>(() => behavior.Learn(1));
        }

        public static void ASaveFitsItsLimit()
        {
            using Behavior behavior = new(Bundle("aim")), other = new(Bundle("aim"));
            _ = new AimGame(behavior).Play(20);
            int least = behavior.Save(0).Length, most = behavior.Save().Length, half = (least + most) / 2;
            var save = behavior.Save(half);
            Expect(least < save.Length && save.Length <= half, "some of the experience");
            _ = other.Load(save);
            Expect(other.Freeze().SequenceEqual(behavior.Freeze()), "the same weights");
        }

        public static void AFolderKeepsThreeWholeSavesAndAllOthers()
        {
            using var behavior = new Behavior(Bundle("aim"));
            Equal(null, behavior.LoadFrom("saves"));
            behavior.SaveTo("saves");
            var first = Directory.GetFiles("saves").Single();
            File.WriteAllBytes(first, File.ReadAllBytes(first)[..^1]);
            string stale = $"saves/.{Path.GetFileName(first)}.partial", taken = stale.Replace("001.", "002.", StringComparison.Ordinal);
            File.WriteAllText("saves/notes.txt", "");
            File.WriteAllText(taken, "");
            File.WriteAllText(stale, "");
            File.SetLastWriteTimeUtc(stale, DateTime.UtcNow.AddHours(-2));
            for (var i = 0; i < 5; i++)
            {
                behavior.SaveTo("saves");
            }
            var numbers = Directory.GetFiles("saves", "Aim-*").Select(path => path[^18..^12]).OrderBy(x => x);
            Equal("000001 000005 000006 000007", string.Join(" ", numbers));
            Expect(File.Exists("saves/notes.txt") && File.Exists(taken) && !File.Exists(stale), "only what is abandoned to go");
        }

        public static void ATornSaveFallsBackToTheOneBefore()
        {
            using Behavior behavior = new(Bundle("aim")), later = new(Bundle("aim")), other = new(Bundle("other"));
            var game = new AimGame(behavior);
            _ = game.Play(2);
            behavior.SaveTo("saves");
            var steps = behavior.Stats.Steps;
            _ = game.Play(2);
            behavior.SaveTo("saves");
            var files = Directory.GetFiles("saves").OrderBy(x => x).ToArray();
            File.WriteAllBytes(files[1], File.ReadAllBytes(files[1])[..^9]);
            Expect(later.LoadFrom("saves").Contains("instead", StringComparison.Ordinal), "a note of it");
            Equal(steps, later.Stats.Steps);
            Refused(Result.Mismatch, () => other.LoadFrom("saves"));
            File.WriteAllText(files[0], "");
            Refused(Result.Damaged, () => later.LoadFrom("saves"));
            Refused(Result.FileError, () => later.SaveTo(files[0]));
            Equal(2, Directory.GetFiles("saves").Length);
        }

        public static void GamesMayShareAFolder()
        {
            _ = Parallel.For(0, 4, _ =>
            {
                using var behavior = new Behavior(Bundle("aim"));
                for (var i = 0; i < 10; i++)
                {
                    behavior.SaveTo("saves");
                }
            });
            using var reader = new Behavior(Bundle("aim"));
            Expect(!reader.LoadFrom("saves").Contains("instead", StringComparison.Ordinal), "a whole save");
            Expect(Directory.GetFiles("saves", "Aim-*").Length >= 3, "three to be kept");
        }
    }
}
