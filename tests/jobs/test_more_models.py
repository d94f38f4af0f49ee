"""Models from beyond TFLM's own examples give the results that real TFLM recorded for them."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

import tmbench
from tests.jobs.test_public_models import CORSTONE, assert_matches, run_three_inferences
from tests.support import needs
from tmbench.model.reader import read_model
from tmbench.model.samples.inputs import random_sample

MANIFEST = needs.manifest("more_models")
RUNNABLE = [file for file, row in MANIFEST.items() if "output_crc32" in row]
CONFORMER = "litert/torchaudio_conformer.tflite"  # too large for Corstone-300
SPREAD = {
    "x86": ("ambiq/nnid.tflite", "keras/gru_b1_float.tflite"),
    CORSTONE: ("keras/transformer_relu_b1_16x8.tflite",),
}


def test_the_manifest_has_the_models_that_this_file_expects():
    needs.shared()
    assert len(RUNNABLE) == 19
    assert {file for files in SPREAD.values() for file in files} <= set(RUNNABLE)


@pytest.mark.parametrize(
    ("file", "target"),
    [
        pytest.param(file, target, marks=[] if file in SPREAD[target] else [pytest.mark.full])
        for target in SPREAD
        for file in RUNNABLE
        if file != CONFORMER
    ],
)
def test_matches_tflm(file, target):
    result = run_three_inferences(file, target, "more_models")
    assert_matches(result, MANIFEST[file])


@pytest.mark.full
def test_the_conformer_matches_tflm_on_the_manifests_input():
    """That input has a whole random byte for each bool of the mask, where ours has its low bit."""
    needs.wheel()
    path = needs.shared("more_models") / CONFORMER
    graph = read_model(str(path)).graph
    as_bytes = (replace(t, type="uint8") if t.type == "bool" else t for t in graph.main.tensors)
    drawn = random_sample(replace(graph, subgraphs=(replace(graph.main, tensors=(*as_bytes,)),)))
    assert [f"0x{zlib.crc32(data):08X}" for data in drawn] == MANIFEST[CONFORMER]["input_crc32"]
    values = np.frombuffer(drawn[0], "f4"), np.frombuffer(drawn[1], "u1") != 0
    np.savez("sample.npz", *(v.reshape(t.shape) for v, t in zip(values, graph.inputs, strict=True)))
    result = tmbench.run(path, target="x86", input="sample.npz", iterations=1)
    assert result.verified in ("exact", "close"), result.check.reason
