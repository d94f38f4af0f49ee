"""How a sum becomes an output with the DSP extension: `scale`, `round`, `saturate` and `store`.

The arithmetic follows TensorFlow Lite Micro, whose results it must equal. simd/dsp.h has the same
steps as assembler macros, for the short loops that are written in headers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import DTYPES


@dataclass(frozen=True)
class DspOutput:
    """In its methods, `multiplier` and `shift` are registers that hold a channel's
    `Rescale.dsp_columns`. `spare` is needed only if some channel does not shift right."""

    rescale: Rescale

    @property
    def size(self) -> int:
        return DTYPES[self.rescale.output].itemsize

    @cached_property
    def shifts_right(self) -> bool:
        return self.rescale.shifts_right

    @property
    def clamp_bytes(self) -> int:
        """The bytes of code that `saturate` takes beside its SSAT."""
        return 10 * ((self.rescale.low > -128) + (self.rescale.high < 127))

    def scale(self, total: str, multiplier: str, shift: str, spare: str = "") -> Iterator[Code]:
        """The multiplier is stored doubled, less 2^32, so SMMLAR adds the sum back."""
        if not self.shifts_right:  # the shift's high byte is a left shift
            yield f"lsr {spare}, {shift}, #24", f"lsl {total}, {total}, {spare}"
        yield f"smmlar {total}, {total}, {multiplier}, {total}"

    def round(self, total: str, shift: str, spare: str = "") -> Iterator[Code]:
        """The shift leaves the last bit that it drops in the carry flag, and ADC rounds with that.
        Halves must round away from zero, so a negative value first loses 1."""
        if not self.shifts_right:
            yield f"lsls {spare}, {shift}, #24", "it ne"
            yield f"addne {total}, {total}, {total}, asr #31"
        elif not self.rescale.rectified:
            yield f"add {total}, {total}, {total}, asr #31"
        yield f"asrs.w {total}, {total}, {shift}"
        yield f"adc {total}, {total}, #{self.rescale.zero_point}"

    def saturate(self, total: str, shift: int = 0) -> Iterator[Code]:
        """Clamps to the output's range, after shifting right by `shift` without rounding."""
        low, high = int(self.rescale.low), int(self.rescale.high)
        yield f"ssat {total}, #{8 * self.size}, {total}" + (f", asr #{shift}" if shift else "")
        if low > -128:
            yield f"cmp {total}, #{low}", "it lt", f"movlt {total}, #{low}"
        if high < 127:
            yield f"cmp {total}, #{high}", "it gt", f"movgt {total}, #{high}"

    def finish(self, total: str, multiplier: str, shift: str, spare: str) -> Iterator[Code]:
        """Scales, rounds and saturates."""
        yield self.scale(total, multiplier, shift, spare)
        yield self.round(total, shift, spare)
        yield self.saturate(total)

    def store(self, value: str, base: str, index: int) -> Code:
        return f"{'strb' if self.size == 1 else 'strh'}.w {value}, [{base}, #{self.size * index}]"
