"""Calls to the loops in kernels/elementwise.h, which apply one function to every element."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Call, Lowered, Node, Obstacle, Parameter
from tmbench.compiler.numerics.quantization import activation_bounds, activation_range, limits
from tmbench.compiler.ops.common import loops
from tmbench.compiler.ops.common.checks import expect_shape, foldable
from tmbench.compiler.ops.common.copies import selection_of
from tmbench.model.graph import Array, Tensor

FLOAT_MAX = float(np.finfo(np.float32).max)
INT32_MAX = 2**31 - 1
_LONG_ROW = 32  # from this many elements on, a longer loop saves more than its code costs to fetch

# Every value of a byte as int8, in the order of a table's entries.
INT8_VALUES = np.arange(256).astype(np.int8).astype(np.int64)


class Effort(Enum):
    """How much a function does to an element, which decides how many a loop takes at once."""

    COMPARISON = "only comparisons, so that lanes can be as narrow as the elements"
    LIGHT = "a few instructions"
    MEDIUM = "a dozen instructions"
    HEAVY = "too many instructions to repeat in the code"
    LIGHT_SCALAR = "a few instructions, which cannot use vectors"
    HEAVY_SCALAR = "many instructions or a call, which cannot use vectors"

    @property
    def vectors(self) -> bool:
        return self not in (Effort.LIGHT_SCALAR, Effort.HEAVY_SCALAR)

    @property
    def batch(self) -> int:
        """How many elements a scalar loop takes at once."""
        return {Effort.MEDIUM: 2, Effort.HEAVY: 1, Effort.HEAVY_SCALAR: 1}.get(self, 4)


def clamp_parameters(output: Tensor, activation: str = "NONE") -> dict[str, Any]:
    """Returns the bounds that `limit` in kernels/elementwise.h clamps to."""
    low, high = activation_bounds(activation)
    if output.type == "float32":
        return {"low": max(low, -FLOAT_MAX), "high": min(high, FLOAT_MAX)}
    least, most = limits(output)
    if output.type == "int32":
        return {"low": int(max(low, least)), "high": int(min(high, most))}
    if activation != "NONE":
        least, most = activation_range(activation, output)
    return {"low": least, "high": most}


def numbers_table(numbers: Sequence[int]) -> Array | None:
    """Numbers that differ from layer to layer go in a table, so that layers can share code."""
    return np.array(numbers, np.int32) if numbers else None


def float_bits(value: float | np.floating) -> int:
    """Returns a float's bits as an integer, for `numbers_table`."""
    return int(np.float32(value).view(np.int32))


def lanes_kernel_name(node: Node, lanes: int) -> str:
    """Returns what the report calls a kernel that works on that many lanes."""
    return vectors_of(node).family if lanes > 1 else "portable"


def elementwise_leads(output: Tensor, *sources: Tensor) -> dict[Tensor, int]:
    """Returns the leads of a kernel that writes each element after reading the same element of
    its inputs."""
    return {
        source: max(0, output.nbytes - source.nbytes)
        for source in sources
        if source.size == output.size and source.data is None
    }


def centred_limit(tensor: Tensor) -> int:
    """Returns n such that the elements, less their zero point, lie from -n - 1 to n."""
    low, high = limits(tensor)
    return min(high if tensor.type == "int16" and is_centred(tensor) else high - low, INT32_MAX)


def is_centred(*tensors: Tensor) -> bool:
    """Whether every zero point is 0."""
    return not any(t.quantization and any(t.quantization.zero_points) for t in tensors)


def _lanes(node: Node, length: int, effort: Effort) -> int:
    vectors, lanes = vectors_of(node), 1
    if effort.vectors and length > 2:
        lanes = vectors.words
    if effort is Effort.COMPARISON and length > 2:
        widest = max(vectors.compares.get(node.input(0).type, [lanes]))
        lanes = widest if vectors.partial or length % widest == 0 else lanes
    return lanes


def row_parameters(
    node: Node, length: int, effort: Effort, shared: bool, lanes: int = 0
) -> dict[str, int]:
    """Returns how kernels/elementwise.h splits a row into batches.

    If `shared`, the code leaves the length open, so that rows of other lengths can use it too.
    Pass `lanes` for a function that is written for exactly that many.
    """
    lanes = lanes or _lanes(node, length, effort)
    batch = lanes if lanes > 1 else effort.batch
    is_long = length >= _LONG_ROW and vectors_of(node).family == "dsp"
    if lanes == 1 and effort is Effort.MEDIUM and is_long:
        batch *= 2
    count, rest = divmod(length, batch)
    count = -1 if shared and count > 2 else count
    return {"lanes": lanes, "batch": batch, "count": count, "rest": rest}


