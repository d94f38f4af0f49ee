"""Which registrations, archives and float ABI a firmware gets."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from tests.kernels.recurrent import any_lstm
from tests.support.graphs import constant, graph, op, tensor, with_custom
from tests.support.models import dense
from tests.tflm import fake
from tests.tflm.test_preparation import ARM, prepared, registered
from tmbench.base.errors import InputError
from tmbench.hardware.target import load_target
from tmbench.options.library import LibraryOptions
from tmbench.results import Arena
from tmbench.runtimes.tflm import target_for_library
from tmbench.runtimes.tflm.registrations import narrow_ending


def rfft(*types):
    return with_custom(
        graph(*(op("SignalRfft", [tensor([8], t)], [tensor([10], t)]) for t in types))
    )


@pytest.mark.parametrize("type", ["int8", "int16"])
def test_an_lstm_gets_the_general_registration(type):
    fake.library("-DCMSIS")
    assert registered(prepared(graph(any_lstm(np.random.default_rng(0), type)))) == ["AddLstm()"]


def test_each_type_gets_its_own_registration_where_the_library_has_one():
    fake.library("-DCMSIS")
    signal = "AddRfft(tflite::tflm_signal::Register_RFFT_{}())"
    found = prepared(rfft("int16"))
    assert registered(found) == [signal.format("INT16")]
    assert b'#include "signal/micro/kernels/rfft.h"' in found.project.files["tflm/resolver.h"]
    assert registered(prepared(rfft("float32"))) == [signal.format("FLOAT")]
    assert registered(prepared(rfft("int32"))) == ["AddRfft()"]
    assert registered(prepared(rfft("int16", "float32"))) == ["AddRfft()"]


@pytest.mark.parametrize(("rank", "ending"), [(4, "INT8"), (5, None)])
def test_the_int8_transpose_is_only_for_the_ranks_that_it_takes(rank, ending):
    source, output = (tensor([2] * rank, "int8", 0.1) for _ in range(2))
    main = graph(op("TRANSPOSE", [source, constant(range(rank), "int32")], [output])).main
    assert narrow_ending(main, main.operators[0]) == ending


def test_cadences_kernels_are_seen_although_other_files_call_its_library():
    fake.library("-DCADENCE")
    found = prepared()
    assert (found.project.kernels, found.layer_kernels[0]) == ("xtensa", "xtensa")
    assert "-DXTENSA" in found.project.flags


def test_further_libraries_are_linked_and_recorded():
    fake.library("-DCMSIS", vendor_apart=True)
    with pytest.raises(InputError, match=r"calls arm_fully_connected_s8.*another --tflm-lib"):
        prepared()
    found = prepared(tflm_lib=("vendor.a", "lib.a", "-lidma"))
    tflm, vendor, system = found.project.libraries
    content = Path("vendor.a").read_bytes()
    assert found.project.files[tflm] == Path("lib.a").read_bytes()
    assert (found.project.files[vendor], system) == (content, "-lidma")
    library = found.after_run(Arena(), Path()).library
    assert library.path == "lib.a"
    assert [(linked.path, linked.sha256) for linked in library.linked] == [
        ("vendor.a", hashlib.sha256(content).hexdigest()),
        ("-lidma", None),
    ]


def test_libraries_that_cannot_go_together_are_refused():
    fake.library(*fake.M4, prefix=ARM)
    Path("vendor.a").rename("arm.a")
    Path("copy.a").write_bytes(fake.library().read_bytes())
    with pytest.raises(InputError, match=r"arm\.a does not suit x86"):
        prepared(tflm_lib=("lib.a", "arm.a"))
    with pytest.raises(InputError, match="both TFLM libraries"):
        prepared(tflm_lib=("lib.a", "copy.a"))


@pytest.mark.parametrize(
    ("core", "abi"), [("m4", "soft"), ("m4", "softfp"), ("m4", "hard"), ("m55", "soft")]
)
def test_the_float_abi_follows_the_library(core, abi):
    fake.library(f"-mcpu=cortex-{core}", f"-mfloat-abi={abi}", prefix=ARM)
    asked = load_target(f"cortex_m_qemu:cortex-{core}")
    target = target_for_library(asked, LibraryOptions(tflm_lib=("lib.a",)))
    assert (target.core.float_abi, target.core.fpu is None) == (abi, abi == "soft")
    assert [f for f in target.toolchain.flags if "float-abi" in f] == [f"-mfloat-abi={abi}"]
    notes = prepared(dense(type="float32"), target).project.notes
    assert any("without an FPU" in note for note in notes) == (abi == "soft")
