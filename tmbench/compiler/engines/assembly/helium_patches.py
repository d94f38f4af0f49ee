"""The inner loops of `helium_patches`.

The first weaves four lines of input, so that each word holds one channel of one column. The second
gathers four such words, which are a channel's 4x4 patch, and gets each output whose window lies in
that patch from one dot product. It does four channels of a strip of patches at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, product

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.helium_order import in_good_order
from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_vectors import (
    lane_multiples,
    store_woven,
    then_advance,
)
from tmbench.compiler.engines.assembly.thumb2 import (
    ALIGN,
    Frame,
    advance,
    function,
    listed,
    point,
    set_to,
)
from tmbench.compiler.lowering import Assembly

SIDE = 4  # of a patch
BLOCK = 4  # channels

TOTALS = ("r0", "r2"), ("r4", "r6")  # VMLAV writes even registers only
OUTPUTS = "r1", "r3"  # of each line
FOUR, WEIGHTS, TABLE = "r5", "r7", "r12"
PATCHES = "r8", "r9", "r10", "r11"
ZERO, ONE, SPARE = "r0", "r2", "r4"  # while the sums become outputs
COLUMNS = "q6"  # from a patch's address to its four words, for the current channel
SUMS = "q7"  # the addresses of each channel's first sum
BIASES, MULTIPLIERS, POWERS = "q0", "q1", "q2"

# A channel has up to 12 sums. With one more word, the four of a gather lie in four banks of memory.
_SUMS_STEP = 52
STACK = Frame(sums=BLOCK * _SUMS_STEP // 4, woven=1, output=1, weights=1, table=1, strips=1)


@dataclass(frozen=True)
class Strip:
    """The outputs that are computed together: some neighbouring pixels of one or two lines."""

    lines: int  # 1 or 2
    pixels: int  # of each line
    per_patch: int  # the pixels of a line that one patch gives
    stride: int
    channels: int
    line_bytes: int  # of the output
    stored_lines: int  # the lines for which the weights have a pattern, which may be more

    @property
    def patches(self) -> int:
        return -(-self.pixels // self.per_patch)

    @property
    def patch_step(self) -> int:
        return 4 * self.channels * self.per_patch * self.stride

    @property
    def places(self) -> list[tuple[int, int]]:
        """Each output's line and pixel, in the order of their sums."""
        pattern = product(range(self.lines), range(self.per_patch), range(self.patches))
        found = ((line, patch * self.per_patch + shift) for line, shift, patch in pattern)
        return [(line, pixel) for line, pixel in found if pixel < self.pixels]


