"""Whole ONNX models through `convert` and the other commands: layout, options, check and cache."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.converter.running import convert
from tests.onnx_reader.building import (
    in_onnxruntime,
    in_tflm,
    in_this_process,
    maker,
    onnx,
    operators,
    translated,
)
from tests.support import needs
from tests.support.command import tmbench
from tmbench import api, loading
from tmbench.base.errors import InputError, MissingToolError
from tmbench.model.reader import read_model
from tmbench.onnx_reader import conversion, ops
from tmbench.onnx_reader.ops import quantized

F = np.float32


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    needs.wheel()
    in_this_process(monkeypatch)


def classifier(m, shape=(1, 3, 8, 6)):
    x = m.node("Conv", m.input(m.floats(shape)), m.floats([4, 3, 3, 3]), pads=[1] * 4, name="stem")
    x = m.node("BatchNormalization", x, *(m.floats([4], 0.5, 1) for _ in range(4)))
    x = m.node("MaxPool", m.node("Relu", x), kernel_shape=[2, 2], strides=[2, 2], name="pool")
    x = m.node("Gemm", m.node("Flatten", x), m.floats([48, 5], -0.1, 0.1), name="head")
    return m.node("Tanh", x, name="curve")


def quantized_network(m):
    def rounded(x, scale):
        steps = np.array(scale, F), np.array(-3, np.int8)
        return m.node("DequantizeLinear", m.node("QuantizeLinear", x, *steps), *steps)

    x = rounded(m.node("Reshape", m.input(m.floats([1, 48])), [1, 3, 4, 4]), 0.02)
    for name in ("first", "second"):
        levels = m.random.integers(-128, 128, (3, 3, 3, 3)).astype(np.int8)
        weights = m.node("DequantizeLinear", levels, np.array(0.003, F))
        x = rounded(m.node("Conv", x, weights, pads=[1] * 4, name=name), 0.04)
    return x


def test_layers_and_edges_keep_their_names_and_only_the_input_is_transposed():
    m = maker()
    output = classifier(m)
    report = convert(m.save(output))
    graph = (result := read_model("out.tflite")).graph
    assert operators(result) == ["TRANSPOSE", "CONV_2D", "MAX_POOL_2D", "FULLY_CONNECTED", "TANH"]
    names = [graph.main.tensors[op.outputs[0]].name for op in graph.main.operators]
    assert names == ["stem/transpose", "stem", "pool", "head", output]
    assert [(t.name, t.shape) for t in graph.inputs] == [("input0", (1, 3, 8, 6))]
    assert report.verified in ("exact", "close")
    assert "transposes 144 values" in report.notes[0] and "--channels-last" in report.notes[0]


def test_a_picture_is_read_rightly_with_its_channels_first_or_last():
    from PIL import Image

    from tmbench.model.samples.inputs import load_samples
    from tmbench.options.inputs import SampleOptions

    m = maker()
    model = m.model(output := classifier(m))
    pixels = m.random.integers(0, 256, (8, 6, 3)).astype(np.uint8)
    Image.fromarray(pixels).save("picture.png")
    normalized = ((pixels - [100, 120, 140]) / 256).astype(F)
    (expected,) = in_onnxruntime(model, {"input0": normalized.transpose(2, 0, 1)[None]})
    options = SampleOptions(input=("picture.png",), mean=(100, 120, 140), scale=(1 / 256,))
    for channels_last in (False, True):
        convert(m.save(output), channels_last=channels_last)
        result = read_model("out.tflite")
        assert ("TRANSPOSE" in operators(result)) != channels_last
        ((data,),) = load_samples(result.graph, options, 0).data
        ((actual,),) = in_tflm([(result, {"input0": np.frombuffer(data, F)})])
        assert np.allclose(actual, expected, atol=1e-5)


def shuffled_groups(m, x):
    x = m.node("Transpose", m.node("Reshape", x, [1, 2, 4, 6, 6]), perm=[0, 2, 1, 3, 4])
    return m.node("Conv", m.node("Reshape", x, [1, 8, 6, 6]), m.floats([8, 8, 1, 1]))


def group_norm(m, x):
    ones = np.ones(2, F)
    x = m.node("InstanceNormalization", m.node("Reshape", x, [1, 2, -1]), ones, ones)
    return m.node("Mul", m.node("Reshape", x, [1, 8, 6, 6]), m.floats([8, 1, 1]))


def gated(m, x):
    gate = m.node("Softmax", m.node("GlobalAveragePool", x), axis=1)
    return m.node(
        "Concat", *m.node("Split", m.node("Mul", x, gate), axis=1, outputs=2)[::-1], axis=1
    )


@pytest.mark.parametrize("between", [shuffled_groups, group_norm, gated])
def test_nothing_is_transposed_between_two_convolutions(between):
    m = maker()
    x = m.node("Conv", m.input(m.floats([1, 1, 6, 6])), m.floats([8, 1, 1, 1]))
    model = m.model(m.node("Conv", between(m, x), m.floats([1, 8, 3, 3])))
    result = translated(model)
    assert "TRANSPOSE" not in operators(result)
    assert np.allclose(in_tflm([(result, m.feed)])[0], in_onnxruntime(model, m.feed), atol=1e-3)


def test_a_quantised_model_keeps_its_scales_and_can_lose_its_float_edges():
    needs.converter()
    m = maker()
    report = convert(m.save(quantized_network(m)), io="int8")
    assert report.layers_compared >= 3
    edges = [(e.type, round(e.scale, 6), e.zero_point) for e in report.inputs + report.outputs]
    assert edges == [("int8", 0.02, -3), ("int8", 0.04, -3)]
    assert {t.type for t in read_model("out.tflite").graph.main.tensors} == {"int8", "int32"}


def test_a_wrong_float_layer_is_named_and_nothing_is_written(monkeypatch):
    monkeypatch.setitem(ops.table(), "MaxPool", ops.table()["AveragePool"])
    m = maker()
    report = convert(m.save(classifier(m)))
    assert report.verified == "differs" and "MaxPool 'pool'" in report.failures[0]
    assert not Path("out.tflite").exists()
    with pytest.raises(InputError, match="MaxPool 'pool'"):
        loading.open_model("model.onnx")


def test_a_wrong_quantised_layer_is_named(monkeypatch):
    right = ops.table()["Conv"]

    def wrong_the_second_time(b, node):
        return b.add(right(b, node), 0.16 * (node.x.tensor.name.startswith("DequantizeLinear_6")))

    monkeypatch.setitem(ops.table(), "Conv", wrong_the_second_time)
    m = maker()
    report = convert(m.save(quantized_network(m)))
    assert "Conv 'second'" in report.failures[0] and "steps" in report.failures[0]
    assert not Path("out.tflite").exists()


def test_a_wrong_zero_point_is_noticed(monkeypatch):
    right = quantized.steps_of
    monkeypatch.setattr(quantized, "steps_of", lambda type, s, zero: right(type, s, zero + 3))
    m = maker()
    assert convert(m.save(quantized_network(m))).verified == "differs"


def test_outputs_that_are_all_nan_are_unchecked():
    m = maker()
    x = m.node("Sub", m.node("Neg", m.node("Abs", m.input(m.floats([4])))), np.ones(1, F))
    assert convert(m.save(m.node("Sqrt", x))).verified == "unchecked"


def with_open_lengths(*lengths):
    m = maker()
    x = m.node("Conv", m.input(m.floats([1, 2, 9])), m.floats([3, 2, 3]))
    rows = m.node("Concat", m.node("Shape", x, end=1), [-1], axis=0)
    model = m.model(m.node("Reshape", x, rows))
    for dim, length in zip(model.graph.input[0].type.tensor_type.shape.dim, lengths, strict=True):
        if isinstance(length, str):
            dim.dim_param = length
    onnx.save(model, "model.onnx")
    return "model.onnx"


def test_an_open_batch_is_one_and_any_other_open_length_must_be_given():
    assert convert(with_open_lengths("batch", 2, 9)).outputs[0].shape == (1, 21)
    with pytest.raises(InputError, match="--shape 1x2xN"):
        convert(with_open_lengths("batch", 2, "frames"))
    assert convert("model.onnx", shape="4x2x5").outputs[0].shape == (4, 9)
    with pytest.raises(InputError, match="--shape Nx2x9"):
        convert(with_open_lengths("sequence", 2, 9))


def test_a_shape_that_the_models_constants_do_not_fit_is_refused():
    m = maker()
    with pytest.raises(InputError, match="again with the new shape"):
        convert(m.save(classifier(m)), shape="1x3x16x16")
    m = maker()
    with pytest.raises(InputError, match="batch would be mixed"):
        convert(m.save(m.node("Reshape", m.input(m.floats([1, 4])), [1, -1])), shape="3x4")


def test_functions_old_opsets_and_branches_on_shapes_are_written_out():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 15, "mine" : 1]>
        model (float[1, 4] x) => (float[1, 4] y, float[1, 4] x, float[1, 4] again) {
            size = Size(x)
            four = Constant<value_int = 4>()
            fits = Equal(size, four)
            y = If(fits)<
                then_branch = a () => (float[1, 4] t) { t = mine.Twice(x) },
                else_branch = b () => (float[1, 4] t) { t = Atan(x) }>
            again = Identity(y)
        }
        <domain: "mine", opset_import: ["" : 15]>
        Twice (a) => (b) { b = Add(a, a) }
    """)
    onnx.save(model, "model.onnx")
    report = convert("model.onnx")
    assert (report.verified, [edge.name for edge in report.outputs]) == (
        "exact",
        ["y", "x", "again"],
    )
    m = maker(opset=9)
    model = m.model(m.node("Clip", m.input(m.floats([1, 4])), min=0.0, max=0.5))
    del model.opset_import[1]
    onnx.save(model, "model.onnx")
    assert convert("model.onnx").verified == "exact"


