"""Each core's rules, on sequences with documented timings. The docs' appendix has the sources."""

import random

import pytest

from tests.timing.images import bare, image, timing
from tmbench.hardware.target import load_target
from tmbench.timing.cores import rules_for
from tmbench.timing.cores.rules import Executed
from tmbench.timing.instruction_sets.thumb import THUMB

BRANCH = "b.n 1f; nop; 1:"
ALU = "adds.w r4, r4, #1"  # 32 bits wide, so that it pairs on no core but the M7
WIDE_PASS = "subs.w r4, #1; eor r5, r6, r7; eor r8, r6, r7; bne.w 1b"

M0_PLUS = {
    "adds r4, #1": 1,
    "muls r4, r5": 1,
    "ldr r4, [r0]; ldr r5, [r0]": 4,
    "strb r4, [r0]": 2,
    "push {r4-r7}; pop {r4-r7}": 10,
    BRANCH: 2,
    "cmp r3, #0; bne 1f; 1:": 2,
    "bl 1f; nop; 1:": 3,
    "bl 1f; b 2f; 1: push {lr}; pop {pc}; 2:": 3 + 2 + 4 + 2,
}
M0 = {"ldr r4, [r0]": 2, BRANCH: 3, "bl 1f; nop; 1:": 4}
M4 = {
    ALU: 1,
    "smlad r4, r5, r6, r4; umlal r4, r5, r6, r7": 2,
    "sdiv r4, r5, r6": 7,
    f"ldr.w r4, [r0]; {ALU}": 3,
    f"ldr r4, [r0]; ldr r5, [r0]; ldr r6, [r0]; ldr r7, [r0]; {ALU}": 6,
    f"ldr r3, [r0]; ldr r4, [r0, r3]; {ALU}": 5,  # the first makes the second's address
    f"ldr r5, [r0], #4; ldr r6, [r0], #4; {ALU}": 5,
    f"ldr r5, [r0], #4; ldr r6, [r2], #4; {ALU}": 4,
    "ldr r4, [r0]; nop": 2,
    f"adds r0, #4; ldr r5, [r0]; {ALU}": 5,
    f"str.w r4, [r2]; {ALU}": 2,
    f"str.w r4, [r2, r3]; {ALU}": 3,
    f"ldr r4, [r0]; str r4, [r2]; {ALU}": 3,
    f"str r4, [r2]; ldr r4, [r0]; {ALU}": 5,
    "ldrd r4, r5, [r0]": 3,
    "ldm.w r0, {r4-r7}": 5,
    f"ldr r5, [r0, #2]; {ALU}": 4,
    f"ldr r5, [r0, #1]; {ALU}": 5,
    f"ldrh r5, [r0, #1]; {ALU}": 4,
    f"ldr r5, [r0]; {ALU}; {ALU}; {ALU}; nop": 7,  # three wide ones off word boundaries
    BRANCH: 2,
    f"b.n 1f; nop; nop; 1: {ALU}; nop": 5,  # to a wide one off a word boundary
    "adr.w r4, 1f + 1; bx r4; nop; 1:": 4,
    "cmp r3, #0; it eq; addeq r4, r5; nop": 3,
    "vadd.f32 s0, s1, s2; vmul.f32 s3, s4, s5": 2,
    "vadd.f32 s0, s1, s2; vmul.f32 s3, s0, s5": 3,
    "vfma.f32 s0, s1, s2; nop.w": 4,
    "vdiv.f32 s0, s1, s2": 14,
}
M3 = {
    "mul r4, r5, r6": 1,
    "mla r4, r5, r6, r4": 2,
    "umull r4, r5, r6, r7": 4,
    f"ldr r5, [r0], #4; ldr r6, [r2], #4; {ALU}": 5,
}
M33 = {
    "ldr r4, [r0]; adds r5, #1": 2,
    "ldr r4, [r0]; adds r4, #1": 3,
    "ldr r4, [r0]; str r4, [r2]": 2,
    "smlad r4, r5, r6, r4": 1,
    f"mul r4, r5, r6; {ALU}": 3,
    "eor r4, r4, r5, ror #8": 2,
    "uxtb r3, r3, ror #8; ldr.w r4, [r0, r3]": 2,
    "muls r4, r5; adds r6, #1": 3,
    "ldrd r4, r5, [r0]": 2,
    "ldm.w r0, {r4-r7}": 4,
    f"cmp r3, #0; beq 1f; nop; nop; 1: {ALU}": 4,
    f"add r5, r6; b 1f; nop; nop; 1: {ALU}": 3,
    "vfma.f32 s0, s1, s2": 3,
    "vmul.f32 s0, s1, s2; vmul.f32 s3, s4, s5": 2,
}
M7 = {
    "eor r4, r5, r6; eor r7, r5, r6": 1,
    "eor r4, r4, r6; eor r4, r4, r5": 2,
    "smlad r4, r5, r6, r4; smlad r7, r5, r6, r7": 2,
    "smlad r4, r5, r6, r4; ldr r7, [r0]": 1,
    "smlad r4, r5, r6, r4; str r7, [r0]": 2,
    "sxtb16 r4, r5; sxtb16 r6, r5": 2,
    "eor r4, r5, r6, ror #8; eor r7, r5, r6, ror #8": 2,
    "ldr r4, [r0]; ldr r5, [r0, #4]": 1,
    "ldr r4, [r0]; ldr r5, [r0, #8]": 2,  # one bank
    "str r4, [r0]; str r5, [r0, #4]": 2,
    "strb r4, [r0], #1; eor r5, r6, r7": 2.4,  # the store buffer fills
    "ldr r3, [r0, r3]": 2,
    "ldrb r3, [r0, r3]": 3,
    "mul r4, r4, r5": 2,
    "ldrd r4, r5, [r0]; eor r6, r7, r8": 2,
    "ldm r0, {r4-r9}": 3,
    "ldr r4, [r0, #1]; eor r6, r7, r8": 4.5,  # 3 or 4 more, by the slot
    "vadd.f32 s0, s0, s1": 3,
    "vfma.f32 s0, s3, s4; vfma.f32 s1, s3, s4; vfma.f32 s2, s3, s4": 3,
}
M55 = {
    "vldrb.u8 q0, [r0]; vmladava.s8 r4, q0, q1": 2,
    "vmladava.s8 r4, q0, q1; vmladava.s8 r6, q0, q2": 4,
    "vldrw.u32 q0, [r0]; vldrw.u32 q1, [r2]": 4,
    "vadd.i32 q0, q1, q2; vmul.i32 q3, q4, q5": 2,
    "vmul.i32 q0, q1, q2; vadd.i32 q3, q0, q5; adds.w r4, #1": 4,
    "vmul.i32 q0, q1, q2; vstrw.32 q0, [r2]": 2,
    "vmul.i32 q0, q1, q2; vshl.s32 q0, r4; adds.w r5, #1": 4,
    "vqmovnb.s32 q0, q1; vmul.i32 q3, q0, q5": 4,
    "vldrb.u8 q0, [r0, #1]; vadd.i32 q1, q2, q3": 3,
    "vpst; vaddt.i32 q0, q1, q2": 2,
    "vldrb.u8 q0, [r0, q7]": 8,
    f"ldr.w r4, [r0]; {ALU}": 3,
    "adds r4, #1; eors r5, r6": 1,
    "eors r4, r7; eors r5, r6": 2,
    "ldrd r4, r5, [r0]": 1,
    "b.w 1f; nop.w; 1:": 3,
}
M85 = {
    "eors r4, r6; eors r5, r6": 1,
    "adds r4, r6; adds r4, r6; adds r5, r6; adds r5, r6": 2,  # the second of each in a later stage
    "adds r4, r6; adds r4, r6": 2,  # a chain without end runs out of stages
    "eors r4, r6; eors r5, r6; nop": 1,
    "eor.w r4, r5, r6; eor.w r7, r5, r6; nop.w": 1.5,  # more than a fetch holds
    "uxtb r4, r6; uxtb r5, r6": 2,
    "ubfx r4, r6, #0, #8; ubfx r5, r6, #0, #8": 1,
    "mla r4, r5, r6, r4": 1,
    "mul r4, r4, r5": 2,
    "ldr r3, [r0, r3]": 2,
    "ldrb r3, [r0, r3]": 3,
    "str r4, [r0]; str r5, [r0, #4]": 1,
    "ldrd r4, r5, [r0]; strd r6, r7, [r2]": 1,
    "vfma.f32 s0, s1, s2": 2,
    "vldrb.u8 q0, [r0]; vmladava.s8 r4, q0, q1": 2,
    "vmladava.s8 r4, q0, q1; vmladava.s8 r6, q0, q2": 4,
    "vldrw.u32 q0, [r0]; vstrw.32 q1, [r2]": 2,
    "veor q0, q1, q2; veor q3, q4, q5": 2,
    "vadd.i32 q0, q1, q2; vadd.i32 q3, q4, q5": 4,
    "adds r4, #1; vldrw.u32 q0, [r0]; vadd.i32 q1, q2, q3": 2,
    "vldrw.u32 q0, [r0]; adds r4, #1; vadd.i32 q1, q2, q3": 3,  # no scalar in a load's second cycle
    "vmul.f32 q0, q0, q1": 3,
    "vldrw.u32 q0, [r0, q7]": 3,
    "vldrb.u8 q0, [r0, q7]": 9,
}
CASES = {
    "m85": M85,
    "m0plus": M0_PLUS,
    "m0": M0,
    "m3": M3,
    "m4": M4,
    "m33": M33,
    "m7": M7,
    "m55": M55,
}


