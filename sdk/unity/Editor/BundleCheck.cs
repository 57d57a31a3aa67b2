#nullable enable
using System.Runtime.CompilerServices;

namespace Playsmith
{
    /// <summary>What came of opening a bundle once: its spec, or else the error.</summary>
    internal sealed class BundleCheck
    {
        // By content, since importing a file again gives the same asset new bytes.
        private static readonly ConditionalWeakTable<byte[], BundleCheck> Known = new();

        private BundleCheck(byte[] bundle)
        {
            try
            {
                using var behavior = new Behavior(bundle, maxAgents: 1);
                Spec = behavior.Spec;
            }
            catch (PlaysmithException error)
            {
                Error = error;
            }
        }

        internal BehaviorSpec? Spec { get; }

        internal PlaysmithException? Error { get; }

        internal static BundleCheck Of(BundleAsset asset) =>
            Known.GetValue(asset.Bytes, bytes => new BundleCheck(bytes));
    }
}
