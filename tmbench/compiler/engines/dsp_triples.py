"""int8 products with the DSP extension, where one SMLAL makes three of them.

A word holds two values, 21 bits apart. Two pixels (a0, a1) times two channels (w0, w1) then add
a0 w0, a0 w1 + a1 w0 and a1 w1 to three lanes of a 64-bit sum. The pixels (a1, a2) give three more
lanes, and after the loop two subtractions separate all six sums.

Each sum starts at an offset that keeps it positive, so no lane borrows from the next. It must stay
below 2^20, which a channel's weights allow if their sizes add up to about 4,100 or less.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_triples import LANE, UP, Loops, multiply
from tmbench.compiler.engines.assembly.dsp_triples_strip import LONGEST_RUN, Windows, stage
from tmbench.compiler.engines.assembly.thumb2 import FARTHEST
from tmbench.compiler.engines.assembly.thumb2_steps import Passes
from tmbench.compiler.engines.common.columns import along_x
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.lines import channel_lanes
from tmbench.compiler.engines.common.pipelines import chains_loads
from tmbench.compiler.engines.common.scratch import ample_room, best_in_ample_room
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.numerics.short_rescale import ShortRescale, sum_ranges, with_small_sums
from tmbench.model.graph import Array

_LARGEST_SUM = 2 ** (LANE - 1) - 1
_MOST_LONG_RUNS = 7  # the most long lines in a window, since each has a loop of its own


@dataclass(frozen=True)
class Strip:
    """The output pixels that are computed together: part of a line, or whole lines."""

    layout: Layout
    lines: int
    pixels: int  # in each line
    constants: int  # the words before each block's weights
    widened_blocks: int  # all blocks of weights, or one, which is then redone for each strip

    @property
    def is_padded(self) -> bool:
        """Whether its input lines are first copied, with their padding."""
        return self.layout.window.y.padded or self.layout.window.x.padded

    @property
    def line_bytes(self) -> int:
        """The length of the lines that the windows are read from."""
        x, pixel = self.layout.window.x, self.layout.pixel_step
        return -(-x.reach * pixel // 4) * 4 if self.is_padded else x.size * pixel

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """For a whole strip and for the last one: its pixels, and how many such an image has."""
        y, x = self.layout.window.y, self.layout.window.x
        if self.lines > 1:
            whole, left = divmod(y.outputs, self.lines)
            return [(self.lines * x.outputs, whole), (left * x.outputs, left > 0)]
        whole, left = divmod(x.outputs, self.pixels)
        return [(self.pixels, y.outputs * whole), (left, y.outputs * (left > 0))]

    @property
    def words(self) -> int:
        return -(-self.lines * self.pixels // 3) * (2 * self.layout.depth + 1)

    @property
    def copied_lines(self) -> int:
        y = self.layout.window.y
        return self.is_padded * ((self.lines - 1) * y.stride + (y.taps - 1) * y.dilation + 1)

    @property
    def scratch_words(self) -> int:
        weights = self.widened_blocks * (self.constants + 2 * self.layout.depth)
        return self.words + weights + self.copied_lines * self.line_bytes // 4 + self.is_padded


@lru_cache(maxsize=1)
def _short_rescale(work: Product) -> ShortRescale | None:
    assert work.values is not None
    found = with_small_sums(*work.folded(), work.values, UP)
    fits = found and (sum_ranges(work.values)[1] + found.offsets).max() <= _LARGEST_SUM
    return found if fits else None


def _blocks(work: Product) -> int:
    return -(-len(work.channels) // 4)


def _strips(work: Product) -> Iterator[Strip]:
    layout = along_x(work.layout)
    y, x = layout.window.y, layout.window.x
    sizes = [(1, 3 * n) for n in (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 64) if 3 * n < x.outputs]
    most_lines = 1 if layout.line_step else min(y.outputs, max(192 // x.outputs, 1), 24)
    sizes += [(lines, x.outputs) for lines in range(1, most_lines + 1)]
    constants = 13 if _short_rescale(work) else 17
    for lines, pixels in sizes:
        for blocks in {1, _blocks(work)}:
            strip = Strip(layout, lines, pixels, constants, blocks)
            # A last few pixels are done as the strip's last three, so it must have that many.
            if all(size >= 3 for size, count in strip.sizes if count):
                yield strip


def _passes(work: Product, strip: Strip) -> Passes:
    """A Cortex-M4's flash has a code cache of about 1 KB, which the loop over blocks must fit. A
    step takes 24 bytes of that, a general rescaling 210 more than a short one, and widening 280."""
    most = 64
    if chains_loads(work):
        taken = 12 * DspOutput(work.rescale).clamp_bytes + (0 if _short_rescale(work) else 210)
        most = max(27 - (taken + 280 * (strip.widened_blocks < _blocks(work))) // 24, 8)
    return Passes.of(work.layout.depth, most)


def _cycles(work: Product, strip: Strip) -> float:
    layout, window, blocks = strip.layout, strip.layout.window, _blocks(work)
    strips = sum(count for _, count in strip.sizes)
    triples = sum(-(-size // 3) * count for size, count in strip.sizes)
    # A step is 8 instructions, and on a Cortex-M4 its loads add 1. A pass of the loop takes 5.
    # Twelve outputs take 86 cycles, or 130 without the short rescaling.
    tile = (8 + chains_loads(work)) * layout.depth + 5 * _passes(work, strip).count
    tile += 86 if _short_rescale(work) else 130
    # Three pixels take 8 for each position to stage, 4 for each run and 10 to start.
    staging = 8 * layout.depth + 4 * window.y.taps + 10
    # A block takes 12 to start, and a strip's calls take 150. A Cortex-M4 also fetches the code
    # again, and waits for the weights as it widens them.
    each_strip = 12 * blocks + (700 if chains_loads(work) else 150)
    widening = blocks * (18 * layout.depth + 250 if chains_loads(work) else 13 * layout.depth + 130)
    copying = -(-window.y.outputs // strip.lines) * strip.copied_lines * (strip.line_bytes + 25)
    image = triples * (blocks * tile + staging) + strips * each_strip + 0.7 * copying
    # Its code is longer than that of other engines, and takes 1,200 more to fetch the first time.
    return window.batches * image + _widenings(work, strip) * widening + 1200


def _widenings(work: Product, strip: Strip) -> int:
    strips = strip.layout.window.batches * sum(count for _, count in strip.sizes)
    return strips if strip.widened_blocks < _blocks(work) else 1


@lru_cache(maxsize=1)  # accepting, costing and planning the same work all ask for it
def _best_strip(work: Product) -> Strip | None:
    return best_in_ample_room(work, _strips(work), _cycles, lambda strip: 4 * strip.scratch_words)


def _accepts(work: Product) -> bool:
    layout = along_x(work.layout)
    y, x = layout.window.y, layout.window.x
    if not (
        work.foldable
        and work.rescale.output == "int8"
        and work.rescale.shifts_right
        and len(work.channels) >= 4
        and layout.window.pixels >= 3
        and (layout.groups, layout.tap_depth) == (1, layout.pixel_step)
        and (x.taps == 1 or x.dilation == 1)
        and x.pad < x.reach
        and (y.taps <= _MOST_LONG_RUNS or x.taps * layout.tap_depth <= LONGEST_RUN)
        and 2 * layout.output_step + 4 <= FARTHEST
        and ample_room(work)
    ):
        return False
    assert work.values is not None
    least, most = sum_ranges(work.values)
    return (most - least).max() <= _LARGEST_SUM and _best_strip(work) is not None


def _cost(work: Product) -> float:
    strip = _best_strip(work)
    assert strip is not None
    return _cycles(work, strip)


def _table(work: Product, lanes: Array) -> Array:
    """Returns each block's constants, in the order that `Loops.constants` lists."""
    assert work.values is not None
    if short := _short_rescale(work):
        offsets, columns = short.offsets, np.column_stack([short.multipliers, short.addends])
    else:
        rescale, bias = work.folded()
        offsets = -sum_ranges(work.values)[0]
        multipliers, shifts = rescale.dsp_columns().T
        columns = np.column_stack([multipliers, bias - offsets, shifts])
    first, second = offsets[lanes[:, ::2]], offsets[lanes[:, 1::2]]
    starts = 2 * (first + (first + second << LANE) + (second << 2 * LANE))
    start_words = np.ascontiguousarray(starts, "<i8").view("<i4")
    return words(np.hstack([columns[lanes].reshape(len(lanes), -1), lanes[:, :1], start_words]))


