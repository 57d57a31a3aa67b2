"""RLtools' own SAC on its own C++ Pendulum. Usage: rltools_pendulum.py FOLDER SEED STEPS"""

import json
import sys
import tempfile
import time
from pathlib import Path

ENVIRONMENT = """
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
template <typename T, typename TI>
using ENVIRONMENT_FACTORY = rl_tools::rl::environments::Pendulum<
    rl_tools::rl::environments::pendulum::Specification<T, TI>>;
"""


def main(folder, seed, steps):
    (folder / "environment.h").write_text(ENVIRONMENT)
    tempfile.tempdir = str(folder)  # where it keeps what it compiles
    from rltools import SAC

    game = {"path": str(folder), "observation_dim": 3, "action_dim": 1}
    sac = SAC(game, STEP_LIMIT=steps, enable_evaluation=False, force_blas=True)
    started = time.process_time()
    state = sac.State(seed)
    while not state.step():
        pass
    print(json.dumps({"seconds": time.process_time() - started}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
