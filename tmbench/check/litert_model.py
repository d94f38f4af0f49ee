"""Makes LiteRT's reference kernels compute what TFLM's do, and says where they cannot."""

import math
from dataclasses import replace

import numpy as np

from tmbench.model.compression import compression_format, expand
from tmbench.model.editing import constant
from tmbench.model.graph import ABSENT, Graph, Model, Operator, Subgraph, Tensor
from tmbench.model.writer import can_write, write_model

# The types for which LiteRT's reference kernel has other arithmetic than TFLM's, at least for some
# scales or options. A test holds every other operator and type to the wheel.
_OTHER_ARITHMETIC = {
    "ADD": ("int32",),
    "RSQRT": ("int16",),
    "SPACE_TO_BATCH_ND": ("int8",),
    "SUM": ("int8", "int16"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": ("int8", "int16"),
}
# These move a rare value by one step: DIV where the quotient is small, and the others because they
# work out their multiplier in single precision.
_ROUND_OTHERWISE = ("ABS", "DIV", "LEAKY_RELU", "MUL", "PRELU", "RELU")
_KNOWN_CUSTOM = ("TFLite_Detection_PostProcess", "TFLM_DECODE")
_OLDEST_VERSION = {"BROADCAST_TO": 2}  # that LiteRT registers


def computes_otherwise(operator: Operator, subgraph: Subgraph, by_one_step: bool) -> bool:
    types = _OTHER_ARITHMETIC.get(operator.name, ())
    if by_one_step and operator.name in _ROUND_OTHERWISE:
        types = ("int8", "int16")
    return any(subgraph.tensors[index].type in types for index in operator.outputs)


def lacks(operator: Operator, subgraph: Subgraph) -> bool:
    if operator.custom or not can_write(operator):
        return operator.name not in _KNOWN_CUSTOM
    # LiteRT's SVDF assumes that an integer state is 16 bits wide, and writes past the end of an
    # 8-bit one.
    return operator.name == "SVDF" and subgraph.tensors[operator.inputs[-1]].type == "int8"


def content(model: Model) -> bytes:
    """Writes the model for LiteRT. Every tensor keeps its index, so that layers can be compared."""
    graph = expand(model) if compression_format(model) else model.graph
    return write_model(Graph(tuple(map(_rewritten, graph.subgraphs))))


def _rewritten(subgraph: Subgraph) -> Subgraph:
    tensors = [with_valid_axis(tensor) for tensor in subgraph.tensors]
    operators: list[Operator] = []
    for operator in subgraph.operators:
        is_dense = operator.name == "FULLY_CONNECTED"
        if is_dense and tensors[operator.outputs[0]].type in ("int8", "int16"):
            new_operators, new_tensors = _as_convolution(operator, tensors)
            operators += new_operators
            tensors += new_tensors
        elif operator.name == "RESHAPE":  # TFLM takes the output's shape, and LiteRT an input
            tensors.append(constant(np.array(tensors[operator.outputs[0]].shape, np.int32)))
            inputs = operator.inputs[0], len(tensors) - 1
            operators.append(Operator("RESHAPE", inputs, operator.outputs))
        elif operator.name != "TFLM_DECODE":  # its outputs are constants by now
            version = max(operator.version, _OLDEST_VERSION.get(operator.name, 1))
            operators.append(replace(operator, version=version))
    return replace(subgraph, tensors=tuple(tensors), operators=tuple(operators))


def with_valid_axis(tensor: Tensor) -> Tensor:
    """Old converters gave a bias the axis of its weights. TFLM ignores that, and LiteRT refuses."""
    steps = tensor.quantization
    if steps is None or steps.axis < len(tensor.shape):
        return tensor
    return replace(tensor, quantization=replace(steps, axis=0))


def _as_convolution(dense: Operator, tensors: list[Tensor]) -> tuple[list[Operator], list[Tensor]]:
    """LiteRT's dense kernel rounds once where TFLM's rounds twice. Its 1x1 convolution does not.

    Returns the operators that replace it, and the tensors that they add to the end of `tensors`.
    """
    added: list[Tensor] = []
    operators: list[Operator] = []

    def add(tensor: Tensor) -> int:
        added.append(tensor)
        return len(tensors) + len(added) - 1

    def reshape(source: int, result: int, shape: tuple[int, ...]) -> int:
        operators.append(
            Operator("RESHAPE", (source, add(constant(np.array(shape, np.int32)))), (result,))
        )
        return result

    def viewed(index: int, shape: tuple[int, ...]) -> int:
        view = add(replace(tensors[index], shape=shape, shape_signature=None, is_variable=False))
        return view if tensors[index].data is not None else reshape(index, view, shape)

    source, weights, bias = (*dense.inputs, ABSENT)[:3]
    output = tensors[dense.outputs[0]]
    width, depth = math.prod(tensors[weights].shape[:-1]), tensors[weights].shape[-1]
    rows = tensors[source].size // depth
    if bias == ABSENT:
        bias = add(constant(np.zeros(width, np.int64 if output.type == "int16" else np.int32)))
    inputs = viewed(source, (1, rows, 1, depth)), viewed(weights, (width, 1, 1, depth)), bias
    result = add(replace(output, shape=(1, rows, 1, width), shape_signature=None))
    options = {
        "padding": "VALID",
        **dict.fromkeys(("stride_w", "stride_h", "dilation_w_factor", "dilation_h_factor"), 1),
        "fused_activation_function": dense.options.get("fused_activation_function", "NONE"),
    }
    operators.append(Operator("CONV_2D", inputs, (result,), options))
    reshape(result, dense.outputs[0], output.shape)
    return operators, added
