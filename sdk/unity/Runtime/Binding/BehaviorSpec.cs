#nullable enable
using System;
using System.Collections.Generic;

namespace Playsmith
{
    /// <summary>What a behavior sees and does.</summary>
    public sealed class BehaviorSpec
    {
        internal unsafe BehaviorSpec(Native.ps_spec* spec)
        {
            var sensors = new SensorSpec[spec->sensor_count];
            for (var i = 0; i < sensors.Length; i++)
            {
                sensors[i] = new SensorSpec(spec->sensors + i);
            }
            Name = Native.Text(spec->name);
            SavePrefix = Native.Text(spec->save_prefix);
            Sensors = sensors;
            ObservationSize = spec->observation_size;
            ContinuousSize = spec->continuous_size;
            Branches = new ReadOnlySpan<int>(spec->branches, spec->branch_count).ToArray();
            MaskSize = spec->mask_size;
            Learns = spec->learns != 0;
            Teachable = spec->teachable != 0;
        }

        /// <summary>The behavior's name when it was bundled.</summary>
        public string Name { get; }

        /// <summary>The sensors, in the order of their values.</summary>
        public IReadOnlyList<SensorSpec> Sensors { get; }

        /// <summary>How many values one agent observes, over all its sensors.</summary>
        public int ObservationSize { get; }

        /// <summary>How many continuous values an action has.</summary>
        public int ContinuousSize { get; }

        /// <summary>The number of choices in each discrete branch.</summary>
        public IReadOnlyList<int> Branches { get; }

        /// <summary>How many choices all the branches have together.</summary>
        public int MaskSize { get; }

        /// <summary>False if it is frozen, and only plays.</summary>
        public bool Learns { get; }

        /// <summary>Whether it learns by copying a teacher, and not from rewards.</summary>
        public bool Teachable { get; }

        internal string SavePrefix { get; }
    }

    /// <summary>One sensor of a behavior.</summary>
    public sealed class SensorSpec
    {
        internal unsafe SensorSpec(Native.ps_sensor* sensor)
        {
            Name = Native.Text(sensor->name);
            Shape = new ReadOnlySpan<int>(sensor->shape, sensor->rank).ToArray();
            Offset = sensor->offset;
            Size = sensor->size;
        }

        /// <summary>The sensor's name when it was bundled.</summary>
        public string Name { get; }

        /// <summary>
        /// [values] for a vector, [entities, values] for a list, and [channels, height, width] for
        /// an image, whose values are from 0 to 1.
        /// </summary>
        public IReadOnlyList<int> Shape { get; }

        /// <summary>Where its values begin among an agent's observations.</summary>
        public int Offset { get; }

        /// <summary>How many values it has.</summary>
        public int Size { get; }
    }
}
