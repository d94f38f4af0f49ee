"""Operators that copy slices of a tensor, chosen by a tensor of indices."""

import math
from collections.abc import Sequence

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Op, Scratch, require
from tmbench.compiler.ops.common.checks import (
    axis_of,
    expect_elements,
    expect_output,
    expect_output_by_rule,
    expect_type,
    foldable,
    inputs_of,
)
from tmbench.compiler.ops.common.copies import copy_kernel_name, run_parameters
from tmbench.compiler.ops.common.loops import dense_strides
from tmbench.compiler.ops.quantize import dequantize_call
from tmbench.model.graph import Tensor


def _gathered(
    node: Node,
    source: Tensor,
    indices: Tensor,
    output: Tensor | Scratch,
    layout: tuple[int, int, Sequence[int], int],
) -> Lowered:
    """`layout` gives the source's shape as [batches, outer, indexed axes, inner]. Each batch has
    indices of its own."""
    batches, outer, bounds, inner = layout
    expect_type(indices, "int32")
    require(bounds, "it has nothing to index")
    if not node.output.size:
        return Lowered()
    expect_elements(source)
    if indices.data is not None:
        places = indices.values.reshape(batches, -1, len(bounds))
        inside = (places >= 0) & (places < bounds)
        require(inside.all(), f"an index is out of range for {list(bounds)} elements")
        if foldable(source) and output is node.output and node.output.size <= source.size:
            values = source.values.reshape(batches, outer, *bounds, inner)
            picked = [batch[:, *where.T] for batch, where in zip(values, places, strict=True)]
            return Lowered(values=(np.stack(picked),))
    run = inner * source.dtype.itemsize
    parameters = {
        "batches": batches,
        "outer": outer,
        "count": indices.size // (batches * len(bounds)),
        "bounds": tuple(bounds),
        "strides": tuple(run * stride for stride in dense_strides(bounds)),
        **run_parameters(node, run, run),
    }
    call = Call("gather.h", "gather_slices", parameters, (source, indices, output), can_fail=True)
    return Lowered((call,), copy_kernel_name(node))


def _gather(node: Node) -> Lowered:
    source, indices = inputs_of(node, 2)
    shape, axis = source.shape, axis_of(node.options["axis"], len(source.shape))
    shared = node.options["batch_dims"]
    shared += len(indices.shape) if shared < 0 else 0
    require(
        0 <= shared <= axis and shape[:shared] == indices.shape[:shared],
        "its input and indices do not have the same batch dimensions",
    )
    before, after = shape[:axis], shape[axis + 1 :]
    output = expect_output_by_rule(node, source.type)
    layout = math.prod(before[:shared]), math.prod(before[shared:]), [shape[axis]], math.prod(after)
    return _gathered(node, source, indices, output, layout)


def _gather_nd(node: Node) -> Lowered:
    source, indices = inputs_of(node, 2)
    depth = indices.shape[-1]
    require(depth <= len(source.shape), "its indices have more axes than its input")
    output = expect_output_by_rule(node, source.type)
    layout = 1, 1, source.shape[:depth], math.prod(source.shape[depth:])
    return _gathered(node, source, indices, output, layout)


def _embedding_lookup(node: Node) -> Lowered:
    indices, table = inputs_of(node, 2)
    rows, *row = table.shape
    layout = 1, 1, [rows], math.prod(row)
    if table.type == "int8" and node.output.type == "float32":
        output = expect_output(node, [indices.size, *row], "float32")
        found = Scratch(output.size)
        lowered = _gathered(node, table, indices, found, layout)
        return Lowered(
            (*lowered.calls, dequantize_call(node, table, found, output)), lowered.kernel
        )
    output = expect_output(node, [indices.size, *row], table.type)
    return _gathered(node, table, indices, output, layout)


_CHECKED = "An index out of range makes the inference fail."

OPS = {
    "EMBEDDING_LOOKUP": Op(
        _embedding_lookup,
        ("float32", "int8"),
        main=1,
        note=f"An int8 table may have a float32 output. {_CHECKED}",
    ),
    "GATHER": Op(_gather, ("float32", "int8"), note=_CHECKED),
    "GATHER_ND": Op(_gather_nd, ("float32", "int8"), note=_CHECKED),
}
