"""`build` and `run` from start to end, with real compilers and QEMU."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.elf import symbol
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import dense, save
from tmbench import bench
from tmbench.options.job import Job

M4 = "cortex_m_qemu:cortex-m4"


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target("x86")
    needs.target(M4)


@pytest.mark.parametrize("target", ["x86", M4, "cortex_m_corstone_300"])
def test_build_then_a_bare_run(target):
    tmbench("build", "--target", target, needs.shared("models/tflm/person_detect.tflite"))
    (result,) = results("run")
    assert result["input_crc32"] == ["0x14F6A510"]
    assert result["output_crc32"] == ["0xA4A6A6BE"]
    assert [layer["index"] for layer in result["layers"]] == list(range(31))
    assert (result["status"], result["verified"]) == ("passed", "exact")
    assert result["unit"] == ("nanoseconds" if target == "x86" else "instructions")


@pytest.mark.parametrize("type", ["int8", "float32"])
def test_a_corrupted_weight_exits_1_and_names_its_layer(type):
    model = dense(type=type)
    options = ["--target", M4, "--kernels", "portable"]
    (built,) = results("run", save(model), *options)
    weights = model.main.tensors[model.main.operators[1].inputs[1]]
    elf = bench.build(Job(model="model.tflite", target=M4, kernels="portable")).elf
    _, size, start = symbol(elf, "model_weights")
    content = bytearray(elf.read_bytes())
    # Whatever the packing, the middle layer's weights cover this place.
    first = model.main.tensors[model.main.operators[0].inputs[1]]
    place = start + (first.nbytes + weights.nbytes * 3 // 4) // 4 * 4 + 3
    assert place < start + size
    content[place] ^= 0x80
    elf.write_bytes(content)
    (result,) = results("run", "model.tflite", *options, expect=1)
    assert (built["verified"], result["verified"]) == ("exact", "differs")
    assert result["check"]["first_differing_layer"] == 1


def test_a_model_edited_after_build_never_gets_the_old_figures():
    tmbench("build", save(dense()), "--target", M4)
    (before,) = results("run")
    save(dense(seed=1))  # the same sizes, so only the weights change
    (after,) = results("run")
    assert after["verified"] == "exact"
    assert after["output_crc32"] != before["output_crc32"]
    assert after["model"]["sha256"] != before["model"]["sha256"]


def test_two_runs_at_once_in_one_folder_each_get_their_own_figures():
    save(dense())
    runs = [["run", "model.tflite", "--target", M4, "--seed", seed] for seed in (1, 2, 3)]
    with ThreadPoolExecutor() as pool:
        found = [result for (result,) in pool.map(lambda run: results(*run), runs)]
    assert [result["verified"] for result in found] == ["exact"] * 3
    assert len({result["input_crc32"][0] for result in found}) == 3
    assert len({result["provenance"]["build_folder"] for result in found}) == 1


def test_the_build_folder_builds_elsewhere():
    built = bench.build(Job(model=str(save(dense())), target=M4))
    copy = Path(
        shutil.copytree(built.folder, "elsewhere", ignore=shutil.ignore_patterns("*.o", "*.elf"))
    )
    shutil.rmtree(built.folder.parent)
    subprocess.run(["make"], cwd=copy, check=True, capture_output=True)
    assert symbol(copy / built.elf.name, "model_weights")[1] == built.result.flash.weights


def test_portable_kernels_use_no_simd():
    save(dense())
    fast, plain = (
        bench.run(Job(model="model.tflite", target="cortex_m_corstone_300", kernels=kernels))
        for kernels in ("auto", "portable")
    )
    assert all("helium" in layer.kernel for layer in fast.layers)
    assert all("portable" in layer.kernel for layer in plain.layers)
    assert fast.verified == plain.verified == "exact"
    assert fast.ticks.median < plain.ticks.median


def test_layer_outputs_are_saved():
    model = dense(type="float32")
    values = np.linspace(-1, 1, 64, dtype=np.float32).reshape(1, 64)
    np.save("input.npy", values)
    tmbench("run", save(model), "--input", "input.npy", "--layer-outputs", "layers")
    for index, operator in enumerate(model.main.operators):
        values = values @ model.main.tensors[operator.inputs[1]].values.T
        saved = np.load(f"layers/input_{index:03}_FULLY_CONNECTED.npy")
        np.testing.assert_allclose(saved, values, atol=1e-5)


@pytest.mark.parametrize("target", ["x86", M4])
def test_an_index_out_of_range_in_the_input_is_refused(target):
    table = constant(np.arange(12).reshape(4, 3), "float32")
    lookup = op("GATHER", [table, tensor([2], "int32")], [tensor([2, 3], "float32")], axis=0)
    np.save("indices.npy", np.array([1, 4], np.int32))
    arguments = [save(graph(lookup)), "--target", target, "--input", "indices.npy"]
    (result,) = results("run", *arguments, expect=2)
    assert "GATHER, node 0" in result["error"]["message"]
    assert result["ticks"]["median"] is None


def test_dropping_state_is_seen():
    """Without the state of the first inference, the second has other CRCs. So the tests that
    compare those would notice a lost state.
    """
    file = "tflm/dtln_noise_suppression.tflite"
    model = needs.shared("models") / file
    kept = bench.run(Job(model=str(model), iterations=1))
    alone = bench.run(Job(model=str(model), seed=0xFC, samples=1, iterations=1))
    assert list(kept.next_output_crc32[0]) == needs.manifest()[file]["next_output_crc32"][0]
    assert alone.output_crc32 != kept.next_output_crc32[0]
