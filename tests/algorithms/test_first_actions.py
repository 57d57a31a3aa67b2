"""A new network turns an observation of zeros into outputs that are exactly zero."""

import numpy as np
import pytest
from formulas import acting_inputs, make_functions, run_act_and_play
from helpers import make_spec


@pytest.mark.parametrize("kind", ["ppo", "sac", "cloning"])
def test_a_new_policy_answers_a_blank_observation_with_finite_actions(kind):
    rng, algorithm = np.random.default_rng(0), make_functions(kind, make_spec())
    inputs, _ = acting_inputs(rng, algorithm, 1.0)
    inputs["obs_0"][:] = 0
    acted, played = run_act_and_play(algorithm, algorithm.init(rng), inputs)
    assert not played["greedy_continuous"].any()
    assert all(np.isfinite(each).all() for each in (*acted.values(), *played.values()))
