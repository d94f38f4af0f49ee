"""Adjusts the operators that pick positions along an axis whose length has changed.

A file holds only numbers: 7 of 8 may mean the last position, or the eighth. So a range is carried
over only if it has one meaning, and any other is refused.
"""

from typing import NoReturn

from tmbench.converter.net import CannotMend, ints, with_input
from tmbench.model.editing import LinkedOperator
from tmbench.model.operators.shapes import strided_index, values


def adjusted_slice(op: LinkedOperator, old: LinkedOperator) -> LinkedOperator:
    if op.input(2).data is None or old.input(2).data is None:
        return op
    sizes, old_sizes = values(op, 2), values(old, 2)
    begins, old_begins = (values(o, 1) if o.input(1).data else None for o in (op, old))
    for axis, was, now in _changed_axes(op, old):
        size = sizes[axis]
        if size != old_sizes[axis] or (begins and old_begins and begins[axis] != old_begins[axis]):
            continue  # the model computes it from the new shape
        if size == was:
            sizes[axis] = now
        elif begins:
            begin = begins[axis]
            stop = was if size == -1 else begin + size
            if stop == was and _is_near_the_start(begin, 1, was):
                sizes[axis] = size if size == -1 else now - begin
            elif (begin, stop) != (0, 1) or not axis:
                _refuse(f"{begin}:{stop}", axis, was, now)
    return op if sizes == values(op, 2) else with_input(op, 2, ints(sizes))


def adjusted_strided_slice(op: LinkedOperator, old: LinkedOperator) -> LinkedOperator:
    if any(o.input(position).data is None for o in (op, old) for position in (1, 2, 3)):
        return op
    index, old_index, ends = strided_index(op), strided_index(old), values(op, 2)
    entries = _entry_of_each_axis(index, len(op.input(0).shape))
    for axis, was, now in _changed_axes(op, old):
        entry = entries[axis]
        if entry is None or index[entry] != old_index[entry]:
            continue
        part = index[entry]
        if isinstance(part, int):
            if part > 0 or not axis:
                _refuse(str(part), axis, was, now)
            continue
        begin, stop, step = part.start or 0, part.stop, part.step
        starts_alike = begin < 0 or _is_near_the_start(begin, abs(step), was)
        if step < 0:
            if (part.start is not None and begin >= 0) or (stop is not None and stop >= 0):
                _refuse(f"{begin}:{stop}:{step}", axis, was, now)
        elif starts_alike and (stop is None or stop < 0):
            continue
        elif starts_alike and stop >= was:
            ends[entry] += max(now - stop, 0)
        elif (begin, stop) != (0, 1) or not axis:
            _refuse(f"{begin}:{was if stop is None else stop}", axis, was, now)
    return op if ends == values(op, 2) else with_input(op, 2, ints(ends))


def require_other_axes(op: LinkedOperator, old: LinkedOperator) -> LinkedOperator:
    """Refuses an operator that lists fixed positions along an axis whose length has changed."""
    position = 2 if op.name == "DYNAMIC_UPDATE_SLICE" else 1
    listed, rank = op.input(position), len(op.input(0).shape)
    if listed.data is None or listed.data != old.input(position).data:
        return op
    if op.name == "SPLIT_V":
        axes = [values(op, 2)[0] % rank]
    elif op.name == "GATHER":
        is_first = not listed.values.any() and op.options["axis"] % rank
        axes = [] if is_first else [op.options["axis"] % rank]
    elif op.name == "GATHER_ND":
        axes = list(range(listed.shape[-1]))
    else:
        axes = [axis for axis, start in enumerate(values(op, 2)) if start]
    for axis, was, now in _changed_axes(op, old):
        if axis in axes:
            _refuse("fixed positions", axis, was, now)
    return op


def _changed_axes(op: LinkedOperator, old: LinkedOperator) -> list[tuple[int, int, int]]:
    """Returns each changed axis of the first input, with its old and its new length."""
    lengths = zip(old.input(0).shape, op.input(0).shape, strict=True)
    return [(axis, was, now) for axis, (was, now) in enumerate(lengths) if was != now]


def _is_near_the_start(begin: int, step: int, length: int) -> bool:
    """Whether `begin` surely counts from the start, as in x[1:] or x[1::2]. In an axis of length 2,
    x[1:] could as well mean the last position.
    """
    return begin < step or (begin == 1 and length > 2)


def _entry_of_each_axis(index: tuple[object, ...], rank: int) -> list[int | None]:
    """Finds each axis's entry in the index. An axis that the index leaves out gets None."""
    entries: list[int | None] = [n for n, part in enumerate(index) if part is not None]
    if ... not in index:
        return entries + [None] * (rank - len(entries))
    gap = entries.index(index.index(...))
    return [*entries[:gap], *[None] * (rank - len(entries) + 1), *entries[gap + 1 :]]


def _refuse(taken: str, axis: int, was: int, now: int) -> NoReturn:
    raise CannotMend(
        f"it picks {taken} out of {was} along axis {axis}, and the file does not tell what to pick "
        f"out of {now}. Export the model again with the new shape"
    )
