"""The inner loops of `dsp_filter`, which take one channel at a time along a line.

Neighbouring inputs are joined into pairs, each of which serves several outputs. A filter of three
or five taps keeps its weights in registers for the whole line. Any other keeps the sums of a block
of outputs there, and loads the weights again for each block.

A word of weights holds two pairs of taps: the first in its even bytes and the second in its odd.
The table holds each channel's bias, multiplier and shift, or what `Line` says in their place.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from tmbench.compiler.engines.assembly.code import Code, flattened, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.registers import allocated
from tmbench.compiler.engines.assembly.thumb2 import (
    ALIGN,
    FARTHEST,
    Frame,
    advance,
    function,
    listed,
)
from tmbench.compiler.lowering import Assembly

INPUT, WEIGHTS = "r0", "r1"
STACK = Frame(
    scale=2, output=1, line_end=1, bias=1, input=1, weights=1, table=1, first_output=1, input_end=1
)


@dataclass(frozen=True)
class Line:
    """Distances are in bytes."""

    output: DspOutput
    shared_shift: int | None  # if the table holds the constants of a `ShortRescale`
    channels: int  # the number of input channels
    pixels: int
    input_step: int  # from one output's window to the next
    output_step: int
    channel_step: int  # in the output, from one input channel's result to the next

    def scale(self, total: str, multiplier: str, shift: str) -> Code:
        if self.shared_shift is None:
            return self.output.scale(total, multiplier, shift)
        return f"smmla {total}, {total}, {multiplier}, {shift}"

    def round(self, total: str, shift: str) -> Code:
        return when(self.shared_shift is None, self.output.round(total, shift))

    def saturate(self, total: str) -> Code:
        return self.output.saturate(total, self.shared_shift or 0)


@dataclass(frozen=True)
class Taps:
    """Splits a window into `passes` runs of `run` taps each, and a last run of `rest` taps."""

    run: int
    passes: int
    rest: int
    tap_step: int
    pass_step: int

    @property
    def weight_bytes(self) -> int:
        return self.passes * (self.run + -self.run % 4) + self.rest + -self.rest % 4


class _Pointer:
    """A register, and how far the code so far has moved it to keep its addresses in reach."""

    def __init__(self, register: str):
        self._register, self._moved = register, 0

    def access(self, operation: str, value: str, offset: int) -> Iterator[Code]:
        if not -256 < offset - self._moved <= FARTHEST:
            yield advance(self._register, offset - self._moved)
            self._moved = offset
        yield f"{operation} {value}, [{self._register}, #{offset - self._moved}]"

    def move_on(self, distance: int) -> Iterator[Code]:
        """Moves the register, so that offsets then count from `distance`."""
        yield advance(self._register, distance - self._moved)
        self._moved = 0


def _each_channel(k: Line, weight_bytes: int, line: Code) -> Assembly:
    """`line` starts with the input, the weights, the table and the output in r0 to r3."""
    channels = (
        ("mov r4, r0", advance("r4", k.channels), "push {r0-r4}"),
        f"sub sp, #{STACK.offset('input')}",
        "next_channel:",
        line,
        (f"add r12, sp, #{STACK.offset('input')}", "ldm r12, {r0-r4}"),
        ("adds r0, #1", advance("r1", weight_bytes), "adds r2, #12", advance("r3", k.channel_step)),
        ("stm r12, {r0-r3}", "cmp r0, r4", "bne <-next_channel"),
        f"add sp, #{STACK.size}",
    )
    return function(4, channels)


def _together(*pieces: Code) -> Code:
    """Takes a line from each in turn, so that none waits for the line before it."""
    return [line for lines in zip_longest(*map(flattened, pieces)) for line in lines if line]


# A short filter has three or five taps, and a stride of 1.

OUTPUT, EVEN, ODD, BIAS, MULTIPLIER, SHIFT = "r3", "r1", "r2", "r4", "r5", "r6"
TAPS = "r7", "r8", "r9", "r10"  # each holds a tap and the one after it
PAIRS = "r11", "r12", "lr"  # they take turns to hold a pair of inputs
ZERO, END = "r9", "r10"  # three taps leave room for the output's zero point and the loop's end
_STEPS_IN_LOOP = 6  # each makes two outputs; a multiple of both numbers of pairs


def shifts_by_product(line: Line, taps: int) -> bool:
    """Whether the short filter's table holds 2^(32 - shift) in place of the shift."""
    scales = line.output.rescale.scales
    assert scales is not None
    return taps == 3 and line.shared_shift is None and bool(scales[:, 1].max() < -1)


def short_filter(line: Line, taps: int) -> Assembly:
    return _each_channel(line, 2 * (taps - 1), _ShortFilter(line, taps).line())


