"""A shorter way to make an output than that of outputs.py, for layers whose numbers allow it.

A sum is first moved up by some bits, which makes room for a fraction. TFLM's roundings and the zero
point can then all go into the bias: output = clamp(high_word((moved sum + offset) * multiplier) >>
shift), with one shift for the layer. An output rises in at most 255 steps, and each channel's
offset is chosen so that every step is at exactly the sum where TFLM has it. That needs negative
sums to be clamped away, since TFLM rounds those in the other direction.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.common.work import Work
from tmbench.compiler.engines.pie.outputs import BIAS, MULTIPLIER, Outputs, Table, table_for
from tmbench.model.graph import Array

_LONGEST_SHIFT = 23  # so that the numbers here fit in 64 bits
_USUAL_SHIFT = 15  # tried first, so that layers of one shape can share their code
_FAR = 2**40


@dataclass(frozen=True)
class FittedOutputs(Outputs):
    """An entry of the table is an offset and a multiplier."""

    up: int  # the bits by which a sum has yet to be moved
    shift: int

    def start_channel(self, table: str) -> Iterator[Code]:
        yield f"l32i {BIAS}, {table}, 0", f"l32i {MULTIPLIER}, {table}, 4"
        yield f"addi {table}, {table}, 8"

    def multiply(self, total: str) -> Code:
        moved = when(self.up, f"slli {total}, {total}, {self.up}")
        return moved, f"add {total}, {total}, {BIAS}", f"mulsh {total}, {total}, {MULTIPLIER}"

    def store(self, total: str, output: str, offset: int) -> Iterator[Code]:
        yield f"srai {total}, {total}, {self.shift}"
        yield from self.clamp_and_store(total, output, offset)


def best_outputs(work: Work, moved: int | None = None) -> tuple[Outputs, Table]:
    """Returns fitted outputs if every usual channel fits, and otherwise plain ones. Pass `moved`
    if the sums arrive already moved up by that many bits."""
    plain, table = Outputs.of(work.rescale), table_for(work)
    if plain.zero_point <= plain.low < plain.high and table.entries.any():
        channels = np.column_stack([table.entries, work.largest_sums]).tobytes()
        for bits in (moved,) if moved else (10, 11, 12, 9):
            if found := _fit(channels, plain, bits):
                bounds = plain.low, plain.high, plain.zero_point
                fitted = FittedOutputs(*bounds, 0 if moved else bits, found[1])
                return fitted, Table(found[0], table.unusual)
    return plain, table


@lru_cache(maxsize=512)  # the scheduler lowers a layer again for each number of rows that it tries
def _fit(channels: bytes, outputs: Outputs, bits: int) -> tuple[Array, int] | None:
    """Returns the table and the shift. `channels` has each one's plain entry and largest sum."""
    every = np.frombuffer(channels, np.int64).reshape(-1, 3)
    usual = every[:, 1] > 0
    first_words, multipliers, reach = every[usual].T[..., None]
    bias, shifts = first_words >> 8, first_words % 32 - 1

    # For each output above the lowest, the least sum that gives it.
    levels = np.arange(outputs.low + 1, outputs.high + 1)
    needed = ((2 * (levels - outputs.zero_point) - 1) << (30 + shifts)) - 2**30
    steps = -(-needed // multipliers) - bias

    longest = min(int(shifts.min()) + bits - 1, _LONGEST_SHIFT)
    for shift in dict.fromkeys((min(_USUAL_SHIFT, longest), longest)):
        nearest = multipliers >> (shifts + bits - 1 - shift)
        entries = _entries(steps, levels << (32 + shift), nearest, reach, 2**bits)
        if entries[:, 1].all():
            table = np.zeros((len(every), 2), np.int64)
            table[usual] = entries
            return table, shift
    return None


def _entries(steps: Array, products: Array, nearest: Array, reach: Array, unit: int) -> Array:
    """Returns each channel's offset and multiplier, or zeros if it does not fit. `products` has
    the least product that gives each output."""
    entries = np.zeros((len(steps), 2), np.int64)
    # A step that no sum can reach need only stay outside the range of the sums.
    at, below = np.maximum(steps, -reach), np.minimum(steps - 1, reach)
    for nudge in (0, 1, -1, 2, -2, 4, -4, 8, -8, 16, -16):
        left = np.flatnonzero(entries[:, 1] == 0)
        tried = np.clip(nearest[left] + nudge, 1, 2**31 - 1)
        starts = -(-products // tried)
        least = np.where(steps[left] > reach[left], -_FAR, starts - unit * at[left])
        most = np.where(steps[left] <= -reach[left], _FAR, starts - unit * below[left] - 1)
        least, most = least.max(axis=1), most.min(axis=1)
        offsets = np.clip(0, least, most)
        fits = (least <= most) & (abs(offsets) + unit * reach[left, 0] < 2**31)
        entries[left[fits]] = np.column_stack([offsets, tried])[fits]
    return entries
