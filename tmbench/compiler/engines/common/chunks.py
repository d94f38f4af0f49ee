"""Cuts the weights of `scalar_chunks` into chunks: runs of positions whose sum fits 16 bits,
whatever the inputs are."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tmbench.compiler.engines.common.tiles import padded
from tmbench.model.graph import Array

HALF = 2**15  # each chunk's sum starts at this, so that its lower half is never negative
_LONGEST = 9  # the most positions in a chunk
# For each length, the byte that announces such a chunk. Length 0 marks the end of a block. The byte
# says where the code for that length is: see chunk_code() in simd/riscv_chunks.h.
_CODES = np.cumsum([0, 1, *((68 * length + 96 + 15) // 16 for length in range(1, _LONGEST))])
# A chunk ends where either of its block's two channels needs it to. So each channel is matched with
# one whose chunks end at similar places, which saves about 7% of the chunks. With few positions,
# finding each channel's output costs more than that. With many, matching is slow and gains little.
_MATCHED_DEPTHS, _MATCHED_AMONG = range(16, 257), 128


@dataclass(frozen=True)
class Chunks:
    stream: Array  # for each block of two channels: each chunk's code and weights, then an end code
    counts: Array  # how many chunks each block has
    order: Array  # the channels, block after block
    matched: bool  # whether that order differs from the model's


def chunks_of(weights: Array) -> Chunks:
    """`weights` has a row for each channel."""
    return _chunks_of(weights.astype(np.int8).tobytes(), weights.shape[1])


@lru_cache(maxsize=256)  # the scheduler lowers a layer again for each number of rows that it tries
def _chunks_of(data: bytes, depth: int) -> Chunks:
    weights = np.frombuffer(data, np.int8).reshape(-1, depth)
    matched = depth in _MATCHED_DEPTHS and len(weights) % 2 == 0 and len(weights) > 2
    order = np.arange(len(weights))
    weights = padded(weights, 2, 1, 0)
    longest = _longest_chunks(weights)
    if matched:
        firsts = range(0, len(weights), _MATCHED_AMONG)
        order = np.concatenate([n + _matches(longest[n : n + _MATCHED_AMONG]) for n in firsts])
        weights, longest = weights[order], longest[order]
    starting = _starts(np.minimum(longest[::2], longest[1::2]))

    # Each position gets a code and two weights, and `kept` says which of those are stored. One more
    # position holds the code that ends the block, and the distances to the block's two channels.
    positions = np.pad(weights.reshape(-1, 2, depth).swapaxes(1, 2), ((0, 0), (0, 1), (1, 0)))
    positions[:, :, 0] = _CODES[starting].astype(np.uint8).view(np.int8)
    kept = np.ones(positions.shape, bool)
    kept[:, :depth, 0] = starting[:, :depth] > 0
    kept[:, depth, 1:] = matched
    if matched:
        positions[:, depth, 1:] = order.reshape(-1, 2) - np.arange(0, len(order), 2)[:, None]
    return Chunks(positions[kept], np.count_nonzero(starting, axis=1), order, matched)


def _longest_chunks(weights: Array) -> Array:
    """Returns the longest chunk that can start at each position of each channel, and a last 0."""
    wide = weights.astype(np.int32)
    both = np.maximum(127 * wide, -128 * wide), np.maximum(128 * wide, -127 * wide)
    highest, lowest = (np.pad(part, ((0, 0), (1, 0))).cumsum(axis=1) for part in both)
    longest = np.zeros(highest.shape, np.int8)
    for length in range(1, min(_LONGEST, weights.shape[1]) + 1):
        fit = highest[:, length:] - highest[:, :-length] < HALF
        fit &= lowest[:, length:] - lowest[:, :-length] <= HALF
        longest[:, : fit.shape[1]] += fit
    return longest


def _starts(longest: Array) -> Array:
    """Returns the length of the chunk that starts at each position, or 0 where none does."""
    starting = np.zeros(longest.size, np.int8)
    at = np.arange(0, longest.size, longest.shape[1])
    while (taken := longest.ravel()[at]).any():
        starting[at] = taken
        at += taken
    return starting.reshape(longest.shape)


def _matches(longest: Array) -> Array:
    """Returns the channels in pairs. It first takes the two that cost each other fewest chunks."""
    firsts, seconds = np.triu_indices(len(longest), 1)
    alone = np.count_nonzero(_starts(longest), axis=1)
    together = np.count_nonzero(_starts(np.minimum(longest[firsts], longest[seconds])), axis=1)
    best = np.argsort(2 * together - alone[firsts] - alone[seconds], kind="stable")
    taken: dict[int, None] = {}
    for first, second in zip(firsts[best].tolist(), seconds[best].tolist(), strict=True):
        if first not in taken and second not in taken:
            taken |= {first: None, second: None}
    return np.array(list(taken))
