"""The arena that TFLM needs for a model on a 32-bit core, at the least.

The default schedule may take that much RAM, so the figure must never be too high. Each byte that it
is too low can cost time. On Arm it is for TFLM with CMSIS-NN, and elsewhere for TFLM's reference
kernels. The sizes were measured with TFLM 90b983c and CMSIS-NN 4ab83cc. What was not measured
counts as 0.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from tmbench.compiler.code import aligned
from tmbench.compiler.ir import Ir, all_nodes
from tmbench.compiler.lowering import Cpu
from tmbench.model.graph import ABSENT, Operator, Subgraph, Tensor

_ALIGNMENT = 16  # of each tensor, and of each buffer that a kernel asks for

# The bytes of TFLM's records.
_INTERPRETER = 120  # its allocators and its planner
_TENSOR, _OPERATOR = 12, 32  # for each one in the file, constants included
_INPUT_OR_OUTPUT = 36


class _Records(NamedTuple):
    """The bytes that an operator keeps, whatever its tensors are."""

    options: int = 0
    reference: int = 0  # the data of the reference kernel
    cmsis_nn: int = 0  # the data of CMSIS-NN's kernel, if it has one


_RECORDS = {
    "ADD": _Records(2, 60),
    "AVERAGE_POOL_2D": _Records(40, 32, 36),
    "CONCATENATION": _Records(8, 24),
    "CONV_2D": _Records(28, 56, 60),
    "DEPTHWISE_CONV_2D": _Records(28, 56, 60),
    "DEQUANTIZE": _Records(0, 32),
    "FULLY_CONNECTED": _Records(5, 48, 72),
    "LEAKY_RELU": _Records(4, 24),
    "LOGISTIC": _Records(0, 16),
    "MAX_POOL_2D": _Records(40, 32, 36),
    "MEAN": _Records(1, 44),
    "MUL": _Records(1, 36),
    "PAD": _Records(0, 56),
    "QUANTIZE": _Records(0, 32),
    "RESHAPE": _Records(36),
    "SOFTMAX": _Records(4, 56, 64),
    "STRIDED_SLICE": _Records(24, 84),
    "SUB": _Records(2, 52),
    "SVDF": _Records(8, 36, 40),
    "TANH": _Records(0, 16),
    "TRANSPOSE_CONV": _Records(16, 72, 76),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _Records(16, 688, 912),
}
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_HELIUM_CHANNELS = 124  # that CMSIS-NN's depthwise kernel copies at once, however few there are
_LSTM_CELL = 19  # the position of an LSTM's cell state among its inputs


class _Layer(NamedTuple):
    subgraph: Subgraph
    position: int
    cpu: Cpu

    @property
    def operator(self) -> Operator:
        return self.subgraph.operators[self.position]

    def input(self, position: int) -> Tensor:
        return self.subgraph.tensors[self.operator.inputs[position]]

    @property
    def output(self) -> Tensor:
        return self.subgraph.tensors[self.operator.outputs[0]]

    @property
    def has_cmsis_nn(self) -> bool:
        return self.cpu.isa.startswith("arm")


def tflm_arena(ir: Ir) -> int:
    """In bytes, with the model's state."""
    graph = ir.graph
    # An operator that the compiler has dropped may be malformed, so only its tensors count.
    layers = {
        origin: _Layer(graph.subgraphs[origin.subgraph], origin.operator, node.cpu)
        for node in all_nodes(ir.main)
        for origin in node.origins
    }
    records = _INTERPRETER + _INPUT_OR_OUTPUT * (len(graph.inputs) + len(graph.outputs))
    for subgraph in graph.subgraphs:
        records += _TENSOR * len(subgraph.tensors) + _OPERATOR * len(subgraph.operators)
    live = [_live_bytes(subgraph) for subgraph in graph.subgraphs]
    for origin, layer in layers.items():
        live[origin.subgraph][origin.operator] += sum(map(_aligned, _scratch(layer)))
    peak = max(max(each, default=0) for each in live)
    return records + sum(map(_kept, layers.values())) + _state(graph.main) + peak


def _state(subgraph: Subgraph) -> int:
    """Variable tensors, and resource variables."""
    tensors, operators = subgraph.tensors, subgraph.operators
    names = {handle: op.options.get("shared_name") for op in operators for handle in op.outputs}
    resources = {
        names.get(op.inputs[0]): tensors[op.inputs[1]].nbytes
        for op in operators
        if op.name == "ASSIGN_VARIABLE" and len(op.inputs) == 2
    }
    return sum(resources.values()) + sum(t.nbytes for t in tensors if t.is_variable)


