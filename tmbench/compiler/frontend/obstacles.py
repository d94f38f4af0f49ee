"""Finds everything that keeps a model from being built."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tmbench.compiler.frontend.diagnosis import diagnose_types
from tmbench.compiler.frontend.importer import node_of
from tmbench.compiler.ir import Ir, all_nodes
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Cpu, Obstacle, Origin
from tmbench.compiler.refusal import Located, Refusal
from tmbench.model.graph import ABSENT, Graph, Tensor


def refuse_obstacles(ir: Ir, from_import: Iterable[Located]) -> None:
    found = list(from_import)
    for node in all_nodes(ir.main):
        try:
            if not node.bodies:
                lowered(node)
        except Obstacle as why:
            found.append(Located(*node.origins[0], node.name, why.reason, why.remedy, why.kind))
    if found:
        in_order = sorted(dict.fromkeys(found), key=lambda o: (o.subgraph, o.index or 0))
        raise Refusal(_by_first_cause(ir.graph, in_order))


def _by_first_cause(graph: Graph, found: Sequence[Located]) -> list[Located]:
    """Gives one common reason to all the obstacles that a dynamic shape causes."""
    open_inputs = [tensor for tensor in graph.inputs if _is_open(tensor)]
    on_shapes = _shape_arithmetic(graph) if open_inputs else set()
    tripped = any(o.kind == "open_shape" or (o.subgraph, o.index) in on_shapes for o in found)

    def follows_from_open_shape(obstacle: Located) -> bool:
        if obstacle.index is None:
            return False
        subgraph = graph.subgraphs[obstacle.subgraph]
        operator = subgraph.operators[obstacle.index]
        indices = {*operator.inputs, *operator.outputs} - {ABSENT}
        is_open = any(_is_open(subgraph.tensors[index]) for index in indices)
        about_shapes = obstacle.kind == "open_shape" or (tripped and obstacle.kind == "damaged")
        return (about_shapes and is_open) or (obstacle.subgraph, obstacle.index) in on_shapes

    if open_inputs:
        tensor = open_inputs[0]
        reason = (
            f"the model's input {tensor.name!r} has the dynamic shape "
            f"{list(tensor.shape_signature or ())}, so other shapes are known only at run time"
        )
        remedy = "Convert the model with a fixed input shape: in Keras, Input(..., batch_size=1)."
    else:
        reason = "a tensor's shape is dynamic, known only at run time"
        remedy = "Convert the model with static shapes, and without loops: in Keras, unroll=True."
    return [
        replace(o, reason=reason, remedy=remedy, kind="open_shape")
        if follows_from_open_shape(o)
        else o
        for o in found
    ]


def _is_open(tensor: Tensor) -> bool:
    return -1 in (tensor.shape_signature or ())


def _shape_arithmetic(graph: Graph) -> set[Origin]:
    """Returns the operators that work only on results of SHAPE. Fixed shapes would remove them."""
    found = set()
    for number, subgraph in enumerate(graph.subgraphs):
        shapes: set[int] = set()
        for index, operator in enumerate(subgraph.operators):
            given = set(operator.inputs) - {ABSENT}
            computed = {i for i in given if subgraph.tensors[i].data is None}
            if computed and computed <= shapes:
                found.add(Origin(number, index))
            if operator.name == "SHAPE" or Origin(number, index) in found:
                outputs = set(operator.outputs) - {ABSENT}
                shapes |= {i for i in outputs if subgraph.tensors[i].type in ("int32", "int64")}
    return found


def refuse_unrunnable(graph: Graph) -> None:
    """Refuses a model that a TFLM library would reject only after it was built and run."""
    found = []
    for number, subgraph in enumerate(graph.subgraphs):
        for index, operator in enumerate(subgraph.operators):
            try:
                diagnose_types(node_of(operator, subgraph.tensors, Cpu(), Origin(number, index)))
            except Obstacle as why:
                found.append(
                    Located(number, index, operator.name, why.reason, why.remedy, why.kind)
                )
    if found:
        raise Refusal(found, "TFLM")
