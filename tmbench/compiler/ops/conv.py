"""CONV_2D."""

from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.lowering import Lowered, Node, Op, require
from tmbench.compiler.ops.common.convolution import lower_convolution
from tmbench.compiler.ops.common.sliding import convolution_window, require_images
from tmbench.compiler.ops.common.weighted import weighted


def conv_2d(node: Node) -> Lowered:
    source, weights = node.input(0), node.input(1)
    require_images(source, weights, node.output)
    channels, depth = weights.shape[0], weights.shape[3]
    layer = weighted(node, source, channels, node.optional(2))
    groups, left_over = divmod(source.shape[3], depth)
    require(
        left_over == 0 and channels % groups == 0,
        f"its weights of shape {weights.shape} do not suit {source.shape[3]} input channels",
    )
    window = convolution_window(node, channels).flattened()
    layout = Layout(
        window,
        depth,
        source.shape[3],
        channels,
        groups=groups,
        group_input=depth,
        group_output=channels // groups,
    )
    return lower_convolution(node, layer, layout)


OPS = {
    "CONV_2D": Op(
        conv_2d,
        ("int8", "int16", "float32"),
        note="The weights may also be int4. Grouped convolutions run too.",
    )
}
