"""What cannot run is named, with its node and its remedy, before anything is built."""

import gzip
import json
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.graphs import constant, graph, op, tensor, with_custom
from tests.support.models import dense, parsed, save
from tests.support.rig import Case, check
from tmbench import bench
from tmbench.base.errors import InputError
from tmbench.compiler.program import obstacles_of
from tmbench.compiler.refusal import describe
from tmbench.model import limits
from tmbench.model.compression import encode, expand
from tmbench.model.graph import LookupTable
from tmbench.model.reader import parse_model, read_model
from tmbench.model.writer import write_model
from tmbench.options.job import Job

COMPUTED_SHAPE = "arm_ml_examples/basic_lstm_quantized_small"
CAUSES = {
    "tflm/person_detect_vela": "Ethos-U",
    "mlperf_tiny/kws_ref_model_float32": "hybrid",
    "arm_ml_zoo/ad_small_int8_lfs_pointer": "Git LFS pointer",
    "mlonmcu/model_with_detection_postprocess": "uint8 inputs",
    "mlonmcu/text_class": "out of range",
    "ai_edge_quantizer/toy_model_with_kv_cache_multi_signature": "SELECT is not a TFLM operator",
    "gtcrn_micro/gtcrn_micro_float16": "float16 weights",
    "gtcrn_micro/gtcrn_micro_full_integer_quant_with_int16_act": "no int16 GATHER",
    "gtcrn_micro/gtcrn_gru_while_float32": "run time",
    "tflite_support/mobilenet_v1_0.25_224_quant": "uint8 network",
    "coralmicro/testconv1-edgetpu": "Edge TPU",
    "pinto/multi_add_flex": "Flex",
}


@pytest.mark.parametrize("name", CAUSES)
def test_a_public_file_that_cannot_run_gets_the_manifests_cause(name):
    needs.target("x86")
    error = bench.run(Job(model=str(needs.shared(f"models/{name}.tflite")))).error
    assert error.exit_code == 2
    assert CAUSES[name] in error.message


def test_every_file_that_tflm_refuses_is_covered():
    needs.shared()
    refused = {f for f, row in needs.manifest().items() if "tflm_refuses" in row}
    covered = {f"{name}.tflite" for name in (*CAUSES, COMPUTED_SHAPE)}
    assert {file for file in refused if "compressed/" not in file} == covered


def test_a_shape_that_tflm_needs_as_a_constant_is_worked_out():
    """TFLM runs the same model once FILL is given its shape."""
    original = read_model(needs.shared(f"models/{COMPUTED_SHAPE}.tflite")).graph
    main = original.main
    nodes, tensors = list(main.operators), list(main.tensors)
    for index, node in enumerate(nodes):
        if node.name == "FILL":
            nodes[index] = replace(node, inputs=(len(tensors), node.inputs[1]))
            tensors.append(constant(tensors[node.outputs[0]].shape, "int32"))
    twin = replace(main, operators=tuple(nodes), tensors=tuple(tensors))
    check([Case(original, twin=replace(original, subgraphs=(twin,)))])


def test_a_model_of_indices_runs_on_indices_that_are_in_range():
    needs.wheel()
    model = needs.shared("models/mlonmcu/text_class.tflite")
    (source,) = read_model(model).graph.inputs
    np.save("ones.npy", np.ones(source.shape, source.dtype))
    result = bench.run(Job(model=str(model), input=("ones.npy",), iterations=1))
    assert result.verified in ("exact", "close"), result.error


