"""Turns operators that only move data into strided copies.

An operator describes what moves where with numpy views. If its inputs are constants, the views
compute the result. Otherwise they are applied to empty arrays of the same shapes, which gives the
offsets and strides for the kernel's loops.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Call, CType, Lowered, Node, Parameter, View
from tmbench.compiler.ops.common import loops
from tmbench.compiler.ops.common.checks import expect_type, foldable
from tmbench.model.graph import Array, Tensor

# Picks elements without copying them: it slices, transposes, broadcasts or splits axes.
Pick = Callable[[Array], Array]

# A constant result may be this much larger than its inputs; beyond that it is made at run time.
_FOLDED_GROWTH_BYTES = 256
_ELEMENT_TYPES = {1: "uint8", 2: "uint16", 4: "int32"}  # by their size in bytes


def whole(array: Array) -> Array:
    return array


def box(*index: slice) -> Pick:
    """Returns a pick that slices the first axes. The ellipsis makes even a scalar stay a view."""
    parts: tuple[Any, ...] = (*index, ...)
    return lambda array: array[parts]


def along(axis: int, part: slice) -> Pick:
    return box(*[slice(None)] * axis, part)


@dataclass(frozen=True)
class Move:
    source: Tensor
    output: Tensor
    read: Pick = whole
    write: Pick = whole


@dataclass(frozen=True)
class Selection:
    """Where some picked elements lie in their tensor. All distances are in elements."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def selection_of(shape: Sequence[int], pick: Pick = whole) -> Selection:
    stand_in = np.empty(shape, np.uint8)  # never touched, so it takes no memory
    picked = pick(stand_in)
    assert picked.size == 0 or np.may_share_memory(picked, stand_in)
    return Selection(picked.ctypes.data - stand_in.ctypes.data, picked.shape, picked.strides)


def run_parameters(node: Node, run: int, *offsets: int) -> dict[str, Parameter]:
    """Returns the parameters for moving `run` bytes at a time. Each run starts at an aligned
    address plus multiples of `offsets`."""
    return {"run": run, "vectors": vectors_of(node).moves, "alignment": math.gcd(4, *offsets)}


def copy_parameters(
    node: Node, read: Selection, write: Selection, item: int, *offsets: int
) -> dict[str, Parameter]:
    """Returns the parameters of `copy` in kernels/copy.h. `item` is the size of an element in
    bytes. A kernel may add multiples of `offsets`, in elements, to either start."""
    nest = loops.merged(read.shape, read.strides, write.strides)
    run = loops.take_run(nest) * item
    nest = [loops.Level(length, (steps[0] * item, steps[1] * item)) for length, steps in nest]
    starts = [offset * item for offset in (read.start, write.start, *offsets)]
    return {
        **loops.as_parameters(nest, "shape", "from_steps", "to_steps"),
        **run_parameters(node, run, *starts, *(step for loop in nest for step in loop.steps)),
    }


def _selections(move: Move) -> tuple[Selection, Selection]:
    read, write = (
        selection_of(move.source.shape, move.read),
        selection_of(move.output.shape, move.write),
    )
    if move.write is whole and math.prod(read.shape) == move.output.size:
        write = selection_of(read.shape)
    if move.read is whole and math.prod(write.shape) == move.source.size:
        read = selection_of(write.shape)
    if read.shape != write.shape:
        raise ValueError(f"{list(read.shape)} elements go to {list(write.shape)}")
    return read, write


def _copy_apart_parameters(copy: Mapping[str, Any]) -> dict[str, Parameter] | None:
    """`copy_apart` is quicker for a copy with many runs of one element. Returns None for others."""
    run, lists = copy["run"], ("shape", "from_steps", "to_steps")
    length, from_step, to_step = (copy[name][-1] for name in lists)
    if run not in _ELEMENT_TYPES or copy["alignment"] % run or length < 4:
        return None
    return {
        **{name: copy[name][:-1] or (1,) for name in lists},
        "Element": CType(_ELEMENT_TYPES[run]),
        "length": length,
        "from_step": from_step // run,
        "to_step": to_step // run,
        "vectors": copy["vectors"],
    }


def copy_calls(node: Node, *moves: Move) -> tuple[Call, ...]:
    calls = []
    for move in moves:
        read, write = _selections(move)
        if math.prod(read.shape):
            parameters = copy_parameters(node, read, write, move.source.dtype.itemsize)
            pointers = View(move.source, read.start), View(move.output, write.start)
            apart = _copy_apart_parameters(parameters)
            calls.append(
                Call("copy.h", "copy_apart" if apart else "copy", apart or parameters, pointers)
            )
    return tuple(calls)


def fill_calls(node: Node, value: Tensor | Array, *picks: Pick) -> tuple[Call, ...]:
    """Sets the picked parts of the output to one value."""
    calls = []
    for pick in picks:
        part = selection_of(node.output.shape, pick)
        if math.prod(part.shape):
            parameters = copy_parameters(node, part, part, node.output.dtype.itemsize)
            del parameters["from_steps"]
            calls.append(Call("copy.h", "fill", parameters, (value, View(node.output, part.start))))
    return tuple(calls)


def lead_of(move: Move) -> int:
    """Returns the most bytes by which writing gets ahead of reading, as the copy goes forwards."""
    read, write = _selections(move)
    axes = zip(read.shape, read.strides, write.strides, strict=True)
    gained = sum(max(0, (length - 1) * (written - got)) for length, got, written in axes)
    return max(0, write.start - read.start + gained) * move.source.dtype.itemsize


def copy_kernel_name(node: Node) -> str:
    vectors = vectors_of(node)
    return vectors.family if vectors.moves else "portable"


def lower_moves(node: Node, moves: Sequence[Move]) -> Lowered:
    """Lowers an operator whose moves write each element of its outputs exactly once."""
    for move in moves:
        expect_type(move.output, move.source.type)
    sources = {move.source for move in moves}
    growth = sum(t.nbytes for t in node.outputs) - sum(t.nbytes for t in sources)
    if foldable(*sources) and growth <= _FOLDED_GROWTH_BYTES:
        return Lowered(values=_folded(node, moves))
    if len(moves) == len(node.outputs) == 1 and _changes_nothing(moves[0]):
        return Lowered(alias=moves[0].source)
    first = node.outputs[0]
    # The first output may overwrite an input if that input is not read afterwards, and nothing has
    # been written to the output before. So the other outputs go first, and the first output then
    # starts with its largest input that is not a constant.
    moves = sorted(
        moves, key=lambda m: (m.output is first, m.source.data is not None, -m.source.size)
    )
    opening, *later = [move for move in moves if move.output is first]
    shared = opening.source.data is None and all(m.source is not opening.source for m in later)
    leads = {opening.source: lead_of(opening)} if shared else {}
    return Lowered(copy_calls(node, *moves), copy_kernel_name(node), leads)


def _changes_nothing(move: Move) -> bool:
    read, write = _selections(move)
    nest = loops.merged(read.shape, read.strides, write.strides)
    return loops.take_run(nest) == move.source.size == move.output.size and not nest


def _folded(node: Node, moves: Sequence[Move]) -> tuple[Array, ...]:
    results = {output: np.zeros(output.shape, output.dtype) for output in node.outputs}
    for move in moves:
        destination = move.write(results[move.output])
        destination[...] = move.read(move.source.values).reshape(destination.shape)
    return tuple(results.values())
