"""A user's bare-metal project: builds exports as people do, and runs them under QEMU."""

import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.export.networks import MODELS
from tests.support import needs
from tests.support.models import save
from tmbench.check.reference import run_reference
from tmbench.exporter import export
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample
from tmbench.options.job import Job

CORES = {
    "m0plus": ("mps2-an385", "-mcpu=cortex-m0plus -mfloat-abi=soft"),
    "m4": ("mps2-an386", "-mcpu=cortex-m4 -mfloat-abi=hard"),
    "m55": ("mps3-an547", "-mcpu=cortex-m55 -mfloat-abi=hard"),
}
_ALL_CORES = CORES | {
    "m7": ("mps2-an500", "-mcpu=cortex-m7 -mfloat-abi=hard"),
}
_SOURCES = Path(__file__).with_name("firmware")
_GCC = "arm-none-eabi-gcc"
_STORE = TemporaryDirectory()  # exports are slow, so tests share them

_MAKEFILE = """
include net/net.mk
app.elf: {main} board.c $(NET_OBJECTS)
\t$(CC) $(CFLAGS) $(NET_INCLUDES) $^ {linking} -o $@
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(app C CXX)
include(net/net.cmake)
add_executable(app.elf {main} board.c)
target_link_libraries(app.elf PRIVATE net "{linking}")
"""


class BuildFailed(Exception):
    pass


@dataclass(frozen=True)
class Shipped:
    folder: Path
    result: object
    inputs: bytes
    expected: tuple[bytes, ...]  # from TFLM
    type: str

    def assert_right(self, found):
        assert len(found) == len(self.expected)
        for ours, theirs in zip(found, self.expected, strict=True):
            if self.type != "float32":
                assert ours == theirs
            else:
                ours, theirs = np.frombuffer(ours, "f4"), np.frombuffer(theirs, "f4")
                assert np.abs(ours - theirs).max() <= 1e-5


@cache
def shipped(kind, core, toolchain="gcc", name="net", archive=False, **options):
    """Exports a model, and asks TFLM for five outputs. `kind` is a key of MODELS, or a path."""
    needs.wheel()
    needs.tools(_GCC, "qemu-system-arm", *["clang", "ld.lld"] * (toolchain == "clang"))
    folder = Path(_STORE.name, str(len(list(Path(_STORE.name).iterdir()))))
    folder.mkdir()
    path = save(MODELS[kind](), folder / "model.tflite") if kind in MODELS else kind
    target = "cortex_m_corstone_300" if core == "m55" else f"cortex_m_qemu:cortex-{core}"
    job = Job(model=str(path), target=target, toolchain=toolchain, **options)
    result = export(job, folder / name, name, archive=archive).result
    assert result.verified in ("exact", "close")
    model = read_model(path)
    samples = [random_sample(model.graph, seed) for seed in range(5)]
    expected = tuple(outputs[0] for outputs in run_reference(model, samples).outputs)
    assert kind not in MODELS or len(set(expected)) == 5
    inputs = b"".join(sample[0] for sample in samples)
    return Shipped(folder / name, result, inputs, expected, model.graph.outputs[0].type)


