#nullable enable
using System;
using UnityEngine;

namespace Playsmith
{
    /// <summary>
    /// A learning bundle. Unity makes one of each .playsmith file in the project.
    /// </summary>
    [PreferBinarySerialization]
    public sealed class BundleAsset : ScriptableObject
    {
        [SerializeField, HideInInspector] private byte[] _bytes = Array.Empty<byte>();

        internal byte[] Bytes => _bytes;

        /// <summary>
        /// Makes one from a file's content, such as a download. It keeps the array.
        /// </summary>
        public static BundleAsset Create(byte[] bytes)
        {
            var asset = CreateInstance<BundleAsset>();
            asset._bytes = bytes ?? Array.Empty<byte>();
            return asset;
        }
    }
}
