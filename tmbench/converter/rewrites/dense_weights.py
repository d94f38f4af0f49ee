"""Writes sparse constants out in full."""

import math
from dataclasses import replace

import numpy as np

from tmbench.converter.net import Change, EachOperator, Replacement
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor

_CHANGE = Change("Wrote sparse weights out in full", "rounding")


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if not any(tensor and tensor.sparsity for tensor in op.inputs):
        return None
    inputs = tuple(_dense(tensor) if tensor and tensor.sparsity else tensor for tensor in op.inputs)
    op = replace(op, inputs=inputs)
    if op.name == "DENSIFY":
        new.constants[op.output] = op.input(0)
    else:
        new.operators.append(op)
    return _CHANGE


def _dense(tensor: Tensor) -> Tensor:
    """Unpacks a sparse tensor.

    Its stored values are the leaves of a tree, which has a level for each axis and then one for
    each axis of a block.
    """
    sparsity = tensor.sparsity
    assert sparsity and tensor.data is not None
    rank, order = len(tensor.shape), sparsity.order
    blocks = [sparsity.levels[order.index(rank + n)].size for n in range(len(sparsity.blocked))]
    lengths, strides = list(tensor.shape), [math.prod(tensor.shape[a + 1 :]) for a in range(rank)]
    for axis, block in zip(sparsity.blocked, blocks, strict=True):
        assert block > 0 and lengths[axis] % block == 0
        lengths.append(block)
        strides.append(strides[axis])
        lengths[axis] //= block
        strides[axis] *= block
    assert sorted(order) == list(range(len(lengths)))

    places = np.zeros(1, np.int64)
    for axis, level in zip(order, sparsity.levels, strict=True):
        if level.is_dense:
            places = (places[:, None] + np.arange(lengths[axis]) * strides[axis]).ravel()
        else:
            indices, counts = np.array(level.indices, np.int64), np.diff(level.segments)
            assert counts.sum() == len(indices) and (counts >= 0).all()
            assert (counts <= lengths[axis]).all() and (
                (indices >= 0) & (indices < lengths[axis])
            ).all()
            places = np.repeat(places, counts) + indices * strides[axis]
    values = np.zeros(tensor.size, tensor.dtype)
    values[places] = np.frombuffer(tensor.data, tensor.dtype, len(places))
    return replace(tensor, data=values.tobytes(), sparsity=None, unsupported=None)
