"""Tells the user about the nodes that cannot be translated."""

from collections.abc import Sequence

import onnx

from tmbench.converter.net import CannotMend
from tmbench.onnx_reader import flow
from tmbench.onnx_reader.node import STATIC_SHAPES
from tmbench.onnx_reader.values import Unsupported
from tmbench.results.words import plural, visible

_NODES_NAMED = 6
_LACKING = "tmbench has no translation of this operator"

# The operators, the reason and the remedy.
_KNOWN = (
    (
        "Compress NonZero Range Unique ConstantOfShape",
        "its output's shape depends on the data",
        STATIC_SHAPES,
    ),
    (
        "NonMaxSuppression TopK",
        "TFLM has no such operator",
        "Export the model up to its scores and boxes, and pick among them in your firmware.",
    ),
    (
        "If Loop Scan",
        "it branches or loops as it runs",
        "Export the model by tracing it, with fixed shapes, or use torch.where for a branch.",
    ),
    (
        "ConvInteger DynamicQuantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul MatMulInteger "
        "MatMulIntegerToFloat MatMulNBits",
        "it is quantised dynamically, which TFLM cannot do",
        "Give the float model to `tmbench convert --quantize`, or quantise it statically.",
    ),
    (
        "ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceInsert "
        "SplitToSequence",
        "it works on a list of tensors",
        "Export the model by tracing it, or with optimize=True, which turns lists into tensors.",
    ),
    (
        "DFT MelWeightMatrix STFT",
        _LACKING,
        "Compute the spectrum outside the model, or with a Conv1d whose weights are the basis.",
    ),
    (
        "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
        "it draws random numbers",
        "Call model.eval() before the export, or make the noise an input.",
    ),
)


def unknown(node: onnx.NodeProto) -> Unsupported:
    for names, reason, remedy in _KNOWN:
        if node.op_type in names.split():
            return Unsupported(reason, remedy)
    if node.domain.startswith("com.microsoft"):
        return Unsupported(_LACKING, "Give the file as it was before onnxruntime optimised it.")
    return Unsupported(_LACKING)


def all_of(refused: Sequence[tuple[onnx.NodeProto, Unsupported]]) -> CannotMend:
    """Makes one error, with a line for each operator and reason, and with each remedy once."""
    remedies: dict[str, dict[tuple[str, str], list[str]]] = {}
    for node, why in refused:
        names = remedies.setdefault(why.remedy, {}).setdefault((flow.kind_of(node), why.reason), [])
        names.append(repr(flow.name_of(node)[:200]))
    lines = [f"it has {plural(len(refused), 'node')} that tmbench cannot take:"]
    for remedy, reasons in remedies.items():
        for (op, reason), names in reasons.items():
            more = f" and {len(names) - _NODES_NAMED} more" * (len(names) > _NODES_NAMED)
            lines.append(visible(f"  {op[:100]} {', '.join(names[:_NODES_NAMED])}{more}: {reason}"))
        lines.append(f"    {remedy}")
    return CannotMend("\n".join(lines))
