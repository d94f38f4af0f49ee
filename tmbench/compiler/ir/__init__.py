"""The model as the passes see it: nodes that hold their tensors, each tensor written once.

Variables are the exception. They live from one inference to the next and are updated in place, so
the nodes that touch one must keep their order.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tmbench.compiler.lowering import Body, Node
from tmbench.model.graph import Graph, Tensor

# The compiler makes these nodes. No model has them.
VIEW = "view"  # the output is the input's memory
COPY = "copy"
TABLE = "table"  # looks each byte up in input 1
PICK = "pick"  # copies the elements at the options "start", "shape" and "strides"
SHIFT = "shift"  # appends input 0 to a variable, which drops as much from its start


class Source(NamedTuple):
    """The model's tensor whose values a tensor of the IR holds."""

    subgraph: int
    tensor: int
    channels: tuple[int, ...] | None = None  # the last axis's channels that are kept; None for all


@dataclass(frozen=True)
class Ir:
    graph: Graph
    main: Body
    state: Mapping[Tensor, int]  # each variable, with the byte that a reset fills it with
    # A node's output that is in here is checked against TFLM. A model's tensor that no node
    # writes any more is "never stored", so a pass that fuses nodes has nothing to record.
    sources: Mapping[Tensor, Source]
    notes: tuple[str, ...] = ()  # for the report
    # For each operator of the main subgraph, the MACs that its weights' values made unnecessary.
    removed_macs: Mapping[int, int] = field(default_factory=dict)


def all_nodes(body: Body) -> Iterator[Node]:
    """Yields each node, followed by the nodes that it calls."""
    for node in body.nodes:
        yield node
        for inner in node.bodies:
            yield from all_nodes(inner)


def readers(body: Body) -> dict[Tensor, list[Node]]:
    """Returns the nodes that read each tensor. The body's caller also reads its outputs."""
    found: dict[Tensor, list[Node]] = {}
    for node in body.nodes:
        for tensor in dict.fromkeys(filter(None, node.inputs)):
            found.setdefault(tensor, []).append(node)
    return found


def writers(body: Body) -> dict[Tensor, Node]:
    return {tensor: node for node in body.nodes for tensor in node.outputs}


def touches_state(node: Node) -> bool:
    """Whether the node may use a variable. Such nodes must keep their order among themselves."""
    return bool(node.bodies) or any(t and t.is_variable for t in (*node.inputs, *node.outputs))


def reading(node: Node, instead: Mapping[Tensor, Tensor]) -> Node:
    """Returns the node with some inputs replaced, or the same object if it has none of them."""
    if not any(tensor in instead for tensor in node.inputs):
        return node
    return replace(node, inputs=tuple(t and instead.get(t, t) for t in node.inputs))


def in_every_body(ir: Ir, rewrite: Callable[[Body], Body]) -> Ir:
    """Rewrites every body, innermost first. The form of its inputs and outputs must not change."""

    def visit(body: Body) -> Body:
        nodes = (
            replace(node, bodies=tuple(map(visit, node.bodies))) if node.bodies else node
            for node in body.nodes
        )
        return rewrite(replace(body, nodes=tuple(nodes)))

    return replace(ir, main=visit(ir.main))
