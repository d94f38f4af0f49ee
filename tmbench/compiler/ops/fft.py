"""The Fourier transform of real samples, and its inverse."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Obstacle, Op, Parameter, require
from tmbench.compiler.ops.common.checks import expect_elements, expect_output, inputs_of
from tmbench.compiler.ops.common.custom import option
from tmbench.model.graph import Array, Tensor

_LONGEST = 2**17  # so that the place of each of its pairs fits into 16 bits


def _radices(length: int) -> list[int]:
    """Returns the radix of each stage, the last stage first. The samples are taken in pairs."""
    radices, rest = [], length // 2
    for radix in (4, 2, 3, 5):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    if length % 2 or rest != 1 or not radices:
        raise Obstacle(
            f"its fft_length is {length}, and TFLM needs an even one from 4 on, "
            "with no prime factor above 5",
            "Pad the frames to such a length.",
        )
    return radices


def _unit_circle(angles: Iterable[float], like: Tensor) -> Array:
    """Returns points on the unit circle. Ties depend on the C library's sin and cos, as in TFLM."""
    points = np.array([(math.cos(angle), math.sin(angle)) for angle in angles])
    if like.type != "float32":
        points = np.floor(0.5 + np.iinfo(like.dtype).max * points)
    return points.astype(like.dtype)


def _transform(node: Node, inverse: bool) -> Lowered:
    (source,) = inputs_of(node, 1)
    expect_elements(source)
    length = option(node, "fft_length", 1, _LONGEST)
    *outer, given = source.shape
    fits = given == length + 2 if inverse else given <= length
    require(fits, f"its rows of {given} do not suit an fft_length of {length}")
    output = expect_output(node, [*outer, length if inverse else length + 2], source.type)
    radices, pairs, sign = _radices(length), length // 2, 1 if inverse else -1
    # Each stage joins transforms of every radix-th pair, so pairs start in digit-reversed order.
    places = np.arange(pairs).reshape(radices).T.ravel().astype(np.uint16)
    stage_turns = _unit_circle((sign * 2 * math.pi * i / pairs for i in range(pairs)), source)
    split_turns = _unit_circle(
        (sign * math.pi * (k / pairs + 0.5) for k in range(1, pairs // 2 + 1)), source
    )
    parameters: dict[str, Parameter] = {
        "pairs": pairs,
        "radices": tuple(reversed(radices)),
        "inverse": inverse,
        "floats": source.type == "float32",
        "given": given,
    }
    arguments = source, output, math.prod(outer), places, stage_turns, split_turns
    kernel = "inverse_real_fft" if inverse else "real_fft"
    return Lowered((Call("fft.h", kernel, parameters, arguments),))


_TYPES = ("float32", "int16", "int32")
_NOTE = "The FFT's length must be even, and have no prime factor above 5."

OPS = {
    "SignalIrfft": Op(partial(_transform, inverse=True), _TYPES, note=_NOTE, custom=True),
    "SignalRfft": Op(partial(_transform, inverse=False), _TYPES, note=_NOTE, custom=True),
}
