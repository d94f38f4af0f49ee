"""The inner loops of `helium_depthwise`: eight channels of two pixels at a time, in 9 instructions
for 16 products. Neighbouring instructions use different units, so that they overlap.

Products are made in 16-bit lanes, with an offset added so that none is negative. Read as 32 bits, a
pair of lanes is even + 65536 * odd. One vector adds up these pairs and another their upper halves,
which are the odd channels' sums, and the even channels' follow by subtraction.

Weights are a block's eight for each tap. The table holds the first values of both vectors, then the
scales of the even channels and of the odd. If the channels do not divide by eight, the last block
overlaps the one before.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_vectors import REACH
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, advance, function, listed, set_to
from tmbench.compiler.engines.common.window import Window
from tmbench.compiler.lowering import Assembly

PRODUCT_OFFSET = 128 * 127

LINES = "r0", "r4", "r5"  # one for each of three taps in y; any other number use only the first
WEIGHTS, TABLE = "r1", "r2"
OUTPUTS = "r3", "r6"  # of each pixel
PIXELS_LEFT = "r7"
UPPER_HALF = "r8"  # 32768: VQDMLAH by this adds the upper half of each lane
MINUS_65536, ZERO, ONE, OFFSET = "r9", "r10", "r11", "r12"
EVEN, ODD = ("q0", "q2"), ("q1", "q3")  # the sums of each pixel
FACTORS = "q4"  # weights, and then scales
PRODUCTS = "q5", "q6"

_MOST_TAPS_IN_LE = 50  # with more, a block is too long for LE to jump back over


@dataclass(frozen=True)
class Line:
    output: HeliumOutput
    window: Window
    channels: int
    tap_step_y: int
    table_words: int  # for each channel
    pixels: int  # that are computed together: 1 or 2
    count: int  # of such pixels or pairs
    first: int  # the number of the first pixel in its line

    @property
    def taps(self) -> int:
        return self.window.y.taps * self.window.x.taps

    @property
    def blocks(self) -> int:
        return -(-self.channels // 8)

    @property
    def stride(self) -> int:
        return self.window.x.stride * self.channels

    @property
    def lines(self) -> tuple[str, ...]:
        return LINES if self.window.y.taps == 3 else LINES[:1]


class _Inputs:
    """Loads a block's inputs. It knows how far the code so far has moved each line's pointer past
    the block's first tap, and moves it on when a tap is out of reach."""

    def __init__(self, line: Line):
        self._k = line
        self._at = dict.fromkeys(line.lines, REACH)

    def load(self, vector: str, tap: int, pixel: int) -> Iterator[Code]:
        k = self._k
        y, x = divmod(tap, k.window.x.taps)
        pointer, down = (k.lines[y], 0) if len(k.lines) > 1 else (k.lines[0], y * k.tap_step_y)
        first = down + x * k.window.x.dilation * k.channels
        offset = first + pixel * k.stride
        if abs(offset - self._at[pointer]) > REACH:
            to = first + REACH if offset - first <= 2 * REACH else offset
            yield advance(pointer, to - self._at[pointer])
            self._at[pointer] = to
        yield f"vldrb.s16 {vector}, [{pointer}, #{offset - self._at[pointer]}]"

    def next_block(self, line: int, step: int) -> Iterator[Code]:
        if LINES[line] in self._at:
            yield advance(LINES[line], step + REACH - self._at[LINES[line]])


def filter_line(line: Line) -> Assembly:
    """Takes the header's `Lines`, the weights, the table and the output."""
    return function(4, _line(line), vectors=7)


def _line(k: Line) -> Iterator[Code]:
    def advance_lines(distance: int) -> Code:
        return [advance(pointer, distance) for pointer in k.lines]

    def advance_outputs(distance: int) -> Code:
        return [advance(pointer, distance) for pointer in OUTPUTS[: k.pixels]]

    next_pixels = (
        advance_outputs(k.channels),
        advance(WEIGHTS, -8 * k.blocks * k.taps),
        advance(TABLE, -32 * k.blocks * k.table_words),
    )
    yield f"ldm r0, {listed(LINES)}"
    yield f"movw {OFFSET}, #{PRODUCT_OFFSET}", f"mov {UPPER_HALF}, #32768"
    yield set_to(MINUS_65536, -65536)
    yield f"mov {ZERO}, #{k.output.rescale.zero_point}", f"mov {ONE}, #1"
    yield advance_lines(REACH + k.first * k.stride)
    yield when(k.pixels > 1, f"mov {OUTPUTS[1]}, {OUTPUTS[0]}", advance(OUTPUTS[1], k.channels))
    short = k.taps <= _MOST_TAPS_IN_LE
    if k.blocks == 1 and short:
        yield set_to("lr", k.count), ALIGN, "next_pixels:"
        yield _block(k, 2 * k.stride), next_pixels, "le lr, <-next_pixels"
        return
    yield set_to(PIXELS_LEFT, k.count), "next_pixels:"
    yield set_to("lr", k.blocks), ALIGN, "next_block:"
    if overlap := -k.channels % 8:
        yield "cmp lr, #1", "bne.w ->block", advance_lines(-overlap), advance_outputs(-overlap)
        yield ALIGN, "block:"
    yield _block(k, 8)
    yield "le lr, <-next_block" if short else ("subs lr, #1", "bne <-next_block")
    if k.count > 1:
        yield advance_lines(2 * k.stride - k.channels), next_pixels
        yield f"subs {PIXELS_LEFT}, #1", "bne <-next_pixels"


