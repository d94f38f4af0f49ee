"""Public models that TFLM refuses or gets wrong, through `convert`."""

from pathlib import Path

import numpy as np
import pytest

import tmbench
from tests.converter.running import convert, in_litert, in_tflm
from tests.support import needs
from tmbench.base.errors import InputError
from tmbench.check.reference import run_reference
from tmbench.converter.advice import remedy_for
from tmbench.converter.mending import mend, written
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample

M4 = "cortex_m_qemu:cortex-m4"


def public(name):
    (path,) = needs.shared().rglob(f"{name}.tflite")
    return path


# How far TFLM's outputs for the result may be from LiteRT's for the original: in steps where they
# are integers. The two round FULLY_CONNECTED differently, by one step.
BOUNDS = {
    "dense3d_int8": 1,
    "dilated2d_int8": 0,
    "tcn_int8": 1,
    "emb_int8": 1,
    "gru_unrolled_int8": 4,
    "upsample2d_int8": 0,
    "transformer_gelu_b1_int8": 3,
    "lstm_seq_b1_float": 1e-5,
}
LARGE = {
    "kwt1_float": 1e-4,
    "mnist_pruned": 0.05,
    "gtcrn_micro_float16": 1e-4,
    "mobilenet_v1_0.25_224_quant": 12,
}


def converted(name):
    """Converts a public model, compares the two on a new sample, and returns that sample."""
    needs.converter()
    path = public(name)
    remedy = remedy_for(read_model(path), tflm_refuses=name == "gru_unrolled_int8")
    assert remedy.command.endswith(f"-o {name}_tflm.tflite")
    assert convert(path).verified in ("exact", "close")
    (tensor,) = read_model("out.tflite").graph.inputs
    ranges = {"int8": (-128, 128), "uint8": (0, 256), "int32": (-50, 50), "float32": (-1, 1)}
    sample = (
        np.random.default_rng(1).uniform(*ranges[tensor.type], tensor.shape).astype(tensor.dtype)
    )
    (expected,), (found,) = in_litert(path, sample), in_tflm("out.tflite", sample)
    assert expected.shape == found.shape
    assert np.abs(expected.astype(float) - found).max() <= (BOUNDS | LARGE)[name]
    return sample


@pytest.mark.parametrize("name", LARGE)
def test_it_runs_in_tflm_as_the_original_does_in_litert(name):
    converted(name)


@pytest.mark.parametrize(
    "name", [*BOUNDS, *(pytest.param(name, marks=pytest.mark.full) for name in LARGE)]
)
def test_it_runs_in_tmbench_too(name):
    needs.target("x86")
    sample = converted(name)
    result = tmbench.run("out.tflite", input=sample, iterations=1, cflags="-O0")
    assert result.verified in ("exact", "close")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("multi_add_flex", "Flex"),
        ("person_detect_vela", "Vela"),
        ("w8a16_attn_vec_einsum", "BATCH_MATMUL"),
    ],
)
def test_what_cannot_be_mended_gets_the_reason_and_no_file(name, words):
    assert remedy_for(read_model(public(name))) is None
    with pytest.raises(InputError, match=words):
        convert(public(name))
    assert not Path("out.tflite").exists()


def test_a_model_that_runs_gets_no_advice():
    assert remedy_for(read_model(public("conv1d_transpose_int8"))) is None


def test_compressed_weights_are_not_taken_for_a_uint8_network():
    needs.converter()
    path, sample = public("hello_world_pt4_decode"), np.array([[40]], np.int8)
    assert convert(path).changes == ()
    assert in_tflm("out.tflite", sample) == in_tflm(path, sample)


def test_one_signature_of_several():
    needs.converter()
    path = public("toy_model_with_kv_cache_multi_signature")
    assert remedy_for(read_model(path)).command.endswith("--signature=signature_1")
    with pytest.raises(InputError, match="signatures 'signature_1', 'signature_2'"):
        convert(path)
    assert convert(path, signature="signature_2").verified == "exact"
    graph = read_model("out.tflite").graph
    assert len(graph.subgraphs) == 1
    (signature,) = graph.signatures
    assert graph.main.tensors[signature.inputs["tokens"]].name == "signature_2_tokens:0"


def test_int8_edges_save_the_float_copy_of_the_input():
    needs.converter()
    conversion = convert(public("detection"), io="int8")
    assert conversion.verified == "exact"
    assert {edge.type for edge in conversion.inputs + conversion.outputs} == {"int8"}
    assert tmbench.analyze("out.tflite").builtin.arena.total <= 173_248


def test_another_resolution_adjusts_a_global_pool():
    needs.converter()
    conversion = convert(public("person_detect"), shape="1x64x48x1")
    assert conversion.verified == "exact"
    assert (conversion.inputs[0].shape, conversion.outputs[0].shape) == ((1, 64, 48, 1), (1, 2))


def test_a_quantised_resnet_is_exact_and_costs_what_mlperfs_own_does():
    needs.converter()
    needs.target(M4)
    np.save("images.npy", np.random.default_rng(0).uniform(0, 255, (4, 32, 32, 3)))
    assert convert(public("pretrainedResnet"), quantize=True, input="images.npy").output
    biases = {t.type for t in read_model("out.tflite").graph.main.tensors if len(t.shape) == 1}
    assert biases == {"int32"}
    ours, theirs = (
        tmbench.run(m, target=M4) for m in ("out.tflite", public("pretrainedResnet_quant"))
    )
    assert ours.verified == "exact"
    assert ours.ticks.median == pytest.approx(theirs.ticks.median, rel=0.1)
    assert ours.ram.total == pytest.approx(theirs.ram.total, rel=0.1)
    assert ours.flash.total == pytest.approx(theirs.flash.total, rel=0.1)


@pytest.mark.full
@pytest.mark.parametrize(
    "file",
    [
        f
        for f, row in needs.manifest().items()
        if "output_crc32" in row
        and "metadata" not in f
        and "legacy" not in f
        and "hand_edited" not in f
    ],
)
def test_a_model_that_tflm_runs_keeps_its_results(file):
    model = read_model(needs.shared("models") / file)
    samples = [random_sample(model.graph)]
    before, after = (run_reference(m, samples) for m in (model, written(mend(model), model)))
    assert before.outputs
    assert after.outputs == before.outputs
