"""What the `offsets` engines share. They take int8 products whose zero points cannot go into the
biases, and subtract the zero points from both operands as they widen them."""

from collections.abc import Callable

from tmbench.compiler.engines.common.tiles import (
    LARGEST_TILE,
    TiledEngine,
    Tiling,
    interleaved,
    scalar_tables,
    tiled_engine,
)
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Simd


def offsets_engine(
    name: str, needs: Simd, cost: Callable[[Product], float], run: int
) -> TiledEngine:
    """Makes an engine that copies up to four rows to a tile, `run` positions at a time, and reads
    the weights in the model's order."""

    def tiling(work: Product) -> Tiling:
        rows, tables = min(work.layout.rows, 4), scalar_tables(work)
        return Tiling(rows, 1, tables, lambda m: interleaved(m, 1), staged_bytes=2, staged_run=run)

    return tiled_engine(name, needs, _accepts, cost, tiling)


def _accepts(work: Product) -> bool:
    fits = 8 * work.layout.depth <= LARGEST_TILE
    return fits and work.layer.input_type == "int8" and not work.foldable
