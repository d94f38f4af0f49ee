"""Makes an int8 layer of each float one that stands between DEQUANTIZE and QUANTIZE.

Every scale is one that the file gave. A layer for which TFLM has no such form stays in float.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmbench.compiler import ops
from tmbench.converter.net import Change, Net, floats, ints, reading, without_unused
from tmbench.converter.weighted_layers import WEIGHTED
from tmbench.model.editing import LinkedOperator, SubgraphBuilder, constant
from tmbench.model.graph import Quantization, Tensor
from tmbench.model.operators import Trait, operators_with
from tmbench.model.samples.outputs import quantized_levels
from tmbench.onnx_reader.fusing import ACTIVATION, Moved

# Rounding before one of these gives the same levels as rounding after it.
_KEEP_LEVELS = {
    *(
        name
        for name in operators_with(Trait.MOVES | Trait.PICKS)
        if name in ops.table() and "int8" in ops.table()[name].types
    ),
    *("RELU", "RELU6"),
}
# These can give their output in any scale.
_RESCALING = (
    *("ADD", "BATCH_MATMUL", "ELU", "HARD_SWISH", "LEAKY_RELU", "MEAN", "MUL", "PRELU", "SUB"),
    "SUM",
    *("EXP", "GELU", "LOG", "NEG", "SQRT"),  # the converter makes tables of these
)
_FIXED_OUTPUT = {
    "LOGISTIC": Quantization((1 / 256,), (-128,)),
    "SOFTMAX": Quantization((1 / 256,), (-128,)),
    "TANH": Quantization((1 / 128,), (0,)),
}
_SAME_OUTPUT = ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")
# A result may first be rounded to a scale this many times coarser than its own. It then still ends
# within two steps of the right value.
_COARSEST_DETOUR = 2.01
_LONGEST_SOFTMAX = 511  # for a longer row, the sum in TFLM's int8 kernel overflows


def make_int8(net: Net) -> tuple[Net, Moved, list[Change]]:
    layers = _Layers(_destinations(net))
    for tensor in net.inputs:
        layers.round_early(tensor)
    for op in net.operators:
        layers.take(reading(op, layers.moved))
    # Two outputs cannot be one tensor, nor can an input be an output.
    outputs: list[Tensor] = []
    for tensor in net.outputs:
        new = layers.moved.get(tensor, tensor)
        outputs.append(layers.reshape(new, tensor) if new in (*net.inputs, *outputs) else new)
    result = without_unused(replace(net, operators=tuple(layers.operators), outputs=tuple(outputs)))
    result = replace(result, operators=tuple(map(_without_scales_on_floats, result.operators)))
    is_quantized = any(
        op.name == "QUANTIZE" and op.input(0).type == "float32" for op in net.operators
    )
    left = [
        Change(f"Left {op.name} in float32")
        for op in result.operators
        if is_quantized and op.name not in ("DEQUANTIZE", "RESHAPE") and op.output.type == "float32"
    ]
    return result, layers.moved, left


def _destinations(net: Net) -> dict[Tensor, Quantization]:
    """Finds the float tensors that are only ever used rounded to one scale, and that scale."""
    wishes: dict[Tensor, set[Quantization | None]] = {tensor: {None} for tensor in net.outputs}
    for op in reversed(net.operators):
        wish: set[Quantization | None] = {None}
        if op.name == "QUANTIZE" and op.output.type == "int8":
            wish = {op.output.quantization}
        elif op.name in _KEEP_LEVELS:
            wish = {found for tensor in op.outputs for found in wishes.get(tensor, ())}
        for tensor in _floats_of(op):
            wishes.setdefault(tensor, set()).update(wish)
    single = ((t, next(iter(found))) for t, found in wishes.items() if len(found) == 1)
    return {tensor: steps for tensor, steps in single if steps and tensor.data is None}


def _floats_of(op: LinkedOperator) -> list[Tensor]:
    return [tensor for tensor in op.inputs if tensor and tensor.type == "float32"]


class _Layers(SubgraphBuilder):
    """Each int8 layer is followed by a DEQUANTIZE, which is dropped later if nothing reads it."""

    def __init__(self, destinations: dict[Tensor, Quantization]):
        super().__init__()
        self.destinations = destinations
        self.levels: dict[Tensor, Tensor] = {}  # for a float tensor, the int8 one that it equals
        self.moved: dict[Tensor, Tensor] = {}

    def take(self, op: LinkedOperator) -> None:
        if op.name == "DEQUANTIZE" and op.input(0).type == "int8":
            self.levels[op.output] = op.input(0)
        elif op.name == "QUANTIZE" and op.output.type == "int8" and op.input(0) in self.levels:
            assert op.output.quantization
            self.moved[op.output] = self._rescaled(self.levels[op.input(0)], op.output.quantization)
            return
        elif op.name != "QUANTIZE" and (results := self._in_int8(op)):
            for output, result in zip(op.outputs, results, strict=True):
                if output.type == "float32":
                    self.levels[output] = result
                    self.add("DEQUANTIZE", [result], [output])
            return
        self.operators.append(op)
        for output in op.outputs:
            self.round_early(output)

    def round_early(self, tensor: Tensor) -> None:
        """Quantises before the operators that only move a tensor, so they move fewer bytes."""
        if tensor in self.destinations and tensor not in self.levels:
            rounded = _as_int8(tensor, self.destinations[tensor], f"{tensor.name}/quantize")
            self.levels[tensor] = self.add("QUANTIZE", [tensor], [rounded])

    def _rescaled(self, levels: Tensor, steps: Quantization) -> Tensor:
        if levels.quantization == steps:
            return levels
        return self.add("QUANTIZE", [levels], [_as_int8(levels, steps, f"{levels.name}/quantize")])

    def _in_int8(self, op: LinkedOperator) -> Sequence[Tensor] | None:
        sources = _floats_of(op)
        if not sources or any(t.data is None and t not in self.levels for t in sources):
            return None
        if op.name in ("ARG_MAX", "ARG_MIN") and sources[0] in self.levels:
            self.operators.append(reading(op, self.levels))
            return op.outputs
        if op.name in _KEEP_LEVELS:
            return self._moving(op, sources)
        wanted = self.destinations.get(op.output)
        if wanted is None:
            result = self._with_other_scale(op, sources)
        elif op.name in WEIGHTED:
            result = self._weighted(op, wanted)
        elif op.name in _RESCALING:
            result = self._rescaling(op, sources, wanted)
        else:
            result = self._by_way_of_its_own_scale(op, wanted)
        return [result] if result else None

    def _emit(
        self, op: LinkedOperator, instead: dict[Tensor, Tensor], steps: Quantization
    ) -> list[Tensor]:
        outputs = [_as_int8(output, steps, output.name) for output in op.outputs]
        self.operators.append(replace(reading(op, instead), outputs=tuple(outputs)))
        return outputs

    def _moving(self, op: LinkedOperator, sources: Sequence[Tensor]) -> list[Tensor] | None:
        has = {self.levels.get(tensor, tensor).quantization for tensor in sources}
        wanted = {self.destinations.get(output) for output in op.outputs}
        for choice in (wanted, has) if op.name in ("RELU", "RELU6") else (has, wanted):
            (steps, *others) = choice
            if (
                steps
                and not others
                and len(steps.scales) == 1
                and -128 <= steps.zero_points[0] < 128
            ):
                if op.name == "RELU6" and choice is has:
                    return None  # 6 may lie between two levels
                instead = {
                    t: _levels(t, steps) if t.data is not None else self.levels[t] for t in sources
                }
                if op.name != "RELU":  # which rescales by itself
                    instead = {t: self._rescaled(levels, steps) for t, levels in instead.items()}
                return self._emit(op, instead, steps)
        return None

    def _with_other_scale(self, op: LinkedOperator, sources: Sequence[Tensor]) -> Tensor | None:
        """Replaces a MUL by one positive number with a new scale for the same stored values."""
        if op.name != "MUL" or ACTIVATION in op.options:
            return None
        x, factor = sorted(sources, key=lambda tensor: tensor.data is not None)
        if x.data is not None or factor.data is None or factor.size > 1:
            return None
        steps = _steps(self.levels[x])
        scale = float(np.float32(steps.scales[0] * factor.values.item()))
        if not 0 < scale < math.inf:
            return None
        result = _as_int8(op.output, replace(steps, scales=(scale,)), op.output.name)
        return self.reshape(self.levels[x], result)

    def _rescaling(
        self, op: LinkedOperator, sources: Sequence[Tensor], wanted: Quantization
    ) -> Tensor | None:
        instead = {}
        for tensor in sources:
            if (levels := self.levels.get(tensor) or _exact_levels(tensor)) is None:
                return None
            instead[tensor] = levels
        return self._emit(op, instead, wanted)[0]

    def _weighted(self, op: LinkedOperator, wanted: Quantization) -> Tensor | None:
        source_at, bias_at, axis = WEIGHTED[op.name]
        source, weights, bias = op.input(source_at), op.input(1), op.input(bias_at)
        steps = weights.quantization
        if source not in self.levels or weights.data is None or bias.data is None or not steps:
            return None
        if len(steps.scales) > 1 and steps.axis != axis:
            return None
        # TFLM's weights have no zero point, except in a dense layer with one scale.
        centred = Quantization(steps.scales, (0,) * len(steps.scales), axis)
        levels = _exact_levels(replace(weights, quantization=centred), per_channel=True)
        if levels is None and op.name == "FULLY_CONNECTED":
            levels = _exact_levels(weights)
        if levels is None:
            return self._with_wide_weights(op, replace(weights, quantization=centred), wanted)
        scales = np.array(steps.scales, np.float32) * np.float32(
            _steps(self.levels[source]).scales[0]
        )
        sums = np.round(bias.values.astype(float) / scales)
        if not (np.abs(sums) < 2**31).all() or not scales.all():
            return None
        of_sums = Quantization(tuple(scales.tolist()), centred.zero_points)
        instead = {source: self.levels[source], weights: levels}
        instead[bias] = constant(sums.astype(np.int32), bias.name, of_sums)
        return self._emit(op, instead, wanted)[0]

    def _with_wide_weights(
        self, op: LinkedOperator, weights: Tensor, wanted: Quantization
    ) -> Tensor | None:
        """Splits each weight into two halves, and makes the layer read its input twice.

        Unsigned weights can need nine bits once their zero point is taken off, and each half needs
        eight.
        """
        source, depth = op.input(0), weights.shape[-1]
        if op.name not in ("CONV_2D", "FULLY_CONNECTED") or source.shape[-1:] != (depth,):
            return None
        steps = _steps(weights)
        scales = np.reshape(steps.scales, (-1, *[1] * (len(weights.shape) - 1)))
        whole = np.round(weights.values / scales)
        halves = np.concatenate([whole // 2, whole - whole // 2], -1)
        if halves.min() < -128 or halves.max() > 127:
            return None
        twice = replace(
            source, name=f"{op.output.name}/twice", shape=(*source.shape[:-1], 2 * depth)
        )
        levels = self.levels[source]
        joined = _as_int8(twice, _steps(levels), twice.name)
        self.levels[twice] = self.add(
            "CONCATENATION", [levels] * 2, [joined], axis=len(source.shape) - 1
        )
        halved = replace(floats(halves * scales), name=weights.name, quantization=steps)
        return self._weighted(replace(op, inputs=(twice, halved, op.input(2))), wanted)

    def _by_way_of_its_own_scale(self, op: LinkedOperator, wanted: Quantization) -> Tensor | None:
        """Runs an operator whose output scale TFLM dictates, and then rescales the result."""
        if (source := self.levels.get(op.input(0))) is None:
            return None
        own = _steps(source) if op.name in _SAME_OUTPUT else _FIXED_OUTPUT.get(op.name)
        if op.name == "AVERAGE_POOL_2D" and own != wanted and op.options["padding"] == "VALID":
            return self._rescaling_average(op, source, wanted)
        if own is None or own.scales[0] > _COARSEST_DETOUR * wanted.scales[0]:
            return None
        if op.name == "SOFTMAX" and source.shape[-1] > _LONGEST_SOFTMAX:
            return None
        return self._rescaled(self._emit(op, {op.input(0): source}, own)[0], wanted)

    def _rescaling_average(
        self, op: LinkedOperator, source: Tensor, wanted: Quantization
    ) -> Tensor | None:
        """Replaces AVERAGE_POOL_2D, which cannot rescale, by MEAN or by a depthwise layer."""
        window = op.options["filter_height"], op.options["filter_width"]
        if window == source.shape[1:3]:
            output = _as_int8(op.output, wanted, op.output.name)
            return self.add("MEAN", [source, ints([1, 2])], [output], keep_dims=True)
        share, channels = float(np.float32(1 / math.prod(window))), source.shape[3]
        weights = floats(np.full((1, *window, channels), share))
        weights = replace(weights, quantization=Quantization((share,), (0,)))
        options = {key: op.options[key] for key in ("padding", "stride_h", "stride_w")}
        inputs = op.input(0), weights, floats(np.zeros(channels))
        layer = LinkedOperator(
            "DEPTHWISE_CONV_2D", inputs, op.outputs, options | {"depth_multiplier": 1}
        )
        return self._weighted(layer, wanted)


def _steps(tensor: Tensor) -> Quantization:
    assert tensor.quantization
    return tensor.quantization


def _as_int8(tensor: Tensor, steps: Quantization, name: str) -> Tensor:
    return Tensor(name, "int8", tensor.shape, steps)


def _levels(tensor: Tensor, steps: Quantization) -> Tensor:
    """Quantises a constant to int8, rounding and clipping it."""
    with np.errstate(all="ignore"):
        levels = quantized_levels(tensor.values, _as_int8(tensor, steps, "")).clip(-128, 127)
        return constant(np.asarray(levels, np.int8), tensor.name, steps)


def _exact_levels(tensor: Tensor, per_channel: bool = False) -> Tensor | None:
    """Quantises a constant only if nothing is lost: it was stored in 8 bits, or is one number."""
    steps = tensor.quantization
    if steps is None and tensor.size == 1 and math.isfinite(value := tensor.values.item()):
        steps = Quantization((float(np.float32(abs(value) / 127)) or 1.0,), (0,))
    if steps is None or (len(steps.scales) > 1 and not per_channel):
        return None
    for shift in (0,) if per_channel else (0, 128):  # unsigned levels are stored as signed ones
        shifted = replace(steps, zero_points=tuple(zero - shift for zero in steps.zero_points))
        levels = quantized_levels(tensor.values, _as_int8(tensor, shifted, ""))
        if all(-128 <= n <= 127 for n in (levels.min(), levels.max(), *shifted.zero_points)):
            return _levels(tensor, shifted)
    return None


def _without_scales_on_floats(op: LinkedOperator) -> LinkedOperator:
    plain = {t: replace(t, quantization=None) for t in _floats_of(op) if t.quantization}
    return reading(op, plain) if plain else op
