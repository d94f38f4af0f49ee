"""How much scratch an engine may take to go faster."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from tmbench.compiler.engines.common.work import Product

_MOST, _MOST_AMPLE = 12288, 40960  # bytes
# A layer may be slower by this share, to save a kilobyte. One with more weights than outputs comes
# late in most networks, where the arena has room to spare.
_LATE_WORTH, _WORTH, _GROUPED_WORTH, _LEAN_WORTH = 0.015, 0.03, 0.04, 0.12
_AMPLE_WORTH = 0.004

_Choice = TypeVar("_Choice")


def scratch_room(work: Product) -> int:
    """Returns the bytes that an engine may take. They are in proportion to the tensors, so that
    small models stay small: twice the smaller tensor, two widened rows, and 768 for tiny layers."""
    return _limited(work, min(2 * min(_tensor_sizes(work)) + 4 * work.layout.depth + 768, _MOST))


def with_ram(work: Product, cycles: float, scratch: int) -> float:
    """Adds a charge for that many bytes to the cycles. Engines choose their scratch by this."""
    late = work.layout.depth > work.layout.window.pixels
    # A grouped layer's output cannot overlap its input, so it is likely to set the peak.
    worth = _GROUPED_WORTH if work.layout.groups > 1 else _LATE_WORTH if late else _WORTH
    if work.node.cpu.lean:
        worth = _LEAN_WORTH
    elif work.node.cpu.most_scratch is not None:  # the scheduler has found that much to be free
        worth = _AMPLE_WORTH
    return cycles * (1 + worth * scratch / 1024)


def ample_room(work: Product) -> int:
    """Returns the bytes for an engine that is a fifth faster or more, but needs much scratch. The
    scheduler sets a limit where the layer would otherwise need more RAM than in TFLM."""
    if work.node.cpu.lean:
        return 0
    weights = len(work.channels) * work.layout.depth
    return _limited(work, min(2 * sum(_tensor_sizes(work)) + weights // 2 + 2048, _MOST_AMPLE))


def best_in_ample_room(
    work: Product,
    choices: Iterable[_Choice],
    cycles: Callable[[Product, _Choice], float],
    scratch_bytes: Callable[[_Choice], int],
) -> _Choice | None:
    """Returns the quickest choice that fits `ample_room`, with a small charge for its scratch."""
    room = ample_room(work)
    return min(
        (choice for choice in choices if scratch_bytes(choice) <= room),
        key=lambda choice: cycles(work, choice) * (1 + _AMPLE_WORTH * scratch_bytes(choice) / 1024),
        default=None,
    )


def _limited(work: Product, room: int) -> int:
    most = work.node.cpu.most_scratch
    return room if most is None else min(room, most)


def _tensor_sizes(work: Product) -> tuple[int, int]:
    """Returns the number of elements in the input and in the output."""
    window = work.layout.window
    inputs = window.batches * window.y.size * window.x.size * work.layout.pixel_step
    return inputs, window.pixels * len(work.channels)
