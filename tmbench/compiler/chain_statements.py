"""Gives a planned chain its buffers, and turns its actions into steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tmbench.compiler.binding import bind, buffer_leads
from tmbench.compiler.code import Buffer, Pointer, Step, Trace, Turns
from tmbench.compiler.ir import Source
from tmbench.compiler.schedule.actions import Action
from tmbench.compiler.schedule.chain import Chain
from tmbench.compiler.schedule.stages import Store
from tmbench.model.graph import Tensor


def bind_chain(
    chain: Chain, pointers: Mapping[Tensor, Pointer], sources: Mapping[Tensor, Source]
) -> tuple[Turns, dict[Tensor, Pointer]]:
    """Returns the chain's statement, and pointers to the whole tensors that it writes."""
    outputs = dict.fromkeys(action.stage.output for action in chain.actions)
    buffers = {
        store: Buffer(store.tensor.name, size, "rows")
        for store, (size, *_) in chain.buffers.items()
    }
    made = {}
    for store in (store for store in outputs if not store.rolls):
        buffers[store] = Buffer(store.tensor.name, chain.bytes_of(store), "tensor")
        for tensor in _names(store):
            made[tensor] = Pointer(buffers[store], tensor.dtype.name)
    read = {
        tensor: pointers[tensor]
        for node in chain.nodes
        for tensor in node.inputs
        if tensor and tensor in pointers
    }

    def start(store: Store, tensor: Tensor) -> Pointer:
        if store in buffers:
            return Pointer(buffers[store], tensor.dtype.name)
        if store.tensor.data is not None:
            return Pointer(store.tensor.data, tensor.dtype.name)
        return replace(pointers[store.tensor], type=tensor.dtype.name)

    taken: list[list[tuple[int, ...]]] = [[] for _ in chain.actions]
    for number, rows in chain.turns:
        taken[number].append(rows)
    moving = [_moving(turns) for turns in taken]
    steps = []
    for number, action in enumerate(chain.actions):
        places = {tensor: start(store, tensor) for tensor, store in action.own.items()}
        for column, (tensor, store) in enumerate(action.places.items()):
            at = start(store, tensor)
            if column in moving[number]:
                places[tensor] = replace(at, row=(moving[number].index(column), store.row_bytes))
            else:
                places[tensor] = replace(at, offset=taken[number][0][column] * store.row_bytes)
        holds = [start(s, s.tensor) for s, (_, *ends) in chain.buffers.items() if number in ends]
        if number in (0, len(chain.actions) - 1):
            holds += (*read.values(), *made.values())
        node = action.stage.node
        steps.append(
            Step(
                node.origins[0].operator,
                node.origins,
                action.kernel,
                tuple(bind(action.calls, read | places)),
                tuple(holds),
                traces=tuple(_traces(action, places, sources)),
                cycles=action.cycles,
            )
        )
    leads: dict[tuple[Buffer, Buffer], int] = {}
    for store, offers in chain.leads.items():
        leads |= buffer_leads(start(store, store.tensor), read, offers)
    steps[-1] = replace(steps[-1], leads=leads)
    turns = ((n, tuple(rows[column] for column in moving[n])) for n, rows in chain.turns)
    return Turns(tuple(steps), tuple(turns)), made


def _names(store: Store) -> list[Tensor]:
    return [store.tensor, *(view.output for view in store.views)]


def _moving(turns: Sequence[tuple[int, ...]]) -> list[int]:
    """Returns which of an action's tensors start at a different row from turn to turn."""
    return [column for column, rows in enumerate(zip(*turns, strict=True)) if len(set(rows)) > 1]


def _traces(
    action: Action, places: Mapping[Tensor, Pointer], sources: Mapping[Tensor, Source]
) -> Iterator[Trace]:
    if rows := action.makes:
        store = action.stage.output
        for tensor in (tensor for tensor in _names(store) if tensor in sources):
            yield Trace(sources[tensor], places[rows], rows.nbytes, store.height > 1)
