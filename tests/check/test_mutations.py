"""An ordinary run finds a broken layer and names it.

A kernel is broken by compiling a slightly different model from the one that TFLM is given, so these
tests do not depend on how any kernel is written.
"""

import numpy as np
import pytest

import tmbench
from tests.support import needs
from tests.support.graphs import constant, graph, op, subgraph, tensor, with_custom
from tests.support.models import parsed, save
from tmbench.bench import plan
from tmbench.check.interpreters import INTERPRETERS
from tmbench.runtimes import builtin

WIDTH, STEP = 48, 1 / 512


@pytest.fixture(autouse=True, params=["tflm", "litert"])
def reference(request, monkeypatch):
    """Runs every test once with TFLM as the reference, and once with LiteRT."""
    monkeypatch.setattr(plan, "interpreter_named", lambda _: INTERPRETERS[request.param])
    needs.wheel()
    needs.target("x86")
    return request.param


def int8(shape=(1, WIDTH), scale=0.05):
    return tensor(shape, "int8", scale)


def real(shape=(1, WIDTH)):
    return tensor(shape, "float32")


def dense(source, broken=False, seed=0):
    """If `broken`, the bias is half a step lower, so the layer rounds down and not to nearest."""
    values = np.random.default_rng(seed).integers(-127, 128, (WIDTH, WIDTH))
    bias = constant(np.full(WIDTH, 7 - broken * 0.5 / STEP), "int32", 0.05 * STEP)
    return op("FULLY_CONNECTED", [source, constant(values, "int8", STEP), bias], [int8()])


def float_dense(source, bias=1.0, seed=0):
    rng = np.random.default_rng(seed)
    weights = constant(rng.normal(0, WIDTH**-0.5, (WIDTH, WIDTH)), "float32")
    biases = constant(rng.normal(0, 0.1, WIDTH) * bias, "float32")
    return op("FULLY_CONNECTED", [source, weights, biases], [real(source.shape)])


def chain(source, *makers):
    operators = []
    for make in makers:
        operators.append(make(source))
        source = operators[-1][2][0]
    return graph(*operators)


def flatten(source):
    """Gives the same output for any input, which hides the errors of the layers before it."""
    values = np.full(source.shape, 127 if source.type == "int8" else 1e6)
    scale = 0.05 if source.type == "int8" else None
    like = tensor(source.shape, source.type, scale)
    return op("MAXIMUM", [source, constant(values, source.type, scale)], [like])


def island(*inside):
    return (
        lambda x: op("DEQUANTIZE", [x], [real()]),
        *inside,
        lambda x: op("QUANTIZE", [x], [int8()]),
    )


def run(monkeypatch, right, compiled, **options):
    prepare, other = builtin.prepare, parsed(compiled)
    monkeypatch.setattr(builtin, "prepare", lambda _, *rest: prepare(other, *rest))
    return tmbench.run(save(right), **options)


def assert_found(monkeypatch, make, layer, **options):
    result = run(monkeypatch, make(False), make(True), **options)
    assert (result.verified, result.status) == ("differs", "failed")
    assert result.check.first_differing_layer == layer
    assert f"is {layer} ({make(False).main.operators[layer].name}), by up to" in result.check.reason
    return result.check


def test_integer_rounding_behind_an_output_that_hides_it(monkeypatch):
    check = assert_found(
        monkeypatch, lambda b: chain(int8(), dense, lambda x: dense(x, b), flatten), 1
    )
    assert (check.first_error, check.could_be_rounding, check.max_error) == (1, True, 0)


def test_integer_rounding_after_a_float_island(monkeypatch):
    negate = island(lambda x: op("NEG", [x], [real()]))
    assert_found(monkeypatch, lambda b: chain(int8(), *negate, lambda x: dense(x, b)), 3)


@pytest.mark.parametrize("rows", [1, 400], ids=["values logged", "sums logged"])
def test_a_float_bias(monkeypatch, rows):
    def make(broken):
        second = lambda x: float_dense(x, 1.1 if broken else 1, seed=1)  # noqa: E731
        return chain(real((rows, WIDTH)), float_dense, second, flatten)

    assert not assert_found(monkeypatch, make, 1).could_be_rounding


@pytest.mark.parametrize("masked", [False, True])
def test_float_rounding_passes_without_a_second_run(monkeypatch, tmp_path, masked):
    def mask(source):
        lowest = constant([[np.finfo(np.float32).min] * 8 + [0.0] * (WIDTH - 8)], "float32")
        return op("ADD", [source, lowest], [real(source.shape)])

    def make(bias):
        last = mask if masked else float_dense
        return chain(real((400, WIDTH)), lambda x: float_dense(x, bias), last)

    result = run(monkeypatch, make(1), make(1 + 1e-6))
    assert (result.verified, result.check.layers) == ("close", 2)
    assert len(list(tmp_path.rglob("run.log"))) == 1


