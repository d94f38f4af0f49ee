"""Any layer with weights, of any type, on any core, without scratch. It is the slowest engine, and
is there for layers to which the others would give more RAM than TFLM does."""

from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Depthwise, Product, Work
from tmbench.compiler.lowering import Argument, Call, Packed, Parameter
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import DTYPES

_MAC_CYCLES = 12  # two loads, their zero points, the product, and a loop that is not unrolled
_OUTPUT_CYCLES = 90  # to find which taps lie inside the input, and to rescale


def _layout(work: Work) -> Layout:
    """A depthwise layer is a convolution in which each input channel is a group."""
    if isinstance(work, Product):
        return work.layout
    assert isinstance(work, Depthwise)
    channels, inputs = len(work.channels), len(work.channels) // work.multiplier
    return Layout(
        work.window, 1, inputs, channels, groups=inputs, group_input=1, group_output=work.multiplier
    )


def _cost(work: Work) -> float:
    layout = _layout(work)
    return layout.window.pixels * len(work.channels) * (_MAC_CYCLES * layout.depth + _OUTPUT_CYCLES)


def _weights(work: Work, layout: Layout) -> tuple[Argument, int, int]:
    """Returns the weights, and their distances from channel to channel and from tap to tap."""
    if work.matrix is not None:
        return Packed(work.layer.weights, work.matrix.ravel()), layout.depth, layout.tap_depth
    if isinstance(work, Product):
        return work.computed, layout.depth, layout.tap_depth
    return work.layer.weights, 1, len(work.channels)


def _plan(work: Work) -> Plan:
    layer, layout = work.layer, _layout(work)
    rescale, bias = layer.rescale.of(work.channels), layer.plain_bias(work.channels)
    scales = None if rescale.scales is None else words(rescale.scalar_columns())
    weights, channel_step, tap_step = _weights(work, layout)
    parameters: dict[str, Parameter] = {
        **layer.parameters(layer.partial_type(layout.depth, work.values), folded=False),
        **rescale.parameters(),
        **layout.parameters(),
        "channels": len(work.channels) // layout.groups,
        "tap_depth": layout.tap_depth,
        "output_step": layout.output_step,
        "weights_channel_step": channel_step,
        "weights_tap_step": tap_step,
        "has_bias": bias is not None,
        "scale_words": 0 if scales is None else 2,
    }
    arguments = (work.source, weights, bias, scales, work.to)
    call = Call(
        header(ENGINE.name), "Direct::convolve", parameters, arguments, passes=layout.window.pixels
    )
    size = DTYPES[layer.input_type].itemsize
    pixel = layout.output_step * size
    # It writes a pixel's first channels while it still reads that pixel's window.
    return Plan((call,), layout.window.lead(pixel, layout.pixel_step * size) + pixel)


ENGINE: Engine[Work] = Engine("direct", Work, "portable", lambda _: True, _cost, _plan)
