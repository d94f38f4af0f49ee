"""Gives each block of memory an offset, knowing only sizes, lifetimes and allowed overlaps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
# (a, b): n says that block a may overlap block b if it starts at least n bytes before it.
# If n is negative, it may start that far inside it.
Leads = Mapping[tuple[int, int], int]
# For each block: its neighbours, and how far below or above each one's start it must start.
_Clearances = list[list[tuple[int, int, int]]]

# Retrying costs a whole placement each time, so it is kept to models of an ordinary size.
_MOST_BLOCKS_TO_RETRY = 500
_RETRIES = 6


class Block(NamedTuple):
    size: int
    first: int  # the steps in which it is live, both included
    last: int


class Packing(NamedTuple):
    offsets: tuple[int, ...]
    size: int
    peak: int | None  # the step that needs the most


def plan(blocks: Sequence[Block], leads: Leads) -> Packing:
    """Offsets are sums and differences of sizes and leads, so they share their alignment."""
    if not blocks:
        return Packing((), 0, None)
    needs = _needs(blocks, leads)
    sizes, least = [block.size for block in blocks], needs.max()
    best: Packing | None = None
    for offsets in _layouts(blocks, sizes, leads):
        size = int((offsets + sizes).max())
        if best is None or size < best.size:
            best = Packing(tuple(offsets.tolist()), size, int(needs.argmax()))
        if size <= least:
            break
    assert best is not None
    return best


def _needs(blocks: Sequence[Block], leads: Leads) -> Integers:
    """For each step, the bytes that no layout can go below."""
    changes = np.zeros(max(block.last for block in blocks) + 2, np.int64)
    for block in blocks:
        changes[block.first] += block.size
        changes[block.last + 1] -= block.size
    shared = np.zeros_like(changes)
    guests: dict[int, list[tuple[Block, int]]] = {}
    for (a, b), lead in leads.items():
        guests.setdefault(b, []).append((blocks[a], lead))
    for b, found in guests.items():
        steps = shared[min(block.first for block, _ in found) : blocks[b].last + 1]
        most = shared_bytes(blocks[b].size, ((block.size, lead) for block, lead in found))
        np.maximum(steps, most, out=steps)
    return np.asarray(changes.cumsum() - shared)


def shared_bytes(size: int, others: Iterable[tuple[int, int]]) -> int:
    """How many of a block's bytes other blocks can share, given the size and lead of each.

    The one that may reach furthest into the block lies highest, and the rest lie below it.
    """
    top, shared = size, 0
    for reach, other in sorted(((other - lead, other) for other, lead in others), reverse=True):
        end = max(min(top, reach), 0)
        shared += min(other, end)
        top = end - other
    return shared


def _layouts(blocks: Sequence[Block], sizes: list[int], leads: Leads) -> Iterator[Integers]:
    """No one greedy order suits every network, so several are tried."""
    neighbours = _neighbours(blocks)
    # An output that overlaps its input starts below it, so offsets fall as time goes on. Placing
    # blocks in the order of time therefore starts from the top.
    mirrored = {(b, a): n + blocks[b].size - blocks[a].size for (a, b), n in leads.items()}
    clearances = cache(lambda top: _clearances(sizes, neighbours, mirrored if top else leads))
    indices = range(len(blocks))
    largest_first = sorted(indices, key=lambda i: -blocks[i].size)
    reach = [0] * len(blocks)  # how far into another block each may reach
    for (a, _), lead in leads.items():
        reach[a] = max(reach[a], sizes[a] - lead)
    retries = _RETRIES if len(blocks) <= _MOST_BLOCKS_TO_RETRY else 0
    for order, from_top in (
        (sorted(indices, key=lambda i: (blocks[i].first, -reach[i], -blocks[i].last)), True),
        (sorted(indices, key=lambda i: (-blocks[i].last, blocks[i].first)), False),
        (largest_first, False),
        (largest_first, True),
    ):
        for _ in range(1 + retries):
            offsets = _place(order, clearances(from_top))
            ends = offsets + sizes
            yield ends.max() - ends if from_top else offsets
            highest = int(ends.argmax())
            if highest == order[0]:
                break
            order = [highest, *(i for i in order if i != highest)]


def _neighbours(blocks: Sequence[Block]) -> list[list[int]]:
    """For each block, those that are live at the same time, itself left out."""
    found: list[list[int]] = [[] for _ in blocks]
    live: list[int] = []
    for index in sorted(range(len(blocks)), key=lambda i: blocks[i].first):
        live = [other for other in live if blocks[other].last >= blocks[index].first]
        for other in live:
            found[other].append(index)
        found[index] += live
        live.append(index)
    return found


def _clearances(sizes: list[int], neighbours: list[list[int]], leads: Leads) -> _Clearances:
    found = [
        [(other, size, sizes[other]) for other in others]
        for size, others in zip(sizes, neighbours, strict=True)
    ]
    for a, b in (*leads, *(pair[::-1] for pair in leads)):
        if b in neighbours[a]:
            below, above = leads.get((a, b), sizes[a]), leads.get((b, a), sizes[b])
            found[a][neighbours[a].index(b)] = b, min(below, sizes[a]), min(above, sizes[b])
    return found


def _place(order: list[int], clearances: _Clearances) -> Integers:
    """Puts each block in turn at the lowest offset that the earlier ones leave."""
    offsets = [-1] * len(order)
    for index in order:
        # The block cannot start strictly between a low and its high.
        taken = [
            (at - below, at + above)
            for other, below, above in clearances[index]
            if (at := offsets[other]) >= 0
        ]
        offset = 0
        for low, high in sorted(taken):
            if low >= offset:
                break
            offset = max(offset, high)
        offsets[index] = offset
    return np.array(offsets, np.int64)
