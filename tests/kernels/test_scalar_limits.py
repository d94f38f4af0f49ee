"""The engines for RISC-V and the Cortex-M0+, on each side of the limits of their arithmetic."""

import itertools

import numpy as np
import pytest

from tests.kernels import layers
from tests.kernels.test_engines import BY_NAME, prefer
from tests.kernels.test_scalar import M0, pointwise
from tests.support.graphs import constant, graph, op, tensor
from tests.support.rig import Case, check
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.settings import Settings

RISCV = "riscv32_generic"


def _adding_up_to(rng, count, total):
    """Returns `count` magnitudes of weights that add up to `total`."""
    while (sizes := rng.multinomial(total, np.full(count, 1 / count))).max() > 128:
        pass
    return sizes


def _heavy_weights(rng, count):
    """Rows whose first weights have sizes that add up to about the most that fits 16 bits. Each
    has one sign, or two at random."""
    totals = [total for total in range(254, 260) if total <= 128 * count]
    rows = [
        _adding_up_to(rng, count, total) * sign
        for total in totals
        for sign in (1, -1, rng.choice([1, -1], count))
    ]
    return np.array(rows).clip(max=127)


def _extreme_rows(weights):
    """The inputs that give each channel its highest and its lowest sum."""
    highest = np.where(weights > 0, 127, -128)
    return np.unique(np.concatenate([highest, -1 - highest]), axis=0)


def _exact_sums(rows, weights):
    """A carry between the halves of a word would change a sum by 1, or by 65536. So each channel
    comes once for each extreme of its own, with a bias that makes every bit of that sum count."""
    sums = weights @ np.transpose(rows)
    bias = -np.concatenate([sums.min(axis=1), sums.max(axis=1)])
    return np.tile(weights, (2, 1)), bias, np.ones(len(bias))


@pytest.mark.parametrize("depth", [12, 40], ids=["in their order", "matched"])
def test_chunks_of_every_length_are_exact_when_full(depth, monkeypatch):
    given, rng = prefer(BY_NAME["scalar_chunks"], monkeypatch), np.random.default_rng(depth)
    cases = []
    for count in range(2, 11):
        # Both channels of a block are alike, so that neither ends the other's chunk early.
        heavy = np.repeat(_heavy_weights(rng, count), 2, axis=0)
        weights = np.pad(heavy, ((0, 0), (0, depth - count)), constant_values=100)
        extremes = _extreme_rows(weights)
        rows = [row for pair in itertools.product(extremes, repeat=2) for row in pair]
        cases.append(pointwise(rows, *_exact_sums(extremes, weights)))
    check(cases, RISCV)
    assert len({id(work.layer.weights) for work in given}) == len(cases)


def test_weights_larger_than_the_cache_take_several_passes(monkeypatch):
    given, rng = prefer(BY_NAME["scalar_chunks"], monkeypatch), np.random.default_rng(0)
    shapes = [
        ((1, 3, 3, 128), 130),
        ((1, 2, 7, 300), 77),
        ((2, 2, 4, 96), 200),
        ((1, 9, 9, 200), 66),
    ]
    made = [layers.convolution(rng, "int8", *shape, activation="RELU") for shape in shapes]
    check([Case(graph(layer)) for layer in made], RISCV)
    calls = [BY_NAME["scalar_chunks"].plan(work).calls[0] for work in given]
    split = [
        c.parameters for c in calls if c.parameters["pass_channels"] < c.parameters["channels"]
    ]
    assert {parameters["keeps_tiles"] for parameters in split} == {False, True}


def test_fours_are_exact_when_full(monkeypatch):
    given, rng = prefer(BY_NAME["scalar_fours"], monkeypatch), np.random.default_rng(0)
    signs = np.array(list(itertools.product([1, -1], repeat=4)))
    heaviest = (signs * 128).clip(max=127)
    pairs = [(127, 0, 128, 0), (0, 128, 0, 127), (128, 0, 128, 0), (0, 128, 0, 128)]
    # The lower half takes the products of the first two weights with the last two inputs.
    pairs += [(127, 128, 0, 0), (128, 128, 0, 0)]
    spread = (signs[:, None] * pairs).reshape(-1, 4).clip(max=127)
    weights = np.concatenate([_heavy_weights(rng, 4), heaviest, spread])
    rows = _extreme_rows(signs)
    case = pointwise(rows[:1], *_exact_sums(rows, weights))
    check([Case(case.graph, [[row] for row in rows], settings=case.settings)], M0)
    assert given


