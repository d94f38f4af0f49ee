"""Turns a uint8 network, as TensorFlow 1 made them, into int8. Inputs and outputs stay uint8."""

from dataclasses import replace
from functools import cache

import numpy as np

from tmbench.converter.net import Change, Net, Rewritten, at, called_by
from tmbench.converter.weighted_layers import WEIGHTED
from tmbench.model.compression import is_decode
from tmbench.model.editing import LinkedOperator, SubgraphBuilder, constant
from tmbench.model.graph import Array, Quantization, Tensor
from tmbench.model.samples.outputs import is_quantized

_EDGES = ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE")  # TFLM takes uint8 in these
_SCALES_TRIED = 64
_FEW_WEIGHTS = 64  # a channel with no more weights than this gets a search for its scale

_MOVED = Change("Turned a uint8 operator into int8", "rounding")
_ROUNDED = Change(
    "Rounded a layer's uint8 weights to int8, with a scale for each channel", "precision"
)


def _is_uint8(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.type == "uint8" and is_quantized(tensor)


def _computes_in_uint8(op: LinkedOperator) -> bool:
    return op.name not in _EDGES and any(map(_is_uint8, op.inputs + op.outputs))


def rewrite(net: Net) -> Rewritten:
    # TensorFlow 1 wrote no calls and no DECODE. The packed indices that DECODE reads are uint8 with
    # a scale, but they are not values, and must stay as they are.
    is_plain = not any(called_by(op) or is_decode(op.stored) for op in net.operators if op.stored)
    if not is_plain or not any(map(_computes_in_uint8, net.operators)):
        return net, []
    signed = cache(_signed)
    builder, changes = SubgraphBuilder(), []
    for tensor in filter(_is_uint8, net.inputs):
        builder.add("QUANTIZE", [tensor], [signed(tensor)])
    for op in net.operators:
        with at(op):
            new = replace(
                op,
                inputs=tuple(tensor and signed(tensor) for tensor in op.inputs),
                outputs=tuple(map(signed, op.outputs)),
            )
            changes += [_MOVED] * _computes_in_uint8(op)
            if op.name in WEIGHTED and _is_uint8(op.input(1)) and op.input(1).data is not None:
                new, is_exact = _with_symmetric_weights(new, op.input(1))
                changes += [] if is_exact else [_ROUNDED]
            elif op.name == "CONCATENATION":
                new = replace(
                    new, inputs=tuple(_on_scale(t, new.output, builder) for t in new.inputs if t)
                )
            builder.operators.append(new)
    for tensor in dict.fromkeys(filter(_is_uint8, net.outputs)):
        if tensor not in net.inputs:
            builder.add("QUANTIZE", [signed(tensor)], [tensor])
    return replace(net, operators=tuple(builder.operators)), changes


def _signed(tensor: Tensor) -> Tensor:
    if not _is_uint8(tensor):
        return tensor
    assert tensor.quantization
    zero_points = tuple(zero - 128 for zero in tensor.quantization.zero_points)
    return replace(
        tensor,
        name=f"{tensor.name}/int8",
        type="int8",
        quantization=replace(tensor.quantization, zero_points=zero_points),
        data=tensor.data and (np.frombuffer(tensor.data, np.uint8) ^ 0x80).tobytes(),
    )


def _on_scale(tensor: Tensor, like: Tensor, builder: SubgraphBuilder) -> Tensor:
    """Rescales an input of CONCATENATION. The uint8 kernel does that, but the int8 one does not."""
    if tensor.quantization == like.quantization or not is_quantized(tensor):
        return tensor
    rescaled = Tensor(f"{tensor.name}/rescaled", "int8", tensor.shape, like.quantization)
    return builder.add("QUANTIZE", [tensor], [rescaled])


def _with_symmetric_weights(op: LinkedOperator, weights: Tensor) -> tuple[LinkedOperator, bool]:
    """Makes the weights int8, and says whether that was exact. int8 weights have no zero point, so
    a channel that reaches far from the old one needs wider steps.
    """
    source_at, bias_at, axis = WEIGHTED[op.name]
    old, source = weights.quantization, op.input(source_at).quantization
    assert old and source
    by_channel = np.moveaxis(weights.values.astype(np.float64) - old.zero_points[0], axis, 0)
    rows = by_channel.reshape(len(by_channel), -1)
    widening = _best_widening(rows)
    levels = _rounded_without_drift(rows / widening[:, None])
    scales = (widening * old.scales[0]).astype(np.float32)
    zeros = (0,) * len(rows)
    inputs = list(op.inputs)
    inputs[1] = constant(
        np.moveaxis(levels.reshape(by_channel.shape), 0, axis).astype(np.int8),
        weights.name,
        Quantization(tuple(scales.tolist()), zeros, axis),
    )
    if bias := op.optional(bias_at):
        bias_scales = tuple((scales * np.float32(source.scales[0])).tolist())
        values = np.round(bias.values / widening).astype(np.int32)
        inputs[bias_at] = constant(values, bias.name, Quantization(bias_scales, zeros))
    return replace(op, inputs=tuple(inputs), stored=None), bool((widening == 1).all())


def _best_widening(rows: Array) -> Array:
    """Returns each channel's new step, as a multiple of the old one."""
    least = np.maximum(np.abs(rows).max(axis=1) / 127, 1)
    if rows.shape[1] > _FEW_WEIGHTS:
        return np.asarray(least)
    tried = least * (1 + np.arange(_SCALES_TRIED)[:, None] / 400)
    errors = (np.round(rows / step[:, None]) * step[:, None] - rows for step in tried)
    costs = [(error**2).sum(axis=1) + error.sum(axis=1) ** 2 for error in errors]
    return np.asarray(tried[np.argmin(costs, axis=0), np.arange(len(rows))])


def _rounded_without_drift(rows: Array) -> Array:
    """Rounds so that a channel's errors cancel, since inputs of one sign would add them up."""
    floors = np.floor(rows)
    rests = rows - floors
    ranks = np.argsort(np.argsort(-rests, axis=1), axis=1)
    return np.asarray(
        np.clip(floors + (ranks < np.round(rests.sum(axis=1, keepdims=True))), -127, 127)
    )
