"""Writes a bundle's files as a folder or as one file, and converts a bundle that exists."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from playsmith.errors import PlaysmithError
from playsmith.export.plan import with_program
from playsmith.runtime.bundle import BUNDLE_FORMAT, STATE, Bundle, is_bundle, is_one_file, pack
from playsmith.runtime.save_format import encode_save
from playsmith.storage import is_used, move_aside, rename, write_atomically


def require_free(out: Path, force: bool) -> None:
    if is_used(out) and not is_bundle(out):
        raise PlaysmithError(f"{out} already holds other files. Give --out a new or empty folder.")
    if is_used(out) and not force:
        raise PlaysmithError(
            f"{out} already holds a bundle. Add --force to move it aside, or choose another --out."
        )


def convert_bundle(old: Bundle, out: Path, force: bool = False) -> Bundle:
    """The same bundle in today's format. It learns as it did, and its players' saves go on."""
    require_free(out, force)
    manifest = old.manifest | {"version": BUNDLE_FORMAT.version, "settings": asdict(old.settings)}
    files = old.files | {STATE: encode_save(old.learned, old.id)}
    return write_bundle(out, with_program(manifest, files))


def write_bundle(out: Path, files: Mapping[str, bytes]) -> Bundle:
    """Write a bundle that appears whole, or not at all."""
    whole = out.resolve()
    holder = whole.with_name(f".{whole.name}.partial")
    partial = holder / whole.name
    shutil.rmtree(holder, ignore_errors=True)
    try:
        if is_one_file(whole):
            write_atomically(partial, pack(files))
        else:
            for name, data in files.items():
                write_atomically(partial / name, data)
        if is_used(whole):
            move_aside(whole)
        elif whole.is_dir():
            whole.rmdir()
        rename(partial, whole)
    except OSError as error:
        raise PlaysmithError(
            f"Cannot write {whole}: {error.strerror}. Choose another --out."
        ) from None
    finally:
        shutil.rmtree(holder, ignore_errors=True)
    return Bundle(out)
