"""How vectors of sums become outputs with Helium.

The arithmetic follows TensorFlow Lite Micro, whose results it must equal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.common.work import Work
from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import DTYPES


@dataclass(frozen=True)
class HeliumOutput:
    """The arguments `zero` and `one` are core registers that hold the zero point and 1. `spare` is
    a vector register that is overwritten."""

    rescale: Rescale
    # Whether all results of `shift_and_add` fit 16 bits, so that a lane's lower half holds them.
    fits_halves: bool = False

    @staticmethod
    def of(work: Work) -> "HeliumOutput":
        """Finds `fits_halves` from the largest sum that any input can give."""
        rescale, bias = work.folded()
        assert work.values is not None and rescale.scales is not None
        sums = np.abs(bias) + 128 * np.abs(work.values.astype(np.int64)).sum(axis=1)
        multipliers, shifts = rescale.scales.T
        largest = (np.minimum(sums, 2**31) * np.ldexp(multipliers, shifts - 31)).max()
        fits = largest + abs(rescale.zero_point) + 1 < 2**15  # rounding adds less than 1
        return HeliumOutput(rescale, rescale.shifts_right and bool(fits))

    @property
    def size(self) -> int:
        return DTYPES[self.rescale.output].itemsize

    @property
    def bounds(self) -> list[tuple[str, int]]:
        """The clamps that saturating to the output's type does not give."""
        limits = np.iinfo(self.rescale.output)
        low, high = int(self.rescale.low), int(self.rescale.high)
        return [("vmax", low)] * (low > limits.min) + [("vmin", high)] * (high < limits.max)

    def lower_negatives(self, values: str, one: str) -> Code:
        """Subtracts 1 from negative values. TFLM's shift rounds halves away from zero, and after
        this `shift_and_add` does too. A rectified layer clamps those values anyway."""
        return when(not self.rescale.rectified, f"vqdmlah.s32 {values}, {values}, {one}")

    def shift_and_add(self, values: str, powers: str, zero: str) -> Code:
        """Shifts right, with halves rounded up, and adds the zero point. It shifts by multiplying
        with the powers of two of `Rescale.helium_factors`."""
        return f"vqrdmlash.s32 {values}, {powers}, {zero}"

    def to_lower_halves(self, values: str) -> Code:
        """Follows `shift_and_add`, and saturates each lane to 16 bits if that is needed."""
        return when(not self.fits_halves, f"vqmovnb.s32 {values}, {values}")

    def scale_by_any_shift(
        self, table: str, sums: Sequence[str], scale: str, spare: str
    ) -> Iterator[Code]:
        """Reads a vector of each of `Rescale.helium_columns` at `table`, and moves it past them."""
        yield f"vldrw.32 {spare}, [{table}], #16", (f"vshl.s32 {s}, {s}, {spare}" for s in sums)
        yield f"vldrw.32 {scale}, [{table}], #16", (f"vqrdmulh.s32 {s}, {s}, {scale}" for s in sums)
        yield f"vldrw.32 {scale}, [{table}], #16"
        for values in sums:  # VRSHL rounds halves up, so negative values that it shifts lose 1
            yield f"vand {spare}, {values}, {scale}", f"vshr.s32 {spare}, {spare}, #31"
            yield f"vqadd.s32 {values}, {values}, {spare}"
        yield (f"vrshl.s32 {s}, {s}, {scale}" for s in sums)

    def narrow(self, even: str, odd: str, zero: str, spare: str) -> Iterator[Code]:
        """Follows `scale_by_any_shift`. Leaves the outputs of both in alternate lanes of `even`."""
        yield f"vqmovnb.s32 {even}, {even}", f"vqmovnt.s32 {even}, {odd}"
        yield when(self.rescale.zero_point, f"vqadd.s16 {even}, {even}, {zero}")
        yield self.limit(even, spare)

    def clamp(self, values: str, spare: str) -> Iterator[Code]:
        """Applies `bounds` to 16-bit lanes."""
        for operation, bound in self.bounds:
            yield _fill_halves(spare, bound), f"{operation}.s16 {values}, {values}, {spare}"

    def limit(self, values: str, spare: str) -> Iterator[Code]:
        """Clamps 16-bit lanes, and narrows them if the outputs are bytes."""
        yield self.clamp(values, spare), when(self.size == 1, f"vqmovnb.s16 {values}, {values}")


def _fill_halves(vector: str, value: int) -> Code:
    """Sets each 16-bit lane. An instruction can hold only one byte of the value."""
    if -256 <= value < 256:
        return f"vmov.i16 {vector}, #{value}" if value >= 0 else f"vmvn.i16 {vector}, #{~value}"
    return f"vmov.i16 {vector}, #{value & 0xFF00}", f"vorr.i16 {vector}, #{value & 0xFF}"
