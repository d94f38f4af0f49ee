"""int8 products with the DSP extension: one row, read where it is, by pairs of channels."""

import numpy as np

from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_row import Blocks, multiply
from tmbench.compiler.engines.common.pairs import (
    can_pair,
    can_store,
    in_pairs,
    widened,
)
from tmbench.compiler.engines.common.pipelines import chains_loads
from tmbench.compiler.engines.common.tiles import (
    Tables,
    Tiling,
    in_widening_order,
    padded,
    tiled_engine,
)
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_LANES = 6
_OVERREAD = 12  # bytes after the weights, since the loop for later cores loads one step too far


def _accepts(work: Product) -> bool:
    return work.foldable and can_store(work)


def _is_paired(work: Product) -> bool:
    """Whether the weights are packed in pairs. A sum starts at its bias, so that must fit too."""
    return can_pair(work, np.abs(work.folded()[1]))


def _paired_biases(bias: Array, groups: int) -> Array:
    paired = bias.reshape(groups, -1).copy()
    paired[:, 1::2] = 256 * paired[:, 1::2] + paired[:, :-1:2]
    return paired.ravel()


def _pack_indices(matrix: Array) -> tuple[Array, int]:
    rows = padded(in_widening_order(matrix), 2, 2)
    blocks = np.split(rows, range(_LANES, len(rows), _LANES))
    # [pair, channel, step, position] to [step, pair, position, channel]
    parts = [block.reshape(len(block) // 2, 2, -1, 2).transpose(2, 0, 3, 1) for block in blocks]
    return np.concatenate([*(part.ravel() for part in parts), [-1] * _OVERREAD]), rows.shape[1]


def _pack_pairs(values: Array) -> tuple[Array, int]:
    rows = padded(widened(values), 2, 1, 0)
    whole = len(rows) // _LANES * _LANES
    parts = rows[:whole].reshape(-1, _LANES, rows.shape[1]), rows[None, whole:]
    packed = np.concatenate([in_pairs(part).ravel() for part in parts if part.size])
    return np.pad(packed.view(np.int8), (0, _OVERREAD)), rows.shape[1]


def _tiling(work: Product) -> Tiling:
    rescale, bias = work.folded()
    columns = rescale.dsp_columns()
    scales = (words(columns[:1]), 0) if rescale.uniform else (words(columns), 2)
    paired = _is_paired(work)
    # The loop loads biases two at a time, so one more follows the last.
    bias = np.append(_paired_biases(bias, work.layout.groups) if paired else bias, 0)
    output, chained, depth = DspOutput(rescale), chains_loads(work), work.layout.depth
    whole, left = divmod(len(work.channels) // work.layout.groups, _LANES)
    own = {
        name: multiply(Blocks(output, chained, paired, rescale.uniform, depth, lanes, count))
        for name, lanes, count in (("whole_blocks", _LANES, whole), ("last_block", left, 1))
        if lanes and count
    }
    pack = _pack_pairs if paired else _pack_indices
    return Tiling(1, _LANES, Tables(words(bias), *scales), pack, packs_values=paired, own=own)


def _cost(work: Product) -> float:
    """In a step, a pair of channels takes a load, two products and one widening, or two if they are
    not paired. On a Cortex-M4 it also waits 2.5 cycles for flash, which each row reads again. Each
    block takes 3 to load and widen the step's inputs, and gathering them takes 2. Then a pair's
    outputs take 20, a block takes 35 to start and end, and the calls take 90."""
    layout = work.layout
    pairs, blocks = (-(-len(work.channels) // layout.groups // lanes) for lanes in (2, _LANES))
    pair = (4 if _is_paired(work) else 5) + (2.5 if chains_loads(work) else 0)
    step = pair * pairs + 3 * blocks + 2 * layout.gathers
    row = step * layout.depth / 2 + 20 * pairs + 35 * blocks + 90
    return layout.window.pixels * layout.groups * row


ENGINE = tiled_engine("dsp_row", "dsp", _accepts, _cost, _tiling)
