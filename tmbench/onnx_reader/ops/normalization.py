"""Normalisations, and softmax."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.ops.reductions import norm, position_of
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, floats, integers

_EPSILON = 1e-5
_FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS = 13


def _per_channel(b: Builder, x: Operand, rank: int) -> Operand:
    return b.reshape(x, (x.size, *[1] * (rank - 2)))


def _affine(b: Builder, x: Operand, scale: Operand, bias: Operand | None) -> Operand:
    if not (isinstance(scale, Constant) and (scale.values == 1).all()):
        x = b.mul(x, scale)
    is_zero = isinstance(bias, Constant) and not bias.values.any()
    return x if bias is None or is_zero else b.add(x, bias)


def _batch_norm(b: Builder, node: Node) -> Operand:
    if node.get("training_mode") or any(node.is_read[1:]):
        raise Unsupported("it is in training mode", "Call model.eval() before the export.")
    scale, bias, mean, variance = (
        node.constant(at, "statistics").values.astype(float) for at in range(1, 5)
    )
    factor = scale / np.sqrt(variance + node.get("epsilon", _EPSILON))
    terms = [_per_channel(b, floats(t), len(node.shape)) for t in (factor, bias - mean * factor)]
    return _affine(b, node.x, *terms)


def _inverse_rms(b: Builder, x: Operand, axes: Sequence[int], node: Node) -> Operand:
    mean_square = b.reduce("MEAN", b.mul(x, x), axes)
    return b.unary("RSQRT", b.add(mean_square, node.get("epsilon", _EPSILON)))


def _standardized(b: Builder, x: Operand, axes: Sequence[int], node: Node) -> list[Operand]:
    """Returns the standardised value, the mean, and the inverse of the standard deviation."""
    mean = b.reduce("MEAN", x, axes)
    centred = b.sub(x, mean)
    inverse = _inverse_rms(b, centred, axes, node)
    return [b.mul(centred, inverse), mean, inverse]


def _layer_norm(b: Builder, node: Node) -> Sequence[Operand]:
    x, *statistics = _standardized(b, node.x, range(node.axis(-1), len(node.shape)), node)
    return [_affine(b, x, node.input(1), node.optional(2)), *statistics][: len(node.shapes)]


def _rms_norm(b: Builder, node: Node) -> Operand:
    inverse = _inverse_rms(b, node.x, range(node.axis(-1), len(node.shape)), node)
    return _affine(b, b.mul(node.x, inverse), node.input(1), None)


def _group_norm(b: Builder, node: Node) -> Operand:
    """Also translates InstanceNormalization, which has a group for each channel."""
    batch, channels, *pixels = node.shape
    groups = node.get("num_groups", channels)
    x = b.reshape(node.x, (batch, groups, channels // groups, *pixels))
    x, *_ = _standardized(b, x, range(2, len(x.shape)), node)
    # Before opset 21 there is one scale and one bias for each group.
    scale, bias = (
        b.reshape(term, (groups, term.size // groups, *[1] * len(pixels)))
        for term in node.given[1:]
    )
    return b.reshape(_affine(b, x, scale, bias), node.shape)


def _mean_variance_norm(b: Builder, node: Node) -> Operand:
    axes = [range(len(node.shape))[axis] for axis in node.get("axes", (0, 2, 3))]
    centred = b.sub(node.x, b.reduce("MEAN", node.x, axes))
    deviation = b.unary("SQRT", b.reduce("MEAN", b.mul(centred, centred), axes))
    return b.div(centred, b.add(deviation, 1e-9))


def _lp_norm(b: Builder, node: Node) -> Operand:
    length = norm(b, node.x, [node.axis(-1)], node.get("p", 2))
    return b.div(node.x, b.combine("MAXIMUM", length, float(np.finfo(np.float32).tiny)))


def _local_response_norm(b: Builder, node: Node) -> Operand:
    x, size, channels = node.x, node.get("size"), node.shape[1]
    squares = b.pad(b.mul(x, x), {1: ((size - 1) // 2, size // 2)})
    total = reduce(b.add, (b.take(squares, {1: range(n, n + channels)}) for n in range(size)))
    base = b.add(b.mul(total, node.get("alpha", 1e-4) / size), node.get("bias", 1.0))
    return b.mul(x, b.power(base, -node.get("beta", 0.75)))


def _hardmax(b: Builder, x: Operand, axis: int) -> Operand:
    every = np.arange(x.shape[axis]).reshape(-1, *[1] * (len(x.shape) - axis - 1))
    is_largest = b.combine("EQUAL", position_of(b, "ARG_MAX", x, axis), integers(every))
    return b.as_type(is_largest, "float32")


def _along_axis(function: Callable[[Builder, Operand, int], Operand]) -> Translate:
    def translate(b: Builder, node: Node) -> Operand:
        if node.opset >= _FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS:
            return function(b, node.x, node.axis(-1))
        axis = node.axis(1)  # it works on this axis and all later ones together
        rows = b.reshape(node.x, (*node.shape[:axis], math.prod(node.shape[axis:])))
        return b.reshape(function(b, rows, axis), node.shape)

    return translate


OPS: dict[str, Translate] = {
    "BatchNormalization": _batch_norm,
    "GroupNormalization": _group_norm,
    "Hardmax": _along_axis(_hardmax),
    "InstanceNormalization": _group_norm,
    "LRN": _local_response_norm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _along_axis(lambda b, x, axis: b.along_rows("LOG_SOFTMAX", x, axis)),
    "LpNormalization": _lp_norm,
    "MeanVarianceNormalization": _mean_variance_norm,
    "RMSNormalization": _rms_norm,
    "Softmax": _along_axis(lambda b, x, axis: b.along_rows("SOFTMAX", x, axis, beta=1.0)),
}
