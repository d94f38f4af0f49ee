"""Runs one image. Its output is the firmware's, and so is its exit code."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import msgspec

from tmbench.base.errors import ToolError, explain
from tmbench.firmware.elf import Elf, read_elf
from tmbench.hardware.machine import Machine
from tmbench.timing.unicorn.adapter import Adapter
from tmbench.timing.unicorn.board import Board
from tmbench.timing.unicorn.cortex_m import CortexM
from tmbench.timing.unicorn.riscv import RiscV


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tmbench.timing.unicorn")
    parser.add_argument("board", help="QEMU's name for it")
    parser.add_argument("machine", help="its regions and defines, as JSON")
    parser.add_argument("image", type=Path)
    parser.add_argument("--count", nargs=3, type=Path, metavar=("ADAPTER", "SETTINGS", "COUNTS"))
    given = parser.parse_args()
    board = Board(given.board, msgspec.json.decode(given.machine, type=Machine))
    elf = read_elf(given.image)
    adapter = Adapter(*given.count) if given.count else _without_counts(elf, given.image.parent)
    status = (CortexM if elf.machine == "EM_ARM" else RiscV)(board, elf, adapter).run()
    adapter.finish()
    return status


def _without_counts(elf: Elf, spare_folder: Path) -> Adapter:
    """Loads an adapter that records nothing. The firmware's own timer still needs one."""
    from tmbench.timing.plugin import built_unicorn_adapter
    from tmbench.timing.plugin.settings import settings_without_counting
    from tmbench.timing.trace import NoCycles

    try:
        library = built_unicorn_adapter(spare_folder)
    except NoCycles as reason:
        raise ToolError(f"Unicorn cannot run: {reason}.") from None
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "settings.txt")
        settings.write_text(" ".join(map(str, settings_without_counting(elf))))
        return Adapter(library, settings, None)


if __name__ == "__main__":
    try:
        code = main()
    except Exception as error:
        sys.stdout.buffer.write(f"\n{explain(error)}\n".encode(errors="replace"))
        code = ToolError.exit_code
    sys.stdout.flush()
    os._exit(code)  # freeing Unicorn's memory would only take time
