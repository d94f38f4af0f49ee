"""Fuses a sequence of operators that only move elements into one strided copy.

Models from frameworks that put channels first have many, such as the three transposes of a channel
shuffle.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmbench.compiler.ir import PICK, VIEW, Ir, in_every_body
from tmbench.compiler.lowering import Node
from tmbench.compiler.passes.common.folding import MOST_PLACES, places_after
from tmbench.compiler.passes.common.regions import with_merged_regions
from tmbench.model.graph import Array, Tensor
from tmbench.model.operators import Trait, operators_with

_MOVES = {*operators_with(Trait.REARRANGES), VIEW}


def moves(ir: Ir) -> Ir:
    return in_every_body(ir, lambda body: with_merged_regions(body, _only_moves, _copy))


def _only_moves(node: Node) -> bool:
    if node.name not in _MOVES or any(t and t.data is None for t in node.inputs[1:]):
        return False
    source, output = node.input(0), node.output
    return source.type == output.type != "int4" and 0 < output.size <= source.size <= MOST_PLACES


def _copy(root: Tensor, nodes: Sequence[Node]) -> Node | None:
    places = np.arange(root.size)
    for node in nodes:
        if (moved := places_after(node, places)) is None:
            return None
        places = moved
    if np.array_equal(places, np.arange(root.size)):
        return replace(nodes[-1], name=VIEW, options={}, inputs=(root,))
    shape: list[int] = []
    strides: list[int] = []
    start = int(places[0])
    while len(places) > 1:
        if (loop := _innermost_loop(places)) is None:
            return None
        shape.insert(0, loop[0])
        strides.insert(0, loop[1])
        places = places[:: loop[0]]
    options = {"start": start, "shape": tuple(shape), "strides": tuple(strides)}
    return replace(nodes[-1], name=PICK, options=options, inputs=(root,))


def _innermost_loop(places: Array) -> tuple[int, int] | None:
    """If the places are equal runs with a constant step, returns their length and that step."""
    steps = np.diff(places)
    length = int(np.gcd.reduce(np.flatnonzero(steps != steps[0]) + 1, initial=len(places)))
    return (length, int(steps[0])) if length > 1 else None
