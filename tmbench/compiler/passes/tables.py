"""Fuses element-wise operators that all start from the same 8-bit tensor into one table.

Examples are x * sigmoid(x), a hard sigmoid, and the four or five operators that some converters
write for a leaky ReLU.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmbench.compiler.ir import TABLE, VIEW, Ir, in_every_body
from tmbench.compiler.lowering import Node
from tmbench.compiler.passes.common.folding import FOLDING_ELEMENTWISE, evaluated
from tmbench.compiler.passes.common.regions import with_merged_regions
from tmbench.model.graph import Tensor

_CLAMPS = ("MAXIMUM", "MINIMUM", "RELU6")  # with vectors, several are quicker than one look-up


def tables(ir: Ir) -> Ir:
    return in_every_body(ir, lambda body: with_merged_regions(body, _maps_bytes, _table))


def _maps_bytes(node: Node) -> bool:
    return node.name in (*FOLDING_ELEMENTWISE, VIEW) and all(
        tensor.type in ("int8", "uint8")
        and (tensor.shape == node.output.shape if tensor.data is None else tensor.size == 1)
        for tensor in filter(None, (*node.inputs, node.output))
    )


def _table(root: Tensor, nodes: Sequence[Node]) -> Node | None:
    if all(node.name in (*_CLAMPS, VIEW) for node in nodes):
        return None
    entries = {root: np.arange(256).astype(root.dtype)}
    for node in nodes:
        operands = [entries[t] if t.data is None else t.values.ravel() for t in node.inputs if t]
        if (found := evaluated(node, operands, (256,))) is None:
            return None
        entries[node.output] = found
    last = nodes[-1]
    table = Tensor("table", last.output.type, (256,), data=entries[last.output].tobytes())
    if table.data == bytes(range(256)):
        return replace(last, name=VIEW, options={}, inputs=(root,))
    return replace(last, name=TABLE, options={}, inputs=(root, table))
