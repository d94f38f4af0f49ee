"""Merges into a float layer the scale, the bias and the activation that ONNX writes after it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tmbench.converter.net import Net, floats, reading, with_input, with_options
from tmbench.converter.weighted_layers import WEIGHTED
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Array, Tensor

# for each tensor that was replaced, the one that now holds its values
Moved = Mapping[Tensor, Tensor]

_TAKE_ACTIVATIONS = ("ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "MUL", "SUB")
ACTIVATION = "fused_activation_function"


def fuse(net: Net) -> tuple[Net, Moved]:
    """A fused layer keeps its output tensor and name, which then hold the later result."""
    readers = Counter([*net.outputs, *(t for op in net.operators for t in op.inputs)])
    operators: list[LinkedOperator] = []
    makers: dict[Tensor, int] = {}
    moved: dict[Tensor, Tensor] = {}
    last: dict[Tensor, Tensor] = {}  # for each fused layer's output, the latest that it stands for
    for original in net.operators:
        op = reading(original, moved)
        computed = [t for t in op.inputs if t and t.data is None]
        source = computed[0] if len(computed) == 1 else None
        if source in makers and source and readers[last.get(source, source)] == 1:
            fits = source.type == "float32" and op.output.shape == source.shape
            if fits and (fused := _fused(operators[makers[source]], op)):
                operators[makers[source]] = fused
                moved[op.output], last[source] = source, op.output
                continue
        makers |= dict.fromkeys(op.outputs, len(operators))
        operators.append(op)
    outputs = tuple(moved.get(tensor, tensor) for tensor in net.outputs)
    # No tensor now holds what a layer gave before the next step was fused into it.
    gone = Tensor("gone", "float32", ())
    stands_for = {old: new if last[new] is old else gone for old, new in moved.items()}
    return replace(net, operators=tuple(operators), outputs=outputs), stands_for | dict.fromkeys(
        last, gone
    )


def _fused(layer: LinkedOperator, op: LinkedOperator) -> LinkedOperator | None:
    if layer.options.get(ACTIVATION, "NONE") != "NONE":
        return None
    if op.name in ("RELU", "RELU6") and layer.name in _TAKE_ACTIVATIONS:
        return with_options(layer, **{ACTIVATION: op.name})
    if op.name not in ("ADD", "MUL", "SUB") or layer.name not in WEIGHTED:
        return None
    (_, at, axis), is_first = WEIGHTED[layer.name], op.input(0) is layer.output
    weights, bias, numbers = layer.input(1), layer.input(at), op.input(int(is_first))
    per_channel = numbers.size == 1 or numbers.shape[-1:] == (numbers.size,)
    if bias.data is None or not per_channel or not np.isfinite(numbers.values).all():
        return None
    each = np.broadcast_to(numbers.values.ravel(), bias.shape)
    if op.name == "ADD" or (op.name == "SUB" and is_first):
        return with_input(
            layer, at, _holding(bias, bias.values + each * (-1) ** (op.name == "SUB"))
        )
    if op.name == "SUB" or weights.data is None:
        return None
    scaled = _holding(weights, np.moveaxis(np.moveaxis(weights.values, axis, -1) * each, -1, axis))
    if steps := weights.quantization:  # the levels stay, and their scales change
        if not (each > 0).all() or (len(steps.scales) > 1 and steps.axis != axis):
            return None
        scales = np.array(steps.scales, np.float32) * (each if numbers.size > 1 else each[0])
        zero_points = np.broadcast_to(steps.zero_points, scales.shape)
        steps = replace(
            steps, scales=tuple(scales.tolist()), zero_points=tuple(zero_points.tolist()), axis=axis
        )
    layer = with_input(layer, 1, replace(scaled, quantization=steps))
    return with_input(layer, at, _holding(bias, bias.values * each))


def _holding(tensor: Tensor, values: Array) -> Tensor:
    return replace(floats(values), name=tensor.name)
