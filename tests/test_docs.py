"""The manual's samples run, its links lead somewhere, and it names every setting."""

import re
import runpy
from dataclasses import fields
from pathlib import Path

import pytest

import playsmith
from playsmith.config import PRESETS, load_config
from playsmith.config.resolve import KEY_LOCATIONS
from playsmith.settings.parameters import SAMPLERS, Criteria

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def samples(language):
    return [
        code for text in PAGES.values() for code in re.findall(f"(?s)```{language}\n(.*?)```", text)
    ]


@pytest.mark.parametrize("code", samples("python"), ids=lambda _: "")
def test_a_whole_program_trains(code):
    """Fragments are marked `py`."""
    names = {}
    exec(code, names)
    assert all(path.is_file() for path in names["result"].models.values())


@pytest.mark.parametrize("text", samples("yaml"), ids=lambda _: "")
def test_a_config_is_valid(text, caplog):
    Path("sample.yaml").write_text(text)
    assert load_config("sample.yaml") != load_config(None)
    assert not caplog.text


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            titles = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, "").lower())
            assert heading in ["", *(re.sub(r"[^\w-]", "", t.replace(" ", "-")) for t in titles)]


def test_the_settings_page_is_what_the_classes_give():
    written = runpy.run_path(ROOT / "docs/settings.py")["PAGE"]
    assert PAGES[ROOT / "docs/settings.md"] == written, "run python docs/settings.py"


def test_every_setting_preset_and_public_name_is_there():
    keys = {each.name for cls in (Criteria, *SAMPLERS.values()) for each in fields(cls)}
    text = "".join(PAGES.values())
    names = {*keys, *KEY_LOCATIONS, *PRESETS, *playsmith.__all__}
    assert not {name for name in names if f"`{name}`" not in text and f"{name}:" not in text}
