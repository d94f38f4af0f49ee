"""What the wheel runs, the built-in runtime runs: every type, and scales at their extremes."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from tests.operators.cases import MAKERS, case
from tests.support import needs
from tests.support.graphs import graph, op, tensor
from tests.support.models import parsed
from tests.support.rig import Case, check
from tmbench.check.reference import run_references
from tmbench.compiler import ops
from tmbench.compiler.program import compile_graph
from tmbench.compiler.refusal import Refusal

TYPES = ("float32", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64", "bool")
# The wheel takes these without an error, and reads their bytes as bool.
MISREAD = {(name, type) for name in ("LOGICAL_AND", "LOGICAL_OR") for type in TYPES[:-1]}
WEIGHTED = {
    *("BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SVDF", "TRANSPOSE_CONV"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
}


def taken_by_the_wheel(cases):
    needs.wheel()
    tasks = []
    for found in cases:
        model = parsed(found.graph)
        inputs = model.graph.inputs
        first = found.samples[0] if found.samples else [np.zeros(t.shape) for t in inputs]
        sample = [
            np.asarray(v).astype(t.dtype).tobytes() for v, t in zip(first, inputs, strict=True)
        ]
        tasks.append((model, [sample]))
    return [not reference.unavailable for reference in run_references(tasks)]


def with_tensors(found, change):
    main = found.graph.main
    tensors = tuple(change(index, t) for index, t in enumerate(main.tensors))
    return replace(found, graph=replace(found.graph, subgraphs=(replace(main, tensors=tensors),)))


def of_type(name, type):
    rng = np.random.default_rng(1)
    if name not in WEIGHTED or type in ("float32", "int8", "int16"):
        with contextlib.suppress(KeyError):
            return MAKERS[name](rng, type)
    # An int8 layer whose activations have the other type.
    return with_tensors(
        MAKERS[name](rng, "int8"),
        lambda _, t: t if t.data is not None or t.is_variable else replace(t, type=type),
    )


def test_each_operator_has_the_types_that_the_wheel_takes():
    names = [name for name in ops.table() if name in MAKERS]
    pairs = [(name, type) for name in names for type in TYPES]
    taken = taken_by_the_wheel([of_type(*pair) for pair in pairs])
    theirs = {pair for pair, runs in zip(pairs, taken, strict=True) if runs}
    assert theirs - MISREAD == {(name, type) for name in names for type in ops.table()[name].types}
    assert theirs >= MISREAD


def scaled(found, position, factor):
    def change(index, t):
        if index != position:
            return t
        scales = tuple(float(np.float32(scale * factor)) for scale in t.quantization.scales)
        return replace(t, quantization=replace(t.quantization, scales=scales))

    return replace(with_tensors(found, change), name=f"tensor {position} scaled by {factor}")


@pytest.mark.parametrize("type", ["int8", pytest.param("int16", marks=pytest.mark.full)])
def test_a_scale_of_zero_runs_wherever_it_does_in_the_wheel(type):
    found = []
    for name in (
        *("ABS", "HARD_SWISH", "LEAKY_RELU", "MEAN", "MUL", "PRELU", "QUANTIZE"),
        *("RELU", "RSQRT", "SOFTMAX", "SQUARED_DIFFERENCE", "SUM", "ELU", "DIV"),
    ):
        if type in ops.table()[name].types:
            plain = MAKERS[name](np.random.default_rng(2), type)
            tensors = enumerate(plain.graph.main.tensors)
            found += [scaled(plain, index, 0) for index, t in tensors if t.quantization]
    runnable = [c for c, runs in zip(found, taken_by_the_wheel(found), strict=True) if runs]
    assert len(runnable) > 12
    check(runnable)


def test_hard_swish_at_every_input_and_any_scale():
    rng, found = np.random.default_rng(0), []
    for step in 10.0 ** np.arange(-11, 2):
        for gain in (0.01, 0.84, 900, 1e5):
            source = tensor([256], "int8", step * rng.uniform(1, 2), rng.integers(-128, 128))
            output = tensor([256], "int8", 2 * step * gain, rng.integers(-100, 100))
            operator = op("HARD_SWISH", [source], [output])
            found.append(case(rng, operator, given={source: np.arange(256)}))
    check(found)


def test_int16_rsqrt_at_every_input():
    every = np.arange(2**15)
    source = tensor(every.shape, "int16", 2**-13)
    outputs = [tensor(every.shape, "int16", step) for step in (2**-10, 0.0031)]
    check([Case(graph(op("RSQRT", [source], [output])), [[every]]) for output in outputs])


@pytest.mark.parametrize(
    ("name", "source", "output"),
    [
        ("LOGISTIC", tensor([4], "int8", 0.1), tensor([4], "int8", 2**-8, 3)),
        ("SOFTMAX", tensor([4], "int8", 0.1), tensor([4], "int8", 0.01, -128)),
        ("TANH", tensor([4], "int16", 0.001, 5), tensor([4], "int16", 2**-15)),
        ("RELU", tensor([4], "int8"), tensor([4], "int8")),
    ],
)
def test_quantisation_that_tflm_cannot_use_is_not_called_damage(name, source, output):
    options = {"beta": 1.0} if name == "SOFTMAX" else {}
    with pytest.raises(Refusal, match="Quantise") as refusal:
        compile_graph(graph(op(name, [source], [output], **options)))
    assert "damaged" not in str(refusal.value)
