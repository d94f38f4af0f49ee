"""The inner loops of `pie_depthwise`, for a block of channels and some lines of the output.

The vector unit adds up a pixel's 16 channels at once, in sums of 20 bits. Each half of them is
stored in three vectors: the first 16 bytes, the last 4, and 16 from the third byte on. Thanks to
that last copy, each sum lies within some aligned word, from which scalar code takes it. For
the fitted outputs, the vector unit also clears the bits around each sum.
"""

from dataclasses import dataclass

import numpy as np

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.pie import products
from tmbench.compiler.engines.pie.assembly import (
    LARGEST_BYTE_OFFSET,
    advance,
    counted,
    fits_a_loop,
    function,
    repeated,
)
from tmbench.compiler.engines.pie.fitted_outputs import FittedOutputs
from tmbench.compiler.engines.pie.outputs import SPARE, Outputs
from tmbench.compiler.engines.pie.products import VECTOR
from tmbench.compiler.lowering import Assembly
from tmbench.model.graph import Array

HALF_BYTES, HALF_LANES = 3 * VECTOR, 8
ROOM = 12  # the bits that a sum of 20 leaves free in a word
_MOST_UNROLLED_PIXELS = 9

# The registers of `rescale`.
FROM, LANES, TABLE, TO = "a2", "a3", "a4", "a5"
FACTOR, FROM_STEP, TO_STEP, TOTALS = "a6", "a8", "a9", ("a13", "a14")


