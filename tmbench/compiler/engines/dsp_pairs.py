"""int8 products with the DSP extension: a strip of widened pixels, by pairs of channels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_pairs import END_MARK, Loops, multiply
from tmbench.compiler.engines.common.columns import Columns, along_x, can_share
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.lines import channel_lanes
from tmbench.compiler.engines.common.pairs import can_pair, in_pairs, widened
from tmbench.compiler.engines.common.pipelines import chains_loads, predicts_branches
from tmbench.compiler.engines.common.scratch import scratch_room, with_ram
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_LANES = 4
_FARTHEST = 4092  # bytes from its register that a load or a store can reach
_MOST_PIXELS = 256
# The cycles that a Cortex-M4 waits for a step's weights: to multiply by them, and to copy them.
_STEP_WAITS, _COPY_WAITS = 7, 5


@dataclass(frozen=True)
class Strip:
    """The output pixels that are computed together: part of a line, or whole lines."""

    columns: Columns
    lines: int
    pixels: int  # in each line
    copies: bool  # whether each block of weights is first copied to RAM

    @property
    def layout(self) -> Layout:
        return self.columns.layout

    @property
    def steps(self) -> int:
        return (self.columns.depth + 1) // 2

    @property
    def line_words(self) -> int:
        return (self.columns.count(self.pixels) * self.columns.size + 1) // 2

    @property
    def joined(self) -> bool:
        """Whether its lines follow each other without gaps, in the scratch and in the output."""
        return self.lines > 1 and not self.columns.shares and not self.layout.line_step

    @property
    def row_counts(self) -> list[int]:
        """How many rows the inner loop gets at a time, in a whole strip and in the last one."""
        window = self.layout.window
        if self.joined:
            return [self.pixels * self.lines, self.pixels * (window.y.outputs % self.lines)]
        return [self.pixels, window.x.outputs % self.pixels]

    @property
    def copying_row(self) -> bool:
        """Whether there is always an odd row, which can copy the weights as it reads them."""
        odd = all(rows % 2 and rows > 1 for rows in self.row_counts if rows)
        return self.copies and odd and self.steps >= 4 and (self.lines == 1 or self.joined)

    @property
    def scratch_words(self) -> int:
        """It leaves room for the inner loop to read one step too far, in inputs and in weights."""
        return self.lines * self.line_words + (2 * self.steps + 2 if self.copies else 1)


def _columns(layout: Layout, shares: bool) -> Columns:
    """Pads the columns so that whole words are stored, and each window starts at a word."""
    depth = layout.tap_depth
    run = depth + depth % 2 if depth >= 4 else depth
    tight = Columns(layout, shares, run, layout.window.y.taps * run)
    return replace(tight, size=tight.size + tight.row_step % 2)


def _strips(work: Product) -> Iterator[Strip]:
    layout = along_x(work.layout)
    y, x = layout.window.y, layout.window.x
    sizes = [(1, n) for n in (2, 4, 6, 8, 12, 16, 20, 24, 32, 48, 64, 128) if n < x.outputs]
    most_lines = min(y.outputs, max(_MOST_PIXELS // x.outputs, 1), 32)
    sizes += [(lines, x.outputs) for lines in range(1, most_lines + 1)]
    for shares in {False, can_share(layout)}:
        columns = _columns(layout, shares)
        if 2 * columns.row_step <= _FARTHEST:
            for copies in {False, chains_loads(work)}:
                yield from (Strip(columns, lines, pixels, copies) for lines, pixels in sizes)


def _counts(strip: Strip) -> tuple[int, int, float, int]:
    """In an image: the strips, their lines, the tiles of two rows, and the single rows."""
    window = strip.layout.window
    across, down = -(-window.x.outputs // strip.pixels), -(-window.y.outputs // strip.lines)
    lines = (down if strip.joined else window.y.outputs) * across
    odd = lines * (strip.row_counts[0] % 2)
    return across * down, lines, (window.y.outputs * window.x.outputs - odd) / 2, odd


def _assumed_waits(work: Product, strip: Strip) -> float:
    """The part of `_cycles` that is waits for one block's weights, in one image."""
    strips, _, tiles, odd = _counts(strip)
    reads = _COPY_WAITS * strips if strip.copies else _STEP_WAITS * (tiles + odd)
    return reads * strip.steps if chains_loads(work) else 0


