"""The exported self-test notices a wrong layer, and never passes without having compared."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tmbench as api
from tests.export.networks import hidden_errors
from tests.export.project import Project, call, shipped, statuses
from tests.export.test_folder import self_tests
from tests.support import needs
from tests.support.graphs import constant, graph, op, subgraph, tensor
from tests.support.models import dense, save
from tmbench.compiler.code import steps
from tmbench.hardware.target import load_target
from tmbench.model.reader import read_model
from tmbench.options.job import Job
from tmbench.runtimes.builtin import generate

PASSED, WRONG, UNCHECKED = 0, 2, 4
KWS = "models/mlperf_tiny/kws_ref_model.tflite"
MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "model.h"
int broken;
alignas(16) unsigned char scratch[MODEL_SCRATCH_SIZE];
int main(int, char** arguments) {
  broken = atoi(arguments[1]);
  START;
  return model_self_test();
}
"""


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("x86")


def break_each_layer(model, **options):
    """Exports the model so that any one step can be made to write one value slightly wrong.

    Returns the operators that can be broken, and the self-test's answer with none and with each.
    """
    api.export(model, "out", **options)
    job = Job(model=str(model), **options)
    program, code, _ = generate(read_model(model), load_target("x86"), job, "model", exported=True)
    source, names = Path("out/model.cc").read_text(), []
    for step in steps(program.statements):
        if code.steps[step] and step.traces:
            function, pointer = code.steps[step][-1], step.traces[-1].pointer
            names.append(function.title.rpartition(" ")[2])
            address = code.writer.address(pointer)
            error = f"*({address}) ^= 1"
            if pointer.type == "float32":
                error = f"*at<float>({address}) += 0.05f"
            last = re.escape(function.lines[-1])
            source, count = re.subn(
                rf"(?s){function.name}\([^)]*\) \{{.*?{last}",
                rf"\g<0> if (broken == {len(names)}) {error};",
                source,
                count=1,
            )
            assert count
    Path("out/model.cc").write_text(f"extern int broken;\n{source}")
    external = options.get("arena") == "external"
    start = "model_init(scratch, sizeof scratch)" if external else ""
    Path("main.cc").write_text(MAIN.replace("START", start))
    call("g++ -std=c++17 -Iout main.cc out/*.cc")
    answers = [subprocess.run(["./a.out", str(n)]).returncode for n in range(len(names) + 1)]
    return names, answers, source


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("int8", {}),
        ("int8", {"optimize": "ram", "arena": "external"}),
        ("float", {"optimize": "ram"}),
    ],
)
def test_one_wrong_value_from_any_kind_of_kernel_is_noticed(kind, options):
    model = hidden_errors(kind)
    names, answers, source = break_each_layer(save(model), **options)
    assert set(names) == {operator.name for operator in model.main.operators}
    assert answers == [PASSED] + [WRONG] * len(names), names
    assert "optimize" not in options or "kTurns" in source  # some layers work row by row


@pytest.mark.parametrize(
    ("core", "rounding", "truncating"),
    [
        ("m4", r"\badc\b", "add"),
        pytest.param("m0plus", r"\badcs\b", "adds", marks=pytest.mark.full),
        pytest.param("m55", r"\bvrshl\b", "vshl", marks=pytest.mark.full),
    ],
)
def test_a_rescaling_that_truncates_is_noticed_behind_a_saturated_output(
    core, rounding, truncating
):
    project = Project(core, "gcc", shipped(needs.shared(KWS), core), flags="-O1 -DSELF_TEST")
    changes = 0
    for path in (Path("net/net.cc"), *Path("net/net_kernels").rglob("*.h")):
        source, count = re.subn(rounding, truncating, path.read_text())
        path.write_text(source)
        changes += count
    assert changes
    project.build_as_an_ide()
    assert statuses(project.run()["self-test"]) == [WRONG]


def two_branches():
    """Gives only the place of the largest result, of an ADD or of a MUL."""

    def branch(name):
        x, y = tensor([8], "float32"), tensor([8], "float32")
        return subgraph(op(name, [x, constant(np.arange(8), "float32")], [y]))

    x, largest, chosen = tensor([8], "float32"), tensor([1], "float32"), tensor([8], "float32")
    loud, axis = tensor([1], "bool"), constant([0], "int32")
    return graph(
        op("REDUCE_MAX", [x, axis], [largest], keep_dims=True),
        op("GREATER", [largest, constant([5], "float32")], [loud]),
        op("IF", [loud, x], [chosen], then_subgraph_index=1, else_subgraph_index=2),
        op("ARG_MAX", [chosen, axis], [tensor([], "int32")], output_type="INT32"),
        subgraphs=[branch("ADD"), branch("MUL")],
    )


def test_it_takes_the_samples_that_reach_each_branch():
    quiet = np.linspace(0, 1, 8, dtype="float32")
    np.save("samples.npy", [quiet, quiet, quiet + 9])
    names, answers, _ = break_each_layer(save(two_branches()), input=("samples.npy",))
    by_name = dict(zip(names, answers[1:], strict=True))
    assert (answers[0], by_name["ADD"], by_name["MUL"]) == (PASSED, WRONG, WRONG)
    assert "fill_inputs(2)" not in Path("out/model_self_test.cc").read_text()


@pytest.mark.parametrize("with_tools", [True, False])
def test_a_branch_that_no_input_takes_has_not_passed(with_tools, monkeypatch):
    with monkeypatch.context() as patch:
        if not with_tools:
            patch.setenv("PATH", "")
        exported = api.export(save(two_branches()), "out")
    assert self_tests(("out", "model")) == [UNCHECKED]
    if with_tools:
        reason = exported.result.check.reason
        assert "never ran" in reason
        assert any(reason in note for note in exported.notes)
        header = " ".join(Path("out/model.h").read_text().replace("\n *", " ").split())
        assert f"Checked: No: {reason}" in header


def test_outputs_that_are_all_nan_have_not_passed():
    x, y = tensor([4], "float32"), tensor([4], "float32")
    np.save("negative.npy", np.float32([-1, -2, -3, -4]))
    exported = api.export(save(graph(op("LOG", [x], [y]))), "out", input="negative.npy")
    assert any("cannot pass" in note and "NaN" in note for note in exported.notes)
    assert self_tests(("out", "model")) == [UNCHECKED]


def test_without_tflms_wheel_it_tests_only_the_weights(monkeypatch):
    monkeypatch.setattr("tmbench.check.interpreters.importlib.util.find_spec", lambda name: None)
    api.export(save(dense()), "out")
    assert "could not be checked" in Path("out/model.h").read_text()
    assert self_tests(("out", "model")) == [UNCHECKED]


@pytest.mark.full
@pytest.mark.parametrize("file", needs.manifest())
def test_a_public_model_passes(file):
    try:
        exported = api.export(needs.shared("models") / file, "out", optimize="ram")
    except api.InputError as refusal:
        assert "output_crc32" not in needs.manifest()[file], f"TFLM runs it: {refusal}"
        pytest.skip(str(refusal))
    checked = not any("cannot pass" in note for note in exported.notes)
    assert checked or exported.result.verified == "unchecked"
    assert self_tests(("out", "model")) == [PASSED if checked else UNCHECKED]
