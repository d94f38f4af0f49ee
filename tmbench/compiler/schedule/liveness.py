"""The bytes that are live at each node of an order, without planning any memory."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from tmbench.compiler.binding import decoded_elements
from tmbench.compiler.code import aligned
from tmbench.compiler.ir import VIEW
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.memory.planner import shared_bytes
from tmbench.compiler.schedule.costs import scratch_of
from tmbench.model.graph import Tensor

# Bytes, rounded down, on a 32-bit core: TFLM's allocators and its records of the inputs and
# outputs, and for each operator its node, its options and the record of its output.
_TFLM_RECORDS, _TFLM_NODE_RECORDS = 256, 64
# A quantised convolution also has its kernel's data and the record of its weights, and a multiplier
# and a shift for each channel.
_TFLM_CONV_RECORDS, _TFLM_CHANNEL = 64, 8
# An LSTM has the parameters of eight products and three element-wise steps, and a dozen tensors.
_TFLM_LSTM_RECORDS = 768


class Liveness:
    """When each tensor is live. A view counts as its root, the tensor that it renames."""

    def __init__(self, body: Body):
        self.nodes = nodes = body.nodes
        self._roots: dict[Tensor, Tensor] = {}
        self.born = {tensor: -1 for tensor in body.inputs if not tensor.is_variable}
        self.last_read: dict[Tensor, int] = {}  # by name, where `dies` is by root
        self.dies = dict.fromkeys(self.born, -1)
        for position, node in enumerate(nodes):
            for tensor in filter(None, node.inputs):
                self._read(tensor, position)
            if node.name == VIEW:
                self._roots[node.output] = self.root(node.input(0))
            else:
                for tensor in (tensor for tensor in node.outputs if not tensor.is_variable):
                    self.born[tensor] = self.dies[tensor] = position
        for tensor in body.outputs:
            self._read(tensor, len(nodes))
        changes = [0] * (len(nodes) + 2)
        for tensor, position in self.born.items():
            changes[position + 1] += size(tensor)
            changes[self.dies[tensor] + 1] -= size(tensor)
        # cuts[n]: the bytes that node n and those after it need of what came before.
        self.cuts = list(accumulate(changes))[:-1]

    def _read(self, tensor: Tensor, position: int) -> None:
        self.last_read[tensor] = position
        if self.root(tensor) in self.born:
            self.dies[self.root(tensor)] = position

    def root(self, tensor: Tensor) -> Tensor:
        return self._roots.get(tensor, tensor)

    def reads(self, node: Node) -> list[Tensor]:
        roots = dict.fromkeys(self.root(tensor) for tensor in node.inputs if tensor)
        return [root for root in roots if root in self.born]

    def writes(self, node: Node) -> list[Tensor]:
        return [tensor for tensor in node.outputs if tensor in self.born]

    def need(self, position: int, node: Node) -> int:
        """The live bytes while the node at `position`, or a lean copy of it, runs whole."""
        return self.cuts[position] + self.growth(node, self.ending(position, position, [node]))

    def lean_limit(self) -> int:
        """The bytes above which a node gives up its scratch under `--optimize ram`, whatever that
        costs in time: tensors that never overlap, and a little for each operator. Any build of TFLM
        takes more. compiler/tflm_arena.py has the closer figure that limits the default."""
        tensors = (
            self.cuts[position] + sum(map(size, self.writes(node))) + _tflm_scratch(node)
            for position, node in enumerate(self.nodes)
        )
        return max(tensors, default=0) + _TFLM_RECORDS + sum(map(_tflm_records, self.nodes))

    def ending(self, first: int, last: int, nodes: Sequence[Node]) -> list[Tensor]:
        """The earlier tensors that the nodes from `first` to `last` are the last to read."""
        roots = dict.fromkeys(root for node in nodes for root in self.reads(node))
        return [root for root in roots if self.born[root] < first and self.dies[root] <= last]

    def growth(self, node: Node, ending: Sequence[Tensor]) -> int:
        """What a node needs beyond the bytes that are live before it."""
        written = sum(map(size, self.writes(node)))
        if node.bodies or node.name == VIEW:
            return written
        offers = [(size(node.outputs[0]), lowered(node).leads)] if written else []
        return written + scratch_of(node) - self.shared(offers, ending)

    def shared(
        self, buffers: Sequence[tuple[int, Mapping[Tensor, int]]], ending: Sequence[Tensor]
    ) -> int:
        """The most bytes that buffers can share with one of the tensors that are `ending`.
        Each buffer is given as its size, and its leads before those that it may overlap."""
        by_source: dict[Tensor, list[tuple[int, int]]] = {}
        for bytes_, leads in buffers:
            for source, lead in leads.items():
                if self.root(source) in ending:
                    by_source.setdefault(source, []).append((aligned(bytes_), aligned(lead)))
        return max((shared_bytes(size(t), found) for t, found in by_source.items()), default=0)


def _tflm_records(node: Node) -> int:
    if node.name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return _TFLM_NODE_RECORDS + _TFLM_LSTM_RECORDS
    if node.name not in ("CONV_2D", "DEPTHWISE_CONV_2D") or node.output.type == "float32":
        return _TFLM_NODE_RECORDS
    return _TFLM_NODE_RECORDS + _TFLM_CONV_RECORDS + _TFLM_CHANNEL * node.output.shape[-1]


def _tflm_scratch(node: Node) -> int:
    """The bytes that TFLM's reference kernel takes beside its tensors, or fewer."""
    if node.bodies or node.name == VIEW:
        return 0
    if node.name == "TRANSPOSE_CONV" and node.output.type != "float32":
        return 4 * node.output.nbytes  # a wide sum for each output
    if node.name == "BATCH_MATMUL":  # transposed copies
        turned = node.options["adj_x"], not node.options["adj_y"]
        return sum(node.input(position).nbytes for position in (0, 1) if turned[position])
    return decoded_elements(lowered(node).calls)


def size(tensor: Tensor) -> int:
    return aligned(tensor.nbytes)
