"""Products of int16 rows and int8 weights with Helium, where a sum may need 64 bits."""

from tmbench.compiler.engines.common.tiles import Tiling, interleaved, tiled_engine
from tmbench.compiler.engines.common.wide import is_16x8, wide_tiling
from tmbench.compiler.engines.common.work import Product


def _tiling(work: Product) -> Tiling:
    return wide_tiling(work, lambda matrix, lanes: interleaved(matrix, lanes, run=8))


def _cost(work: Product) -> float:
    """Eight products and their loads take 3.6 cycles. An output takes 22, because its sum is
    rescaled in 64 bits, outside the vector unit."""
    return 0.45 * work.macs + 22 * work.layout.window.pixels * len(work.channels)


ENGINE = tiled_engine("helium_wide", "helium", is_16x8, _cost, _tiling)
