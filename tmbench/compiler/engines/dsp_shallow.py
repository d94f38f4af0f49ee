"""int8 products of one short row with the DSP extension, as tiny dense and recurrent layers have.

Such a layer spends much of its time on fetching its code, so this loop is kept very short.
"""

import numpy as np

from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_shallow import DEEPEST, multiply
from tmbench.compiler.engines.common.pairs import can_store
from tmbench.compiler.engines.common.pipelines import chains_loads
from tmbench.compiler.engines.common.tiles import Tables, Tiling, padded, tiled_engine
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array


def _accepts(work: Product) -> bool:
    """The weights lie among each channel's constants, so they cannot stay compressed."""
    layout = work.layout
    one_row = layout.window.pixels == layout.groups == 1 and layout.depth <= DEEPEST
    plain = work.foldable and work.layer.weights.lookup is None
    return one_row and plain and can_store(work) and work.rescale.shifts_right


def _cost(work: Product) -> float:
    """Four positions take 5.5 cycles on a Cortex-M4, where they also wait 2.5 for flash, and 8 on
    the later cores, where each product waits for the one before. An output takes 13, and the call
    50. With one scale for all channels, other engines fetch 8 bytes less for each."""
    output = 8 * -(-work.layout.depth // 4) + 13
    output += 5 * (work.rescale.uniform and chains_loads(work))
    return output * len(work.channels) + 50


def _tiling(work: Product) -> Tiling:
    rescale, bias = work.folded()
    scales = rescale.dsp_columns().copy()
    scales[-1, 1] -= 2**31  # the sign bit marks the last channel

    def pack(values: Array) -> tuple[Array, int]:
        weights = np.ascontiguousarray(padded(values, 1, 4, 0), np.int8).view(np.int32)
        records = words(np.column_stack([bias, weights, scales])).view(np.int8)
        return records, len(records) // len(values)

    own = {"multiply": multiply(DspOutput(rescale), work.layout.depth)}
    return Tiling(1, len(bias), Tables(None, None, 0), pack, packs_values=True, own=own)


ENGINE = tiled_engine("dsp_shallow", "dsp", _accepts, _cost, _tiling)
