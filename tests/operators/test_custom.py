"""TFLM's custom operators, on random options and several inferences, against the wheel."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

from tests.operators.custom_cases import CUSTOM_MAKERS, fft
from tests.support import needs
from tests.support.graphs import graph, op, tensor, with_custom, with_main
from tests.support.models import save
from tests.support.rig import SIMD_TARGETS, check
from tmbench import bench
from tmbench.compiler import ops
from tmbench.compiler.program import compile_graph
from tmbench.compiler.refusal import Refusal
from tmbench.options.job import Job

PAIRS = [(name, type) for name, row in ops.table().items() if row.custom for type in row.types]
FULL = pytest.mark.full


@pytest.mark.parametrize(
    ("target", "seeds"),
    [
        ("x86", range(3)),
        (SIMD_TARGETS[2], range(3, 5)),
        pytest.param("x86", range(5, 20), marks=FULL),
        *(
            pytest.param(target, range(20, 24), marks=FULL)
            for target in (*SIMD_TARGETS, "xtensa", "riscv32_generic")
        ),
    ],
)
def test_every_operator_and_type(target, seeds):
    found = [
        CUSTOM_MAKERS[name](np.random.default_rng([zlib.crc32(name.encode()), seed]), type)
        for name, type in PAIRS
        for seed in seeds
    ]
    check(found, target)


@pytest.mark.parametrize("target", [SIMD_TARGETS[1], pytest.param("x86", marks=FULL)])
def test_the_fixed_point_fft_with_every_radix(target):
    rng = np.random.default_rng(0)
    names, types = ("SignalRfft", "SignalIrfft"), ("int16", "int32")
    check([fft(name, rng, t, n) for name in names for t in types for n in (240, 512)], target)


def streaming(*periods):
    """Each buffer holds three of the newest frames of the one before."""
    operators, frame = [], tensor([1, 1, 1, 8], "int8", 0.1, 5)
    for period in periods:
        depth = frame.shape[-1]
        history = tensor([1, 3, 1, depth], "int8", 0.1, 5, is_variable=True)
        options = {"cycles_max": period} if period else {}
        operators.append(op("CIRCULAR_BUFFER", [frame], [history], **options))
        frame = tensor([1, 1, 1, 3 * depth], "int8", 0.1, 5)
        operators.append(op("RESHAPE", [history], [frame]))
    return with_custom(graph(*operators))


@pytest.mark.parametrize("target", ["x86", pytest.param(SIMD_TARGETS[1], marks=FULL)])
def test_a_model_that_asks_for_more_data(target):
    needs.wheel()
    needs.target(target)
    model = streaming(3, None)  # without the option, this shape has a period of 2
    assert compile_graph(model).feeds == 6
    result = bench.run(Job(model=str(save(model)), target=target, samples=2, iterations=1))
    assert result.status == "passed", result.error or result.failures
    assert result.verified == "exact"
    assert result.check.inferences == 2


def test_options_that_cannot_be_read_are_named():
    found = CUSTOM_MAKERS["SignalFramer"](np.random.default_rng(0), "int16").graph
    framer, *others = found.main.operators
    for cut in range(len(framer.custom_options)):
        operators = replace(framer, custom_options=framer.custom_options[:cut]), *others
        with pytest.raises(Refusal, match="frame_size"):
            compile_graph(with_main(found, operators=operators))


def test_damaged_options_are_refused_or_run():
    rng, refused = np.random.default_rng(0), 0
    for name, type in PAIRS:
        found = CUSTOM_MAKERS[name](rng, type).graph
        first, *others = found.main.operators
        for _ in range(12 * bool(first.custom_options)):
            damaged = bytearray(first.custom_options)
            damaged[rng.integers(len(damaged))] = rng.integers(256)
            operators = replace(first, custom_options=bytes(damaged)), *others
            try:
                compile_graph(with_main(found, operators=operators))
            except Refusal:
                refused += 1
    assert 50 < refused < 12 * len(PAIRS)


def test_a_length_that_would_crash_tflm_is_refused():
    with pytest.raises(Refusal, match="no prime factor above 5"):
        compile_graph(fft("SignalRfft", np.random.default_rng(0), "int16", 28).graph)


@pytest.mark.full
def test_a_whole_run_passes_over_only_what_tflm_leaves_unwritten():
    needs.wheel()
    rng = np.random.default_rng(1)
    for name in ("SignalEnergy", "SignalFramer", "SignalStacker", "TFLite_Detection_PostProcess"):
        found = CUSTOM_MAKERS[name](rng, ops.table()[name].types[0])
        result = bench.run(Job(model=str(save(found.graph)), target="x86", samples=6, iterations=1))
        assert result.verified in ("exact", "close"), (name, result.error or result.check)
