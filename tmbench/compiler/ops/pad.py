"""Operators that add borders, as a strided copy and fills around it."""

import numpy as np

from tmbench.compiler.lowering import Lowered, Node, Op, require
from tmbench.compiler.numerics.quantization import zero_point
from tmbench.compiler.ops.common.checks import expect_output, expect_type, margins_of
from tmbench.compiler.ops.common.copies import (
    Move,
    Pick,
    box,
    copy_calls,
    copy_kernel_name,
    fill_calls,
    lead_of,
)
from tmbench.model.graph import Array, Tensor
from tmbench.model.operators import shapes


def _centre(node: Node) -> list[slice]:
    """Returns where the input lies in the output."""
    source = node.input(0)
    axes = list(zip(source.shape, margins_of(node, 1, len(source.shape)), strict=True))
    shape = shapes.pad(node)
    output = expect_output(node, shape, source.type)
    require(output.shape == shape, "its input and output differ in rank")
    return [slice(before, before + length) for length, (before, _) in axes]


def _pad(node: Node) -> Lowered:
    source, output, centre = node.input(0), node.output, _centre(node)
    value: Tensor | Array
    if given := node.optional(2):
        expect_type(given, source.type)
        require(given.size == 1, "its value is not a scalar")
        value = given
    else:
        value = np.array([zero_point(output) if source.type == "int8" else 0], output.dtype)
    if source.size == output.size:
        return Lowered(alias=source)
    move = Move(source, output, write=box(*centre))
    borders = [
        box(*centre[:axis], side)
        for axis, inner in enumerate(centre)
        for side in (slice(inner.start), slice(inner.stop, None))
    ]
    # The borders come last, so that the output can take the place of the input.
    calls = copy_calls(node, move) + fill_calls(node, value, *borders)
    leads = {} if source is given or source.data is not None else {source: lead_of(move)}
    return Lowered(calls, copy_kernel_name(node), leads)


def _mirror_pad(node: Node) -> Lowered:
    source, output, centre = node.input(0), node.output, _centre(node)
    edge = int(node.options["mode"] == "REFLECT")  # whether the mirror is on the outermost element
    moves = [Move(source, output, write=box(*centre))]
    for axis, inner in reversed(list(enumerate(centre))):
        before, after = inner.start, output.shape[axis] - inner.stop
        require(max(before, after) + edge <= source.shape[axis], "a margin is wider than the input")
        for count, first, original in (
            (before, 0, inner.start + edge),
            (after, inner.stop, inner.stop - edge - after),
        ):
            read = _flipped(box(*centre[:axis], slice(original, original + count)), axis)
            moves.append(
                Move(output, output, read, box(*centre[:axis], slice(first, first + count)))
            )
    leads = {source: lead_of(moves[0])} if source.data is None else {}
    return Lowered(copy_calls(node, *moves), copy_kernel_name(node), leads)


def _flipped(pick: Pick, axis: int) -> Pick:
    return lambda array: np.flip(pick(array), axis)


OPS = {
    "MIRROR_PAD": Op(_mirror_pad, ("float32", "int8")),
    "PAD": Op(_pad, ("float32", "int8", "int16", "int32")),
    "PADV2": Op(_pad, ("float32", "int8", "int16", "int32")),
}
