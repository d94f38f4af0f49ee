"""What a test needs from the machine. If that is missing, the test is skipped, or fails in CI."""

import importlib.util
import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


def tools(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(program)


def _module(name, what):
    if not importlib.util.find_spec(name):
        missing(what)


def wheel():
    _module("tflite_micro", "the tflite-micro wheel")


def converter():
    """Requires LiteRT and its quantiser, and the wheel that runs what they make."""
    wheel()
    _module("ai_edge_quantizer", "tmbench[convert]")


def unicorn():
    _module("unicorn", "Unicorn")


def vela():
    _module("ethosu", "Vela")


def zig():
    from tmbench.firmware.zig import installed_zig

    if not installed_zig():
        missing("the ziglang wheel")


def shared(path=""):
    if not SHARED.is_dir():
        missing("../shared")
    return SHARED / path


def manifest(folder="models"):
    """Describes the public models, by file name.

    Without ../shared it is empty, so that the tests can still be collected.
    """
    path = SHARED / folder / "manifest.json"
    return {row["file"]: row for row in json.loads(path.read_text())} if path.exists() else {}


def target(spec):
    """Requires a target's compiler and its QEMU."""
    from tmbench.hardware.target import load_target

    found = load_target(spec) if isinstance(spec, str) else spec
    tools("make", *_TOOLS[found.core.architecture])


_TOOLS = {
    "host": ["g++"],
    "cortex_m": ["arm-none-eabi-g++", "qemu-system-arm"],
    "riscv": ["riscv64-unknown-elf-g++", "qemu-system-riscv32"],
    "xtensa": ["xtensa-lx106-elf-g++", "qemu-system-xtensa"],
}
