"""The second inner loop of `helium_tile`, which turns a tile's sums into outputs.

It takes eight channels of all rows at a time: a vector of the four even ones and a vector of the
four odd ones. For each four, the table has their biases and, unless the layer is uniform, their
multipliers and powers of two.

A vector instruction holds its unit for two cycles, so neighbours use different units: loads and
stores, multiplications, or the rest. To mix them evenly, the work on the next even channels starts
while the last eight are still being narrowed and stored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, flattened, when
from tmbench.compiler.engines.assembly.helium_order import in_good_order
from tmbench.compiler.engines.assembly.helium_tile_shape import (
    OUTPUT,
    STACK,
    SUMS,
    TABLE,
    Tile,
    sums_address,
)
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, advance, point, set_to

OUTPUTS = "r0", "r2", "r4"  # one for each row
ZERO, ONE = "r6", "r8"
UNIFORM_MULTIPLIER, UNIFORM_POWER = "r10", "q7"
EVEN, ODD = ("q0", "q1", "q2"), ("q3", "q4", "q5")  # one for each row


@dataclass(frozen=True)
class _Four:
    """The steps that rescale four channels. Those of a row that the tile lacks give no code."""

    k: Tile
    sums: Sequence[str]  # the vector of each row
    biases: str
    multipliers: str
    powers: str

    def load_biases(self) -> Code:
        return when(self.sums, f"vldrw.32 {self.biases}, [{TABLE}], #16")

    def load_multipliers(self) -> Code:
        return self._load_scales(self.multipliers)

    def load_powers(self) -> Code:
        return self._load_scales(self.powers)

    def _load_scales(self, vector: str) -> Code:
        return when(self.sums and not self.k.uniform, f"vldrw.32 {vector}, [{TABLE}], #16")

    def of(self, row: int) -> Sequence[str]:
        return self.sums[row : row + 1]

    def load(self, row: int) -> Code:
        return [f"vldrw.32 {sums}, {sums_address(self.k, row, 16)}" for sums in self.of(row)]

    def add(self, row: int) -> Code:
        return [f"vadd.i32 {sums}, {sums}, {self.biases}" for sums in self.of(row)]

    def scale(self, row: int) -> Code:
        return [f"vqrdmulh.s32 {sums}, {sums}, {self.multipliers}" for sums in self.of(row)]

    def lower(self, row: int) -> Code:
        return [self.k.output.lower_negatives(sums, ONE) for sums in self.of(row)]

    def shift(self, row: int) -> Code:
        return [self.k.output.shift_and_add(sums, self.powers, ZERO) for sums in self.of(row)]

    def narrow(self, row: int) -> Code:
        """Into its half of the 16-bit lanes of the row's even vector."""
        return [f"vqmovn{'b' if s in EVEN else 't'}.s32 {EVEN[row]}, {s}" for s in self.of(row)]


def _four(k: Tile, sums: Sequence[str]) -> _Four:
    if k.uniform:
        return _Four(k, sums[: k.rows], "q6", UNIFORM_MULTIPLIER, UNIFORM_POWER)
    first, second = ("q7", "q6") if sums == ODD else ("q6", "q7")
    return _Four(k, sums[: k.rows], first, second, first)


def outputs_loop(k: Tile) -> bool:
    """Whether this is a real loop, which needs lr, and is not written out in full."""
    return k.channels // 8 > (4 if k.is_hot else 1)


def all_outputs(k: Tile, meanwhile: Sequence[str]) -> Iterator[Code]:
    """Moves TABLE, and leaves OUTPUT and SUMS ready for the next tile. `meanwhile` is scalar code,
    which it puts where the vector units would wait."""
    eights, left = divmod(k.channels, 8)
    step = k.output_step * k.output.size
    closing: Iterator[Code] = iter(
        [*meanwhile, *advance(OUTPUT, k.rows * step), *advance(SUMS, -k.sums_bytes)]
    )
    if k.uniform:
        yield f"ldr {ZERO}, {STACK('scale')}", f"ldrd {UNIFORM_MULTIPLIER}, {ZERO}, [{ZERO}]"
        yield f"vdup.32 {UNIFORM_POWER}, {ZERO}"
    yield _four(k, EVEN).load_biases(), when(not k.output.rescale.rectified, f"mov {ONE}, #1")
    yield f"mov {ZERO}, #{k.output.rescale.zero_point}"
    yield (point(OUTPUTS[row], OUTPUT, row * step) for row in range(k.rows))
    if k.is_hot:
        yield _start(k), _repeated(k, eights if left else eights - 1, _eight(k))
        yield when(not left, _eight(k, closing))
    else:  # shorter code, in which the eights do not overlap
        eight = in_good_order((_start(k), _eight(k, iter(()))))
        yield _repeated(k, eights, eight), when(left, _start(k))
    yield when(left > 4, _up_to_four(k, 4), _start(k)), when(left, _up_to_four(k, left % 4 or 4))
    yield closing


