"""Reads a config file, a preset or a dict into checked settings."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from playsmith.config.legacy import convert_legacy
from playsmith.config.resolve import resolve
from playsmith.config.run_settings import RunSettings
from playsmith.config.yaml_file import Document, read_document
from playsmith.errors import PlaysmithError, nearest
from playsmith.storage import user_path

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

_log = logging.getLogger(__name__)
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}


def load_config(source: ConfigSource, **flags: Any) -> RunSettings:
    """The settings of a run. A flag replaces the key of its name, unless it is None."""
    if source is None or isinstance(source, Mapping):
        document = Document("the config", dict(source or {}), {})
    else:
        document = read_document(_find_file(os.fspath(source)))
        if document.data is None:
            _log.warning(f"{document.name} has no settings, so all are defaults. Was it saved?")
    given = {key: value for key, value in flags.items() if value is not None}
    return resolve(convert_legacy(document), given)


def _find_file(name: str) -> Path:
    path = user_path(name)
    if path.is_file():
        return path
    if name in PRESETS:
        return PRESETS[name]
    if (path / "configuration.yaml").is_file():
        return path / "configuration.yaml"
    neighbours = [str(each) for each in path.parent.glob("*.y*ml")]
    guess = nearest(name, [*PRESETS, *neighbours])
    raise PlaysmithError(
        f"There is no config file or preset {name!r}."
        + (f" Did you mean {guess!r}?" if guess else "")
        + f" The presets are {', '.join(PRESETS)}."
    )
