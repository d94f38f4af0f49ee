"""int8 convolution with three taps in x on a Cortex-M4. Two outputs take four products, not six."""

import numpy as np

from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_winograd import multiply
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.pipelines import chains_loads
from tmbench.compiler.engines.common.scratch import scratch_room, with_ram
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words

_GROUP = 4  # pairs of neighbouring pixels whose sums are in registers together
_FEWEST_INPUTS = 24  # with fewer input channels, the gain is not worth the scratch
_DEEPEST = 3 * 2048  # well short of a depth of 2^16, from which its doubled sums could overflow
_MOST_CHANNELS = 2040  # one register points to the outputs of both pixels of a pair


def _scratch_words(work: Product, pixel_pairs: int) -> int:
    """The scratch has the transformed inputs, two channels' transformed weights, and one pixel of
    padding."""
    layout = work.layout
    return (pixel_pairs + 2) * 2 * layout.depth // 3 + layout.tap_depth // 4


def _cycles(work: Product, pixel_pairs: int) -> float:
    layout, channels = work.layout, len(work.channels)
    steps, total = layout.depth // 6, layout.window.pixels // 2
    # For each of four sums, a step is 8 products and 6 loads, which take 16.4 cycles with the loop,
    # and clearing and storing the registers takes 27. The group's 16 outputs take 230.
    group = 4 * (16.4 * steps + 27) + 230
    strips = -(-total // pixel_pairs)
    # In each strip, two channels take 33 for each step to transform their weights, and 90 in calls.
    pair = -(-total // _GROUP) * group + strips * (33 * steps + 90)
    # A pixel pair's inputs take 18 for each step to transform, and 40 for each line to find. A
    # strip is charged 900 for starting these loops again.
    return channels // 2 * pair + total * (18 * steps + 40 * layout.window.y.taps) + 900 * strips


def _pixel_pairs(work: Product) -> int | None:
    """Returns how many pairs of pixels form a strip. Each strip transforms the weights again."""
    counts = range(_GROUP, min(work.layout.window.pixels // 2 + _GROUP, 65), _GROUP)
    return min(
        (count for count in counts if 4 * _scratch_words(work, count) <= scratch_room(work)),
        key=lambda count: with_ram(work, _cycles(work, count), 4 * _scratch_words(work, count)),
        default=None,
    )


def _accepts(work: Product) -> bool:
    layout, x = work.layout, work.layout.window.x
    return (
        chains_loads(work)
        and not work.node.cpu.lean
        and (x.taps, x.stride, x.dilation, x.outputs % 2) == (3, 1, 1, 0)
        and (layout.groups, layout.line_step, layout.tap_depth % 4) == (1, 0, 0)
        and layout.tap_depth >= _FEWEST_INPUTS
        and layout.depth <= _DEEPEST
        and len(work.channels) % 2 == 0
        and layout.output_step <= _MOST_CHANNELS
        and work.foldable
        and work.rescale.output == "int8"
        and _pixel_pairs(work) is not None
    )


def _cost(work: Product) -> float:
    return _cycles(work, _pixel_pairs(work) or _GROUP)


def _plan(work: Product) -> Plan:
    assert work.matrix is not None
    layout, pixel_pairs = work.layout, _pixel_pairs(work) or _GROUP
    # [pair, channel, y, x, word, byte] to [pair, y, word, channel, x, byte]
    taps = work.matrix.reshape(-1, 2, layout.window.y.taps, 3, layout.tap_depth // 4, 4)
    weights = Packed(work.layer.weights, taps.transpose(0, 2, 4, 1, 3, 5).ravel())
    rescale, bias = work.folded()
    table = words(np.column_stack([bias, rescale.dsp_columns()]))
    parameters: dict[str, Parameter] = {
        **layout.parameters(),
        **rescale.parameters(),
        "padding": work.layer.input_zero,
        "tap_depth": layout.tap_depth,
        "channels": len(work.channels),
        "output_step": layout.output_step,
        "pixel_pairs": pixel_pairs,
        "multiply": multiply(
            DspOutput(rescale), layout.depth // 6, pixel_pairs, layout.output_step
        ),
    }
    scratch = Scratch(_scratch_words(work, pixel_pairs), "int32")
    arguments = (work.source, weights, table, scratch, work.to)
    passes = -(-layout.window.pixels // (2 * pixel_pairs))
    call = Call(header(ENGINE.name), "DspWinograd::convolve", parameters, arguments, passes=passes)
    return Plan((call,), layout.window.lead(layout.output_step, layout.pixel_step))


ENGINE: Engine[Product] = Engine("dsp_winograd", Product, "dsp", _accepts, _cost, _plan)
