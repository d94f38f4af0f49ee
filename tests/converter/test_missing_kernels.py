"""Operators, types and sizes that TFLM lacks: it must give for the result what LiteRT gives for
the original, and the built-in runtime what TFLM gives."""

from dataclasses import replace

import numpy as np
import pytest

from tests.converter.running import convert, in_litert, in_tflm
from tests.support import needs, rig
from tests.support.graphs import constant, graph, ints, op, subgraph, tensor
from tests.support.models import save
from tmbench.base.errors import InputError
from tmbench.check.reference import run_references
from tmbench.converter.mending import mend, require_runnable, written
from tmbench.converter.rewrites.comparisons import COMPARISONS
from tmbench.model.reader import read_model
from tmbench.model.samples.outputs import as_array


def spread(rng, like, low=None, high=None):
    if like.type == "float32":
        return rng.normal(0, 3, like.shape).astype(np.float32)
    if like.type == "bool":
        return rng.random(like.shape) < 0.3
    limits = np.iinfo(like.dtype)
    return rng.integers(low or limits.min, high or limits.max, like.shape, like.dtype, True)


def on_any_input(rng, model):
    return model, [spread(rng, source) for source in model.inputs]


def wide_join(rng, count):
    type, scale = [("int8", 0.1), ("float32", None), ("int32", None)][count % 3]
    axis, shape = int(rng.integers(-3, 3)), rng.integers(1, 4, 3)

    def part(length):
        return tensor(np.where(np.arange(3) == axis % 3, length, shape), type, scale)

    parts = [part(length) for length in rng.integers(1, 4, count)]
    whole = part(sum(p.shape[axis] for p in parts))
    return on_any_input(rng, graph(op("CONCATENATION", parts, [whole], axis=axis)))


def int4_dense(rng, type, scales):
    weights = constant(rng.integers(-7, 8, (3, 5)), "int4", scales)
    step = 1 / 4 if type == "int8" else 1 / 1024
    source, output = tensor([2, 5], type, step), tensor([2, 3], type, step)
    model = graph(op("FULLY_CONNECTED", [source, weights, None], [output]))
    return model, [spread(rng, source, -7, 7) * 16]  # so that nothing is rounded


def position(rng, name, type, result):
    source, output = tensor([4, 9], type, 0.01 if "int" in type else None), tensor([4], result)
    search = op(name, [source, ints(1)], [output], output_type=result.upper())
    return on_any_input(rng, graph(search))


def arithmetic_on_positions(rng, factor=-1000):
    source, (found, scaled, row) = tensor([6, 9], "float32"), (tensor([6], "int64") for _ in "abc")
    model = graph(
        op("ARG_MAX", [source, constant(1, "int64")], [found], output_type="INT64"),
        op("MUL", [found, constant(factor, "int64")], [scaled]),
        op("FLOOR_MOD", [scaled, constant(7, "int64")], [row]),
        op("GATHER", [constant(np.arange(7) / 2, "float32"), row], [tensor([6], "float32")]),
        op("EQUAL", [found, row], [tensor([6], "bool")]),
    )
    return on_any_input(rng, model)


def comparison(rng, name):
    a, b = tensor([8, 8], "int16", 0.001), tensor([8], "int16", 0.001)
    model = graph(op(name, [a, b], [tensor([8, 8], "bool")]))
    return model, [spread(rng, t, -2, 1) * 16383 for t in (a, b)]


def floor_division(rng, name, divisor):
    a, b = tensor([200], "int32"), tensor([200], "int32") if divisor is None else ints(divisor)
    dividends = spread(rng, a) >> rng.integers(0, 31, 200, np.int32)
    divisors = [rng.choice(np.int32([-(2**30), -7, -2, 1, 3, 8, 2**30]), 200)] * (divisor is None)
    return graph(op(name, [a, b], [tensor([200], "int32")])), [dividends, *divisors]


def cast(source, result, values, scale=None):
    model = graph(
        op("CAST", [tensor([len(values)], source, scale)], [tensor([len(values)], result)])
    )
    return model, [np.asarray(values).astype(source)]


def on_a_mask(rng, name, extra, shape, **options):
    step = op(name, [tensor([4, 3], "bool"), ints(extra)], [tensor(shape, "bool")], **options)
    return on_any_input(rng, graph(step))


def composites(rng):
    """One definition is used twice, and itself uses another."""

    def use(number, inputs, outputs):
        return op("STABLEHLO_COMPOSITE", inputs, outputs, decomposition_subgraph_index=number)

    x, y, z, a, b, c, d, e, f = (tensor([2, 3], "float32", name=name) for name in "xyzabcdef")
    outer = subgraph(use(2, [a], [c]), op("SUB", [c, b], [d]), inputs=[a, b])
    inner = subgraph(op("MUL", [e, e], [f]))
    model = graph(use(1, [x, y], [z]), use(1, [y, z], [replace(z)]), subgraphs=(outer, inner))
    return on_any_input(rng, model)


def empty_part(rng):
    parts = [tensor([2, length], "float32") for length in (2, 4, 0)]
    source = tensor([2, 6], "float32")
    split = op("SPLIT_V", [source, ints([2, 4, -1]), ints(-1)], parts, num_splits=3)
    return on_any_input(rng, graph(split, outputs=parts[:2]))


