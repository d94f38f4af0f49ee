"""The layers with weights, in the engines that they are given, against the wheel."""

import itertools

import numpy as np
import pytest

from tests.kernels import layers, recurrent
from tests.support.graphs import constant, graph, op, tensor
from tests.support.rig import SIMD_TARGETS, Case, check

TARGETS = ["x86", *SIMD_TARGETS]
ROUNDS = [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 4))]
COMMON = (layers.any_conv, layers.any_depthwise, layers.any_fully_connected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("round", ROUNDS)
def test_int8(target, round):
    rng = np.random.default_rng([round, len(target)])
    check([Case(graph(make(rng, "int8"))) for make in COMMON for _ in range(8)], target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("round", ROUNDS)
def test_other_kinds(target, round):
    rng = np.random.default_rng([round, len(target), 1])
    found = [make(rng, kind) for make in COMMON for kind in ("int4", "16x8", "float") for _ in "12"]
    found += [make(rng, "16x8-bias32") for make in (layers.any_conv, layers.any_fully_connected)]
    for make in (*COMMON, layers.any_transpose_conv, layers.any_batch_matmul):
        found += [make(rng, kind, known=False) for kind in ("int8", "float")]
    check([Case(graph(layer)) for layer in found], target)


@pytest.mark.parametrize("make", [recurrent.any_svdf, recurrent.any_lstm])
def test_the_cases_with_state_fail_when_it_is_dropped(make):
    rng = np.random.default_rng(5)
    case = Case(graph(make(rng, "int8")))
    check([case])
    with pytest.raises(AssertionError, match="inference 1"):
        check([case], reset_between=True)


def test_sums_at_the_edge_of_what_paired_channels_hold():
    """Every input and weight is at an end of its range, on both sides of the limit of 2^23."""
    cases = []
    for rows, depth in itertools.product((1, 4), (516, 517)):
        weights = np.outer([127, -127, -127, 127, 127, 127, -127, -127], np.ones(depth))
        source = tensor((rows, depth), "int8", 1.0, 0)
        layer = op(
            "FULLY_CONNECTED",
            [source, constant(weights, "int8", 1.0), None],
            [tensor((rows, 8), "int8", 2.0**17, 0)],
            fused_activation_function="NONE",
        )
        cases.append(Case(graph(layer), [[np.full(source.shape, end)] for end in (-128, 127)]))
    check(cases, "cortex_m_qemu:cortex-m4")
