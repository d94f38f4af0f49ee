"""An image that TFLM's own build links for user-mode QEMU is refused with that reason."""

import subprocess

import pytest

from tests.support import needs
from tests.support.command import tmbench

# TFLM links for these two targets without a script, and for Arm with semihosting's start-up code.
LINKS = {
    "cortex_m_qemu:cortex-m3": "arm-none-eabi-gcc -mcpu=cortex-m3 --specs=rdimon.specs",
    "riscv32_generic": "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -nostdlib -e main",
}


@pytest.mark.parametrize("target", LINKS)
def test_an_image_for_user_mode_qemu_is_refused_for_what_it_is(target):
    needs.target(target)
    command = [*LINKS[target].split(), "-xc", "-", "-o", "image"]
    subprocess.run(command, input="int main() { return 0; }", text=True, check=True)
    done = tmbench("run", "--elf", "image", "--target", target, expect=2)
    assert "linked for user-mode QEMU" in " ".join((done.stdout + done.stderr).split())
