"""A chain's nodes as stages, and the stores that hold rows between them."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from tmbench.compiler.ir import VIEW
from tmbench.compiler.lowering import Node
from tmbench.compiler.schedule.bands import ROW_FOR_ROW, Banding, Reach, Rows, padding_byte, rows_of
from tmbench.model.graph import Tensor

_PIXELS_FOR_A_ROW = 8  # in a signal, where a row is one pixel


@dataclass(eq=False)
class Store:
    """Where a tensor's rows lie: in the whole tensor, or in a buffer that they roll through."""

    tensor: Tensor
    height: int
    row_bytes: int
    rolls: bool
    writer: "Stage | None" = None
    readers: list["Stage"] = field(default_factory=list)
    views: list[Node] = field(default_factory=list)  # nodes of the chain that rename it

    @property
    def before(self) -> int:
        """The rows of padding that it holds above the first."""
        return max((stage.reach.before for stage in self.readers if stage.pads), default=0)


@dataclass(eq=False)
class Stage:
    node: Node  # the node that its time is charged to
    how: Banding | None  # None for a copy from a whole tensor into a rolling buffer
    band: int  # rows in a turn
    turns: int
    inputs: list[Store]
    output: Store
    reach: Reach = ROW_FOR_ROW
    pads: bool = False  # whether its input's store holds the rows of padding


@dataclass(frozen=True)
class Wiring:
    stages: list[Stage]
    views: list[Node]  # those of tensors from outside, which can come before the chain


def wire(
    nodes: Sequence[Node | Banding], needed_later: Container[Tensor], most_rows: int
) -> Wiring | None:
    """None if a node needs all of a tensor that an earlier one makes by rows."""
    made = {node.node.output for node in nodes if isinstance(node, Banding)}
    escapes = {tensor for tensor in made if tensor in needed_later}
    roots: dict[Tensor, Tensor] = {}
    for view in (node for node in nodes if isinstance(node, Node)):
        assert view.name == VIEW
        roots[view.output] = root = roots.get(view.input(0), view.input(0))
        if view.output in needed_later:
            escapes.add(root)

    stores: dict[Tensor, Store] = {}
    wiring = Wiring([], [])
    for how in nodes:
        if isinstance(how, Node):
            if roots[how.output] in made:
                if padding_byte(how.output) != padding_byte(how.input(0)):
                    return None
                stores[how.output] = stores[how.input(0)]
                stores[how.output].views.append(how)
            else:
                wiring.views.append(how)
            continue
        node, inputs = how.node, []
        for tensor in filter(None, node.inputs):
            if roots.get(tensor, tensor) in made and not _arrives(tensor, stores[tensor], how):
                return None
        for tensor in how.inputs:
            if tensor not in stores:
                if how.kind == "dense":  # its input exists whole, so it gains nothing
                    return None
                stores[tensor] = _store(tensor, rolls=False)
            store = stores[tensor]
            if how.stores_padding and not store.rolls:
                band = _band(rows_of(tensor), tensor, most_rows * how.reach.stride)
                copy = Stage(node, None, band, store.height // band, [store], _store(tensor, True))
                store = _connect(copy, wiring)
            inputs.append(store)
        band = _band(how.rows, inputs[0].tensor if how.sums_up else node.output, most_rows)
        output = Store(node.output, 1, node.output.nbytes, rolls=False)
        if not how.sums_up:
            output = _store(node.output, rolls=node.output not in escapes)
        stage = Stage(node, how, band, how.rows.height // band, inputs, output)
        stores[node.output] = _connect(
            replace(stage, reach=how.reach, pads=how.stores_padding), wiring
        )
    return wiring


def _arrives(tensor: Tensor, store: Store, reader: Banding) -> bool:
    """Whether the reader takes the tensor in the rows in which it is made."""
    rows = reader.rows if reader.sums_up else rows_of(tensor)
    return tensor in reader.inputs and rows is not None and rows.height == store.height


def _store(tensor: Tensor, rolls: bool) -> Store:
    rows = rows_of(tensor)
    assert rows is not None
    return Store(tensor, rows.height, rows.row_bytes, rolls)


def _connect(stage: Stage, wiring: Wiring) -> Store:
    wiring.stages.append(stage)
    stage.output.writer = stage
    for store in dict.fromkeys(stage.inputs):
        store.readers.append(stage)
    return stage.output


def _band(rows: Rows | None, tensor: Tensor, most_rows: int) -> int:
    """The rows in a band. They divide the height, so that one kernel serves every turn."""
    assert rows is not None
    if rows.row_bytes == tensor.shape[-1] * tensor.dtype.itemsize:
        most_rows *= _PIXELS_FOR_A_ROW
    return max(count for count in range(1, most_rows + 1) if rows.height % count == 0)
