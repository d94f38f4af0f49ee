"""int8 convolution by 3x3 with the DSP extension, by Winograd's methods along both axes.

A patch is two lines of two or four outputs. Each output then takes 4 or 3 products for each input
channel in place of 9, or 6.25 with a stride of 2. assembly/dsp_patches_methods.py has the methods.
The weights are transformed as they are read, so they take no more flash.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_patches import BLOCK_CONSTANTS, RECORDS, Loops, multiply
from tmbench.compiler.engines.assembly.dsp_patches_methods import FOUR, STRIDED, TWO
from tmbench.compiler.engines.assembly.dsp_patches_transforms import (
    TAP_ORDER,
    Transforms,
    transform_across,
    transform_down,
    transform_weights,
)
from tmbench.compiler.engines.assembly.thumb2 import FARTHEST
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.lines import channel_lanes
from tmbench.compiler.engines.common.pipelines import chains_loads, predicts_branches
from tmbench.compiler.engines.common.scratch import best_in_ample_room
from tmbench.compiler.engines.common.tiles import in_widening_order
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.numerics.short_rescale import with_small_sums

# The largest value that is divided must not wrap. It is up to 24 times an output's sum, to which
# each input channel can add 7 million.
_LARGEST_BIAS, _DEEPEST = 2**25, 224
_DOWN, _ACROSS = {1: TWO, 2: STRIDED}, {1: (TWO, FOUR), 2: (STRIDED,)}  # by the stride


@dataclass(frozen=True)
class Strip:
    """The groups that are computed together, in pieces of two lines. A group is two patches.

    The last piece of a line, and the last line of pieces, overlap those before so as to be whole.
    """

    layout: Layout
    transforms: Transforms
    groups: int  # in each piece
    pieces: int
    transformed_blocks: int  # all blocks of weights, or one, which is then redone for each strip

    @property
    def pixels(self) -> int:
        """The number of pixels in each line of a piece."""
        return 2 * self.transforms.x.count * self.groups

    @property
    def across(self) -> int:
        return -(-self.layout.window.x.outputs // self.pixels)

    @property
    def all_pieces(self) -> int:
        window = self.layout.window
        return window.batches * -(-window.y.outputs // 2) * self.across

    @property
    def count(self) -> int:
        return -(-self.all_pieces // self.pieces)

    @property
    def scratch_words(self) -> int:
        """This follows the layout that the header describes."""
        k = self.transforms
        block = BLOCK_CONSTANTS + 4 * k.steps * len(k.products)
        line = k.steps * k.columns(self.groups)
        planes = line * len(k.y.sum_of) + line // 2
        blocks = self.transformed_blocks
        rest = max(block, planes) if blocks == 1 else block * blocks + planes
        return RECORDS * k.y.sums * k.x.sums + self.pieces * self.groups * k.group_words + rest


def _blocks(work: Product) -> int:
    return -(-len(work.channels) // 4)


def _strips(work: Product) -> Iterator[Strip]:
    layout, y, x = work.layout, work.layout.window.y, work.layout.window.x
    for across in _ACROSS[x.stride]:
        k = Transforms(work.node.cpu.pipeline, _DOWN[y.stride], across, layout.tap_depth // 2)
        if 4 * k.steps * (k.columns(1) - 1) <= FARTHEST:
            counts = range(1, min(x.outputs // (2 * across.count), 8) + 1)
            sizes = itertools.product(counts, (1, 2, 3, 4, 6, 8), {1, _blocks(work)})
            yield from (Strip(layout, k, *size) for size in sizes)


def _unroll(work: Product, k: Transforms) -> int:
    """A Cortex-M4's flash has a code cache of about 1 KB, which the loop over groups must fit. A
    step takes 44 bytes of that, beside the code for a patch's outputs."""
    most = 32 if predicts_branches(work) else 16
    if chains_loads(work):
        clamps = 2 * k.x.count * DspOutput(work.rescale).clamp_bytes
        most = (8 if k.x is FOUR else 12) - (clamps + 43) // 44
    return max(count for count in range(2, most + 1) if k.steps % count == 0)


def _cycles(work: Product, strip: Strip) -> float:
    k, blocks, chained = strip.transforms, _blocks(work), chains_loads(work)
    products, sums = len(k.products), k.y.sums * k.x.sums
    # A step is 14 instructions, and a Cortex-M4's loads add 2. A pass takes 6 more, and a sum 18 to
    # store and 20 to load and transform. An output takes 8.
    step = 14 + 2 * chained + 6 / _unroll(work, k)
    group = products * k.steps * step + 38 * sums + 8 * 16 * k.x.count
    # A step's inputs take 8 or 11 for each product to transform along x, and 4 for each word of the
    # planes. A piece's calls take 300, or 900 if the code is fetched again.
    piece = strip.groups * (blocks * group + (5 + 1.5 * k.x.count) * products * k.steps)
    piece += 4 * k.columns(strip.groups) * k.y.reach * k.steps + (900 if chained else 300)
    # A step of a block's weights takes 14 for each product, and 50 to wait for a small cache.
    weights = blocks * (k.steps * (14 * products + 50 * chained) + (1200 if chained else 200))
    again = strip.count if strip.transformed_blocks < blocks else 1
    # Its code is longer than that of other engines, and takes 2,000 more to fetch the first time.
    return (
        2000 + strip.all_pieces * piece + again * weights + strip.count * (600 if chained else 60)
    )


