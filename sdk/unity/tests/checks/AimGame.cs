using System;

namespace Playsmith.Checks
{
    /// <summary>
    /// Aim at a place and pick the weapon that a cue calls for, in episodes of four steps. The third
    /// weapon is always masked. A step pays at most 1, and at random about 0.1.
    /// </summary>
    internal sealed class Aim
    {
        internal const int Steps = 4;
        private readonly Random _random;

        internal Aim(int seed)
        {
            _random = new Random(seed);
            Next();
        }

        internal float Place { get; private set; }

        internal int Cue { get; private set; }

        internal float Shoot(float aim, int weapon)
        {
            Program.Expect(weapon is 0 or 1 && Math.Abs(aim) <= 1, "an action that is allowed");
            var reward = (weapon == Cue ? 1 : 0.4f) - Math.Abs(aim - Place);
            Next();
            return reward;
        }

        private void Next() => (Place, Cue) = ((float)(_random.NextDouble() - 0.5) * 1.6f, _random.Next(2));
    }

    /// <summary>Copies of the game, played through the binding alone.</summary>
    internal sealed class AimGame
    {
        private const int Count = 8;
        private readonly Behavior _behavior;
        private readonly Aim[] _games = new Aim[Count];
        private readonly AgentId[] _agents = new AgentId[Count];
        private readonly float[] _seen = new float[Count * 2], _rewards = new float[Count], _aims = new float[Count];
        private readonly int[] _weapons = new int[Count];
        private readonly bool[] _allowed = new bool[Count * 3];

        internal AimGame(Behavior behavior)
        {
            _behavior = behavior;
            for (var i = 0; i < Count; i++)
            {
                (_games[i], _agents[i]) = (new Aim(i), behavior.AddAgent());
                (_allowed[3 * i], _allowed[(3 * i) + 1]) = (true, true);
            }
        }

        /// <summary>The mean reward of a step.</summary>
        internal float Play(int episodes, double budget = double.PositiveInfinity)
        {
            var total = 0f;
            for (var step = 1; step <= episodes * Aim.Steps; step++)
            {
                Observe();
                Program.Expect(_behavior.Decide(_agents, _seen, _rewards, _aims, _weapons, _allowed), "good values");
                for (var i = 0; i < Count; i++)
                {
                    total += _rewards[i] = _games[i].Shoot(_aims[i], _weapons[i]);
                }
                if (step % Aim.Steps == 0)
                {
                    Observe();
                    Program.Expect(_behavior.EndEpisodes(_agents, _seen, _rewards), "good values");
                    Array.Clear(_rewards, 0, Count);
                }
                _behavior.Learn(budget);
            }
            return total / (Count * episodes * Aim.Steps);
        }

        private void Observe()
        {
            for (var i = 0; i < Count; i++)
            {
                (_seen[2 * i], _seen[(2 * i) + 1]) = (_games[i].Place, _games[i].Cue);
            }
        }
    }
}
