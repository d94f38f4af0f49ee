"""The IR, its first passes, and the rules that every pass must keep."""

from dataclasses import replace

import numpy as np
import pytest

from tests.compiler import test_control
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import parsed
from tests.support.rig import Case, check
from tmbench.compiler.ir import printer
from tmbench.compiler.ir.validate import BrokenIr, validate
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.program import compile_graph, rewritten
from tmbench.compiler.settings import Settings
from tmbench.runtimes.builtin.layers import layers_of, promise_of


def small_model():
    """It adds a dequantised constant to its reshaped input."""
    source, flat, offset, total = (tensor(shape, "float32") for shape in ([2, 3], [6], [6], [6]))
    model = graph(
        op("RESHAPE", [source, constant([6], "int32")], [flat]),
        op("DEQUANTIZE", [constant(np.arange(6), "int8", 0.5)], [offset]),
        op("ADD", [flat, offset], [total]),
    )
    return parsed(model).graph


def stages():
    return dict(rewritten(small_model(), Cpu(), Settings()))


def test_the_ir_is_printed_after_each_pass():
    texts = {name: printer.text(ir) for name, ir in stages().items()}
    assert "%2: float32[6] = DEQUANTIZE([0, 1, 2, 3, 4, 5])  # 1" in texts["import"]
    assert "DEQUANTIZE" not in texts["fold"]
    assert "ADD(%1, const float32[6]," in texts["fold"]
    assert "RESHAPE(%0" in texts["fold"]
    assert "%1: float32[6] = view(%0)  # 0" in texts["alias"]


@pytest.mark.parametrize(
    ("no_pass", "kernels", "shown"),
    [
        ((), ["alias", "folded", "portable"], 2),
        (("alias",), ["copy", "folded", "portable"], 2),
        (("fold",), ["alias", "copy", "portable"], 3),
        (("all",), ["copy", "copy", "portable"], 3),
    ],
)
def test_every_operator_keeps_its_row_and_folded_tensors_are_not_promised(no_pass, kernels, shown):
    program = compile_graph(small_model(), settings=Settings(no_pass))
    assert [layer.kernel for layer in layers_of(program)] == kernels
    assert len(promise_of(program)) == shown


def test_models_compute_the_same_without_passes():
    rng = np.random.default_rng(2)
    cases = [
        Case(small_model()),
        test_control.if_case(rng),
        test_control.fibonacci_case(rng),
        Case(test_control.accumulator("int8", [1] * 6)),
    ]
    check([replace(case, settings=Settings(["all"])) for case in cases])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda a, b: (b, a), "before it exists"),
        (lambda a, b: (a, a, b), "a second time"),
        (lambda a, b: (a,), "the caller uses"),
        (lambda a, b: (a, replace(b, origins=())), "stands for no operator"),
        (lambda a, b: (a, replace(b, inputs=a.inputs * 3)), "cannot be lowered"),
    ],
)
def test_the_validator_finds_what_a_pass_has_broken(damage, words):
    ir = stages()["alias"]
    validate(ir)
    with pytest.raises(BrokenIr, match=words):
        validate(replace(ir, main=replace(ir.main, nodes=damage(*ir.main.nodes))))
