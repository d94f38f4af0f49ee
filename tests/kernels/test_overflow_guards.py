"""An engine's quick arithmetic holds only within limits. Each test has a layer just inside such a
limit, which the engine must take, and one beyond it, which the engine would get wrong.

tests/kernels/test_scalar.py has those of `scalar_pairs`.
"""

import numpy as np
import pytest

from tests.kernels.test_engines import BY_NAME, prefer
from tests.support.graphs import constant, graph, op, tensor
from tests.support.rig import Case, check
from tmbench.compiler.engines import dsp_winograd
from tmbench.compiler.settings import Settings

M4, M55 = "cortex_m_qemu:cortex-m4", "cortex_m_corstone_300"


def _layer(image, weights, scale, bias=0, *, depthwise=False, type="int8", activation="NONE"):
    """A convolution without padding. A sum of 1 is worth `scale` in the output."""
    channels = weights.shape[3 if depthwise else 0]
    sizes = [n - taps + 1 for n, taps in zip(image.shape[1:3], weights.shape[1:3], strict=True)]
    inputs = [
        tensor(image.shape, type, 1),
        constant(weights, "int8", scale),
        constant(np.full(channels, bias), "int32" if type == "int8" else "int64", scale),
    ]
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
    options |= {"dilation_h_factor": 1, "dilation_w_factor": 1}
    options |= {"fused_activation_function": activation}
    options |= {"depth_multiplier": 1} if depthwise else {}
    output = tensor((1, *sizes, channels), type, 1)
    layer = op("DEPTHWISE_CONV_2D" if depthwise else "CONV_2D", inputs, [output], **options)
    return Case(graph(layer), [[image]], settings=Settings(no_pass=["all"]))


def _check(name, target, inside, beyond, monkeypatch):
    given = prefer(BY_NAME[name], monkeypatch)
    check([inside, *beyond], target)
    assert inside.graph.main.tensors[0].shape in {work.node.input(0).shape for work in given}


def test_winograds_doubled_sums(monkeypatch):
    """Layers this deep also need more scratch than engines get, so that limit is lifted."""
    monkeypatch.setattr(dsp_winograd, "scratch_room", lambda _: 2**21)

    def layer(depth):
        return _layer(np.full((1, 1, 10, depth), -128), np.full((2, 1, 3, depth), -128), 2.0**-24)

    _check("dsp_winograd", M4, layer(2048), [layer(21848)], monkeypatch)


def test_the_saturating_sums_of_helium_depthwise(monkeypatch):
    def layer(width, bias):
        image, weights = np.full((1, 3, width, 8), 100), np.full((1, 3, 3, 8), 100)
        return _layer(image, weights, 2.0**-25, bias, depthwise=True)

    inside = layer(5, 9 * 2**15 + 1 - 2**31)
    _check("helium_depthwise", M55, inside, [layer(6, 1000 - 2**31)], monkeypatch)


@pytest.mark.parametrize("name", ["dsp_pairs", "dsp_row"])
def test_the_24_bit_sums_of_paired_channels(name, monkeypatch):
    def layer(depth, weight, bias=0):
        weights = np.full((4, 1, 1, depth), weight)
        return _layer(np.full((1, 1, 4, depth), -128), weights, 2.0**-17, bias)

    beyond = [layer(520, -127), layer(500, -128), layer(400, -127, bias=2**22)]
    _check(name, M4, layer(516, -127), beyond, monkeypatch)


def test_long_lines_of_dsp_3x3(monkeypatch):
    rng = np.random.default_rng(0)

    def layer(width, last_weight, activation):
        """The last weight shares a register with the rescaling."""
        image, weights = (
            rng.integers(-128, 128, (1, 3, width, 2)),
            rng.integers(-9, 9, (1, 3, 3, 2)),
        )
        weights[0, 2, 2] = last_weight
        return _layer(image, weights, 0.007, depthwise=True, activation=activation)

    others = [layer(257, (-128, 127), "NONE"), layer(40, (-1, 0), "RELU")]
    _check("dsp_3x3", M4, layer(1100, (-128, 127), "RELU"), others, monkeypatch)


@pytest.mark.parametrize(
    ("name", "target"), [("dsp_wide", M4), ("helium_wide", M55), ("scalar", M4), ("direct", M4)]
)
def test_the_sums_of_int16_inputs(name, target, monkeypatch):
    """They are kept in 32 bits where they fit, and rescaled by one product where that fits."""

    def layer(depth, scale, bias=0):
        image, weights = np.full((1, 1, 2, depth), -(2**15)), np.full((4, 1, 1, depth), -127)
        return _layer(image, weights, scale, bias, type="int16")

    beyond = [layer(520, 2.0**-17), layer(8, 0.2, bias=3 * 2**31)]
    _check(name, target, layer(516, 2.0**-17), beyond, monkeypatch)


def _extreme_pixels(weights, shape, rng):
    """Each pixel gives one channel its greatest or its least sum."""
    rows = weights.reshape(len(weights), -1)[rng.integers(len(weights), size=shape)]
    return np.where(rows * rng.choice([-1, 1], (*shape, 1)) > 0, 127, -128)


@pytest.mark.parametrize("activation", ["NONE", "RELU"])
def test_the_20_bit_lanes_of_dsp_triples(activation, monkeypatch):
    rng = np.random.default_rng(0)

    def layer(depth, total):
        sizes = np.diff(np.linspace(0, total, depth + 1).astype(int))
        weights = (sizes * rng.choice([-1, 1], depth) * [[1], [1], [1], [-1]])[:, None, None]
        image = _extreme_pixels(weights, (1, 1, 48), rng)
        return _layer(image, weights, 1.1 * 2.0**-13, activation=activation)

    _check("dsp_triples", M4, layer(33, 4112), [layer(34, 4113), layer(35, 4400)], monkeypatch)


@pytest.mark.parametrize(("width", "depth"), [(10, 224), (6, 224)])
def test_the_divided_sums_of_dsp_patches(width, depth, monkeypatch):
    """Layers this deep also need more scratch than engines get, so that limit is lifted."""
    monkeypatch.setattr("tmbench.compiler.engines.common.scratch.ample_room", lambda _: 2**21)
    rng = np.random.default_rng(width)

    def layer(height, bias):
        """Each pixel and each tap has one value in all its channels, so that the sums are large."""
        image = rng.choice([-128, 127], (1, height, width, 1), p=[0.7, 0.3]).repeat(depth, 3)
        weights = rng.choice([-128, 127], (8, 3, 3, 1)).repeat(depth, 3)
        weights[0], image[:, :4] = -128, -128
        return _layer(image, weights, 2.0**-22, bias)

    _check(
        "dsp_patches", M4, layer(40, 2**25), [layer(38, -(2**25)), layer(36, 2**28)], monkeypatch
    )