@pytest.mark.parametrize("broken", [False, True])
def test_a_step_that_float_rounding_moves_excuses_no_later_layer(monkeypatch, broken):
    """Every value lies on a tie, so the least float error moves the quantised ones."""

    def make(tie, broken):
        nudge = constant(np.full((1, WIDTH), tie), "float32")
        add = island(
            lambda x: op("MUL", [x, constant([0.0], "float32")], [real()]),
            lambda x: op("ADD", [x, nudge], [real()]),
        )
        return chain(int8(), *add, lambda x: dense(x, broken))

    result = run(monkeypatch, make(0.1250005, False), make(0.1249995, broken))
    assert result.verified == ("differs" if broken else "close")
    assert result.check.first_differing_layer == (4 if broken else None)


def test_a_small_value_beside_a_huge_one(monkeypatch):
    def make(broken):
        mask = constant([[-1e9, *[2.0 if broken else 1.0] * (WIDTH - 1)]], "float32")
        return graph(op("ADD", [real(), mask], [real()]))

    assert_found(monkeypatch, make, 0)


def small_quotients(source, name="DIV"):
    """Divides by values so large that TFLM gets some of the quotients wrong."""
    divisors = constant(np.resize([1, 2, 3, 100, -120], (1, WIDTH)), "int8", 20.0)
    return op(name, [source, divisors], [int8()])


def test_the_wrong_operator_in_place_of_div(monkeypatch):
    def make(broken):
        return chain(int8(), lambda x: small_quotients(x, "MUL" if broken else "DIV"))

    assert not assert_found(monkeypatch, make, 0).could_be_rounding


def test_integer_rounding_after_a_div_that_tflm_gets_wrong(monkeypatch, reference):
    def make(broken):
        return chain(int8(), small_quotients, lambda x: dense(x, broken))

    sound = tmbench.run(save(make(False)))
    assert (sound.verified, sound.status) == ("unchecked", "passed")
    assert tmbench.run(save(make(False)), target="x86", max_ram="1M").status == "failed"
    if reference == "litert":
        assert "cannot stand in for TFLM's DIV" in sound.check.reason
        return
    assert "of layer 0 (DIV), because TFLM's int8 DIV" in sound.check.reason
    assert_found(monkeypatch, make, 1)


@pytest.mark.parametrize("length", [1100, pytest.param(3000, marks=pytest.mark.full)])
def test_late_in_a_long_model(monkeypatch, length):
    def make(broken):
        same = [lambda x: op("RESHAPE", [x], [int8()])] * length
        return chain(int8(), *same, lambda x: dense(x, broken), flatten)

    check = assert_found(monkeypatch, make, length, cflags="-O0")
    assert check.tensors_whole + check.tensors_viewed + check.tensors_unstored == length + 2
    assert not check.not_compared


def test_in_the_last_of_several_samples(monkeypatch):
    def make(broken):
        limit = constant(np.full((1, WIDTH), 100 if broken else 127), "int8", 0.05)
        return graph(op("MINIMUM", [int8(), limit], [int8()]))

    np.save("inputs.npy", np.stack([np.full((1, WIDTH), n, np.int8) for n in (1, 2, 110)]))
    check = assert_found(monkeypatch, make, 0, input="inputs.npy")
    assert "of inference 3" in check.reason
    assert check.first_error == 10


def test_inside_a_called_subgraph(monkeypatch):
    def make(broken):
        def branch():
            first = dense(int8(), broken)
            return subgraph(first, flatten(first[2][0]))

        operands = [tensor([1], "bool"), int8()]
        call = op("IF", operands, [int8()], then_subgraph_index=1, else_subgraph_index=2)
        return graph(call, subgraphs=[branch(), branch()])

    check = run(monkeypatch, make(False), make(True)).check
    assert (check.first_differing_layer, check.first_error) == (0, 1)
    assert "is 0 (FULLY_CONNECTED) of subgraph" in check.reason


def test_after_a_circular_buffer_that_gives_every_other_output(monkeypatch, reference):
    def make(broken):
        history = tensor([1, 2, 1, WIDTH // 2], "int8", 0.05, is_variable=True)
        model = chain(
            int8((1, 1, 1, WIDTH // 2)),
            lambda x: op("CIRCULAR_BUFFER", [x], [history], cycles_max=2),
            lambda x: op("RESHAPE", [x], [int8()]),
            lambda x: dense(x, broken),
        )
        return with_custom(model)

    if reference == "litert":  # which lacks this operator
        result = run(monkeypatch, make(False), make(True))
        assert result.verified == "unchecked" and "CIRCULAR_BUFFER" in result.check.reason
    else:
        assert "of inference 2" in assert_found(monkeypatch, make, 2).reason


def test_in_a_chain_that_runs_a_row_at_a_time(monkeypatch):
    def conv(source, depth, broken=False):
        values = np.random.default_rng(depth).integers(-127, 128, (depth, 3, 3, source.shape[3]))
        bias = constant(np.full(depth, 7 - broken * 0.5 / STEP), "int32", 0.05 * STEP)
        inputs = [source, constant(values, "int8", STEP), bias]
        output = int8((*source.shape[:3], depth))
        return op("CONV_2D", inputs, [output], padding="SAME", stride_w=1, stride_h=1)

    def make(broken):
        layers = lambda x: conv(x, 16), lambda x: conv(x, 12, broken), lambda x: conv(x, 1)
        return chain(int8((1, 32, 16, 1)), *layers)

    assert assert_found(monkeypatch, make, 1, optimize="ram").tensors_viewed