@pytest.mark.parametrize("core", CASES)
def test_documented_sequences(core):
    """Ten more repeats of a sequence cost ten times its cycles, whatever surrounds them."""
    cases = [
        f"push {{r4, lr}}; nop\n.rept {times}\n{sequence}\n.endr\npop {{r4, pc}}"
        for sequence in CASES[core]
        for times in (10, 20)
    ]
    cycles = timing(image(core, cases), bare(core)).cycles
    pairs = zip(CASES[core], cycles.samples[::2], cycles.samples[1::2], strict=False)
    assert {sequence: (long - short) / 10 for sequence, short, long in pairs} == CASES[core]


@pytest.mark.parametrize(
    ("core", "loop", "each"),
    [
        ("m0plus", "1: subs r4, #1; bne 1b", 3),
        ("m4", "1: subs r4, #1; bne 1b", 3),
        ("m7", f".balign 8; 1: {WIDE_PASS}", 2),
        ("m7", f".balign 8; nop.w; 1: {WIDE_PASS}", 3),  # it lies in three fetches
        ("m7", ".balign 8; 1: strb r5, [r0], #1; subs r4, #1; bne 1b", 2.4),
        ("m85", "dls lr, r4; 1: vldrb.u8 q0, [r0]; vmladava.s8 r6, q0, q1; le lr, 1b", 2),
        ("m55", "dls lr, r4; 1: vldrb.u8 q0, [r0]; vmladava.s8 r6, q0, q1; le lr, 1b", 2),
    ],
)
def test_a_pass_of_a_loop(core, loop, each):
    cases = [f"push {{r4, lr}}; movs r4, #{passes}; {loop}; pop {{r4, pc}}" for passes in (50, 150)]
    short, long, *_ = timing(image(core, cases), bare(core)).cycles.samples
    assert long - short == pytest.approx(100 * each)