class _ShortFilter:
    """A step makes two outputs from the pairs of inputs, and loads the next pair."""

    def __init__(self, line: Line, taps: int):
        self._k, self._taps = line, taps
        self._by_product = shifts_by_product(line, taps)
        self._input, self._output = _Pointer(INPUT), _Pointer(OUTPUT)
        self._count = (taps + 1) // 2  # how many pairs of inputs an output reads
        self._end = END if taps == 3 else EVEN
        self._first = 0  # the step that the pointers count from

    def line(self) -> Iterator[Code]:
        k, words = self._k, TAPS[1 : self._taps - 1 : 2]
        # The last whole step stays out of the loop, because it may have no next pair to load.
        looped = max(k.pixels // 2 - 1, 0)
        passes = -(-looped // _STEPS_IN_LOOP)
        skipped = passes * _STEPS_IN_LOOP - looped  # the first pass is entered part way
        yield f"ldm r2, {listed((BIAS, MULTIPLIER, SHIFT))}"
        yield (f"ldr {word}, [{WEIGHTS}, #{4 * at}]" for at, word in enumerate(words))
        for first, word in zip(TAPS[::2], words, strict=False):
            yield f"sxtb16 {first}, {word}", f"sxtb16 {word}, {word}, ror #8"
        yield when(self._by_product, f"mov {ZERO}, #{k.output.rescale.zero_point}")
        if passes > 1:
            yield f"mov {self._end}, {OUTPUT}", advance(self._end, 2 * looped * k.output_step)
            yield when(self._end == EVEN, f"str {EVEN}, {STACK('line_end')}")
        yield (self._load_pair(pair) for pair in range(self._count))
        yield self._loop(skipped) if passes > 1 else map(self._step, range(looped))
        self._first = looped if passes > 1 else 0
        yield map(self._step, range(looped, -(-k.pixels // 2)))

    def _loop(self, skipped: int) -> Iterator[Code]:
        k, self._first = self._k, -skipped
        yield self._input.move_on(-2 * skipped * k.input_step)
        yield self._output.move_on(-2 * skipped * k.output_step)
        yield when(skipped, "b ->first_step"), ALIGN, "steps:"
        for step in range(-skipped, _STEPS_IN_LOOP - skipped):
            yield when(skipped and step == 0, "first_step:"), self._step(step)
        yield self._input.move_on(2 * _STEPS_IN_LOOP * k.input_step)
        yield self._output.move_on(2 * _STEPS_IN_LOOP * k.output_step)
        yield when(self._end == EVEN, f"ldr {EVEN}, {STACK('line_end')}")
        yield f"cmp {OUTPUT}, {self._end}", "bne <-steps"

    def _load_pair(self, pair: int, meanwhile: Code = ()) -> Iterator[Code]:
        """Near the end of the line, it loads only the inputs that exist."""
        k, to = self._k, PAIRS[pair % self._count]
        inputs = k.pixels + self._taps - 1 - 2 * pair
        offset = 2 * (pair - self._first) * k.input_step
        yield when(inputs > 0, self._input.access("ldrsb", to, offset))
        yield when(inputs > 1, self._input.access("ldrsb", EVEN, offset + k.input_step))
        yield meanwhile
        yield when(inputs > 1, f"pkhbt {to}, {to}, {EVEN}, lsl #16")

    def _step(self, step: int) -> Iterator[Code]:
        k, last = self._k, self._count - 1
        pairs = [PAIRS[(step + pair) % self._count] for pair in range(self._count)]
        even = [
            *(
                f"smlad {EVEN}, {pairs[n]}, {TAPS[2 * n]}, {EVEN if n else BIAS}"
                for n in range(last)
            ),
            f"smlabt {EVEN}, {pairs[last]}, {TAPS[2 * last - 1]}, {EVEN}",
        ]
        odd = [
            f"smlatb {ODD}, {pairs[0]}, {TAPS[0]}, {BIAS}",
            *(f"smlad {ODD}, {pairs[n + 1]}, {TAPS[2 * n + 1]}, {ODD}" for n in range(last)),
        ]
        both, offset = 2 * step + 1 < k.pixels, 2 * (step - self._first) * k.output_step
        yield _together((even, self._scale(EVEN)), when(both, odd, self._scale(ODD)))
        if self._by_product:
            shifts = [f"smmlar {total}, {total}, {SHIFT}, {ZERO}" for total in (EVEN, ODD)]
            yield shifts[: 1 + both]
        else:
            yield k.round(EVEN, SHIFT), when(both, k.round(ODD, SHIFT))
        yield k.saturate(EVEN), self._output.access("strb.w", EVEN, offset)
        if both:
            store = self._output.access("strb.w", ODD, offset + k.output_step)
            yield k.saturate(ODD), self._load_pair(step + self._count, store)

    def _scale(self, total: str) -> Iterator[Code]:
        yield self._k.scale(total, MULTIPLIER, SHIFT)
        if self._by_product and not self._k.output.rescale.rectified:
            yield f"add {total}, {total}, {total}, asr #31"  # halves round away from zero


def fits_short_filter(line: Line) -> bool:
    """The loop is entered part way, so its pointers cannot move inside it."""
    return (2 * _STEPS_IN_LOOP + 5) * max(line.input_step, line.output_step) <= FARTHEST


# A block filter has any shape, and makes a block of outputs at a time.

_FREE = (*(f"r{n}" for n in range(2, 13)), "lr")


def block_filter(line: Line, taps: Taps, block: int) -> Assembly:
    """If the blocks do not fill the line, the last one overlaps the one before."""
    return _each_channel(line, taps.weight_bytes, _blocks(line, taps, block))


def _blocks(k: Line, taps: Taps, block: int) -> Iterator[Code]:
    yield "ldm r2, {r4-r6}", f"str r4, {STACK('bias')}"
    yield "mov r7, r3", "mov r8, r3", advance("r8", k.pixels // block * block * k.output_step)
    yield "stm sp, {r5-r8}"
    yield ALIGN, "next_block:"
    yield allocated(_block(k, taps, block), _FREE)
    yield when(k.pixels >= 2 * block, "blo <-next_block")
    if overlap := -k.pixels % block:
        yield "bne ->line_done", advance(INPUT, -overlap * k.input_step)
        yield f"ldr r3, {STACK('output')}", advance("r3", -overlap * k.output_step)
        yield f"str r3, {STACK('output')}", "b <-next_block", "line_done:"


def _block(k: Line, taps: Taps, block: int) -> Iterator[Code]:
    """It ends by comparing the next output with the end of the whole blocks."""
    sums, inputs = [f"%sum{n}" for n in range(block)], _Pointer(INPUT)
    passed = 0
    if taps.passes > 1:
        words = taps.run + -taps.run % 4
        yield (f"ldr {total}, {STACK('bias')}" for total in sums)
        yield ALIGN, "next_run:"
        yield _run(k, taps.run, taps.tap_step, sums, inputs, started=True)
        yield inputs.move_on(taps.pass_step), f"add {WEIGHTS}, {WEIGHTS}, #{words}"
        yield f"ldr %first, {STACK('weights')}", f"sub %done, {WEIGHTS}, %first"
        yield f"cmp %done, #{taps.passes * words}", "bne <-next_run"
        yield _run(k, taps.rest, taps.tap_step, sums, inputs, started=True)
        passed = taps.passes * taps.pass_step
    else:
        yield _run(k, taps.run, taps.tap_step, sums, inputs, started=False)
    yield f"ldr %multiplier, {STACK('scale')}", f"ldr %shift, {STACK('scale', 1)}"
    yield f"ldr %output, {STACK('output')}", f"ldr %end, {STACK('line_end')}"
    yield when(passed, f"ldr {WEIGHTS}, {STACK('weights')}")
    yield inputs.move_on(block * k.input_step - passed)
    yield (k.scale(total, "%multiplier", "%shift") for total in sums)
    outputs = _Pointer("%output")
    for at, total in enumerate(sums):
        yield k.round(total, "%shift"), k.saturate(total)
        yield outputs.access("strb.w", total, at * k.output_step)
    yield outputs.move_on(block * k.output_step), f"str %output, {STACK('output')}"
    yield "cmp %output, %end"


def _run(
    k: Line, taps: int, tap_step: int, sums: Sequence[str], inputs: _Pointer, started: bool
) -> Iterator[Code]:
    """Takes the pairs of inputs in the order in which each can build on the one before."""
    users: dict[int, list[tuple[str, int]]] = {}
    slides = k.input_step % tap_step == 0
    for tap in range(0, taps, 2):
        for at, total in enumerate(sums):
            users.setdefault(at * k.input_step + tap * tap_step, []).append((total, tap))
    places = sorted(users) if slides else list(users)
    loaded: set[int] = set()
    widened: set[int] = set()
    name = f"%run{taps}_"
    # Loads that follow one another are quickest, so two inputs' worth come together.
    batch = 2 if k.input_step == tap_step or (not slides and len(sums) > 4) else 1
    for first in range(0, len(places), batch):
        some = places[first : first + batch]
        joined = [at for at in some if any(tap + 1 < taps for _, tap in users[at])]
        needed = sorted({*some, *(at + tap_step for at in joined)} - loaded)
        new = sorted({tap for at in some for _, tap in users[at]} - widened)
        loaded.update(needed)
        widened.update(new)
        yield when(first == 0 and not started, f"ldr %bias, {STACK('bias')}")
        yield (f"ldr {name}w{tap}, [{WEIGHTS}, #{tap // 4 * 4}]" for tap in new)
        yield (inputs.access("ldrsb", f"{name}x{at}", at) for at in needed)
        yield (f"sxtb16 {name}w{t}, {name}w{t}{', ror #8' if t % 4 else ''}" for t in new)
        # The lower half stays as it is, so a pair also serves where one input is wanted.
        for at in joined:
            yield f"pkhbt {name}x{at}, {name}x{at}, {name}x{at + tap_step}, lsl #16"
        for at in some:
            for total, tap in users[at]:
                before = total if started or tap else "%bias"
                operation = "smlad" if tap + 1 < taps else "smlabb"
                yield f"{operation} {total}, {name}x{at}, {name}w{tap}, {before}"
