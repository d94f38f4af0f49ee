"""int8 products of one row on the Cortex-M0 and M0+. Two multiplications make four products."""

import numpy as np

from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_NAME = "scalar_fours"
_LANES = 4
_BATCH = 64  # channels whose sums are in the scratch together
_SEGMENT = 128  # positions that are in the tile together
_DEEPEST = 2**16  # a position is stored in 16 bits
_HEAVIEST = 255  # the most that the sizes of four weights may add up to: 128 times it fits 16 bits
# Each large weight takes four more bytes of flash. A layer may have this many, or this share.
_FEW_LARGE, _SMALL_SHARE = 512, 0.01


def _split(work: Product) -> tuple[Array, Array]:
    """Splits the weights into two matrices. In the first, the sum of every four products fits 16
    bits. The second has the large weights that were taken out for that."""
    assert work.values is not None
    whole = padded(work.values, _LANES, 4, 0).astype(np.int16)
    fours = whole.reshape(-1, 4).copy()
    while (heavy := np.flatnonzero(np.abs(fours).sum(axis=1) > _HEAVIEST)).size:
        fours[heavy, np.abs(fours[heavy]).argmax(axis=1)] = 0
    small = fours.reshape(whole.shape)
    return small, whole - small


def _accepts(work: Product) -> bool:
    layout = work.layout
    return (
        scalar_core(work).thumb1
        and not work.node.cpu.lean
        and work.foldable
        and work.has_plain_weights
        and (layout.window.pixels, layout.groups, layout.gathers) == (1, 1, False)
        and layout.depth <= _DEEPEST
        and int(np.count_nonzero(_split(work)[1])) <= max(_FEW_LARGE, _SMALL_SHARE * work.macs)
    )


def _packed(batch: Array) -> Array:
    four_words = (batch + 128).astype(np.uint8).view("<u4")
    segments = np.split(four_words, range(_SEGMENT // 4, four_words.shape[1], _SEGMENT // 4), 1)
    blocks = (part.reshape(-1, _LANES, part.shape[1]).swapaxes(1, 2) for part in segments)
    return np.concatenate([block.ravel() for block in blocks])


def _listed(batch: Array) -> Array:
    channels, positions = np.nonzero(batch)
    entries = positions << 16 | channels << 8 | batch[channels, positions] & 0xFF
    return np.append(len(entries), entries).astype(np.uint32)


def _plan(work: Product) -> Plan:
    outputs, depth = outputs_of(work), work.layout.depth
    small, large = (np.split(part, range(_BATCH, len(part), _BATCH)) for part in _split(work))
    segment = min(depth, _SEGMENT)
    parameters: dict[str, Parameter] = {
        **work.rescale.parameters(),
        **outputs.parameters(),
        "depth": depth,
        "channels": len(work.channels),
        "batch": _BATCH,
        "segment": segment,
    }
    arguments = (
        work.source,
        np.concatenate([_packed(batch) for batch in small]),
        np.concatenate([_listed(batch) for batch in large]),
        words(padded(outputs.bias[:, None], _LANES, 1, 0)),
        words(outputs.scales),
        Scratch(3 * -(-segment // 4), "uint32"),
        Scratch(len(small[0]), "int32"),
        work.to,
    )
    return Plan((Call(header(_NAME), "ScalarFours::multiply", parameters, arguments),), None)


def _cost(work: Product) -> float:
    """Four positions take 39 cycles for a block of four channels, and 36 to stage. A block takes 28
    to start each segment, a segment 70 in calls, a large weight 20, and a channel 8 beside its
    output."""
    depth, channels = work.layout.depth, len(work.channels)
    fours, segments = -(-depth // 4), -(-depth // _SEGMENT)
    blocks, batches = -(-channels // _LANES), -(-channels // _BATCH)
    return (
        blocks * (39 * fours + 28 * segments)
        + 36 * fours * (batches if segments > 1 else 1)
        + 70 * segments * batches
        + 20 * int(np.count_nonzero(_split(work)[1]))
        + channels * (8 + scalar_core(work).output)
    )


ENGINE: Engine[Product] = Engine(_NAME, Product, "portable", _accepts, _cost, _plan)