def _cycles(work: Product, strip: Strip) -> float:
    layout = strip.layout
    strips, lines, tiles, odd = _counts(strip)
    # A step is 14 instructions, or 8 with one pair of channels. Its loads and the loop add 1.4.
    step = 15.4 if len(work.channels) > 2 * layout.groups else 9.4
    if chains_loads(work) and not strip.copies:
        step += _STEP_WAITS
    # A tile's eight outputs take 75 cycles. A single row saves a load and four products in each
    # step, and its four outputs take 45. A line takes 12 to start.
    block = tiles * (step * strip.steps + 75) + odd * ((step - 5) * strip.steps + 45) + 12 * lines
    # In each strip, a block takes 90 to fetch its table. Copying a step's weights from flash takes
    # 10, or 6 in a row that has to load them anyway.
    block += strips * (90 + (6 if strip.copying_row else 10 * strip.copies) * strip.steps)
    # Widening a tap takes 1.5 for each input and 4 to reach it. A strip's calls take 400.
    staging = strip.columns.cycles(strip.pixels, 1.5 * layout.tap_depth + 4) + 400 * strips
    blocks = -(-len(work.channels) // layout.groups // _LANES)
    return layout.window.batches * layout.groups * (blocks * block + staging)


@lru_cache(maxsize=1)  # accepting, costing and planning the same work all ask for it
def _best_strip(work: Product) -> Strip | None:
    room = scratch_room(work)
    return min(
        (strip for strip in _strips(work) if 4 * strip.scratch_words <= room),
        key=lambda strip: with_ram(work, _cycles(work, strip), 4 * strip.scratch_words),
        default=None,
    )


def _accepts(work: Product) -> bool:
    layout = work.layout
    near = 2 * layout.output_step < _FARTHEST - 2 * _LANES
    return layout.window.pixels > 1 and near and can_pair(work) and _best_strip(work) is not None


def _cost(work: Product) -> float:
    strip = _best_strip(work)
    assert strip is not None
    return _cycles(work, strip)


def _unroll(steps: int, most: int) -> int:
    """Returns the steps in the loop that follows the first step, or 0 if they need no loop."""
    passes = -(-(steps - 1) // most)
    return 0 if passes <= 1 else -(-(steps - 1) // passes)


def _weights(work: Product, strip: Strip, lanes: Array) -> Array:
    """Returns the packed weights as [block, word]."""
    assert work.values is not None
    y, x, depth = strip.layout.window.y, strip.layout.window.x, strip.layout.tap_depth
    taps = work.values.reshape(-1, y.taps, x.taps, depth).swapaxes(1, 2).reshape(-1, depth)
    columns = widened(taps)[:, : strip.columns.run].reshape(-1, y.taps * strip.columns.run)
    rows = padded(
        padded(columns, 1, strip.columns.size, 0).reshape(len(work.channels), -1), 1, 2, 0
    )
    return in_pairs(rows[lanes]).reshape(len(lanes), -1)


def _plan(work: Product) -> Plan:
    strip = _best_strip(work)
    assert strip is not None
    layout, count = strip.layout, len(work.channels) // work.layout.groups
    # With fewer channels than lanes, the spare lanes repeat the last one, and are not stored.
    lanes = channel_lanes(max(count, _LANES), _LANES).clip(max=count - 1)
    blocks = len(lanes)
    lanes = np.concatenate([lanes + group * count for group in range(layout.groups)])

    # A Cortex-M4's flash has a code cache of about 1 KB, which the loop over blocks must fit.
    always_odd = strip.row_counts[0] % 2 == 1
    most = 5 if strip.copying_row else 4 if always_odd else 9
    if not chains_loads(work):
        most = 31 if predicts_branches(work) else 15
    unroll, odd_unroll = _unroll(strip.steps, most), _unroll(strip.steps, 3)
    odd = any(rows % 2 for rows in strip.row_counts) and not strip.copying_row
    weights = _weights(work, strip, lanes)
    if unroll or (odd and odd_unroll):
        weights = np.pad(weights, ((0, 0), (0, 1)), constant_values=END_MARK - 2**32)
    rescale, bias = work.folded()
    table = np.hstack([bias[lanes], rescale.dsp_columns()[lanes].reshape(len(lanes), -1)])

    loops = Loops(
        DspOutput(rescale),
        chained=chains_loads(work),
        channels=count,
        steps=strip.steps,
        block_words=weights.shape[1],
        unroll=unroll,
        odd_unroll=odd_unroll,
        odd=odd,
        copies=strip.copies,
        copying_row=strip.copying_row,
        pixels=strip.pixels,
        row_bytes=2 * strip.columns.row_step,
        line_bytes=4 * strip.line_words if strip.lines > 1 and not strip.joined else 0,
        output_step=layout.output_step,
        output_line=layout.output_line,
    )
    parameters: dict[str, Parameter] = {
        **strip.columns.parameters(),
        **rescale.parameters(),
        "multiply": multiply(loops),
        "block_words": weights.shape[1],
        "output_step": layout.output_step,
        "blocks": blocks,
        "padding": work.layer.input_zero,
        "joined": strip.joined,
        "lines": strip.lines,
        "pixels": strip.pixels,
        "line_words": strip.line_words,
    }
    constants = np.append(words(weights), np.int32(0)), words(table)
    arguments = (work.source, *constants, Scratch(strip.scratch_words, "int32"), work.to)
    passes = layout.window.batches * _counts(strip)[0]
    waits = layout.window.batches * len(lanes) * _assumed_waits(work, strip)
    call = Call(
        header(ENGINE.name),
        "DspPairs::convolve",
        parameters,
        arguments,
        passes=passes,
        assumed_waits=waits,
    )
    return Plan((call,), layout.window.lead(layout.output_step, layout.pixel_step))


ENGINE: Engine[Product] = Engine("dsp_pairs", Product, "dsp", _accepts, _cost, _plan)
