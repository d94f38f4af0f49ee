"""How `dsp_patches` transforms its weights, and its inputs: first along y, and then along x."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_patches_methods import Method
from tmbench.compiler.engines.assembly.expressions import (
    Action,
    Step,
    Value,
    action,
    straight,
    value,
)
from tmbench.compiler.engines.assembly.thumb2 import (
    ALIGN,
    FARTHEST,
    Frame,
    advance,
    function,
    listed,
)
from tmbench.compiler.engines.assembly.thumb2_order import ordered
from tmbench.compiler.lowering import Assembly

SOURCE, TARGET = "r0", "r1"
VALUES = "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr"
STACK = Frame(end=1, groups_left=1, planes_left=1, spare=1)

# The taps of a 3x3 window, in the order in which the weights' transform first needs them.
TAP_ORDER = 0, 2, 1, 6, 8, 7, 3, 5, 4


@dataclass(frozen=True)
class Transforms:
    """A step is two input channels. Both factors of the products lie as [product, step, word]."""

    pipeline: str
    y: Method
    x: Method
    steps: int

    @cached_property
    def products(self) -> list[tuple[int, int]]:
        """The products in stored order. A sum's products lie together, as do a column's sums."""
        pairs = itertools.product(range(len(self.y.sum_of)), range(len(self.x.sum_of)))
        return sorted(pairs, key=lambda pair: (self.x.sum_of[pair[1]], self.y.sum_of[pair[0]]))

    @property
    def products_in_sums(self) -> list[int]:
        down, across = ([m.sum_of.count(n) for n in range(m.sums)] for m in (self.y, self.x))
        return [a * b for a in across for b in down]

    @property
    def group_words(self) -> int:
        """A group holds the inputs of two patches, and then the address of their outputs."""
        return 2 * self.steps * len(self.products) + 1

    def columns(self, groups: int) -> int:
        """Returns how many input pixels along x that many groups read."""
        return (2 * self.x.count * groups - 1) * self.x.stride + 3


class Stores:
    """Stores at any distance from a register, which moves when it must."""

    def __init__(self, register: str, name: str = "str"):
        self._register, self._name, self._moved = register, name, 0

    def store(self, stored: Value, offset: int) -> Action:
        is_near = 0 <= offset - self._moved <= FARTHEST
        move = () if is_near else self.move_to(offset - offset % (FARTHEST + 1))
        line = f"{self._name} {{0}}, [{self._register}, #{offset - self._moved}]"
        return action((move, line), stored)

    def move_to(self, offset: int) -> Code:
        distance, self._moved = offset - self._moved, offset
        return advance(self._register, distance)


def _widened(word: Value, half: int) -> Value:
    return value("sxtb16 {0}, {1}" + ", ror #8" * half, word)


@lru_cache(maxsize=16)
def transform_weights(k: Transforms) -> Assembly:
    """Takes a block of weights, where to write it, and the block's end. A pass does one step of two
    output channels, whose 18 taps lie two to a word."""
    stores = Stores(TARGET)
    order: list[Step] = []
    for lane in range(2):
        items = (9 * lane + TAP_ORDER.index(tap) for tap in range(9))
        taps = [_widened(value(f"ldr {{0}}, [{SOURCE}, #{i // 2 * 4}]"), i % 2) for i in items]
        rows = list(zip(*(k.y.weights(taps[x::3]) for x in range(3)), strict=True))
        for y, x in itertools.product(k.y.product_order, k.x.product_order):
            offset = 16 * k.steps * k.products.index((y, x)) + 4 * lane
            order.append(stores.store(k.x.weights(rows[y])[x], offset))
    moves = advance(SOURCE, 36), stores.move_to(8), f"ldr r2, {STACK('end')}"
    body = ordered(k.pipeline, straight(order, VALUES), moves)
    loop = ALIGN, "next_step:", body, f"cmp {SOURCE}, r2", "bne <-next_step"
    return function(3, ("push {r2, r3}", loop, "add sp, #8"))


@lru_cache(maxsize=16)
def transform_down(k: Transforms, groups: int) -> Assembly:
    """Takes an array of pointers: to where it writes, to the end of that, and to each input line.
    It makes a plane of [column, step] for each product along y. The even bytes of a word are one
    step, and the odd bytes the next."""
    end, *lines = VALUES[-1 - k.y.reach :]
    words = [value(f"ldr {{0}}, [{line}], #4") for line in lines]
    stores = Stores(TARGET)
    order: list[Step] = [*words]
    for half in range(2):
        factors = k.y.inputs([_widened(word, half) for word in words])
        plane = 4 * k.steps * k.columns(groups)
        order += (stores.store(factors[y], y * plane + 4 * half) for y in k.y.product_order)
    registers = (SOURCE, *VALUES[: -1 - k.y.reach])
    body = ordered(k.pipeline, straight(order, registers), stores.move_to(8))
    loop = ALIGN, "next_word:", body, f"cmp {TARGET}, {end}", "bne <-next_word"
    return function(1, (f"ldm r0, {listed((TARGET, end, *lines))}", loop))


@lru_cache(maxsize=16)
def transform_across(k: Transforms, groups: int) -> Assembly:
    """Takes the planes, and where to write the first group."""
    return function(2, (f"sub sp, #{STACK.size}", _planes(k, groups), f"add sp, #{STACK.size}"))


def _planes(k: Transforms, groups: int) -> Iterator[Code]:
    """One loop serves all planes, unless a stride puts their products at uneven distances."""
    planes, column = len(k.y.sum_of), 4 * k.steps
    group_columns = 2 * k.x.count * k.x.stride
    is_even = k.y.stride == k.x.stride == 1

    def repeat(name: str, count: int, *body: Code) -> Iterator[Code]:
        yield when(count > 1, f"movs r2, #{count}", f"{name}:", f"str r2, {STACK(name)}"), body
        yield when(count > 1, f"ldr r2, {STACK(name)}", "subs r2, #1", f"bne <-{name}")

    for y in range(1 if is_even else planes):
        steps = f"add lr, {SOURCE}, #{column}", ALIGN, "next_step:", _across_step(k, y)
        group = (
            (steps, f"cmp {SOURCE}, lr", "bne <-next_step"),
            advance(SOURCE, (group_columns - 1) * column),
            advance(TARGET, 4 * k.group_words - 8 * k.steps),
        )
        moves = (
            advance(SOURCE, (k.columns(groups) - groups * group_columns) * column),
            advance(TARGET, 8 * k.steps * is_even - 4 * k.group_words * groups),
        )
        plane = repeat("groups_left", groups, group), moves
        yield repeat("planes_left", planes if is_even else 1, plane)


def _across_step(k: Transforms, y: int) -> Code:
    loads = [value(f"ldr {{0}}, [{SOURCE}, #{4 * k.steps * x}]") for x in range(k.columns(1))]
    stores = Stores(TARGET)
    order: list[Step] = []
    for patch in range(2):
        read = loads[patch * k.x.count * k.x.stride :][: k.x.reach]
        order += read
        for x in k.x.product_order:
            offset = 8 * k.steps * k.products.index((y, x)) + 4 * patch
            order.append(stores.store(k.x.inputs(read)[x], offset))
    return ordered(k.pipeline, straight(order, VALUES[:-1]), advance(SOURCE, 4), stores.move_to(8))
