"""The inner loops of `dsp_triples`: each block of four channels visits a strip's pixels in threes.

A step is four loads and four SMLALs, for 12 products. engines/dsp_triples.py explains the lanes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function
from tmbench.compiler.engines.assembly.thumb2_order import ordered
from tmbench.compiler.engines.assembly.thumb2_steps import Passes, Stream
from tmbench.compiler.lowering import Assembly

LANE = 21  # the bits of a lane
UP = 32 - LANE  # a lane that is taken out is shifted up by this, to the top of a register

INPUTS, PAIRS = ("r0", "r1"), ("r2", "r3")
STRIP, WEIGHTS = Stream("r4", 2, 2), Stream("r5", 2, 2)
# For each pair of channels: the low and the high word of its sum with each word of the inputs.
SUMS = ("r6", "r7", "r8", "r9"), ("r10", "r11", "r12", "lr")

STACK = Frame(strip=1, strip_end=1, blocks_end=1, steps_end=1)


@dataclass(frozen=True)
class Loops:
    output: DspOutput
    shift: int | None  # the shift of the layer's `ShortRescale`, if it has one
    pipeline: str
    steps: int
    passes: Passes
    output_step: int

    @property
    def constants(self) -> int:
        """The number of words before a block's weights. They are two or three for each channel's
        rescaling, the number of the block's first channel, and each pair's starting sum."""
        return (12 if self.shift is None else 8) + 1 + 4

    def constant(self, to: str, index: int) -> str:
        return f"ldr {to}, [{WEIGHTS.register}, #{4 * (index + 1 - self.constants)}]"


def multiply(loops: Loops) -> Assembly:
    """Takes the start and the end of the strip, and of the widened blocks."""
    return function(4, _blocks(loops))


def _blocks(k: Loops) -> Iterator[Code]:
    strip, weights = STRIP.register, WEIGHTS.register
    yield f"sub {weights}, r2, #4", "subs r0, #4", "subs r1, #4", "subs r3, #4"
    yield "push {r0, r1, r3, r4}"
    yield "next_block:"
    yield f"ldr {strip}, {STACK('strip')}", f"adds {weights}, #{4 * k.constants}"
    if k.passes.count:
        yield f"mov r0, {weights}", advance("r0", 8 * k.steps), f"str r0, {STACK('steps_end')}"
    yield ALIGN, "three_pixels:"
    yield _start_sums(k), _steps(k, k.passes.first)
    yield k.passes.loop(lambda steps: _steps(k, steps), weights, STACK("steps_end"), "r0")
    yield ordered(k.pipeline, advance(weights, -8 * k.steps), _outputs(k))
    yield f"cmp {strip}, r3", "bne <-three_pixels"
    yield f"ldr r0, {STACK('blocks_end')}", advance(weights, 8 * k.steps)
    yield f"cmp {weights}, r0", "bne <-next_block"
    yield f"add sp, #{STACK.size}"


def _start_sums(k: Loops) -> Iterator[Code]:
    if k.pipeline == "cortex-m7":
        for pair, sums in enumerate(SUMS):
            start = f"[{WEIGHTS.register}, #{8 * pair - 12}]"
            yield f"ldrd {sums[0]}, {sums[1]}, {start}", f"ldrd {sums[2]}, {sums[3]}, {start}"
    else:
        for pair, sums in enumerate(SUMS):
            yield (k.constant(to, k.constants - 4 + 2 * pair + i % 2) for i, to in enumerate(sums))


def _steps(k: Loops, steps: int) -> Iterator[Code]:
    def add(word: int, pair: int) -> str:
        low, high = SUMS[pair][2 * word : 2 * word + 2]
        return f"smlal {low}, {high}, {INPUTS[word]}, {PAIRS[pair]}"

    def inputs(word: int, step: int) -> Code:
        return when(step < steps, STRIP.load(INPUTS[word], word, step, steps))

    def weights(pair: int, step: int) -> Code:
        return when(step < steps, WEIGHTS.load(PAIRS[pair], pair, step, steps))

    for at in range(steps):
        if k.pipeline == "cortex-m4":  # loads are quickest one after another
            yield inputs(0, at), weights(0, at), inputs(1, at), weights(1, at)
            yield add(0, 0), add(1, 0), add(0, 1), add(1, 1)
        else:  # each register is loaded as soon as it is free
            yield when(at == 0, weights(0, 0), inputs(0, 0), inputs(1, 0))
            yield add(0, 0), weights(1, at), add(1, 0), weights(0, at + 1)
            yield add(0, 1), inputs(0, at + 1), add(1, 1), inputs(1, at + 1)


def _outputs(k: Loops) -> Iterator[Code]:
    """Leaves the strip's end in r3. A pair's six sums take its own registers and two more."""
    first, second = _by_channel(SUMS[0], INPUTS), _by_channel(SUMS[1], SUMS[0][:2])
    yield _separate(SUMS[0], INPUTS)
    for lane, totals in enumerate(first):
        yield _load_scale(k, lane, PAIRS), _scale(k, lane, totals, PAIRS)
    yield f"ldr r2, [{STRIP.register}, #4]!", k.constant("r3", k.constants - 5), "add.w r2, r2, r3"
    yield _saturate(k, first), _store(k, 0, first)
    yield _separate(SUMS[1], SUMS[0][:2])
    spares = INPUTS, SUMS[0][2:]
    yield (_load_scale(k, 2 + lane, spare) for lane, spare in enumerate(spares))
    yield f"ldr.w r3, {STACK('strip_end')}"
    yield (_scale(k, 2 + lane, second[lane], spare) for lane, spare in enumerate(spares))
    yield _saturate(k, second), _store(k, 1, second)


def _by_channel(sums: Sequence[str], middles: Sequence[str]) -> list[tuple[str, str, str]]:
    """Returns the registers in which `_separate` leaves each channel's sum for each pixel."""
    return [(sums[0], sums[2], middles[1]), (middles[0], sums[1], sums[3])]


