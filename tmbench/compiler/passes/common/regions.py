"""Finds regions, which are nodes that together depend on just one tensor, their root. Each region
is then replaced by one node."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tmbench.compiler.ir import VIEW, touches_state
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.passes.common.fusing import Links, standing_for, with_nodes
from tmbench.model.graph import Tensor

# Takes a root and a region's nodes in order. Returns one node that gives the last one's output, or
# None if that would not pay.
Merge = Callable[[Tensor, Sequence[Node]], Node | None]


def with_merged_regions(body: Body, belongs: Callable[[Node], bool], merge: Merge) -> Body:
    """A region ends where another node reads a tensor. Regions may share their first nodes."""
    links = Links(body)
    members = [n for n in body.nodes if not (n.custom or touches_state(n)) and belongs(n)]
    roots, stored = _roots(members, links)
    position = {node: at for at, node in enumerate(members)}
    instead: dict[Node, Node | None] = {}
    needed: set[Node] = set()
    for last in (node for node in roots if node.output in stored):
        inner = sorted(_before(last, links, stored), key=position.__getitem__)
        works = sum(node.name != VIEW for node in (*inner, last))
        if works < 2 or (merged := merge(roots[last], (*inner, last))) is None:
            needed.update(inner)
            continue
        own = (last, *(node for node in inner if node not in instead))
        origins = standing_for(*sorted(own, key=_claim_to_time)).origins
        instead |= dict.fromkeys(inner)
        instead[last] = replace(merged, origins=origins)
    return with_nodes(body, {old: new for old, new in instead.items() if old not in needed})


def _claim_to_time(node: Node) -> tuple[bool, bool]:
    """A key that sorts first the node whose row should show the merged node's time. It prefers one
    that selects elements, and is not a view."""
    selects = node.output.size < max(tensor.size for tensor in node.inputs if tensor)
    return node.name == VIEW, not selects


def _roots(members: Sequence[Node], links: Links) -> tuple[dict[Node, Tensor], set[Tensor]]:
    """Returns the root of each node that has one, and the tensors that must be stored."""
    stored = set(links.outputs)
    while True:
        roots: dict[Node, Tensor] = {}
        inner: dict[Tensor, Tensor] = {}
        for node in members:
            found = {inner.get(t, t) for t in node.inputs if t and t.data is None}
            if len(found) == 1:
                roots[node] = root = found.pop()
                if node.output not in stored and node.output in links.readers:
                    inner[node.output] = root
        escaping = {t for t in inner if not all(node in roots for node in links.readers[t])}
        if not escaping:
            return roots, {*stored, *roots.values(), *({n.output for n in roots} - inner.keys())}
        stored |= escaping


def _before(last: Node, links: Links, stored: set[Tensor]) -> set[Node]:
    """Returns the nodes between a region's root and its last node."""
    found: set[Node] = set()
    waiting = [last]
    while waiting:
        inputs = (t for t in waiting.pop().inputs if t and t.data is None and t not in stored)
        writers = {links.writers[tensor] for tensor in inputs} - found
        found |= writers
        waiting += writers
    return found