def _ramps(rng, shifts, zero_point, activation):
    """Makes a layer whose sums lie on both sides of every point where an output goes up by one."""
    fractions = np.where(rng.random(len(shifts)) < 0.3, 0.5, rng.uniform(0.5, 0.99, len(shifts)))
    scales = (fractions / 2.0 ** np.array(shifts)).astype(np.float32)
    # The sums on both sides of each step of each channel.
    steps = (np.arange(-1, 258)[:, None] - 0.5) / scales
    sums = np.unique(np.floor(steps).astype(int)[..., None] + np.arange(-2, 3))
    large = int(sums.max()) // 127**2 + 1
    parts = (sums[:, None] // 127 - 127 * np.arange(large)).clip(0, 127)
    parts[:, 0] = np.minimum(sums // 127, 127)
    rows = np.column_stack([sums % 127, parts])
    weights = np.tile([1] + [127] * large, (len(shifts), 1))
    return pointwise(rows, weights, np.zeros(len(shifts)), scales, activation, zero_point)


@pytest.mark.parametrize(("target", "engine"), [(M0, "scalar_pairs"), (RISCV, "scalar_chunks")])
def test_ramps_are_exact_at_every_step(target, engine, monkeypatch):
    given, rng = prefer(BY_NAME[engine], monkeypatch), np.random.default_rng(0)
    cases = [
        _ramps(rng, [1, 2, 3, 4, 5, 6], -128, "RELU"),
        _ramps(rng, [6, 7, 7, 8], -128, "NONE"),
        _ramps(rng, [7, 8, 9], -128, "RELU"),
        _ramps(rng, [5, 8], 20, "RELU"),
    ]
    check(cases, target)
    assert given and all(outputs_of(work).ramp_bits for work in given)


def test_a_layer_without_a_ramp_is_exact_too(monkeypatch):
    """Its sums have too many bits for a product with the fraction of its slope."""
    given, rng = prefer(BY_NAME["scalar_chunks"], monkeypatch), np.random.default_rng(1)
    check([_ramps(rng, [13, 13, 14], -128, "RELU")], RISCV)
    assert given and not any(outputs_of(work).ramp_bits for work in given)


def test_winograd_is_exact_with_the_largest_sums_that_it_takes(monkeypatch):
    given, rng = prefer(BY_NAME["scalar_winograd"], monkeypatch), np.random.default_rng(0)
    depth, checkered = 152, np.indices((3, 3)).sum(axis=0) % 2
    patterns = [np.full((3, 3), -128), np.full((3, 3), 127), 255 * checkered - 128]
    patterns.append(-1 - patterns[-1])
    weights = np.repeat(np.tile(patterns, (8, 1, 1))[..., None], depth, axis=3)
    scales = np.full(len(weights), 1 / (9 * depth * 130))
    inputs = [
        tensor((1, 9, 13, depth), "int8", 1 / 64),
        constant(weights, "int8", scales),
        constant(np.zeros(len(weights)), "int32", scales / 64),
    ]
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    options |= {"dilation_h_factor": 1, "dilation_w_factor": 1, "fused_activation_function": "NONE"}
    layer = op("CONV_2D", inputs, [tensor((1, 9, 13, len(weights)), "int8", 1 / 64)], **options)
    images = [np.zeros((9, 13)), np.ones((9, 13)), np.indices((9, 13)).sum(axis=0) % 2]
    images.append(rng.integers(0, 2, (9, 13)))
    feeds = [[np.repeat(255 * image[..., None] - 128, depth, axis=2)] for image in images]
    check([Case(graph(layer), feeds, settings=Settings(no_pass=["all"]))], RISCV)
    assert given


def test_a_3x3_filter_of_one_input_channel_equals_tflm(monkeypatch):
    given, rng = prefer(BY_NAME["scalar_3x3"], monkeypatch), np.random.default_rng(0)
    made = [
        layers.convolution(
            rng, "int8", (2, height, width, 1), 5, (3, 3), strides, padding=padding, depthwise=kind
        )
        for (height, width), strides, padding, kind in zip(
            [(3, 3), (8, 25), (5, 4), (6, 44), (4, 9), (7, 13)],
            itertools.cycle([(1, 1), (2, 2), (1, 2)]),
            itertools.cycle(["SAME", "SAME", "VALID", "VALID"]),
            itertools.cycle([False, True]),
        )
    ]
    check([Case(graph(layer)) for layer in made], RISCV)
    assert len({id(work.layer.weights) for work in given}) == len(made)


@pytest.mark.parametrize("target", [M0, RISCV])
def test_overlapping_windows_are_staged_together(target, monkeypatch):
    engine = BY_NAME["scalar_pairs" if target == M0 else "scalar_chunks"]
    given, rng = prefer(engine, monkeypatch), np.random.default_rng(0)
    made = [
        layers.convolution(rng, "int8", image, 5, taps, strides, padding=padding)
        for image, taps, strides, padding in [
            ((1, 12, 12, 1), (10, 8), (2, 2), "SAME"),
            ((2, 7, 8, 3), (3, 3), (1, 1), "SAME"),
            ((1, 9, 10, 1), (7, 5), (1, 1), "VALID"),
            ((1, 3, 4, 4), (2, 5), (2, 1), "SAME"),
        ]
    ]
    check([Case(graph(layer)) for layer in made], target)
    assert given
    assert all(engine.plan(work).calls[0].parameters["neighbours"] for work in given)