def _separate(sums: Sequence[str], middles: Sequence[str]) -> Iterator[Code]:
    """The lanes start at bits 1, 22 and 43. A middle lane holds two sums added together. One of
    them is also an outer lane for the other input word, so subtracting it leaves the other."""
    for middle, low, high in zip(middles, sums[::2], sums[1::2], strict=True):
        yield f"lsr {middle}, {low}, #{LANE + 1}", f"add {middle}, {middle}, {high}, lsl #{UP - 1}"
        yield f"lsl {low}, {low}, #{UP - 1}", f"bfc {high}, #0, #{UP}"
    yield f"rsb {middles[0]}, {sums[2]}, {middles[0]}, lsl #{UP}"
    yield f"rsb {middles[1]}, {sums[1]}, {middles[1]}, lsl #{UP}"


def _load_scale(k: Loops, channel: int, spare: Sequence[str]) -> Code:
    at = (3 if k.shift is None else 2) * channel
    return k.constant(spare[0], at), k.constant(spare[1], at + 1)


def _scale(k: Loops, channel: int, totals: Sequence[str], spare: Sequence[str]) -> Iterator[Code]:
    """The `spare` registers have the multiplier, and the addend or else the bias."""
    multiplier, other = spare
    if k.shift is None:
        yield (f"add {total}, {other}, {total}, lsr #{UP}" for total in totals)
        yield k.constant(other, 3 * channel + 2)
        yield (k.output.scale(total, multiplier, other) for total in totals)
        yield (k.output.round(total, other) for total in totals)
    else:
        yield (f"smmla {total}, {total}, {multiplier}, {other}" for total in totals)


def _saturate(k: Loops, channels: Sequence[Sequence[str]]) -> Code:
    return (k.output.saturate(total, k.shift or 0) for totals in channels for total in totals)


def _store(k: Loops, pair: int, channels: Sequence[Sequence[str]]) -> Iterator[Code]:
    for lane, totals in enumerate(channels):
        for pixel, total in enumerate(totals):
            yield k.output.store(total, "r2", pixel * k.output_step + 2 * pair + lane)
