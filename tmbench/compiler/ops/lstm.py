"""UNIDIRECTIONAL_SEQUENCE_LSTM, in the plain form that TFLM has."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.common.tiles import Tiles
from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.common.window import Layout, line_of
from tmbench.compiler.engines.common.work import Product, Weighted
from tmbench.compiler.engines.table import choose_tiled
from tmbench.compiler.lowering import (
    Argument,
    Call,
    Lowered,
    Node,
    Obstacle,
    Op,
    Packed,
    Parameter,
    Scratch,
    View,
    require,
)
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.quantization import (
    expect_quantization,
    multiplier,
    scales,
    wide_scale,
    zero_point,
)
from tmbench.compiler.numerics.rescale import Rescale, channel_scales, float_rescale
from tmbench.compiler.ops.common.checks import (
    expect_elements,
    expect_output,
    expect_shape,
    expect_type,
)
from tmbench.compiler.ops.common.convolution import in_turn, lower_work
from tmbench.compiler.ops.common.elementwise import clamp_parameters
from tmbench.compiler.ops.common.weighted import check_bias, constant_weights
from tmbench.model.graph import Tensor

_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES = range(1, 5), range(5, 9), range(12, 16)
_HIDDEN, _CELL = 18, 19
_EXTRAS = (9, 10, 11, 16, 17, 20, 21, 22, 23)  # peepholes, projection and layer normalisation
_SUMS = {"int8": "int32", "int16": "int64", "float32": "float32"}
_GATE_SCALE, _CURVE_SCALE = 2**-12, 2**-15
_UNIT_CYCLES = 200  # to evaluate a unit's five activation functions in one step


def lstm(node: Node) -> Lowered:
    plain = node.optional(_INPUT_WEIGHTS[0]) and not any(map(node.optional, _EXTRAS))
    if not plain or node.options["fused_activation_function"] != "TANH":
        raise Obstacle(
            "TFLM's LSTM has four gates and tanh, and no peepholes, projection or normalisation",
            "Use a plain Keras LSTM, or unroll this one.",
        )
    source, hidden, cell = node.input(0), node.input(_HIDDEN), node.input(_CELL)
    time_major = bool(node.options["time_major"])
    first, second, _ = source.shape
    steps, batches = (first, second) if time_major else (second, first)
    units, quantized = hidden.shape[-1], source.type != "float32"
    expect_elements(source, hidden)
    require(hidden.is_variable and cell.is_variable, "its state is not in variable tensors")
    expect_type(hidden, source.type)
    expect_type(cell, "int16" if quantized else "float32")
    for state in (hidden, cell):
        expect_shape(node, state, [batches, units])
    output = expect_output(node, [first, second, units], source.type)

    biases = [constant_weights(node, position) for position in _BIASES]
    for bias in biases:
        check_bias(bias, units, _SUMS[source.type])
    rows, width = batches * steps, 4 * units
    input_gates = _gates(node, source, _INPUT_WEIGHTS)
    chunk = rows if _compressed(input_gates) else _chunk(node, rows, 4 * cell.nbytes // batches)
    # The last row receives the product with the hidden state.
    sums = Scratch((chunk + 1) * width, cell.type)
    from_input = _from_input(node, input_gates, biases, chunk, sums)
    from_hidden, hidden_weights, hidden_cycles = _from_hidden(
        node, _gates(node, hidden, _HIDDEN_WEIGHTS)
    )
    clip = float(node.options["cell_clip"])
    parameters: dict[str, Parameter] = {
        "FromHidden": from_hidden.parameters | {"group_scales": from_hidden.group_scales},
        "batches": batches,
        "steps": steps,
        "units": units,
        "chunk": chunk,
        "lanes": vectors_of(node).words,
        "time_major": time_major,
        "clips": clip > 0,
        **(_cell_parameters(hidden, cell, clip) if quantized else {"clip": clip}),
    }
    table = fixed_point.sigmoid_table() if quantized else None
    fixed = sums, hidden, cell, output, table, from_hidden.bias, from_hidden.scales, *hidden_weights
    calls: list[Call] = []
    # Every product has `chunk` rows, so that all can share one packing of the weights. If the rows
    # do not divide evenly, only some rows of the first product are used.
    for end in range((rows - 1) % chunk + 1, rows + 1, chunk):
        start = max(end - chunk, 0)
        calls += (
            _reading_later(call, source, start * source.shape[-1]) for call in from_input.calls
        )
        calls.append(Call("lstm.h", "lstm", parameters, (start, end, *fixed), passes=end - start))
    # A step's output is written once its input has been read.
    leads = {source: max(output.nbytes - source.nbytes, 0)}
    step = hidden_cycles + _UNIT_CYCLES * units / vectors_of(node).words
    cycles = round(-(-rows // chunk) * from_input.cycles + rows * step)
    return Lowered(tuple(calls), from_input.kernel, leads, cycles=cycles)


def _chunk(node: Node, rows: int, row_bytes: int) -> int:
    """Returns how many rows of the input are multiplied together.

    More rows share each read of the weights, and need fewer calls, but their sums take RAM.
    """
    least, most_chunks = (1, 48) if node.cpu.lean else (4, 12)
    chunk = min(rows, least * -(-rows // (least * most_chunks)))
    if node.cpu.most_scratch is None:
        return chunk
    return min(chunk, max(node.cpu.most_scratch // row_bytes - 1, 1))


def _reading_later(call: Call, source: Tensor, elements: int) -> Call:
    """Returns the same call, reading `source` that many elements further on."""

    def moved(argument: Argument) -> Argument:
        view = View(source) if argument is source else argument
        if isinstance(view, View) and view.of is source:
            return replace(view, start=view.start + elements)
        return argument

    return replace(call, arguments=tuple(map(moved, call.arguments)))


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    if len(tensors) == 1:
        return tensors[0]
    values = np.concatenate([tensor.values for tensor in tensors])
    return replace(tensors[0], shape=values.shape, data=values.tobytes(), lookup=None)


def _compressed(gates: Sequence[Tensor]) -> bool:
    """Compressed gates are kept apart, so that they can stay compressed. Others are stacked into
    one matrix."""
    return any(gate.lookup for gate in gates)


def _gates(node: Node, source: Tensor, positions: range) -> list[Tensor]:
    units, depth = node.output.shape[-1], source.shape[-1]
    gates = [constant_weights(node, position) for position in positions]
    for gate in gates:
        expect_type(gate, "float32" if source.type == "float32" else "int8")
        require(gate.shape == (units, depth), f"{gate.name!r} is not {units} by {depth}")
        if source.type != "float32":
            symmetric = len(scales(gate)) == 1 and zero_point(gate) == 0
            expect_quantization(symmetric, "its weights need one scale each, and zero points of 0")
    return gates


def _layer(source: Tensor, gates: Sequence[Tensor], bias: Tensor | None) -> Weighted:
    if source.type == "float32":
        return Weighted(source.type, _stacked(gates), bias, float_rescale(None))
    factors = np.concatenate([channel_scales(source, g, _GATE_SCALE, g.shape[0]) for g in gates])
    rescale = Rescale(_SUMS[source.type], "int16", -32768, 32767, 0, factors)
    return Weighted(source.type, _stacked(gates), bias, rescale, zero_point(source))


def _product(
    node: Node, layer: Weighted, layout: Layout, source: Argument, to: Argument
) -> Product:
    matrix = np.arange(layer.weights.size, dtype=np.int32).reshape(layer.weights.shape)
    return Product(node, layer, range(len(matrix)), matrix, source, to, layout)


def _from_input(
    node: Node, gates: Sequence[Tensor], biases: Sequence[Tensor], rows: int, sums: Scratch
) -> Lowered:
    source, (units, depth) = node.input(0), gates[0].shape
    layout = Layout(line_of(rows), depth, depth, 4 * units)
    together, parts = 1 if _compressed(gates) else 4, []
    for first in range(0, 4, together):
        some = slice(first, first + together)
        layer = _layer(source, gates[some], _stacked(biases[some]))
        parts.append(lower_work(_product(node, layer, layout, source, View(sums, first * units))))
    return in_turn(parts)


def _from_hidden(node: Node, gates: Sequence[Tensor]) -> tuple[Tiles, Sequence[Argument], float]:
    """Plans the product with the hidden state, which the LSTM kernel calls itself.

    Returns its tiling, its weights (one matrix, or one for each gate) and its cycles.
    """
    layer, units = _layer(node.input(_HIDDEN), gates, None), gates[0].shape[0]
    if compressed := next((gate.lookup for gate in gates if gate.lookup), None):
        layer = replace(layer, weights=replace(layer.weights, lookup=compressed))
    layout = Layout(line_of(1), units, units, 0, groups=4 if compressed else 1)
    work = _product(node, layer, layout, None, None)
    engine = choose_tiled(work)
    product, cycles = engine.tiles(work), engine.cost(work)
    if not compressed:
        return product, [product.weights], cycles
    assert isinstance(product.weights, Packed)
    order = product.weights.order[: product.group_weights]
    return product, [Packed(gate, order) for gate in gates], cycles


def _cell_parameters(hidden: Tensor, cell: Tensor, clip: float) -> dict[str, Parameter]:
    cell_scale = wide_scale(cell)
    exponent = round(math.log2(cell_scale / _GATE_SCALE or 2**-99))  # TFLM assumes a power of 2
    expect_quantization(abs(exponent) <= 14, f"{cell.name!r} has a scale that TFLM cannot use")
    added, shown = (multiplier(_CURVE_SCALE**2 / s) for s in (cell_scale, wide_scale(hidden)))
    return {
        "clip": int(min(max(clip, 0) / cell_scale, 32767)),
        "added_multiplier": added[0],
        "added_shift": added[1],
        "cell_multiplier": 3 << max(exponent, 0),
        "cell_shift": max(-exponent, 0),
        "hidden_multiplier": shown[0],
        "hidden_shift": shown[1],
        "hidden_zero": zero_point(hidden),
        **clamp_parameters(hidden),
    }


OPS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": Op(lstm, ("int8", "int16", "float32"))}
