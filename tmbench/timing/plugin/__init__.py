"""Builds the counting code with the host's compiler, once for each emulator that needs its own."""

import hashlib
import os
import platform
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tmbench.base.paths import cache_folder
from tmbench.base.processes import communicate
from tmbench.firmware.installing import INSTALL_TOOLS, install_command
from tmbench.firmware.zig import installed_zig, scratch_cache
from tmbench.timing.trace import NoCycles

_SOURCES = Path(__file__).parent
_FLAGS = ("-std=gnu11", "-O2", "-shared", "-fPIC")
_MACOS_FLAGS = ("-undefined", "dynamic_lookup")


def built_plugin(qemu_version: str | None, spare_folder: Path) -> Path:
    flags = [*_FLAGS, f"-DAPI_VERSION={_api_version(qemu_version)}"]
    flags += _MACOS_FLAGS if sys.platform == "darwin" else ()
    return _built("qemu.c", flags, spare_folder)


def built_unicorn_adapter(spare_folder: Path) -> Path:
    return _built("unicorn.c", list(_FLAGS), spare_folder)


def _built(adapter: str, flags: list[str], spare_folder: Path) -> Path:
    """Returns the built library. It is kept in the user's cache, or else in `spare_folder`."""
    digest = hashlib.sha256(" ".join((adapter, *flags, sys.platform, platform.machine())).encode())
    for source in sorted(_SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    name = f"plugin-{digest.hexdigest()[:16]}{'.dll' if sys.platform == 'win32' else '.so'}"
    arguments = [*flags, str(_SOURCES / adapter)]
    with suppress(OSError):
        return _build(cache_folder() / name, arguments)
    return _build(spare_folder / name, arguments)


def _api_version(qemu_version: str | None) -> int:
    """Returns the oldest version of the plugin interface that this QEMU accepts.

    A future QEMU that has dropped that version will refuse to load the plugin.
    """
    found = re.search(r"version (\d+)\.(\d+)", qemu_version or "")
    version = (int(found[1]), int(found[2])) if found else (0, 0)
    if version < (7, 0):
        has = f"{found[1]}.{found[2]}" if found else "of an unknown version"
        raise NoCycles(f"the counting plugin needs QEMU 7 or later, and this one is {has}")
    return 7 if version >= (11, 1) else 2 if version >= (9, 0) else 1


def _compilers() -> list[list[str]]:
    """Lists the C compilers in the order to try them.

    On a Mac, zig comes first: without Xcode there is still a `cc`, but it only opens a dialog.
    """
    own = [[name] for name in ("cc", "gcc", "clang") if shutil.which(name)][:1]
    # Not for this very processor, since computers may share a cache.
    zig = [[program, "cc", "-mcpu=baseline", "-s"]] if (program := installed_zig()) else []
    return own + zig if sys.platform == "linux" else zig + own


def _build(plugin: Path, arguments: list[str]) -> Path:
    if plugin.is_file():
        return plugin
    problem = (
        "there is no C compiler (cc) to build the counting plugin with. "
        f"Install one with: {install_command('g++') or INSTALL_TOOLS}"
    )
    for compiler in _compilers():
        plugin.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and renamed, so that a run beside this one never loads half a file.
        with tempfile.TemporaryDirectory(dir=plugin.parent) as folder, scratch_cache() as variables:
            partial = Path(folder, plugin.name)
            command = [*compiler, *arguments, "-o", str(partial)]
            run = communicate(command, environment=os.environ | variables, timeout=600)
            if not run.returncode and partial.is_file():
                return partial.replace(plugin)
        lines = (run.stdout + run.stderr).decode(errors="replace").strip().splitlines() or [
            "no message"
        ]
        said = next((line for line in lines if "error" in line), lines[-1])
        problem = (
            f"{compiler[0]} could not build the counting plugin ({said}). It must be a C compiler "
            "for this computer, with the C library's headers"
        )
    raise NoCycles(problem)
