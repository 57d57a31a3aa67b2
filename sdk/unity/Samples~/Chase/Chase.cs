#nullable enable
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEngine;

namespace Playsmith.Samples
{
    /// <summary>
    /// Builds the scene: a ball that goes round, and eight hunters with one learner.
    /// </summary>
    public sealed class Chase : MonoBehaviour
    {
        [SerializeField] private BundleAsset? _bundle;

        private Transform? _prey;

        private static float Angle => Time.time / 3;

        private void Start()
        {
            _prey = GameObject.CreatePrimitive(PrimitiveType.Sphere).transform;
            for (var i = 0; i < 8; i++)
            {
                var body = GameObject.CreatePrimitive(PrimitiveType.Cube);
                body.SetActive(false); // until it is set up

                var parameters = body.AddComponent<BehaviorParameters>();
                parameters.BehaviorName = "Hunter";
                parameters.BrainParameters.VectorObservationSize = 2;
                parameters.BrainParameters.ActionSpec = ActionSpec.MakeContinuous(2);
                var hunter = body.AddComponent<Hunter>();
                (hunter.Prey, hunter.MaxStep) = (_prey, 250);
                body.AddComponent<DecisionRequester>().DecisionPeriod = 5;

                body.AddComponent<Learning>().Bundle = _bundle; // all that Playsmith adds
                body.SetActive(true);
            }
        }

        private void FixedUpdate() =>
            _prey!.position = new Vector3(Mathf.Cos(Angle), Mathf.Sin(Angle), 0) * 3;
    }
}
