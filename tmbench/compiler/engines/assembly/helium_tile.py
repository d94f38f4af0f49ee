"""The inner loops of `helium_tile`. For each tile of up to three rows, a first loop stores the
sums of all channels in scratch. A second loop, in helium_tile_outputs.py, turns them into outputs.

A dot product holds the multiplier for two cycles, and one other instruction can start in the
second. So the first loop is a run of dot products with one load or store in each gap between them.
"""

from collections.abc import Iterator

from tmbench.compiler.engines.assembly.code import Code, flattened, when
from tmbench.compiler.engines.assembly.helium_tile_outputs import all_outputs, outputs_loop
from tmbench.compiler.engines.assembly.helium_tile_shape import (
    OUTPUT,
    STACK,
    SUMS,
    TABLE,
    Tile,
    sums_address,
)
from tmbench.compiler.engines.assembly.helium_vectors import then_advance
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, advance, function, point, set_to
from tmbench.compiler.lowering import Assembly

# Two channels of each row. VMLADAV adds into even registers only, and is slow with lr.
TOTALS = ("r0", "r2"), ("r4", "r6"), ("r8", "r10")
ROWS = "r1", "r3", "r5"
WEIGHTS = "r7"
BLOCKS_LEFT = TABLE  # the table's address is loaded after the last block
INPUTS = ("q0", "q1", "q2"), ("q3", "q4", "q5")  # the second set holds a second step of each row
FACTORS = "q6", "q7"


def multiply(tile: Tile) -> Assembly:
    """Takes a pointer to the header's `Job`."""
    return function(1, _tiles(tile), vectors=8)


def _tiles(k: Tile) -> Iterator[Code]:
    yield f"ldm r0, {{{ROWS[0]}, r2, r3, r4, {WEIGHTS}, {SUMS}, {OUTPUT}}}", "push {r2, r3, r4}"
    is_straight = not (_sums_loop(k) or outputs_loop(k))
    yield when(is_straight, "mov lr, r2"), advance(SUMS, k.middle_row * k.sums_bytes)
    yield (point(ROWS[row], ROWS[0], row * k.row_step) for row in range(1, k.rows))
    yield ALIGN, "next_tile:", _first_loads(k), _all_sums(k)
    yield all_outputs(k, meanwhile=flattened(_to_next_tile(k)))
    if is_straight:
        yield "le lr, <-next_tile"
    else:
        yield f"ldr r0, {STACK('count')}", "subs r0, #1", f"str r0, {STACK('count')}"
        yield "bne <-next_tile"
    yield f"add sp, #{STACK.size}"


def _rows_ahead(k: Tile) -> range:
    """The rows whose first step is loaded before a block begins."""
    return range(0 if k.rows == 1 or k.holds_rows else 2)


def _first_loads(k: Tile) -> Iterator[Code]:
    if k.rows == 1:
        return
    yield _load_weights(k, 0), (_load_row(k, row, 0) for row in _rows_ahead(k))
    if k.holds_rows:
        stops = (*k.offsets, k.rows * k.row_step)
        for step in range(k.steps):
            distance = stops[step + 1] - stops[step]
            yield (_load(k, INPUTS[step][row], ROWS[row], distance) for row in range(k.rows))


def _to_next_tile(k: Tile) -> Iterator[Code]:
    """The last block has loaded ahead for one that does not come, which moved some pointers."""
    vectors = (k.channels + k.channels % 2) * k.steps + (k.rows > 1)
    yield advance(WEIGHTS, -vectors * k.unit)
    for row in range(0 if k.holds_rows else k.rows):
        yield advance(
            ROWS[row], k.rows * k.row_step - (k.offsets[1] if row in _rows_ahead(k) else 0)
        )


def _blocks(k: Tile) -> int:
    """A block is the channels whose sums are in registers together."""
    return (k.channels + k.channels % 2) // k.lanes


def _sums_loop(k: Tile) -> bool:
    """Whether the first loop is a real loop, which needs lr, and is not written out in full."""
    return _blocks(k) * k.steps > (16 if k.is_hot else 4) or not k.steps_unrolled


