"""The manual's pages, and the code blocks in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


class Block(NamedTuple):
    language: str
    code: str

    @property
    def file_name(self):
        """The file that the reader is to save it as, if its first line names one."""
        named = re.match(r"# (\w+\.(py|yaml))\n", self.code)
        return named and named[1]


def blocks(page):
    found = re.findall(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$", PAGES[page].read_text("utf-8"))
    return [Block(language, textwrap.dedent(code)) for _, language, code in found]


def code_in(language):
    """Pairs of a page and a block's code."""
    return [(page, x.code) for page in PAGES for x in blocks(page) if x.language == language]
