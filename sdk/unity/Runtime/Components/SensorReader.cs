#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents.Sensors;

namespace Playsmith
{
    /// <summary>Reads one sensor as the trainer gets it, with an image's channels first.</summary>
    /// <remarks>
    /// ML-Agents 2 declares and writes images channels last. From 3.0 it declares them channels
    /// first, and only after 4.0.0 writes them so. So the package itself is probed.
    /// </remarks>
    internal sealed class SensorReader
    {
        private static readonly bool PackageDeclaresChannelsLast =
            ObservationSpec.Visual(2, 2, 2).DimensionProperties[0] != DimensionProperty.None;
        private static readonly bool PackageWritesAsDeclared = WritesAsDeclared();

        private readonly ISensor _sensor;
        private readonly ObservationWriter _writer = new();
        private readonly float[] _values;
        private readonly int _interleaved; // the channels, if they are written last, or else 1

        internal SensorReader(ISensor sensor)
        {
            var spec = sensor.GetObservationSpec();
            var shape = Shape(sensor);
            var last = spec.Rank == 3 && (DeclaresChannelsLast(spec)
                || PackageDeclaresChannelsLast || !PackageWritesAsDeclared);
            _sensor = sensor;
            _values = new float[shape.Aggregate(1, (size, side) => size * side)];
            _interleaved = last ? shape[0] : 1;
            _writer.SetTarget(_values, spec, 0); // once, since for a list it makes garbage
        }

        internal static IReadOnlyList<int> Shape(ISensor sensor)
        {
            var spec = sensor.GetObservationSpec();
            return spec.Rank == 3 && DeclaresChannelsLast(spec)
                ? new[] { spec.Shape[2], spec.Shape[0], spec.Shape[1] }
                : Enumerable.Range(0, spec.Rank).Select(axis => spec.Shape[axis]).ToArray();
        }

        /// <summary>Takes the sensor's values. A stacking sensor keeps a frame only here.</summary>
        internal void Capture()
        {
            Array.Clear(_values, 0, _values.Length);
            _ = _sensor.Write(_writer);
        }

        /// <summary>Writes the captured values, and returns the rest of the row.</summary>
        internal Span<float> CopyTo(Span<float> row)
        {
            if (_interleaved == 1)
            {
                _values.CopyTo(row);
                return row.Slice(_values.Length);
            }
            var to = 0;
            for (var channel = 0; channel < _interleaved; channel++)
            {
                for (var from = channel; from < _values.Length; from += _interleaved)
                {
                    row[to++] = _values[from];
                }
            }
            return row.Slice(to);
        }

        private static bool DeclaresChannelsLast(ObservationSpec spec)
        {
            const DimensionProperty Plain = DimensionProperty.None;
            const DimensionProperty Spatial = DimensionProperty.TranslationalEquivariance;
            var axes = spec.DimensionProperties;
            return (axes[0], axes[1], axes[2]) switch
            {
                (Spatial, Spatial, Plain) => true,
                (Plain, Spatial, Spatial) => false,
                _ => PackageDeclaresChannelsLast,
            };
        }

        private static bool WritesAsDeclared()
        {
            var values = new float[8];
            var writer = new ObservationWriter();
            writer.SetTarget(values, ObservationSpec.Visual(2, 2, 2), 0);
            writer[1, 0, 0] = 1;
            return values[4] != 0;
        }
    }
}
