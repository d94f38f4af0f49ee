"""Unicorn gives what QEMU gives for the same image: its figures, and its faults."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.firmware import toy
from tests.firmware.test_faults import ENDLESS, RECURSION
from tests.support import needs
from tests.support.command import results, tmbench
from tests.support.models import dense, save
from tests.support.programs import eventually, running
from tests.timing.images import image, timing
from tmbench.base.errors import ToolError
from tmbench.firmware.run.simulate import run_image
from tmbench.firmware.tools import UNICORN_VERSION

M0, M4, M7, M33 = (f"cortex_m_qemu:cortex-{core}" for core in ("m0plus", "m4", "m7", "m33"))
RISCV = "riscv32_generic"


@pytest.fixture(autouse=True)
def unicorn():
    needs.unicorn()


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def without_qemu():
    """A PATH with every program but QEMU's."""
    folder = Path("bin").absolute()
    folder.mkdir()
    for each in os.get_exec_path():
        for program in Path(each).glob("*"):
            if not program.name.startswith("qemu") and not os.path.lexists(folder / program.name):
                (folder / program.name).symlink_to(program)
    return {"PATH": str(folder)}


def test_the_version_that_is_asked_for_is_the_one_that_is_pinned():
    project = tomllib.loads((needs.ROOT / "pyproject.toml").read_text())["project"]
    assert f"unicorn=={UNICORN_VERSION}" in project["optional-dependencies"]["tools"]


@pytest.mark.parametrize(
    ("model", "chip"),
    [
        *(("kws_ref_model", chip) for chip in ("rp2040", "stm32h743zi", "esp32c3")),
        *(full("kws_ref_model", chip) for chip in ("nrf52840", "nrf5340")),
        *(full("pretrainedResnet", chip) for chip in ("nrf52840", "rp2350", "esp32p4")),
        *(full("vww_96_int8", chip) for chip in ("nrf52840", "imxrt1062", "esp32c6")),
    ],
)
def test_a_model_has_the_same_figures_in_every_layer(model, chip):
    needs.target(chip)
    path = needs.shared(f"models/mlperf_tiny/{model}.tflite")
    by_qemu, by_unicorn = (
        results("run", path, "-t", chip, "--profile", "--simulator", simulator)[0]
        for simulator in ("qemu", "unicorn")
    )
    assert (by_qemu["simulator"], by_unicorn["simulator"]) == ("qemu", "unicorn")
    assert by_qemu["cycles"]["total"] > by_qemu["ticks"]["median"] / 2 > 0
    for key in ("ticks", "cycles", "layers", "ram", "output_crc32", "verified"):
        assert by_unicorn[key] == by_qemu[key], key


@pytest.mark.parametrize("end", ["b .", "bkpt 0xab"])
def test_a_function_with_a_device_unaligned_data_and_accesses_in_it_blocks(end):
    cases = [
        "movw r4, #0x8018; movt r4, #0x4002; ldr r5, [r4]; nop; ldr r5, [r1, #7]; "
        "ldrd r4, r5, [r1, #28]; ldm r1!, {r4-r7}; vldr d0, [r0]; yield",
        # Each is the first access to its page. An IT state that outlived one would skip the loop.
        "cmp r3, #0; ite eq; ldreq r4, [r1, #4000]; strne r4, [r0]; "
        "it eq; streq r4, [r0, #4092]; movs r4, #5; b 1f; 1: subs r4, #1; bne 1b",
        # Ten instructions are 32 ticks of the timer, which the loop counts down.
        "ldr r4, =0x40028018; ldr r5, [r4]; .rept 9; nop; .endr; ldr r6, [r4]; subs r6, r5; "
        "1: subs r6, #1; bgt 1b",
        "str r3, [r1]; ldr r3, [r1, #64]",  # only the load waits for flash
    ]
    elf = image("m4", cases, end=end)
    by_qemu, by_unicorn = (timing(elf, "nrf52840", simulator=s) for s in ("qemu", "unicorn"))
    assert list(by_unicorn.instructions) == [11, 20, 79, 4, 2, 2]
    assert by_unicorn.cycles == by_qemu.cycles


def test_a_program_that_prints_with_the_c_library():
    needs.target(M4)
    Path("main.c").write_text("""
        #include <stdio.h>
        extern char _start[];
        __attribute__((section(".vectors"), used)) void* vectors[] = {(void*)0x20100000, _start};
        __attribute__((noipa)) int square(int x) { return x * x; }
        int main(void) { printf("%d is the square\\n", square(12)); }""")
    flags = "-mcpu=cortex-m4 -O2 --specs=rdimon.specs -Wl,--section-start=.vectors=0,-Ttext=0x20000"
    subprocess.run(["arm-none-eabi-gcc", *flags.split(), "main.c", "-omain.elf"], check=True)
    found = timing(Path("main.elf").absolute(), M4, "square", simulator="unicorn")
    assert list(found.instructions) == [2]
    assert "144 is the square" in Path("log").read_text()


