"""Plans calls of conv.h, which hands an engine a tile of rows and a block of channels at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tmbench.compiler.engines.common.engine import Engine, Plan, tag
from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Argument, Call, Packed, Parameter, Scratch, Simd
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import DTYPES, Array

LARGEST_TILE = 16384  # bytes of scratch; longer rows are not worth copying to a tile


@dataclass(frozen=True)
class Tables:
    """The constants that turn sums into outputs."""

    bias: Argument
    scales: Array | None
    scale_words: int  # the words of `scales` for each channel, or 0 if all channels share them


@dataclass(frozen=True)
class Tiling:
    """How many rows and channels an engine takes at once, and how it wants its constants."""

    rows: int
    lanes: int
    tables: Tables
    # Takes one group's matrix. Returns its weights in the engine's order, and how many of them
    # belong to each channel.
    pack: Callable[[Array], tuple[Array, int]]
    staged_bytes: int = 0  # the bytes that each element of a row takes in the tile, if there is one
    staged_run: int = 1  # a row in the tile has a multiple of this many elements
    packs_values: bool = False  # `pack` then takes and gives the weights, not their indices
    own: Mapping[str, Parameter] = field(default_factory=dict)  # more parameters for its header


@dataclass(frozen=True)
class Tiles:
    """The parameters and arguments of `multiply`, in product.h."""

    parameters: dict[str, Parameter]
    rows: int
    weights: Argument
    bias: Argument
    scales: Array | None
    tile: Scratch | None
    group_weights: int  # the elements from one group's weights to the next group's
    group_scales: int


@dataclass(frozen=True)
class TiledEngine(Engine[Product]):
    tiles: Callable[[Product], Tiles]


def tiled_engine(
    name: str,
    needs: Simd,
    accepts: Callable[[Product], bool],
    cost: Callable[[Product], float],
    tiling: Callable[[Product], Tiling],
) -> TiledEngine:
    """Makes an engine whose header specialises `Product` or `Sums` of product.h."""

    def tiles(work: Product) -> Tiles:
        return _tiles(work, name, tiling(work))

    return TiledEngine(name, Product, needs, accepts, cost, lambda w: convolve(w, tiles(w)), tiles)


def _tiles(work: Product, name: str, tiling: Tiling) -> Tiles:
    layer, layout, tables = work.layer, work.layout, tiling.tables
    count = len(work.channels) // layout.groups
    if work.matrix is None:
        weights, stored_depth, group_weights = work.computed, layout.depth, count * layout.depth
    else:
        matrix = work.values if tiling.packs_values else work.matrix
        assert matrix is not None
        packed = [tiling.pack(part) for part in np.split(matrix, layout.groups)]
        whole = np.concatenate([part for part, _ in packed])
        weights = whole if tiling.packs_values else Packed(layer.weights, whole)
        stored_depth, group_weights = packed[0][1], packed[0][0].size
    parameters = layer.parameters(work.partial, work.foldable) | work.rescale.parameters()
    parameters |= {
        **tiling.own,
        "Engine": tag(name),
        "rows": tiling.rows,
        "lanes": tiling.lanes,
        "depth": layout.depth,
        "stored_depth": stored_depth,
        "channels": count,
        "output_step": layout.output_step,
        "has_bias": tables.bias is not None,
        "scale_words": tables.scale_words,
    }
    tile_bytes = (
        tiling.staged_bytes * tiling.rows * (stored_depth + -stored_depth % tiling.staged_run)
    )
    scales = tables.scales
    return Tiles(
        parameters,
        tiling.rows,
        weights,
        tables.bias,
        scales,
        Scratch(tile_bytes) if tile_bytes else None,
        group_weights,
        scales.size // layout.groups if scales is not None and tables.scale_words else 0,
    )


def convolve(work: Product, tiles: Tiles) -> Plan:
    layout, element = work.layout, work.layer.input_type
    patches = None
    if layout.gathers:
        patches = Scratch(layout.depth * (1 if tiles.tile else tiles.rows), element)
    parameters: dict[str, Parameter] = {
        **tiles.parameters,
        **layout.parameters(),
        "vectors": vectors_of(work.node).moves,
        "group_weights": tiles.group_weights,
        "group_scales": tiles.group_scales,
    }
    constants = tiles.weights, tiles.bias, tiles.scales
    arguments = (work.source, *constants, patches, tiles.tile, work.to)

    size = DTYPES[element].itemsize
    pixel = layout.output_step * size
    lead = layout.window.lead(pixel, layout.pixel_step * size)
    if not (layout.gathers or tiles.tile):
        # The engine is still reading a tile's rows from the input while it writes their outputs.
        lead += tiles.rows * pixel
    passes = -(-layout.window.pixels // tiles.rows)
    return Plan((Call("conv.h", "convolve", parameters, arguments, passes=passes),), lead)


def scalar_tables(work: Product, added: int = 0) -> Tables:
    """Returns the tables that the general `Product` of product.h reads. `added` is what the engine
    adds to each input."""
    rescale = work.rescale
    bias = words(work.folded(added)[1]) if work.foldable else work.layer.plain_bias(work.channels)
    if rescale.scales is None:
        return Tables(bias, None, 0)
    if rescale.uniform:
        return Tables(bias, words(rescale.scalar_columns()[:1]), 0)
    return Tables(bias, words(rescale.scalar_columns()), 2)


def table_blocks(work: Product, columns: Array, lanes: int) -> Array:
    """Returns each channel's bias and `columns` as [block, lane, word]. Each group is padded to
    whole blocks."""
    table = np.column_stack([work.folded()[1], columns])
    parts = [padded(part, lanes, 1, 0) for part in np.split(table, work.layout.groups)]
    return np.concatenate(parts).reshape(-1, lanes, table.shape[1])


def interleaved(matrix: Array, lanes: int, run: int = 1) -> tuple[Array, int]:
    """Orders the weights in blocks of `lanes` channels, which take turns with `run` weights each.
    Also returns how many weights each channel then has."""
    matrix = padded(matrix, 1, run)
    channels, depth = matrix.shape
    whole = channels - channels % lanes
    parts = [
        part.reshape(-1, count, depth // run, run).swapaxes(1, 2).ravel()
        for part, count in ((matrix[:whole], lanes), (matrix[whole:], channels - whole))
        if part.size
    ]
    return np.concatenate(parts), depth


def in_widening_order(matrix: Array) -> Array:
    """Puts each four positions in the order 0, 2, 1, 3, in which SXTB16 pairs a word's bytes."""
    fours = matrix.shape[1] // 4 * 4
    positions = np.arange(matrix.shape[1])
    positions[:fours] = positions[:fours].reshape(-1, 4)[:, [0, 2, 1, 3]].ravel()
    return matrix[:, positions]


def padded(matrix: Array, rows: int, columns: int, value: int = -1) -> Array:
    """Pads the matrix to a multiple of that many rows and columns. As an index, -1 means a zero."""
    growth = ((0, -matrix.shape[0] % rows), (0, -matrix.shape[1] % columns))
    return np.pad(matrix, growth, constant_values=value)


def row_cycles(work: Product) -> float:
    """Estimates the cycles that a plain C++ engine spends on fetching rows and making outputs.

    A row takes 60 cycles in calls, and 2 for each position to load, or 4 if it is gathered first.
    An output takes 20 to rescale and store.
    """
    layout = work.layout
    row = 60 + (4 if layout.gathers else 2) * layout.depth
    return layout.window.pixels * (20 * len(work.channels) + layout.groups * row)


def sum_registers(work: Product) -> int:
    """Returns how many 32-bit sums fit in the core's registers, beside operands and pointers."""
    return {"armv6-m": 4, "rv32imc": 16}.get(work.node.cpu.isa, 8)
