"""int8 products on the ESP32-S3's vector unit. Each output is a dot product, 16 bytes at a time."""

from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.scratch import scratch_room, with_ram
from tmbench.compiler.engines.common.tiles import LARGEST_TILE, padded
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.engines.pie import dots_loops as loops
from tmbench.compiler.engines.pie import outputs, products
from tmbench.compiler.engines.pie.fitted_outputs import best_outputs
from tmbench.compiler.engines.pie.outputs import Outputs
from tmbench.compiler.engines.pie.products import VECTOR
from tmbench.compiler.lowering import Call, CType, Packed, Parameter, Scratch

_NAME = "pie_dots"
_MOST_ROWS = 256
_CHANNEL_CYCLES = 24  # to read a channel's constants, and to start its loop
_TILE_CYCLES = 40
# Flash takes 8 to 14 cycles a byte, for a second copy of the loops, or for weights that are read
# again because the data cache (32 KiB by default) has lost them.
_FLASH_CYCLES, _LOOPS_BYTES, _CACHED_BYTES = 10, 250, 24 * 1024


def _accepts(work: Product) -> bool:
    return outputs.is_plain_int8(work) and work.layout.depth <= LARGEST_TILE


def _vectors(work: Product) -> int:
    return -(-work.layout.depth // VECTOR)


def _tiles(work: Product, rows: int) -> int:
    layout = work.layout
    return layout.window.pixels // layout.rows * -(-layout.rows // rows)


def _lies_in_vectors(work: Product) -> bool:
    """Whether the rows follow each other in the input, so that one loop can copy them."""
    layout = work.layout
    whole = layout.depth == layout.pixel_step and (layout.depth == 8 or layout.depth % VECTOR == 0)
    return layout.window.pointwise and whole


def _cycles(work: Product, rows: int) -> float:
    layout, vectors, channels = work.layout, _vectors(work), len(work.channels)
    output = products.cycles(vectors) + 2.5 + Outputs.of(work.rescale).cycles
    staging = 4.0 * vectors
    if not _lies_in_vectors(work):
        staging = 20 + layout.depth * (0.6 if layout.tap_depth % 4 == 0 else 2.5)
    tile = channels * (_CHANNEL_CYCLES + min(vectors, 6)) + layout.groups * _TILE_CYCLES
    pixel = channels * output + layout.groups * staging
    return layout.window.pixels * pixel + _tiles(work, rows) * tile


def _rows(work: Product) -> int:
    """Returns how many rows a tile holds."""
    layout, row_bytes = work.layout, VECTOR * _vectors(work)
    weights = row_bytes * len(work.channels) // layout.groups

    def price(rows: int) -> float:
        from_flash = _LOOPS_BYTES * (layout.rows % rows > 0)
        if weights > _CACHED_BYTES:
            from_flash += weights * layout.groups * (_tiles(work, rows) - 1)
        return with_ram(work, _cycles(work, rows) + _FLASH_CYCLES * from_flash, rows * row_bytes)

    most = min(layout.rows, _MOST_ROWS, max(scratch_room(work) // row_bytes, 1))
    counts = {-(-layout.rows // tiles) for tiles in range(1, 65)} | {*range(1, 65)}
    return min(sorted(count for count in counts if count <= most), key=price)


def _cost(work: Product) -> float:
    unusual = len(outputs.table_for(work).unusual) * work.layout.window.pixels
    again = unusual * (outputs.UNUSUAL_OUTPUT_CYCLES + 4 * _vectors(work))
    return _cycles(work, _rows(work)) + again


def _plan(work: Product) -> Plan:
    layout, window = work.layout, work.layout.window
    assert work.matrix is not None
    rows, vectors, channels = _rows(work), _vectors(work), len(work.channels) // layout.groups
    output, table = best_outputs(work)
    parameters: dict[str, Parameter] = {
        **output.parameters(),
        **layout.parameters(),
        "Input": CType("int8"),
        "padding": work.layer.input_zero,
        "vectors": False,
        "depth": layout.depth,
        "stored_depth": VECTOR * vectors,
        "lies_in_vectors": _lies_in_vectors(work),
        "rows": rows,
        "channels": channels,
        "unusual_channels": len(table.unusual),
        "output_step": layout.output_step,
        "stretch": layout.rows,
        "stretches": window.pixels // layout.rows,
    }
    for name, count in (("multiply", rows), ("multiply_left_over", layout.rows % rows)):
        if count:
            tile = loops.Tile(output, vectors, count, channels, layout.output_step)
            parameters[name] = loops.multiply(tile)
    weights = Packed(work.layer.weights, padded(work.matrix, 1, VECTOR).ravel(), VECTOR)
    # It includes room to start at a multiple of 16, and for the loops to read past their last row.
    scratch = Scratch(VECTOR * (rows * vectors + 2) + 8)
    arguments = (work.source, weights, *table.arguments, scratch, work.to)
    call = Call(
        header(_NAME), "convolve_pie_dots", parameters, arguments, passes=_tiles(work, rows)
    )
    return Plan((call,), window.lead(layout.output_step, layout.pixel_step))


ENGINE: Engine[Product] = Engine(_NAME, Product, "pie", _accepts, _cost, _plan)