UNALIGNED = "uint8_t* volatile odd = in + 1; out[0] = *(volatile uint32_t*)odd;"
UNALIGNED_PAIR = 'asm volatile("ldrd r2, r3, [%0]" : : "r"(in + 2) : "r2", "r3");'
WILD = "*(volatile uint32_t*)0x{:X}"
FAULTS = [
    (M4, 'asm volatile("udf #0");', "illegal instruction, in work"),
    (RISCV, 'asm volatile("unimp");', "illegal instruction, in work"),
    *((core, "out[0] = descend(0);", "stack overflow, in descend") for core in (M0, M33, RISCV)),
    (M0, UNALIGNED, "unaligned access, in work"),
    (M4, UNALIGNED_PAIR, "unaligned access, in work"),
    (M4, f"out[0] = {WILD.format(0x70000010)};", "invalid memory access at address 0x70000010"),
    (RISCV, f"{WILD.format(0x00400010)} = 1;", "invalid memory access at address 0x400010"),
    (M4, "((void (*)())0x70000001)(); out[0] = 1;", "jump to an invalid address"),
    full(M4, "((void (*)())0xF0000001)(); out[0] = 1;", "jump to an invalid address"),
    full(M4, "((void (*)())0x100)(); out[0] = 1;", "jump to an invalid address"),
    full(RISCV, "((void (*)())0x400000)(); out[0] = 1;", "jump to an invalid address"),
    full(M7, "out[0] = descend(0);", "stack overflow, in descend"),
]


@pytest.mark.parametrize(("target", "body", "cause"), FAULTS)
def test_a_fault_is_reported_as_under_qemu(target, body, cause):
    elf = toy.build(target, toy.project(body, RECURSION)).elf
    messages = []
    for simulator in ("qemu", "unicorn"):
        with pytest.raises(ToolError) as error:
            run_image(elf, toy.target(target), simulator=simulator)
        assert cause in str(error.value), simulator
        messages.append(re.sub(r"(descend) \(code at \w+\)", r"\1", str(error.value)))
    assert messages[0] == messages[1]


def test_an_unaligned_word_is_no_fault_on_a_core_that_allows_it():
    elf = toy.build(M4, toy.project(UNALIGNED)).elf
    assert run_image(elf, toy.target(M4), simulator="unicorn").unit == "instructions"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("ldr r0, =0xE000E010; movs r1, #7; str r1, [r0]", "starts the SysTick timer"),
        ("ldr r0, =0x40004000; str r1, [r0]", "uses a device at 0x40004000"),
        ("svc 0", "makes a supervisor call"),
        ("wfi", "waits for an interrupt"),
    ],
)
def test_what_only_qemu_simulates_is_refused(case, words):
    with pytest.raises(ToolError, match=f"{words}.*Use --simulator qemu"):
        timing(image("m4", [case]), M4, simulator="unicorn")


def test_an_endless_loop_times_out_and_a_killed_emulator_is_an_error():
    elf = toy.build(M4, toy.project(ENDLESS)).elf.absolute()
    arguments = ["run", "--elf", str(elf), "-t", M4, "--simulator", "unicorn"]
    assert "timed out" in tmbench(*arguments, "--timeout", "1", expect=3).stderr
    assert not running(str(elf))

    command = [sys.executable, "-m", "tmbench", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def emulators():
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            children = [int(pid) for each in lists for pid in each.read_text().split()]
            return [c for c in children if b"--count" in Path(f"/proc/{c}/cmdline").read_bytes()]

        eventually(lambda: list(Path().rglob("plugin-counts.bin")) and emulators())
        os.kill(emulators()[0], signal.SIGKILL)
        assert "unicorn was killed by a signal" in process.communicate()[1]
    assert process.returncode == 3


def test_unicorn_stands_in_for_a_missing_qemu_and_takes_its_baseline():
    needs.target("nrf52840")
    run = ("run", save(dense()), "-t", "nrf52840")
    (usual,) = results(*run)
    assert usual["simulator"] == "qemu"
    tmbench(*run, "--json", "baseline.json")
    bare = without_qemu()
    (result,) = results(*run, "--baseline", "baseline.json", env=bare)
    assert (result["simulator"], result["status"]) == ("unicorn", "passed")
    assert any("Unicorn ran this in place of QEMU" in note for note in result["notes"])
    assert not any("Unicorn" in note for note in usual["notes"])

    (named,) = results(*run, "--simulator-path", shutil.which("qemu-system-arm"), env=bare)
    assert (named["simulator"], named["cycles"]) == ("qemu", result["cycles"])
    report = tmbench("doctor", "-t", "nrf52840", env=bare).stdout
    assert report.startswith("ok      nrf52840 (unicorn)")
    assert "absent  nrf52840 (qemu)" in report


@pytest.mark.parametrize("target", ["apollo510", "xtensa"])
def test_the_other_cores_say_how_to_get_qemu(target):
    needs.tools("apt-get")
    run, bare = ("run", save(dense()), "-t", target), without_qemu()
    refused = tmbench(*run, "--simulator", "unicorn", env=bare, expect=2).stderr
    assert "and no other core" in refused
    for message in (refused, tmbench(*run, env=bare, expect=3).stderr):
        assert "sudo apt-get install qemu-system" in " ".join(message.split())
