"""Works out the new target shape of a RESHAPE whose input has changed shape."""

import math
from dataclasses import replace

from tmbench.converter.net import CannotMend, ints
from tmbench.model.editing import LinkedOperator
from tmbench.model.operators.shapes import Shape, reshape_target


def adjusted_reshape(op: LinkedOperator, old: LinkedOperator, only_batch: bool) -> LinkedOperator:
    was, now, made = old.input(0).shape, op.input(0).shape, old.output.shape
    target, old_target = reshape_target(op), reshape_target(old)
    # A RESHAPE that kept the batch goes on keeping it, whichever length it leaves open.
    kept = int(bool(was) and made[:1] == was[:1])
    if target[kept:] != old_target[kept:] and math.prod(target) == math.prod(now):
        return op  # the model computes it from the new shape
    rest = _lengths(was[kept:], now[kept:], made[kept:], target[kept:], only_batch)
    if rest is None and target[kept:] != old_target[kept:]:
        return op
    if rest is None:
        raise CannotMend(
            f"it reshapes {list(was)} to a fixed {list(made)}, and would get {list(now)}"
        )
    shape = [*now[:kept], *rest]
    if all(given in (-1, length) for given, length in zip(target, shape, strict=True)):
        return op
    return replace(op, inputs=(op.input(0), ints(shape)))


def _lengths(
    was: Shape, now: Shape, made: Shape, target: list[int], only_batch: bool
) -> list[int] | None:
    """Returns the new lengths, or None if they are ambiguous.

    A -1 in the target takes up any change, but that is right only if it stands for the axis that
    changed.
    """
    changed = [axis for axis, length in enumerate(was) if length != now[axis]]
    if -1 not in target or not changed:
        return _regrouped(was, now, made)
    open_axis = target.index(-1)
    before, after = math.prod(target[:open_axis]), math.prod(target[open_axis + 1 :])
    if math.prod(was[: changed[0]]) % before or math.prod(now) % (before * after):
        return _regrouped(was, now, made)
    as_written = [math.prod(now) // (before * after) if n == -1 else n for n in target]
    if math.prod(was[changed[-1] + 1 :]) % after == 0:
        return as_written
    # The -1 is also right for a signal cut into frames, or for a batch merged with other axes.
    is_framing = len(changed) == 1 and (made[open_axis] > 1 or only_batch)
    return _regrouped(was, now, made) or (as_written if is_framing else None)


def _regrouped(was: Shape, now: Shape, made: Shape) -> list[int] | None:
    """Merges the same neighbouring axes as before. Returns None if a split axis has changed."""
    if 1 in made and any(old == 1 != new for old, new in zip(was, now, strict=True)):
        return None  # it may be a TRANSPOSE of that axis, which converters write as a RESHAPE
    axes = iter(zip(was, now, strict=True))
    lengths: list[int] = []
    old = new = split = 1
    for length in made:
        is_split = split > 1
        split *= length
        while old % split:
            before, after = next(axes, (0, 0))
            old, new = old * before, new * after
        if (is_split or old != split) and old != new:
            return None
        lengths.append(length if old == new else new)
        if old == split:
            old = new = split = 1
    return lengths if math.prod(lengths) == math.prod(now) else None
