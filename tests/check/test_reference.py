"""The reference's limits, its cache, and the table of its defects."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tmbench
from tests.support import needs
from tests.support.graphs import constant, graph, op, subgraph, tensor
from tests.support.models import dense, parsed, save
from tmbench.check import reference
from tmbench.check.defects import affected, wrong_answer
from tmbench.check.interpreters import TFLM
from tmbench.check.reference import run_reference
from tmbench.check.step import Checker
from tmbench.model.graph import Tensor
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample
from tmbench.results import Check


@pytest.fixture(autouse=True)
def _wheel():
    needs.wheel()


def test_an_answer_is_reused_only_for_the_same_request_and_only_whole(monkeypatch):
    asked, ask = [], reference._ask_child
    monkeypatch.setattr(reference, "_ask_child", lambda *given: asked.append(1) or ask(*given))

    def answer(weights=0, seed=1):
        model = parsed(dense(seed=weights))
        return run_reference(model, [random_sample(model.graph, seed)], layers=True, cache=Path())

    first = answer()
    assert (answer(), len(asked)) == (first, 1)
    kept = Path("reference.bin")
    kept.write_bytes(kept.read_bytes().replace(first.outputs[0][0], bytes(8)))
    assert (answer(), len(asked)) == (first, 2)
    assert first.outputs != answer(seed=2).outputs
    assert first.outputs != answer(weights=1).outputs


def test_memory_is_capped(monkeypatch):
    monkeypatch.setattr(reference, "_MOST_MEMORY", 1 << 30)
    shape = [16_000, 16_000]
    big = parsed(
        graph(op("FILL", [constant(shape, "int32"), tensor([], "int8")], [tensor(shape, "int8")]))
    )
    assert "more than 1 GiB" in run_reference(big, [[b"1"]] * 4).unavailable


def test_large_tensors_do_not_get_an_arena_that_crashes_tflm():
    """Spare room for these would add up to more than 2 GiB. They are never touched."""
    source = dense()
    unused = Tensor("unused", "int8", (1, 250 << 20))
    main = replace(source.main, tensors=(*source.main.tensors, unused, unused))
    model = parsed(replace(source, subgraphs=(main,)))
    assert run_reference(model, [random_sample(model.graph)]).unavailable is None


def test_a_loop_that_never_ends_is_stopped():
    value, other, go_on = (tensor([1], "bool") for _ in range(3))
    unchanged = subgraph(inputs=[other], outputs=[other])
    always = subgraph(op("LOGICAL_OR", [value, constant([True], "bool")], [go_on]))
    ends = [tensor([1], "bool")], [tensor([1], "bool")]
    loop = op("WHILE", *ends, cond_subgraph_index=1, body_subgraph_index=2)
    model = parsed(graph(loop, subgraphs=[always, unchanged]))
    answer = run_reference(model, [random_sample(model.graph)], seconds=1)
    assert (answer.unavailable, answer.outputs) == ("TFLM gave no result in 1 s", ())


def test_another_wheel_than_the_pinned_one_is_named():

    assert f"tflite-micro=={TFLM.pinned};" in (needs.ROOT / "pyproject.toml").read_text()
    model = parsed(dense())
    checker = Checker(model, [random_sample(model.graph)], {})
    assert not checker.notes(Check(reference=checker.reference().version))
    assert "0.dev1, not" in checker.notes(Check(reference="0.dev1"))[0]


@pytest.mark.parametrize(
    "file, cause",
    [
        ("more_models/keras/dilated2d_int8", "layer 0, the file gives SPACE_TO_BATCH_ND"),
        ("more_models/keras/tcn_int8", "layer 5, the file gives SPACE_TO_BATCH_ND"),
        ("more_models/keras/lstm_seq_b1_float", "an input of CONCATENATION"),
        ("faults/transpose_conv_16x8_int32_bias", "misreads an int32 bias"),
    ],
)
def test_models_that_tflm_runs_and_answers_wrongly(file, cause):
    model = read_model(str(needs.shared(f"{file}.tflite")))
    answer = run_reference(model, [random_sample(model.graph)])
    assert cause in answer.wrong
    assert (answer.unavailable, answer.outputs) == (answer.wrong, ())


@pytest.mark.parametrize("file", ["tcn_b1_int8", "lstm_b1_float", "conv_transpose_int8"])
def test_similar_models_that_tflm_runs_rightly_are_not_excused(file):
    assert wrong_answer(read_model(str(needs.shared(f"more_models/keras/{file}.tflite")))) is None


@pytest.mark.parametrize("divisor_scale", [0.01, 0.3, 20.0])
def test_the_entry_for_div_covers_all_that_tflm_gets_wrong(divisor_scale):
    divisors = np.delete(np.arange(-128, 128), 128)
    a, b = (x.astype(np.int8) for x in np.meshgrid(np.arange(-128, 128), divisors))
    tensors = [tensor(a.shape, "int8", scale) for scale in (0.05, divisor_scale, 0.05)]
    model = parsed(graph(op("DIV", tensors[:2], tensors[2:])))
    main = model.graph.main
    found = np.frombuffer(run_reference(model, [[a.tobytes(), b.tobytes()]]).outputs[0][0], np.int8)
    right = np.clip(a / (b * divisor_scale), -128, 127)
    values = dict(zip(main.tensors, (a, b), strict=False))
    _, entry = affected(main, main.operators[0], main.tensors[2], values.__getitem__)
    assert (np.abs(found.reshape(a.shape) - right)[~entry.mask] < 0.51).all()
    assert (np.abs(right)[entry.mask] <= 0.5).all()


@pytest.mark.parametrize(
    "file, inputs, count", [("quantize", "big_float.npy", "1"), ("logsoftmax5000", None, "")]
)
def test_where_tflm_is_the_one_that_is_wrong(file, inputs, count):
    needs.target("x86")
    given = [str(needs.shared(f"faults/{inputs}"))] if inputs else []
    result = tmbench.run(needs.shared(f"faults/{file}.tflite"), input=given)
    assert (result.verified, len(result.check.excused)) == ("unchecked", 1)
    assert f"{count} of the values of layer 0" in result.check.reason


def test_every_one_of_1030_layers_is_shown():
    model = read_model(str(needs.shared("faults/layers1030.tflite")))
    answer = run_reference(model, [random_sample(model.graph)], layers=True)
    assert len(answer.tensors[0]) == 1030


def test_a_warm_run_does_not_start_the_reference(monkeypatch):
    needs.target("x86")
    assert tmbench.run(save(dense())).verified == "exact"
    monkeypatch.setattr(reference, "_ask_child", None)
    assert tmbench.run(save(dense())).verified == "exact"


def test_values_that_tflm_leaves_unwritten_cost_no_second_run():
    needs.target("x86")
    result = tmbench.run(needs.shared("models/tflm/audio_preprocessor_int8.tflite"))
    assert (result.verified, result.check.excused) == ("exact", ())
    assert len(list(Path().rglob("run.log"))) == 1
