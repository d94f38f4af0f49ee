"""Reads the weights that an ONNX file keeps beside itself, and none from outside its folder."""

import os
from pathlib import Path, PureWindowsPath

from tmbench.base.errors import InputError
from tmbench.model import limits


def read_weights(model: Path, location: str) -> bytes:
    where = f"{model} keeps its weights in {location[:200]!r}"
    outside = InputError(
        f"{where}, which is outside the model's folder, so it is not read. Export the model again, "
        "with its weights in the file or beside it."
    )
    if not location or "\0" in location or PureWindowsPath(location).anchor:
        raise outside
    path = Path(os.path.realpath(model.parent / location))
    # A download cache may link both the model and its weights into another folder.
    folders = (Path(os.path.realpath(model.parent)), Path(os.path.realpath(model)).parent)
    if not any(map(path.is_relative_to, folders)):
        raise outside
    try:
        if not path.is_file():
            raise InputError(f"{where}, which is missing. Copy that file into the model's folder.")
        limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")
        return path.read_bytes()
    except limits.OverLimit as excess:
        raise InputError(f"{where}, which {excess}.") from None
    except OSError as error:
        raise InputError(f"{where}, which cannot be read: {error.strerror}.") from None
