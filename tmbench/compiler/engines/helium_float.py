"""float32 products with Helium."""

from tmbench.compiler.engines.common.tiles import Tiling, interleaved, scalar_tables, tiled_engine
from tmbench.compiler.engines.common.work import Product


def _accepts(work: Product) -> bool:
    return work.layer.input_type == "float32" and work.matrix is not None


def _cost(work: Product) -> float:
    """For four channels, a position takes 2.2 cycles, two of them in the multiplier, and the
    outputs take 14. A row takes 25 in calls, and gathering it 30 and one for each position."""
    layout = work.layout
    row = 25 + layout.gathers * (30 + layout.depth)
    vectors = -(-len(work.channels) // layout.groups // 4)
    return layout.window.pixels * layout.groups * (vectors * (2.2 * layout.depth + 14) + row)


def _tiling(work: Product) -> Tiling:
    rows, lanes = min(work.layout.rows, 3), 8 if work.layout.rows > 1 else 16
    return Tiling(rows, lanes, scalar_tables(work), lambda matrix: interleaved(matrix, lanes))


ENGINE = tiled_engine("helium_float", "helium", _accepts, _cost, _tiling)
