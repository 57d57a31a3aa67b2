#nullable enable
using System;

namespace Playsmith
{
    /// <summary>One character of a behavior. <see cref="Behavior.AddAgent"/> gives it.</summary>
    public readonly struct AgentId : IEquatable<AgentId>
    {
        internal readonly uint Value;

        internal AgentId(uint value) => Value = value;

        /// <summary>Whether the two are the same id.</summary>
        public static bool operator ==(AgentId left, AgentId right) => left.Equals(right);

        /// <summary>Whether the two are different ids.</summary>
        public static bool operator !=(AgentId left, AgentId right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(AgentId other) => Value == other.Value;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is AgentId other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Value.GetHashCode();
    }
}
