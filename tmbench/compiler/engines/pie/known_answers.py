"""A tiny case of each vector kernel, with its answer worked out here. No real ESP32-S3 has run
those kernels, so a library tries the ones that it has before it trusts them."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from tmbench.compiler.engines import pie_depthwise, pie_dots
from tmbench.compiler.engines.common.engine import Plan
from tmbench.compiler.engines.common.window import Axis, Layout, Window, line_of
from tmbench.compiler.engines.common.work import Depthwise, Product, Weighted
from tmbench.compiler.engines.pie import arithmetic, pools
from tmbench.compiler.engines.pie.outputs import Outputs
from tmbench.compiler.lowering import Call, Node, Parameter, Scratch
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.linear_fit import LinearFit
from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import Array, Tensor

_NODE = Node("", {}, (), ())
_LOW, _HIGH, _ZERO = -90, 70, -90
_MULTIPLIER = 0x5A82799A
_SAME = "simd/pie.h", "same_bytes"


class Case(NamedTuple):
    calls: tuple[Call, ...]
    output: Scratch
    expected: Array


def calls_for(kernels: Collection[str]) -> list[Call]:
    """Returns the calls that test these kernels. Each case ends with a call that can fail."""
    calls: list[Call] = []
    for prefix, make in _CASES.items():
        if any(kernel.startswith(prefix) for kernel in kernels):
            case = make()
            expected = np.clip(case.expected, _LOW, _HIGH).astype(np.int8).ravel()
            arguments = case.output, expected, expected.size
            calls += (*case.calls, Call(*_SAME, {}, arguments, can_fail=True))
    return calls


def _bytes(seed: int, *shape: int) -> Array:
    """Returns bytes of both signs and all sizes, which are the same with any version of NumPy."""
    count = np.arange(np.prod(shape)) + seed
    return (count * count * 37 + count * 91 >> 1).astype(np.int8).reshape(shape)


def _rescaled(sums: Array, shift: int) -> Array:
    return fixed_point.rescale(sums, _MULTIPLIER, shift) + _ZERO


def _weighted(weights: Array, shifts: list[int]) -> tuple[Weighted, range, Array]:
    tensor = Tensor("", "int8", weights.shape, data=weights.tobytes())
    scales = np.array([(_MULTIPLIER, shift) for shift in shifts])
    rescale = Rescale("int32", "int8", _LOW, _HIGH, _ZERO, scales)
    matrix = np.arange(weights.size).reshape(weights.shape)
    return Weighted("int8", tensor, None, rescale), range(len(weights)), matrix


def _of_plan(plan: Plan, output: Scratch, sums: Array, shifts: list[int]) -> Case:
    columns = [_rescaled(column, shift) for column, shift in zip(sums.T, shifts, strict=True)]
    return Case(plan.calls, output, np.transpose(columns))


def _dots() -> Case:
    """Its rows of seven vectors are too long for the weights to stay in registers. The last
    channel is an unusual one, with a small sum."""
    rows, weights, shifts = _bytes(1, 2, 112), _bytes(300, 2, 112), [-9, 0]
    weights[1] = np.arange(112) == 100
    output, layout = Scratch(4), Layout(line_of(2), 112, 112, 2)
    work = Product(_NODE, *_weighted(weights, shifts), rows.ravel(), output, layout)
    return _of_plan(pie_dots.ENGINE.plan(work), output, rows.astype(int) @ weights.T, shifts)


def _depthwise() -> Case:
    """It has one window of seven taps, of which the first is padding."""
    pixels, weights, shifts = _bytes(2, 6, 16), _bytes(500, 16, 7), [-8] * 16
    output, window = Scratch(16), Window(1, Axis(1, 1), Axis(6, 1, 7, pad=1))
    work = Depthwise(_NODE, *_weighted(weights, shifts), pixels.ravel(), output, window, 1)
    sums = (pixels.astype(int) * weights.T[1:]).sum(axis=0, keepdims=True)
    return _of_plan(pie_depthwise.ENGINE.plan(work), output, sums, shifts)


def _add() -> Case:
    a, b, output = _bytes(3, 8), _bytes(40, 8), Scratch(8)
    fit = LinearFit(7654321, -5432109, 98765, 23)
    call = arithmetic.add((a, b, output), arithmetic.Rows(1, 8, 0, 0), fit, _LOW, _HIGH)
    assert call
    sums = a.astype(int) * fit.a_weight + b.astype(int) * fit.b_weight + fit.bias
    return Case((call,), output, sums >> fit.shift)


def _multiply() -> Case:
    a, b, output, zeros = _bytes(4, 8), _bytes(50, 8), Scratch(8), (-128, 90)
    rows, outputs = arithmetic.Rows(1, 8, 0, 0), Outputs(_LOW, _HIGH, _ZERO)
    call = arithmetic.multiply((a, b, output), rows, zeros, (_MULTIPLIER, -8), outputs)
    assert call
    return Case(
        (call,), output, _rescaled((a.astype(int) - zeros[0]) * (b.astype(int) - zeros[1]), -8)
    )


def _pool(function: str) -> Case:
    """It has one window of seven taps, so that no average lies halfway between two numbers."""
    pixels, output = _bytes(5, 7, 16), Scratch(16)
    parameters: dict[str, Parameter] = {
        **{"batches": 1, "channels": 16, "clipped": False, "reciprocal": 23},
        **{"low": _LOW, "high": _HIGH},
        **dict(_axis("y", 1)),
        **dict(_axis("x", 7)),
    }
    call = pools.on_vectors(Call("", "", parameters, (pixels.ravel(), output)), function, 16, 7)
    assert call
    expected = pixels.max(axis=0) if function == "MaxPool" else np.rint(pixels.mean(axis=0))
    return Case((call,), output, expected)


def _axis(name: str, window: int) -> Iterator[tuple[str, int]]:
    fields = {"length": window, "window": window, "outputs": 1, "stride": 1, "padding": 0}
    return ((f"{name}_{field}", value) for field, value in fields.items())


# Each key is the start of a kernel's name.
_CASES: dict[str, Callable[[], Case]] = {
    "convolve_pie_dots": _dots,
    "pie_depthwise": _depthwise,
    "pie_add": _add,
    "pie_multiply": _multiply,
    "PiePool<tmbench::PieMaxPool": lambda: _pool("MaxPool"),
    "PiePool<tmbench::PieAveragePool": lambda: _pool("AveragePool"),
}
