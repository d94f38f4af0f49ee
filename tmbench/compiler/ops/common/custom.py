"""Gives TFLM's custom operators the form of the others: named options, and state in variables."""

import math
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flatbuffers import flexbuffers

from tmbench.compiler import ops
from tmbench.compiler.lowering import Node, Obstacle, require
from tmbench.model.graph import ABSENT, Graph, Operator, Subgraph, Tensor

# Reading a damaged flexbuffer can take long. Real ones have a few hundred bytes.
_MOST_OPTION_BYTES = 4096
_MOST_STATE_ELEMENTS = 2**24


def with_options_and_state(graph: Graph) -> Graph:
    """Reads each custom operator's options, and adds variables for its state as its last inputs.
    Existing tensors keep their indices."""
    subgraphs = (_prepared(sub, nested=number > 0) for number, sub in enumerate(graph.subgraphs))
    return replace(graph, subgraphs=tuple(subgraphs))


def option(node: Node, name: str, least: int = 0, most: int = _MOST_STATE_ELEMENTS) -> int:
    value = node.options.get(name)
    if not isinstance(value, int):
        raise Obstacle(f"its option {name} is missing, or is not a whole number")
    require(least <= value <= most, f"its {name} is {value}, not from {least} to {most}")
    return int(value)


def state_of(node: Node, inputs: int, count: int) -> list[Tensor]:
    """Returns the `count` variables that follow the operator's own `inputs`."""
    state = [node.input(position) for position in range(inputs, len(node.inputs))]
    require(
        len(state) == count and all(tensor.is_variable for tensor in state),
        "its inputs or options do not agree",
    )
    return state


def framer_history(size: int, step: int, prefill: bool) -> int:
    """Counts the samples that SignalFramer keeps. Without prefill, frames start at whole steps."""
    return (size if prefill else -(-size // step) * step) - step


def _prepared(subgraph: Subgraph, nested: bool) -> Subgraph:
    tensors, operators = list(subgraph.tensors), []
    untimed = 0  # the circular buffers without a period since the last one that was given 1
    for operator in subgraph.operators:
        op = ops.table().get(operator.name)
        if op and op.custom and operator.custom and _has_tensors(operator):
            options = _options(operator)
            source, output = tensors[operator.inputs[0]], tensors[operator.outputs[0]]
            if operator.name == "CIRCULAR_BUFFER":
                tensors[operator.outputs[0]] = replace(output, is_variable=True)
                period = options.get("cycles_max", 0)
                if isinstance(period, int) and period <= 0:
                    period = _default_period(output, untimed + 1)
                    untimed = 0 if period == 1 else untimed + 1
                options = {"cycles_max": period, "nested": nested}
            state = [
                Tensor(f"{output.name} state", type, (size,), is_variable=True)
                for type, size in _state(operator.name, options, source)
            ]
            added = range(len(tensors), len(tensors) + len(state))
            tensors += state
            operator = replace(operator, options=options, inputs=(*operator.inputs, *added))
        operators.append(operator)
    if operators == list(subgraph.operators):
        return subgraph
    return replace(subgraph, tensors=tuple(tensors), operators=tuple(operators))


def _has_tensors(operator: Operator) -> bool:
    return all(indices and indices[0] != ABSENT for indices in (operator.inputs, operator.outputs))


def _options(operator: Operator) -> dict[str, Any]:
    """Returns no options if they cannot be read. The lowering then names the one that it misses."""
    if len(operator.custom_options) > _MOST_OPTION_BYTES:
        return {}
    try:
        found = flexbuffers.GetRoot(operator.custom_options).AsMap
        values = {key.AsKey: found[key.AsKey] for key in found.Keys}
        return {
            name: value.Value for name, value in values.items() if value.IsNumeric or value.IsBool
        }
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        return {}


def _default_period(output: Tensor, position: int) -> int:
    """Older files do not give a circular buffer's period. This is how TFLM guesses it."""
    slots, rest = output.shape[1:2], output.shape[2:]
    return 1 if slots in ((5,), (13,), (25,)) or (position == 5 and rest == (2, 96)) else 2


def _state(name: str, options: Mapping[str, Any], source: Tensor) -> list[tuple[str, int]]:
    """Returns the type and length of each variable, or nothing if the options make no sense."""
    numbers = {key: value for key, value in options.items() if isinstance(value, int)}
    counter, rows = ("int32", 1), math.prod(source.shape[:-1])
    state = []
    try:
        if name == "CIRCULAR_BUFFER":
            state = [counter]
        elif name == "SignalDelay":
            state = [("int16", rows * numbers["delay_length"])]
        elif name == "SignalFilterBankSpectralSubtraction":
            state = [("uint32", source.size)]
        elif name == "SignalFramer":
            kept = framer_history(
                numbers["frame_size"], numbers["frame_step"], bool(numbers["prefill"])
            )
            state = [("int16", rows * kept), counter]
        elif name == "SignalOverlapAdd":
            kept = source.shape[-1] - numbers["frame_step"]
            state = [(source.type, math.prod(source.shape[:-2]) * kept)]
        elif name == "SignalStacker":
            frames = numbers["stacker_left_context"] + numbers["stacker_right_context"]
            state = [("int16", frames * source.size), counter]
    except (LookupError, ZeroDivisionError):
        return []
    sound = all(0 <= size <= _MOST_STATE_ELEMENTS for _, size in state)
    return [(type, max(size, 1)) for type, size in state] if sound else []
