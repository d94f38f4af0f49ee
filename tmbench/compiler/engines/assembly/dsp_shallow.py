"""The inner loop of `dsp_shallow`: the whole row stays in registers, and a pass makes one output.

A channel's record is its bias, its weights, and its multiplier and shift. The last record's shift
has its sign bit set, which the shift itself ignores.
"""

from collections.abc import Iterator

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, function, listed
from tmbench.compiler.lowering import Assembly

ROW, RECORDS, OUTPUT = "r0", "r1", "r2"
TOTAL, SPARE = "r0", "lr"
# Each word of the row takes two of these registers, and the rest hold a channel's record.
_OTHERS = tuple(f"r{n}" for n in range(3, 13))

DEEPEST = 16


def multiply(output: DspOutput, depth: int) -> Assembly:
    """Takes the row, the records and the output."""
    return function(3, _channels(output, depth))


def _channels(output: DspOutput, depth: int) -> Iterator[Code]:
    words = -(-depth // 4)
    evens, odds, free = _OTHERS[:words], _OTHERS[words : 2 * words], _OTHERS[2 * words :]
    whole, rest = divmod(depth, 4)
    yield (f"ldr {odds[word]}, [{ROW}, #{4 * word}]" for word in range(whole))
    yield when(rest, f"ldrb {odds[-1]}, [{ROW}, #{4 * whole}]")
    for byte in range(1, rest):
        yield f"ldrb {SPARE}, [{ROW}, #{4 * whole + byte}]"
        yield f"orr {odds[-1]}, {odds[-1]}, {SPARE}, lsl #{8 * byte}"
    for even, odd in zip(evens, odds, strict=True):
        yield f"sxtb16 {even}, {odd}", f"sxtb16 {odd}, {odd}, ror #8"

    yield ALIGN, "next_channel:"
    # Few registers are free beside a deep row, so its record is loaded in parts.
    size = words + 2 if words + 2 <= len(free) else 2
    places = [free[word % size] for word in range(words)]
    multiplier, shift = free[size - 2 : size]
    for word, weights in enumerate(places):
        if word % size == 0:
            count = size if size > words else min(size, words - word)
            yield _load([TOTAL] * (word == 0) + list(free[:count]))
        yield f"sxtb16 {SPARE}, {weights}", f"sxtb16 {weights}, {weights}, ror #8"
        yield f"smlad {TOTAL}, {evens[word]}, {SPARE}, {TOTAL}"
        yield f"smlad {TOTAL}, {odds[word]}, {weights}, {TOTAL}"
    yield when(size <= words, _load([multiplier, shift]))
    yield output.finish(TOTAL, multiplier, shift, SPARE)
    yield f"{'strb' if output.size == 1 else 'strh'} {TOTAL}, [{OUTPUT}], #{output.size}"
    yield f"cmp {shift}, #0", "bge <-next_channel"


def _load(registers: list[str]) -> str:
    if len(registers) == 1:
        return f"ldr {registers[0]}, [{RECORDS}], #4"
    return f"ldm {RECORDS}!, {listed(registers)}"