def all_cases(rng):
    eighths = [1 / 16, 1 / 8, 1 / 4]
    return {
        **{f"join of {n}": wide_join(rng, n) for n in (11, 12, 20, 21, 100, 101, 128)},
        "int4 per channel": int4_dense(rng, "int8", eighths),
        **{
            f"{name} of {type} to {result}": position(rng, name, type, result)
            for name in ("ARG_MAX", "ARG_MIN")
            for type, result in (("float32", "int64"), ("int8", "int64"))
        },
        "arithmetic on positions": arithmetic_on_positions(rng),
        **{f"int16 {name}": comparison(rng, name) for name in COMPARISONS},
        **{
            f"{name} by {divisor}": floor_division(rng, name, divisor)
            for name in ("FLOOR_DIV", "FLOOR_MOD")
            for divisor in (8, -3, None)
        },
        **{
            f"uint8 to {type}": cast("uint8", type, range(256))
            for type in ("float32", "int32", "int64", "int8", "bool")
        },
        "uint8 with a scale": cast("uint8", "float32", range(256), scale=0.5),
        "float32 to uint8": cast("float32", "uint8", np.arange(0, 256, 0.75)),
        "int32 to uint8": cast("int32", "uint8", range(-300, 300)),
        "mask any": on_a_mask(rng, "REDUCE_ANY", [-1], [4, 1], keep_dims=True),
        "mask transposed": on_a_mask(rng, "TRANSPOSE", [1, 0], [3, 4]),
        "mask gathered": on_a_mask(rng, "GATHER", [2, 0], [2, 3]),
        "mask expanded": on_a_mask(rng, "EXPAND_DIMS", [1], [4, 1, 3]),
        "an empty part": empty_part(rng),
        "composites": composites(rng),
    }


CASES = all_cases(np.random.default_rng(23))


def mended(path):
    source = read_model(path)
    result = written(mend(source), source)
    require_runnable(result)
    return result


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The result of each case, and TFLM's answer to it. One process serves them all."""
    needs.converter()
    path = tmp_path_factory.mktemp("kernels") / "model.tflite"
    runs = [
        (mended(save(model, path)), [[values.tobytes() for values in inputs]])
        for model, inputs in CASES.values()
    ]
    answers = zip((result for result, _ in runs), run_references(runs), strict=True)
    return dict(zip(CASES, answers, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_tflm_gives_literts_result(name, results):
    (model, inputs), (result, answer) = CASES[name], results[name]
    assert (answer.unavailable, answer.wrong) == (None, None)
    found = map(as_array, result.graph.outputs, answer.outputs[0])
    for values, expected in zip(found, in_litert(save(model), *inputs), strict=True):
        assert values.dtype == (np.int32 if expected.dtype == np.int64 else expected.dtype)
        np.testing.assert_array_equal(values, expected)


def test_the_built_in_runtime_gives_tflms_result(results):
    rig.check([rig.Case(results[n][0].graph, [inputs], n) for n, (_, inputs) in CASES.items()])


def test_int16_values_of_two_scales_are_compared_as_real_numbers():
    needs.wheel()
    a, b = tensor([4], "int16", 0.5), constant([3, 3, -1, 1], "int16", 2.0)
    result = mended(save(graph(op("GREATER", [a, b], [tensor([4], "bool")]))))
    (found,) = in_tflm(save(result.graph), np.int16([13, 12, -3, 2]))
    assert found.tolist() == [6.5 > 6, 6.0 > 6, -1.5 > -2, 1.0 > 2]


def test_int16_activations_with_int4_weights_and_a_search():
    """LiteRT can run neither operator, so the values are such that the answer is plain by hand."""
    needs.wheel()
    source, scores = tensor([2, 3], "int16", 1.0), tensor([2, 3], "int16", 1.0)
    weights = constant(np.diag([1, -7, 7]), "int4", 1.0)
    model = graph(
        op("FULLY_CONNECTED", [source, weights, None], [scores]),
        op("ARG_MAX", [scores, ints(1)], [tensor([2], "int64")], output_type="INT64"),
    )
    result = mended(save(model))
    (found,) = in_tflm(save(result.graph), np.int16([[7001, -1000, 999], [7000, -1001, 1000]]))
    assert found.tolist() == [0, 1]


def test_int4_weights_that_tflm_takes_stay_small():
    model, _ = int4_dense(np.random.default_rng(0), "int8", 0.25)
    assert not mend(read_model(save(model))).changes


def test_int64_values_that_may_not_fit_are_refused():
    model, _ = arithmetic_on_positions(np.random.default_rng(0), factor=2**29)
    with pytest.raises(InputError, match=r"MUL.*not sure to fit in int32"):
        convert(model)


@pytest.mark.parametrize(
    "name", ["concat11", "fc_w4_perchannel", "argmax64", "composite", "greater16", "pose_ends"]
)
def test_a_model_from_a_real_converter_is_mended(name):
    needs.converter()
    path = needs.shared(f"faults/0.2.0/{name}.tflite")
    assert convert(path).verified == "exact"
    result = read_model("out.tflite").graph
    inputs = [spread(np.random.default_rng(1), source) for source in result.inputs]
    for found, expected in zip(
        in_tflm("out.tflite", *inputs), in_litert(path, *inputs), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-5)
    rig.check([rig.Case(result, [inputs])])
