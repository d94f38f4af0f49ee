"""The inner loops of `dsp_3x3`, which take 13 or 15 instructions for an output.

A channel's weights stay in registers while it moves along a band of lines. Each column of three
inputs is loaded once, and goes into the sums of the three outputs that it belongs to.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, FARTHEST, Frame, advance, function
from tmbench.compiler.engines.common.window import Window
from tmbench.compiler.lowering import Assembly

UPPER, LOWEST = "r0", "r2"  # a column's upper two inputs as halves of a word, and its third
RESULT = "r1"  # the sum that a column completes
OUTPUT, INPUT = "r3", "r4"
STARTED, CONTINUED = "r5", "r6"  # the sums that have had one column, and two
BIAS = "r7"
UPPER_WEIGHTS = "r8", "r9", "r10"  # the upper two weights of each column of the window
LOWEST_WEIGHTS = "r11"  # the third weights of the first two columns
SHIFT = "r12"  # the shift, or a short rescaling's addend. Its upper half is also the last weight.
MULTIPLIER = "lr"

STACK = Frame(table=1, channel_output=1, channel_input=1, loop_end=1, channels_end=1, output_end=1)


@dataclass(frozen=True)
class Band:
    output: DspOutput
    shift: int | None  # the shift of the layer's `ShortRescale`, if it has one
    chained: bool  # whether loads are quickest one after another
    window: Window
    inputs: int  # the number of input channels
    outputs: int  # the number of output channels
    padding: int
    taps_y: range  # the taps in y that lie in the input; the others are padding
    many_lines: bool

    @property
    def columns(self) -> int:
        return self.window.x.reach

    def is_input(self, column: int) -> bool:
        x = self.window.x
        return x.pad <= column < min(x.size + x.pad, self.columns)

    def is_tap(self, column: int, tap: int) -> bool:
        """Whether the column is that tap of some output."""
        x = self.window.x
        return column - tap in range(0, x.outputs * x.stride, x.stride)


@dataclass
class _Moved:
    """The bytes that the code so far has moved each pointer past the start of its line."""

    input: int = 0
    output: int = 0


def filter_lines(band: Band) -> Assembly:
    """Takes the input, the table, the output and the output's end."""
    return function(4, _channels(band))


def _channels(k: Band) -> Iterator[Code]:
    first, second, third = UPPER_WEIGHTS
    yield f"mov {INPUT}, r0", advance("r0", k.inputs)
    yield "push {r0, r3}", f"sub sp, #{STACK.offset('channels_end')}"
    yield f"mov {OUTPUT}, r2"
    yield ALIGN, "next_channel:"
    yield f"ldm r1!, {{{BIAS}, {second}, {LOWEST_WEIGHTS}, {SHIFT}, {MULTIPLIER}}}"
    yield f"stm sp, {{r1, {OUTPUT}, {INPUT}}}"
    yield f"sxtb16 {first}, {second}", f"sxtb16 {second}, {second}, ror #8"
    yield f"sxtb16 {third}, {LOWEST_WEIGHTS}", f"sxtb16 {LOWEST_WEIGHTS}, {LOWEST_WEIGHTS}, ror #8"
    yield _lines(k)
    yield f"ldr r1, {STACK('table')}", f"ldr {OUTPUT}, {STACK('channel_output')}"
    yield f"ldr {INPUT}, {STACK('channel_input')}", f"ldr r0, {STACK('channels_end')}"
    yield f"adds {OUTPUT}, #{k.outputs // k.inputs}", f"adds {INPUT}, #1"
    yield f"cmp {INPUT}, r0", "bne <-next_channel"
    yield f"add sp, #{STACK.size}"


def _lines(k: Band) -> Iterator[Code]:
    """The columns from the third until near the end all need the same code, so a loop does them."""
    x, moved = k.window.x, _Moved()
    alike = min(k.columns - 2, x.size + x.pad - 1) - 2
    unroll = _unroll(k, alike)
    passes = alike // unroll if alike >= 2 * unroll else 0
    input_step, output_step = unroll * k.inputs, unroll // x.stride * k.outputs
    yield "next_line:"
    if passes:
        yield f"mov {RESULT}, {INPUT}", advance(RESULT, passes * input_step)
        yield f"str {RESULT}, {STACK('loop_end')}"
        yield _column(k, 0, moved), _column(k, 1, moved)
        yield ALIGN, "columns:"
        yield (_column(k, 2 + column, moved) for column in range(unroll))
        yield f"ldr {RESULT}, {STACK('loop_end')}"
        yield advance(INPUT, input_step), advance(OUTPUT, output_step - moved.output)
        yield f"cmp {INPUT}, {RESULT}", "bne.w <-columns"
        moved = _Moved(passes * input_step, passes * output_step)
    done = 2 + passes * unroll if passes else 0
    yield (_column(k, column, moved) for column in range(done, k.columns))
    if k.many_lines:
        yield advance(INPUT, k.window.y.stride * x.size * k.inputs - moved.input)
        yield advance(OUTPUT, x.outputs * k.outputs - moved.output)
        yield f"ldr r0, {STACK('output_end')}", f"cmp {OUTPUT}, r0", "blo.w <-next_line"


