"""Timing for the ESP32 and the ESP32-S3: the decoder, the rules, and the routines that stand in for
instructions that QEMU's core lacks.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.firmware import toy
from tests.support import needs
from tests.timing import images
from tmbench.base.errors import ToolError
from tmbench.timing.instruction_sets.xtensa_encodings import disassemble


def test_the_c_library_reads_as_objdump_reads_it():
    needs.target("xtensa")
    Path("main.c").write_text(
        "#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n"
        "void* all[] = {qsort, strtod, memmove, strstr, pow, tgammaf, strtoull};"
    )
    loose = ("-nostdlib", "-Wl,--no-relax,--unresolved-symbols=ignore-all,-e,qsort,-Ttext=64")
    subprocess.run(["xtensa-lx106-elf-gcc", *loose, "main.c", "-lm", "-lc", "-lgcc"], check=True)
    listing = subprocess.check_output(["xtensa-lx106-elf-objdump", "-d", "a.out"], text=True)
    seen = set()
    for address, bits, name, operands in re.findall(
        r"(?m)^ *(\w+):\t(\w{4}|\w{6}) +\t([a-z][\w.]*)\t?([^<(\n]*)", listing
    ):
        ((_, size, text),) = disassemble(bytes.fromhex(bits)[::-1])
        ours, *found = text.replace(",", "").split()
        if name in ("excw", "break", "break.n"):  # data, or padding
            continue
        assert (ours, size) == (name, len(bits) // 2), bits
        expected = operands.replace(",", "").split()
        if name[0] in "bj" and name != "jx":
            expected[-1] = str(int(expected[-1], 16) - int(address, 16))
        if name not in ("l32r", "call0"):  # their targets depend on their own addresses
            assert [*map(_operand, found)] == [*map(_operand, expected)], bits
        seen.add(name)
    assert len(seen) > 65


def _operand(text):
    return text if text[0] == "a" else int(text, 0) % 2**32


def cycles_of(core, cases):
    """Returns the cycles of each case alone. In a case, a2 points into RAM and a3 is 4."""
    cases = [*cases, ""]
    functions = "".join(
        f".align 4\ncase{index}:\n.begin no-transform\n{case}\n.end no-transform\nret\n"
        for index, case in enumerate(cases)
    )
    before = f"""
        asm(R"(.pushsection .text.cases, "ax"\n{functions}
          .align 4\n.type measure, @function\nmeasure: jx a4\n.popsection)");
        extern "C" void measure(void*, int, void (*)());
        extern "C" void {", ".join(f"case{index}()" for index in range(len(cases)))};
    """
    body = "".join(f"measure(out, 4, case{index});" for index in range(len(cases)))
    built = toy.build(f"xtensa:{core}", toy.project(body, before), iterations=1, warmup=0)
    timing = images.timing(built.elf.absolute(), f"xtensa:{core}")
    assert not timing.cycles.unknown_instructions
    *each, empty = timing.cycles.samples[: len(cases)]
    return [cycles - empty for cycles in each]


# As esp32sim measured them on an ESP32-S3.
MEASURED = {
    "l32i a5, a2, 0; l32i a6, a2, 4; s32i a3, a2, 8": 3,
    "l32i a5, a2, 0; add a5, a5, a5": 3,
    "l32i a5, a2, 0; nop; add a5, a5, a5": 3,
    "beqz a3, 1f; nop; 1:": 2,
    "bnez a3, 1f; nop; nop.n; 1: nop": 4,
    "bnez a3, 1f; nop; 1: nop": 5,  # its target lies in two words
    "j 1f; nop; nop.n; 1: nop": 4,
    "loop a3, 1f; nop; nop; 1:": 5 + 4 * 2,
    "quos a5, a3, a3": 4,
    "remu a5, a3, a3": 5,
    "add.s f0, f0, f0; mul.s f0, f0, f0; add.s f0, f0, f0": 9,
    "add.s f0, f0, f0; mul.s f1, f1, f1; add.s f2, f2, f2": 3,
}


def test_the_s3s_measured_sequences():
    assert dict(zip(MEASURED, cycles_of("lx7", MEASURED), strict=True)) == MEASURED


def test_the_esp32s_longer_pipeline():
    """A decrement and a taken branch were measured at 5 cycles."""
    loops = [f"movi a5, {turns}; nop; nop.n; 1: addi a5, a5, -1; bnez a5, 1b" for turns in (2, 3)]
    two, three, load = cycles_of("lx6", [*loops, "l32i a5, a2, 0; add a5, a5, a5"])
    assert (three - two, load) == (5, 4)


def test_what_stands_in_for_an_instruction_costs_what_that_does():
    cases = {
        "slli a5, a3, 24; nop; srai a5, a5, 24": 2,
        "slli a5, a3, 20; nop; srai a5, a5, 24": 3,
        "mulsh a5, a3, a3; muluh a6, a3, a3; nop": 3,
        "loop a3, 1f; nop; mulsh a5, a3, a3; 1:": 5 + 4 * 2,
        "wfr f14, a3; wfr f15, a3; mul.s f15, f14, f15; rfr a5, f15; nop": 2,
        "mov.n a11, a0; call0 __mulsf3; mov.n a0, a11; nop; nop": 5,
    }
    assert dict(zip(cases, cycles_of("lx7", cases), strict=True)) == cases


def test_high_products_and_their_count():
    edges = [0, 1, -1, 2**31 - 1, -(2**31), 0xFFFF, 0x10000]
    values = np.random.default_rng(0).integers(-(2**31), 2**31, (200, 2))
    values[:49] = [(a, b) for a in edges for b in edges]
    body = """asm volatile(
        "loop %3, 1f\\n l32i a8, %0, 0\\n l32i a9, %0, 4\\n addi %0, %0, 8\\n HIGH a10, a8, a9\\n"
        "s32i a10, %1, 0\\n addi %1, %1, 4\\n HIGH a8, a8, a8\\n 1:"
        : "+r"(in), "+r"(out) : "n"(0), "r"(200) : "a8", "a9", "a10", "memory");"""
    data, counts = values.astype(np.int32).tobytes(), set()
    for name, seen in (("mulsh", values), ("muluh", values % 2**32), ("mull", None)):
        project = toy.project(body.replace("HIGH", name), in_size=1600, out_size=800)
        run = toy.run("xtensa:lx6", project, samples=((data,),), dump_outputs=True, iterations=1)
        counts.add(run.events[0].ticks)
        if seen is not None:
            expected = [(a * b >> 32) % 2**32 for a, b in seen.tolist()]
            assert np.frombuffer(run.outputs[0][0].data, np.uint32).tolist() == expected
    assert len(counts) == 1


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('asm volatile("ill");', "illegal instruction"),
        ("*static_cast<volatile int*>(nullptr) = 1;", "invalid memory access"),
        (
            "volatile uint8_t big[200]; big[0] = 1; work(in, out); out[0] = big[0];",
            "stack overflow",
        ),
    ],
)
def test_a_fault_is_still_reported(body, said):
    with pytest.raises(ToolError, match=said):
        toy.run("xtensa:lx7", toy.project(body), cflags="-Wno-infinite-recursion")
