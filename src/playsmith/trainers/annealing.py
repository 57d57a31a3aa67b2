"""Values that change over a run."""

from playsmith.settings.hyperparameters import Schedule

# Where ML-Agents' linear schedules end, whether that is below or above their start.
LEARNING_RATE_FLOOR = 1e-10
EPSILON_FLOOR = 0.1
BETA_FLOOR = 1e-5


def anneal(schedule: Schedule, start: float, end: float, step: int, steps: int) -> float:
    """`start`, or a straight line that reaches `end` after `steps` steps and stays there."""
    if schedule == "constant":
        return start
    return end + (start - end) * max(0.0, 1 - step / steps)
