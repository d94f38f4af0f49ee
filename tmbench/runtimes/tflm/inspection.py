"""Works out from a TFLM library's symbols how it was built."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.options.library import is_system_library
from tmbench.runtimes.tflm.archive import Archive, Member, read_archive

_INVOKE = "_ZN6tflite16MicroInterpreter6InvokeEv"
_ALLOCATE_TENSORS = "_ZN6tflite16MicroInterpreter15AllocateTensorsEv"

# A kernel that calls a function whose name matches belongs to that vendor's set. Cadence's
# kernels reach their libraries through functions in other object files.
_KERNEL_SETS = {
    "cmsis_nn": "^arm_",
    "xtensa": "^xa_nn_|^xi[A-Z]|^_Z.*(Xtensa|Hifi|Vision)",
    "esp_nn": "^esp_nn_",
    "nmsis_nn": "^riscv_",
    "muriscv_nn": "^muriscv_nn_",
    "ethos_u": "^ethosu_",
}
REFERENCE = "reference"


@dataclass(frozen=True)
class TflmBuild:
    archive: Archive
    core: Member  # the interpreter's object file
    # Defines that change what TFLM's headers declare, and whether the library had each.
    defines: Mapping[str, bool]
    kernels: str
    others: tuple[Archive, ...]  # linked with it
    system_libraries: tuple[str, ...]  # as -lNAME

    @property
    def path(self) -> Path:
        return self.archive.path

    @property
    def has_layer_events(self) -> bool:
        return not self.defines["TF_LITE_STRIP_ERROR_STRINGS"]

    @property
    def has_recording_allocator(self) -> bool:
        return self.archive.find("_ZN6tflite23RecordingMicroAllocator6Create") is not None

    def has_method(self, name: str) -> bool:
        """Whether MicroInterpreter has it: older versions lack some."""
        return self.archive.find(f"_ZN6tflite16MicroInterpreter{len(name)}{name}E") is not None

    def kernel(self, function: str) -> Member | None:
        """The object file that defines a registration function, such as Register_CONV_2D."""
        symbol = _registration(self.archive, function)
        return self.archive.member(symbol) if symbol else None


def inspect_library(libraries: Sequence[str]) -> TflmBuild:
    """Each library is an archive's path, or -lNAME. One archive, in any position, must be TFLM."""
    system = tuple(name for name in libraries if is_system_library(name))
    paths = dict.fromkeys(Path(name).expanduser() for name in libraries if name not in system)
    archives = [read_archive(path) for path in paths]
    if not archives:
        raise InputError("--tflm-lib must also name libtensorflow-microlite.a, by its path.")
    archive, *seconds = [a for a in archives if _INVOKE in a.symbols] or archives[:1]
    if seconds:
        raise InputError(
            f"{archive.path} and {seconds[0].path} are both TFLM libraries, and a firmware can "
            "link only one. Measure them in two runs."
        )
    # Each of these shares its object file with a symbol whose absence is taken as proof below.
    for symbol in (_ALLOCATE_TENSORS, _INVOKE, "TfLiteTypeGetName"):
        if symbol not in archive.symbols:
            raise InputError(
                f"{archive.path} is not a whole TFLM library: it does not define {symbol}. "
                "--tflm-lib names libtensorflow-microlite.a."
            )
    core = archive.member(_ALLOCATE_TENSORS)
    kernels = _kernel_sets(archive)
    defines = {
        "TF_LITE_STATIC_MEMORY": "TfLiteIntArrayCreate" not in archive.symbols,
        "USE_TFLM_COMPRESSION": any("18IsTensorCompressedE" in name for name in archive.symbols),
        # Judged by use: a vendor may supply MicroPrintf from another library.
        "TF_LITE_STRIP_ERROR_STRINGS": not any("MicroPrintf" in name for name in core.needs),
        "CMSIS_NN": "cmsis_nn" in kernels,
        "XTENSA": "xtensa" in kernels,
    }
    others = tuple(other for other in archives if other is not archive)
    return TflmBuild(archive, core, defines, "+".join(sorted(kernels)) or REFERENCE, others, system)


def kernel_set(kernel: Member) -> str:
    return next((name for name in _KERNEL_SETS if _calls(kernel, name)), REFERENCE)


def require_vendor_functions(library: TflmBuild, kernels: Iterable[Member]) -> None:
    """A vendor's functions can be built apart from TFLM, as with its option CMSIS_NN_LIBS."""
    if library.system_libraries:  # only the linker knows what these hold
        return
    archives = (library.archive, *library.others)
    for kernel in kernels:
        called = _calls(kernel, kernel_set(kernel))
        if called and not any(name in a.symbols for name in called for a in archives):
            raise InputError(
                f"{library.path} calls {min(called)}, which it does not hold. Give the library of "
                f"its {kernel_set(kernel)} functions with another --tflm-lib."
            )


def compile_defines(library: TflmBuild, asked: Iterable[str], cflags: str) -> tuple[str, ...]:
    """The defines to compile TFLM's headers with: the library's own, then the user's."""
    defines = [name for name, present in library.defines.items() if present]
    # Inline functions of the headers replace the library's copies at link time, so they should
    # check as much as those did.
    if not any("assert" in symbol for symbol in library.core.needs):
        defines.append("NDEBUG")
    for action, name in re.findall(r"(?<!\S)-([DU])\s*(\w+)", cflags):
        _refuse_contradiction(library, name, defined=action == "D", source="--cflags")
    for define in asked:
        if not re.fullmatch(r"[A-Za-z_]\w*(=.*)?", define, re.ASCII):
            raise InputError(f"--tflm-define {define!r} is not NAME or NAME=VALUE.")
        name = define.partition("=")[0]
        _refuse_contradiction(library, name, defined=True, source="--tflm-define")
        if name not in defines:
            defines.append(define)
    return tuple(defines)


def _refuse_contradiction(library: TflmBuild, name: str, *, defined: bool, source: str) -> None:
    if library.defines.get(name, defined) != defined:
        raise InputError(
            f"{library.path} was built {'without' if defined else 'with'} {name}, and its headers "
            f"must be read the same way. Leave {name} out of {source}: tmbench finds it by itself."
        )


def _calls(kernel: Member, kernels: str) -> set[str]:
    pattern = _KERNEL_SETS.get(kernels)
    return {symbol for symbol in kernel.needs if pattern and re.search(pattern, symbol)}


def _registration(archive: Archive, function: str) -> str | None:
    ending = f"{len(function)}{function}Ev"
    return next((name for name in archive.symbols if name.endswith(ending)), None)


def _kernel_sets(archive: Archive) -> set[str]:
    """Finds whose kernels the archive holds. Every vendor replaces at least one of these three."""
    functions = ("Register_CONV_2D", "Register_FULLY_CONNECTED", "Register_DEPTHWISE_CONV_2D")
    symbols = filter(None, (_registration(archive, function) for function in functions))
    return {kernel_set(archive.member(symbol)) for symbol in symbols} - {REFERENCE}
