"""float32 products with the FPU of a Cortex-M4, M7 or M33."""

from tmbench.compiler.engines.common.pipelines import chains_loads, has_quick_vmla
from tmbench.compiler.engines.common.tiles import Tiling, interleaved, scalar_tables, tiled_engine
from tmbench.compiler.engines.common.work import Product

_LEAST_ROOM = 256  # the elements of scratch that any layer may take


def _rows(work: Product) -> int:
    """More rows read the weights from flash less often, but each gathered one takes RAM."""
    layout = work.layout
    most = 4
    if layout.gathers:
        room = 0 if work.node.cpu.lean else layout.window.pixels * layout.output_step // 2
        most = min(most, max(max(room, _LEAST_ROOM) // layout.depth, 2))
    return min(layout.rows, most)


def _cost(work: Product) -> float:
    """A product takes 2.4 cycles to multiply and add, with its share of the input's load. The rows
    share the 3 that its weight takes to load. An output takes 16 for its bias, its clamps and its
    store. Gathering an input takes 3, which each block of channels does again."""
    layout = work.layout
    outputs = layout.window.pixels * len(work.channels)
    gathering = 3 * layout.window.pixels * layout.depth * layout.groups if layout.gathers else 0
    loading = 1200 if chains_loads(work) else 100  # to fetch its long code from flash
    return (2.4 + 3 / _rows(work)) * work.macs + 16 * outputs + gathering + loading


def _tiling(work: Product) -> Tiling:
    rows = _rows(work)
    lanes = 8 if rows == 1 and work.matrix is not None and work.macs > 1024 else 4
    own = {
        "chained": chains_loads(work),
        "quick_vmla": has_quick_vmla(work),
        "interleaved": work.matrix is not None,
    }
    return Tiling(rows, lanes, scalar_tables(work), lambda m: interleaved(m, lanes), own=own)


ENGINE = tiled_engine("fpu_rows", "dsp", lambda w: w.layer.input_type == "float32", _cost, _tiling)
