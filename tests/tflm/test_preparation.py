"""All of the tflm runtime that needs no real library: inspection, the resolver, the sources."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.compiler.test_control import if_case
from tests.support import needs
from tests.support.graphs import constant, graph, op, tensor
from tests.support.models import dense, save
from tests.tflm import fake
from tmbench.base.errors import InputError
from tmbench.hardware.target import load_target
from tmbench.model.reader import read_model
from tmbench.options.job import Job
from tmbench.runtimes.tflm import prepare
from tmbench.runtimes.tflm.inspection import inspect_library

ARM = "arm-none-eabi-"


def prepared(model=None, target="x86", **options):
    path = model if isinstance(model, Path) else save(model or dense())
    if not Path("lib.a").exists():
        fake.library()
    options = {
        "tflm_root": options.pop("tflm_root", 0) or fake.tree(),
        "tflm_lib": ("lib.a",),
    } | options
    target = load_target(target) if isinstance(target, str) else target
    return prepare(read_model(path), target, Job(model=str(path), **options))


def registered(found):
    return re.findall(
        r"resolver\.(Add\w+\(.*\))\);", found.project.files["tflm/resolver.h"].decode()
    )


def test_the_resolver_has_the_operators_of_every_subgraph_and_no_others():
    found = prepared(if_case(np.random.default_rng(0)).graph)
    assert registered(found) == ["AddAdd()", "AddIf()", "AddMul()", "AddSub()"]
    assert b"MicroMutableOpResolver<4>" in found.project.files["tflm/resolver.h"]


def test_cmsis_nn_is_seen_and_its_int8_kernel_serves_only_int8_layers():
    fake.library(*fake.M4, "-DCMSIS", prefix=ARM)
    narrow, floats = (prepared(dense(type=t), "cortex_m_qemu") for t in ("int8", "float32"))
    assert registered(narrow) == ["AddFullyConnected(tflite::Register_FULLY_CONNECTED_INT8())"]
    assert registered(floats) == ["AddFullyConnected()"]
    assert (narrow.layer_kernels[0], floats.layer_kernels[0]) == ("cmsis_nn", "reference")
    assert "-DCMSIS_NN" in narrow.project.flags


def test_operators_that_the_library_lacks_are_named_together():
    x, y, z = (tensor([4], "float32") for _ in range(3))
    with pytest.raises(InputError, match=r"(?s)COS, node 1.*no such.*TANH, node 0.*without"):
        prepared(graph(op("TANH", [x], [y]), op("COS", [y], [z])))


@pytest.mark.parametrize(
    ("flag", "define", "present"),
    [
        ("-DDYNAMIC_MEMORY", "TF_LITE_STATIC_MEMORY", False),
        ("-DCOMPRESSION", "USE_TFLM_COMPRESSION", True),
        ("-DRELEASE", "TF_LITE_STRIP_ERROR_STRINGS", True),
    ],
)
def test_defines_that_change_layouts_follow_the_library(flag, define, present):
    assert (f"-D{define}" in prepared().project.flags) != present
    fake.library(flag)
    assert (f"-D{define}" in prepared().project.flags) == present
    with pytest.raises(InputError, match=f"built with(out)? {define}"):
        prepared(cflags=f"-U{define}" if present else f"-D{define}")


def test_a_release_build_gets_the_remedy():
    fake.library("-DRELEASE")
    assert "release_with_logs" in prepared().project.notes[0]


@pytest.mark.parametrize(
    ("flags", "target", "words"),
    [
        (fake.M4, "x86", "32-bit ARM code"),
        (fake.M4, "cortex_m_corstone_300", "compiled for armv7e-m.*cortex-m4"),
        (fake.M4, "cortex_m_qemu:cortex-m4+nofp", "hard float ABI"),
        (("-mcpu=cortex-m4", "-mfloat-abi=softfp"), "cortex_m_qemu:cortex-m4+nofp", "uses an FPU"),
        (("-mcpu=cortex-m7", "-mfloat-abi=hard"), "cortex_m_qemu:cortex-m4", "uses an FPU"),
        (("-mcpu=cortex-m55", "-mfloat-abi=hard"), "cortex_m_qemu", "armv8.1-m.main"),
        (("-mcpu=cortex-m33", "-mfloat-abi=hard"), "cortex_m_qemu:cortex-m33+nodsp", "DSP"),
    ],
)
def test_a_library_for_another_core_is_refused_with_the_cause(flags, target, words):
    fake.library(*flags, prefix=ARM)
    with pytest.raises(InputError, match=f"^lib.a does not suit .*{words}.*$"):
        prepared(target=target)


def test_files_that_are_no_whole_library():
    content = fake.library().read_bytes()
    for damaged, words in ((b"text", "not a static library"), (content[:-100], "cut short")):
        Path("lib.a").write_bytes(damaged)
        with pytest.raises(InputError, match=words):
            inspect_library(["lib.a"])
    with pytest.raises(InputError, match="-flto"):
        inspect_library([str(fake.library("-flto"))])


def test_a_compressed_model_needs_a_library_with_support():
    model = needs.shared("models/compressed/hello_world_pt4_legacy.tflite")
    with pytest.raises(InputError, match="Build the library with USE_TFLM_COMPRESSION"):
        prepared(model)
    fake.library("-DCOMPRESSION")
    found = prepared(model, alt_mem_attr="[[gnu::used]]", alt_mem_size=32)
    assert b"[[gnu::used]] uint8_t tmbench_alt_mem[32]" in found.project.files["tflm/storage.cc"]
    assert "goes to the arena" in found.project.notes[0]


def test_a_hybrid_model_is_refused_before_building():
    x, y = tensor([1, 4], "float32"), tensor([1, 4], "float32")
    with pytest.raises(InputError, match="hybrid"):
        prepared(graph(op("FULLY_CONNECTED", [x, constant(np.ones((4, 4)), "int8", 0.1)], [y])))


@pytest.mark.parametrize("place", ["tensorflow/lite/micro/tools/make/downloads", "third_party"])
def test_headers_are_found_in_a_checkout_and_in_a_project_tree(place):
    files = prepared(tflm_root=fake.tree(place)).project.files
    assert "tflm/include/flatbuffers/flatbuffers.h" in files
    assert Path("lib.a").read_bytes() in files.values()  # so the folder builds anywhere


def test_headers_elsewhere_need_tflm_include():
    root = fake.tree("vendor")
    with pytest.raises(InputError, match="--tflm-include"):
        prepared(tflm_root=root)
    folders = ("tflm/vendor/flatbuffers/include", "tflm/vendor/gemmlowp")
    assert registered(prepared(tflm_root=root, tflm_include=folders))


def test_the_paths_can_come_from_the_environment(monkeypatch):
    monkeypatch.delenv("TMBENCH_TFLM_LIB", raising=False)
    with pytest.raises(InputError, match="needs --tflm-lib"):
        prepared(tflm_lib=())
    monkeypatch.setenv("TMBENCH_TFLM_LIB", "lib.a")
    assert registered(prepared(tflm_lib=()))
