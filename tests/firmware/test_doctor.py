"""What `doctor` and `run` say on computers that have only some of the tools."""

import os
from pathlib import Path

from tests.support import needs, without
from tests.support.command import tmbench
from tests.support.models import dense, save
from tests.support.programs import script


def test_an_install_from_pip_alone_is_healthy_unless_a_named_target_lacks_a_tool():
    needs.zig()
    report = tmbench("doctor", env={"PATH": ""}).stdout
    assert report.startswith("ok      nrf52840 (unicorn)")
    assert "absent  apollo510 (qemu)" in report
    assert "FAILED" not in report
    named = tmbench("doctor", "-t", "apollo510", env={"PATH": ""}, expect=3).stdout
    assert "FAILED  apollo510 (qemu)" in named


def test_a_computer_that_can_run_no_chip_fails(monkeypatch):
    without.any_compiler(monkeypatch)
    assert "FAILED  any chip" in tmbench("doctor", expect=3).stdout


def test_an_installed_tool_that_does_not_work_fails(monkeypatch):
    without.any_compiler(monkeypatch)
    script("bin/g++", "sys.exit(arguments != ['--version'] or print('g++ 1'))")
    only_that = {"PATH": os.fspath(Path("bin").absolute())}
    assert "FAILED  x86" in tmbench("doctor", env=only_that, expect=3).stdout


def test_a_computer_with_its_tools_is_healthy():
    needs.target("x86")
    assert "ok      x86 (native)" in tmbench("doctor", "-t", "x86").stdout


def test_a_missing_tool_is_named_with_the_command_that_installs_it(monkeypatch):
    needs.tools("apt-get")
    without.any_compiler(monkeypatch)
    compiler = "sudo apt-get install gcc-arm-none-eabi"
    assert compiler in tmbench("run", save(dense()), "-t", "cortex_m_qemu", expect=3).stderr
    report = tmbench("doctor", "-t", "cortex_m_qemu", expect=3).stdout
    assert compiler in report
    assert "\n          sudo apt-get install qemu-system-arm\n" in report


def test_without_a_compiler_for_the_host_a_chip_is_suggested():
    needs.zig()
    assert "--target nrf52840" in tmbench("run", save(dense()), env={"PATH": ""}, expect=3).stderr
