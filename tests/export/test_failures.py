"""An export that fails to build or run writes nothing, unless a tool is only missing. An archive
has the ABI of its target.
"""

import re
import shutil
from pathlib import Path

import pytest

import tmbench as api
from tests.export.networks import network
from tests.export.project import Project, shipped
from tests.support import needs
from tests.support.command import tmbench
from tests.support.graphs import graph, op, tensor
from tests.support.models import dense, save
from tests.support.programs import script
from tmbench.hardware.target import built_in_targets

M4 = "cortex_m_qemu:cortex-m4"
ARM = [t.label for t in built_in_targets() if t.core.architecture == "cortex_m" and t.simulated]
IN_CI = {(M4, "softfp", "gcc"), ("cortex_m_corstone_300:cortex-m55", "soft", "gcc")}


@pytest.fixture(autouse=True)
def _tools():
    needs.wheel()
    needs.target(M4)


@pytest.mark.parametrize(
    ("target", "abi", "toolchain"),
    [
        pytest.param(*case, marks=() if case in IN_CI else pytest.mark.full)
        for case in ((t, a, c) for t in ARM for a in ("softfp", "soft") for c in ("gcc", "clang"))
    ],
)
def test_each_float_abi_runs_on_every_core(target, abi, toolchain):
    options = {"target": target, "toolchain": toolchain, "cflags": f"-mfloat-abi={abi}"}
    result = api.export(save(network("float", side=4)), "out", **options).result
    assert (result.verified in ("exact", "close"), result.board.float_abi) == (True, abi)
    assert set(re.findall(r"-mfloat-abi=(\w+)", Path("out/model.mk").read_text())) == {abi}


def test_a_softfp_archive_runs_in_a_softfp_project():
    export = shipped("float", "m4", archive=True, cflags="-mfloat-abi=softfp")
    project = Project("m4", "gcc", export, flags="-Os -mfloat-abi=softfp")
    project.link("net/libnet.a")
    export.assert_right(project.run()["net"])


def test_a_crash_writes_nothing_and_leaves_its_log():
    Path("crash.h").write_text(
        "__attribute__((constructor)) static void crash() { __builtin_trap(); }\n"
    )
    options = [save(dense()), "-t", M4, f"--cflags=-include {Path('crash.h').absolute()}"]
    said = tmbench(
        "export", *options, "-o", "out", expect=3, env={"TMPDIR": str(Path.cwd())}
    ).stderr
    assert not Path("out").exists()
    assert "Nothing was exported" in said
    assert Path(re.search(r"The log is (.*)\.\n", said)[1]).is_file()


def test_a_stack_that_does_not_fit_writes_nothing():
    """Only a run shows it: the arena alone would fit."""
    x, y = tensor([1, 50_000], "int8", 0.1), tensor([1, 50_000], "int8", 0.1)
    Path("tight.toml").write_text(
        'core = "cortex-m4"\nclock = "80MHz"\n'
        '[banks]\nflash = { size = "512K", waits = 0 }\nsram = { size = 50010 }\n'
    )
    options = [save(graph(op("RELU", [x], [y]))), "-t", "tight.toml"]
    tmbench("build", *options)
    assert "cannot hold" in tmbench("export", *options, "-o", "out", expect=2).stderr
    assert not Path("out").exists()


def test_a_compiler_that_is_there_and_fails_writes_nothing(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    failing = "if 'model.cc' in arguments: raise SystemExit('error: out of luck')\n"
    script("tools/g++", failing + "os.execvp('g++', ['g++', *arguments])")
    with pytest.raises(api.ToolError, match="out of luck"):
        api.export(save(dense()), "out", toolchain_prefix="tools/")
    assert not Path("out").exists()


def test_without_a_simulator_it_is_built_and_says_that_it_was_not_run(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if "qemu" in name else which(name))
    monkeypatch.setattr("tmbench.firmware.tools._installed_unicorn", lambda: None)
    exported = api.export(save(dense()), "out", target=M4)
    assert exported.result.flash.total
    assert "not run or checked" in exported.notes[0]
    assert "qemu-system-arm" in exported.notes[0]
    assert "it was not run" in Path("out/model.h").read_text()


@pytest.mark.parametrize("chip", ["esp32", "esp32s3"])
def test_no_archive_is_made_for_a_chip_whose_core_has_a_stand_in(chip):
    with pytest.raises(api.InputError, match=r"windowed ABI\. Leave out --archive"):
        api.export(save(dense()), "out", target=chip, archive=True)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "options", [{"target": "esp32s3"}, {"target": "xtensa:lx106", "archive": True}]
)
def test_both_remedies_for_a_refused_archive_work(options):
    needs.target("xtensa")
    assert api.export(save(dense()), "out", **options).result.verified == "exact"


def test_where_tflm_refuses_the_model_it_prints_the_reason_and_the_remedy():
    model = needs.shared("faults/0.2.0/fill.tflite")
    said = tmbench("export", model, "-o", "out").stdout
    assert "checked against TFLM: unchecked" in said
    assert "cannot pass: TFLM refuses the model" in said
    (remedy,) = re.findall(r"This mends it: .*", tmbench("run", model).stdout)
    assert remedy in said
