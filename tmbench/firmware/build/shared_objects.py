"""Keeps compiled objects that other builds can use, so that they need not compile them again.

The harness is the same for every model, and is kept in the user's cache. A model's code is often
the same for several chips, and is kept beside their build folders. Objects are copied in and out,
so a build folder never depends on either place.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tmbench.base.files import keep_newest, write_if_changed
from tmbench.base.paths import cache_folder
from tmbench.firmware.build.recipe import MakeStep, Recipe, digest, headers_read

_MOST_MODEL_OBJECTS = 64


@contextmanager
def sharing_harness(recipe: Recipe, folder: Path) -> Iterator[None]:
    """Copies in what the cache has. After the build, the rest is copied to the cache."""
    steps = _lacking([step for step in recipe.steps if step.shared], folder)
    store = cache_folder() / "harness"
    with _sharing({step: store / _key(recipe, step) for step in steps}, folder):
        yield


@contextmanager
def sharing_model_code(recipe: Recipe, folder: Path, store: Path | None) -> Iterator[None]:
    """The same for the model's code. If another build is compiling that code, this waits for it."""
    step = recipe.model_code
    if store is None or not _lacking([step], folder):
        yield
        return
    key = _key(recipe, step)
    # The lock is named by the key's first two digits, so there are at most 256 lock files and none
    # needs deleting. Now and then, two different builds wait for each other needlessly.
    with FileLock(store / "locks" / key[:2]), _sharing({step: store / "code" / key}, folder):
        yield
    with suppress(OSError):
        keep_newest(store / "code", _MOST_MODEL_OBJECTS)


def _lacking(steps: Sequence[MakeStep], folder: Path) -> list[MakeStep]:
    return [step for step in steps if not (folder / step.output).exists()]


@contextmanager
def _sharing(files: dict[MakeStep, Path], folder: Path) -> Iterator[None]:
    to_make = [step for step, file in files.items() if not _restore(step, file, folder)]
    yield
    for step in to_make:
        # An object that read a header from elsewhere is not kept: its key would not cover that
        # header.
        if all(name in step.prerequisites for name in headers_read(step, folder)):
            with suppress(OSError):  # the cache may be read-only or full
                compiled = (folder / step.output).read_bytes()
                write_if_changed(files[step], _checksum(compiled) + b"\n" + compiled)


def _restore(step: MakeStep, file: Path, folder: Path) -> bool:
    """Returns whether the file was there, and whole."""
    content = b""
    with suppress(OSError):
        content = file.read_bytes()
    checksum, _, compiled = content.partition(b"\n")
    if checksum != _checksum(compiled):
        return False
    (folder / f"{step.output}.d").unlink(missing_ok=True)
    write_if_changed(folder / step.output, compiled)
    return True


def _checksum(compiled: bytes) -> bytes:
    return digest({"": compiled}).encode()


def _key(recipe: Recipe, step: MakeStep) -> str:
    sources = {name: recipe.files[name] for name in step.prerequisites}
    return digest(sources | {"": "\n".join(step.arguments).encode()})
