"""Encodes Huffman-coded and pruned constants again, in the order that their kernel wants."""

import heapq
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tmbench.compiler.code import Pointer, Run, constant
from tmbench.model.graph import Array, Tensor

_WINDOW_BITS = 24  # as in kernels/decode.h; no code is longer
_RAREST = 2**-15  # rarer values count as this share of all, so that their codes fit the window


class _Code(NamedTuple):
    """A canonical Huffman code: codes count up, the short ones first."""

    symbols: Array  # sorted by value
    lengths: Array
    starts: Array  # each symbol's code, at the top of the window


def pruned(tensor: Tensor, values: Array, destination: Pointer) -> Run:
    """Stores a mask, least significant bit first, and the elements that are not the commonest."""
    words = values.view(f"u{values.itemsize}")
    distinct, counts = np.unique(words, return_counts=True)
    filler = distinct[counts.argmax()]
    mask = np.packbits(words != filler, bitorder="little")
    kept = np.append(filler, words[words != filler]).view(tensor.dtype)
    arguments = constant(mask), constant(kept), values.size, destination
    return Run("decode.h", "decode_pruned", {}, arguments)


def huffman_coded(tensor: Tensor, values: Array, destination: Pointer) -> Run:
    """Every block of a tensor has the same code, so its tables are stored once."""
    code = _code(tensor.dtype.name, tensor.values.tobytes())
    which = np.searchsorted(code.symbols, values)
    windows = np.unpackbits(code.starts[which].astype(">u4").view(np.uint8)).reshape(-1, 32)
    bits = windows[:, -_WINDOW_BITS:][np.arange(_WINDOW_BITS) < code.lengths[which, None]]
    stream = np.append(np.packbits(bits), np.zeros(_WINDOW_BITS // 8, np.uint8))
    order = np.argsort(code.starts)
    lengths, firsts = np.unique(code.lengths[order], return_index=True)
    starts = code.starts[order][firsts]
    shifts = _WINDOW_BITS - lengths
    rows = np.stack([[*starts[1:], 2**_WINDOW_BITS], shifts, firsts - (starts >> shifts)], 1)
    tables = constant(rows.astype(np.int32)), constant(code.symbols[order])
    arguments = constant(stream), *tables, values.size, destination
    return Run("decode.h", "decode_huffman", {}, arguments)


@lru_cache(maxsize=4)
def _code(type: str, data: bytes) -> _Code:
    values = np.append(np.frombuffer(data, type), np.zeros(1, type))  # kernels pad with zeros
    symbols, counts = np.unique(values, return_counts=True)
    heap = [(max(n, values.size * _RAREST), [i]) for i, n in enumerate(counts.tolist())]
    heapq.heapify(heap)
    lengths = np.full(len(symbols), int(len(symbols) == 1))
    while len(heap) > 1:
        (a, these), (b, those) = heapq.heappop(heap), heapq.heappop(heap)
        lengths[these + those] += 1
        heapq.heappush(heap, (a + b, these + those))
    assert lengths.max() <= _WINDOW_BITS
    order = np.argsort(lengths, kind="stable")
    spans = 1 << (_WINDOW_BITS - lengths[order])
    starts = np.empty_like(spans)
    starts[order] = np.cumsum(spans) - spans
    return _Code(symbols, lengths, starts)
