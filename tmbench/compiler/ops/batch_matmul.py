"""BATCH_MATMUL."""

import math

import numpy as np

from tmbench.compiler.engines.common.window import Layout, line_of
from tmbench.compiler.engines.common.work import Product, Weighted
from tmbench.compiler.lowering import Lowered, Node, Obstacle, Op, Scratch, View, require
from tmbench.compiler.numerics import quantization
from tmbench.compiler.numerics.rescale import Rescale, channel_scales, float_rescale
from tmbench.compiler.ops.common.convolution import in_turn, lower_work, rearranged
from tmbench.model.graph import Tensor

_MOST_CALLS = 1024


def batch_matmul(node: Node) -> Lowered:
    left, right, output = node.input(0), node.input(1), node.output
    require(
        left.type == right.type == output.type,
        f"it multiplies {left.type} by {right.type} into {output.type}, and TFLM takes one type",
        "Convert the model with int8 activations, or make this a fully connected layer.",
    )
    require(all(2 <= len(t.shape) <= 5 for t in (left, right)), "it needs 2 to 5 axes")
    require(left.size and right.size, "it has an empty tensor")
    transpose_left, transpose_right = node.options["adj_x"], not node.options["adj_y"]
    rows, depth = left.shape[-2:][:: -1 if transpose_left else 1]
    channels, right_depth = right.shape[-2:][:: -1 if transpose_right else 1]
    lefts, rights = ((1,) * (5 - len(t.shape)) + t.shape[:-2] for t in (left, right))
    batches = tuple(map(max, lefts, rights))
    require(
        depth == right_depth
        and all(a == b or 1 in (a, b) for a, b in zip(lefts, rights, strict=True))
        and output.size == math.prod(batches) * rows * channels,
        f"its inputs {left.shape} and {right.shape} and output {output.shape} do not agree",
    )
    if math.prod(rights) == 1:
        rows, lefts, batches = rows * math.prod(lefts), rights, rights

    copies = []
    source: Tensor | Scratch = left
    weights: Tensor | Scratch = right
    if transpose_left:
        copy, source = _transposed(left)
        copies.append(copy)
    if transpose_right and right.data is None:
        copy, weights = _transposed(right)
        copies.append(copy)
    indices = np.arange(right.size, dtype=np.int32).reshape(-1, *right.shape[-2:])
    indices = (indices.swapaxes(1, 2) if transpose_right else indices).reshape(-1, depth)

    # One call takes, as its groups, the inner batch axes along which the right operand changes.
    inner = 3
    while inner and lefts[inner - 1 :] in (rights[inner - 1 :], (1,) * (4 - inner)):
        inner -= 1
    groups = math.prod(batches[inner:])
    if math.prod(batches[:inner]) > _MOST_CALLS:
        raise Obstacle(
            f"it broadcasts over more than {_MOST_CALLS} matrices",
            "Give both operands the same batch axes.",
        )
    layout = Layout(
        line_of(rows),
        depth,
        depth,
        channels,
        groups=groups,
        group_input=rows * depth if math.prod(lefts[inner:]) > 1 else 0,
        group_output=rows * channels,
    )
    count = groups * channels
    layer = _matmul_layer(left, right, output, count)
    products = []
    for number, position in enumerate(np.ndindex(*batches[:inner])):
        at_left, at_right = (
            int(np.ravel_multi_index((*position, *[0] * (3 - inner)), shape, mode="clip"))
            for shape in (lefts, rights)
        )
        first = at_right * channels
        work = Product(
            node,
            layer,
            range(count),
            None if right.data is None else indices[first : first + count],
            View(source, at_left * rows * depth),
            View(output, number * count * rows),
            layout,
            View(weights, first * depth),
        )
        products.append(lower_work(work))
    return in_turn(copies + products)


def _transposed(matrices: Tensor) -> tuple[Lowered, Scratch]:
    """Returns a call that transposes each matrix, and the scratch that it fills."""
    height, width = matrices.shape[-2:]
    shape = (1, matrices.size // (height * width), width, height)
    return rearranged(matrices, 0, shape, (0, height * width, 1, width))


def _matmul_layer(left: Tensor, right: Tensor, output: Tensor, channels: int) -> Weighted:
    if left.type == "float32":
        return Weighted(left.type, right, None, float_rescale(None))
    zeros = [quantization.zero_point(tensor) for tensor in (left, right, output)]
    require(left.type == "int8" or not any(zeros), "its int16 tensors must have zero points of 0")
    require(
        len(quantization.scales(right)) == 1,
        "TFLM takes only one scale for its right operand",
        "Quantise this operator per tensor, not per channel.",
    )
    scales = channel_scales(left, right, float(quantization.scale(output)), channels)
    total = "int32" if left.type == "int8" else "int64"
    rescale = Rescale(total, output.type, *quantization.limits(output), zeros[2], scales)
    return Weighted(left.type, right, None, rescale, zeros[0], zeros[1])


OPS = {"BATCH_MATMUL": Op(batch_matmul, ("int8", "int16", "float32"))}
