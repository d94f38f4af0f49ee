"""Building with clang, with link-time optimization, and with each C library."""

import platform
import sys

import pytest

from tests.support import needs
from tests.support.command import results
from tests.support.models import dense, save
from tests.support.programs import script
from tmbench.base.errors import InputError
from tmbench.firmware.build.c_library import library_flags
from tmbench.firmware.installing import install_command
from tmbench.hardware.target import built_in_targets, load_target

QUICK = ["x86", "cortex_m_qemu:cortex-m4", "riscv32_generic:rv32imafc"]
WITH_CLANG = [
    pytest.param(target.label, marks=() if target.label in QUICK else pytest.mark.full)
    for target in built_in_targets()
    if target.core.architecture != "xtensa"
]


@pytest.mark.parametrize("target", WITH_CLANG)
def test_clang_gives_tflms_answer(target):
    needs.wheel()
    needs.target(target)
    needs.tools("clang++", "ld.lld")
    (result,) = results("run", save(dense()), "-t", target, "--toolchain", "clang")
    assert result["verified"] == "exact"
    assert "clang" in result["provenance"]["compiler_version"]


def test_a_core_that_clang_lacks_is_refused():
    with pytest.raises(InputError, match=r"no toolchain 'clang'.*gcc"):
        load_target("xtensa:lx106", "clang")


@pytest.mark.parametrize(
    ("target", "toolchain"),
    [
        ("cortex_m_qemu", "gcc"),
        ("cortex_m_qemu", "clang"),
        pytest.param("cortex_m_corstone_300", "gcc", marks=pytest.mark.full),
        pytest.param("riscv32_generic", "gcc", marks=pytest.mark.full),
        pytest.param("xtensa", "gcc", marks=pytest.mark.full),
    ],
)
def test_link_time_optimization_is_measured_like_any_build(target, toolchain):
    needs.wheel()
    needs.target(target)
    needs.tools("clang++", "ld.lld")
    arguments = ["run", save(dense()), "-t", target, "--toolchain", toolchain]
    (usual,), (optimized,) = results(*arguments), results(*arguments, "--cflags=-flto")
    assert optimized["verified"] == "exact"
    assert optimized["flash"]["weights"] == usual["flash"]["weights"]
    assert optimized["flash"]["code"] == pytest.approx(usual["flash"]["code"], rel=0.2)
    assert optimized["ram"]["total"] == pytest.approx(usual["ram"]["total"], abs=100)
    for before, after in zip(usual["layers"], optimized["layers"], strict=True):
        assert after["ticks"] == pytest.approx(before["ticks"], rel=0.2)


def test_position_independent_code_runs():
    needs.wheel()
    needs.target("cortex_m_qemu")
    (result,) = results("run", save(dense()), "-t", "cortex_m_qemu", "--cflags=-fPIC")
    assert result["verified"] == "exact"


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (["libc.a"], ()),
        (["libc.a", "picolibc.specs"], ()),
        (["picolibc.specs"], ("--specs=picolibc.specs",)),
    ],
)
@pytest.mark.parametrize("target", ["riscv32_generic", "cortex_m_qemu"])
def test_picolibc_is_used_only_by_a_compiler_without_a_c_library(target, files, flags):
    body = f"name = arguments[0].partition('=')[2]; print('/lib/' * (name in {files}) + name)"
    assert library_flags(load_target(target), str(script("g++", body))).compiling == flags


@pytest.mark.parametrize(
    ("release", "library"),
    [({"VERSION_ID": "13"}, "libnewlib-arm-none-eabi"), ({}, "picolibc-arm-none-eabi")],
)
def test_the_c_library_to_install_follows_debians_release(release, library, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": "debian"} | release)
    assert install_command("arm-none-eabi-g++").endswith(f"gcc-arm-none-eabi {library}")
