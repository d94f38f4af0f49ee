"""int8 ADD, SUB and MUL on the vector unit: the calls, and their inner loops."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.pie.assembly import function, repeated
from tmbench.compiler.engines.pie.outputs import SPARE, Outputs, table_of
from tmbench.compiler.lowering import Argument, Assembly, Call, Parameter, Scratch
from tmbench.compiler.numerics.linear_fit import LinearFit
from tmbench.compiler.numerics.rescale import words

HEADER = "simd/pie_arithmetic.h"
LANES = 8
_LONGEST_PART = 64  # products that wait in scratch to be rescaled


class Rows(NamedTuple):
    """The rows of an element-wise operator. `length` is a multiple of LANES."""

    rows: int
    length: int
    a_step: int
    b_step: int


def _signed_limbs(value: int, bits: int) -> tuple[int, int]:
    """Returns `high` and a signed `low` of that many bits, with value = (high << bits) + low."""
    high = value + (1 << bits - 1) >> bits
    return high, value - (high << bits)


def _widened(vector: str, signs: str, zeros: str) -> Code:
    return f"ee.vcmp.lt.s8 {signs}, {vector}, {zeros}", f"ee.vzip.8 {vector}, {signs}"


def add(
    operands: tuple[Argument, Argument, Argument], rows: Rows, fit: LinearFit, low: int, high: int
) -> Call | None:
    """The vector unit's factors have 16 bits. So an input is multiplied by the low byte of its
    weight, and 256 times the input by two halves of the rest. Returns None if a sum might
    saturate."""
    reach = 128 * (abs(fit.a_weight) + abs(fit.b_weight)) + abs(fit.bias)
    if reach >= 2**31 - 2**17:
        return None
    lanes: list[int] = []
    for weight in (fit.a_weight, fit.b_weight):
        rest, low_byte = _signed_limbs(weight, 8)
        lanes += (low_byte, rest // 2, rest - rest // 2)
    bias_high, bias_low = _signed_limbs(fit.bias, 16)
    # The bounds are words, which the sum is compared with before its last shift.
    bounds = np.array([low << fit.shift, (high + 1 << fit.shift) - 1], np.int32).view(np.int16)
    if max(map(abs, lanes)) >= 2**15:
        return None
    numbers = np.array([*lanes, bias_low, 0, *bounds, 1, bias_high], np.int16)
    parameters: dict[str, Parameter] = {
        **rows._asdict(),
        "load_constants": _load_add_constants(),
        "add": _add(rows.length, fit.shift),
    }
    a, b, output = operands
    return Call(HEADER, "pie_add", parameters, (a, b, numbers, output))


FACTORS, LEAST, MOST, ONES, BIAS = "q3", "q4", "q5", "q6", "q7"


def _load_add_constants() -> Assembly:
    halves = "movi a3, 8", f"ee.vld.l.64.xp {FACTORS}, a2, a3", f"ee.vld.h.64.xp {FACTORS}, a2, a3"
    each = [
        (f"ee.vldbc.{bits} {register}, a2", f"addi a2, a2, {bits // 8}")
        for register, bits in ((LEAST, 32), (MOST, 32), (ONES, 16), (BIAS, 16))
    ]
    return function(1, (halves, each))


def _add(length: int, shift: int) -> Assembly:
    stay, eight, sixteen = "a5", "a6", "a8"

    def weighted(source: str, first: int) -> Iterator[Code]:
        yield f"ee.vld.l.64.xp q0, {source}, {stay}", "ee.zero.q q2", _widened("q0", "q1", "q2")
        yield f"ee.vld.l.64.xp q1, {source}, {eight}", f"ee.vsmulas.s16.qacc q0, {FACTORS}, {first}"
        yield "ee.vzip.8 q2, q1"  # a zero below each byte makes 256 times it
        yield [f"ee.vsmulas.s16.qacc q2, {FACTORS}, {first + half}" for half in (1, 2)]

    body: list[Code] = [
        ("ee.zero.qacc", f"ee.vsmulas.s16.qacc {ONES}, {FACTORS}, 6"),
        [*weighted("a2", 0), *weighted("a3", 3)],
        ("ee.zero.q q0", f"ee.srcmb.s16.qacc q1, {sixteen}, 0", f"ee.vadds.s16 q1, q1, {BIAS}"),
        "ee.vzip.16 q0, q1",
        [
            (
                f"ee.vmax.s32 {q}, {q}, {LEAST}",
                f"ee.vmin.s32 {q}, {q}, {MOST}",
                f"ee.vsr.32 {q}, {q}",
            )
            for q in ("q0", "q1")
        ],
        ("ee.vunzip.16 q0, q1", "ee.vunzip.8 q0, q1", "ee.vst.l.64.ip q0, a4, 0", "addi a4, a4, 8"),
    ]
    start = f"movi {stay}, 0", f"movi {eight}, 8", f"movi {sixteen}, 16", f"ssai {shift}"
    return function(3, (start, repeated(length // LANES, "a9", body)))


def multiply(
    operands: tuple[Argument, Argument, Argument],
    rows: Rows,
    zeros: tuple[int, int],
    scale: tuple[int, int],
    outputs: Outputs,
) -> Call | None:
    """Vectors make the products, and scalar code rescales them. Returns None if the scale is too
    unusual for that code."""
    table = table_of(np.zeros(1, np.int64), np.array([scale]))
    if len(table.unusual):
        return None
    part = next(n for n in range(_LONGEST_PART, 0, -LANES) if rows.length % n == 0)
    numbers = words(np.append(np.negative(zeros), table.entries))
    parameters: dict[str, Parameter] = {
        **rows._asdict(),
        "part": part,
        "multiply": _multiply(part, outputs),
    }
    a, b, output = operands
    return Call(HEADER, "pie_multiply", parameters, (a, b, numbers, Scratch(4 * part + 8), output))


def _multiply(length: int, outputs: Outputs) -> Assembly:
    numbers, products, output, eight, to = "a4", "a5", "a6", "a8", "a9"
    offsets = [
        (f"ee.vldbc.16 {q}, {numbers}", f"addi {numbers}, {numbers}, 4") for q in ("q6", "q7")
    ]
    vectors: list[Code] = [
        (f"ee.vld.l.64.xp q0, a2, {eight}", f"ee.vld.l.64.xp q1, a3, {eight}"),
        (_widened("q0", "q2", "q5"), _widened("q1", "q2", "q5")),
        ("ee.vadds.s16 q0, q0, q6", "ssai 16", "ee.vadds.s16 q1, q1, q7"),
        ("ee.vmul.s16 q3, q0, q1", "ssai 0", "ee.vmul.s16 q2, q0, q1", "ee.vzip.16 q2, q3"),
        [f"ee.vst.128.ip {q}, {to}, 16" for q in ("q2", "q3")],
    ]
    scalars: list[Code] = []
    for first in (0, 2):
        pair = list(enumerate(("a13", "a14"), first))
        scalars += [f"l32i {total}, {products}, {4 * at}" for at, total in pair]
        scalars += when(first, f"addi {products}, {products}, 16")
        scalars += [outputs.multiply(total) for _, total in pair]
        scalars += [list(outputs.store(total, output, at)) for at, total in pair]
    return function(
        5,
        (
            (offsets, "ee.zero.q q5", f"movi {eight}, 8", f"mov {to}, {products}"),
            repeated(length // LANES, SPARE, vectors),
            outputs.start_channel(numbers),
            repeated(length // 4, to, [*scalars, f"addi {output}, {output}, 4"]),
        ),
    )
