"""A setting that is read and that nothing can use is warned of."""

import pytest
from helpers import make_settings
from test_setting_effects import WITHOUT_EFFECT, make_config

SILENT = {"checkpoint_settings.train_model", "constant.seed", "poca.shared_critic"}
OTHER_VALUES = {"normalize": True, "deterministic": True, "save_replay_buffer": False}


@pytest.mark.parametrize("name", sorted(WITHOUT_EFFECT - SILENT))
def test_a_setting_without_effect_is_warned_of(name, caplog):
    given = {"reward_signals.gail.demo_path": "unread"} if "gail" in name else {}
    make_settings(make_config(given))
    assert caplog.text == ""
    key = name.rpartition(".")[2]
    make_settings(make_config(given | {name: OTHER_VALUES.get(key, 4)}))
    assert f"{'memory' if '.memory.' in name else key} has no effect here" in caplog.text
