"""Helpers for the passes that fuse several nodes into one."""

from collections.abc import Mapping
from dataclasses import replace

from tmbench.compiler.ir import readers, writers
from tmbench.compiler.lowering import Body, Node
from tmbench.model.graph import Tensor


class Links:
    """Knows which nodes write and read each tensor of a body."""

    def __init__(self, body: Body):
        self.readers = readers(body)
        self.writers = writers(body)
        self.outputs = set(body.outputs)

    def private_writer(self, tensor: Tensor, *names: str) -> Node | None:
        """Returns the tensor's writer, if it has one of these names and only one node reads it."""
        node = self.writers.get(tensor)
        shared = tensor in self.outputs or len(self.readers.get(tensor, ())) != 1
        if node is None or node.custom or shared or tensor.is_variable:
            return None
        return node if node.name in names else None


def standing_for(node: Node, *others: Node) -> Node:
    return replace(node, origins=(*node.origins, *(o for other in others for o in other.origins)))


def with_nodes(body: Body, instead: Mapping[Node, Node | None]) -> Body:
    """Replaces nodes of the body. Replacing a node by None removes it."""
    return replace(body, nodes=tuple(filter(None, (instead.get(n, n) for n in body.nodes))))
