"""The least and greatest value that each channel can have, whatever the model's input."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tmbench.compiler.ir import TABLE, VIEW, touches_state
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.quantization import limits, zero_point
from tmbench.compiler.numerics.rescale import Rescale
from tmbench.compiler.ops.common.elementwise import clamp_parameters
from tmbench.compiler.passes.common.folding import FOLDING_ELEMENTWISE, evaluated
from tmbench.compiler.passes.common.layers import QUANTIZED, KnownLayer
from tmbench.model.graph import Array, Tensor

_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")
_REDUCTIONS = ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM")
_ELEMENTWISE = (*FOLDING_ELEMENTWISE, "PRELU", "SQUARED_DIFFERENCE")


class Bounds(NamedTuple):
    """The least and the greatest value at each position along a tensor's last axis."""

    low: Array
    high: Array

    @property
    def constant(self) -> Array:
        return np.asarray(self.low == self.high)

    def in_rows_of(self, length: int) -> "Bounds":
        """Returns the bounds of the same elements, seen with a last axis of another length."""
        if length == len(self.low):
            return self
        period = np.gcd(length, len(self.low))
        low, high = self.low.reshape(-1, period).min(0), self.high.reshape(-1, period).max(0)
        return Bounds(np.tile(low, length // period), np.tile(high, length // period))


def channels_of(tensor: Tensor) -> int:
    return tensor.shape[-1] if tensor.shape else 1


def channelwise_inputs(node: Node) -> tuple[Tensor, ...]:
    """Returns the inputs of which each channel affects only the same channel of the output. A node
    with weights has none. After a view, the channels may repeat along the last axis."""
    if node.custom or touches_state(node) or len(node.outputs) != 1 or not node.inputs:
        return ()
    source, output = node.input(0), node.output
    if not (source.type in QUANTIZED and output.type in QUANTIZED and output.shape and output.size):
        return ()
    if node.name == VIEW:
        return (source,) if source.type == output.type else ()
    if node.name == TABLE:
        return (source,)
    if node.name in _ELEMENTWISE:
        lengths = {channels_of(tensor) for tensor in node.inputs if tensor}
        wide = (t for t in node.inputs if t and channels_of(t) == channels_of(output))
        return tuple(wide) if lengths <= {1, channels_of(output)} else ()
    if channels_of(source) != channels_of(output):
        return ()
    if node.name in _REDUCTIONS and source.shape:
        rank = len(source.shape)
        return () if rank - 1 in node.constant(1).ravel() % rank else (source,)
    is_pad = node.name == "PAD" and node.optional(2) is None
    return (source,) if is_pad or node.name in (*_POOLS, "RESIZE_NEAREST_NEIGHBOR") else ()


class IntervalAnalysis:
    """Interval arithmetic over a body, with the rounding of the kernels."""

    def __init__(self, body: Body, layers: Mapping[Node, KnownLayer]):
        self.bounds: dict[Tensor, Bounds] = {}
        self.seen: dict[Node, Bounds] = {}  # what a layer's weights multiply, less the zero point
        for node in body.nodes:
            if layer := layers.get(node):
                self.bounds[node.output] = self._of_layer(node, layer)
            elif channelwise_inputs(node) and (found := self._of_channelwise(node)):
                self.bounds[node.output] = found

    def of(self, tensor: Tensor) -> Bounds:
        if tensor in self.bounds:
            return self.bounds[tensor]
        if tensor.data is not None:
            rows = tensor.values.reshape(-1, channels_of(tensor)).astype(np.int64)
            return Bounds(rows.min(0), rows.max(0))
        return Bounds(*(np.full(channels_of(tensor), limit) for limit in limits(tensor)))

    def _of_layer(self, node: Node, layer: KnownLayer) -> Bounds:
        channels, _, depth = layer.weights.shape
        source = self.of(node.input(0))
        if node.name == "DEPTHWISE_CONV_2D":
            source = Bounds(*(np.repeat(x, channels // len(x))[:, None] for x in source))
        else:
            source = source.in_rows_of(depth)
        low, high = (bound - layer.operands.input_zero for bound in source)
        if layer.padded:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        self.seen[node] = Bounds(low, high)
        rising, falling = np.maximum(layer.weights, 0), np.minimum(layer.weights, 0)

        def total(weights: Array, inputs: Array) -> Array:
            """Adds up the products without making a 64-bit copy of the weights."""
            each = np.broadcast_to(inputs, (channels, depth))
            return np.asarray(np.einsum("ctd,cd->c", weights, each, dtype=np.int64))

        least = layer.bias + total(rising, low) + total(falling, high)
        most = layer.bias + total(rising, high) + total(falling, low)
        return _rescaled(np.stack([least, most]), layer.operands.rescale)

    def _of_channelwise(self, node: Node) -> Bounds | None:
        source, output = self.of(node.input(0)), node.output
        if node.name in (VIEW, "RESIZE_NEAREST_NEIGHBOR"):
            return source.in_rows_of(channels_of(output))
        if node.name == "PAD":
            fill = zero_point(output) if output.type == "int8" else 0
            return Bounds(np.minimum(source.low, fill), np.maximum(source.high, fill))
        if node.name in _POOLS:
            clamp = clamp_parameters(output, node.options["fused_activation_function"])
            return Bounds(*(np.clip(bound, clamp["low"], clamp["high"]) for bound in source))
        return self._constants_through(node)

    def _constants_through(self, node: Node) -> Bounds | None:
        """Works out the channels whose inputs are all constant, by the operator's lowering."""
        is_reduction = node.name in _REDUCTIONS
        operands = [t for t in node.inputs[: None if node.name in _ELEMENTWISE else 1] if t]
        channels = channels_of(node.output)
        found = [self.of(tensor).in_rows_of(channels) for tensor in operands]
        constant = np.all([bounds.constant for bounds in found], axis=0)
        if node.name == "MUL":
            for tensor, bounds in zip(operands, found, strict=True):
                constant |= bounds.constant & (bounds.low == zero_point(tensor))
        if not constant.any():
            return None
        if is_reduction:
            whole = np.broadcast_to(found[0].low, operands[0].shape)
            values = evaluated(node, [whole], node.output.shape)
        else:
            values = evaluated(node, [bounds.low for bounds in found], (channels,))
        if values is None:
            return None
        first = values.reshape(-1, channels)[0].astype(np.int64)
        return Bounds(*(np.where(constant, first, limit) for limit in limits(node.output)))


def _rescaled(sums: Array, rescale: Rescale) -> Bounds:
    """Turns the sums' bounds into the outputs'. If a sum could overflow, any output is possible."""
    assert rescale.scales is not None
    if rescale.sum == "int64":
        multipliers, shifts = rescale.scalar_columns().T
        safe = np.abs(sums.astype(float)) < 2**47
        outputs = ((sums * multipliers >> shifts - 1) + 1) >> 1
    else:
        multipliers, shifts = rescale.scales.T
        safe = np.abs(sums * 2.0 ** np.maximum(shifts, 0)) < 2**31
        outputs = fixed_point.multiply_q31(sums << np.maximum(shifts, 0), multipliers)
        for shift in set(shifts[shifts < 0].tolist()):
            alike = shifts == shift
            outputs[:, alike] = fixed_point.shift_right_rounded(outputs[:, alike], -shift)
    safe = (safe & (np.abs(outputs) < 2**31 - 2**16)).all(axis=0) | (multipliers == 0)
    least, most = int(rescale.low), int(rescale.high)
    low, high = np.clip(outputs + rescale.zero_point, least, most)
    return Bounds(np.where(safe, low, least), np.where(safe, high, most))
