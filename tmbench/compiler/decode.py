"""Keeps a compressed constant compressed, and decodes it straight into its kernel's order.

The model's indices are regrouped into rows: the elements that share a look-up table, in the
order of their places in the buffer. So decoding writes a kernel's own packing directly, and
compressed weights need no kernels of their own.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tmbench.compiler import recode
from tmbench.compiler.code import Pointer, Run, constant, fill
from tmbench.compiler.lowering import Parameter
from tmbench.model.graph import Array, Coding, LookupTable, Tensor

_LONGEST_RUN = 32  # longer runs would unroll into too much code


def decode(tensor: Tensor, order: Array, destination: Pointer) -> list[Run]:
    """Returns calls that write the elements listed in `order` (-1 for a zero) to `destination`."""
    lookup = tensor.lookup
    assert lookup is not None
    order = order.ravel()
    if isinstance(lookup, Coding):
        values = tensor.values.ravel()[order]
        values[order < 0] = 0
        coded = recode.huffman_coded if lookup.method == "huffman" else recode.pruned
        return [replace(coded(tensor, values, destination), decodes=tensor)]
    calls = []
    if (zeros := np.flatnonzero(order < 0) * tensor.dtype.itemsize).size:
        first, end = int(zeros[0]), int(zeros[-1]) + tensor.dtype.itemsize
        calls.append(fill(replace(destination, offset=destination.offset + first), 0, end - first))
    alike = defaultdict(list)
    for table, places in _rows(tensor, lookup, order):
        alike[(places - places[0]).tobytes()].append((table, places))
    for rows in alike.values():
        places = np.stack([places for _, places in rows])
        tables = lookup.tables[[0] if lookup.axis is None else [table for table, _ in rows]]
        indices = lookup.indices.ravel()[order[places]]
        calls.append(_call(lookup.bits, indices, tables, places, destination))
    return [replace(call, decodes=tensor) for call in calls]


def _rows(tensor: Tensor, lookup: LookupTable, order: Array) -> Iterator[tuple[int, Array]]:
    """Yields each channel's number, with the places of its elements."""
    places = np.flatnonzero(order >= 0)
    if places.size == 0:
        return
    if lookup.axis is None and places.size == places[-1] + 1:
        yield 0, places
        return
    # With one table and padding, rows along the first axis still have a regular pattern.
    channels = np.unravel_index(order[places], tensor.shape)[lookup.axis or 0]
    by_channel = np.argsort(channels, kind="stable")
    numbers, starts = np.unique(channels[by_channel], return_index=True)
    yield from zip(numbers.tolist(), np.split(places[by_channel], starts[1:]), strict=True)


def _call(bits: int, indices: Array, tables: Array, places: Array, destination: Pointer) -> Run:
    rows, count = places.shape
    offset_type = np.uint16 if places.max() < 2**16 else np.uint32
    offsets = places[0] - places[0, 0]
    as_bits = np.unpackbits(indices[..., None], axis=2, count=bits, bitorder="little")
    packed = np.packbits(as_bits.reshape(rows, -1), axis=1, bitorder="little")
    arguments = (
        constant(packed),
        constant(tables),
        tables.shape[1] if len(tables) > 1 else 0,
        constant(places[:, 0].astype(offset_type)),
        rows,
        count,
        destination,
    )
    if pattern := _runs(offsets):
        run, pitch = pattern
        parameters: dict[str, Parameter] = {
            "bits": bits,
            "run": run,
            "places": tuple(offsets[:run].tolist()),
            "pitch": pitch,
            "unit": math.lcm(8, run),
        }
        return Run("decode.h", "decode_runs", parameters, arguments)
    scattered = (*arguments, constant(offsets.astype(offset_type)))
    return Run("decode.h", "decode_scattered", {"bits": bits}, scattered)


def _runs(offsets: Array) -> tuple[int, int] | None:
    """If the first `run` offsets repeat every `pitch` elements, returns (run, pitch)."""
    for run in range(1, min(_LONGEST_RUN, offsets.size) + 1):
        pitches = offsets[run:] - offsets[:-run]
        if math.lcm(8, run) <= _LONGEST_RUN and (pitches == pitches[:1]).all():
            return run, int(pitches[0] if pitches.size else offsets[-1] + 1)
    return None
