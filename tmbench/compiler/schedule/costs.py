"""What a node costs in scratch and in rough cycles of the core, good enough to rank schedules.
compiler/waits.py adds a chip's cycles."""

from weakref import WeakKeyDictionary

from tmbench.compiler.binding import decoded_elements, scratch_bytes
from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.ir import VIEW
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Node

# A turn in a chain: the dispatch, and a kernel's start and end. Without vectors that includes
# staging again the inputs that neighbouring turns share.
_TURN_CYCLES = {True: 90, False: 500}
_COPY_TURN_CYCLES = {True: 40, False: 120}
_COPY_CYCLES_PER_BYTE = {True: 0.3, False: 1.0}
# For a node whose lowering gives no estimate. On the low side, so that what is spent on saving
# RAM is never judged against too long an inference.
_CYCLES_PER_ELEMENT = {True: 0.5, False: 2.0}
_DECODE_CYCLES = 8
# The figures here and the engines' are for a core that issues one instruction at a time.
_DUAL_ISSUE = {"cortex-m7": 0.57}

_known: WeakKeyDictionary[Node, float] = WeakKeyDictionary()
_scratch: WeakKeyDictionary[Node, int] = WeakKeyDictionary()


def node_cycles(node: Node) -> float:
    if node not in _known:
        _known[node] = 0 if node.bodies or node.name == VIEW else _estimate(node)
    return _known[node]


def scratch_of(node: Node) -> int:
    """In bytes. The node must have no bodies."""
    if node not in _scratch:
        _scratch[node] = scratch_bytes(lowered(node).calls)
    return _scratch[node]


def _estimate(node: Node) -> float:
    result = lowered(node)
    elements = max((t.size for t in (*node.inputs[:1], *node.outputs) if t), default=0)
    own = result.cycles or elements * _CYCLES_PER_ELEMENT[vectors_of(node).moves]
    return on_core(node, own + _DECODE_CYCLES * decoded_elements(result.calls))


def turn_cycles(node: Node) -> float:
    return on_core(node, _TURN_CYCLES[vectors_of(node).moves])


def copy_cycles(node: Node, size: int) -> float:
    """One turn that copies or fills `size` bytes on behalf of the node."""
    vectors = vectors_of(node).moves
    return on_core(node, _COPY_TURN_CYCLES[vectors] + size * _COPY_CYCLES_PER_BYTE[vectors])


def on_core(node: Node, cycles: float) -> float:
    return cycles * _DUAL_ISSUE.get(node.cpu.pipeline, 1)