def unary(
    node: Node,
    header: str,
    function: str,
    parameters: Mapping[str, Parameter] | None = None,
    numbers: Sequence[int] = (),
    *,
    effort: Effort,
    table: Array | None = None,
) -> Lowered:
    source, output = node.input(0), node.output
    row = row_parameters(node, output.size, effort, shared=True)
    arguments = source, output, output.size // row["batch"], numbers_table(numbers)
    call = Call(
        header,
        f"Unary<tmbench::{function}>::run",
        {**row, "centred": is_centred(source, output), **(parameters or {})},
        arguments if table is None else (*arguments, table),
    )
    return Lowered(
        (call,), lanes_kernel_name(node, row["lanes"]), elementwise_leads(output, source)
    )


def tabulated(node: Node, source: Tensor, entries: Array) -> Lowered:
    """Lowers any function of one byte to a look-up. `entries` are its results for `INT8_VALUES`,
    and need not be clamped."""
    output = node.output
    table = np.clip(entries, *limits(output)).astype(output.dtype)
    if foldable(source):
        return Lowered(values=(table[source.values.view(np.uint8)],))
    if table.tobytes() == bytes(range(256)):
        return Lowered(alias=source)
    lanes = vectors_of(node).look_up
    arguments = source, output, -(-output.size // 8), table
    call = Call("elementwise.h", "look_up", {"lanes": lanes}, arguments)
    return Lowered((call,), lanes_kernel_name(node, lanes), elementwise_leads(output, source))


def broadcast_loops(node: Node, *sources: Tensor) -> list[loops.Level]:
    """Returns the loops over the output, at least one, each with a step for every source."""
    try:
        shape = np.broadcast_shapes(*(source.shape for source in sources))
    except ValueError:
        shapes = " and ".join(str(list(source.shape)) for source in sources)
        raise Obstacle(f"its shapes do not agree: {shapes} cannot be broadcast") from None
    expect_shape(node, node.output, shape)
    if node.output.size == 0:
        return [loops.Level(0, (1,) * len(sources))]
    strides = (selection_of(t.shape, lambda a: np.broadcast_to(a, shape)).strides for t in sources)
    return loops.merged(shape, *strides) or [loops.Level(1, (1,) * len(sources))]


def binary(
    node: Node,
    header: str,
    function: str,
    parameters: Mapping[str, Parameter] | None = None,
    numbers: Sequence[int] = (),
    *,
    effort: Effort,
    lanes: int = 0,
) -> Lowered:
    a, b, output = node.input(0), node.input(1), node.output
    *rows, (length, (a_step, b_step)) = broadcast_loops(node, a, b)
    row = row_parameters(node, length, effort, shared=not rows, lanes=lanes)
    shape: dict[str, Parameter] = {
        **loops.as_parameters(rows, "rows", "a_steps", "b_steps"),
        **row,
        "a_moves": a_step == 1,
        "b_moves": b_step == 1,
        "centred": is_centred(a, b, output),
    }
    call = Call(
        header,
        f"Binary<tmbench::{function}>::run",
        {**shape, **(parameters or {})},
        (a, b, output, length // row["batch"], numbers_table(numbers)),
    )
    calls = (call,) if output.size else ()
    return Lowered(calls, lanes_kernel_name(node, row["lanes"]), elementwise_leads(output, a, b))


def with_range_check(lowered: Lowered, tensor: Tensor, low: int, high: int, what: str) -> Lowered:
    """Adds a check that stops the run, as TFLM does, if an element lies from `low` to `high`.
    A constant is checked now."""
    if high < low:
        return lowered
    if tensor.data is not None:
        if np.any((tensor.values >= low) & (tensor.values <= high)):
            raise Obstacle(f"{tensor.name!r} holds {what}")
        return lowered
    check = Call("elementwise.h", "none_between", {}, (tensor, tensor.size, low, high), True)
    return Lowered((check, *lowered.calls), lowered.kernel, lowered.leads)
