"""Evaluates a node on given values through its own lowering, so no arithmetic is written twice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmbench.compiler.lower import constant_like, lowered
from tmbench.compiler.lowering import Node
from tmbench.model.graph import Array
from tmbench.model.operators import Trait, operators_with

# The lowerings of these operators do not fold quantised constants.
_NOT_FOLDING = {"ADD_N", "CAST", "DIV", "PRELU", "RSQRT", "SQUARED_DIFFERENCE"}
FOLDING_ELEMENTWISE = operators_with(Trait.ELEMENTWISE, without=Trait.LOGIC) - _NOT_FOLDING
# Places are passed as float32, which every moving operator takes, and which is exact up to here.
MOST_PLACES = 2**24


def evaluated(node: Node, first: Sequence[Array], shape: tuple[int, ...]) -> Array | None:
    """Returns the output, in that shape, for these values of the node's first inputs. Returns None
    if the operator does not fold constants."""
    given = (
        constant_like(replace(node.input(at), shape=values.shape, lookup=None), values)
        for at, values in enumerate(first)
    )
    output = replace(node.output, shape=shape)
    result = lowered(replace(node, inputs=(*given, *node.inputs[len(first) :]), outputs=(output,)))
    if result.alias is not None:
        return result.alias.values.view(output.dtype)
    return None if result.values is None else np.asarray(result.values[0]).astype(output.dtype)


def places_after(node: Node, places: Array) -> Array | None:
    """Takes a flat array with a number for each element, and moves them as the node would."""
    source, output = (replace(t, type="float32") for t in (node.input(0), node.output))
    of_places = replace(node, inputs=(source, *node.inputs[1:]), outputs=(output,))
    moved = evaluated(of_places, [places.reshape(source.shape)], output.shape)
    return None if moved is None else moved.ravel().astype(int)
