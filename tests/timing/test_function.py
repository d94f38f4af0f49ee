"""`run --elf FILE --function NAME` times one function of any image."""

import subprocess

import pytest

from tests.support.command import results, tmbench
from tests.timing.images import bare, image, timing

OUTER = """
    push {r4, lr}; movs r0, #3; bl recurse; bl jumper; pop {r4, pc}
    .thumb_func
    jumper: b 2f
    .global leaf
    leaf: 2: nop; bx lr
    .thumb_func
    recurse: push {r4, lr}; subs r0, #1; beq 1f; bl recurse; 1: pop {r4, pc}
"""


def test_a_call_lasts_until_it_returns_however_it_was_entered():
    elf = image("m4", [OUTER])
    counts = {
        name: timing(elf, bare("m4"), name).instructions
        for name in ("leaf", "jumper", "recurse", "case0")
    }
    assert counts == {"leaf": (2,), "jumper": (3,), "recurse": (14,), "case0": (5 + 3 + 14,)}


def test_an_image_may_end_in_an_empty_loop():
    assert timing(image("m4", ["nop"], end="b ."), bare("m4"), "case0").instructions == (2,)


def test_a_read_of_a_device_counts_once():
    """QEMU starts such an instruction's block again."""
    case = "movw r4, #0x8018; movt r4, #0x4002; ldr r5, [r4]; nop; nop; ldr r5, [r4]; nop"
    assert timing(image("m4", [case]), bare("m4"), "case0").instructions == (8,)


def test_the_command_gives_the_slowest_call_with_its_latency_and_functions():
    elf = image("m4", ["nop", OUTER])
    options = ("-t", "stm32l4r5zi", "--function", "measure", "--profile")
    (result,) = results("run", "--elf", elf, *options)
    cycles = result["cycles"]
    assert (result["unit"], result["ticks"]["samples"]) == ("instructions", [3, 23, 2, 2])
    assert cycles["total"] == cycles["samples"][1] == sum(f["cycles"] for f in cycles["functions"])
    assert cycles["functions"][0]["name"] == "recurse"
    assert result["latency"]["ms"] == pytest.approx(cycles["total"] / 120_000)


@pytest.mark.parametrize(
    ("case", "name", "code", "message"),
    [
        ("nop", "mesure", 2, "Did you mean measure?"),
        ("nop", "fault", 3, "never called"),
        ("udf #0", "case0", 3, "exited with status"),
        ("1: nop; b 1b", "case0", 3, "did not end within"),
        ("strip", "case0", 2, "no symbols"),
    ],
)
def test_what_cannot_be_priced(case, name, code, message):
    elf = image("m4", [case.replace("strip", "")])
    if case == "strip":
        subprocess.run(["arm-none-eabi-strip", elf], check=True)
    timeout = ("--timeout", "1") if "b 1b" in case else ()
    done = tmbench("run", "--elf", elf, "-t", bare("m4"), "--function", name, *timeout, expect=code)
    assert message in " ".join((done.stdout + done.stderr).split())
