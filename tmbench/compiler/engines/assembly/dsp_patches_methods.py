"""Winograd's methods for three taps along one axis, which are all exact in integers.

Some neighbouring outputs take fewer products than three each, if the inputs d and the weights g are
first transformed. The products are added up over the input channels, in a few sums m, and the
outputs are made from those. Inputs and weights are pairs of 16-bit halves, and sums are words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.expressions import Value, value
from tmbench.compiler.engines.assembly.thumb2 import set_to

Values = Sequence[Value]


@dataclass(frozen=True)
class Method:
    stride: int
    count: int  # how many outputs it makes
    inputs: Callable[[Values], Values]  # turns their inputs into one factor of each product
    weights: Callable[[Values], Values]  # turns the three taps into the other factor
    sum_of: tuple[int, ...]  # the sum that each product is added to
    # Turns the sums into the outputs, and gives an order of work that keeps few values alive.
    outputs: Callable[[Values], tuple[Values, Values]]
    bias_factor: int  # every output includes sum 0 divided by this
    product_order: tuple[int, ...]  # in this order, the transforms keep few values alive

    @property
    def reach(self) -> int:
        return (self.count - 1) * self.stride + 3

    @property
    def sums(self) -> int:
        return max(self.sum_of) + 1


def _plus(a: Value, b: Value) -> Value:
    return value("sadd16 {0}, {1}, {2}", a, b)


def _minus(a: Value, b: Value) -> Value:
    return value("ssub16 {0}, {1}, {2}", a, b)


def _twice(a: Value) -> Value:
    return _plus(a, a)


def _word(name: str, a: Value, b: Value, shift: str = "") -> Value:
    return value(f"{name} {{0}}, {{1}}, {{2}}" + (shift and f", {shift}"), a, b)


def _two_inputs(d: Values) -> Values:
    return _plus(d[1], d[2]), _minus(d[2], d[1]), _minus(d[0], d[2]), _minus(d[1], d[3])


def _two_weights(g: Values) -> Values:
    ends = _plus(g[0], g[2])
    return _plus(ends, g[1]), _minus(ends, g[1]), g[0], g[2]


def _two_outputs(m: Values) -> tuple[Values, Values]:
    """The outputs are (m0 + m1) / 2 + m2 and (m0 + m1) / 2 - m1 - m3."""
    both, rest = _word("add", m[0], m[1]), _word("add", m[1], m[3])
    outputs = _word("add", m[2], both, "asr #1"), _word("rsb", rest, both, "asr #1")
    return outputs, (m[0], m[1], both, m[2], outputs[0], m[3], outputs[1])


def _four_inputs(d: Values) -> Values:
    even, odd = _minus(d[4], _twice(_twice(d[2]))), _minus(d[3], _twice(_twice(d[1])))
    near, far = _minus(d[4], d[2]), _twice(_minus(d[3], d[1]))
    first = _plus(_twice(_twice(_minus(d[0], d[2]))), near)
    last = _minus(_minus(d[5], d[3]), _twice(far))
    return _plus(even, odd), _minus(even, odd), _plus(near, far), _minus(near, far), last, first


def _four_weights(g: Values) -> Values:
    """Returns the polynomial g0 + g1 x + g2 x^2 at 1, -1, 2 and -2, and then g2 and g0."""
    ends, far, middle = _plus(g[0], g[2]), _plus(_twice(_twice(g[2])), g[0]), _twice(g[1])
    return (
        _plus(ends, g[1]),
        _minus(ends, g[1]),
        _plus(far, middle),
        _minus(far, middle),
        g[2],
        g[0],
    )


def _four_outputs(m: Values) -> tuple[Values, Values]:
    """With s, d = m0 +- m1 and t, e = m2 +- m3, the outputs are (t - 4 s + 6 m5) / 24,
    (e / 2 - d) / 6, (t - s) / 6 and (2 e - d) / 6 + m4. No division leaves a remainder, so a
    rounded product with 2^32 / 6 does it exactly."""
    sixth = value(set_to("{0}", round(2**32 / 6)))
    s, d = _word("add", m[0], m[1]), _word("sub", m[0], m[1])
    t, e = _word("add", m[2], m[3]), _word("sub", m[2], m[3])
    third, first = _word("sub", t, s), _word("sub", t, s, "lsl #2")
    second, fourth = _word("rsb", d, e, "asr #1"), _word("rsb", d, e, "lsl #1")
    whole_first = _word("add", first, _word("add", m[5], m[5], "lsl #1"), "lsl #1")
    outputs = (
        _word("smmulr", value("asr {0}, {1}, #2", whole_first), sixth),
        _word("smmulr", second, sixth),
        _word("smmulr", third, sixth),
        value("smmlar {0}, {1}, {2}, {3}", fourth, sixth, m[4]),
    )
    start = m[0], m[1], s, d, m[2], m[3], t, e, third, first, second, fourth
    return outputs, (*start, outputs[1], outputs[2], m[4], outputs[3], m[5], outputs[0])


def _strided_inputs(d: Values) -> Values:
    return d[2], _minus(d[0], d[2]), d[1], _minus(d[4], d[2]), d[3]


def _strided_weights(g: Values) -> Values:
    return _plus(g[0], g[2]), g[0], g[1], g[2], g[1]


def _strided_outputs(m: Values) -> tuple[Values, Values]:
    outputs = _word("add", m[1], m[0]), _word("add", m[2], m[0])
    return outputs, (m[0], m[1], outputs[0], m[2], outputs[1])


TWO = Method(1, 2, _two_inputs, _two_weights, (0, 1, 2, 3), _two_outputs, 2, (2, 3, 0, 1))
FOUR = Method(
    1, 4, _four_inputs, _four_weights, (0, 1, 2, 3, 4, 5), _four_outputs, -6, (5, 4, 0, 1, 2, 3)
)
STRIDED = Method(
    2, 2, _strided_inputs, _strided_weights, (0, 1, 1, 2, 2), _strided_outputs, 1, (1, 3, 0, 2, 4)
)
