"""Quantises a float model to int8, with ai-edge-quantizer."""

from collections.abc import Sequence
from dataclasses import replace

from tmbench.base.errors import ToolError
from tmbench.compiler import ops
from tmbench.converter import litert
from tmbench.converter.net import (
    CannotMend,
    Change,
    Net,
    Rewritten,
    called_by,
    from_graph,
    to_subgraphs,
)
from tmbench.model.graph import Graph, Signature
from tmbench.model.reader import parse_model
from tmbench.model.samples.inputs import Sample
from tmbench.model.samples.outputs import is_quantized
from tmbench.model.writer import write_model
from tmbench.results.words import plural

# TFLM's int8 DIV is wrong for small quotients.
_BETTER_IN_FLOAT = ("DIV",)
# The quantiser would give their constants a scale for each channel, and TFLM reads only one.
_ONE_SCALE = ("BATCH_MATMUL",)


def require_quantizer() -> None:
    if not (litert.is_installed() and litert.is_installed("ai_edge_quantizer")):
        raise ToolError(f"--quantize needs ai-edge-quantizer and LiteRT: {litert.INSTALL}")


def quantize(net: Net, samples: Sequence[Sample]) -> Rewritten:
    if any(is_quantized(tensor) for op in net.all_operators() for tensor in op.outputs):
        raise CannotMend("it is quantised already, at least in part")
    if any(map(called_by, net.operators)):
        raise CannotMend("the quantiser cannot calibrate what is inside a WHILE or an IF")
    model = parse_model(write_model(_as_the_quantizer_needs(net)))
    main = model.graph.main
    made = dict.fromkeys((*main.inputs, *(i for op in main.operators for i in op.outputs)))
    request = litert.case(model, samples, [tensor.shape for tensor in net.inputs]) | {
        "activations": [
            (i, main.tensors[i].name) for i in made if main.tensors[i].type == "float32"
        ],
        "one_scale": _ONE_SCALE,
        "keep_float": [
            name
            for name, op in ops.table().items()
            if "int8" not in op.types or name in _BETTER_IN_FLOAT
        ],
    }
    answer = litert.ask("quantize", request, model, len(samples))
    if "error" in answer:
        raise CannotMend(f"the quantiser failed: {answer['error']}")
    result = _with_names(from_graph(parse_model(answer["content"]).graph, 0), net)
    if not any(
        is_quantized(t) for op in result.operators for t in op.outputs if op.name != "QUANTIZE"
    ):
        raise CannotMend("the quantiser has no int8 form for any of its operators")
    text = f"Quantised the model to int8, calibrated on {plural(len(samples), 'sample')}"
    left = [
        Change(f"Left {op.name} in float32")
        for op in result.operators
        if op.name != "DEQUANTIZE" and any(tensor.type == "float32" for tensor in op.outputs)
    ]
    return result, [Change(text, "quantisation"), *left]


def _as_the_quantizer_needs(net: Net) -> Graph:
    """Gives each tensor a name of its own and the model a signature, as the quantiser needs.

    Writing the model again also fills the newer field for an operator's code, which is the only one
    that the quantiser reads. Without it, an older file would get int8 biases.
    """
    (main,) = to_subgraphs(net)
    tensors = (replace(t, name=f"{t.name}#{index}") for index, t in enumerate(main.tensors))
    inputs, outputs = (
        {str(index): index for index in ends} for ends in (main.inputs, main.outputs)
    )
    signature = Signature("serving_default", 0, inputs, outputs)
    return Graph((replace(main, tensors=tuple(tensors)),), signatures=(signature,))


def _with_names(quantized: Net, original: Net) -> Net:
    """Restores the names that the tensors had before they were made unique."""
    (main,) = to_subgraphs(quantized)
    names = [tensor.name.rpartition("#")[0] for tensor in main.tensors]
    for index, tensor in zip(
        main.inputs + main.outputs, original.inputs + original.outputs, strict=True
    ):
        names[index] = tensor.name
    tensors = tuple(replace(t, name=name) for t, name in zip(main.tensors, names, strict=True))
    return from_graph(Graph((replace(main, tensors=tensors),)), 0)
