"""Lowers one node through the table of operators."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from tmbench.compiler import ops
from tmbench.compiler.ir import COPY, PICK, SHIFT, TABLE, VIEW
from tmbench.compiler.lowering import Call, Cpu, Lowered, Node, Obstacle, require
from tmbench.compiler.ops.common.copies import (
    Move,
    Pick,
    copy_calls,
    copy_parameters,
    lower_moves,
    selection_of,
)
from tmbench.compiler.ops.common.elementwise import tabulated
from tmbench.model.graph import DTYPES, Array, Tensor

# Results are kept, because packing weights takes most of a compilation. A node that the passes
# leave alone stays the same object, and so is lowered only once.
_known: WeakKeyDictionary[Node, Lowered] = WeakKeyDictionary()


def lowered(node: Node) -> Lowered:
    """Raises an Obstacle if the node cannot be built. It must have no bodies."""
    if node not in _known:
        _known[node] = _lower(node)
    return _known[node]


def copy_call(cpu: Cpu, source: Tensor, output: Tensor, *offsets: int) -> Call:
    """Returns a call that copies a whole tensor. Either may start at multiples of `offsets` from an
    aligned address."""
    whole = selection_of([output.nbytes])
    node = Node(COPY, {}, (source,), (output,), cpu=cpu)
    parameters = copy_parameters(node, whole, whole, 1, *offsets)
    return Call("copy.h", "copy", parameters, (source, output))


def constant_like(tensor: Tensor, values: object) -> Tensor:
    data = np.asarray(values).astype(tensor.dtype).tobytes()
    require(len(data) >= tensor.nbytes, f"{tensor.name!r} has the wrong size")
    return replace(tensor, data=data, is_variable=False)


def require_storable(tensor: Tensor) -> None:
    if tensor.type not in DTYPES and tensor.type != "int4":
        raise Obstacle(
            f"{tensor.name!r} is of type {tensor.type}, which TFLM cannot compute with",
            "Keep such tensors out of the model.",
        )


def _lower(node: Node) -> Lowered:
    if node.name == VIEW:
        return Lowered(alias=node.input(0))
    if node.name == COPY:
        return Lowered((copy_call(node.cpu, node.input(0), node.output),), "copy")
    if node.name == TABLE:
        return tabulated(node, node.input(0), node.constant(1))
    if node.name == PICK:
        return _pick(node)
    if node.name == SHIFT:
        return _shift(node)
    op = ops.table()[node.name]
    main = node.input(op.main)
    if main.type not in op.types:
        remedy = f"Convert the model so that this operator is {' or '.join(op.types)}."
        if main.type in ("int32", "int64", "bool"):
            remedy = (
                "It works on indices, sizes or flags, whose type no quantisation changes. Write "
                "this step of the source model with other operators, or do it outside the model."
            )
        raise Obstacle(f"TFLM has no {main.type} {node.name}", remedy)
    try:
        with np.errstate(all="ignore"):
            result = op.lower(node)
    except (ArithmeticError, LookupError, ValueError) as error:
        # For example, a lowering unpacks a shape without checking that it has the right rank.
        raise Obstacle(f"its shapes or options do not agree ({error})") from error
    for output in node.outputs:
        require_storable(output)
    if result.alias is not None:
        require(result.alias.nbytes == node.output.nbytes, "its input and output sizes differ")
    if result.values is not None:
        for output, values in zip(node.outputs, result.values, strict=True):
            constant_like(output, values)
    return result


def _pick(node: Node) -> Lowered:
    def pick(array: Array) -> Array:
        first = array.reshape(-1)[node.options["start"] :]
        strides = [stride * array.itemsize for stride in node.options["strides"]]
        return np.lib.stride_tricks.as_strided(first, node.options["shape"], strides)

    return lower_moves(node, [Move(node.input(0), node.output, pick)])


def _shift(node: Node) -> Lowered:
    new, variable = node.input(0), node.output
    kept = variable.size - new.size

    def part(start: int, count: int) -> Pick:
        return lambda array: array.reshape(-1)[start : start + count]

    moving = Move(variable, variable, part(new.size, kept), part(0, kept))
    return Lowered(
        copy_calls(node, moving, Move(new, variable, write=part(kept, new.size))), "copy"
    )