def test_every_obstacle_is_listed_at_once_and_analyze_still_exits_0():
    x, a, b, c, d = (tensor([1, 4], "float32") for _ in range(5))
    model = graph(
        op("FULLY_CONNECTED", [x, constant(np.ones((4, 4)), "int8", 0.1), None], [a]),
        op("MyLayer", [a], [b]),
        op("FlexErf", [b], [c]),
        op("OtherLayer", [c], [d]),
        op("RESHAPE", [d], [tensor([5], "float32")]),
    )
    save(with_custom(model))
    refusal = tmbench("build", "model.tflite", expect=2).stderr
    shown = " ".join(tmbench("analyze", "model.tflite").stdout.split())
    for index, node in enumerate(model.main.operators):
        assert f"{node.name}, node {index}" in refusal
        assert f"{node.name}, node {index}" in shown
    assert "representative_dataset" in refusal
    assert not list(Path().rglob("Makefile"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (write_model(dense())[:3000], "cut off"),
        (gzip.compress(b"model"), "gzip"),
        (b"\x89HDF\r\n\x1a\n" + bytes(50), "Keras"),
        (b"PK\x03\x04" + bytes(26) + b"metadata.json", "Keras"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"\xef\xbb\xbfversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS"),
        (None, "is a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(content, words):
    path = Path("model.tflite")
    path.mkdir() if content is None else path.write_bytes(content)
    (result,) = results("run", path, expect=2)
    assert words in result["error"]["message"]


def test_limits(monkeypatch):
    huge = graph(op("ABS", [tensor([2**15, 2**15])], [tensor([2**15, 2**15])]))
    with pytest.raises(InputError, match="bytes in tensor 0; the limit is"):
        parsed(huge)
    with Path("sparse.tflite").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match="bytes; the limit is"):
        read_model("sparse.tflite")
    monkeypatch.setattr(limits, "OPERATORS", 2)
    with pytest.raises(InputError, match="3 operators; the limit is 2"):
        parsed(dense())


@pytest.mark.parametrize("cleared", [0, 3], ids=["deprecated", "new"])
def test_either_opcode_field_may_be_left_at_zero(cleared):
    import tflite

    content = bytearray(write_model(dense()))
    table = tflite.Model.GetRootAs(content).OperatorCodes(0)._tab
    offset = table.Offset(4 + 2 * cleared)
    assert offset
    struct.pack_into("b", content, table.Pos + offset, 0)
    assert parse_model(bytes(content)).graph.main.operators[0].name == "FULLY_CONNECTED"


@pytest.mark.parametrize("fault", ["index", "table", "indices"])
def test_compressed_data_that_reaches_out_of_bounds_is_refused(fault):
    indices = np.full((4, 8), 3 if fault == "index" else 2, np.uint8)
    data, ancillary = encode(LookupTable(2, indices, np.ones((1, 3), np.int8), None))
    parts = (
        data[: -1 if fault == "indices" else None],
        ancillary[: -1 if fault == "table" else None],
    )
    sources = [constant(np.frombuffer(part, np.uint8)) for part in parts]
    model = graph(op("TFLM_DECODE", sources, [tensor([4, 8], "int8", 0.1)]))
    content = write_model(with_custom(model))
    with pytest.raises(InputError, match="compression data is damaged"):
        expand(parse_model(content))


def test_a_division_that_tflm_gets_wrong_is_unchecked():
    needs.wheel()
    a, b, output = (tensor([256], "int8", *steps) for steps in [(0.03, 0), (0.03, -128), (0.1, 0)])
    np.savez("input.npz", np.ones(256, np.int8), np.full(256, 127, np.int8))
    model = save(graph(op("DIV", [a, b], [output])))
    done = tmbench("run", model, "--input", "input.npz", "--save-outputs", "out", "--json", "-")
    assert "int8 DIV" in json.loads(done.stdout)["results"][0]["check"]["reason"]
    assert not np.load("out/input_output0.npy").any()  # 1/255 is under half a step


@pytest.mark.parametrize(
    ("name", "cause", "remedy"),
    [
        ("more_models/keras/dense3d_int8", "dynamic shape [-1, 20, 4]", "batch_size=1"),
        ("more_models/keras/tcn_int8", "dynamic shape [-1, 63, 4]", "batch_size=1"),
        ("more_models/keras/gru_seq_b1_float", "shape is dynamic", "unroll=True"),
        ("more_models/keras/emb_int8", "no int32 SELECT_V2", "other operators"),
        ("models/tflite_support/mobilenet_v1_0.25_224_quant", "uint8 network", "float model"),
        ("more_models/litert/w8a16_attn_vec_einsum", "int16", "Convert"),
        ("faults/transpose_conv_16x8_int32_bias", "int32 bias", "int64"),
    ],
)
def test_a_sound_file_gets_one_cause_and_one_remedy_and_is_not_called_damaged(name, cause, remedy):
    obstacles = obstacles_of(expand(read_model(needs.shared(f"{name}.tflite"))))
    first, second = describe(obstacles).splitlines()
    assert cause in first
    assert remedy in second
    assert "damaged" not in first + second


def test_a_contradiction_is_not_blamed_on_an_open_batch():
    source, output = (tensor([1, 4], "float32", shape_signature=(-1, 4)) for _ in range(2))
    weights = constant(np.ones((4, 3)), "float32")
    (obstacle,) = obstacles_of(graph(op("FULLY_CONNECTED", [source, weights, None], [output])))
    assert "damaged" in obstacle.remedy