def _all_sums(k: Tile) -> Iterator[Code]:
    """Leaves SUMS and TABLE at their starts, for the second loop."""
    if not _sums_loop(k) or _blocks(k) < 2:
        yield (_block(k, k.lanes, is_first=number == 0) for number in range(_blocks(k)))
    elif k.steps_unrolled:
        yield set_to("lr", _blocks(k)), ALIGN, "next_block:"
        yield _block(k, k.lanes), "le lr, <-next_block"
    else:
        yield set_to(BLOCKS_LEFT, _blocks(k)), ALIGN, "next_block:"
        yield _block(k, k.lanes), f"subs {BLOCKS_LEFT}, #1", "bne <-next_block"
    left = (k.channels + k.channels % 2) % k.lanes
    yield when(left, _block(k, left)), f"ldr {TABLE}, {STACK('table')}"
    yield when(k.rows > 1, _store(k, k.rows - 1))
    yield advance(SUMS, -4 * (k.channels + k.channels % 2))


def _block(k: Tile, lanes: int, is_first: bool = False) -> Iterator[Code]:
    """Where the steps are a loop, the first two and the last three differ from those between."""

    def steps(*numbers: int) -> Iterator[Code]:
        for step in numbers:
            yield _step_of_rows(k, step, is_first) if k.rows > 1 else _step_of_one(k, step, lanes)

    if k.steps_unrolled:
        yield steps(*range(k.steps))
    else:
        yield steps(0, 1), set_to("lr", k.steps - 5), ALIGN
        yield "next_step:", steps(2), "le lr, <-next_step"
        yield steps(*range(k.steps - 3, k.steps))


def _step_of_rows(k: Tile, step: int, is_first_block: bool) -> Iterator[Code]:
    """Two channels of each row.

    The last row's sums are stored during the next block. So in a loop, the first block stores
    two meaningless words, at a place that the last block then overwrites.
    """
    stores: list[Code] = [() for _ in range(2 * k.rows)]
    if step == 0 and not is_first_block:
        stores[1] = _store(k, k.rows - 1)
    if step == k.steps - 1:
        stores[-1] = _store(k, k.rows - 2)
        stores[2] = when(k.rows == 3, _store(k, 0))
    inputs = INPUTS[step if k.holds_rows else 0]
    for gap, (store, load) in enumerate(zip(stores, _loads_in_gaps(k, step), strict=True)):
        row, lane = divmod(gap, 2)
        yield _dot(k, step, TOTALS[row][lane], inputs[row], FACTORS[lane]), store, load


def _loads_in_gaps(k: Tile, step: int) -> list[Code]:
    """What is loaded after each dot product of a step.

    Three rows leave one gap free in each step, but a block's end needs three for its stores. So
    the third row's load falls a step behind there, and catches up in the next block's second step.
    """

    def row(number: int, of_step: int) -> Code:
        return when(not k.holds_rows, _load_row(k, number, of_step % k.steps))

    second_weights, next_weights = _load_weights(k, 1), _load_weights(k, 0)
    next_0, next_1 = row(0, step + 1), row(1, step + 1)
    if k.rows == 2:
        return [second_weights, next_0, next_weights, next_1]
    if step == 0:
        return [second_weights, (), row(2, step), next_0, next_weights, next_1]
    next_2 = when(step < k.steps - 1, row(2, step + 1))
    if step == 1:
        return [second_weights, row(2, step), next_0, next_1, next_weights, next_2]
    return [second_weights, next_0, (), next_1, next_weights, next_2]


def _step_of_one(k: Tile, step: int, lanes: int) -> Iterator[Code]:
    yield _load_row(k, 0, step)
    for totals in TOTALS[: lanes // 2]:
        for lane, total in enumerate(totals):
            yield _load_weights(k, lane), _dot(k, step, total, INPUTS[0][0], FACTORS[lane])
        yield when(step == k.steps - 1, f"strd {', '.join(totals)}, [{SUMS}], #8")


def _dot(k: Tile, step: int, total: str, inputs: str, factors: str) -> Code:
    return f"{'vmladava' if step else 'vmladav'}.s{128 // k.unit} {total}, {inputs}, {factors}"


def _store(k: Tile, row: int) -> Code:
    return f"strd {', '.join(TOTALS[row])}, {sums_address(k, row, 8)}"


def _load(k: Tile, vector: str, pointer: str, distance: int) -> Code:
    """Then moves the pointer. Fewer than 16 positions are widened to fill the vector."""
    lanes = "8" if k.unit == 16 else f"s{128 // k.unit}"
    return then_advance(f"vldrb.{lanes} {vector}", pointer, distance)


def _load_weights(k: Tile, lane: int) -> Code:
    return _load(k, FACTORS[lane], WEIGHTS, k.unit)


def _load_row(k: Tile, row: int, step: int) -> Code:
    """After the last step, the pointer is back at the first."""
    distance = k.offsets[(step + 1) % k.steps] - k.offsets[step]
    return _load(k, INPUTS[0][row], ROWS[row], distance)