def test_the_cache_serves_the_same_file_and_notices_other_weights(monkeypatch):
    def export(seed):
        m = maker(seed)
        Path("weights.bin").unlink(missing_ok=True)
        options = {"location": "weights.bin", "size_threshold": 0, "save_as_external_data": True}
        onnx.save(m.model(classifier(m)), "model.onnx", **options)
        return Path("model.onnx").read_bytes()

    conversions, attempt = [], conversion.attempt
    monkeypatch.setattr(conversion, "attempt", lambda *a: conversions.append(a) or attempt(*a))
    file, first = export(1), loading.open_model("model.onnx")
    assert loading.open_model("model.onnx").content == first.content and len(conversions) == 1
    assert export(2) == file
    assert loading.open_model("model.onnx").content != first.content
    with pytest.raises(InputError, match="is an input"):
        api.convert("model.onnx", "weights.bin")
    Path("weights.bin").unlink()
    with pytest.raises(InputError, match="missing"):
        loading.open_model("model.onnx")


def test_without_the_extra_it_says_how_to_get_it(monkeypatch):
    m = maker(7)
    m.save(classifier(m))
    monkeypatch.setattr(loading.importlib.util, "find_spec", lambda name: None)
    with pytest.raises(MissingToolError, match=r"tmbench\[onnx\]"):
        loading.open_model("model.onnx")


