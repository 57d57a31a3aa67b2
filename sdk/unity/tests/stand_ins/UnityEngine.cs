// A stand-in for the little of Unity's engine that the package touches: objects, their messages,
// and the log. It follows the Unity manual, and is no evidence of what the engine really does.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace UnityEngine
{
    public partial class Object
    {
        internal bool Destroyed;

        public virtual string name { get; set; } = "";
        public HideFlags hideFlags { get; set; }

        // A destroyed object equals null.
        public static bool operator ==(Object a, Object b) => ReferenceEquals(Living(a), Living(b));
        public static bool operator !=(Object a, Object b) => !(a == b);
        public override bool Equals(object obj) => ReferenceEquals(this, obj);
        public override int GetHashCode() => base.GetHashCode();

        public static void Destroy(Object target) => Engine.Doomed.Add(target);
        public static void DontDestroyOnLoad(Object target) => ((GameObject)target).scene = Engine.Lasting;

        public static void DestroyImmediate(Object target)
        {
            if (target is GameObject holder && !holder.Destroyed)
            {
                holder.SetActive(false);
                holder.Components.ToList().ForEach(DestroyImmediate);
                Engine.Objects.Remove(holder);
            }
            else if (target is MonoBehaviour script && !script.Destroyed)
            {
                script.enabled = false;
                script.Send("OnDestroy");
                script.gameObject.Components.Remove(script);
            }
            target.Destroyed = true;
        }

        private static Object Living(Object it) => it is { Destroyed: false } ? it : null;
    }

    public class ScriptableObject : Object
    {
        public static T CreateInstance<T>() where T : ScriptableObject, new() => new();
    }

    public sealed class Scene
    {
        public bool isLoaded { get; internal set; } = true;
    }

    public sealed partial class GameObject : Object
    {
        internal readonly List<Component> Components = new();

        public GameObject(string name = "")
        {
            this.name = name;
            transform = AddComponent<Transform>();
            Engine.Objects.Add(this);
        }

        public Transform transform { get; }
        public Scene scene { get; internal set; } = Engine.Scene;
        public bool activeInHierarchy { get; private set; } = true;

        public static GameObject CreatePrimitive(PrimitiveType type) => new(type.ToString());

        public T AddComponent<T>() where T : Component, new()
        {
            var component = new T { gameObject = this };
            Components.Add(component);
            (component as MonoBehaviour)?.UpdateRunning();
            return component;
        }

        public T GetComponent<T>() => Components.OfType<T>().FirstOrDefault();

        public void SetActive(bool active)
        {
            activeInHierarchy = active;
            Components.OfType<MonoBehaviour>().ToList().ForEach(script => script.UpdateRunning());
        }
    }

    public partial class Component : Object
    {
        public GameObject gameObject { get; internal set; }
        public Transform transform => gameObject.transform;
        public override string name => gameObject.name;

        public T GetComponent<T>() => gameObject.GetComponent<T>();
        public T[] GetComponents<T>() => gameObject.Components.OfType<T>().ToArray();
        public T[] GetComponentsInChildren<T>() => GetComponents<T>();
    }

    public sealed partial class Transform : Component
    {
        public Vector3 position { get; set; }
    }

    public class MonoBehaviour : Component
    {
        internal bool Running, Started;
        private readonly Dictionary<string, Action> _messages = new();
        private bool _enabled = true, _awake;

        public bool isActiveAndEnabled => _enabled && gameObject.activeInHierarchy;

        public bool enabled
        {
            get => _enabled;
            set
            {
                _enabled = value;
                UpdateRunning();
            }
        }

        public void Send(string message)
        {
            if (!_messages.TryGetValue(message, out var action))
            {
                _messages[message] = action = (Action)Find(message)?.CreateDelegate(typeof(Action), this);
            }
            action?.Invoke();
        }

        internal MethodInfo Find(string message) =>
            GetType().GetMethod(message, BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic);

        internal void UpdateRunning()
        {
            if (Running != (isActiveAndEnabled && Application.isPlaying))
            {
                Running = !Running;
                if (!_awake)
                {
                    _awake = true;
                    Send("Awake");
                }
                Send(Running ? "OnEnable" : "OnDisable");
            }
        }
    }

    /// <summary>What the engine does by itself, for a test to call. Exceptions reach the test.</summary>
    public static class Engine
    {
        public static readonly List<GameObject> Objects = new();
        internal static readonly List<Object> Doomed = new();
        internal static readonly Scene Lasting = new();
        internal static Scene Scene = new();

        public static void Frame(float seconds = 0.02f)
        {
            Time.time += seconds;
            Broadcast("Start");
            Broadcast("FixedUpdate");
            Broadcast("LateUpdate");
            for (var i = 0; i < Doomed.Count; i++)
            {
                Object.DestroyImmediate(Doomed[i]);
            }
            Doomed.Clear();
        }

        public static void LoadEmptyScene()
        {
            Scene.isLoaded = false;
            Objects.FindAll(each => each.scene == Scene).ForEach(Object.DestroyImmediate);
            Scene = new Scene();
        }

        public static void Pause() => Scripts().ForEach(
            script => script.Find("OnApplicationPause")?.Invoke(script, new object[] { true }));

        /// <summary>As far as scripts can tell: all are disabled, and then all are enabled.</summary>
        public static void ReloadScripts()
        {
            var scripts = Scripts();
            scripts.ForEach(script => script.Send("OnDisable"));
            scripts.ForEach(script => script.Send("OnEnable"));
        }

        /// <summary>Static fields keep their values, as in an Editor that does not reload them.</summary>
        public static void Quit(bool newestFirst = false)
        {
            Broadcast("OnApplicationQuit");
            Application.RaiseQuitting();
            (newestFirst ? Enumerable.Reverse(Objects) : Objects).ToList().ForEach(Object.DestroyImmediate);
        }

        private static List<MonoBehaviour> Scripts() =>
            Objects.SelectMany(each => each.Components).OfType<MonoBehaviour>().Where(s => s.Running).ToList();

        private static void Broadcast(string message)
        {
            for (var i = 0; i < Objects.Count; i++)
            {
                for (var j = 0; j < Objects[i].Components.Count; j++)
                {
                    if (Objects[i].Components[j] is MonoBehaviour { Running: true } script
                        && !(message == "Start" && script.Started))
                    {
                        script.Started = true;
                        script.Send(message);
                    }
                }
            }
        }
    }

    public static partial class Application
    {
        public static event Action quitting;

        public static bool isPlaying { get; set; } = true;
        public static string persistentDataPath { get; set; }
        public static RuntimePlatform platform => RuntimePlatform.LinuxPlayer;

        public static bool IsPlaying(Object target) => isPlaying;

        internal static void RaiseQuitting()
        {
            quitting?.Invoke();
            quitting = null;
        }
    }

    public static partial class Debug
    {
        public static readonly List<string> Errors = new(), Warnings = new(), Notes = new();

        public static void Log(object message) => Notes.Add($"{message}");
        public static void LogWarning(object message, Object context = null) => Warnings.Add($"{message}");
        public static void LogError(object message, Object context = null) => Errors.Add($"{message}");
    }

    public static partial class Time
    {
        public static float time { get; internal set; }
        public static float unscaledTime => time;
    }

    public static partial class Random
    {
        private static System.Random s_source = new(0);

        public static void InitState(int seed) => s_source = new System.Random(seed);
        public static float Range(float min, float max) => min + ((max - min) * (float)s_source.NextDouble());
    }

    public static partial class Mathf
    {
        public static float Cos(float x) => MathF.Cos(x);
        public static float Sin(float x) => MathF.Sin(x);
    }

    public partial struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);

        public readonly float magnitude => MathF.Sqrt((x * x) + (y * y) + (z * z));

        public static Vector3 operator +(Vector3 a, Vector3 b) => new(a.x + b.x, a.y + b.y, a.z + b.z);
        public static Vector3 operator -(Vector3 a, Vector3 b) => a + (b * -1);
        public static Vector3 operator *(Vector3 a, float k) => new(a.x * k, a.y * k, a.z * k);
    }

    public static class GUILayout
    {
        public static string Pressed { get; set; }

        public static bool Button(string text) => text == Pressed;
    }

    public enum HideFlags { None, HideInHierarchy }
    public enum PrimitiveType { Sphere, Cube }
    public enum RuntimePlatform { LinuxPlayer, WebGLPlayer }

    public sealed class SerializeField : Attribute { }
    public sealed class HideInInspector : Attribute { }
    public sealed class DisallowMultipleComponent : Attribute { }
    public sealed class PreferBinarySerialization : Attribute { }
    public sealed class AddComponentMenu : Attribute { public AddComponentMenu(string path, int order = 0) { } }
    public sealed class RequireComponent : Attribute { public RequireComponent(Type type) { } }
    public sealed class TooltipAttribute : Attribute { public TooltipAttribute(string text) { } }
    public sealed class MinAttribute : Attribute { public MinAttribute(float min) { } }
    public sealed class RangeAttribute : Attribute { public RangeAttribute(float min, float max) { } }
}
