"""Loads plugin/unicorn.c, and gives its functions to Unicorn as hooks."""

import contextlib
import ctypes
import os
from enum import IntEnum
from pathlib import Path

import unicorn
from unicorn.unicorn_py3.unicorn import uclib

from tmbench.base.errors import ToolError


class Stop(IntEnum):
    """Why the adapter has stopped the core."""

    RUNNING = 0
    EMPTY_LOOP = 1
    UNALIGNED_ACCESS = 2
    STACK_GUARD = 3


class State(ctypes.Structure):
    _fields_ = (
        *((n, ctypes.c_void_p) for n in ("engine", "stop_engine", "read_memory", "write_register")),
        *((n, ctypes.c_uint32) for n in ("is_thumb", "first_register", "launch_address")),
        *((n, ctypes.c_uint32) for n in ("guard_start", "guard_size", "traps_unaligned")),
        *((n, ctypes.c_uint32) for n in ("instruction", "stop", "stopped_at", "stopped_access")),
    )


class Adapter:
    def __init__(self, library: Path, settings: Path, counts: Path | None) -> None:
        """`settings` and `counts` must lie in the same folder."""
        self._library = ctypes.CDLL(str(library.absolute()))
        self._library.instructions_executed.restype = ctypes.c_uint64
        self._library.begin.restype = ctypes.c_bool
        self.state = State.in_dll(self._library, "state")
        names = settings.name, counts.name if counts else os.devnull
        with contextlib.chdir(settings.parent):
            if not self._library.begin(*map(os.fsencode, names)):
                raise ToolError(f"The counting code cannot open its files in {settings.parent}.")

    def attach(self, engine: unicorn.Uc) -> None:
        """Adds the hooks through Unicorn's C interface, since Python hooks would be too slow."""
        self.state.engine = engine._uch.value
        self.state.stop_engine = _address(uclib.uc_emu_stop)
        self.state.read_memory = _address(uclib.uc_mem_read)
        self.state.write_register = _address(uclib.uc_reg_write)
        hooks = {
            unicorn.UC_HOOK_BLOCK: self._library.on_block,
            unicorn.UC_HOOK_CODE: self._library.on_instruction,
            unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE: self._library.on_access,
        }
        everywhere = 1, 0
        for kind, function in hooks.items():
            handle = ctypes.byref(ctypes.c_size_t())
            if status := uclib.uc_hook_add(
                engine._uch, handle, kind, _address(function), None, *everywhere
            ):
                raise unicorn.UcError(status)

    def instructions_executed(self) -> int:
        return int(self._library.instructions_executed())

    def finish(self) -> None:
        self._library.finish()


def _address(function: object) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value  # type: ignore[arg-type]
