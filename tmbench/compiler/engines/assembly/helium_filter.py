"""The inner loops of `helium_filter`, for a stretch of outputs along a line.

The input is first woven into columns, in which each word holds four neighbouring pixels of
one channel. A gather of four such words gives 16 pixels of a channel. The first loop multiplies
them by the channel's weights, which it holds in registers moved by 0 to 3 pixels, and so gets four
sums from each gather. The second loop gathers the sums of four channels, and makes their outputs.

A filter too long for that is cut into parts, and each later part adds to the stored sums.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly import code
from tmbench.compiler.engines.assembly.code import Code, flattened, when
from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_vectors import (
    lane_multiples,
    store_woven,
    then_advance,
)
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, advance, function, listed, set_to
from tmbench.compiler.lowering import Assembly

BLOCK = 4  # channels
PART_TAPS = 12  # whole words that still fit a vector when they are moved by 3 pixels
# A column is 16 channels. With one more word, the four of a gather lie in four banks of memory.
COLUMN_BYTES = 68

TOTALS = ("r0", "r2"), ("r4", "r6"), ("r8", "r10")  # VMLAV writes even registers only
OUTPUT, WOVEN, WEIGHTS, SUMS, TABLE, BLOCKS_LEFT = "r1", "r3", "r5", "r7", "r9", "r11"
FACTORS, PIXELS = ("q0", "q1", "q2", "q3"), ("q4", "q5")
COLUMNS = "q6"  # the distances from WOVEN to a gather's four words

# The second loop.
ZERO, ONE = "r0", "r2"
BIASES, MULTIPLIERS, POWERS = "q0", "q1", "q2"
VALUES = "q3", "q4", "q5"  # three pixels are under way together
SUM_ADDRESSES = "q7"  # of each channel's sum for the pixel before the next


@dataclass(frozen=True)
class Stretch:
    output: HeliumOutput
    pixels: int
    stride: int  # 1 or 2
    parts: int
    channels: int

    @property
    def per_gather(self) -> int:
        """The outputs whose windows start in one column."""
        return 4 // self.stride

    @property
    def pairs(self) -> int:
        """Sums are made and stored in pairs, so the last of them may be spare."""
        return -(-self.pixels // 2)

    @property
    def gathers(self) -> int:
        return -(-self.pixels // self.per_gather)

    @property
    def columns(self) -> int:
        """How many are read. Some pixels of the last ones meet only weights of 0."""
        return self.gathers + self.parts * PART_TAPS // 4

    @property
    def sums_bytes(self) -> int:
        """For one channel. As in a column, one more word spreads a gather over the banks."""
        return -(-self.pixels // 4) * 16 + 4


def inner_columns(channels: int) -> Assembly:
    """Takes the first of some pixels that follow one another, where to weave them, and the
    address of the number of columns."""
    pixels = ((_load_pixel(n, "r0", channels), advance("r0", channels)) for n in range(4))
    column = pixels, store_woven("r1"), advance("r1", COLUMN_BYTES - 64)
    loop = "ldr lr, [r2]", ALIGN, "next_column:", column, "le lr, <-next_column"
    return _weaving(3, channels, "mov r12, lr", loop, "mov lr, r12")


def any_column(channels: int) -> Assembly:
    """Takes the addresses of four pixels, and where to weave them."""
    pointers = "r0", "r2", "r3", "r12"
    pixels = (_load_pixel(n, pointer, channels) for n, pointer in enumerate(pointers))
    return _weaving(2, channels, f"ldm r0, {listed(pointers)}", pixels, store_woven("r1"))


def _weaving(argument_count: int, channels: int, *body: Code) -> Assembly:
    """These functions are short, so they keep to the registers that need no saving."""
    low = "r0", "r1", "r2", "r3"
    clobbers = *low[argument_count:], "r12", *FACTORS, "cc"
    lanes = when(channels < 16, f"movs r3, #{channels}", "vctp.8 r3")
    return code.function(low[:argument_count], clobbers, (lanes, body))


def _load_pixel(number: int, pointer: str, channels: int) -> Code:
    """With fewer than 16 channels, a whole vector would reach past the input's end."""
    if channels < 16:
        return "vpst", f"vldrbt.8 q{number}, [{pointer}]"
    return f"vldrb.8 q{number}, [{pointer}]"


def filter_blocks(k: Stretch) -> Assembly:
    """Takes a pointer to the header's `Job`."""
    return function(1, _blocks(k), vectors=8)


