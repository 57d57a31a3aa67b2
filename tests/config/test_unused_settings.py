"""A setting that is read and that nothing can use is warned of."""

import pytest
from helpers import make_settings
from test_setting_effects import REFUSED, WITHOUT_EFFECT, make_config

from playsmith import PlaysmithError

SILENT = {"checkpoint_settings.train_model", "constant.seed", *REFUSED}
OTHER_VALUES = {"normalize": True, "deterministic": True, "save_replay_buffer": False}


@pytest.mark.parametrize("name", sorted(WITHOUT_EFFECT - SILENT))
def test_a_setting_without_effect_is_warned_of(name, caplog):
    given = {"reward_signals.gail.demo_path": "unread"} if "gail" in name else {}
    make_settings(make_config(given))
    assert caplog.text == ""
    key = name.rpartition(".")[2]
    make_settings(make_config(given | {name: OTHER_VALUES.get(key, 4)}))
    assert f"{'memory' if '.memory.' in name else key} has no effect here" in caplog.text


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_a_setting_of_a_critic_that_is_not_there_is_refused(name):
    with pytest.raises(PlaysmithError, match=f"{name[5:]} does not work with poca"):
        make_settings(make_config({name: True}))


def test_sac_sums_no_rewards_that_are_learned():
    with pytest.raises(PlaysmithError, match="n_step is 3, but rnd pays for one step"):
        make_settings(make_config({"sac.n_step": 3, "reward_signals.rnd.strength": 1}))
