"""Chooses how many lanes a kernel of combine.h uses for its sums or its comparisons."""

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Node


def channel_groups(node: Node, channels: int, sums: bool) -> tuple[int, int]:
    """Returns the lanes of a vector, and how many vectors of neighbouring channels go together."""
    fitting = [width for width in _widths(node, sums) if width <= channels]
    lanes = max(width for width in fitting if channels % width < 4)
    count = channels // lanes
    return lanes, max(n for n in (1, 2, 3, 4) if count % n == 0 or (lanes == 1 and n <= count))


def sums_in_halves(node: Node, channels: int, terms: int) -> bool:
    """Whether the DSP extension can add four channels up in the 16-bit halves of two words."""
    is_dsp = vectors_of(node).family == "dsp"
    return is_dsp and node.input(0).type == "int8" and channels >= 4 and terms <= 256


def row_lanes(node: Node, length: int, sums: bool) -> int:
    """Returns the lanes that combine `length` neighbours into one result in the fewest steps."""
    widths = _widths(node, sums)
    if sums:
        widths += (vectors_of(node).totals.get(node.input(0).type, 1),)
    return min(widths, key=lambda width: length // width + length % width + 2 * (width > 1))


def _widths(node: Node, sums: bool) -> tuple[int, ...]:
    """Returns the numbers of lanes that a vector of separate results can have."""
    kind, vectors = node.input(0).type, vectors_of(node)
    if kind == "float32":
        return 1, vectors.words
    return 1, *(vectors.sums if sums else vectors.compares).get(kind, ())