def _unroll(k: Band, alike: int) -> int:
    """Returns the most columns in a pass with which the code, left-over columns included, fits a
    cache of 1 KB. The loop for the first or the last line seldom runs, and is kept shorter."""
    stride = k.window.x.stride
    most = (12 if stride == 1 else 16) if len(k.taps_y) == 3 else 6
    if alike <= most:
        return max(alike, 1)
    return max(n for n in range(stride, alike // 2 + 1, stride) if n + alike % n <= most)


def _column(k: Band, column: int, moved: _Moved) -> Iterator[Code]:
    lowest = LOWEST
    if not k.is_input(column):
        yield f"mov {UPPER}, #{(k.padding & 0xFFFF) * 0x10001:#x}"
        if k.chained:
            lowest = UPPER
        else:
            yield f"mov {LOWEST}, #{k.padding}"
    elif k.chained or column == 0:
        taps = [_tap(k, to, column, y, moved) for y, to in enumerate((UPPER, RESULT, LOWEST))]
        yield (before for before, _ in taps), (load for _, load in taps)
        yield f"pkhbt {UPPER}, {UPPER}, {RESULT}, lsl #16"
    yield _multiply(k, column, lowest, moved)


def _tap(k: Band, to: str, column: int, y: int, moved: _Moved) -> tuple[Code, Code]:
    """Returns the code that prepares the load of an input, and the load itself."""
    x = k.window.x
    if y not in k.taps_y:
        return f"mov {to}, #{k.padding}", ()
    offset = ((y - k.taps_y.start) * x.size + column - x.pad) * k.inputs - moved.input
    if offset <= FARTHEST:
        return (), f"ldrsb {to}, [{INPUT}, #{offset}]"
    return f"add {to}, {INPUT}, #{offset & 0xFF000}", f"ldrsb {to}, [{to}, #{offset & 0xFFF}]"


def _multiply(k: Band, column: int, lowest: str, moved: _Moved) -> Iterator[Code]:
    """Unless loads are chained, each column loads the next between its multiplications."""
    starts, continues, ends = (k.is_tap(column, tap) for tap in range(3))
    loads = k.is_input(column + 1) and not k.chained
    start_lowest = when(starts, f"smlabb {STARTED}, {lowest}, {LOWEST_WEIGHTS}, {STARTED}")

    def load_next(to: str, y: int) -> Code:
        return when(loads, _tap(k, to, column + 1, y, moved))

    yield when(ends, f"smlad {RESULT}, {UPPER}, {UPPER_WEIGHTS[2]}, {CONTINUED}")
    yield when(continues, f"smlad {CONTINUED}, {UPPER}, {UPPER_WEIGHTS[1]}, {STARTED}")
    yield when(ends, f"smlabt {RESULT}, {lowest}, {SHIFT}, {RESULT}")
    yield when(starts, f"smlad {STARTED}, {UPPER}, {UPPER_WEIGHTS[0]}, {BIAS}")
    yield load_next(UPPER, 1)  # first, since a value that is shifted is needed a cycle sooner
    if k.shift is None:
        yield when(ends, k.output.scale(RESULT, MULTIPLIER, SHIFT))
    else:
        yield when(ends, f"smmla {RESULT}, {RESULT}, {MULTIPLIER}, {SHIFT}")
    yield when(continues, f"smlabt {CONTINUED}, {lowest}, {LOWEST_WEIGHTS}, {CONTINUED}")
    yield when(not k.chained, start_lowest)
    yield load_next(LOWEST, 0)
    yield when(ends and k.shift is None, k.output.round(RESULT, SHIFT))
    yield when(ends, k.output.saturate(RESULT, k.shift or 0))
    yield when(loads, f"pkhbt {UPPER}, {LOWEST}, {UPPER}, lsl #16")
    yield load_next(LOWEST, 2)
    if ends:
        position = (column - 2) // k.window.x.stride * k.outputs
        if position - moved.output > FARTHEST:
            yield advance(OUTPUT, position - moved.output)
            moved.output = position
        yield k.output.store(RESULT, OUTPUT, position - moved.output)
    yield when(k.chained, start_lowest)
