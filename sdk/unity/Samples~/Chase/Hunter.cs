#nullable enable
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Playsmith.Samples
{
    /// <summary>An ordinary ML-Agents agent, which knows nothing of Playsmith.</summary>
    public sealed class Hunter : Agent
    {
        private const float Reach = 1, Stride = 0.1f;

        /// <summary>What it chases.</summary>
        public Transform? Prey { get; set; }

        private Vector3 Gap => Prey!.position - transform.position;

        /// <inheritdoc/>
        public override void OnEpisodeBegin() =>
            transform.position = new Vector3(Random.Range(-5f, 5f), Random.Range(-5f, 5f), 0);

        /// <inheritdoc/>
        public override void CollectObservations(VectorSensor sensor)
        {
            sensor.AddObservation(Gap.x / 5);
            sensor.AddObservation(Gap.y / 5);
        }

        /// <inheritdoc/>
        public override void OnActionReceived(ActionBuffers actions)
        {
            var (before, move) = (Gap.magnitude, actions.ContinuousActions);
            transform.position += new Vector3(move[0], move[1], 0) * Stride;
            AddReward((before - Gap.magnitude) / 5);
            if (Gap.magnitude < Reach)
            {
                AddReward(1);
                EndEpisode();
            }
        }

        /// <summary>Without a bundle it stands still.</summary>
        public override void Heuristic(in ActionBuffers actionsOut) => actionsOut.Clear();
    }
}