def _blocks(k: Stretch) -> Iterator[Code]:
    columns = flattened(lane_multiples(COLUMNS, COLUMN_BYTES, "r0"))
    yield f"ldm r0, {{{OUTPUT}, {WOVEN}, {WEIGHTS}, {SUMS}, {TABLE}, {BLOCKS_LEFT}}}"
    yield columns, lane_multiples(SUM_ADDRESSES, k.sums_bytes, "r0")
    yield f"sub r0, {SUMS}, #4", f"vadd.i32 {SUM_ADDRESSES}, {SUM_ADDRESSES}, r0"
    yield "next_block:"
    part_bytes = PART_TAPS // 4 * COLUMN_BYTES
    for part in range(k.parts):
        yield set_to("lr", BLOCK), ALIGN, "next_channel:"
        yield _sums(k, adds=part > 0), "le lr, <-next_channel"
        yield advance(SUMS, -BLOCK * k.sums_bytes)
        yield advance(WOVEN, part_bytes - 4 * BLOCK if part + 1 < k.parts else -part * part_bytes)
    yield _outputs(k), advance(OUTPUT, BLOCK - k.pixels * k.channels)
    yield set_to("r0", 4 * k.pixels), f"vsub.i32 {SUM_ADDRESSES}, {SUM_ADDRESSES}, r0"
    yield when(k.output.bounds, columns)  # the clamps have used that register
    yield f"subs {BLOCKS_LEFT}, #1", "bne <-next_block"


def _sums(k: Stretch, adds: bool) -> Iterator[Code]:
    """One part of one channel. Each dot product leaves a gap for one other instruction."""

    def move(operation: str, pair: int) -> Code:
        totals = ", ".join(TOTALS[pair % 3])
        return when(0 <= pair < k.pairs, f"{operation} {totals}, [{SUMS}, #{8 * pair}]")

    def gather(number: int) -> Code:
        return when(number < k.gathers, f"vldrw.32 {PIXELS[number % 2]}, [{WOVEN}, {COLUMNS}]")

    def next_column(number: int) -> Code:
        return when(number < k.gathers, advance(WOVEN, COLUMN_BYTES))

    # On to the next channel. This goes into the gaps that the last gather's products leave.
    closing = iter([advance(WEIGHTS, 16), advance(WOVEN, 4 - (k.gathers - 1) * COLUMN_BYTES)])
    yield gather(0), next_column(1), when(adds, move("ldrd", 0), move("ldrd", 1))
    for pixel in range(2 * k.pairs):
        (number, shift), (pair, half) = divmod(pixel, k.per_gather), divmod(pixel, 2)
        yield when(number == 0, f"vldrb.8 {FACTORS[shift]}, [{WEIGHTS}, #{-shift * k.stride}]")
        operands = f"{TOTALS[pair % 3][half]}, {PIXELS[number % 2]}, {FACTORS[shift]}"
        yield f"{'vmlava' if adds else 'vmlav'}.s8 {operands}"
        yield when(shift == 0, gather(number + 1))
        yield when(shift == k.per_gather // 2, next_column(number + 2))
        if 0 < number == k.gathers - 1 and not half:
            yield next(closing, ())
        yield when(half, move("strd", pair - 1), when(adds, move("ldrd", pair + 2)))
    yield closing, move("strd", k.pairs - 1), advance(SUMS, k.sums_bytes)


def _outputs(k: Stretch) -> Iterator[Code]:
    """The loop holds three turns, after which each pixel is in the same register again."""
    constants = (f"vldrw.32 {vector}, [{TABLE}], #16" for vector in (BIASES, MULTIPLIERS, POWERS))
    yield next(constants), f"mov {ZERO}, #{k.output.rescale.zero_point}"
    yield next(constants), when(not k.output.rescale.rectified, f"mov {ONE}, #1"), next(constants)
    yield _turn(k, -2), _turn(k, -1)
    rounds = (k.pixels - 2) // 3 if k.pixels >= 8 else 0
    if rounds:
        yield set_to("lr", rounds), ALIGN, "next_pixels:"
        yield (_turn(k, pixel) for pixel in range(3)), "le lr, <-next_pixels"
    yield (_turn(k, pixel) for pixel in range(3 * rounds, k.pixels))


def _turn(k: Stretch, pixel: int) -> Iterator[Code]:
    """Finishes a pixel, rescales the next and loads a third. Neighbours use different units."""
    last, middle, first = (VALUES[(pixel + ahead) % 3] for ahead in range(3))
    finishes, scales, loads = (0 <= pixel + ahead < k.pixels for ahead in range(3))
    yield when(scales, f"vqrdmulh.s32 {middle}, {middle}, {MULTIPLIERS}")
    yield when(finishes, k.output.limit(last, COLUMNS))
    yield when(scales, k.output.lower_negatives(middle, ONE))
    yield when(loads, f"vldrw.32 {first}, [{SUM_ADDRESSES}, #4]!")
    yield when(scales, k.output.shift_and_add(middle, POWERS, ZERO))
    yield when(finishes, then_advance(f"vstrb.32 {last}", OUTPUT, k.channels))
    yield when(loads, f"vadd.i32 {first}, {first}, {BIASES}")
