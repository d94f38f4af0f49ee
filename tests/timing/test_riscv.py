"""RISC-V code, and the rules of Espressif's cores. The docs' appendix names the sources."""

import subprocess
from pathlib import Path

import pytest

import tmbench
from tests.support import needs
from tests.support.models import dense, save
from tests.timing.images import timing

C3, C6, P4 = (f"riscv32_generic:{core}" for core in ("rv32imc-c3", "rv32imc-c6", "rv32imafc-p4"))

# Before each case, a0 points at a word that holds its own address, and a1 is 0.
_PROGRAM = """
.option norelax
.global reset, measure
reset:
    li t0, 1 << 13; csrs mstatus, t0
    {calls}
    {end}
measure:
    la a0, word; sw a0, (a0); li a1, 0
    jr a2
{cases}
.data
word: .space 16
"""


def image(cases, end="j ."):
    needs.target(C3)
    Path("image.s").write_text(
        _PROGRAM.format(
            calls="\n".join(f"la a2, case{index}; jal measure" for index in range(len(cases))),
            cases="\n".join(
                f".balign 64\n.global case{index}\ncase{index}:\n{case}\nret"
                for index, case in enumerate(cases)
            ),
            end=end,
        )
    )
    flags = ("-march=rv32imafc", "-misa-spec=2.2", "-mabi=ilp32f", "-nostdlib")
    places = "-Wl,-ereset,-N,-Ttext=0x80000000,-Tdata=0x81000000,--no-warn-rwx-segments"
    subprocess.run(
        ["riscv64-unknown-elf-gcc", *flags, places, "image.s", "-oimage.elf"], check=True
    )
    return Path("image.elf").absolute()


def cycles_of_a_pass(target, bodies):
    """Returns the cycles of one pass of an empty loop, and what each body adds to that."""
    loop = "li a5, {}; .balign 4; 9: {}; addi a5, a5, -1; bnez a5, 9b"
    cases = [loop.format(passes, body) for body in ("", *bodies) for passes in (10, 30)]
    # A last, empty case is the one that a branch predictor expects, so all the others cost alike.
    *samples, _ = timing(image([*cases, ""]), target).cycles.samples
    pairs = zip(samples[::2], samples[1::2], strict=True)
    empty, *others = ((long - short) / 20 for short, long in pairs)
    return empty, {body: each - empty for body, each in zip(bodies, others, strict=True)}


SKIP = "c.beqz a1, 1f; c.nop; 1:"
EVERY_CORE = {
    "add t1, t1, t2; c.addi a3, 1; slli t1, t1, 3": 3,
    "mul a3, a3, a3; mul a3, a3, a3": 2,
    "lw a3, (a0); sw a4, 4(a0)": 2,
    "lbu a3, (a0); add a4, a4, a3": 3,
    "c.lw a3, (a0); c.add a3, a4": 3,  # a compressed form reads the register that it writes
    "c.lw a3, (a0); c.mv a3, a4": 2,  # but not this one
    "lb a3, (a0); c.nop; add a4, a4, a3": 3,
    "lw zero, (a0); add a4, zero, zero": 2,
    "lw a3, (a0); lui a4, 0xa3": 2,  # a number, not a register
    "lw a3, 1(a0)": 2,
    "lh a3, 1(a0)": 1,
    "lh a3, 3(a0)": 2,
    "bnez a1, 1f; c.nop; 1:": 2,
}
CASES = {
    C3: {
        SKIP: 3,
        "c.j 1f; c.nop; 1:": 2,
        "c.j 1f; c.nop; c.nop; 1: xor t1, t2, t3": 4,  # to a wide one off a word boundary
        "la a3, 1f; c.jr a3; c.nop; 1:": 5,
        "mulh a3, a3, a3": 5,
        "div a3, a3, a5": 33,
        "lw a0, (a0); lw a0, (a0); c.nop": 4,
    },
    C6: {
        SKIP: 3,
        "c.j 1f; c.nop; 1:": 2,
        "1: bnez a1, 1b": 3,
        "mulhu a3, a3, a3": 2,
        "lw a0, (a0); lw a0, (a0); c.nop": 5,
    },
    # Nothing was published for these: they hold the assumptions that the docs state.
    P4: {
        "flw fa0, (a0); flw fa1, (a0); c.nop; fadd.s fa2, fa0, fa1": 4,
        "fmul.s fa0, fa1, fa2; fadd.s fa3, fa0, fa1": 4,
        "fmadd.s fa0, fa1, fa2, fa0; fmadd.s fa0, fa1, fa2, fa0; c.nop; c.nop": 7,
        "fdiv.s fa0, fa1, fa2; fsw fa0, 4(a0)": 18,
    },
}


@pytest.mark.parametrize(("target", "empty_loop"), [(C3, 4), (C6, 2), (P4, 2)])
def test_sequences(target, empty_loop):
    expected = EVERY_CORE | CASES[target]
    assert cycles_of_a_pass(target, list(expected)) == (empty_loop, expected)


def test_only_the_p4_learns_that_a_forward_branch_is_taken():
    half = "andi a3, a5, 1; c.beqz a3, 1f; c.nop; 1: c.nop"
    _, costs = cycles_of_a_pass(P4, [SKIP, half])
    assert costs == {SKIP: 1, half: 3.5 + 3 / 2}


@pytest.mark.parametrize("end", ["c.j .", ".option norvc; j .; .option rvc"])
def test_a_call_lasts_until_it_returns_however_it_was_made(end):
    calls = (
        "c.jal leaf",
        ".option norvc; jal leaf; .option rvc",
        "la a3, leaf; c.jalr a3",
        "call leaf",
        "jal 3f",
        "jal t0, 4f",
    )
    others = "mv ra, s1; ret; 3: tail leaf; 4: mv ra, t0; j leaf; nop; .global leaf; leaf: nop"
    elf = image([f"mv s1, ra; {'; '.join(calls)}; {others}"], end)
    assert timing(elf, C3, "leaf").instructions == (2,) * len(calls)
    assert timing(elf, C3, "case0").instructions == (3 + 9 + 4 + 2 * len(calls),)


def test_what_a_core_lacks_is_reported():
    elf = image(["fadd.s fa0, fa1, fa2; amoadd.w a3, a1, (a0)"])
    assert timing(elf, C3).cycles.unknown_instructions == ("amoadd.w", "fadd.s")
    assert timing(elf, P4).cycles.unknown_instructions == ("amoadd.w",)


def test_a_profile_shows_where_a_branch_goes():
    elf = image(["li a5, 2; 1: addi a5, a5, -1; bnez a5, 1b"])
    timing(elf, C3, profile=True)
    rows = [row.split() for row in Path("cycles.txt").read_text().splitlines()]
    (branch,) = (row for row in rows if "c.bnez" in row)
    assert branch[5] == f"a5,{int(branch[3], 16) - 2:#x}"


@pytest.mark.parametrize("target", [C3, P4])
def test_a_models_cycles_agree_with_the_counter_and_add_up(target):
    needs.target(target)
    result = tmbench.run(save(dense()), target=target, profile=True)
    assert result.status == "passed", result.error or result.failures
    cycles = result.cycles
    # The counter's figure leaves out the two instructions of a call that does nothing.
    assert cycles.instructions == result.ticks.median + 2
    assert cycles.unknown_instructions == ()
    for parts in (result.layers, cycles.functions):
        assert sum(part.cycles for part in parts) == cycles.total
    for layer in result.layers:
        assert 1 < layer.cycles / layer.ticks < 2
