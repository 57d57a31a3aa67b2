#nullable enable
using System.IO;
using UnityEditor.AssetImporters;

namespace Playsmith
{
    /// <summary>Makes a <see cref="BundleAsset"/> of each .playsmith file.</summary>
    [ScriptedImporter(1, "playsmith")]
    internal sealed class BundleImporter : ScriptedImporter
    {
        public override void OnImportAsset(AssetImportContext ctx)
        {
            // Even a damaged one becomes an asset, so that prefabs keep their reference to it.
            var asset = BundleAsset.Create(File.ReadAllBytes(ctx.assetPath));
            ctx.AddObjectToAsset("bundle", asset);
            ctx.SetMainObject(asset);
            // On a project's first import the native library may not be there yet.
            if (BundleCheck.Of(asset).Error is { Result: not Result.Unsupported } error)
            {
                ctx.LogImportError($"{ctx.assetPath}: {error.Message}", asset);
            }
        }
    }
}
