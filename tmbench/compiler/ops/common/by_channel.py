"""int8 arithmetic with one constant for each channel, as in an unfolded batch normalisation."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Call, Lowered, Node
from tmbench.compiler.numerics.linear_fit import Lines, fit_lines
from tmbench.compiler.numerics.quantization import zero_point
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.ops.common.checks import foldable
from tmbench.compiler.ops.common.elementwise import elementwise_leads, lanes_kernel_name
from tmbench.model.graph import Array

_LEAST_ROWS = 8  # with fewer rows, fetching each channel's two constants costs more than it saves
_MOST_CHANNELS = 1024


def by_channel(
    node: Node,
    rescaled: Callable[[Array, Array], Array],
    clamp: Mapping[str, int],
    last_shift: int = 0,
) -> Lowered | None:
    """Lowers the node to one multiply-add for each element, or returns None if that cannot give
    exactly the results of `rescaled`.

    `rescaled` takes the two inputs and returns the output, all without their zero points.
    `last_shift` is its final shift to the right. A short one rounds so many halves away from zero
    that no straight line fits, and a line with that many more fractional bits is then tried.
    """
    a, b, output = node.input(0), node.input(1), node.output
    source, constant = (a, b) if foldable(b) else (b, a)
    channels = constant.size
    suits = (
        output.type == "int8"
        and foldable(constant)
        and source.shape == output.shape
        and len(constant.shape) <= len(source.shape)
        and constant.shape[-1:] == source.shape[-1:] == (channels,)
        and 1 < channels <= _MOST_CHANNELS
        and source.size >= _LEAST_ROWS * channels
    )
    if not suits:
        return None
    # Channels with equal constants share a fit.
    factors, places = np.unique(constant.values.ravel().astype(np.int64), return_inverse=True)
    inputs = np.arange(-128, 128) - zero_point(source), factors[:, None] - zero_point(constant)
    results = rescaled(*inputs[:: 1 if source is a else -1])
    zero = zero_point(output)
    bounds = clamp["low"], clamp["high"]
    lines = _fitted((results + zero).tobytes(), *bounds, 0)
    if lines is None and last_shift > 0:
        lines = _fitted(results.tobytes(), bounds[0] - zero, bounds[1] - zero, last_shift)
    if lines is None:
        return None
    lanes = vectors_of(node).words
    table = np.pad(
        np.stack([lines.weights, lines.biases])[:, places], ((0, 0), (0, -channels % lanes))
    )
    table = table.reshape(2, -1, lanes).swapaxes(0, 1)
    parameters = {"channels": channels, "lanes": lanes, "shift": lines.shift, **clamp}
    parameters |= {"fine_bits": lines.fine_bits, "zero_point": zero}
    arguments = source, output, source.size // channels, words(table)
    call = Call("by_channel.h", "lines_by_channel", parameters, arguments)
    return Lowered((call,), lanes_kernel_name(node, lanes), elementwise_leads(output, source))


@lru_cache(maxsize=64)  # the scheduler lowers a layer again for each number of rows that it tries
def _fitted(results: bytes, low: int, high: int, fine_bits: int) -> Lines | None:
    return fit_lines(np.frombuffer(results, np.int64).reshape(-1, 256), low, high, fine_bits)
