"""int8 products on any core, with two rows in each 32-bit multiplication."""

import numpy as np

from tmbench.compiler.engines.common import pair_tile
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.engines.common.tiles import interleaved, padded
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_NAME = "scalar_pairs"
# With blocks of 12 channels, the Thumb-1 loop needs no instruction to step through the weights. The
# last block is padded, by at most an eighth or a few bytes. A block must stay in a flash cache.
_WIDE_LANES, _FEW_BYTES, _DEEPEST_WIDE = 12, 1280, 640
_LONGEST_RUN = 255  # a run's length is stored as a byte
# The range of a chunk's lower half. The header rounds with the same figure.
_LOWEST_HALF, _HIGHEST_HALF = -2 * 127 * 128, 2**15 - 1


def _fit(values: Array, positions: int) -> Array:
    """Returns whether each channel's chunks of that many positions fit, whatever the inputs are."""
    chunks = values[:, : values.shape[1] // positions * positions].astype(np.int32)
    chunks = chunks.reshape(len(values), -1, positions)
    positive, negative = chunks.clip(min=0).sum(axis=2), chunks.clip(max=0).sum(axis=2)
    lowest, highest = 127 * negative - 128 * positive, 127 * positive - 128 * negative
    return np.asarray((lowest >= _LOWEST_HALF) & (highest <= _HIGHEST_HALF))


def _accepts(work: Product) -> bool:
    if not pair_tile.fits(work):
        return False
    assert work.values is not None
    # Only two weights of -128 overflow a step.
    return bool(work.values.min() > -128 or _fit(work.values, 2).all())


def _lanes(work: Product) -> int:
    core, depth = scalar_core(work), work.layout.depth
    channels = len(work.channels) // work.layout.groups
    if core.thumb1 and depth <= _DEEPEST_WIDE and work.layer.weights.lookup is None:
        unused = -channels % _WIDE_LANES
        if 8 * unused <= channels or unused * depth * work.layout.groups <= _FEW_BYTES:
            return _WIDE_LANES
    return min(core.pair_lanes, channels)


def _runs(work: Product) -> Array | None:
    """Returns, block after block, the lengths of the runs of fours that each fit a chunk. Every run
    but a block's last is followed by a four that does not fit. Returns None if too few fit."""
    assert work.values is not None
    if not scalar_core(work).fours or work.layout.depth < 8:
        return None
    lanes = _lanes(work)
    groups = np.split(work.values, work.layout.groups)
    fit = _fit(np.concatenate([padded(group, lanes, 2, 0) for group in groups]), 4)
    fit = np.asarray(fit.reshape(-1, lanes, fit.shape[1]).all(axis=1))
    fit[:, _LONGEST_RUN :: _LONGEST_RUN + 1] = False
    if fit.mean() < 0.5:
        return None
    stops = np.flatnonzero(~np.pad(fit, ((0, 0), (0, 1))))
    return (np.diff(stops, prepend=-1) - 1).astype(np.uint8)


def _plan(work: Product) -> Plan:
    layout = work.layout
    assert work.matrix is not None
    runs, outputs = _runs(work), outputs_of(work)
    lanes, thumb1 = _lanes(work), scalar_core(work).thumb1
    groups = np.split(work.matrix, layout.groups)
    if thumb1:
        groups = [padded(group, lanes, 1) for group in groups]
    order = np.concatenate([interleaved(group, lanes, 2)[0] for group in groups])
    stored_depth = layout.depth + layout.depth % 2
    parameters: dict[str, Parameter] = {
        **pair_tile.parameters(work, step=2),
        **outputs.parameters(),
        "lanes": lanes,
        "thumb1": thumb1,
        "group_weights": order.size // layout.groups,
        "stored_depth": stored_depth,
        "fours": runs is not None,
    }
    arguments = (
        *(work.source, Packed(work.layer.weights, order), runs),
        *(words(outputs.bias), words(outputs.scales)),
        pair_tile.patches(layout),
        Scratch(pair_tile.pairs_in_tile(work) * stored_depth, "int32"),
        work.to,
    )
    passes = pair_tile.pairs_and_tiles(work)[1]
    call = Call(header(_NAME), "convolve_scalar_pairs", parameters, arguments, passes=passes)
    return Plan((call,), layout.window.lead(layout.output_step, layout.pixel_step))


def _cost(work: Product) -> float:
    """For a pair of rows and one channel, a position takes 3.2 cycles to multiply, add and part the
    two sums, and the lanes share the load of its inputs. Staging a pair takes two loads, a store
    and 4 cycles to pack each position, and 60 to start. A tile loads and steps past each weight,
    takes about two outputs' time to set up each channel, and 100 in calls."""
    core, layout, channels = scalar_core(work), work.layout, len(work.channels)
    all_pairs, tiles = pair_tile.pairs_and_tiles(work)
    position = 3.2 + min(core.load, 1.5) / min(core.pair_lanes, channels)
    staging = layout.depth * (3 * core.load + 4) + 60
    pair = layout.depth * channels * position + layout.groups * staging
    tile = channels * (layout.depth * (core.load + 1) + 2 * core.output) + 100 * layout.groups
    outputs = layout.window.pixels * channels * core.output
    return all_pairs * pair + tiles * tile + outputs + pair_tile.padding_cycles(work)


ENGINE: Engine[Product] = Engine(_NAME, Product, "portable", _accepts, _cost, _plan)
