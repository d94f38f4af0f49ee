"""The reader, the writer, the random input and the reference, on every public model."""

import zlib
from dataclasses import astuple

import pytest

from tests.support import needs
from tests.support.models import parsed
from tmbench.check.reference import run_reference, run_references
from tmbench.model.compression import compression_format, expand
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample

MANIFEST = needs.manifest()
MODELS = [file for file in MANIFEST if "lfs_pointer" not in file]
ANSWERED = [
    file for file in MODELS if "output_crc32" in MANIFEST[file] and "hand_edited" not in file
]


def public(file):
    return read_model(needs.shared("models") / file)


def crcs(blobs):
    return [f"0x{zlib.crc32(blob):08X}" for blob in blobs]


@pytest.mark.parametrize("file", MODELS)
def test_operators_and_random_input_are_the_manifests(file):
    graph, row = public(file).graph, MANIFEST[file]
    names = {
        f"CUSTOM:{o.name}" if o.custom else o.name for s in graph.subgraphs for o in s.operators
    }
    assert names == {operator.split("/")[0] for operator in row["operators"]}
    if "input_crc32" in row:
        assert crcs(random_sample(graph)) == row["input_crc32"]


@pytest.mark.parametrize("file", [file for file in MODELS if "legacy" not in file])
def test_a_written_model_reads_back_the_same(file):
    graph = public(file).graph
    again = parsed(graph).graph
    assert (again.metadata, again.signatures) == (graph.metadata, graph.signatures)
    for new, old in zip(again.subgraphs, graph.subgraphs, strict=True):
        assert (new.operators, new.inputs, new.outputs) == (old.operators, old.inputs, old.outputs)
        assert list(map(astuple, new.tensors)) == list(map(astuple, old.tensors))


def test_tflm_gives_the_manifests_results_for_the_files_and_for_rewritten_copies():
    needs.wheel()
    needs.shared()
    cases = []
    for file in ANSWERED:
        model = public(file)
        seeds = (0xFB, 0xFC, 0xFD) if len(model.content) < 250_000 else (0xFB,)
        samples = [random_sample(model.graph, seed) for seed in seeds]
        cases.append((file, model, samples))
        if compression_format(model) != "metadata" and len(model.content) < 500_000:
            cases.append((file, parsed(model.graph), samples))
    answers = run_references([case[1:] for case in cases])
    for (file, _, samples), answer in zip(cases, answers, strict=True):
        row = MANIFEST[file]
        assert answer.unavailable is None, file
        expected = [row["output_crc32"], *row.get("next_output_crc32", ())][: len(samples)]
        if row["match"] == "exact":  # float results vary with the host's math library
            assert list(map(crcs, answer.outputs))[: len(expected)] == expected, file
        if "tflm_host_arena" in row:
            assert answer.arena.non_persistent == row["tflm_host_arena"]["non_persistent"], file


def test_layers_are_shown_under_an_offline_memory_plan():
    needs.wheel()
    model = public("cfu_playground/hps_model_2022_01_05_74ops.tflite")
    assert "OfflineMemoryAllocation" in model.graph.metadata
    answer = run_reference(model, [random_sample(model.graph)], layers=True)
    main = model.graph.main
    assert set(answer.tensors[0]) == {(0, index) for o in main.operators for index in o.outputs}
    assert answer.tensors[0][0, main.outputs[0]] == answer.outputs[0][0]


def test_buffers_outside_the_flatbuffer_are_read_and_tflm_is_not_trusted_with_them():
    needs.wheel()
    model = public("hand_edited/hello_world_int8_offset_buffers.tflite")
    plain = public("tflm/hello_world_int8.tflite")
    assert [t.data for t in model.graph.main.tensors] == [t.data for t in plain.graph.main.tensors]
    answer = run_reference(model, [random_sample(model.graph)])
    assert "outside the flatbuffer" in answer.unavailable
    assert not answer.outputs


@pytest.mark.parametrize(
    "file",
    [
        file
        for file, row in MANIFEST.items()
        if row.get("twin", file) != file
        and file.startswith("compressed/")
        and "bad_opcodes" not in file
    ],
)
def test_decoded_weights_are_the_twins(file):
    decoded = [t for t in expand(public(file)).main.tensors if t.lookup]
    twins = {t.data for t in public(MANIFEST[file]["twin"]).graph.main.tensors}
    assert decoded
    assert all(tensor.data in twins for tensor in decoded)
