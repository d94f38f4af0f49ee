"""What the scalar engines know of each core. Costs are cycles, or instructions where a core has no
timing rules."""

from dataclasses import dataclass

from tmbench.compiler.engines.common.work import Work


@dataclass(frozen=True)
class ScalarCore:
    pair_lanes: int  # how many channels fit in its registers beside three pairs of rows
    fours: bool  # whether chunks of four positions fit in its registers
    sliding_pixels: int  # how many sums of a depthwise line fit in its registers
    signed_bytes: bool  # whether it loads a signed byte as quickly as an unsigned one
    load: float  # a load takes 2 cycles on ARMv6-M, and 1.5 on Thumb-2, where loads overlap
    output: float  # the cycles to rescale and store a sum; most without a long multiplication
    riscv: bool = False  # whether it has 32 registers, and runs the loop in simd/riscv_chunks.h
    thumb1: bool = False  # whether it runs the loops in simd/thumb1*.h
    # The fewest pixels for which a ramp (numerics/ramp.py) pays. It takes two more words of flash
    # for each channel, and gains little on a core whose long multiplication is quick.
    ramp_pixels: int = 1


_THUMB2 = ScalarCore(1, True, 5, True, 1.5, 16)
_XTENSA = ScalarCore(1, True, 5, False, 1, 16)
_RISCV = ScalarCore(2, True, 12, True, 1, 9, riscv=True, ramp_pixels=12)
_CORES = {
    "armv6-m": ScalarCore(1, False, 5, False, 2, 22, thumb1=True),
    "rv32imc": _RISCV,
    "rv32imafc": _RISCV,
    "lx106": _XTENSA,
    "lx6": _XTENSA,
    "lx7": _XTENSA,
    "xtensa": _XTENSA,
}


def scalar_core(work: Work) -> ScalarCore:
    return _CORES.get(work.node.cpu.isa, _THUMB2)
