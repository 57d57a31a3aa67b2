"""What can be checked of the manual without running it. `mkdocs build` checks its links."""

import re
import runpy
from dataclasses import dataclass, fields
from pathlib import Path

import pytest
from code_blocks import PAGES, ROOT, blocks, code_in
from givens import GIVENS
from samples import CHECKED_ELSEWHERE, NOT_RUN, Reader, playsmith_arguments, shell_lines

import playsmith
from playsmith.cli import build_parser
from playsmith.config import PRESETS, load_config
from playsmith.config.resolve import KEY_LOCATIONS
from playsmith.results.tensorboard import TAGS
from playsmith.settings.fields import setting
from playsmith.settings.parameters import SAMPLERS, Criteria

LINES = [line for _, code in code_in("sh") for line in shell_lines(code)]


def text_of(*pages):
    return "".join(PAGES[page].read_text("utf-8") for page in pages)


@pytest.fixture(scope="module")
def settings():
    return runpy.run_path(ROOT / "docs/settings.py")


@pytest.fixture(scope="module")
def reference():
    return {
        path.stem: text
        for path, text in runpy.run_path(ROOT / "docs/reference.py")["pages"]().items()
    }


def test_no_block_goes_unchecked():
    for page in PAGES:
        assert 2 * len(blocks(page)) == text_of(page).count("```"), page
        for language, _ in blocks(page):
            assert language in CHECKED_ELSEWHERE or hasattr(Reader, language), (page, language)


def test_no_exception_outlives_its_sample():
    assert [x for x in NOT_RUN if not any(re.search(x, line) for line in LINES)] == []
    assert GIVENS.keys() <= PAGES.keys()


def test_every_command_parses_even_if_it_cannot_be_run():
    parser, commands = build_parser(), [*filter(None, map(playsmith_arguments, LINES))]
    assert len(commands) > 50
    for arguments in commands:
        parser.parse_args(arguments)


@pytest.mark.parametrize(("page", "text"), code_in("yaml"), ids=lambda x: x if x in PAGES else "")
def test_a_config_is_valid(page, text, caplog):
    Path("sample.yaml").write_text(text)
    assert load_config("sample.yaml") != load_config(None)
    assert not caplog.text


def test_the_settings_page_is_what_the_classes_give(settings):
    assert text_of("settings") == settings["PAGE"], "run python docs/settings.py"


def test_a_setting_without_advice_or_a_real_default_is_refused(settings, monkeypatch):
    @dataclass
    class New:
        pace: int | None = setting(None, "How fast")

    with pytest.raises(SystemExit, match=r"`pace` under \[New.unset\]"):
        settings["keys"](New)
    monkeypatch.setitem(settings["UNSET"], "New", {"pace": "a walk"})
    with pytest.raises(SystemExit, match=r"`pace` under \[New\]"):
        settings["keys"](New)


def test_no_advice_outlives_its_setting(settings):
    tables = *settings["ADVICE"].values(), *settings["UNSET"].values()
    assert [key for table in tables for key in table if f"# `{key}`" not in settings["PAGE"]] == []


def test_every_setting_and_preset_is_there():
    keys = {each.name for cls in (Criteria, *SAMPLERS.values()) for each in fields(cls)}
    text, names = text_of(*PAGES), {*keys, *KEY_LOCATIONS, *PRESETS}
    assert not {name for name in names if f"`{name}`" not in text and f"{name}:" not in text}


def test_every_curve_is_explained():
    # Each reward signal has value curves like the game's own reward.
    tags = {x for x in TAGS.values() if not re.search("(Curiosity|Gail|Rnd) (Value|Baseline)", x)}
    assert {tag for tag in tags if f"`{tag}`" not in text_of("not-learning")} == set()


def test_the_reference_is_what_the_source_gives(reference):
    for name, text in reference.items():
        written = (ROOT / f"docs/reference/{name}.md").read_text("utf-8")
        assert written == text, "run python docs/reference.py"


def test_the_reference_has_every_public_name(reference):
    assert [name for name in playsmith.__all__ if f"### `{name}`" not in reference["python"]] == []
    headers = "".join(path.read_text("utf-8") for path in ROOT.glob("sdk/c/include/*.h"))
    names = set(re.findall(r"\bps_\w+", headers))
    assert {name for name in names if f"### `{name}`" not in reference["c"]} == set()
