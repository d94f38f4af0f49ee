"""Translates QuantizeLinear, DequantizeLinear and the QOperator forms, such as QLinearConv.

A QOperator becomes a float operator between DEQUANTIZE and QUANTIZE, as in the QDQ form.
`int8_layers.py` then makes int8 layers of both.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmbench.converter.net import ints
from tmbench.model.graph import Array, Quantization
from tmbench.onnx_reader import layout, ops
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.values import (
    Constant,
    Operand,
    Unsupported,
    Value,
    floats,
    stored_type,
    unsigned_offset,
)


def steps_of(onnx_type: str, scale: float, zero_point: int) -> Quantization:
    """Returns the quantisation of the stored tensor, in which unsigned values are made signed."""
    if not 0 < scale < np.inf:
        raise Unsupported(
            f"it has the scale {scale}",
            "Quantise the model again, and leave out layers that give infinity, such as a mask.",
        )
    return Quantization((float(np.float32(scale)),), (zero_point - unsigned_offset(onnx_type),))


def dequantized(b: Builder, x: Value, onnx_type: str, scale: float, zero_point: int) -> Value:
    if x.type == "int32":
        return b.mul(b.as_type(x, "float32"), scale)
    tensor, steps = x.tensor, steps_of(onnx_type, scale, zero_point)
    if tensor.quantization != steps:  # the same levels, read with another scale
        tensor = b.emit("RESHAPE", [tensor, ints(tensor.shape)], quantization=steps)
    return Value(b.emit("DEQUANTIZE", [tensor], type="float32"), x.layout)


def _parameters(node: Node, position: int) -> tuple[Array, Array]:
    """Reads the scale at that position of the inputs, and the zero point that follows it."""
    scales = node.constant(position, "scales").values.astype(np.float32)
    if node.optional(position + 1) is None:
        return scales, np.zeros(scales.shape, int)
    return scales, node.constant(position + 1, "zero points").values.astype(int)


def _single(node: Node, position: int) -> tuple[float, int]:
    scales, zero_points = _parameters(node, position)
    if len(np.unique(scales)) > 1 or np.ptp(zero_points):
        raise Unsupported(
            "it has a scale for each channel of a computed value, and TFLM takes one for all",
            "Quantise the activations per tensor.",
        )
    return float(scales.flat[0]), int(zero_points.flat[0])


def with_steps(values: Array, node: Node, position: int, axis: int) -> Constant:
    """Attaches to real values the scales and zero points at that position of the node's inputs."""

    def spread(numbers: Array) -> Array:
        if block := node.get("block_size"):
            return numbers.repeat(block, axis).take(range(values.shape[axis]), axis)
        if numbers.size > 1 and numbers.ndim == 1:
            numbers = numbers.reshape(-1, *[1] * (values.ndim - axis % values.ndim - 1))
        return np.broadcast_to(numbers.reshape(()) if numbers.size == 1 else numbers, values.shape)

    return Constant(values, *map(spread, _parameters(node, position)))


def _real(b: Builder, node: Node, position: int, axis: int = 0) -> Operand:
    """Dequantises the input at that position, with the scale and the zero point that follow it."""
    x = node.input(position)
    if isinstance(x, Value):
        return dequantized(b, x, node.input_types[position], *_single(node, position + 1))
    found = with_steps(x.values, node, position + 1, axis)
    assert found.scales is not None and found.zero_points is not None
    values = (x.values.astype(int) - found.zero_points) * found.scales
    return replace(found, values=np.asarray(values, np.float32))


def _quantized(b: Builder, node: Node, x: Operand, position: int) -> Value:
    type = stored_type(node.types[0])
    steps = steps_of(node.types[0], *_single(node, position))
    return b.unary("QUANTIZE", b.as_type(x, "float32"), type=type, quantization=steps)


def _in_float(b: Builder, node: Node, op: str, inputs: Sequence[Operand | None]) -> Operand:
    plain = replace(node, op=op, opset=node.get("opset", 13), inputs=inputs, types=["float32"])
    result = ops.table()[op](b, plain)
    assert isinstance(result, Operand)
    return result


def _bias(node: Node, position: int) -> Operand | None:
    """Dequantises the bias, whose scale is the input's times the weights'."""
    if node.optional(position) is None:
        return None
    scales = _single(node, 1)[0] * _parameters(node, 4)[0].astype(float)
    return floats(node.constant(position, "bias").values * scales)


def _conv(b: Builder, node: Node) -> Operand:
    inputs = [_real(b, node, 0), _real(b, node, 3), _bias(node, 8)]
    return _quantized(b, node, _in_float(b, node, "Conv", inputs), 6)


def _gemm(b: Builder, node: Node) -> Operand:
    bias = _bias(node, 6)
    weights = _real(b, node, 3, axis=0 if node.get("transB") else 1)
    inputs = [_real(b, node, 0), weights, bias and b.scaled(bias, node.get("alpha", 1.0))]
    result = _in_float(b, node, "Gemm", inputs)
    return _quantized(b, node, result, 7) if node.optional(7) else result


def _of_inputs(op: str, count: int, first: int = 0) -> Translate:
    """Translates a QOperator.

    A scale and a zero point follow each input, and the output's are last.
    """

    def translate(b: Builder, node: Node) -> Operand:
        end = first + 3 * count
        inputs = [*node.inputs[:first], *(_real(b, node, at, -1) for at in range(first, end, 3))]
        if not node.get("channels_last"):
            return _quantized(b, node, _in_float(b, node, op, inputs), end)
        order = layout.channels_last(len(node.shape))
        back = np.argsort(order).tolist()
        turned = replace(node, shapes=[tuple(node.shape[axis] for axis in back)])
        result = _in_float(b, turned, op, [x and b.transpose(x, back) for x in inputs])
        return _quantized(b, node, b.transpose(result, order), end)

    return translate


def _concat(b: Builder, node: Node) -> Operand:
    inputs = [_real(b, node, at) for at in range(2, len(node.inputs), 3)]
    return _quantized(b, node, _in_float(b, node, "Concat", inputs), 0)


_EDGES: dict[str, Translate] = {
    "DequantizeLinear": lambda b, node: _real(b, node, 0),
    "QuantizeLinear": lambda b, node: _quantized(b, node, node.x, 1),
}

OPS: dict[str, Translate] = {
    **_EDGES,
    **{f"com.microsoft.{op}": translate for op, translate in _EDGES.items()},
    **{f"com.microsoft.QLinear{op}": _of_inputs(op, 2) for op in ("Add", "Mul")},
    **{
        f"com.microsoft.QLinear{op}": _of_inputs(op, 1)
        for op in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    },
    "QLinearConv": _conv,
    "QLinearMatMul": _of_inputs("MatMul", 2),
    "com.microsoft.QGemm": _gemm,
    "com.microsoft.QLinearConcat": _concat,
    "com.microsoft.QLinearWhere": _of_inputs("Where", 2, first=1),
}
