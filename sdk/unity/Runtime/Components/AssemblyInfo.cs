using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Playsmith.Editor")]
