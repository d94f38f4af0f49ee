"""What the engines built on simd/int16.h share. They multiply two int16 matrices, for
BATCH_MATMUL."""

from collections.abc import Callable

from tmbench.compiler.engines.assembly.int16_matmul import Tile, multiply
from tmbench.compiler.engines.common.tiles import (
    Tables,
    TiledEngine,
    Tiling,
    interleaved,
    tiled_engine,
)
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Simd

_LONGEST = 1900  # elements from row to row, so that one pointer can reach both rows


def is_plain_product(work: Product) -> bool:
    """Whether the work is only consecutive rows times weights, with one scale and no bias."""
    layout = work.layout
    rows_follow = layout.window == layout.window.flattened() and layout.window.x.taps == 1
    rows_follow &= layout.window.pixels == layout.window.x.size and not layout.gathers
    return rows_follow and work.layer.bias is None and work.rescale.uniform


def _accepts(work: Product) -> bool:
    if not (work.layer.weights.type == "int16" and is_plain_product(work)):
        return False
    # The multiplier has 15 bits, and must fit a word once it is shifted left by 32 - shift.
    shift = work.rescale.scalar_columns()[0, 1]
    return bool(16 <= shift < 63) and max(work.layout.depth, work.layout.output_step) <= _LONGEST


def int16_engine(name: str, needs: Simd, cost: Callable[[Product], float]) -> TiledEngine:
    def tiling(work: Product) -> Tiling:
        layout, scale = work.layout, work.rescale.scalar_columns()[0].tolist()
        pairs, single = divmod(len(work.channels) // layout.groups, 2)
        heights = {"two_rows": 2 * (layout.rows > 1), "one_row": layout.rows % 2}
        own = {
            height + width: multiply(
                Tile(
                    needs == "helium", rows, lanes, blocks, layout.depth, layout.output_step, *scale
                )
            )
            for height, rows in heights.items()
            for width, lanes, blocks in (("", 2, pairs), ("_last_channel", 1, single))
            if rows and blocks
        }
        rows, tables = min(layout.rows, 2), Tables(None, None, 0)
        return Tiling(rows, 2, tables, lambda matrix: interleaved(matrix, 1), own=own)

    return tiled_engine(name, needs, _accepts, cost, tiling)
