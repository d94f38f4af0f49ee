"""Plans the tile of pair_tile.h, in which each word holds the same position of two rows."""

from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.tiles import LARGEST_TILE
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Parameter, Scratch

_MOST_PAIRS = 3
_LEAN_TILE = 1024  # bytes


def fits(work: Product) -> bool:
    return work.foldable and work.layout.rows > 1 and 4 * work.layout.depth <= LARGEST_TILE


def pairs_in_tile(work: Product) -> int:
    cpu, gathered = work.node.cpu, patches(work.layout)
    room = _LEAN_TILE if cpu.lean else LARGEST_TILE
    if cpu.most_scratch is not None:
        room = min(room, cpu.most_scratch - (gathered.count if gathered else 0))
    fitting = max(room // (4 * work.layout.depth), 1)
    return min(_MOST_PAIRS, (work.layout.rows + 1) // 2, fitting)


def pairs_and_tiles(work: Product) -> tuple[int, int]:
    """Returns how many pairs of rows, and how many tiles, the whole layer has."""
    layout = work.layout
    stretches = layout.window.pixels // layout.rows
    tiles = -(-layout.rows // (2 * pairs_in_tile(work)))
    return stretches * -(-layout.rows // 2), stretches * tiles


def _by_lines(layout: Layout) -> bool:
    """Whether a window that needs no padding is copied straight to the tile, a line at a time."""
    x, y = layout.window.x, layout.window.y
    joined = x.taps == 1 or (x.dilation, layout.tap_depth) == (1, layout.pixel_step)
    return joined and layout.depth // y.taps > 2


def _neighbours(work: Product) -> bool:
    """Whether each pair's two windows have short lines and overlap, and so can share loads."""
    layout, x = work.layout, work.layout.window.x
    registers = 8 if scalar_core(work).riscv else 4  # for the values between the two windows
    near = x.stride < x.taps and x.stride * layout.pixel_step <= registers
    short = x.taps * layout.pixel_step <= 24
    return _by_lines(layout) and near and short and x.outputs % 2 == 0


def patches(layout: Layout) -> Scratch | None:
    """Returns scratch for a pair's two windows, if some must be gathered on the way to the tile."""
    padded = layout.window.y.padded or layout.window.x.padded
    needed = layout.gathers and (padded or not _by_lines(layout))
    return Scratch(2 * layout.depth) if needed else None


def padding_cycles(work: Product) -> float:
    """Estimates the cycles for the windows that reach outside the input, which are first filled
    with padding and gathered. Each takes 100 cycles to find its taps, and a load and two stores for
    each word, or for each byte if its taps are not whole words."""
    layout, window = work.layout, work.layout.window
    inside = window.batches * len(window.y.inside) * len(window.x.inside)
    moves = layout.depth / (1 if layout.tap_depth % 4 else 4)
    return layout.groups * (window.pixels - inside) * (3 * scalar_core(work).load * moves + 100)


def parameters(work: Product, step: int) -> dict[str, Parameter]:
    """The pairs take turns in the tile, with `step` positions each."""
    layout = work.layout
    return {
        **work.layer.parameters(work.partial, True),
        **work.rescale.parameters(),
        **layout.parameters(),
        "vectors": False,
        "rows": min(2 * pairs_in_tile(work), layout.rows),
        "depth": layout.depth,
        "tile_step": step,
        "channels": len(work.channels) // layout.groups,
        "output_step": layout.output_step,
        "stretch": layout.rows,
        "stretches": layout.window.pixels // layout.rows,
        "by_lines": _by_lines(layout),
        "neighbours": _neighbours(work),
        "patches": patches(layout) is not None,
    }
