"""Small pieces that several Helium kernels use."""

from collections.abc import Iterator

from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.engines.assembly.thumb2 import advance, set_to

REACH = 127  # bytes from its register, either way, that a vector load or store of bytes can reach


def then_advance(access: str, pointer: str, distance: int) -> Code:
    """Completes a vector load or store of bytes at `pointer`, which then moves by any distance."""
    if 0 < abs(distance) <= REACH:
        return f"{access}, [{pointer}], #{distance}"
    return f"{access}, [{pointer}]", advance(pointer, distance)


def lane_multiples(vector: str, step: int, scalar: str) -> Iterator[Code]:
    """Sets the four lanes to 0, 1, 2 and 3 steps. It overwrites `scalar`, an even register."""
    yield f"movs {scalar}, #0", f"vidup.u32 {vector}, {scalar}, #1"
    yield set_to(scalar, step), f"vmul.i32 {vector}, {vector}, {scalar}"


def store_woven(pointer: str) -> Iterator[Code]:
    """Stores 16 words, each with one lane of q0 to q3, and moves the pointer past them."""
    yield (f"vst4{part}.8 {{q0, q1, q2, q3}}, [{pointer}]{'!' * (part == 3)}" for part in range(4))
