"""Firmware that goes wrong ends with its cause, and leaves no process."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.firmware import toy
from tests.support.command import tmbench
from tests.support.programs import eventually, running, script

ILLEGAL = {
    "x86": "ud2",
    "cortex_m_qemu": "udf #0",
    "cortex_m_corstone_300": "udf #0",
    "riscv32_generic": "unimp",
    "xtensa": "ill",
}
RECURSION = """
__attribute__((noipa)) int descend(int depth) {
  volatile char frame[200];
  frame[0] = depth;
  return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}
"""
ENDLESS = 'for (;;) asm volatile("");'


def failure(target, body, before="", *options):
    elf = toy.build(target, toy.project(body, before)).elf.absolute()
    done = tmbench("run", "--elf", elf, "--target", target, *options, expect=3)
    assert not running(str(elf))
    return done.stderr


@pytest.mark.parametrize("target", ILLEGAL)
def test_an_illegal_instruction(target):
    assert "illegal instruction, in work" in failure(target, f'asm volatile("{ILLEGAL[target]}");')


@pytest.mark.parametrize("target", [*ILLEGAL, "cortex_m_qemu:cortex-m0plus"])
def test_a_stack_overflow(target):
    assert "stack overflow, in descend" in failure(target, "out[0] = descend(0);", RECURSION)


@pytest.mark.parametrize("target", toy.ONE_PER_ARCHITECTURE)
def test_an_endless_loop(target):
    assert "timed out" in failure(target, ENDLESS, "", "--timeout", "1")


@pytest.mark.parametrize("target", ["cortex_m_qemu:cortex-m0plus", "xtensa"])
def test_unaligned_access_traps_where_the_core_would(target):
    body = "uint8_t* volatile odd = in + 1; out[0] = *(volatile uint32_t*)odd;"
    assert "unaligned access" in failure(target, body)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("target", ["x86", "cortex_m_qemu"])
def test_stopping_tmbench_stops_the_simulator(target, number):
    elf = toy.build(target, toy.project(ENDLESS)).elf
    command = [sys.executable, "-m", "tmbench", "run", "--elf", elf, "--target", target]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        eventually(lambda: running(str(elf.absolute())))
        process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    eventually(lambda: not running(str(elf.absolute())), seconds=5)


def test_a_simulator_that_floods_its_output_is_stopped():
    elf = toy.build("cortex_m_qemu").elf
    flood = script("flood", "while True: sys.stdout.write('noise ' * 10000)")
    options = ["--target", "cortex_m_qemu", "--simulator-path", flood]
    assert "flooded" in tmbench("run", "--elf", elf, *options, expect=3).stderr
    assert not running(str(flood))
    assert max(log.stat().st_size for log in Path().rglob("*.log")) < 2**21


def test_an_image_for_another_architecture_is_refused():
    elf = toy.build("riscv32_generic").elf
    done = tmbench("run", "--elf", elf, "--target", "cortex_m_qemu", expect=2)
    assert "32-bit RISCV code" in done.stderr
