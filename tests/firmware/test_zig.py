"""A computer with nothing but `pip install ".[tools]"`."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.export.networks import network
from tests.operators.test_operators import PAIRS, cases
from tests.support import needs, rig, without
from tests.support.command import results, tmbench
from tests.support.models import dense, save
from tests.timing.test_capstone import assert_read_alike
from tmbench import run as run_in_process
from tmbench.firmware import zig
from tmbench.firmware.build.recipe import MakeStep, headers_read
from tmbench.firmware.elf import read_elf
from tmbench.hardware.target import built_in_targets, load_target
from tmbench.timing import disassembly

NO_TOOLS = {"PATH": ""}
CHIPS = ("nrf52840", "rp2040", "stm32h743zi", "esp32c3")
MLPERF = ("kws_ref_model", "ad01_int8", "pretrainedResnet_quant", "vww_96_int8")
CORES = [t.label for t in built_in_targets() if t.core.architecture in ("cortex_m", "riscv")]


def only(quick, cases):
    """Leaves the cases that are not in `quick` to `make test-full`."""
    return [pytest.param(case, marks=() if case in quick else pytest.mark.full) for case in cases]


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.zig()


def test_the_version_is_the_pinned_one():
    project = tomllib.loads((needs.ROOT / "pyproject.toml").read_text())["project"]
    assert f"ziglang=={zig.ZIG_VERSION}" in project["optional-dependencies"]["tools"]


@pytest.mark.parametrize("chip", only(["nrf52840"], CHIPS))
@pytest.mark.parametrize("name", only(["kws_ref_model"], MLPERF))
def test_checked_cycles_with_nothing_on_the_path_are_near_gccs(name, chip):
    needs.target(chip)
    arguments = ("run", needs.shared(f"models/mlperf_tiny/{name}.tflite"), "-t", chip)
    empty_cache = {"TMBENCH_CACHE": str(Path("a cache").absolute())}
    (alone,) = results(*arguments, "--build-dir", "a b", env=NO_TOOLS | empty_cache)
    (usual,) = results(*arguments)
    assert (alone["verified"], alone["simulator"]) == ("exact", "unicorn")
    assert alone["provenance"]["compiler_version"].startswith(f"zig {zig.ZIG_VERSION}")
    assert usual["provenance"]["compiler"].endswith("g++")
    assert alone["cycles"]["total"] == pytest.approx(usual["cycles"]["total"], rel=0.1)


@pytest.mark.parametrize("toolchain", ["zig", "gcc"])
def test_make_builds_the_image_that_was_built_without_it(toolchain):
    needs.target("nrf52840")
    Path("bin").mkdir()
    Path("bin/arm-none-eabi-g++").symlink_to(shutil.which("arm-none-eabi-g++"))
    options = ("-t", "nrf52840", "--toolchain", toolchain, "--build-dir", "a b")
    (built,) = results("build", save(dense()), *options, env={"PATH": str(Path("bin").absolute())})
    folder = Path(built["provenance"]["build_folder"])
    shutil.copytree(folder, "a copy", ignore=shutil.ignore_patterns("*.o", "*.elf"))
    subprocess.run(["make", "-s", "-C", "a copy"], check=True)
    assert Path("a copy/firmware.elf").read_bytes() == (folder / "firmware.elf").read_bytes()


def test_a_failed_step_is_reported_without_make_and_leaves_no_image():
    arguments = ("build", save(dense()), "-t", "nrf52840", "--cflags", "-Dwhile=+")
    assert "error: " in tmbench(*arguments, env=NO_TOOLS, expect=3).stderr
    assert not list(Path().rglob("firmware.elf"))


@pytest.mark.parametrize("core", only(["riscv32_generic:rv32imc"], CORES))
def test_its_library_serves_every_operator(core, monkeypatch):
    monkeypatch.setattr(rig, "load_target", lambda spec: load_target(spec, "zig"))
    floats_first = sorted(PAIRS, key=lambda pair: pair[1] != "float32")
    count = sum(type == "float32" for _, type in PAIRS) if core.endswith("imc") else None
    rig.check(cases(floats_first[:count], [40]), core)


@pytest.mark.parametrize("toolchain", ["gcc", "zig"])
@pytest.mark.parametrize("kind", only(["int8"], ["int8", "float"]))
@pytest.mark.parametrize("chip", only(["nrf52840", "esp32c3"], [*CHIPS, "rp2350", "esp32p4"]))
def test_capstone_reads_all_that_ran_as_objdump_does(chip, kind, toolchain, monkeypatch):
    needs.target(chip)
    monkeypatch.setattr(disassembly, "_from_objdump", spy := Mock(wraps=disassembly._from_objdump))
    result = run_in_process(save(network(kind)), target=chip, toolchain=toolchain)
    elf = read_elf(Path(result.provenance.build_folder, "firmware.elf"))
    assert_read_alike(spy.call_args.args[0], elf.machine)


def test_helium_is_not_left_to_capstone():
    needs.target("apollo510")
    Path("bin").mkdir()
    Path("bin/qemu-system-arm").symlink_to(shutil.which("qemu-system-arm"))
    path = {"PATH": str(Path("bin").absolute())}
    (run,) = results("run", save(dense()), "-t", "apollo510", env=path)
    assert (run["verified"], run["cycles"]) == ("exact", None)
    assert "arm-none-eabi-objdump is not on the PATH" in run["no_cycles"]


def test_a_baseline_from_another_compiler_is_named_with_the_option_that_pins_it():
    needs.target("nrf52840")
    arguments = ("run", save(dense()), save(dense(seed=1), "other.tflite"), "-t", "nrf52840")
    arguments += ("--baseline", "base.json")
    tmbench(*arguments, "--update-baseline", env=NO_TOOLS)
    for result in results(*arguments, expect=1):
        assert "Give --toolchain zig to use the baseline's" in result["failures"][-1]
    for result in results(*arguments, "--toolchain", "zig"):
        assert {change["base"] == change["new"] for change in result["baseline"]["figures"]} == {
            True
        }
    tmbench(*arguments, "--toolchain", "zig", "--update-baseline")
    assert len(json.loads(Path("base.json").read_text())["results"]) == 2


def test_both_compilers_in_one_run_are_two_jobs():
    needs.target("nrf52840")
    both = ("--toolchain", "gcc", "--toolchain", "zig")
    ran = results("run", save(dense()), "-t", "nrf52840", *both)
    assert [run["provenance"]["compiler"] for run in ran] == ["arm-none-eabi-g++", "zig"]


def test_an_export_is_measured_and_archived():
    tmbench("export", save(dense()), "-t", "nrf52840", "-o", "out", "--archive", env=NO_TOOLS)
    assert b"model_invoke" in Path("out/libmodel.a").read_bytes()
    assert "zig" in Path("out/model.h").read_text()


def test_gcc_builds_an_export_that_zig_measured():
    needs.target("nrf52840")
    tmbench("export", save(dense()), "-t", "nrf52840", "-o", "out", env=NO_TOOLS)
    make = ["make", "-f", "out/model.mk", "CXX=arm-none-eabi-g++", "out/model.o"]
    subprocess.run(make, check=True)


def test_zig_does_not_stand_in_for_a_compiler_that_was_named():
    arguments = ("run", save(dense()), "-t", "nrf52840")
    for option in ("--toolchain=gcc", "--toolchain-prefix=arm-none-eabi-"):
        assert (
            "needs arm-none-eabi-g++" in tmbench(*arguments, option, env=NO_TOOLS, expect=3).stderr
        )


def test_another_version_is_not_used(monkeypatch):
    without.any_compiler(monkeypatch)
    arguments = ("run", save(dense()), "-t", "nrf52840")
    assert "Or install zig in its place" in tmbench(*arguments, expect=3).stderr
    assert "this Python has 0.1" in tmbench(*arguments, "--toolchain", "zig", expect=3).stderr


def test_a_list_of_headers_may_hold_windows_paths():
    Path("a.o.d").write_bytes(b"a.o: a.cc \\\r\n C:\\my\\ files\\b.h c\\#$$.h\r\n")
    found = headers_read(MakeStep("a.o", (), ()), Path())
    assert found == ["a.cc", "C:\\my files\\b.h".replace(os.sep, "/"), "c#$.h"]
