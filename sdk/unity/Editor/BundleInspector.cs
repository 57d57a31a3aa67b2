#nullable enable
using System.Linq;
using UnityEditor;

namespace Playsmith
{
    /// <summary>Shows what a bundle was made for.</summary>
    [CustomEditor(typeof(BundleAsset))]
    internal sealed class BundleInspector : Editor
    {
        public override void OnInspectorGUI()
        {
            var check = BundleCheck.Of((BundleAsset)target);
            if (check.Spec is not { } spec)
            {
                EditorGUILayout.HelpBox(check.Error!.Message, MessageType.Error);
                return;
            }
            var sensors = spec.Sensors.Select(sensor => (sensor.Name, sensor.Shape));
            var learns = spec.Teachable ? "From a teacher" : "From rewards";
            EditorGUILayout.LabelField("Behavior", spec.Name);
            EditorGUILayout.LabelField("Learns", learns);
            EditorGUILayout.HelpBox(
                AgentFit.Describe(sensors, spec.ContinuousSize, spec.Branches), MessageType.None);
        }
    }
}
