"""The scalar engines at the limits of their arithmetic, which random layers seldom reach."""

import itertools

import numpy as np
import pytest

import tmbench
from tests.kernels import layers
from tests.kernels.test_engines import BY_NAME, prefer
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.rig import Case, check
from tmbench.compiler.settings import Settings
from tmbench.hardware.target import load_target
from tmbench.model.writer import write_model

M0 = "cortex_m_qemu:cortex-m0plus"
TARGETS = [
    M0,
    "riscv32_generic",
    "xtensa",
    *(pytest.param(t, marks=pytest.mark.full) for t in ("x86", "cortex_m_qemu:cortex-m3")),
]
PAIRS = BY_NAME["scalar_pairs"]


def pointwise(rows, weights, bias, scales, activation="NONE", zero_point=0, optimize="speed"):
    """A sum of 1 is worth `scales` in the output."""
    rows, (channels, depth) = np.array(rows), np.shape(weights)
    inputs = [
        tensor((1, 1, len(rows), depth), "int8", 1 / 64),
        constant(np.reshape(weights, (channels, 1, 1, depth)), "int8", scales),
        constant(bias, "int32", scales / 64),
    ]
    output = tensor((1, 1, len(rows), channels), "int8", 1 / 64, zero_point)
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
    options |= {"dilation_h_factor": 1, "dilation_w_factor": 1}
    layer = op("CONV_2D", inputs, [output], fused_activation_function=activation, **options)
    return Case(graph(layer), [[rows]], settings=Settings(no_pass=["all"], optimize=optimize))


def _around_each_rounding(rng, activation, zero_point):
    """Each channel's sums cross a point where its output steps, for every shift. Scales that are
    powers of two give ties."""
    shifts = np.repeat(np.arange(1, 32), 12)
    fractions = np.where(rng.random(shifts.size) < 0.3, 0.5, rng.uniform(0.5, 0.99, shifts.size))
    scales = (fractions / 2.0**shifts).astype(np.float32)
    steps = rng.integers(-140, 140, shifts.size) - zero_point
    steps = np.where(rng.random(shifts.size) < 0.1, steps * 9, steps) + 0.5
    bias = np.clip(steps / scales, 200 - 2**31, 2**31 - 200)
    rows = np.arange(-128, 128)[:, None]
    return pointwise(rows, np.ones((shifts.size, 1)), bias, scales, activation, zero_point)


def _full_chunks(size):
    """Chunks whose weights add up to about the most that fits, with every pattern of signs, and
    every pair of extreme rows."""
    patterns = np.array(list(itertools.product([1, -1], repeat=size)))
    sizes = [(127, 127), (128, 127)]
    if size == 4:
        sizes = [(64, 64, 63, last) for last in range(61, 67)]
    chunks = np.concatenate([patterns * magnitudes for magnitudes in sizes]).clip(max=127)
    # The small weights make chunks of four worth their while.
    weights = np.pad(chunks, ((0, 0), (0, 12 - size)), constant_values=1)
    extremes = np.pad(np.where(patterns > 0, 127, -128), ((0, 0), (0, 12 - size)))
    rows = [row for pair in itertools.product(extremes, repeat=2) for row in pair]
    count = len(weights)
    return pointwise(rows, weights, np.zeros(count), np.full(count, 1 / 300))


def _long_rows(rng, optimize):
    """More chunks of four than a run can count."""
    weights, rows = rng.integers(-20, 20, (3, 2100)), rng.integers(-128, 128, (5, 2100))
    return pointwise(rows, weights, np.zeros(3), np.full(3, 1 / 1000), optimize=optimize)


@pytest.mark.parametrize("target", TARGETS)
def test_pairs_are_exact_at_their_limits(target, monkeypatch):
    given, rng = prefer(PAIRS, monkeypatch), np.random.default_rng(0)
    bounds = [("NONE", 7), ("RELU", -128), ("RELU", 20), ("RELU_N1_TO_1", -30)]
    cases = [_around_each_rounding(rng, *pair) for pair in bounds]
    cases += [_full_chunks(2), _full_chunks(4), _long_rows(rng, "speed"), _long_rows(rng, "ram")]
    check(cases, target)
    assert len({id(work.layer.weights) for work in given}) == len(cases)


def test_two_of_the_lowest_weight_go_to_another_engine(monkeypatch):
    given = prefer(PAIRS, monkeypatch)
    rows = [[-128, -128], [-128, -128], [127, 127], [-128, -128]]
    check([pointwise(rows, [[-128, -128]], [0], np.array([1 / 300]))])
    assert not given


# The register that some builds reserve, and the frame pointer, must be left alone.
BUILDS = {
    M0: ["-Os -ffixed-r9", "-O0 -fPIC", "-O2 -flto -fno-omit-frame-pointer"],
    "riscv32_generic": ["-O0", "-Os -msave-restore", "-O2 -flto -fno-omit-frame-pointer"],
}


@pytest.mark.parametrize(
    ("target", "toolchain", "flags"),
    [
        pytest.param(target, toolchain, flags, marks=() if flags == each[0] else pytest.mark.full)
        for target, each in BUILDS.items()
        for toolchain in ("gcc", "clang")
        for flags in each
    ],
)
def test_the_loops_in_assembly_need_no_particular_flags(target, toolchain, flags):
    needs.wheel()
    needs.target(load_target(target, toolchain))
    rng = np.random.default_rng(1)
    model = graph(
        layers.convolution(rng, "int8", (1, 5, 7, 3), 9, (3, 3), activation="NONE"),
        layers.convolution(rng, "int8", (1, 3, 7, 40), 20, activation="RELU"),
        layers.convolution(rng, "int8", (1, 5, 7, 9), 9, (3, 3), depthwise=True, activation="RELU"),
        layers.convolution(rng, "int8", (1, 6, 8, 300), 300, (5, 5), (2, 2), depthwise=True),
        layers.fully_connected(rng, "int8", 1, 37, 11),
    )
    options = {"target": target, "toolchain": toolchain, "cflags": flags}
    result = tmbench.run(write_model(model), **options)
    assert result.verified == "exact", result.error or result.check
