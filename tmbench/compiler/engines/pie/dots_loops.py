"""The inner loops of `pie_dots`: each channel in turn, for all the rows of a tile."""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.pie import products
from tmbench.compiler.engines.pie.assembly import (
    LARGEST_BYTE_OFFSET,
    advance,
    counted,
    fits_a_loop,
    function,
    repeated,
)
from tmbench.compiler.engines.pie.outputs import SPARE, Outputs
from tmbench.compiler.engines.pie.products import VECTOR
from tmbench.compiler.lowering import Assembly

TILE, WEIGHTS, TABLE, OUTPUT = "a2", "a3", "a4", "a5"
CHANNELS, ROW, TO, TOTAL, COUNT = "a6", "a8", "a9", "a13", "a14"

MOST_UNROLLED_VECTORS = 24
_MOST_UNROLLED_ROWS = 6


@dataclass(frozen=True)
class Tile:
    outputs: Outputs
    vectors: int  # in a row
    rows: int
    channels: int
    output_step: int

    @property
    def together(self) -> int:
        """The number of rows in one pass of the loop, which moves the output's pointer once."""
        most = min(_MOST_UNROLLED_ROWS, 1 + LARGEST_BYTE_OFFSET // self.output_step)
        counts = (count for count in range(most, 1, -1) if self.rows % count == 0)
        return next((count for count in counts if fits_a_loop(_rows(self, count))), 1)


def multiply(tile: Tile) -> Assembly:
    """Takes the tile, the weights, the table and the output. It reads two vectors past the tile."""
    start = f"mov {ROW}, {TILE}", f"mov {TO}, {OUTPUT}", f"addi {OUTPUT}, {OUTPUT}, 1"
    rows = _short_rows(tile) if tile.vectors <= MOST_UNROLLED_VECTORS else _long_rows(tile)
    channel = start, tile.outputs.start_channel(TABLE), rows
    return function(4, ("ee.zero.accx", counted(tile.channels, CHANNELS, "channel", channel)))


def _steps(tile: Tile) -> list[int]:
    return products.input_steps(range(0, VECTOR * tile.vectors, VECTOR), VECTOR * tile.vectors)


def _short_rows(tile: Tile) -> Iterator[Code]:
    first_steps, together = _steps(tile)[: min(tile.vectors, 2)], tile.together
    yield (f"ee.vld.128.ip q{index}, {ROW}, {step}" for index, step in enumerate(first_steps))
    yield products.hold_weights(tile.vectors, WEIGHTS)
    passes = tile.rows // together
    yield when(passes > 1, advance(TO, -together * tile.output_step, SPARE))
    yield repeated(passes, COUNT, _rows(tile, together))
    yield products.pass_weights(tile.vectors, WEIGHTS, SPARE)


def _rows(tile: Tile, count: int) -> list[Code]:
    """Each row's products fill the wait for the scalar multiplication of the row before."""
    steps = _steps(tile)[-tile.vectors :]

    def multiply_and_load(index: int, inputs: str, weights: str) -> str:
        return f"ee.vmulas.s8.accx.ld.ip {inputs}, {ROW}, {steps[index]}, {inputs}, {weights}"

    dot = list(products.products(tile.vectors, WEIGHTS, SPARE, multiply_and_load))
    lines: list[Code] = [dot, advance(TO, count * tile.output_step, SPARE)]
    if count == tile.rows:
        lines.pop()
    for row in range(count):
        scale, clear = tile.outputs.multiply(TOTAL), "ee.zero.accx"
        lines += [f"rur.accx_0 {TOTAL}", (clear, scale, dot) if row + 1 < count else (scale, clear)]
        lines += tile.outputs.store(TOTAL, TO, row * tile.output_step)
    return lines


def _long_rows(tile: Tile) -> Iterator[Code]:
    """No weights stay in registers, and the zero-overhead loop is the one along a row."""

    def step(turn: int) -> Code:
        inputs, weights = f"q{turn}", f"q{2 + turn}"
        return (
            f"ee.vmulas.s8.accx.ld.ip {inputs}, {ROW}, {VECTOR}, {inputs}, {weights}",
            f"ee.vld.128.ip {weights}, {WEIGHTS}, {VECTOR}",
        )

    odd, depth = tile.vectors % 2, VECTOR * tile.vectors
    row = (
        [
            f"ee.vld.128.ip q{index}, {ROW if index < 2 else WEIGHTS}, {VECTOR}"
            for index in range(4)
        ],
        repeated(tile.vectors // 2 - 1, TOTAL, [step(0), step(1)]),
        step(0) if odd else "ee.vmulas.s8.accx q0, q2",
        "ee.vmulas.s8.accx q1, q3",
        when(odd, "ee.vmulas.s8.accx q0, q2"),
        when(tile.rows > 1, advance(WEIGHTS, -depth, SPARE)),
        (f"rur.accx_0 {TOTAL}", tile.outputs.multiply(TOTAL), "ee.zero.accx"),
        tile.outputs.store(TOTAL, TO, 0),
        when(tile.rows > 1, advance(TO, tile.output_step, SPARE)),
    )
    yield counted(tile.rows, COUNT, "row", row)
    yield when(tile.rows > 1, advance(WEIGHTS, depth, SPARE))
