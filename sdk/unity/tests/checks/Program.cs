using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using UnityEngine;

namespace Playsmith.Checks
{
    /// <summary>Runs one check, named Class.Method, on the bundles of a folder.</summary>
    internal static class Program
    {
        private static string s_bundles;

        private static void Main(string[] arguments)
        {
            var name = arguments[0].Split('.');
            s_bundles = arguments[1];
            Application.persistentDataPath = Directory.GetCurrentDirectory();
            var check = Type.GetType($"Playsmith.Checks.{name[0]}").GetMethod(name[1]);
            check.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null);
            var unexpected = string.Join("\n", Debug.Errors) + string.Join("\n", Debug.Warnings);
            Expect(unexpected.Length == 0, $"nothing else in the log, but it has: {unexpected}");
        }

        internal static string BundlePath(string name) => Path.Combine(s_bundles, $"{name}.playsmith");

        internal static byte[] Bundle(string name) => File.ReadAllBytes(BundlePath(name));

        internal static void Expect(bool holds, string what)
        {
            if (!holds)
            {
                throw new InvalidOperationException($"Expected {what}.");
            }
        }

        internal static void Equal<T>(T wanted, T found) =>
            Expect(EqualityComparer<T>.Default.Equals(wanted, found), $"{wanted}, but found {found}");

        internal static T Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                return error;
            }
            throw new InvalidOperationException($"Expected a {typeof(T).Name}.");
        }

        internal static void Refused(Result result, Action action)
        {
            var error = Throws<PlaysmithException>(action);
            Equal(result, error.Result);
            Expect(error.Message.Length > 20, "a message");
        }

        /// <summary>Takes a log's only line, which must have these words.</summary>
        internal static void LoggedOnce(List<string> log, string words)
        {
            Expect(log.Count == 1 && log[0].Contains(words, StringComparison.Ordinal),
                $"one line with '{words}', but the log has: {string.Join("\n", log)}");
            log.Clear();
        }

        internal static void MakesNoGarbage(Action step)
        {
            Expect(Allocated(() => GC.KeepAlive(new byte[16])) >= 16, "this runtime to count allocations");
            _ = Allocated(step);
            Equal(0, Allocated(step));
        }

        private static long Allocated(Action step)
        {
            var before = GC.GetAllocatedBytesForCurrentThread();
            for (var i = 0; i < 200; i++)
            {
                step();
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
    }
}
