"""The quicker forms that operators take on large tensors or for suitable constants."""

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.layers import pick
from tests.support.graphs import constant, graph, op, tensor
from tests.support.rig import SIMD_TARGETS, Case, check
from tmbench.compiler import ops
from tmbench.compiler.lowering import Cpu, Node
from tmbench.hardware.target import load_target

TARGETS = ("x86", *SIMD_TARGETS)


def _kernels(cases, target):
    """The kernel of each case's last operator."""
    core = load_target(target).core
    cpu = Cpu(core.simd, core.isa, core.family)
    for case in cases:
        main = case.graph.main
        last = main.operators[-1]
        inputs, outputs = (tuple(main.tensors[i] for i in s) for s in (last.inputs, last.outputs))
        node = Node(last.name, last.options, inputs, outputs, cpu=cpu)
        yield ops.table()[last.name].lower(node).calls[-1].kernel


def _softmax(rng, type, depth):
    """Some rows are flat, and some have one input as far above the rest as can be."""
    least, most = np.iinfo(type).min, np.iinfo(type).max
    values = rng.integers(least, most + 1, (-(-(2100 if depth == 48 else 300) // depth) + 3, depth))
    values[::2] >>= rng.integers(0, 7, (len(values[::2]), 1))
    values[:3] = [[least], [most], [least]]
    values[2, rng.integers(depth)] = most
    scale = 2.0 ** rng.uniform(-10, 3) / (256 if type == "int16" else 1)
    steps = (2**-15, 0) if type == "int16" else (2**-8, -128)
    source, output = tensor(values.shape, type, scale), tensor(values.shape, type, *steps)
    return Case(graph(op("SOFTMAX", [source], [output], beta=1.0)), [[values]])


@pytest.mark.parametrize("target", TARGETS)
def test_softmax(target):
    rng = np.random.default_rng(0)
    cases = [_softmax(rng, "int8", depth) for depth in (1, 2, 2, 2, 3, 13, 48, 500)]
    cases += [_softmax(rng, "int16", depth) for depth in (2, 3, 4, 5, 6, 7, 8, 9, 16, 23, 48, 700)]
    expected = {"softmax_of_two", "large_softmax_int8"}
    if target in SIMD_TARGETS[1:]:
        expected.add("large_softmax_int16")
    assert expected <= {*_kernels(cases, target)}
    check(cases, target)


def test_softmax_of_every_two_inputs():
    values = np.stack([np.arange(-128, 128).repeat(2), np.tile([-128, 127], 256)], axis=1)
    layers_ = (
        op(
            "SOFTMAX",
            [tensor(values.shape, "int8", scale)],
            [tensor(values.shape, "int8", 2**-8, -128)],
            beta=1.0,
        )
        for scale in np.geomspace(1e-4, 3, 24)
    )
    check([Case(graph(layer), [[values]]) for layer in layers_])


def _quantize(rng, type):
    """The inputs are the floats around places where the output steps up, and some far beyond."""
    limits = np.iinfo(type)
    step = np.float32(
        pick(rng, 2.0 ** rng.integers(-9, 3), 1 / 255, *2.0 ** rng.uniform(-20, 9, 4))
    )
    zero = int(rng.integers(-128, 128)) if type == "int8" else 0
    edges = (rng.permutation(np.arange(limits.min - 1, limits.max + 1))[:257] - zero + 0.5) * step
    near = edges.astype(np.float32).view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)
    values = np.append(near.view(np.float32), np.float32([0, -0.0, 2**29 * step, -(2**29) * step]))
    layer = op(
        "QUANTIZE", [tensor(values.shape, "float32")], [tensor(values.shape, type, step, zero)]
    )
    return Case(graph(layer), [[values]])


@pytest.mark.parametrize("target", SIMD_TARGETS[1:])
def test_quantizing_without_a_division(target):
    rng = np.random.default_rng(0)
    cases = [_quantize(rng, type) for type in ["int8"] * 16 + ["int16"] * 3]
    assert sum("ByInverse" in kernel for kernel in _kernels(cases, target)) > 12
    check(cases, target)


def _by_channel(rng, name):
    """Every channel gets every value."""
    channels = pick(rng, 2, 3, 8, 13, 16)
    values = (np.arange(259)[:, None] + rng.integers(0, 256, channels)).astype(np.int8)
    source = layers.activations(rng, values.shape, "int8")
    other = constant(
        rng.integers(-128, 128, channels), "int8", rng.uniform(0.002, 0.03), rng.integers(-128, 128)
    )
    output = layers.activations(rng, values.shape, "int8", pick(rng, 0.05, 1, 2, 30))
    activation = pick(rng, *layers.ACTIVATIONS)
    inputs = [source, other][:: pick(rng, 1, -1)]
    return Case(graph(op(name, inputs, [output], fused_activation_function=activation)), [[values]])


@pytest.mark.parametrize("target", TARGETS)
def test_arithmetic_with_a_constant_for_each_channel(target):
    rng = np.random.default_rng(0)
    cases = [_by_channel(rng, name) for name in ("ADD", "SUB", "MUL", "MUL") * 5]
    assert [*_kernels(cases, target)].count("lines_by_channel") > 12
    check(cases, target)


def _transposed(rng, kind, known):
    """A single row or column of input."""
    taps, strides = rng.integers(1, 6, 2).tolist(), rng.integers(1, 4, 2).tolist()
    image = (pick(rng, 1, 2), *pick(rng, (1, 4), (3, 1), (1, 1)), 5)
    padding = pick(rng, "SAME", "VALID")
    sizes = [
        n * s if padding == "SAME" else (n - 1) * s + max(t, s)
        for n, s, t in zip(image[1:3], strides, taps, strict=True)
    ]
    shapes = image, (3, *taps, 5), (image[0], *sizes, 3)
    source, weights, bias, output = layers.operands(rng, kind, shapes, 5, 0, 3, known)
    inputs = [constant(shapes[2], "int32"), weights, source, bias]
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    return Case(graph(op("TRANSPOSE_CONV", inputs, [output], **options)))


def test_transposed_convolutions_of_a_single_row():
    rng = np.random.default_rng(0)
    check([_transposed(rng, "int8", known) for known in (True, True, False) * 6])


def _of_two_tensors(rng, name):
    """Among the inputs are the largest products of both signs."""
    shape = (int(rng.integers(1, 9)), pick(rng, 8, 12, 16, 37, 64))
    other = pick(rng, shape, shape, shape, shape[1:], (shape[0], 1))
    inputs = [layers.activations(rng, s, "int8") for s in (shape, other)[:: pick(rng, 1, -1)]]
    values = [rng.choice([-128, 127, *rng.integers(-128, 128, 8)], t.shape) for t in inputs]
    output = layers.activations(rng, shape, "int8", pick(rng, 0.02, 1, 2, 4, 5e4))
    activation = pick(rng, *layers.ACTIVATIONS)
    return Case(graph(op(name, inputs, [output], fused_activation_function=activation)), [values])


@pytest.mark.parametrize("target", SIMD_TARGETS[1:])
def test_arithmetic_on_two_tensors(target):
    rng = np.random.default_rng(0)
    cases = [_of_two_tensors(rng, name) for name in ("ADD", "SUB", "MUL", "MUL") * 8]
    assert sum("MultiplyBytes" in kernel for kernel in _kernels(cases, target)) > 6
    check(cases, target)


def test_sums_of_bytes_on_both_sides_of_16_bits():
    def cases(length):
        values = np.tile(np.int8([-128, 127, -128, 5, 127, -128, 0]), (1, 1, length, 1))
        source, output = tensor(values.shape, "int8", 0.1, 3), tensor((1, 1, 1, 7), "int8", 0.1, 3)
        window = {"filter_height": 1, "filter_width": length, "stride_h": 1, "stride_w": 1}
        yield op("AVERAGE_POOL_2D", [source], [output], padding="VALID", **window), values
        yield op("MEAN", [source, constant([1, 2], "int32")], [output], keep_dims=True), values

    found = [Case(graph(layer), [[values]]) for n in (9, 256, 257) for layer, values in cases(n)]
    check(found, SIMD_TARGETS[1])


@pytest.mark.parametrize("target", TARGETS)
def test_products_by_channel_with_many_halves(target):
    """TFLM rounds halves away from zero, which one multiply-and-shift cannot do for both signs."""
    values = np.arange(-128, 128).repeat(5).reshape(-1, 5)
    source, factors = tensor(values.shape, "int8", 1, 9), constant([1, -2, 3, 5, -4], "int8", 1)
    layers_ = (op("MUL", [source, factors], [tensor(values.shape, "int8", n, -7)]) for n in (4, 8))
    cases = [Case(graph(layer), [[values]]) for layer in layers_]
    assert {*_kernels(cases, target)} == {"lines_by_channel"}
    check(cases, target)
