"""FULLY_CONNECTED."""

from tmbench.compiler.engines.common.window import Layout, line_of
from tmbench.compiler.lowering import Lowered, Node, Op, require
from tmbench.compiler.ops.common.convolution import lower_convolution
from tmbench.compiler.ops.common.weighted import weighted


def fully_connected(node: Node) -> Lowered:
    source, weights, output = node.input(0), node.input(1), node.output
    require(len(weights.shape) >= 2, f"its weights have shape {weights.shape}, not two axes")
    require(
        node.options.get("weights_format", "DEFAULT") == "DEFAULT",
        "its weights are shuffled, which TFLM does not undo",
        "Convert the model again with a current converter, which leaves them in order.",
    )
    channels, depth = weights.shape[-2:]
    layer = weighted(node, source, channels, node.optional(2))
    rows = output.size // channels
    require(
        weights.size == channels * depth
        and output.shape[-1:] == (channels,)
        and source.size == rows * depth,
        f"its input {source.shape}, weights {weights.shape} and output {output.shape} do not agree",
    )
    return lower_convolution(node, layer, Layout(line_of(rows), depth, depth, channels))


_TYPES = ("int8", "int16", "float32")

OPS = {
    "FULLY_CONNECTED": Op(
        fully_connected,
        _TYPES,
        note="The weights may also be int4, or have a scale for each channel.",
    ),
}
