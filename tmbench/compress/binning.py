"""Picks the values of a look-up table by one-dimensional k-means, for all channels at once."""

import numpy as np

from tmbench.model.graph import Array, LookupTable

_MOST_ROUNDS = 200
# Where the first guess lies between even steps (0) and equal counts (1). Weights are bell-shaped,
# so the best table is in between, and k-means finds only the optimum nearest to its start.
_STARTS = (0.0, 0.35, 0.7, 1.0)


def bin_weights(values: Array, bits: int, axis: int | None) -> LookupTable:
    """Makes one table for each position along `axis`. A channel with few values loses nothing."""
    moved = values[None] if axis is None else np.moveaxis(values, axis, 0)
    rows = moved.reshape(len(moved), -1)
    ordered = np.sort(rows, axis=1)
    distinct = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    stride = min(2**bits, int(distinct.max()))
    tables = _centres(ordered.astype(np.float64), stride, whole=values.dtype.kind == "i")
    tables = tables.astype(values.dtype)
    indices = np.empty(rows.shape, np.uint8)
    for channel, (row, table) in enumerate(zip(rows, tables, strict=True)):
        if distinct[channel] <= stride:
            table[:] = np.pad(np.unique(row), (0, int(stride - distinct[channel])), "edge")
        indices[channel] = np.searchsorted(_midpoints(table.astype(np.float64)), row)
    shaped = indices.reshape(moved.shape)
    return LookupTable(
        bits, shaped[0] if axis is None else np.moveaxis(shaped, 0, axis), tables, axis
    )


def _midpoints(centres: Array) -> Array:
    return np.asarray((centres[..., 1:] + centres[..., :-1]) / 2)


def _centres(ordered: Array, count: int, *, whole: bool) -> Array:
    """Picks, for each sorted row, `count` rising values that leave a small squared error."""
    channels, length = ordered.shape
    low, span = ordered[:, :1], ordered[:, -1:] - ordered[:, :1]
    row = np.arange(channels)[:, None]
    sums = np.pad(ordered.cumsum(axis=1), ((0, 0), (1, 0)))

    def keys(values: Array) -> Array:
        """Puts each row in a range of its own, so that one search serves them all."""
        return np.asarray((values - low) / np.where(span > 0, span, 1) + 2 * row)

    sorted_keys = keys(ordered).ravel()

    def clusters(centres: Array) -> tuple[Array, Array]:
        cuts = np.searchsorted(sorted_keys, keys(_midpoints(centres)), "right") - row * length
        edges = np.hstack([np.zeros_like(row), cuts.clip(0, length), np.full_like(row, length)])
        return np.diff(edges), np.diff(sums[row, edges])

    fractions = (np.arange(count) + 0.5) / count
    even, equal = low + span * fractions, ordered[:, (fractions * length).astype(int)]
    candidates, errors = [], []
    for start in _STARTS:
        centres = even + start * (equal - even)
        for _ in range(_MOST_ROUNDS):
            sizes, totals = clusters(centres)
            previous, centres = centres, np.where(sizes, totals / sizes.clip(1), centres)
            if np.array_equal(previous, centres):
                break
        centres = np.sort(centres.round() if whole else centres)
        sizes, totals = clusters(centres)
        candidates.append(centres)
        # The squared error, without a constant term.
        errors.append((sizes * centres**2 - 2 * totals * centres).sum(axis=1))
    return np.asarray(np.stack(candidates)[np.argmin(errors, axis=0), row.ravel()])