def _plan(work: Product) -> Plan:
    strip, short, pipeline = _best_strip(work), _short_rescale(work), work.node.cpu.pipeline
    assert strip is not None and work.matrix is not None
    layout, y, x = strip.layout, strip.layout.window.y, strip.layout.window.x
    loops = Loops(
        DspOutput(work.rescale),
        short.shift if short else None,
        pipeline,
        layout.depth,
        _passes(work, strip),
        layout.output_step,
    )
    windows = Windows(
        pipeline,
        runs=y.taps,
        run=x.taps * layout.tap_depth,
        run_step=y.dilation * strip.line_bytes,
        pixel_step=x.stride * layout.pixel_step,
        width=x.outputs if strip.lines > 1 else 0,
        line_step=y.stride * strip.line_bytes,
        output_step=layout.output_step,
    )
    parameters: dict[str, Parameter] = {
        **layout.parameters(),
        "stage": stage(windows),
        "multiply": multiply(loops),
        "depth": layout.depth,
        "constants": loops.constants,
        "blocks": _blocks(work),
        "widened_blocks": strip.widened_blocks,
        "output_step": layout.output_step,
        "padding": work.layer.input_zero,
        "lines": strip.lines,
        "pixels": strip.pixels,
        "strip_words": strip.words,
        "copied_lines": strip.copied_lines,
        "copied_width": min(x.size, x.reach - x.pad),
        "line_bytes": strip.line_bytes,
    }
    lanes = channel_lanes(len(work.channels), 4)
    weights = Packed(work.layer.weights, work.matrix[lanes].swapaxes(1, 2).ravel())
    scratch = Scratch(strip.scratch_words, "int32")
    arguments = (work.source, weights, _table(work, lanes), scratch, work.to)
    passes = _widenings(work, strip)
    call = Call(header(ENGINE.name), "DspTriples::convolve", parameters, arguments, passes=passes)
    return Plan((call,), layout.window.lead(layout.output_step, layout.pixel_step))


ENGINE: Engine[Product] = Engine("dsp_triples", Product, "dsp", _accepts, _cost, _plan)