def test_the_other_commands_take_it_and_hostile_names_stay_text():
    needs.target("x86")
    m = maker()
    x = m.node("Relu", m.input(m.floats([1, 40])), name='*/ #error "x"\\\n$(shell false)\x1b[2J\0')
    x = m.node("Gemm", x, m.floats([40, 40]), name="<script>" * 5000)
    m.save(m.node("Tanh", x, name="\u202e../../a"), "odd name.ONNX")
    done = tmbench("run", "odd name.ONNX", "-t", "x86", "--json", "run.json")
    (result,) = json.loads(Path("run.json").read_text())["results"]
    assert result["status"] == "passed" and result["layers"][0]["name"].startswith("*/ #error")
    assert "\x1b" not in done.stdout + tmbench("analyze", "odd name.ONNX").stdout
    tmbench("compress", "odd name.ONNX", "--bits", "6", "-o", "small.tflite")
    tmbench("export", "odd name.ONNX", "-t", "x86", "-o", "library")
    assert api.analyze(Path("odd name.ONNX").read_bytes()).builtin.obstacles == ()


PUBLIC = sorted(path.name for path in (needs.SHARED / "onnx").glob("*.onnx"))
QUICK = ("micro_kws_qop.onnx", "mlperf_kws_q.onnx", "silero_vad_f.onnx", "espdl_tcn_f.onnx")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.full) for n in PUBLIC]
)
def test_public_files_agree_with_onnxruntime(name):
    assert convert(needs.shared("onnx") / name).verified in ("exact", "close")


def test_a_gru_from_pytorch_keeps_its_accuracy_also_in_int8():
    needs.converter()
    folder = needs.shared("onnx")
    samples = {"input": (str(folder / "digits.npy"),), "labels": str(folder / "digits_labels.npy")}
    report = convert(folder / "torch_gru_f.onnx", quantize=True, **samples)
    assert report.original_accuracy == 0.965 and report.accuracy >= 0.945
