"""int8 products on RISC-V, with two rows in each multiplication, as in `scalar_pairs`.

Here each chunk is as long as its weights allow, so the two rows' sums are separated less often.
"""

from typing import NamedTuple

import numpy as np

from tmbench.compiler.engines.common import pair_tile
from tmbench.compiler.engines.common.chunks import HALF, Chunks, chunks_of
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.engines.common.scratch import scratch_room
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words

_NAME = "scalar_chunks"
# The most bytes of weights in one pass. The ESP32-C3's flash cache has 16 KB. The code takes 5 KB
# of that, or 8 KB with a second loop for a last, smaller tile. Lines that compete for a set lose
# more, so passes are smaller still where the tiles are kept and a pass costs next to nothing.
_PASS_BYTES, _SMALLER_PASS_BYTES, _SMALLEST_PASS_BYTES = 10_500, 6000, 4000
_TABLE_BYTES = 24  # for each channel, at most


def _chunks(work: Product) -> Chunks:
    assert work.values is not None
    return chunks_of(work.values)


def _accepts(work: Product) -> bool:
    plain = work.has_plain_weights and work.layout.groups == 1
    return scalar_core(work).riscv and plain and pair_tile.fits(work)


class _Passes(NamedTuple):
    """Every tile reads the weights again, so they are taken in parts that stay in a flash cache."""

    channels: int  # in each pass
    number: int = 1
    keeps_tiles: bool = False  # if not, each pass reads the input again, so that must stay intact


def _passes(work: Product) -> _Passes:
    channels, (pairs, tiles) = len(work.channels), pair_tile.pairs_and_tiles(work)
    size = _chunks(work).stream.size + _TABLE_BYTES * channels
    two_loops = pairs < tiles * pair_tile.pairs_in_tile(work)
    room = _SMALLER_PASS_BYTES if two_loops else _PASS_BYTES
    if work.node.cpu.lean or tiles == 1 or size <= room or channels <= 2:
        return _Passes(channels)
    keeps_tiles = 4 * pairs * work.layout.depth <= scratch_room(work)
    count = -(-size // (_SMALLEST_PASS_BYTES if keeps_tiles else room))
    in_each = 2 * -(-channels // (2 * count))
    return _Passes(in_each, -(-channels // in_each), keeps_tiles)


def _plan(work: Product) -> Plan:
    layout, chunks, outputs = work.layout, _chunks(work), outputs_of(work)
    channels, passes = len(work.channels), _passes(work)
    pairs, tiles = pair_tile.pairs_and_tiles(work)
    staged = pairs if passes.keeps_tiles else pair_tile.pairs_in_tile(work)
    # Both halves of a channel's total start at its bias, less the HALF that each chunk will add.
    bias = outputs.bias[chunks.order]
    totals = bias * (2**16 + 1) - HALF * chunks.counts.repeat(2)[:channels]
    shared = len(outputs.scales) == 1
    table = np.column_stack([totals, bias, *([] if shared else [outputs.scales[chunks.order]])])
    parameters: dict[str, Parameter] = {
        **pair_tile.parameters(work, step=1),
        **outputs.parameters(),
        "matched": chunks.matched,
        "pass_channels": passes.channels,
        "keeps_tiles": passes.keeps_tiles,
    }
    arguments = (
        work.source,
        chunks.stream,
        words(padded(table, 2, 1, 0)),
        words(outputs.scales) if shared else None,
        pair_tile.patches(layout),
        Scratch(staged * layout.depth, "int32"),
        work.to,
    )
    reads = tiles if passes.number == 1 else 1
    call = Call(header(_NAME), "convolve_scalar_chunks", parameters, arguments, passes=reads)
    lead = layout.window.lead(layout.output_step, layout.pixel_step)
    return Plan((call,), lead if passes.number == 1 or passes.keeps_tiles else None)


def _cost(work: Product) -> float:
    """For a pair of rows and a block of two channels, a position takes 5 cycles, a chunk 6 to part
    its sums, and the block 8 to start and end them. For a tile, a position takes 2 to load its
    weights, a chunk 7 to find its code, a block 30, and a pass 80 in calls. Staging a pair takes
    5.5 for each position, and 40 to start."""
    depth, counts, passes = work.layout.depth, _chunks(work).counts, _passes(work)
    blocks, chunks = len(counts), int(counts.sum())
    staging = (5.5 * depth + 40) * (1 if passes.keeps_tiles else passes.number)
    pair = blocks * (5 * depth + 8) + 6 * chunks + staging
    tile = blocks * (2 * depth + 30) + 7 * chunks + 80 * passes.number
    pairs, tiles = pair_tile.pairs_and_tiles(work)
    outputs = work.layout.window.pixels * len(work.channels) * scalar_core(work).output
    return pairs * pair + tiles * tile + outputs + pair_tile.padding_cycles(work)


ENGINE: Engine[Product] = Engine(_NAME, Product, "portable", _accepts, _cost, _plan)