def _repeated(k: Tile, count: int, body: Code) -> Code:
    if outputs_loop(k):
        return set_to("lr", count), ALIGN, "next_eight:", body, "le lr, <-next_eight"
    return flattened(body) * count


def _start(k: Tile) -> Iterator[Code]:
    """Begins four channels whose biases are loaded, as far as `_eight` does for the next."""
    even = _four(k, EVEN)
    yield even.load(0), even.add(0)
    yield even.load_multipliers(), even.scale(0), even.load(1), even.lower(0), even.add(1)
    yield even.scale(1), even.load(2), even.lower(1), even.add(2), even.load_powers()
    yield even.scale(2)


def _eight(k: Tile, closing: Iterator[Code] | None = None) -> Iterator[Code]:
    """Finishes eight channels, and begins the next four. If it is given `closing` code, it
    only loads their biases, and takes as much of that code as fits in its waits."""
    even, odd = _four(k, EVEN), _four(k, ODD)
    later = _four(k, () if closing else EVEN)

    def wait() -> Code:
        return next(closing, ()) if closing else ()

    def limit(row: int) -> Code:
        """Frees the row's even vector: bytes move to the odd one, and int16 values are stored."""
        if row >= k.rows:
            return ()
        if k.output.size == 1:
            return k.output.clamp(EVEN[row], ODD[row]), f"vqmovnb.s16 {ODD[row]}, {EVEN[row]}"
        return k.output.clamp(EVEN[row], ODD[row]), f"vstrh.16 {EVEN[row]}, [{OUTPUTS[row]}], #16"

    def store(row: int) -> Code:
        is_due = row < k.rows and k.output.size == 1
        return when(is_due, f"vstrb.16 {ODD[row]}, [{OUTPUTS[row]}], #8")

    yield even.shift(0), odd.load_biases(), even.shift(1), odd.load(0), even.lower(2), odd.add(0)
    yield odd.load(1), even.shift(2), odd.add(1), odd.load_multipliers(), odd.scale(0)
    yield odd.load(2), odd.lower(0), odd.add(2), odd.scale(1), odd.load_powers(), odd.lower(1)
    yield even.narrow(0), odd.scale(2), even.narrow(1), odd.shift(0), even.narrow(2), odd.lower(2)
    yield even.load_biases(), odd.shift(1), odd.narrow(0), odd.shift(2), odd.narrow(1)
    yield later.load_multipliers(), wait(), limit(0), later.load(0), wait(), odd.narrow(2), store(0)
    yield later.add(0), later.scale(0), limit(1), later.lower(0), later.load(1), wait(), limit(2)
    yield store(1), later.add(1), later.scale(1), later.load(2), later.lower(1), later.add(2)
    yield later.load_powers(), later.scale(2), wait(), store(2)


def _up_to_four(k: Tile, count: int) -> Iterator[Code]:
    """Finishes channels that are left over. Only the very last of them can be fewer than four."""
    even, size = _four(k, EVEN), k.output.size
    yield even.shift(0), even.lower(2), even.narrow(0), even.shift(1), even.shift(2)
    yield when(count == 4, even.load_biases())
    yield even.narrow(1), when(count < 4, f"movs {ZERO}, #{count}"), even.narrow(2)
    yield when(count < 4, f"vctp.32 {ZERO}")
    yield (k.output.limit(values, ODD[0]) for values in even.sums)
    store = f"{'vstrb' if size == 1 else 'vstrh'}{'t' * (count < 4)}.32"
    for values, pointer in zip(even.sums, OUTPUTS, strict=False):
        yield when(count < 4, "vpst"), f"{store} {values}, [{pointer}], #{4 * size}"
