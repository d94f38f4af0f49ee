"""Reads and checks the operands that convolutions and fully connected layers have in common."""

from tmbench.compiler.engines.common.work import Weighted
from tmbench.compiler.lowering import Node, Obstacle, require
from tmbench.compiler.numerics import quantization
from tmbench.compiler.numerics.rescale import Rescale, channel_scales, float_rescale
from tmbench.model.graph import Tensor

_WEIGHT_TYPES = {"int8": ("int8", "int4"), "int16": ("int8",), "float32": ("float32",)}


def weighted(node: Node, source: Tensor, channels: int, bias: Tensor | None) -> Weighted:
    """Returns the layer's operands and rescaling. The weights are input 1 of the node."""
    weights, output = node.input(1), node.output
    require(output.type == source.type, f"its input is {source.type}, its output {output.type}")
    require(
        weights.type in _WEIGHT_TYPES[source.type],
        f"its input is {source.type}, but its weights are {weights.type}",
        f"Convert the model so that they are {' or '.join(_WEIGHT_TYPES[source.type])}.",
    )
    require(weights.type != "int4" or weights.data is not None, "its int4 weights are not constant")
    require(source.size and weights.size and output.size, "it has an empty tensor")
    total = _sum_type(node, source, bias)
    check_bias(bias, channels, total, widens=node.name == "TRANSPOSE_CONV")
    activation = node.options.get("fused_activation_function", "NONE")
    if source.type == "float32":
        return Weighted(source.type, weights, bias, float_rescale(activation))

    is_matrix = node.name == "FULLY_CONNECTED"
    scales = channel_scales(source, weights, float(quantization.scale(output)), channels)
    # TFLM's 16-bit convolutions ignore zero points, and all of them ignore those of the weights.
    has_zeros = is_matrix or source.type == "int8"
    input_zero, output_zero = (
        quantization.zero_point(tensor) if has_zeros else 0 for tensor in (source, output)
    )
    one_scale = len(quantization.scales(weights)) == 1
    weight_zero = quantization.zero_point(weights) if is_matrix and one_scale else 0
    low, high = quantization.activation_range(activation, output)
    rescale = Rescale(total, output.type, low, high, output_zero, scales)
    return Weighted(source.type, weights, bias, rescale, input_zero, weight_zero)


def constant_weights(node: Node, position: int) -> Tensor:
    tensor = node.input(position)
    if tensor.data is None:
        raise Obstacle(
            f"its weights {tensor.name!r} are computed at run time",
            "Freeze them as constants, or use --runtime tflm.",
        )
    return tensor


def check_bias(bias: Tensor | None, channels: int, total: str, widens: bool = False) -> None:
    if bias is None:
        return
    require(bias.size == channels, f"it has {bias.size} biases for {channels} output channels")
    widened = widens and (bias.type, total) == ("int16", "int64") and bias.data is not None
    require(
        bias.type == total or widened,
        f"TFLM would misread its {bias.type} bias as {total}",
        f"Convert the model so that the bias is {total}.",
    )


def _sum_type(node: Node, source: Tensor, bias: Tensor | None) -> str:
    if source.type != "int16":
        return "int32" if source.type == "int8" else "float32"
    stated = bias.type if bias else str(node.options.get("quantized_bias_type")).lower()
    return "int32" if stated == "int32" and node.name in ("CONV_2D", "FULLY_CONNECTED") else "int64"
