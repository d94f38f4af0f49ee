"""Keeps the model that an ONNX file became, so that a second command needs neither library."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from tmbench.base.files import keep_newest, write_whole
from tmbench.base.paths import cache_folder
from tmbench.base.remembered import state_of_tmbench
from tmbench.onnx_reader.weights_files import read_weights

_MOST_ENTRIES = 64


class _Entry(msgspec.Struct):
    model: bytes
    digest: bytes
    weights: dict[str, bytes]  # the digest of each file beside the ONNX file


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _file(content: bytes) -> Path:
    return cache_folder() / "onnx" / _digest(state_of_tmbench() + _digest(content)).hex()[:32]


def remembered(content: bytes, path: Path) -> bytes | None:
    try:
        entry = msgspec.msgpack.decode(_file(content).read_bytes(), type=_Entry)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    same = (_digest(read_weights(path, name)) == digest for name, digest in entry.weights.items())
    return entry.model if _digest(entry.model) == entry.digest and all(same) else None


def remember(content: bytes, weights: Mapping[str, bytes], model: bytes) -> None:
    entry = _Entry(model, _digest(model), {name: _digest(data) for name, data in weights.items()})
    file = _file(content)
    with suppress(OSError):  # the folder may be read-only
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, msgspec.msgpack.encode(entry))
        keep_newest(file.parent, _MOST_ENTRIES)