def test_the_m7_pays_for_the_rarer_way_of_a_branch():
    loop = "movs r4, #100; 1: tst r4, #{}; beq 2f; nop; 2: subs r4, #1; bne 1b"
    never, half, *_ = timing(
        image("m7", [loop.format(256), loop.format(1)]), bare("m7")
    ).cycles.samples
    assert 50 * 6 <= half - never <= 50 * 9  # 6 to 8 cycles, and the NOP


def test_an_unknown_instruction_is_reported_and_widens_the_band():
    plain = timing(image("m4", [".rept 90; nop; .endr"]), bare("m4"))
    odd = timing(image("m4", [".rept 80; nop; .endr; .rept 10; sev; .endr"]), bare("m4"))
    assert (plain.cycles.unknown_instructions, plain.notes) == ((), ())
    assert odd.cycles.unknown_instructions == ("sev",)
    assert "do not know sev" in odd.notes[0].text and "10 ran" in odd.notes[0].text
    assert odd.cycles.error >= plain.cycles.error + 0.1


def test_instructions_that_cross_a_page_count_once():
    (count, *_) = timing(image("m4", [f"nop; .rept 2000; {ALU}; .endr"]), bare("m4")).instructions
    assert count == 1 + 1 + 2000 + 1


@pytest.mark.parametrize("core", ["m0plus", "m4", "m33", "m55", "m7", "m85"])
def test_only_rules_that_say_so_depend_on_later_instructions(core):
    """Pricing relies on this: it prices the longest stretch from each entry, and cuts that."""
    rules, rng = rules_for(load_target(bare(core)).core), random.Random(1)
    texts = ["ldr\tr4, [r0]", "str\tr4, [r1]", "adds\tr0, #4", "mul\tr5, r4, r4", "bne\t0x0", "nop"]
    lines = [(4 * at + 2, 4, rng.choice(texts)) for at in range(60)]
    steps = [Executed(instruction) for instruction in THUMB.decode(lines)]
    whole = list(rules.costs(steps))
    alike = all(list(rules.costs(steps[:count])) == whole[:count] for count in range(len(steps)))
    assert alike != rules.looks_ahead