@dataclass(frozen=True)
class Block:
    outputs: Outputs
    taps: tuple[int, ...]  # where each lies in the strip, in bytes from the first
    pixel_step: int  # in the strip, from one output's first tap to the next one's
    line_step: int
    width: int  # the output pixels in a line
    lines: int
    lanes: int
    output_step: int

    @property
    def masked(self) -> bool:
        """Whether the bits around each sum must be cleared, because it is used where it lies."""
        return isinstance(self.outputs, FittedOutputs)

    @property
    def halves(self) -> int:
        return -(-self.lanes // HALF_LANES)

    @property
    def pixels(self) -> int:
        return self.lines * self.width


def _places(lanes: int) -> tuple[Array, Array]:
    """Returns the byte at which each lane's word starts, and the bit at which its sum starts."""
    half, lane = np.divmod(np.arange(lanes), HALF_LANES)
    copied = 20 * lane % 32 > ROOM  # it would cross into a second word
    word, bit = np.divmod(20 * lane - 16 * copied, 32)
    return HALF_BYTES * half + 2 * VECTOR * copied + 4 * word, bit


def masks() -> Array:
    """Returns the masks that keep only the sums in a half's three vectors."""
    words, (places, bits) = np.zeros(HALF_BYTES // 4, np.int64), _places(HALF_LANES)
    words[places // 4] = 2**20 - 1 << bits
    return words.astype(np.int32)


def lane_table(lanes: int) -> Array:
    """Returns, for each lane, the factor that moves its sum to the top of its word, and the
    distance to the next lane's word. A factor of 0 ends the table."""
    places, bit = _places(lanes)
    return np.append(np.column_stack([2 ** (ROOM - bit), np.diff(places, append=0)]), 0).astype(
        np.int16
    )


def add_up(block: Block) -> Assembly:
    """Takes the strip, the weights, and where the sums go. It reads past the last window."""
    strip, weights, to, inputs, lines, count = "a2", "a3", "a4", "a5", "a8", "a9"
    taps = len(block.taps)
    steps = products.input_steps(block.taps, block.pixel_step)
    distances = sorted(set(steps))
    registers = dict(zip(distances, ("a10", "a11", "a12", "a13", "a14", "a15"), strict=False))

    def multiply_and_load(index: int, x: str, w: str) -> str:
        return f"ee.vmulas.s8.qacc.ld.xp {x}, {inputs}, {registers[steps[index - taps]]}, {x}, {w}"

    # Once it has been copied, the strip's register is the spare one.
    pixel: list[Code] = [
        "ee.zero.qacc",
        list(products.products(taps, weights, strip, multiply_and_load)),
        [
            (f"ee.st.qacc_{half}.l.128.ip {to}, 16", f"ee.st.qacc_{half}.h.32.ip {to}, 32")
            for half in "lh"[: block.halves]
        ],
    ]
    line = (
        [f"ee.vld.128.xp q{i}, {inputs}, {registers[steps[i]]}" for i in range(min(taps, 2))],
        repeated(block.width, count, pixel),
    )
    walked = sum(steps[:-taps]) + block.width * block.pixel_step
    to_next_line = when(block.lines > 1, advance(inputs, block.line_step - walked, strip))
    start = (
        f"mov {inputs}, {strip}",
        [f"movi {register}, {distance}" for distance, register in registers.items()],
        products.hold_weights(taps, weights),
    )
    lines_of_sums = counted(block.lines, lines, "line", (line, to_next_line))
    return function(3, (start, lines_of_sums))


def separate(block: Block) -> Assembly:
    """Takes the sums and the masks, and adds the third vector to each half. It reads two vectors
    past the last."""
    sums, masks, to, count = "a2", "a3", "a4", "a5"
    load = f"ee.vld.128.ip q0, {sums}, 16", f"ee.vld.128.ip q1, {sums}, 32"
    start: list[Code] = [f"movi {count}, 2", f"wur.sar_byte {count}"]
    if not block.masked:
        start += [f"addi {to}, {sums}, 32", load]
        body: list[Code] = ["ee.src.q q2, q0, q1", load, f"ee.vst.128.ip q2, {to}, {HALF_BYTES}"]
    else:
        halves = [f"ee.vld.{h}.64.xp q{q}, {masks}, {count}" for q in (5, 6, 7) for h in "lh"]
        start += [f"movi {count}, 8", halves, f"mov {to}, {sums}", load]
        body = ["ee.src.q q4, q0, q1", "ee.andq q2, q0, q5", "ee.andq q3, q1, q6", load]
        body += ["ee.andq q4, q4, q7", [f"ee.vst.128.ip q{q}, {to}, 16" for q in (2, 3, 4)]]
    return function(2, (start, repeated(block.pixels * block.halves, count, body)))


def rescale(block: Block) -> Assembly:
    """Takes the first lane's word, the table of lanes, the table of channels, and the output."""
    counts = (count for count in range(_MOST_UNROLLED_PIXELS, 0, -1) if block.pixels % count == 0)
    together = next(count for count in counts if fits_a_loop(_pixels(block, count)))
    return function(
        4,
        (
            f"movi {FROM_STEP}, {together * block.halves * HALF_BYTES}",
            f"movi {TO_STEP}, {_stored_together(block, together) * block.output_step}",
            f"l16ui {FACTOR}, {LANES}, 0",
            "lane:",
            block.outputs.start_channel(TABLE),
            repeated(block.pixels // together, SPARE, _pixels(block, together)),
            (f"l16si {TOTALS[0]}, {LANES}, 2", f"l16ui {FACTOR}, {LANES}, 4"),
            f"addi {LANES}, {LANES}, 4",
            advance(FROM, -block.pixels * block.halves * HALF_BYTES, SPARE),
            advance(TO, 1 - block.pixels * block.output_step, SPARE),
            f"add {FROM}, {FROM}, {TOTALS[0]}",
            f"bnez {FACTOR}, <-lane",
        ),
    )


def _stored_together(block: Block, count: int) -> int:
    """Returns how many of `count` outputs can be stored without moving the pointer."""
    most = min(count, 1 + LARGEST_BYTE_OFFSET // block.output_step)
    return next(stored for stored in range(most, 0, -1) if count % stored == 0)


def _pixels(block: Block, count: int) -> list[Code]:
    """Does two pixels at a time, so that neither waits for a load or a multiplication."""
    lines: list[Code] = []
    stored = _stored_together(block, count)
    for first in range(0, count, 2):
        pair = list(zip(range(first, count), TOTALS, strict=False))
        lines += [f"l32i {sum_}, {FROM}, {at * block.halves * HALF_BYTES}" for at, sum_ in pair]
        lines += when(first + 2 >= count, f"add {FROM}, {FROM}, {FROM_STEP}")
        lines += [f"mull {sum_}, {sum_}, {FACTOR}" for _, sum_ in pair]
        lines += [f"srai {sum_}, {sum_}, {ROOM}" for _, sum_ in pair if not block.masked]
        lines += [block.outputs.multiply(sum_) for _, sum_ in pair]
        for at, sum_ in pair:
            lines += block.outputs.store(sum_, TO, at % stored * block.output_step)
            lines += when((at + 1) % stored == 0, f"add {TO}, {TO}, {TO_STEP}")
    return lines
