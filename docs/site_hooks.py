"""Lets MkDocs build pages that are written to be read in the repository.

The README becomes the home page, and a file outside docs/ that a page links to gets a page too.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent
README = DOCS.parent / "README.md"
LINK = re.compile(r"(?<=\]\()[^)#:]+(?=[)#])")


def on_files(files, config):
    pages = {DOCS / each.src_uri: each for each in files.documentation_pages()}
    waiting = [README, *pages]
    for path in waiting:  # which grows
        text = path.read_text("utf-8")
        if path.suffix == ".md":
            text, linked = relink(path, text)
            waiting += [
                x for x in linked if x.is_file() and DOCS not in x.parents and x not in waiting
            ]
        else:
            title = path.relative_to(DOCS.parent).as_posix()
            text = f"# `{title}`\n\n````{path.suffix[1:]}\n{text}````\n"
        if path in pages:
            pages[path].content_string = text
        else:
            files.append(File.generated(config, address(path), content=text))
    return files


def address(path):
    """Where a file of the repository is in the site."""
    if DOCS in path.parents:
        return path.relative_to(DOCS).as_posix()
    if path == README:
        return "index.md"
    return f"source/{path.relative_to(DOCS.parent).as_posix().removesuffix('.md')}.md"


def relink(path, text):
    """The text with its links as the site needs them, and the files that they lead to."""
    targets = {link: (path.parent / link).resolve() for link in LINK.findall(text)}
    folder = posixpath.dirname(address(path)) or "."
    text = LINK.sub(lambda link: posixpath.relpath(address(targets[link[0]]), folder), text)
    return text, set(targets.values())
