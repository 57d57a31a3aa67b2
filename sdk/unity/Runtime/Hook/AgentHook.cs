// The .asmref beside this file compiles it into ML-Agents' own assembly, which offers no public way
// to replace an agent's policy or to read its sensors. An error here would break ML-Agents for the
// whole project, so it holds nothing else.
using System.Runtime.CompilerServices;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;

[assembly: InternalsVisibleTo("Playsmith.Components")]
[assembly: InternalsVisibleTo("Playsmith.Editor")]

namespace Unity.MLAgents
{
    public partial class Agent
    {
        internal bool PlaysmithInitialized => m_Initialized;

        internal ActuatorManager PlaysmithActuators => m_ActuatorManager;

        internal IPolicy PlaysmithPolicy
        {
            get => m_Brain;
            set => m_Brain = value;
        }
    }
}
