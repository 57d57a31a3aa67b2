"""Files that are whole or absent."""

from playsmith.storage.files import (
    Series,
    discard,
    file_name,
    is_used,
    move_aside,
    rename,
    user_path,
    write_atomically,
    write_error,
)
from playsmith.storage.trees import (
    DamagedFileError,
    Format,
    encode_tree,
    newest_tree,
    read_tree,
    write_tree,
)

__all__ = [
    "DamagedFileError",
    "Format",
    "Series",
    "discard",
    "encode_tree",
    "file_name",
    "is_used",
    "move_aside",
    "newest_tree",
    "read_tree",
    "rename",
    "user_path",
    "write_atomically",
    "write_error",
    "write_tree",
]