def _live_bytes(subgraph: Subgraph) -> list[int]:
    """Of the tensors, while each operator runs. TFLM never lets an operator's output share memory
    with its input, not even in a reshape."""
    tensors, operators = subgraph.tensors, subgraph.operators
    first = dict.fromkeys(subgraph.inputs, 0)
    last = dict.fromkeys(subgraph.inputs, -1)
    for position, operator in enumerate(operators):
        for index in operator.outputs:
            first.setdefault(index, position)
        last |= dict.fromkeys((*operator.inputs, *operator.outputs), position)
    last |= dict.fromkeys(subgraph.outputs, len(operators) - 1)
    changes = [0] * (len(operators) + 1)
    for index, position in first.items():
        tensor = tensors[index]
        if not tensor.is_variable and (tensor.data is None or tensor.lookup):
            changes[position] += _aligned(tensor.nbytes)
            changes[last[index] + 1] -= _aligned(tensor.nbytes)
    live = list(accumulate(changes))[:-1]
    for position, operator in enumerate(operators):
        # In the older format of compression, an operator decodes its own weights into scratch.
        stored = (tensors[i] for i in operator.inputs if i != ABSENT and i not in first)
        live[position] += sum(_aligned(tensor.nbytes) for tensor in stored if tensor.lookup)
    return live


def _kept(layer: _Layer) -> int:
    """The bytes that an operator takes for as long as the interpreter lives."""
    records = _RECORDS.get(layer.operator.name, _Records())
    data = max(records.reference, records.cmsis_nn * layer.has_cmsis_nn)
    return records.options + sum(map(_aligned, (data, *_tables(layer))))


def _tables(layer: _Layer) -> Iterator[int]:
    """The sizes of the buffers that a kernel keeps beside its data."""
    name = layer.operator.name
    if name == "BATCH_MATMUL":  # transposed copies
        turned = layer.operator.options["adj_x"], not layer.operator.options["adj_y"]
        yield from (layer.input(position).nbytes for position in (0, 1) if turned[position])
    elif name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        if layer.has_cmsis_nn and layer.input(0).type == "int8":
            yield from [4 * layer.output.shape[-1]] * 8  # sums of the weights of each product
    elif name in (*_CONVOLUTIONS, "FULLY_CONNECTED") and layer.output.type in ("int8", "int16"):
        weights = layer.input(1)
        if name in _CONVOLUTIONS or (weights.quantization and weights.quantization.scales[1:]):
            yield from [4 * layer.output.shape[-1]] * 2  # a multiplier and a shift for each channel


def _scratch(layer: _Layer) -> list[int]:
    """The sizes of the buffers that a kernel needs only while it runs."""
    name = layer.operator.name
    if name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return [layer.input(_LSTM_CELL).nbytes] * (3 if layer.has_cmsis_nn else 4)
    if name not in _CONVOLUTIONS or layer.output.type == "float32":
        return []
    if layer.has_cmsis_nn and layer.output.type == layer.input(1).type == "int8":
        return [_scratch_of_cmsis_nn(layer)]
    return [4 * layer.output.nbytes] if name == "TRANSPOSE_CONV" else []  # wide sums


def _scratch_of_cmsis_nn(layer: _Layer) -> int:
    """For an int8 convolution of any kind."""
    name, options, weights = layer.operator.name, layer.operator.options, layer.input(1)
    channels, height, width, depth = weights.shape
    may_have_helium = layer.cpu.isa == "armv8.1-m.main"
    # It copies the inputs under the filter: for two outputs as int16, or for four as int8.
    per_input_channel = 4 * height * width
    if name == "CONV_2D":
        needs_none = height == 1 and (width == 1 or may_have_helium)
        return 0 if needs_none else per_input_channel * layer.input(0).shape[-1]
    if name == "DEPTHWISE_CONV_2D":
        batches, *_, input_depth = layer.input(0).shape
        dilation = options["dilation_h_factor"] * options["dilation_w_factor"]
        if (batches, dilation, input_depth) != (1, 1, depth) or layer.cpu.simd == "portable":
            return 0
        if layer.cpu.simd == "helium":
            return 4 * height * width * _HELIUM_CHANNELS
        return 0 if (height, width) == (3, 3) else 2 * weights.size
    down, across = int(options["stride_h"]), int(options["stride_w"])
    if max(down, across) <= 2 and depth > 16:  # a plain convolution, with reversed weights
        return per_input_channel * depth + weights.size
    columns = (layer.input(2).shape[2] - 1) * across + max(width, down)
    return 4 * max(height, down) * columns * channels  # int32 sums for a few rows


def _aligned(size: int) -> int:
    return aligned(size, _ALIGNMENT)
