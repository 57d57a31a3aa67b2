#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;

namespace Playsmith
{
    /// <summary>
    /// One behavior's saves in players' folders, which other copies of the game may share. The
    /// names and rules are the Python host's: a save is deleted only if it is whole, and so are
    /// three newer.
    /// </summary>
    internal sealed class SaveFiles
    {
        private const int Kept = 3, MostTries = 1000;
        private const string Suffix = ".safetensors";

        private readonly string _prefix;
        private readonly IReadOnlyList<string> _olderPrefixes;
        private readonly HashSet<string> _passedOver = new(); // they may only have been locked
        private readonly Dictionary<string, (long, DateTime)> _whole = new(); // by size and time

        internal SaveFiles(string prefix, IReadOnlyList<string> olderPrefixes)
        {
            _prefix = prefix;
            _olderPrefixes = olderPrefixes;
        }

        internal void Write(string folder, byte[] save)
        {
            string written;
            try
            {
                folder = Directory.CreateDirectory(folder).FullName;
                written = Add(folder, save);
            }
            catch (Exception error) when (IsFileError(error))
            {
                throw new PlaysmithException(
                    Result.FileError,
                    $"Could not save in {folder}: {error.Message} Earlier saves are untouched.",
                    error);
            }
            try
            {
                _whole[written] = Stamp(written);
                RemoveOld(folder);
            }
            catch (Exception error) when (IsFileError(error))
            {
                // Another game may be deleting the same files.
            }
        }

        /// <summary>
        /// What `load` says of the newest save that works. Null if there are none.
        /// </summary>
        internal string? Read(string folder, Func<byte[], string> load)
        {
            var all = FilesIn(folder);
            PlaysmithException? first = null;
            var prefixes = Series(all, _prefix).Any() ? new[] { _prefix } : _olderPrefixes;
            foreach (var (_, path) in prefixes.SelectMany(prefix => Series(all, prefix)))
            {
                try
                {
                    var note = load(File.ReadAllBytes(path));
                    _passedOver.Remove(path);
                    return first == null ? note : $"{first.Message} Using {path} instead. {note}";
                }
                catch (Exception error) when (error is PlaysmithException || IsFileError(error))
                {
                    var result = (error as PlaysmithException)?.Result ?? Result.FileError;
                    var refusal = new PlaysmithException(result, $"{path}: {error.Message}", error);
                    _passedOver.Add(path);
                    first ??= refusal;
                    if (result == Result.TooNew) // the saves before it are stale
                    {
                        throw refusal;
                    }
                }
            }
            var behavior = Regex.Escape(Regex.Replace(_prefix, "[0-9a-f]{8}-$", ""));
            var ofAnyBundle = new Regex($@"^{behavior}[0-9a-f]{{8}}-\d+\.");
            if (all.Select(Path.GetFileName).Any(ofAnyBundle.IsMatch))
            {
                first ??= new PlaysmithException(
                    Result.Mismatch,
                    $"The saves in {folder} were made with another bundle, and are left as they " +
                    "are. `playsmith bundle --upgrades` makes a bundle that takes them over.");
            }
            return first == null ? null : throw first;
        }

        private static bool IsFileError(Exception error) =>
            error is IOException or UnauthorizedAccessException;

        private static string[] FilesIn(string folder)
        {
            try
            {
                return Directory.GetFiles(Path.GetFullPath(folder));
            }
            catch (DirectoryNotFoundException)
            {
                return Array.Empty<string>();
            }
            catch (Exception error) when (IsFileError(error))
            {
                throw new PlaysmithException(
                    Result.FileError, $"Could not read {folder}: {error.Message}", error);
            }
        }

        /// <summary>The files named prefix, number and suffix, the newest first.</summary>
        private static IEnumerable<(long Number, string Path)> Series(
            string[] paths, string prefix) =>
            from path in paths
            let match = Regex.Match(
                Path.GetFileName(path), $@"^{Regex.Escape(prefix)}([0-9]{{1,18}})\{Suffix}$")
            where match.Success
            let number = long.Parse(match.Groups[1].Value, CultureInfo.InvariantCulture)
            orderby number descending
            select (number, path);

        private static (long, DateTime) Stamp(string path) =>
            (new FileInfo(path).Length, File.GetLastWriteTimeUtc(path));

        /// <summary>
        /// Writes the next file. Whoever creates its partial file has its number.
        /// </summary>
        private string Add(string folder, byte[] save)
        {
            var number = Series(FilesIn(folder), _prefix).FirstOrDefault().Number;
            for (var tries = 1; ; tries++)
            {
                var name = FormattableString.Invariant($"{_prefix}{++number:000000}{Suffix}");
                var path = Path.Combine(folder, name);
                var partial = Path.Combine(folder, $".{name}.partial");
                FileStream file;
                try
                {
                    file = new FileStream(partial, FileMode.CreateNew, FileAccess.Write);
                }
                catch (IOException) when (tries < MostTries)
                {
                    continue; // a name that is taken has no exception of its own
                }
                try
                {
                    using (file)
                    {
                        file.Write(save, 0, save.Length);
                        file.Flush(flushToDisk: true);
                    }
                    if (!File.Exists(path))
                    {
                        File.Move(partial, path);
                        return path;
                    }
                }
                catch (IOException)
                {
                    File.Delete(partial);
                    throw;
                }
                File.Delete(partial);
            }
        }

        private void RemoveOld(string folder)
        {
            var all = FilesIn(folder);
            var saves = Series(all, _prefix).Select(each => each.Path).Except(_passedOver);
            var abandoned = all.Where(path =>
                Path.GetFileName(path).StartsWith($".{_prefix}", StringComparison.Ordinal)
                && Path.GetExtension(path) == ".partial"
                && File.GetLastWriteTimeUtc(path) < DateTime.UtcNow.AddHours(-1));
            foreach (var path in saves.Where(IsWhole).Skip(Kept).Concat(abandoned))
            {
                _whole.Remove(path);
                File.Delete(path);
            }
        }

        private unsafe bool IsWhole(string path)
        {
            var stamp = Stamp(path);
            if (!_whole.TryGetValue(path, out var known) || known != stamp)
            {
                var save = File.ReadAllBytes(path);
                fixed (byte* bytes = save)
                {
                    if (Native.ps_check_save(bytes, (nuint)save.Length) != Result.Ok)
                    {
                        return false;
                    }
                }
                _whole[path] = stamp;
            }
            return true;
        }
    }
}
