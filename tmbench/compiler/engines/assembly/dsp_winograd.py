"""The inner loops of `dsp_winograd`, for two output channels. Its header explains m0 to m3, and
how the scratch holds the transformed inputs and weights."""

from collections.abc import Iterator

from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function, listed
from tmbench.compiler.lowering import Assembly

VALUES, FACTORS = ("r0", "r1"), ("r2", "r3")  # a step of two pixel pairs, and of both channels
INPUTS, WEIGHTS = "r4", "r5"
SUMS = "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr"  # by pixel pair and channel

STACK = Frame(
    sums=4 * len(SUMS),  # the sums of m0 to m3
    next_sums=1,
    inputs_end=1,
    inputs=1,
    weights=1,
    output=1,
    output_end=1,
    table=6,  # each channel's bias, multiplier and shift
)


def multiply(output: DspOutput, steps: int, pixel_pairs: int, output_step: int) -> Assembly:
    """Takes the scratch, the table, the output and the output's end."""
    body = (
        ("ldm r1, {r4-r9}", "mov r1, r0", advance("r1", 16 * pixel_pairs * steps)),
        ("push {r0-r9}", f"sub sp, #{STACK.offset('inputs')}", f"mov {INPUTS}, r0"),
        "four_pixel_pairs:",
        _sums(steps),
        _outputs(output, output_step),
        "bne <-four_pixel_pairs",
        f"add sp, #{STACK.size}",
    )
    return function(4, body)


def _sums(steps: int) -> Iterator[Code]:
    """Leaves the sums of each m on the stack."""
    unroll = next(count for count in (8, 6, 4, 2) if steps % count == 0)
    yield f"ldr {WEIGHTS}, {STACK('weights')}", "mov r1, sp"
    yield "next_m:"
    yield f"mov r0, {INPUTS}", advance("r0", 16 * steps), f"strd r1, r0, {STACK('next_sums')}"
    yield f"movs {SUMS[0]}, #0", (f"mov {total}, {SUMS[0]}" for total in SUMS[1:])
    yield ALIGN, "steps:"
    yield (_step(at) for at in range(unroll))
    yield f"ldr r0, {STACK('inputs_end')}"
    yield f"adds {INPUTS}, #{16 * unroll}", f"adds {WEIGHTS}, #{8 * unroll}"
    yield f"cmp {INPUTS}, r0", "bne <-steps"
    yield f"ldr r1, {STACK('next_sums')}", f"add r0, sp, #{STACK.offset('next_sums')}"
    yield f"stm r1!, {listed(SUMS)}", "cmp r1, r0", "bne <-next_m"
    yield f"str {INPUTS}, {STACK('inputs')}"


def _step(at: int) -> Iterator[Code]:
    yield (f"ldr {to}, [{WEIGHTS}, #{8 * at + 4 * i}]" for i, to in enumerate(FACTORS))
    for half in (0, 1):
        yield (
            f"ldr {to}, [{INPUTS}, #{16 * at + 8 * half + 4 * i}]" for i, to in enumerate(VALUES)
        )
        yield ALIGN
        for i, total in enumerate(SUMS[4 * half : 4 * half + 4]):
            yield f"smlad {total}, {VALUES[i // 2]}, {FACTORS[i % 2]}, {total}"


def _outputs(out: DspOutput, output_step: int) -> Iterator[Code]:
    """Ends by comparing the output with its end."""
    sums, sums_end, output, output_end = "r4", "lr", "r5", "r6"
    tables = ("r7", "r8", "r9"), ("r10", "r11", "r12")
    m0, m1, m2, m3 = ms = "r0", "r1", "r2", "r3"
    yield f"add r0, sp, #{STACK.offset('output')}", f"ldm r0, {{{output}-r12}}"
    yield f"mov {sums}, sp", f"add {sums_end}, sp, #{4 * len(SUMS)}"
    yield "next_pixel_pair:"
    for channel, (bias, multiplier, shift) in enumerate(tables):
        yield (f"ldr {m}, [{sums}, #{4 * (channel + i * len(SUMS))}]" for i, m in enumerate(ms))
        yield f"add {m0}, {bias}", f"sub {m3}, {bias}, {m3}"
        yield f"sub {m1}, {m1}, {m2}", f"add {m2}, {m1}, {m2}, lsl #1"  # m1 - m2, and m1 + m2
        yield f"add {m3}, {m3}, {m1}, asr #1", f"add {m0}, {m0}, {m2}, asr #1"
        yield out.finish(m3, multiplier, shift, m1), out.store(m3, output, output_step + channel)
        yield out.finish(m0, multiplier, shift, m1), out.store(m0, output, channel)
    yield advance(output, 2 * output_step), f"adds {sums}, #8"
    yield f"cmp {output}, {output_end}", "it ne", f"cmpne {sums}, {sums_end}"
    yield "bne <-next_pixel_pair"
    yield f"str {output}, {STACK('output')}", f"ldr {INPUTS}, {STACK('inputs')}"
    yield f"cmp {output}, {output_end}"
