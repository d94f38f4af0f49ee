"""The caller's memory and the self-test, in a user's firmware."""

import re
from pathlib import Path

import pytest

from tests.export.project import Project, call, shipped, statuses
from tests.support.elf import symbol

FULL = pytest.mark.full


@pytest.mark.parametrize(
    ("kind", "core", "toolchain"),
    [
        ("int8", "m55", "gcc"),
        pytest.param("16x8", "m55", "clang", marks=FULL),
        pytest.param("float", "m55", "gcc", marks=FULL),
        pytest.param("int8", "m4", "clang", marks=FULL),
        pytest.param("float", "m4", "gcc", marks=FULL),
        pytest.param("int8", "m0plus", "gcc", marks=FULL),
    ],
)
def test_two_models_share_one_buffer_under_interrupts(kind, core, toolchain):
    net = shipped(kind, core, toolchain, arena="external")
    stream = shipped("stateful", core, toolchain, name="stream", arena="external")
    project = Project(core, toolchain, net, stream, main="two_models.c")
    project.build_as_an_ide()
    lines = project.run()
    net.assert_right(lines["net"])
    stream.assert_right(lines["stream"])
    assert statuses(lines["before"]) == [-2, -2]
    assert statuses(lines["refused"]) == [-2, -3, -4]
    assert statuses(lines["self-test"]) == [0, 0]
    assert statuses(lines["interrupts"])[0] > 500
    symbols = call("arm-none-eabi-nm app.elf")
    assert "stream_persistent" in symbols
    assert "_arena" not in symbols


def test_the_self_test_fails_on_any_one_weight():
    project = Project("m4", "gcc", shipped("int8", "m4", "gcc"), flags="-O2 -flto -DSELF_TEST")
    project.build_as_an_ide()
    assert statuses(project.run()["self-test"]) == [0]
    _, size, offset = symbol("app.elf", "net_weights")
    whole = Path("app.elf").read_bytes()
    for position in (0, size // 2, size - 2):
        damaged = bytearray(whole)
        damaged[offset + position] ^= 1
        Path("app.elf").write_bytes(damaged)
        assert statuses(project.run()["self-test"]) == [1]


@pytest.mark.parametrize("kind", [pytest.param("float", marks=FULL), "stateful"])
def test_the_self_test_fails_on_code_that_computes_wrongly(kind):
    core = "m4" if kind == "float" else "m0plus"
    project = Project(core, "gcc", shipped(kind, core, "gcc"), flags="-O1 -DSELF_TEST")
    source = Path("net/net.cc").read_text()
    if kind == "float":  # the depthwise layer is left out
        source, count = re.subn(r"\n +net_step_1_0\(\);", "", source)
    else:  # the state is lost between inferences
        source, count = re.subn(r"int net_invoke\(\) \{", r"\g<0> net_reset();", source)
    assert count
    Path("net/net.cc").write_text(source)
    project.build_as_an_ide()
    assert statuses(project.run()["self-test"]) == [2]
