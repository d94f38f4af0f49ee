"""int8 products with Helium. It makes the sums of three rows, and then their outputs as vectors."""

from dataclasses import dataclass, replace

import numpy as np

from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_tile import multiply
from tmbench.compiler.engines.assembly.helium_tile_shape import MOST_HELD_STEPS, Tile
from tmbench.compiler.engines.common.columns import Columns, along_x, can_share
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Assembly, Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_ROWS = 3
_VECTOR = 16
# The channels whose sums wait in scratch together: a multiple of every number of lanes, and of 8.
_CHUNK, _LEAN_CHUNK = 96, 48
_STRIP_BYTES, _LEAN_STRIP_BYTES = 2048, 512
# A layer with this many outputs runs its loops often enough to pay for fetching longer code.
_HOT_OUTPUTS = 1024
_MOST_UNROLLED_STEPS, _MOST_HOT_UNROLLED_STEPS = 16, 40


@dataclass(frozen=True)
class Shape:
    """How a layer's rows are read. A row is the inputs of one output pixel."""

    layout: Layout
    columns: Columns | None  # None if the rows are read where they are
    pixels: int  # of a line, that are staged together
    is_hot: bool  # whether the layer has at least _HOT_OUTPUTS

    @property
    def depth(self) -> int:
        return self.columns.depth if self.columns else self.layout.depth

    @property
    def unit(self) -> int:
        """The positions in a step. Fewer than 16 are widened as they are loaded."""
        return 4 if self.depth <= 4 else 8 if self.depth <= 8 else _VECTOR

    @property
    def steps(self) -> int:
        return -(-self.depth // self.unit)

    @property
    def span(self) -> int:
        """The bytes that are read of a row. If it is not staged, nothing past its end may be read,
        so its last step overlaps the one before."""
        return self.steps * self.unit if self.columns else self.depth

    @property
    def steps_unrolled(self) -> bool:
        is_long = self.is_hot and self.pixels > 1
        return self.steps <= (_MOST_HOT_UNROLLED_STEPS if is_long else _MOST_UNROLLED_STEPS)

    @property
    def step_order(self) -> list[int]:
        """Unrolled steps go up a row by its even vectors and come back by its odd ones. So each
        load can move the pointer to the next, and none has to rewind it."""
        steps = list(range(self.steps))
        return steps[::2] + steps[1::2][::-1] if self.steps_unrolled else steps

    @property
    def last_tiles(self) -> tuple[int, int]:
        """How many tiles of fewer than three rows end a line, and the rows of each. A single row
        waits for its loads, so four rows are quicker as two and two than as three and one."""
        last_pixels = self.layout.window.x.outputs % self.pixels or self.pixels
        rest = last_pixels % _ROWS
        if rest == 1 and last_pixels > _ROWS:
            return 2, 2
        return int(rest > 0), rest

    @property
    def row_step(self) -> int:
        if self.columns:
            return self.columns.row_step
        return self.layout.window.x.stride * self.layout.pixel_step

    @property
    def lanes(self) -> int:
        """The channels whose sums are in registers together. There are registers for six sums."""
        return 6 if self.layout.window.x.outputs == 1 else 2


def _shape(work: Product) -> Shape:
    layout = along_x(work.layout)
    window = layout.window
    is_hot = window.pixels * len(work.channels) >= _HOT_OUTPUTS
    if not layout.gathers and (layout.depth >= _VECTOR or layout.depth in (4, 8)):
        return Shape(layout, None, window.x.outputs, is_hot)
    tight = Columns(layout, can_share(layout), layout.tap_depth, window.y.taps * layout.tap_depth)
    # Loads are quicker if windows start on word boundaries, but not if that needs another step.
    sizes = (size for size in range(tight.size, tight.size + 4) if size * tight.advance % 4 == 0)
    aligned = replace(tight, size=next(sizes))
    options = Shape(layout, aligned, 0, is_hot), Shape(layout, tight, 0, is_hot)
    shape = min(options, key=lambda option: option.steps)
    assert shape.columns
    room = min(_LEAN_STRIP_BYTES if work.node.cpu.lean else _STRIP_BYTES, window.pixels * 8)
    if (free := work.node.cpu.most_scratch) is not None and not work.node.cpu.lean:
        room = max(room, min(free // 2, _STRIP_BYTES))  # a band's few pixels need not limit it
    most = max((room - shape.depth) // shape.columns.row_step + 1, _ROWS)
    pixels = window.x.outputs if most + 2 >= window.x.outputs else most - most % _ROWS
    return replace(shape, pixels=pixels)


def _sliding_lines(work: Product, shape: Shape) -> int:
    """For how many lines of the output the strip slides, before it is filled anew.

    Windows of the next line share taps with these. If the strip's start moves on by the taps that
    are no longer needed, the shared ones are already in place, and the new taps of each column fall
    on the old ones of the next. So only the new taps are copied, for a slightly longer strip.
    """
    y, columns = shape.layout.window.y, shape.columns
    holds_line = shape.pixels == shape.layout.window.x.outputs
    if not columns or not holds_line or work.node.cpu.lean or y.dilation > 1 or y.stride >= y.taps:
        return 1
    slide = y.stride * columns.run
    if slide % 4 and shape.steps > MOST_HELD_STEPS:  # every load of a row would be unaligned
        return 1
    return min(y.outputs, 1 + shape.pixels * columns.row_step // 4 // slide)


def _strip_bytes(work: Product, shape: Shape) -> int:
    slid = (_sliding_lines(work, shape) - 1) * shape.layout.window.y.stride * shape.layout.tap_depth
    return (shape.pixels - 1) * shape.row_step + shape.span + slid


def _chunk(work: Product) -> int:
    """A few channels more than a chunk are taken with it, to save a second call."""
    count = len(work.channels) // work.layout.groups
    most = _LEAN_CHUNK if work.node.cpu.lean else _CHUNK
    return count if count <= most + 24 else most


def _accepts(work: Product) -> bool:
    return work.foldable and work.rescale.shifts_right


def _cost(work: Product) -> float:
    """A step holds the multiplier for 2 cycles. A single row cannot hide the 2 cycles of its own
    load, which its lanes share. An output takes 1.9 in the second loop, or 2.4 in a tile of fewer
    rows, where a channel takes 1.5 more. A tile takes 25 to set its pointers, and a call 40.
    Staging a tap takes 2, and a cycle for each 3.5 bytes."""
    shape, count = _shape(work), len(work.channels) // work.layout.groups
    window, (last_tiles, last_rows) = shape.layout.window, shape.last_tiles
    whole = (window.x.outputs - last_tiles * last_rows) // _ROWS
    last_step = 2 + 2 / shape.lanes if last_rows == 1 else 2
    channel = whole * _ROWS * (2 * shape.steps + 1.9)
    channel += last_tiles * (last_rows * (last_step * shape.steps + 2.4) + 1.5)
    tiles, chunks = whole + last_tiles, -(-count // _chunk(work))
    calls = -(-window.x.outputs // shape.pixels) + (last_tiles > 0 and whole > 0)
    line = channel * (count + count % 2) + 25 * tiles
    line += 40 * (calls if chunks == 1 else chunks * tiles)
    staging = 0.0
    if shape.columns:
        anew = 1 / _sliding_lines(work, shape)
        copied = anew + (1 - anew) * window.y.stride / window.y.taps
        staging = copied * shape.columns.cycles(shape.pixels, 2 + shape.layout.tap_depth / 3.5)
    return window.batches * shape.layout.groups * (window.y.outputs * line + staging)


def _order(count: int) -> Array:
    """The order of the channels' sums: of each eight, the even ones and then the odd."""
    whole = count // 8 * 8
    eights = np.arange(whole).reshape(-1, 4, 2).swapaxes(1, 2).ravel()
    return np.concatenate([eights, np.arange(whole, count)])


def _weights(matrix: Array, shape: Shape) -> Array:
    """The order of one group's weights, as [block of channels, step, lane, position]."""
    y, x, count = shape.layout.window.y, shape.layout.window.x, len(matrix)
    if shape.columns:
        columns = (
            matrix.reshape(count, y.taps, x.taps, -1).swapaxes(1, 2).reshape(count * x.taps, -1)
        )
        matrix = padded(padded(columns, 1, shape.columns.size).reshape(count, -1), 1, shape.unit)
    else:
        last = (shape.steps - 1) * shape.unit
        matrix = np.insert(matrix, [last] * (-shape.depth % shape.unit), -1, axis=1)
    rows = padded(matrix[_order(count)], 2, 1).reshape(-1, shape.steps, shape.unit)
    rows = rows[:, shape.step_order]
    tiles = np.split(rows, range(shape.lanes, len(rows), shape.lanes))
    return np.concatenate([tile.swapaxes(0, 1).ravel() for tile in tiles])


def _inner_loops(work: Product, shape: Shape) -> dict[str, Assembly]:
    """Up to four functions: for tiles of three rows or fewer, and for a whole chunk of channels or
    those that are left over."""
    count, chunk = len(work.channels) // work.layout.groups, _chunk(work)
    last_tiles, last_rows = shape.last_tiles
    has_whole = shape.layout.window.x.outputs > last_tiles * last_rows
    row_counts = {"three_rows": _ROWS if has_whole else 0, "last_rows": last_rows}
    offsets = tuple(min(step * shape.unit, shape.span - shape.unit) for step in shape.step_order)
    return {
        name + suffix: multiply(
            Tile(
                HeliumOutput(work.rescale),
                uniform=work.rescale.uniform,
                rows=rows,
                channels=channels,
                lanes=shape.lanes,
                unit=shape.unit,
                offsets=offsets,
                steps_unrolled=shape.steps_unrolled,
                is_hot=shape.is_hot and rows == _ROWS,
                row_step=shape.row_step,
                output_step=shape.layout.output_step,
            )
        )
        for name, rows in row_counts.items()
        for suffix, channels in (("", chunk), ("_last_channels", count % chunk))
        if rows and channels
    }


def _plan(work: Product) -> Plan:
    assert work.matrix is not None
    shape, chunk = _shape(work), _chunk(work)
    layout, count = shape.layout, len(work.channels) // work.layout.groups
    weights = [_weights(part, shape) for part in np.split(work.matrix, layout.groups)]
    rescale, bias = work.folded()
    factors = rescale.helium_factors()
    columns = bias[:, None] if rescale.uniform else np.column_stack([bias, factors])
    tables = [
        padded(part[_order(count)], 4, 1, 0).reshape(-1, 4, part.shape[1]).swapaxes(1, 2).ravel()
        for part in np.split(columns, layout.groups)
    ]
    staged = shape.columns
    parameters: dict[str, Parameter] = {
        **(staged or layout).parameters(),
        **rescale.parameters(),
        "uniform": rescale.uniform,
        "staged": staged is not None,
        "padding": work.layer.input_zero,
        "pixels": shape.pixels,
        "sliding_lines": _sliding_lines(work, shape),
        "last_tiles": shape.last_tiles[0],
        "last_tile_rows": shape.last_tiles[1],
        "row_step": shape.row_step,
        "output_step": layout.output_step,
        "span": shape.span,
        "unit": shape.unit,
        **_inner_loops(work, shape),
        "channels": count,
        "chunk": chunk,
        "group_weights": weights[0].size,
        "group_table": tables[0].size,
    }
    # The loops load one vector past the last weights, and one past the end of the table.
    order = np.concatenate([*weights, [-1] * _VECTOR])
    table = words(np.concatenate([factors[0], [0, 0], *tables, [0] * 4]))
    strip = Scratch(_strip_bytes(work, shape)) if staged else None
    sums = Scratch(min(shape.pixels, _ROWS) * (chunk + -chunk % 4), "int32")
    arguments = (work.source, Packed(work.layer.weights, order), table, strip, sums, work.to)
    window = shape.layout.window
    passes = window.batches * window.y.outputs * -(-window.x.outputs // _ROWS)
    call = Call(header(ENGINE.name), "HeliumTile::convolve", parameters, arguments, passes=passes)

    lead = layout.window.lead(layout.output_step, layout.pixel_step)
    if chunk < count and not staged:  # it writes a chunk's outputs, and then reads the rows again
        lead += min(shape.pixels, _ROWS) * layout.output_step
    return Plan((call,), lead)


ENGINE: Engine[Product] = Engine("helium_tile", Product, "helium", _accepts, _cost, _plan)
