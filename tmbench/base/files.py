"""Writing files so that a reader never sees half of one."""

import os
import threading
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(content)
        return
    path = path.resolve()  # write through a link, not over it
    partial = path.with_name(f".tmbench-{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_if_changed(path: Path, content: bytes) -> None:
    """Leave an unchanged file's time stamp alone, so that make does not rebuild from it."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)


def keep_newest(folder: Path, count: int) -> None:
    """Delete all but the `count` files that were written last."""
    for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-count]:
        old.unlink()