def call(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    if done.returncode:
        raise BuildFailed(done.stdout + done.stderr)
    return done.stdout


class Project:
    """A project in the working folder. `flags` come after the core's own, for both C and C++."""

    def __init__(self, core, toolchain, *exports, flags="-O2", main="one_model.c"):
        self.machine, cpu = _ALL_CORES[core]
        self.main, self.names = main, [found.folder.name for found in exports]
        shutil.copytree(_SOURCES, ".", dirs_exist_ok=True)
        arrays = []
        for found in exports:
            shutil.copytree(found.folder, found.folder.name, dirs_exist_ok=True)
            values = ",".join(map(str, found.inputs))
            arrays.append(f"static const uint8_t {found.folder.name}_inputs[] = {{{values}}};\n")
        Path("inputs.h").write_text("".join(arrays))

        if "-mfloat-abi" in flags:  # given twice, it would leave GCC without a C library
            cpu = cpu.split()[0]
        self.flags = f"-mthumb {cpu} {flags}"
        self.cc, self.cxx = _GCC, "arm-none-eabi-g++"
        self.linking = f"-nostdlib -T {Path('link.ld').absolute()} -Wl,--gc-sections"
        if toolchain == "clang":  # it borrows GCC's C library
            machine = " ".join(word for word in self.flags.split() if word.startswith("-m"))
            ask = f"{_GCC} {machine} -print-file-name="
            folders = [Path(call(ask + name).strip()).parent for name in ("libc.a", "libgcc.a")]
            header = call(f"echo '#include <math.h>' | {_GCC} -M -xc -").replace("\\", "").split()
            headers = Path(next(word for word in header if word.endswith("/math.h"))).parent
            self.cc, self.cxx = "clang", "clang++"
            self.flags += f" --target=arm-none-eabi -nostdlibinc -isystem{headers}"
            self.linking += f" -fuse-ld=lld -L{folders[0]} -L{folders[1]}"
        self.linking += " -Wl,--start-group -lm -lc -lgcc -Wl,--end-group"

    def link(self, *parts):
        includes = " ".join(f"-I{name}" for name in self.names)
        sources = [self.main, "board.c", *(part for part in parts if part.endswith(".c"))]
        call(f"{self.cc} {self.flags} {includes} -c {' '.join(sources)}")
        inputs = " ".join(re.sub(r"\.c$", ".o", part) for part in (self.main, "board.c", *parts))
        call(f"{self.cc} {self.flags} {inputs} {self.linking} -o app.elf")

    def build_as_an_ide(self, cxxflags=""):
        """Compiles every source with the project's flags, from another folder, with no include
        path.
        """
        sources = sorted(path for name in self.names for path in Path(name).glob("*.cc"))
        for source in sources:
            call(f"{self.cxx} -std=gnu++17 {self.flags} {cxxflags} -c {source} -o {source.stem}.o")
        self.link(*(f"{source.stem}.o" for source in sources))

    def build_with_make(self, cxxflags=None):
        Path("Makefile").write_text(_MAKEFILE.format(main=self.main, linking=self.linking))
        cxxflags = self.flags if cxxflags is None else cxxflags
        variables = {"CC": self.cc, "CXX": self.cxx, "CFLAGS": self.flags, "CXXFLAGS": cxxflags}
        return call(shlex.join(["make", *(f"{k}={v}" for k, v in variables.items())]))

    def build_with_cmake(self, cxxflags=None):
        needs.tools("cmake")
        Path("CMakeLists.txt").write_text(_CMAKE.format(main=self.main, linking=self.linking))
        variables = {
            "SYSTEM_NAME": "Generic",
            "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
            "C_COMPILER": self.cc,
            "CXX_COMPILER": self.cxx,
            "C_FLAGS": self.flags,
            "CXX_FLAGS": self.flags if cxxflags is None else cxxflags,
            "RUNTIME_OUTPUT_DIRECTORY": Path().absolute(),
        }
        call(
            shlex.join(["cmake", "-B", "out", *(f"-DCMAKE_{k}={v}" for k, v in variables.items())])
        )
        call("cmake --build out")

    def flash(self):
        text, data = call("arm-none-eabi-size app.elf").splitlines()[1].split()[:2]
        return int(text) + int(data)

    def flash_of_the_model(self):
        whole = self.flash()
        Path("app.elf").rename("whole.elf")
        self.link("no_model.c")
        rest = self.flash()
        Path("whole.elf").rename("app.elf")
        return whole - rest

    def run(self):
        """Runs the firmware, and returns the bytes of each line that it printed, by their label."""
        command = (
            f"qemu-system-arm -M {self.machine} -nic none -display none -monitor none -serial none "
            "-icount shift=7,align=off,sleep=off -semihosting -kernel app.elf"
        )
        done = subprocess.run(command.split(), capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr[-500:]
        lines = {}
        for line in done.stderr.splitlines():
            if len(words := line.split()) == 2:
                lines.setdefault(words[0], []).append(bytes.fromhex(words[1]))
        return lines


def statuses(lines):
    return [int.from_bytes(line, "little", signed=True) for line in lines]
