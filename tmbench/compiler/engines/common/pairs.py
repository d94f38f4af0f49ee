"""Packs the weights of two channels into one 16-bit half, as 256 * second + first.

SMLAD on the halves as they are gives 256 * (the second channel's sum) + (the first's), and on their
low bytes the first's alone. So one SXTB16 serves four weights, where it usually takes two.
"""

import numpy as np

from tmbench.compiler.engines.common.tiles import in_widening_order, padded
from tmbench.compiler.engines.common.work import Product, Work
from tmbench.model.graph import Array


def can_pair(work: Product, starts: Array | int = 0) -> bool:
    """Whether the weights can be packed in pairs. That changes their values, so compressed weights
    cannot. `starts` is how far from 0 each channel's sum begins."""
    if not work.foldable or work.layer.weights.lookup is not None or not can_store(work):
        return False
    assert work.values is not None
    # 256 times a sum must fit in 32 bits, and a half must hold the borrow of its low byte.
    largest = (work.largest_sums + starts).max()
    return bool(largest < 2**23 and work.values.min() > -128)


def can_store(work: Work) -> bool:
    """Whether assembly/dsp_output.py can make its outputs."""
    rescale = work.rescale
    whole_int16 = (rescale.low, rescale.high, rescale.zero_point) == (-(2**15), 2**15 - 1, 0)
    return rescale.output == "int8" or whole_int16


def in_pairs(blocks: Array) -> Array:
    """Packs weights given as [block, channel, position] into words as [block, step, pair].

    A step takes two positions.
    """
    count, channels, depth = blocks.shape
    pairs = blocks.reshape(count, channels // 2, 2, depth // 2, 2).astype(np.int16)
    halves = pairs[:, :, 0] + 256 * pairs[:, :, 1]
    return np.ascontiguousarray(halves.swapaxes(1, 2), np.int16).view(np.int32)[..., 0]


def widened(values: Array) -> Array:
    """Returns each channel's weights in the order in which a row is widened, padded to an even
    number."""
    return padded(in_widening_order(values), 1, 2, 0)
