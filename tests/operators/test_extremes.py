"""The values at which a quicker formula could give another result than TFLM's."""

from itertools import pairwise

import numpy as np
import pytest

from tests.operators.cases import case, like, numbers, same
from tests.support.graphs import graph, op, tensor
from tests.support.rig import SIMD_TARGETS, Case, check

M0, M4, M55 = SIMD_TARGETS
TARGETS = [M55, *(pytest.param(t, marks=pytest.mark.full) for t in ("x86", M0, M4))]
LARGEST = float(np.finfo(np.float32).max)
SPECIAL = np.array([np.nan, -np.nan, np.inf, -np.inf, LARGEST, -LARGEST, 0, 1e-20, -1, 7])


def on(values, name, output=None, exact=None, **options):
    sources = [tensor(np.shape(v), "float32") for v in values]
    operator = op(name, sources, [output or same(sources[0])], **options)
    return Case(graph(operator), [values], exact=exact)


@pytest.mark.parametrize("target", TARGETS)
def test_floats_keep_nan_and_clamp_infinity(target):
    pairs = [values.ravel() for values in np.meshgrid(SPECIAL, np.delete(SPECIAL, 7))]
    found = [
        on(pairs, name, exact=True, fused_activation_function=activation)
        for name in ("ADD", "MUL")
        for activation in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
    ]
    found += [on(pairs, name, exact=True) for name in ("MAXIMUM", "MINIMUM")]
    found += [on([SPECIAL], name, exact=True) for name in ("RELU", "RELU6", "ABS")]
    found += [on([SPECIAL], name) for name in ("LOGISTIC", "TANH", "EXP")]
    check(found, target)


@pytest.mark.parametrize("target", TARGETS)
def test_float_curves_in_every_range(target):
    """A tolerance is a share of the largest value, so each range is an inference of its own."""
    edges = np.array([1e-30, 1e-6, 1e-3, 0.3, 0.4, 1, *range(4, 88, 4), 88.7, 89, 200, 1e30])
    ranges = [[sign * np.linspace(a, b, 23)] for a, b in pairwise(edges) for sign in (1, -1)]
    source = tensor([23], "float32")
    names = ("ELU", "EXP", "LOGISTIC", "TANH")
    check([Case(graph(op(name, [source], [same(source)])), ranges) for name in names], target)


@pytest.mark.parametrize("target", TARGETS)
def test_quantize_beside_every_tie(target):
    rng, found = np.random.default_rng(0), []
    for type, step in [("int8", 2 / 255), ("int16", 1.9999999), *[("int8", 0), ("int16", 0)] * 4]:
        step, most = np.float32(step or 10 ** rng.uniform(-6, 1)), np.iinfo(type).max + 9
        ties = ((rng.integers(-most, most, 400) + 0.5) * step).astype(np.float32)
        values = (ties.view(np.int32) + np.arange(-2, 3, dtype=np.int32)[:, None]).view(np.float32)
        output = tensor(values.shape, type, step, -7 if type == "int8" else 0)
        found.append(on([values], "QUANTIZE", output))
    check(found, target)


@pytest.mark.parametrize("target", TARGETS)
def test_integers_at_the_ends_of_their_range(target):
    rng, found = np.random.default_rng(1), []
    for type in ("int8", "int16"):
        limits = np.iinfo(type)
        ends = np.array([limits.min, limits.min + 1, -1, 0, 1, limits.max])
        values = [v.ravel() for v in np.meshgrid(ends, ends)]
        for name in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"):
            for zero in (limits.min, limits.max) if type == "int8" else (0, 0):
                steps = rng.uniform(1, 4, 3) / limits.max * [1, 1, rng.choice([0.01, 9])]
                a, b, output = (tensor([36], type, step, zero) for step in steps)
                found.append(Case(graph(op(name, [a, b], [output])), [values]))
        for size in (13, 15, 20):
            source = like(rng, [1, size + 1, size + 1, 5], type)
            window = {"filter_width": size, "filter_height": size, "padding": "VALID"}
            output = same(source, [1, 2, 2, 5])
            operator = op("AVERAGE_POOL_2D", [source], [output], stride_w=1, stride_h=1, **window)
            near_ends = np.where([1, 0, 1, 0, 1], limits.min, limits.max - 1)
            found.append(
                case(rng, operator, given={source: near_ends + rng.integers(0, 2, source.shape)})
            )
    check(found, target)


@pytest.mark.parametrize("target", TARGETS)
def test_doubling_an_image_in_narrow_lanes(target):
    rng, found = np.random.default_rng(2), []
    for depth, factor in ((8, 2), (13, 4), (5, 8), (16, 16)):
        source = like(rng, [1, 2, 3, depth], "int8")
        sizes = [2 * factor, 3 * factor]
        for halves in (False, True):
            inputs, output = [source, numbers(sizes)], same(source, [1, *sizes, depth])
            operator = op("RESIZE_BILINEAR", inputs, [output], half_pixel_centers=halves)
            given = {source: rng.choice([-128, -128, 127, -1, 2], source.shape)}
            found.append(case(rng, operator, given=given))
    check(found, target)


def test_rows_too_long_for_a_sum_of_32_bits():
    """Most of a row is small, so that TFLM's own sum does not overflow."""
    rng, source = np.random.default_rng(3), tensor([2, 9000], "int8", 0.1)
    given = {source: np.where(rng.random(source.shape) < 0.01, 100, -20)}
    outputs = {"SOFTMAX": ("int16", 2**-16, -32768), "LOG_SOFTMAX": ("int8", 2**-4, 127)}
    found = []
    for name, steps in outputs.items():
        options = {"beta": 1.0} if name == "SOFTMAX" else {}
        found.append(
            case(rng, op(name, [source], [tensor(source.shape, *steps)], **options), given=given)
        )
    check(found)
