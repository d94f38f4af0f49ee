"""Resizing images. Where each output row and column comes from is worked out when building."""

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter
from tmbench.compiler.numerics.quantization import round_half_away
from tmbench.compiler.ops.common.checks import expect_elements, expect_output_by_rule, integers
from tmbench.compiler.ops.common.copies import copy_kernel_name, run_parameters
from tmbench.compiler.ops.common.elementwise import lanes_kernel_name
from tmbench.model.graph import Array

_HALF = np.float32(0.5)


def _sizes(node: Node) -> tuple[list[tuple[int, int]], dict[str, Parameter]]:
    """Returns the old and new length of both axes, and the parameters that both kernels take."""
    source = node.input(0)
    batches, height, width, _ = source.shape
    new_height, new_width = integers(node, 1)
    output = expect_output_by_rule(node, source.type)
    expect_elements(source, output)
    shape = {"batches": batches, "height": new_height, "width": new_width}
    return [(height, new_height), (width, new_width)], {**shape, "image": source.size // batches}


def _ratio(node: Node, old: int, new: int) -> tuple[int, int]:
    return (old - 1, new - 1) if node.options["align_corners"] and new > 1 else (old, new)


def _centres(node: Node, old: int, new: int) -> Array:
    """Returns where each new pixel lies in the input. It uses single precision, as TFLM does,
    because the rounding decides which pixel is taken."""
    above, below = map(np.float32, _ratio(node, old, new))
    offset = _HALF * bool(node.options["half_pixel_centers"])
    return np.asarray((np.arange(new, dtype=np.float32) + offset) * (above / below))


def _nearest(node: Node) -> Lowered:
    source, output = node.input(0), node.output
    axes, parameters = _sizes(node)
    rounded = round_half_away if node.options["align_corners"] else np.floor
    rows, columns = (
        np.minimum(rounded(_centres(node, old, new)).astype(np.int64), old - 1) for old, new in axes
    )
    (_, _, width, depth), new_width = source.shape, len(columns)
    offsets = np.concatenate([rows * width, columns]).astype(np.int32) * np.int32(depth)
    pixel = depth * source.dtype.itemsize
    parameters |= run_parameters(node, pixel, pixel)
    # The most pixels by which writing gets ahead of reading: over the images, lines and columns.
    ahead = (
        max(0, (output.size - source.size) // depth * (source.shape[0] - 1) // source.shape[0])
        + (np.arange(len(rows)) * new_width - rows * width).max()
        + (np.arange(new_width) - columns).max()
    )
    call = Call("resize.h", "resize_nearest", parameters, (source, offsets, output))
    return Lowered((call,), copy_kernel_name(node), {source: max(0, int(ahead)) * pixel})


def _neighbours(node: Node, old: int, new: int) -> tuple[Array, Array, Array]:
    """Returns the input pixels on either side of each new pixel, and the weight of the second."""
    halves = bool(node.options["half_pixel_centers"])
    if node.output.type == "float32":
        places = _centres(node, old, new) - _HALF * halves
        lower = np.clip(np.floor(places), 0, old - 1)
        return lower, np.clip(np.ceil(places), 0, old - 1), places - lower
    above, below = _ratio(node, old, new)
    step = (1024 * above + below // 2) // below  # integers have ten fractional bits
    fixed = np.arange(new) * step + (step // 2 - 512) * halves
    first = np.clip(fixed // 1024, 0, old - 1)
    weights = np.clip(fixed - 1024 * first, 0, 1024).astype(np.int32)
    return first, np.clip((fixed + 1023) // 1024, 0, old - 1), weights


def _bilinear(node: Node) -> Lowered:
    source = node.input(0)
    axes, parameters = _sizes(node)
    _, _, width, depth = source.shape
    rows, columns = (_neighbours(node, old, new) for old, new in axes)
    pairs = np.concatenate([np.stack(rows[:2], 1), np.stack(columns[:2], 1)]).astype(np.int32)
    pairs[: len(rows[0])] *= width
    weights, lanes = [rows[2], columns[2]], vectors_of(node).words if depth > 2 else 1
    if source.type == "float32":
        parameters |= {"y_whole": 1.0, "x_whole": 1.0, "bits": 0}
    else:
        # Doubling a size needs only two of the ten bits, and with few bits the lanes can be narrow.
        units = [int(np.gcd.reduce([1024, *along])) for along in weights]
        weights = [along // np.int32(unit) for along, unit in zip(weights, units, strict=True)]
        y_whole, x_whole = (1024 // unit for unit in units)
        bits = (y_whole * x_whole).bit_length() - 1
        parameters |= {"y_whole": y_whole, "x_whole": x_whole, "bits": bits}
        lanes *= 2 if lanes > 1 and bits <= 8 and depth > lanes else 1
    arguments = source, pairs * np.int32(depth), np.concatenate(weights), node.output
    parameters |= {"depth": depth, "lanes": lanes}
    call = Call("resize.h", "resize_bilinear", parameters, arguments)
    return Lowered((call,), lanes_kernel_name(node, lanes))


OPS = {
    "RESIZE_BILINEAR": Op(_bilinear, ("float32", "int8")),
    "RESIZE_NEAREST_NEIGHBOR": Op(_nearest, ("float32", "int8", "int16")),
}
