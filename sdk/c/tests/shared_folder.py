"""The C example and its Python twin take turns with one player's folder.

Usage, with the example on PYTHONPATH: shared_folder.py PROGRAM BUNDLE FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

from keepers import Keepers

program, bundle, folder = sys.argv[1:]


def play_in_c(frames):
    """Returns the share of the shots that it stopped in its last round, and its updates."""
    flags = "--frames", str(frames), "--saves", folder, "--seed", "1", "--budget", "0"
    out = subprocess.check_output([program, bundle, *flags], text=True, env={})
    stopped, updates = re.findall(r"(\d+)% .* after (\d+)", out)[-1]
    return int(stopped), int(updates)


_, updates = play_in_c(5000)
game = Keepers(seed=0)
learning = game.learn("Keeper", bundle, budget_ms=None)
assert learning.load(folder) and learning.stats.updates == updates
for _ in range(300):
    game.step()
assert learning.stats.mean_reward > 0.6 and learning.save(folder)
stopped, later = play_in_c(200)
assert stopped > 80 and later > learning.stats.updates > updates
assert sorted(path.stem[-2:] for path in Path(folder).iterdir()) == ["05", "06", "07"]
