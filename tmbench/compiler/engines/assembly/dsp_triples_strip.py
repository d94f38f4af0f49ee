"""Makes the strip of `dsp_triples`: for every three pixels, two words for each position of their
windows, and then the address of their outputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.engines.assembly.dsp_triples import LANE
from tmbench.compiler.engines.assembly.expressions import Step, Value, action, straight, value
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, FARTHEST, advance, function, set_to
from tmbench.compiler.engines.assembly.thumb2_order import ordered
from tmbench.compiler.lowering import Assembly

VALUES = "r0", "r1", "r2", "r3", "r6", "r7"
STRIP = "r4"
WINDOWS = "r5", "r8", "r9"
OUTPUT, TRIPLES, LEFT_IN_LINE, PASSES = "r10", "r11", "r12", "lr"

LONGEST_RUN = 16  # the most positions that are written out without a loop
_UNROLL = 8


@dataclass(frozen=True)
class Windows:
    """A window is some runs of neighbouring bytes. Distances in the input are in bytes."""

    pipeline: str
    runs: int
    run: int
    run_step: int
    pixel_step: int
    width: int  # the pixels of a line; 0 if the strip never goes on to another line
    line_step: int
    output_step: int

    @property
    def pointers(self) -> tuple[str, ...]:
        """One pointer serves all three pixels, if they lie at known and short distances."""
        is_near = 2 * self.pixel_step + LONGEST_RUN <= FARTHEST
        return WINDOWS[:1] if is_near and self.width % 3 == 0 else WINDOWS


def stage(windows: Windows) -> Assembly:
    """Takes a pointer to the header's `Pixels`."""
    return function(1, _triples(windows))


def _triples(k: Windows) -> Iterator[Code]:
    yield f"ldm r0, {{{STRIP}, {WINDOWS[0]}, {OUTPUT}, {TRIPLES}, {LEFT_IN_LINE}}}"
    yield ALIGN, "three_pixels:"
    for before, pointer in pairwise(k.pointers):
        yield f"mov {pointer}, {before}", _next_pixel(k, pointer)
    yield _window(k)
    yield f"str {OUTPUT}, [{STRIP}], #4", advance(OUTPUT, 3 * k.output_step)
    moved = k.runs * k.run_step if k.runs > 1 else _looped(k)
    if len(k.pointers) == 1:
        yield _next_pixel(k, WINDOWS[0], moved, 3)
    else:
        yield f"mov {WINDOWS[0]}, {WINDOWS[2]}", _next_pixel(k, WINDOWS[0], moved)
    yield f"subs {TRIPLES}, #1", "bne <-three_pixels"


def _next_pixel(k: Windows, pointer: str, moved: int = 0, pixels: int = 1) -> Iterator[Code]:
    yield advance(pointer, pixels * k.pixel_step - moved)
    if k.width:
        yield f"subs {LEFT_IN_LINE}, #{pixels}", "bne ->same_line"
        yield advance(pointer, k.line_step - k.width * k.pixel_step), set_to(LEFT_IN_LINE, k.width)
        yield "same_line:"


def _looped(k: Windows) -> int:
    """Returns how many positions of a run are done by a loop."""
    return k.run // _UNROLL * _UNROLL if k.run > LONGEST_RUN else 0


def _window(k: Windows) -> Iterator[Code]:
    """A loop goes along each run if they are long, and otherwise from run to run."""

    def loop(passes: int, positions: int, step: int) -> Iterator[Code]:
        yield set_to(PASSES, passes), ALIGN, "positions:", _positions(k, positions, step)
        yield f"subs {PASSES}, #1", "bne <-positions"

    if looped := _looped(k):
        for _ in range(k.runs):
            yield loop(looped // _UNROLL, _UNROLL, _UNROLL)
            yield _positions(k, k.run - looped, k.run_step - looped if k.runs > 1 else 0)
    else:
        yield loop(k.runs, k.run, k.run_step) if k.runs > 1 else _positions(k, k.run, 0)


def _positions(k: Windows, count: int, step: int) -> Code:
    """Copies `count` positions, and then moves the windows' pointers on by `step`. Positions at
    which the windows overlap are done together, so that they share loads. Each is stored after the
    loads of the next, where a Cortex-M4 loses no cycle."""

    def load(pixel: int, at: int) -> Value:
        pointer, offset = (pixel, 0) if len(k.pointers) > 1 else (0, pixel * k.pixel_step)
        return value(f"ldrsb {{0}}, [{WINDOWS[pointer]}, #{offset + at}]")

    order: list[Step] = []
    stores: list[Step] = []
    for at in sorted(range(count), key=lambda at: at % k.pixel_step):
        loads = [load(pixel, at) for pixel in range(3)]
        joined = [value(f"add {{0}}, {{1}}, {{2}}, lsl #{LANE}", *two) for two in pairwise(loads)]
        order += *loads, *stores, *joined
        stores = [
            action(f"str {{0}}, [{STRIP}, #{8 * at + 4 * index}]", word)
            for index, word in enumerate(joined)
        ]
    moves = advance(STRIP, 8 * count), (advance(pointer, step) for pointer in k.pointers)
    return ordered(k.pipeline, straight([*order, *stores], VALUES), moves)
