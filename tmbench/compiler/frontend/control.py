"""Imports the operators that work on subgraphs and resource variables.

Handles of resource variables are resolved here, so no node has one. These operators remain:

    IF         (condition, *arguments) -> results, with the bodies "then" and "else"
    WHILE      (*carried) -> carried, with the bodies "test" and "round"
    CALL_ONCE  (has run) with one body; if it lacks that input, the reset runs the body
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tmbench.compiler.frontend.importer import Importer, Structural, require_alike
from tmbench.compiler.frontend.scope import Handle, Scope, first_zero_point
from tmbench.compiler.ir import COPY
from tmbench.compiler.lower import require_storable
from tmbench.compiler.lowering import Node, Obstacle, require
from tmbench.model.graph import Tensor

OPERATORS = {
    "ASSIGN_VARIABLE": "",
    "CALL_ONCE": "If it comes first in the model, it runs when the model is reset, "
    "and not during the first inference.",
    "IF": "",
    "READ_VARIABLE": "",
    "VAR_HANDLE": "The variable is looked up when the model is compiled, so this takes no time.",
    "WHILE": "Each tensor must have the same shape in every round of the loop.",
}


def _inputs(node: Node) -> list[Tensor]:
    return [node.input(position) for position in range(len(node.inputs))]


def _condition(value: Tensor | Handle) -> Tensor:
    if isinstance(value, Handle) or value.type != "bool" or value.size != 1:
        raise Obstacle(f"its condition {value.name!r} is not one bool")
    return value


def _tensors(values: Sequence[Tensor | Handle]) -> tuple[Tensor, ...]:
    return tuple(value for value in values if isinstance(value, Tensor))


def _written(scope: Scope, tensor: Tensor) -> Tensor:
    require_storable(tensor)
    return scope.write(tensor)


def _if(importer: Importer, scope: Scope, node: Node) -> Node:
    condition = _condition(scope.value(node.input(0)))
    inputs = _inputs(node)[1:]
    values = [scope.value(tensor) for tensor in inputs]
    outputs = tuple(_written(scope, output) for output in node.outputs)
    bodies = []
    for option in ("then_subgraph_index", "else_subgraph_index"):
        body, _ = importer.call(node.options.get(option, 0), values, inputs)
        require_alike(body.outputs, outputs, f"the outputs of subgraph {body.subgraph}")
        bodies.append(body)
    arguments = condition, *_tensors(values)
    return replace(node, options={}, inputs=arguments, outputs=outputs, bodies=tuple(bodies))


def _while(importer: Importer, scope: Scope, node: Node) -> Node:
    inputs = _inputs(node)
    require_alike(node.outputs, inputs, "its outputs")
    values = [scope.value(tensor) for tensor in inputs]
    outputs = []
    for value, output in zip(values, node.outputs, strict=True):
        if isinstance(value, Handle):
            scope.name_variable(output, value)
        else:
            outputs.append(_written(scope, output))
    test, results = importer.call(node.options.get("cond_subgraph_index", 0), values, inputs)
    require(results, "its condition subgraph has no output")
    test = replace(test, outputs=(_condition(results[0]),))
    body, results = importer.call(node.options.get("body_subgraph_index", 0), values, inputs)
    require_alike(body.outputs, outputs, f"the outputs of subgraph {body.subgraph}")
    before, after = ([isinstance(v, Handle) and v for v in side] for side in (values, results))
    require(before == after, "a round changes which resource variables it works on")
    return replace(
        node, options={}, inputs=_tensors(values), outputs=tuple(outputs), bodies=(test, body)
    )


def _call_once(importer: Importer, scope: Scope, node: Node) -> Node:
    comes_first = len(importer.callers) == 1 and not importer.variables.fills
    body, _ = importer.call(node.options.get("init_subgraph_index", 0), [], [])
    flag = Tensor("CALL_ONCE has run", "bool", ())
    inputs = () if comes_first else (importer.variables.get(flag, flag, 0),)
    return replace(node, options={}, inputs=inputs, outputs=(), bodies=(body,))


def _var_handle(importer: Importer, scope: Scope, node: Node) -> None:
    names = (str(node.options.get(option) or "") for option in ("container", "shared_name"))
    scope.name_variable(node.output, Handle(*names))


def _variable(importer: Importer, scope: Scope, node: Node, like: Tensor) -> Tensor:
    handle = scope.value(node.input(0))
    if not isinstance(handle, Handle):
        raise Obstacle("its first input does not come from VAR_HANDLE")
    # TFLM fills every byte of a new variable with the zero point, whatever its type.
    return importer.variables.get(handle, replace(like, name=handle.name), first_zero_point(like))


def _read_variable(importer: Importer, scope: Scope, node: Node) -> Node:
    variable = _variable(importer, scope, node, node.output)
    output = scope.write(node.output)
    return replace(node, name=COPY, options={}, inputs=(variable,), outputs=(output,))


def _assign_variable(importer: Importer, scope: Scope, node: Node) -> Node:
    require(not node.outputs, "it has an output")
    variable = _variable(importer, scope, node, node.input(1))
    value = scope.read(node.input(1))
    return replace(node, name=COPY, options={}, inputs=(value,), outputs=(variable,))


def _decode(importer: Importer, scope: Scope, node: Node) -> None:
    """Its outputs are already constants. Each layer that reads one decodes what it needs."""
    require(all(output.lookup for output in node.outputs), "its compressed data is not constant")


STRUCTURAL: Mapping[str, Structural] = {
    "ASSIGN_VARIABLE": _assign_variable,
    "CALL_ONCE": _call_once,
    "IF": _if,
    "READ_VARIABLE": _read_variable,
    "TFLM_DECODE": _decode,
    "VAR_HANDLE": _var_handle,
    "WHILE": _while,
}