def _block(k: Line, step: int) -> Iterator[Code]:
    """Computes eight channels, and moves the lines' pointers on by `step`. The code for the sums
    ends by loading the first vector of scales."""
    inputs, out = _Inputs(k), k.output
    yield _sums_of_two(k, inputs) if k.pixels > 1 else _sums_of_one(k, inputs)
    yield f"vmla.s32 {EVEN[0]}, {ODD[0]}, {MINUS_65536}", inputs.next_block(0, step)
    yield when(k.pixels > 1, f"vmla.s32 {EVEN[1]}, {ODD[1]}, {MINUS_65536}")
    yield inputs.next_block(1, step)
    if out.rescale.shifts_right:
        yield _shifted_right(k, inputs.next_block(2, step))
    else:
        yield inputs.next_block(2, step), f"subs {TABLE}, #16"
        for sums in (EVEN, ODD):
            yield out.scale_by_any_shift(TABLE, sums[: k.pixels], FACTORS, PRODUCTS[0])
        yield (out.narrow(EVEN[p], ODD[p], ZERO, FACTORS) for p in reversed(range(k.pixels)))
    yield (f"vstrb.16 {EVEN[pixel]}, [{OUTPUTS[pixel]}], #8" for pixel in range(k.pixels))


def _from_table(vector: str) -> Code:
    return f"vldrw.32 {vector}, [{TABLE}], #16"


def _multiply(products: str) -> Code:
    return f"vmlas.s16 {products}, {FACTORS}, {OFFSET}"


def _add_pairs(pixel: int, products: str) -> Code:
    return f"vadd.i32 {EVEN[pixel]}, {EVEN[pixel]}, {products}"


def _add_odd(pixel: int, products: str) -> Code:
    return f"vqdmlah.s32 {ODD[pixel]}, {products}, {UPPER_HALF}"


_LOAD_WEIGHTS = f"vldrb.s16 {FACTORS}, [{WEIGHTS}], #8"


def _sums_of_two(k: Line, inputs: _Inputs) -> Iterator[Code]:
    left, right = PRODUCTS
    yield inputs.load(left, 0, 0), _LOAD_WEIGHTS
    for tap in range(k.taps):
        more = tap + 1 < k.taps
        yield _multiply(left), inputs.load(right, tap, 1), _multiply(right)
        if tap == 0:
            yield _from_table(EVEN[0]), f"vadd.i32 {EVEN[1]}, {EVEN[0]}, {right}"
            yield _from_table(ODD[0]), f"vmov {ODD[1]}, {ODD[0]}"
            yield _add_odd(0, left), _add_pairs(0, left)
        else:
            yield _add_pairs(0, left), _add_odd(0, left)
        yield _LOAD_WEIGHTS if more else _from_table(FACTORS)
        yield _add_odd(1, right)
        yield when(more, inputs.load(left, tap + 1, 0)), when(tap, _add_pairs(1, right))


def _sums_of_one(k: Line, inputs: _Inputs) -> Iterator[Code]:
    """Each tap's products are added while the next tap's are loaded."""
    yield _from_table(EVEN[0]), _from_table(ODD[0])
    for tap in range(k.taps):
        products, earlier = PRODUCTS[tap % 2], PRODUCTS[1 - tap % 2]
        yield _LOAD_WEIGHTS, when(tap, _add_odd(0, earlier))
        yield inputs.load(products, tap, 0), when(tap, _add_pairs(0, earlier))
        yield _multiply(products)
    yield _from_table(FACTORS), _add_odd(0, products), _add_pairs(0, products)


def _shifted_right(k: Line, meanwhile: Code) -> Iterator[Code]:
    """Rescales the sums of a layer that shifts right. `meanwhile` is scalar code for a gap."""
    two, powers = k.pixels > 1, PRODUCTS[0]

    def scale(sums: str) -> Code:
        return f"vqrdmulh.s32 {sums}, {sums}, {FACTORS}"

    def shift(sums: str) -> Code:
        return k.output.lower_negatives(sums, ONE), k.output.shift_and_add(sums, powers, ZERO)

    yield scale(EVEN[0]), _from_table(powers), when(two, scale(EVEN[1])), _from_table(FACTORS)
    yield shift(EVEN[0]), meanwhile, when(two, shift(EVEN[1])), _from_table(powers)
    yield scale(ODD[0]), f"vqmovnb.s32 {EVEN[0]}, {EVEN[0]}", shift(ODD[0])
    yield when(two, f"vqmovnb.s32 {EVEN[1]}, {EVEN[1]}", scale(ODD[1]))
    yield f"vqmovnt.s32 {EVEN[0]}, {ODD[0]}", when(two, shift(ODD[1]))
    yield k.output.limit(EVEN[0], FACTORS)
    yield when(two, f"vqmovnt.s32 {EVEN[1]}, {ODD[1]}", k.output.limit(EVEN[1], FACTORS))
