"""Works out, when building, what depends on constants alone."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from tmbench.compiler.ir import Ir, reading
from tmbench.compiler.lower import constant_like, lowered
from tmbench.compiler.lowering import Body, Node, Obstacle
from tmbench.model.graph import Tensor

T = TypeVar("T")
Wanted = Callable[[Tensor], bool]


def fold(ir: Ir) -> Ir:
    return replace(ir, main=_folded(ir.main, {}, lambda tensor: True))


def fold_shapes(ir: Ir) -> Ir:
    """Folds only what every build needs, since no kernel takes a shape computed at run time."""
    return replace(ir, main=_folded(ir.main, {}, lambda tensor: tensor.type in ("int32", "int64")))


def _folded(body: Body, given: Mapping[int, Tensor], wanted: Wanted) -> Body:
    """`given` has the inputs that are constants, by position. The new body does not have them."""
    constants = {body.inputs[at]: _seen_as(body.inputs[at], value) for at, value in given.items()}
    nodes = []
    for original in body.nodes:
        node = reading(original, constants)
        if node.name == "WHILE":
            loop, unchanged = _while(node, wanted)
            nodes.append(loop)
            constants |= unchanged
        elif node.bodies:
            nodes.append(_branches(node, wanted))
        elif values := _values(node, wanted):
            constants.update(zip(node.outputs, values, strict=True))
        else:
            nodes.append(node)
    outputs = tuple(constants.get(tensor, tensor) for tensor in body.outputs)
    return Body(_without(body.inputs, given), tuple(nodes), outputs, body.subgraph)


def _values(node: Node, wanted: Wanted) -> list[Tensor]:
    if not all(wanted(output) and not output.is_variable for output in node.outputs):
        return []
    try:
        result = lowered(node)
    except Obstacle:
        return []  # it is reported with all the others, once folding is over
    if result.values is not None:
        return list(map(constant_like, node.outputs, result.values))
    if result.alias is not None and result.alias.data is not None:
        return [_seen_as(node.output, result.alias)]
    return []


def _branches(node: Node, wanted: Wanted) -> Node:
    """The first input is the condition, and the rest are the bodies' arguments."""
    given = {at: t for at, t in enumerate(node.inputs[1:]) if t and t.data is not None}
    return replace(
        node,
        inputs=(*node.inputs[:1], *_without(node.inputs[1:], given)),
        bodies=tuple(_folded(body, given, wanted) for body in node.bodies),
    )


def _while(node: Node, wanted: Wanted) -> tuple[Node, dict[Tensor, Tensor]]:
    """A constant that every round passes on, such as weights, stays a constant. Returns the folded
    loop, and its outputs that have become constants."""
    test, body = node.bodies
    given = {
        at: tensor
        for at, tensor in enumerate(node.inputs)
        if tensor and tensor.data is not None and body.outputs[at] is body.inputs[at]
        if not node.outputs[at].is_variable
    }
    unchanged = {node.outputs[at]: _seen_as(node.outputs[at], t) for at, t in given.items()}
    body = replace(body, outputs=_without(body.outputs, given))
    loop = replace(
        node,
        inputs=_without(node.inputs, given),
        outputs=_without(node.outputs, given),
        bodies=(_folded(test, given, wanted), _folded(body, given, wanted)),
    )
    return loop, unchanged


def _seen_as(tensor: Tensor, value: Tensor) -> Tensor:
    """Returns the constant's bytes with the tensor's type, shape and quantisation. It stays
    compressed only if it already has those."""
    forms = [(t.type, t.shape, t.quantization) for t in (tensor, value)]
    return value if forms[0] == forms[1] else replace(tensor, data=value.data, lookup=None)


def _without(items: tuple[T, ...], positions: Mapping[int, object]) -> tuple[T, ...]:
    return tuple(item for at, item in enumerate(items) if at not in positions)
