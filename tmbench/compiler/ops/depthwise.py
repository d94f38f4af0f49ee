"""DEPTHWISE_CONV_2D."""

import numpy as np

from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Lowered, Node, Op, require
from tmbench.compiler.ops.common.convolution import lower_convolution, lower_work
from tmbench.compiler.ops.common.sliding import convolution_window, require_images
from tmbench.compiler.ops.common.weighted import weighted


def depthwise_conv_2d(node: Node) -> Lowered:
    source, weights, output = node.input(0), node.input(1), node.output
    require_images(source, weights, output)
    channels, multiplier = weights.shape[3], node.options["depth_multiplier"]
    layer = weighted(node, source, channels, node.optional(2))
    require(
        weights.shape[0] == 1 and channels == source.shape[3] * multiplier,
        f"its weights of shape {weights.shape} do not suit {source.shape[3]} input channels "
        f"and a depth multiplier of {multiplier}",
    )
    window = convolution_window(node, channels)
    matrix = None
    if weights.data is not None:
        matrix = np.arange(weights.size, dtype=np.int32).reshape(-1, channels).T
        if source.shape[3] == 1:
            return lower_convolution(node, layer, Layout(window, 1, 1, channels), matrix)
    work = Depthwise(node, layer, range(channels), matrix, source, output, window, multiplier)
    return lower_work(work, source)


OPS = {
    "DEPTHWISE_CONV_2D": Op(
        depthwise_conv_2d, ("int8", "int16", "float32"), note="The weights may also be int4."
    ),
}
