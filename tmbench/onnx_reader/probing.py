"""Finds every shape and every constant of an ONNX model, by running it once in onnxruntime."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnx

from tmbench.converter.net import CannotMend
from tmbench.onnx_reader import flow, ops, refusals, runtime
from tmbench.onnx_reader.edges import Input, settled_inputs, value_info
from tmbench.onnx_reader.runtime import Found, RuntimeRefusal

_MOST_NESTED_IFS = 16


@dataclass(frozen=True)
class Probed:
    model: onnx.ModelProto  # with fixed input shapes, and no If whose condition is a constant
    nodes: Sequence[onnx.NodeProto]  # those that the outputs need, in order
    inputs: Sequence[Input]
    outputs: Sequence[str]
    computed: set[str]  # the values that are not constants
    found: Mapping[str, Found]  # what the nodes give; only constants have their data


def probe(original: onnx.ModelProto, shapes: Sequence[str]) -> Probed:
    inputs, model = settled_inputs(original.graph, shapes), onnx.ModelProto()
    model.CopyFrom(original)
    model.graph.ClearField("input")
    model.graph.input.extend(value_info(i.name, i.type, i.shape) for i in inputs)
    outputs = [value.name for value in model.graph.output]
    for _ in range(_MOST_NESTED_IFS):
        nodes = flow.needed_for(model.graph, outputs)
        computed = flow.computed_values(nodes, (found.name for found in inputs))
        tests = {n.input[0] for n in nodes if flow.kind_of(n) == "If" and n.input} - computed
        if not tests:
            break
        part = flow.submodel(model, flow.needed_for(model.graph, tests), sorted(tests))
        answers = _run(part, inputs)
        model = flow.with_branches_taken(model, {n: any(f.data) for n, f in answers.items()})
    else:
        raise CannotMend(f"its If nodes nest more than {_MOST_NESTED_IFS} deep")
    try:
        found = _run(flow.submodel(model, nodes, _asked(nodes, outputs)), inputs, computed)
    except RuntimeRefusal as refusal:
        unknown = [
            (node, refusals.unknown(node))
            for node in nodes
            if flow.kind_of(node) not in ops.table()
            and (node.domain or not computed.isdisjoint(node.output))
        ]
        if unknown:
            raise refusals.all_of(unknown) from None
        if _changed_inputs(inputs):
            raise CannotMend(f"{refusal}. Export the model again with the new shape") from None
        raise
    _require_outputs_to_grow(original.graph, inputs, found)
    return Probed(model, nodes, inputs, outputs, computed, found)


def _run(
    model: onnx.ModelProto, inputs: Sequence[Input], computed: Collection[str] = ()
) -> dict[str, Found]:
    """Runs the model on ones.

    Integer inputs first try 0, a valid index, then 1, a valid divisor.
    """
    ones = {found.name: np.ones(found.shape, found.type) for found in inputs}
    whole = {
        name: np.zeros_like(values) for name, values in ones.items() if values.dtype.kind == "i"
    }
    if whole:
        with suppress(RuntimeRefusal):
            return runtime.run(model, [ones | whole], computed)[0]
    return runtime.run(model, [ones], computed)[0]


def _asked(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[str]:
    """Lists the values to ask onnxruntime for.

    It leaves out constants that only DequantizeLinear reads, since NumPy may lack their type, such
    as int4.
    """
    needed = set(outputs)
    levels: set[str] = set()
    for node in nodes:
        is_dequantizing = node.op_type == "DequantizeLinear"
        needed.update(node.input[is_dequantizing:])
        levels.update(node.output if node.op_type == "Constant" else ())
    made = (name for node in nodes for name in node.output if name)
    return list(dict.fromkeys([*(n for n in made if n in needed or n not in levels), *outputs]))


def _changed_inputs(inputs: Sequence[Input]) -> list[Input]:
    """Lists the inputs for which --shape overrides a length that the file fixes."""
    return [
        found
        for found in inputs
        if any(
            isinstance(a, int) and a != b for a, b in zip(found.declared, found.shape, strict=True)
        )
    ]


def _require_outputs_to_grow(
    graph: onnx.GraphProto, inputs: Sequence[Input], found: Mapping[str, Found]
) -> None:
    """A constant that was written for one row can make a model mix the rows of a larger batch."""
    grown = [i.shape[0] for i in _changed_inputs(inputs) if i.declared[0] == 1 < i.shape[0]]
    if grown and not any(grown[0] in found[value.name].shape for value in graph.output):
        raise CannotMend(
            f"its outputs would not have {grown[0]} rows, so the batch would be mixed or dropped. "
            "Export the model again with the new shape"
        )
