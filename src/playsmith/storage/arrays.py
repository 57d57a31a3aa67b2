"""Named arrays as a versioned, checksummed safetensors file that is simple enough for C to read."""

import json
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from playsmith.spec import Arrays
from playsmith.storage.trees import DamagedFileError, Format


def encode_arrays(arrays: Arrays, file_format: Format) -> bytes:
    whole = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    whole["version"] = np.array(float(file_format.version))
    whole["checksum"] = np.array(float(_checksum(whole)))
    # So that a reader of trees can say that the file is too new, and not that it is damaged.
    header = json.dumps({"format": file_format.name, "version": file_format.version})
    return safetensors.numpy.save(whole, {"playsmith": header})


def decode_arrays(data: bytes, file_format: Format, path: Path) -> Arrays | None:
    """The arrays, which may be written to. None for a safetensors file of another kind."""
    try:
        arrays = {name: np.array(each) for name, each in safetensors.numpy.load(data).items()}
        if "checksum" not in arrays:
            return None
        if arrays.pop("checksum").item() != _checksum(arrays):
            raise DamagedFileError(f"{path} is damaged: its checksum does not match.")
        version = int(arrays.pop("version").item())
    except (SafetensorError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise DamagedFileError(f"{path} is damaged or cannot be read ({error}).") from error
    file_format.check({"format": file_format.name, "version": version}, path)
    return arrays


def _checksum(arrays: Arrays) -> int:
    """The sum of each array's CRC-32, which covers its name too, so their order is free."""
    sums = (
        zlib.crc32(array.reshape(-1).view(np.uint8).data, zlib.crc32(name.encode()))
        for name, array in arrays.items()
    )
    return sum(sums) % 2**32
