#nullable enable

namespace Playsmith
{
    /// <summary>How a behavior's learning is going.</summary>
    public readonly struct LearningStats
    {
        internal LearningStats(in Native.ps_stats stats)
        {
            Steps = stats.steps;
            PlayerSteps = stats.player_steps;
            Updates = stats.updates;
            Episodes = stats.episodes;
            DroppedEpisodes = stats.dropped_episodes;
            RolledBack = stats.rolled_back;
            Outliers = stats.outliers;
            Restores = stats.restores;
            MeanReward = Known(stats.mean_reward);
            WinRate = Known(stats.win_rate);
            Drift = Known(stats.drift);
            Ease = stats.ease;
        }

        /// <summary>Decisions learned from, those before shipping included.</summary>
        public long Steps { get; }

        /// <summary>Decisions learned from since shipping.</summary>
        public long PlayerSteps { get; }

        /// <summary>Gradient steps, counted as <see cref="Steps"/> is.</summary>
        public long Updates { get; }

        /// <summary>Episodes that have ended in the game.</summary>
        public long Episodes { get; }

        /// <summary>Episodes that a bad value made useless.</summary>
        public long DroppedEpisodes { get; }

        /// <summary>Updates that gave a NaN, and were discarded.</summary>
        public long RolledBack { get; }

        /// <summary>Observations and rewards clipped for being far larger than usual.</summary>
        public long Outliers { get; }

        /// <summary>Returns to the last good weights, because play had declined.</summary>
        public long Restores { get; }

        /// <summary>Of the latest 100 episodes. Null before the first.</summary>
        public double? MeanReward { get; }

        /// <summary>Of the latest episodes, from 0 to 1. Null before the first.</summary>
        public double? WinRate { get; }

        /// <summary>How far play is from the shipped policy's. Null if not measured.</summary>
        public double? Drift { get; }

        /// <summary>How much it holds back for the target win rate. 0 is not at all.</summary>
        public double Ease { get; }

        private static double? Known(double value) => double.IsNaN(value) ? null : value;
    }
}
