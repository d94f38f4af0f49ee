"""SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, as strided copies."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from tmbench.compiler.lowering import Lowered, Node, Op, require
from tmbench.compiler.ops.common.checks import expect_shape, expect_type, integers, margins_of
from tmbench.compiler.ops.common.copies import (
    Move,
    Pick,
    box,
    copy_calls,
    copy_kernel_name,
    fill_calls,
    whole,
)
from tmbench.model.graph import Tensor


def _pieces(length: int, before: int, block: int) -> Iterator[tuple[slice, slice, slice]]:
    """Cuts an axis into a partial block, whole blocks and another partial one.

    Yields, for each piece, its elements, the blocks that they are in, and their places in a block.
    """
    position, end = before, before + length
    while position < end:
        first, phase = divmod(position, block)
        width = min(block - phase, end - position)
        count = (end - position) // block if width == block else 1
        elements = slice(position - before, position - before + count * width)
        yield elements, slice(first, first + count), slice(phase, phase + width)
        position += count * width


def _block_picks(node: Node, space: Tensor, batch: Tensor) -> Iterator[tuple[Pick, Pick]]:
    """Yields pairs of picks for the same elements: in the whole images, and in the batches of
    blocks."""
    require(len(space.shape) in (3, 4), "it has neither 3 nor 4 dimensions")
    images, *lengths, depth = space.shape
    blocks, margins = integers(node, 1), margins_of(node, 2, len(lengths))
    require(min(blocks) > 0, "a block is empty")
    padded = [length + sum(margin) for length, margin in zip(lengths, margins, strict=True)]
    counts = [length // block for length, block in zip(padded, blocks, strict=True)]
    require(math.prod(counts) * math.prod(blocks) == math.prod(padded), "its blocks do not fit")
    expect_type(batch, space.type)
    expect_shape(node, batch, [images * math.prod(blocks), *counts, depth])
    axes = range(len(blocks))
    # From [places..., image, blocks..., depth] to [image, (block, place)..., depth].
    order = [len(axes), *(i for axis in axes for i in (len(axes) + 1 + axis, axis)), -1]

    def picks(pieces: Sequence[tuple[slice, slice, slice]]) -> tuple[Pick, Pick]:
        in_space = box(slice(None), *(piece[0] for piece in pieces))
        parts = [part for piece in pieces for part in piece[1:]]
        split = [images, *(part.stop - part.start for part in parts), depth]
        in_batch = box(slice(None), *parts)
        return (
            lambda array: in_space(array).reshape(split),
            lambda array: in_batch(array.reshape(*blocks, images, *counts, depth).transpose(order)),
        )

    return map(picks, product(*(_pieces(lengths[i], margins[i][0], blocks[i]) for i in axes)))


def _space_to_batch(node: Node) -> Lowered:
    source, output = node.input(0), node.output
    moves = [Move(source, output, *pair) for pair in _block_picks(node, source, output)]
    padding = [whole] if output.size > source.size else []
    calls = fill_calls(node, np.zeros(1, output.dtype), *padding) + copy_calls(node, *moves)
    return Lowered(calls, copy_kernel_name(node))


def _batch_to_space(node: Node) -> Lowered:
    source, output = node.input(0), node.output
    moves = [
        Move(source, output, read, write) for write, read in _block_picks(node, output, source)
    ]
    return Lowered(copy_calls(node, *moves), copy_kernel_name(node))


OPS = {
    "BATCH_TO_SPACE_ND": Op(_batch_to_space, ("float32", "int8")),
    "SPACE_TO_BATCH_ND": Op(_space_to_batch, ("float32", "int8")),
}
