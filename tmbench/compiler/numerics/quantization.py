"""Scales as the fixed-point multipliers and clamps that kernels use."""

import math
from functools import lru_cache

import numpy as np

from tmbench.compiler.lowering import Obstacle, require
from tmbench.model.graph import Array, Tensor

_ACTIVATION_BOUNDS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


def expect_quantization(condition: object, reason: str) -> None:
    """Refuses scales and zero points that are valid, but that TFLM's kernels cannot use."""
    if not condition:
        raise Obstacle(
            reason, "Quantise the model again with the current converter, on real samples."
        )


def scales(tensor: Tensor) -> Array:
    """Returns the scales as float32, the precision in which TFLM holds them."""
    if tensor.quantization is None or not tensor.quantization.scales:
        raise Obstacle(
            f"{tensor.name!r} is {tensor.type} but has no scale, and TFLM computes only with "
            "quantised numbers of that type",
            "Quantise this tensor, or make it float32 or int32.",
        )
    values, valid = _as_float32(tuple(tensor.quantization.scales))
    require(valid, f"{tensor.name!r} has an invalid scale")
    return values


@lru_cache(maxsize=256)  # a layer is lowered again for each height of band
def _as_float32(numbers: tuple[float, ...]) -> tuple[Array, bool]:
    values = np.array(numbers, np.float32)
    values.flags.writeable = False
    return values, bool(np.all(np.isfinite(values) & (values >= 0)))


def scale(tensor: Tensor) -> np.float32:
    """Returns the first scale as float32, so that arithmetic on it stays in single precision. A
    tensor of zeros may have a scale of 0."""
    value: np.float32 = np.float32(scales(tensor)[0])
    return value


def wide_scale(tensor: Tensor) -> float:
    """Returns the scale in double precision. Unlike with a Python float, dividing by a scale of 0
    gives infinity and raises no error."""
    return np.float64(scale(tensor))


def ratio(source: Tensor, output: Tensor) -> float:
    """Returns the source's scale divided by the output's, in double precision."""
    return wide_scale(source) / wide_scale(output)


def zero_point(tensor: Tensor) -> int:
    if tensor.quantization is None or not tensor.quantization.zero_points:
        return 0
    value = tensor.quantization.zero_points[0]
    low, high = limits(tensor)
    require(low <= value <= high, f"{tensor.name!r} has a zero point outside {tensor.type}")
    return value


def limits(tensor: Tensor) -> tuple[int, int]:
    bounds = np.iinfo(tensor.dtype)
    return int(bounds.min), int(bounds.max)


def round_half_away(values: Array | np.floating | float) -> Array:
    """Rounds halves away from zero, as C's round() does. NumPy's rounds them to even."""
    whole = np.trunc(values)
    return np.asarray(whole + np.trunc(2 * (values - whole)))


def multiplier(real: float) -> tuple[int, int]:
    """Returns (m, shift) with real = m * 2**(shift - 31), where m is in [2**30, 2**31) or is 0."""
    if not math.isfinite(real):  # an output scale of 0, for which every stored value means 0
        return 0, 0
    fraction, shift = math.frexp(real)
    fixed = int(round_half_away(fraction * 2**31))
    if fixed == 2**31:
        fixed, shift = 2**30, shift + 1
    expect_quantization(shift <= 30, "its scales are too far apart")
    return (fixed, shift) if shift >= -31 else (0, 0)


def activation_bounds(activation: str) -> tuple[float, float]:
    if activation not in _ACTIVATION_BOUNDS:
        raise Obstacle(
            f"its fused activation is {activation}, which TFLM does not apply",
            "Make the activation an operator of its own.",
        )
    return _ACTIVATION_BOUNDS[activation]


def activation_range(activation: str, output: Tensor) -> tuple[int, int]:
    """Returns the bounds to which a fused activation clamps a quantised output."""
    low, high = limits(output)

    def quantize(bound: float) -> int:
        return min(max(_steps(bound, scale(output)) + zero_point(output), low), high)

    least, most = activation_bounds(activation)
    return quantize(least), quantize(most)


@lru_cache(maxsize=256)
def _steps(value: float, step: np.float32) -> int:
    with np.errstate(all="ignore"):
        steps = np.clip(np.nan_to_num(np.float32(value) / step), -(2.0**33), 2.0**33)
    return int(round_half_away(steps))
