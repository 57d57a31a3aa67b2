// A stand-in for the little of Unity's Editor that the package touches. It records what is drawn.
using System;
using System.Collections.Generic;
using Object = UnityEngine.Object;

namespace UnityEditor
{
    public enum MessageType { None, Info, Warning, Error }

    public class Editor
    {
        public Object target { get; set; }

        public virtual void OnInspectorGUI() { }
        public virtual bool RequiresConstantRepaint() => false;
        public bool DrawDefaultInspector() => false;
    }

    public static class EditorApplication
    {
        public static double timeSinceStartup => UnityEngine.Time.time;
    }

    public static class EditorGUILayout
    {
        public static readonly List<string> Drawn = new();

        public static void HelpBox(string message, MessageType type) => Drawn.Add($"{type}: {message}");
        public static void LabelField(string label, string value) => Drawn.Add($"{label}: {value}");
    }

    public sealed class CanEditMultipleObjects : Attribute { }

    public sealed class CustomEditor : Attribute
    {
        public CustomEditor(Type inspected) => Inspected = inspected;

        public Type Inspected { get; }
    }
}

namespace UnityEditor.AssetImporters
{
    public abstract class ScriptedImporter
    {
        public abstract void OnImportAsset(AssetImportContext ctx);
    }

    public sealed class AssetImportContext
    {
        private readonly List<Object> _added = new();

        public string assetPath { get; set; }
        public Object mainObject { get; private set; }

        public void AddObjectToAsset(string identifier, Object obj) => _added.Add(obj);
        public void SetMainObject(Object obj) => mainObject = _added.Find(each => each == obj);
        public void LogImportError(string msg, Object obj = null) => UnityEngine.Debug.LogError(msg);
    }

    public sealed class ScriptedImporterAttribute : Attribute
    {
        public ScriptedImporterAttribute(int version, string ext) => Extension = ext;

        public string Extension { get; }
    }
}
