"""The order of loads and multiplications for one sum of vector products.

The inputs take turns in q0 and q1. Each multiplication also loads the input that its register
holds next, so the last two load the first inputs of the next sum. The weights are held in the other
six registers. Where there are too many, some are streamed: loaded anew for each sum, at least one
instruction before their use.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.engines.pie.assembly import advance

VECTOR = 16  # bytes
_LONGEST_STEP_BACK = 8  # vectors


def _streamed(count: int) -> range:
    """Returns which weights are streamed. If only every second one is, they all pass through q2.
    If they are neighbours, they need q3 too."""
    if count <= 6:
        return range(count, count)
    return range(1, 2 * (count - 5), 2) if count <= 10 else range(4, count)


def _held(count: int) -> list[int]:
    return [index for index in range(count) if index not in _streamed(count)]


def cycles(count: int) -> int:
    return count + len(_streamed(count))


def _register(index: int, count: int) -> str:
    if index in _streamed(count):
        return f"q{2 + (index - _streamed(count).start) % 2}"
    return f"q{7 - _held(count).index(index)}"


def hold_weights(count: int, weights: str) -> Code:
    """Loads the weights that stay in registers. The pointer ends at the first streamed one."""
    return [
        f"ee.vld.128.ip {_register(index, count)}, {weights}, {VECTOR * (following - index)}"
        for index, following in pairwise([*_held(count), _streamed(count).start])
    ]


def pass_weights(count: int, weights: str, spare: str) -> Code:
    """Moves the pointer from where `hold_weights` left it to the end of the weights."""
    return advance(weights, VECTOR * (count - _streamed(count).start), spare)


def input_steps(places: Sequence[int], next_sum: int) -> list[int]:
    """Returns how far the inputs' pointer moves after each load. The first one or two loads come
    before any sum, and the others are those that each sum makes."""
    count = len(places)
    loaded = [places[k + 2] if k + 2 < count else next_sum + places[k % 2] for k in range(count)]
    order = [*places[:2], *loaded, next_sum + loaded[0]]
    return [later - earlier for earlier, later in pairwise(order)]


def products(
    count: int, weights: str, spare: str, multiply: Callable[[int, str, str], str]
) -> Iterator[Code]:
    """`multiply` is given the product's number, and the registers of its input and its weights."""
    streamed = _streamed(count)
    for index in range(-1, count):
        if index >= 0:
            yield multiply(index, f"q{index % 2}", _register(index, count))
        if (wanted := index + 2) in streamed:
            step = streamed.step if wanted != streamed[-1] else streamed.start - wanted
            load = f"ee.vld.128.ip {_register(wanted, count)}, {weights}"
            if step >= -_LONGEST_STEP_BACK:
                yield f"{load}, {VECTOR * step}"
            else:
                yield f"{load}, 0", advance(weights, VECTOR * step, spare)
