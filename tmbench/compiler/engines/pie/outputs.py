"""Turns a sum into an int8 output in six scalar instructions, since PIE multiplies no 32-bit lanes.

TFLM rounds twice: (x * multiplier) / 2^31, and then that / 2^s. The high word of 4x * multiplier
has one bit more than the first quotient, so adding 1 + 2^s to it and shifting by s + 1 rounds in
both places. A negative x needs 2 less, because its halves are rounded away from zero.

A channel has two words in the table: its bias times 256 plus s + 1, and its multiplier. The rare
channel that does not fit that is `unusual`, and C++ makes its outputs again afterwards.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.common.work import Work
from tmbench.compiler.lowering import CType, Parameter
from tmbench.compiler.numerics.rescale import Rescale, words
from tmbench.model.graph import Array

BIAS, MULTIPLIER, ROUNDING, SPARE = "a10", "a11", "a12", "a15"
_LONGEST_SHIFT = 22  # so that the rounding and the zero point fit in a word
UNUSUAL_OUTPUT_CYCLES = 60


@dataclass(frozen=True)
class Table:
    entries: Array  # the two words of each channel
    unusual: Array  # the number, bias, multiplier and shift of each unusual channel

    @property
    def arguments(self) -> tuple[Array, Array | None]:
        return words(self.entries), words(self.unusual) if len(self.unusual) else None


def table_of(bias: Array, scales: Array) -> Table:
    """The entries are valid for sums below 2^28."""
    multipliers, shifts = scales.T
    usual = (abs(bias) < 2**23) & (shifts < 0) & (shifts >= -_LONGEST_SHIFT)
    entries = np.column_stack([256 * bias + 1 - shifts, multipliers]) * usual[:, None]
    return Table(entries, np.column_stack([np.arange(len(bias)), bias, scales])[~usual])


def table_for(work: Work) -> Table:
    rescale, bias = work.folded()
    assert rescale.scales is not None
    return table_of(bias, rescale.scales)


def is_plain_int8(work: Work) -> bool:
    """Compressed weights do not count, since they are decoded to a place that may be unaligned."""
    return work.foldable and work.rescale.output == "int8" and work.layer.weights.lookup is None


@dataclass(frozen=True)
class Outputs:
    low: int
    high: int
    zero_point: int

    @staticmethod
    def of(rescale: Rescale) -> "Outputs":
        return Outputs(int(rescale.low), int(rescale.high), rescale.zero_point)

    @property
    def cycles(self) -> int:
        return 6 + 2 * sum((self.low < self.zero_point, self.low > -128, self.high < 127))

    def parameters(self) -> dict[str, Parameter]:
        """Returns the parameters of `to_output`, which makes the unusual channels' outputs."""
        bounds = {"low": self.low, "high": self.high, "zero_point": self.zero_point}
        return {**bounds, "Output": CType("int8"), "shifts_right": False, "rectified": False}

    def start_channel(self, table: str) -> Iterator[Code]:
        """Reads the next entry. Shifts take only the low five bits of a register."""
        yield f"l32i {BIAS}, {table}, 0", f"l32i {MULTIPLIER}, {table}, 4"
        yield f"addi {table}, {table}, 8", f"movi {ROUNDING}, {2 * self.zero_point + 1}"
        yield f"ssl {BIAS}", f"sll {ROUNDING}, {ROUNDING}", f"ssr {BIAS}"
        yield f"srai {ROUNDING}, {ROUNDING}, 1", f"addi {ROUNDING}, {ROUNDING}, 1"
        yield f"srai {BIAS}, {BIAS}, 6"

    def multiply(self, total: str) -> Code:
        """Its result is ready one instruction late."""
        return f"addx4 {total}, {total}, {BIAS}", f"mulsh {total}, {total}, {MULTIPLIER}"

    def store(self, total: str, output: str, offset: int) -> Iterator[Code]:
        if self.low < self.zero_point:  # otherwise negative sums are clamped anyway
            yield f"srai {SPARE}, {total}, 31", f"addx2 {total}, {SPARE}, {total}"
        yield f"add {total}, {total}, {ROUNDING}", f"sra {total}, {total}"
        yield from self.clamp_and_store(total, output, offset)

    def clamp_and_store(self, total: str, output: str, offset: int) -> Iterator[Code]:
        yield f"clamps {total}, {total}, 7"
        yield when(self.low > -128, f"movi {SPARE}, {self.low}", f"max {total}, {total}, {SPARE}")
        yield when(self.high < 127, f"movi {SPARE}, {self.high}", f"min {total}, {total}, {SPARE}")
        yield f"s8i {total}, {output}, {offset}"
