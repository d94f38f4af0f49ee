"""Each rewrite: TFLM must give for the result what LiteRT gives for the original."""

from dataclasses import replace

import numpy as np
import pytest

from tests.converter.running import in_litert
from tests.support import needs
from tests.support.graphs import constant, floats, graph, ints, op, subgraph, tensor
from tests.support.models import save
from tmbench.check.reference import run_references
from tmbench.converter.mending import mend, require_runnable, written
from tmbench.model.graph import SparseLevel, Sparsity
from tmbench.model.reader import read_model
from tmbench.model.samples.outputs import as_array

RNG = np.random.default_rng(7)
CONV = {"stride_h": 1, "stride_w": 1, "padding": "VALID"}


def weights(*shape):
    """Other files call this while their tests run, so it must not depend on earlier calls."""
    return constant(np.random.default_rng(shape).normal(size=shape), "float32")


def unary(name, source, output=None, *extra, **options):
    return graph(op(name, [source, *extra], [output or replace(source)], **options))


def dense(stored, *before):
    return graph(*before, op("FULLY_CONNECTED", [floats(1, 8), stored, None], [floats(1, 4)]))


def sparse(block):
    """Rows of blocks, of which only those that are not all zero are stored."""
    blocks = RNG.normal(size=(4 // block[0], 8 // block[1], *block)).astype(np.float32)
    kept = RNG.random(blocks.shape[:2]) < 0.5
    segments = np.append(0, kept.sum(axis=1).cumsum())
    levels = (
        SparseLevel(True, len(kept), (), ()),
        SparseLevel(False, 0, tuple(segments.tolist()), tuple(np.nonzero(kept)[1].tolist())),
    )
    blocked = tuple(axis for axis in (0, 1) if block[axis] > 1)
    levels += tuple(SparseLevel(True, block[axis], (), ()) for axis in blocked)
    sparsity = Sparsity(tuple(range(len(levels))), blocked, levels)
    return tensor([4, 8], "float32", data=blocks[kept].tobytes(), sparsity=sparsity)


def densified(block):
    full = floats(4, 8)
    return dense(full, op("DENSIFY", [sparse(block)], [full]))


def widened():
    full = floats(4, 8)
    return dense(full, op("DEQUANTIZE", [constant(RNG.normal(size=(4, 8)), "float16")], [full]))


def dilated(name, pads, crops):
    """A dilated convolution as TensorFlow writes it: three operators, with placeholder shapes."""
    filter_shape, options = (
        ((2, 3, 3, 2), {}) if name == "CONV_2D" else ((1, 3, 3, 2), {"depth_multiplier": 1})
    )
    spread, filtered = floats(1, 1, 1, 2), floats(1, 1, 1, 2)
    return graph(
        op("SPACE_TO_BATCH_ND", [floats(1, 9, 8, 2), ints([3, 2]), ints(pads)], [spread]),
        op(name, [spread, weights(*filter_shape), weights(2)], [filtered], **CONV, **options),
        op("BATCH_TO_SPACE_ND", [filtered, ints([3, 2]), ints(crops)], [floats(1, 1, 1, 2)]),
    )


def uint8_network():
    def activations(scale, zero, channels):
        return tensor([1, 3, 3, channels], "uint8", scale, zero)

    source, filtered = activations(0.02, 120, 2), activations(0.05, 100, 3)
    stored = constant(RNG.integers(0, 256, (3, 1, 1, 2)), "uint8", 0.01, 90)
    bias = constant([300, -200, 0], "int32", 0.0002)
    return graph(
        op("CONV_2D", [source, stored, bias], [filtered], **CONV),
        op("CONCATENATION", [source, filtered], [activations(0.05, 100, 5)], axis=3),
    )


def gather(source, indices, shape, axis=0):
    return graph(
        op("GATHER", [source, indices], [replace(source, shape=shape, data=None)], axis=axis)
    )


def select(name, type, condition=(2, 3)):
    a, b, output = (tensor([2, 3], type) for _ in range(3))
    return graph(op(name, [tensor(condition, "bool"), a, b], [output]))


def power(exponent, positive=False):
    x, base = floats(2, 8), floats(2, 8)
    first = op("ABS" if positive else "NEG", [x], [base])
    return graph(first, op("POW", [base, constant(exponent, "float32")], [floats(2, 8)]))


def growing_loop():
    """Appends to a list three times."""

    def carried():
        return [tensor([], "int32"), floats(2)]

    (i, items), (j, longer), (k, last) = carried(), carried(), carried()
    more = tensor([], "bool")
    body = subgraph(
        op("ADD", [i, ints(1)], [j]),
        op("CONCATENATION", [items, items], [longer]),
        inputs=[i, items],
        outputs=[j, longer],
    )
    condition = subgraph(op("LESS", [k, ints(3)], [more]), inputs=[k, last], outputs=[more])
    results, options = carried(), {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    loop = op("WHILE", [ints(0), floats(2)], results, **options)
    return graph(loop, outputs=results[1:], subgraphs=(condition, body))


INT8 = tensor([256], "int8", 0.04, 10)
INT16 = tensor([64], "int16", 1 / 8192)

# The model, and the bound on its outputs: absolute for integers, and relative too for floats.
CASES = {
    "float16": (widened(), 1e-6),
    "sparse": (densified((1, 1)), 1e-6),
    "sparse in blocks": (densified((2, 4)), 1e-6),
    "sparse without DENSIFY": (dense(sparse((1, 1))), 1e-6),
    "hybrid": (dense(constant(RNG.integers(-127, 128, (4, 8)), "int8", 0.002)), 0.02),
    "dilated, same": (dilated("CONV_2D", [[3, 3], [2, 2]], [[0, 0], [0, 0]]), 1e-5),
    "dilated, causal": (dilated("DEPTHWISE_CONV_2D", [[6, 0], [3, 1]], [[0, 0], [0, 1]]), 1e-5),
    "uint8": (uint8_network(), 1),
    "tile": (unary("TILE", floats(2, 3), floats(4, 69), ints([2, 23])), 0),
    "tile by one": (unary("TILE", floats(2), None, ints([1])), 0),
    "gelu": (unary("GELU", floats(512)), 1e-5),
    "gelu by tanh": (unary("GELU", floats(512), approximate=True), 1e-5),
    "gelu int8": (unary("GELU", INT8, tensor([256], "int8", 0.02, -120)), 0),
    "gelu int8 by tanh": (unary("GELU", INT8, approximate=True), 0),
    "exp int8": (unary("EXP", INT8, tensor([256], "int8", 0.1, -128)), 0),
    "relu -1 to 1": (unary("RELU_N1_TO_1", floats(16)), 0),
    "relu 0 to 1, int8": (unary("RELU_0_TO_1", INT8), 0),
    **{f"x ** {n}": (power(n), 1e-5) for n in (0, 1, 2, 7, -3)},
    **{f"|x| ** {n}": (power(n, positive=True), 1e-5) for n in (0.5, -0.5, 0.3)},
    "2 ** x": (graph(op("POW", [constant(2, "float32"), floats(8)], [floats(8)])), 1e-5),
    "gather int16": (gather(INT16, ints([5, 1]), (2,)), 0),
    "gather int32": (gather(tensor([2, 6], "int32"), ints([[3, 4], [0, 5]]), (2, 2, 2), 1), 0),
    "gather from an int32 table": (
        gather(ints([7, -9, 3]), tensor([8], "int32", name="i"), (8,)),
        0,
    ),
    "gather int32 at run time": (
        gather(tensor([3, 16], "int32"), tensor([8], "int32", name="i"), (8, 16)),
        0,
    ),
    "int64 positions": (gather(floats(6), constant([5, 1], "int64"), (2,)), 0),
    "select": (select("SELECT", "float32"), 0),
    "select rows": (select("SELECT", "int32", [2]), 0),
    "select int32": (select("SELECT_V2", "int32", [3]), 0),
    "select bool": (select("SELECT_V2", "bool"), 0),
    "a loop whose tensor grows": (growing_loop(), 0),
}


def sample(tensor, rng):
    if tensor.type == "float32":
        return rng.normal(0, 3, tensor.shape).astype(np.float32)
    if tensor.type == "bool" or tensor.name == "i":
        return (
            rng.permutation(np.arange(tensor.size) % 3).reshape(tensor.shape).astype(tensor.dtype)
        )
    limits = np.iinfo(tensor.dtype)
    spread = np.linspace(limits.min, limits.max, tensor.size)
    return rng.permutation(spread).round().reshape(tensor.shape).astype(tensor.dtype)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Runs each original in LiteRT, and all the rewritten models in one TFLM process."""
    needs.converter()
    path, rng = tmp_path_factory.mktemp("rewrites") / "model.tflite", np.random.default_rng(0)
    expected, runs = [], []
    for name, (model, _) in CASES.items():
        source = read_model(save(model, path))
        mended = mend(source)
        assert mended.changes, name
        result = written(mended, source)
        require_runnable(result)
        inputs = [sample(tensor, rng) for tensor in result.graph.inputs]
        expected.append(in_litert(path, *inputs))
        runs.append((result, [[values.tobytes() for values in inputs]]))
    return dict(zip(CASES, zip(expected, runs, run_references(runs), strict=True), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_tflm_gives_literts_result(name, outputs):
    (expected,), (result, _), answer = outputs[name]
    assert (answer.unavailable, answer.wrong) == (None, None)
    found, bound = as_array(result.graph.outputs[0], answer.outputs[0][0]), CASES[name][1]
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    relative = bound if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(found.astype(float), expected, rtol=relative, atol=bound)
