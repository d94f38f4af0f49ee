"""What each kind of SIMD offers. Lowerings ask for these abilities, never for the SIMD's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tmbench.compiler.lowering import Node, Simd


@dataclass(frozen=True)
class Requirement:
    condition: str  # an expression for the preprocessor
    reason: str


@dataclass(frozen=True)
class Vectors:
    """A kind of SIMD, with the widths that `Lanes` of templates/kernels/simd/lanes.h has on it."""

    family: Simd  # what a report calls a kernel that uses them
    includes: tuple[Simd, ...]  # such a core runs the engines that need any of these
    requirement: Requirement | None = None
    run_on_silicon: bool = True  # if not, the kernels are used only when they are asked for
    whole_kernels: bool = False  # it has no `Lanes`, only the whole kernels of engines/pie/
    moves: bool = False  # whether copies and fills go through vector registers
    partial: bool = False  # whether the end of a row can use only some lanes
    words: int = 1  # lanes of 32-bit arithmetic
    look_up: int = 1  # lanes of a look-up in a table of bytes
    byte_products: int = 0  # lanes of `MultiplyBytes`, in simd/FAMILY_arithmetic.h
    # For each element type, the lanes of: separate sums, comparisons, one total, and a dot product.
    sums: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    compares: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    totals: Mapping[str, int] = field(default_factory=dict)
    dots: Mapping[str, int] = field(default_factory=dict)


_VECTORS: Mapping[Simd, Vectors] = {
    "portable": Vectors("portable", ("portable",)),
    "dsp": Vectors(
        "dsp",
        ("portable", "dsp"),
        Requirement(
            "defined(__ARM_FEATURE_DSP) && defined(__thumb2__)",
            "This model was compiled for the DSP instructions of a Cortex-M4, M7 or M33, "
            "which this build lacks. Check -mcpu, or export it again for your core.",
        ),
        byte_products=4,
        compares={"int8": (4,)},
        totals={"int8": 4},
        dots={"int8": 4, "int16": 2},
    ),
    "helium": Vectors(
        "helium",
        ("portable", "dsp", "helium"),
        Requirement(
            "defined(__ARM_FEATURE_MVE)",
            "This model was compiled for Helium, which this build lacks. Check -mcpu, "
            "and that -mfloat-abi is not soft, or export it again for your core.",
        ),
        moves=True,
        partial=True,
        words=4,
        look_up=8,
        byte_products=8,
        sums={"int8": (4,), "int16": (4,)},
        compares={"int8": (4, 8, 16), "int16": (4, 8)},
        totals={"int8": 16, "int16": 8},
        dots={"int8": 16, "int16": 8, "float32": 4},
    ),
    "pie": Vectors(
        "pie",
        ("portable", "pie"),
        Requirement(
            "defined(__XTENSA__)",
            "This model was compiled for the ESP32-S3's vector instructions. For another chip, "
            "export it again without --kernels simd.",
        ),
        run_on_silicon=False,
        whole_kernels=True,
    ),
}


def vectors_of(node: Node) -> Vectors:
    return _VECTORS[node.cpu.simd]


def simd_used(of_core: Simd, kernels: str) -> Simd:
    """Returns the SIMD to generate code for. `kernels` is the user's auto, portable or simd."""
    trusted = kernels == "simd" or (kernels == "auto" and _VECTORS[of_core].run_on_silicon)
    return of_core if trusted else "portable"


def requirement(simd: Simd) -> Requirement | None:
    """Returns what a build must have to compile code that was made for `simd`."""
    return _VECTORS[simd].requirement
