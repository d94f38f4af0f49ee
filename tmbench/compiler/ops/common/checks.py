"""What lowerings check before they trust an operator's tensors."""

import math
from collections.abc import Sequence

from tmbench.compiler.lowering import Node, Obstacle, require
from tmbench.compiler.numerics.quantization import wide_scale, zero_point
from tmbench.model.graph import Tensor
from tmbench.model.operators import output_shapes


def inputs_of(node: Node, count: int | None = None) -> list[Tensor]:
    """Returns all inputs, and checks that there are `count` of them if that is given."""
    if count is not None and len(node.inputs) != count:
        raise Obstacle(
            f"it has {len(node.inputs)} inputs instead of {count}",
            "The file is damaged: convert the model again. (TFLM's compressor does this to files "
            "from older converters, making all operators one; tmbench compress does not.)",
        )
    return [node.input(position) for position in range(len(node.inputs))]


def only_input(node: Node) -> Tensor:
    """Returns the single input, and checks that the output has the same shape."""
    (source,) = inputs_of(node, 1)
    expect_shape(node, node.output, source.shape)
    return source


def expect_type(tensor: Tensor, *types: str) -> None:
    if tensor.type not in types:
        raise Obstacle(
            f"{tensor.name!r} is {tensor.type}, where TFLM needs {' or '.join(types)}",
            "Convert the model so that it has that type.",
        )


def expect_shape(node: Node, tensor: Tensor, shape: Sequence[int]) -> None:
    """Checks a tensor's shape. Axes of length 1 are ignored, since they move no element."""
    if [n for n in tensor.shape if n != 1] == [n for n in shape if n != 1]:
        return
    found = f"{tensor.name!r} has shape {list(tensor.shape)} instead of {list(shape)}"
    if any(-1 in (t.shape_signature or ()) for t in (*node.inputs, *node.outputs) if t):
        raise Obstacle(
            f"{found}: its shape is dynamic, known only at run time",
            "Convert the model with static shapes and a fixed batch size, and unroll its loops.",
            "open_shape",
        )
    raise Obstacle(f"its shapes do not agree: {found}")


def expect_output(node: Node, shape: Sequence[int], type: str) -> Tensor:
    expect_type(node.output, type)
    expect_shape(node, node.output, shape)
    return node.output


def expect_output_by_rule(node: Node, type: str) -> Tensor:
    """Returns the output, and checks its shape against the rule in `model/operators`."""
    shapes = output_shapes(node)
    assert shapes is not None
    return expect_output(node, shapes[0], type)


def expect_outputs(node: Node, *wanted: tuple[Sequence[int], str]) -> tuple[Tensor, ...]:
    """Returns the outputs, and checks that each has the wanted shape and type."""
    count = len(node.outputs)
    require(count == len(wanted), f"it has {count} outputs instead of {len(wanted)}")
    for output, (shape, type) in zip(node.outputs, wanted, strict=True):
        expect_type(output, type)
        expect_shape(node, output, shape)
    return node.outputs


def expect_same_quantization(source: Tensor, output: Tensor, tolerance: float = 0) -> None:
    """Checks that an operator which passes values on unchanged keeps their scale and zero point."""
    if not (source.quantization and source.quantization.scales and output.quantization):
        return
    apart = abs(wide_scale(source) - wide_scale(output))
    if apart > tolerance or zero_point(source) != zero_point(output):
        raise Obstacle(
            f"{source.name!r} and {output.name!r} differ in quantisation, which TFLM refuses",
            "Convert the model again with a current converter, which makes them equal.",
        )


def expect_no_activation(node: Node) -> None:
    if (activation := node.options["fused_activation_function"]) != "NONE":
        raise Obstacle(
            f"it has a fused {activation}, which TFLM refuses",
            "Make the activation an operator of its own.",
        )


def expect_elements(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not tensor.size:
            raise Obstacle(
                f"{tensor.name!r} has no elements", "Take this operator out of the source model."
            )


def integers(node: Node, position: int) -> list[int]:
    """Returns the values of a constant input that holds sizes, axes or indices."""
    expect_type(node.input(position), "int32", "int64", "int16", "int8")
    return [int(value) for value in node.constant(position).ravel()]


def margins_of(node: Node, position: int, rank: int) -> list[tuple[int, int]]:
    """Returns a constant input that holds the elements before and after each axis."""
    values = integers(node, position)
    require(len(values) == 2 * rank, f"it has {len(values)} margins for {rank} axes")
    require(min(values, default=0) >= 0, "a margin is negative")
    return list(zip(values[::2], values[1::2], strict=True))


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} does not exist in {rank} dimensions")
    return axis % rank


def sizes_around(shape: Sequence[int], axis: int) -> tuple[int, int, int]:
    """Returns the number of elements before an axis, along it and after it."""
    axis = axis_of(axis, len(shape))
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def foldable(*tensors: Tensor) -> bool:
    """Whether a result can be computed from these tensors when building. Compressed constants do
    not count, since the result would be stored uncompressed."""
    return all(tensor.data is not None and tensor.lookup is None for tensor in tensors)