def weave(size: int) -> Assembly:
    """Takes the header's `Lines` and where to put them. Each has `size` bytes, at least 16."""
    lines, steps = ("r2", "r3", "r4", "r5"), ("r6", "r7", "r8", "r9")

    def sixteen() -> Iterator[Code]:
        for number, (line, step) in enumerate(zip(lines, steps, strict=True)):
            yield f"vldrb.8 q{number}, [{line}]", f"add {line}, {step}"
        yield store_woven("r1")

    def whole() -> Iterator[Code]:
        yield f"ldm r0, {listed((*lines, *steps))}", set_to("lr", size // 16), ALIGN
        yield "next:", sixteen(), "le lr, <-next"
        if overlap := -size % 16:  # a step is 16 for a real line, and 0 for padding
            for line, step in zip(lines, steps, strict=True):
                yield f"cmp {step}, #0", "it ne", f"subne {line}, #{overlap}"
            yield advance("r1", -4 * overlap), sixteen()

    return function(2, whole(), vectors=4)


def filter_strips(k: Strip, output: HeliumOutput) -> Assembly:
    """Takes a pointer to the header's `Job`."""
    return function(1, _strips(k, output), vectors=8)


def _strips(k: Strip, output: HeliumOutput) -> Iterator[Code]:
    yield "ldm r0, {r1-r5}", "push {r1-r5}", f"sub sp, #{STACK.offset('woven')}"
    yield "mov r0, sp", lane_multiples(SUMS, _SUMS_STEP, "r2"), f"vadd.i32 {SUMS}, {SUMS}, r0"
    yield f"movs {FOUR}, #4"
    yield "next_strip:", lane_multiples(COLUMNS, 4 * k.channels, "r2")
    yield f"ldrd {PATCHES[0]}, {OUTPUTS[0]}, {STACK('woven')}"
    yield f"ldrd {WEIGHTS}, {TABLE}, {STACK('weights')}"
    for patch in range(1, k.patches):
        yield point(PATCHES[patch], PATCHES[0], patch * k.patch_step)
    yield when(k.lines > 1, point(OUTPUTS[1], OUTPUTS[0], k.line_bytes))
    yield set_to("lr", -(-k.channels // BLOCK)), ALIGN, "next_block:"
    if overlap := -k.channels % BLOCK:  # the last block overlaps the one before
        yield "cmp lr, #1", "bne.w ->block", f"movs {SPARE}, #{4 * overlap}"
        yield f"vsub.i32 {COLUMNS}, {COLUMNS}, {SPARE}"
        yield (advance(pointer, -overlap) for pointer in OUTPUTS[: k.lines]), ALIGN, "block:"
    yield in_good_order((_sums(k), _outputs(k, output))), "le lr, <-next_block"
    yield advance(PATCHES[0], k.patches * k.patch_step)
    yield advance(OUTPUTS[0], (k.pixels - 1) * k.channels)
    yield f"ldr r0, {STACK('strips')}", f"strd {PATCHES[0]}, {OUTPUTS[0]}, {STACK('woven')}"
    yield "subs r0, #1", f"str r0, {STACK('strips')}", "bne <-next_strip"
    yield f"add sp, #{STACK.size}"


def _sums(k: Strip) -> Iterator[Code]:
    """A pattern of weights gives a patch's first pixel of one line. When it is loaded from some
    words earlier, its taps fall on later columns, and so it gives the next pixel."""
    factors, totals = cycle(f"q{n}" for n in range(k.patches, 6)), cycle(TOTALS)
    places = k.places
    for channel in range(BLOCK):
        yield (f"vldrw.32 q{n}, [{PATCHES[n]}, {COLUMNS}]" for n in range(k.patches))
        yield f"vadd.i32 {COLUMNS}, {COLUMNS}, {FOUR}"
        loaded = None
        for number, (line, pixel) in enumerate(places):
            patch, shift = divmod(pixel, k.per_patch)
            offset = 16 * (channel * k.stored_lines + line) - 4 * shift * k.stride
            if offset != loaded:
                loaded, weights = offset, next(factors)
                yield f"vldrw.32 {weights}, [{WEIGHTS}, #{offset}]"
            if number % 2 == 0:
                pair, address = next(totals), f"[sp, #{channel * _SUMS_STEP + 4 * number}]"
            yield f"vmlav.s8 {pair[number % 2]}, q{patch}, {weights}"
            if number % 2:
                yield f"strd {', '.join(pair)}, {address}"
            elif number == len(places) - 1:
                yield f"str {pair[0]}, {address}"
    yield advance(WEIGHTS, 16 * BLOCK * k.stored_lines)


def _outputs(k: Strip, output: HeliumOutput) -> Iterator[Code]:
    """Leaves each line's pointer at the next block."""
    yield (f"vldrw.32 {vector}, [{TABLE}], #16" for vector in (BIASES, MULTIPLIERS, POWERS))
    yield (
        f"mov {ZERO}, #{output.rescale.zero_point}",
        when(not output.rescale.rectified, f"mov {ONE}, #1"),
    )
    vectors = cycle(("q3", "q4") if output.bounds else ("q3", "q4", "q5"))
    for pixel, line in product(range(k.pixels), range(k.lines)):
        sums, pointer = next(vectors), OUTPUTS[line]
        yield f"vldrw.32 {sums}, [{SUMS}, #{4 * k.places.index((line, pixel))}]"
        yield f"vadd.i32 {sums}, {sums}, {BIASES}", f"vqrdmulh.s32 {sums}, {sums}, {MULTIPLIERS}"
        yield output.lower_negatives(sums, ONE), output.shift_and_add(sums, POWERS, ZERO)
        yield output.to_lower_halves(sums), output.limit(sums, "q5")
        step = k.channels if pixel + 1 < k.pixels else BLOCK - pixel * k.channels
        yield then_advance(f"vstrb.32 {sums}", pointer, step)
