#nullable enable
using System;

namespace Playsmith
{
    /// <summary>How a call went. These are the codes of playsmith.h.</summary>
    public enum Result
    {
        /// <summary>It worked.</summary>
        Ok = 0,
        /// <summary>A NaN, an infinity, or a mask that allows nothing.</summary>
        BadValue = 1,
        /// <summary>A number is out of range.</summary>
        BadArgument = 2,
        /// <summary>The agent was never added, was removed, or is twice in one call.</summary>
        UnknownAgent = 3,
        /// <summary>The call came at the wrong time.</summary>
        OutOfOrder = 4,
        /// <summary>Too little memory, or too many agents.</summary>
        NoRoom = 5,
        /// <summary>The bytes are not a whole bundle or save.</summary>
        Damaged = 6,
        /// <summary>A later Playsmith wrote the bundle or save.</summary>
        TooNew = 7,
        /// <summary>A save of another bundle, or observations of another size.</summary>
        Mismatch = 8,
        /// <summary>This bundle cannot do that, or the native library cannot be used.</summary>
        Unsupported = 9,
        /// <summary>A file could not be read or written.</summary>
        FileError = 11,
    }

    /// <summary>A call failed and changed nothing. The message has the cause and the fix.</summary>
    public sealed class PlaysmithException : Exception
    {
        internal PlaysmithException(Result result, string message, Exception? cause = null)
            : base(message, cause) => Result = result;

        /// <summary>The kind of failure.</summary>
        public Result Result { get; }
    }
}
