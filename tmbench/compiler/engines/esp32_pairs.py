"""int8 products by the method of `scalar_pairs`, in the scalar instructions of the ESP32 and the
ESP32-S3. Its zero-overhead loop never waits, and it rescales with one long multiplication."""

import numpy as np

from tmbench.compiler.engines import scalar_pairs
from tmbench.compiler.engines.common import pair_tile
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.engines.pie.outputs import Outputs, table_for
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch

_NAME = "esp32_pairs"
_STEP = 2  # the positions in a step


def _accepts(work: Product) -> bool:
    if work.node.cpu.isa not in ("lx6", "lx7") or not pair_tile.fits(work):
        return False
    assert work.values is not None
    # The lower half of a step's sum must lie from -2 * 127 * 128 to 2^15 - 1. Only two weights of
    # -128 can take it outside.
    fits = not np.all(padded(work.values, 1, _STEP, 0).reshape(-1, _STEP) == -128, axis=1).any()
    return fits and work.rescale.output == "int8" and not len(table_for(work).unusual)


def _plan(work: Product) -> Plan:
    layout = work.layout
    assert work.matrix is not None
    order = padded(work.matrix, 1, _STEP)
    parameters: dict[str, Parameter] = {
        **pair_tile.parameters(work, step=_STEP),
        **Outputs.of(work.rescale).parameters(),
        "stored_depth": order.shape[1],
    }
    arguments = (
        *(work.source, Packed(work.layer.weights, order.ravel()), table_for(work).arguments[0]),
        pair_tile.patches(layout),
        Scratch(pair_tile.pairs_in_tile(work) * order.shape[1], "int32"),
        work.to,
    )
    passes = pair_tile.pairs_and_tiles(work)[1]
    call = Call(header(_NAME), "convolve_esp32_pairs", parameters, arguments, passes=passes)
    return Plan((call,), layout.window.lead(layout.output_step, layout.pixel_step))


def _cost(work: Product) -> float:
    """A step takes 9 cycles for each pair of rows, and 4 for its weights. A channel takes 25 to
    start, and an output 10. Staging a pair takes 7 for each position, and 60 to start."""
    layout, channels = work.layout, len(work.channels)
    pairs, tiles = pair_tile.pairs_and_tiles(work)
    steps = -(-layout.depth // _STEP)
    pair = 9 * steps * channels + layout.groups * (7 * layout.depth + 60)
    tile = channels * (4 * steps + 25) + 60 * layout.groups
    cycles = pairs * pair + tiles * tile + 10 * layout.window.pixels * channels
    # The estimate of `scalar_pairs` leaves out its stalls. With them, it is always the slower.
    return min(cycles, 0.99 * scalar_pairs.ENGINE.cost(work))


ENGINE: Engine[Product] = Engine(_NAME, Product, "portable", _accepts, _cost, _plan)
