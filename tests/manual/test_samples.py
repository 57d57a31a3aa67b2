"""Every page works when it is followed from top to bottom."""

import os
import shutil
import sys

import pytest
from code_blocks import PAGES, blocks
from givens import GIVENS
from samples import CHECKED_ELSEWHERE, Reader

PROGRAMS = {"c": "cc", "cmake": "cmake", "js": "node", "sh": "bash"}
RUN = {page: {x.language for x in blocks(page)} - {*CHECKED_ELSEWHERE} for page in PAGES}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if RUN[page]])
def test_a_page_can_be_followed(page, monkeypatch, tmp_path):
    for program in filter(None, map(PROGRAMS.get, RUN[page])):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on the PATH")
    reader = Reader(monkeypatch)
    try:
        if page in GIVENS:
            GIVENS[page](reader)
        for block in blocks(page):
            reader.follow(block)
    finally:
        for path in tmp_path.glob("*.py"):  # another page may have a module of the same name
            sys.modules.pop(path.stem, None)