@lru_cache(maxsize=1)  # accepting, costing and planning the same work all ask for it
def _best_strip(work: Product) -> Strip | None:
    return best_in_ample_room(work, _strips(work), _cycles, lambda strip: 4 * strip.scratch_words)


def _accepts(work: Product) -> bool:
    layout, y, x = work.layout, work.layout.window.y, work.layout.window.x
    return (
        all(axis.taps == 3 and axis.dilation == 1 and axis.stride in _DOWN for axis in (y, x))
        and y.outputs >= 2
        and (layout.groups, layout.tap_depth % 4, layout.pixel_step) == (1, 0, layout.tap_depth)
        and layout.tap_depth <= _DEEPEST
        and len(work.channels) >= 4
        and work.foldable
        and work.rescale.output == "int8"
        and work.rescale.shifts_right
        and np.abs(work.folded()[1]).max() <= _LARGEST_BIAS
        and _best_strip(work) is not None
    )


def _cost(work: Product) -> float:
    strip = _best_strip(work)
    assert strip is not None
    return _cycles(work, strip)


def _lead(strip: Strip) -> int:
    """Unless a strip is whole lines, it writes one line beyond the inputs that are still needed."""
    layout, window = strip.layout, strip.layout.window
    lead = window.lead(layout.output_step, layout.pixel_step)
    if strip.pieces % strip.across == 0 and window.y.outputs % 2 == 0:
        return lead
    return lead + strip.pixels * strip.across * layout.output_step


def _plan(work: Product) -> Plan:
    strip = _best_strip(work)
    assert strip is not None and work.matrix is not None and work.values is not None
    layout, k, lanes = work.layout, strip.transforms, channel_lanes(len(work.channels), 4)
    rescale, bias = work.folded()
    short = with_small_sums(rescale, bias, work.values, 0)
    if short and short.offsets.max() > _LARGEST_BIAS:
        short = None
    columns = np.column_stack(
        [short.offsets, short.multipliers, short.addends]
        if short
        else [bias, rescale.dsp_columns()]
    )
    columns[:, 0] *= k.y.bias_factor * k.x.bias_factor
    table = words(np.hstack([columns[lanes].reshape(len(lanes), -1), lanes[:, :1]]))

    taps = in_widening_order(work.matrix.reshape(-1, layout.tap_depth)).reshape(-1, 9, k.steps, 2)
    # [block, channel, tap, step, input] to [block, step, word, input, half]
    by_step = taps[:, TAP_ORDER][lanes].transpose(0, 3, 1, 2, 4)
    weights = Packed(work.layer.weights, by_step.reshape(-1, 2, 2).swapaxes(1, 2).ravel())

    shift = short.shift if short else None
    loops = Loops(
        k, DspOutput(rescale), shift, _unroll(work, k), layout.output_step, layout.output_line
    )
    parameters: dict[str, Parameter] = {
        **layout.parameters(),
        "depth": layout.tap_depth,
        "input_lines": k.y.reach,
        "planes": len(k.y.sum_of),
        "columns": k.columns(strip.groups),
        "pixels": strip.pixels,
        "padding": work.layer.input_zero,
        "transform_down": transform_down(k, strip.groups),
        "transform_across": transform_across(k, strip.groups),
        "transform_weights": transform_weights(k),
        "multiply": multiply(loops),
        "passes": tuple(loops.passes),
        "sums": len(loops.passes),
        "blocks": _blocks(work),
        "transformed_blocks": strip.transformed_blocks,
        "block_words": loops.block_words,
        "group_words": k.group_words,
        "piece_groups": strip.groups,
        "pieces": strip.pieces,
        "output_step": layout.output_step,
    }
    arguments = (work.source, weights, table, Scratch(strip.scratch_words, "int32"), work.to)
    passes = strip.count if strip.transformed_blocks < _blocks(work) else 1
    call = Call(header(ENGINE.name), "DspPatches::convolve", parameters, arguments, passes=passes)
    return Plan((call,), _lead(strip))


ENGINE: Engine[Product] = Engine("dsp_patches", Product, "dsp", _accepts, _cost, _plan)
