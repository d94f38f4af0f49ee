"""The calls that a chain makes in one turn."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from tmbench.compiler.binding import scratch_bytes
from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lower import copy_call, lowered
from tmbench.compiler.lowering import ALIGNMENT, Call, Cpu, Node
from tmbench.compiler.schedule import costs
from tmbench.compiler.schedule.bands import Banding, band, on_one_pixel, padding_byte, with_rows
from tmbench.compiler.schedule.stages import Stage, Store
from tmbench.model.graph import Tensor

# A kernel may write this far past its last row, as it may past any tensor.
_OVERRUN_BYTES = 8


@dataclass(frozen=True, eq=False)
class Action:
    stage: Stage
    calls: tuple[Call, ...]
    places: Mapping[Tensor, Store]  # the calls' tensors that are some rows of a store
    cycles: float
    kernel: str = ""  # for the report; empty unless this is the stage's own work
    makes: Tensor | None = None  # the place that holds new rows of the stage's output
    own: Mapping[Tensor, Store] = field(default_factory=dict)  # tensors with a buffer to themselves
    missing: tuple[int, int] | None = None  # for a band of the stage's node, as in `bands.band`

    @cached_property
    def scratch(self) -> int:
        return scratch_bytes(self.calls)


def room(rows: int, row_bytes: int) -> int:
    """The bytes of a buffer for rows. Unaligned rows need spare bytes for a kernel's overrun."""
    return rows * row_bytes + (_OVERRUN_BYTES if row_bytes % ALIGNMENT else 0)


class Bands:
    """Makes the actions of stages. Many chains are tried, and they share their bands' nodes."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Banding, int, tuple[int, int], Cpu], Node] = {}

    def action(self, stage: Stage, missing: tuple[int, int], cpu: Cpu) -> Action:
        if (how := stage.how) is None:
            return _copy(stage, stage.inputs[0], stage.output, stage.band)
        if (key := (how, stage.band, missing, cpu)) not in self._nodes:
            self._nodes[key] = replace(band(how, stage.band, missing), cpu=cpu)
        node = self._nodes[key]
        result = lowered(node)
        calls = result.calls
        if result.alias is not None:  # a PAD that only adds rows
            calls = (copy_call(node.cpu, result.alias, node.output),)
        shorter = dict(zip(how.node.inputs, node.inputs, strict=True))
        tensors = [*filter(None, map(shorter.get, how.inputs)), node.output]
        action = Action(
            stage,
            calls,
            dict(zip(tensors, (*stage.inputs, stage.output), strict=True)),
            costs.node_cycles(node) + costs.turn_cycles(node),
            result.kernel if result.calls else "copy",
            node.output,
            missing=missing,
        )
        return _through_aligned_buffers(action) if how.needs_alignment else action

    def again(self, action: Action, lean: bool = False, most_scratch: int | None = None) -> Action:
        """The action under these limits on its engine. One that only moves rows has no engine."""
        if action.missing is None:
            return action
        cpu = replace(action.stage.node.cpu, lean=lean, most_scratch=most_scratch)
        other = self.action(action.stage, action.missing, cpu)
        return replace(other, own=dict(zip(other.own, action.own.values(), strict=True)))


def _through_aligned_buffers(action: Action) -> Action:
    """Copies unaligned rows through aligned buffers, for kernels that rely on alignment."""
    node = action.stage.node
    calls, cycles, makes = action.calls, action.cycles, action.makes
    places, own = {}, {}
    for tensor, store in action.places.items():
        if store.row_bytes % ALIGNMENT == 0:
            places[tensor] = store
            continue
        rows = replace(tensor)
        places[rows], own[tensor] = store, own_store(tensor)
        cycles += costs.copy_cycles(node, tensor.nbytes)
        if tensor is action.makes:
            calls, makes = (*calls, copy_call(node.cpu, tensor, rows, store.row_bytes)), rows
        else:
            calls = (copy_call(node.cpu, rows, tensor, store.row_bytes), *calls)
    return replace(action, calls=calls, places=places, cycles=cycles, makes=makes, own=own)


def own_store(tensor: Tensor) -> Store:
    return Store(tensor, 1, tensor.nbytes, rolls=True)


def _copy(stage: Stage, source: Store, output: Store, count: int) -> Action:
    read, written = with_rows(source.tensor, count), with_rows(source.tensor, count)
    call = copy_call(stage.node.cpu, read, written, source.row_bytes)
    cycles = costs.copy_cycles(stage.node, written.nbytes)
    return Action(stage, (call,), {read: source, written: output}, cycles)


def roll(stage: Stage, store: Store, count: int) -> Action:
    return _copy(stage, store, store, count)


def pad(stage: Stage, store: Store, count: int) -> Action:
    rows = with_rows(store.tensor, count)
    call = fill(rows, padding_byte(store.tensor))
    return Action(stage, (call,), {rows: store}, costs.copy_cycles(stage.node, rows.nbytes))


def fill(tensor: Tensor, byte: int) -> Call:
    return Call("bytes.h", "fill_bytes", {}, (tensor, byte, tensor.nbytes))


def total(stage: Stage) -> tuple[Action, Action, Action]:
    """Begins each channel's sum or maximum, takes a band's pixels in, and makes the output."""
    node, source, vectors = stage.node, stage.inputs[0], vectors_of(stage.node)
    rows, channels = with_rows(node.input(0), stage.band), node.input(0).shape[-1]
    if of_sums := lowered(node).of_sums:
        totals = Tensor("sums", "float32" if rows.type == "float32" else "int32", (channels,))
        output, widths = replace(node.output), vectors.sums
        first, first_places = fill(totals, 0), {}
        last: tuple[Call, ...] = (of_sums(totals, output),)
    else:
        ending = on_one_pixel(node)
        totals, output, widths = ending.input(0), ending.output, vectors.compares
        pixel = replace(totals)
        first, first_places = copy_call(node.cpu, pixel, totals, source.row_bytes), {pixel: source}
        last = lowered(ending).calls or (copy_call(node.cpu, totals, output),)
    lanes = max(n for n in (1, *widths.get(rows.type, ())) if channels % n == 0)
    shape = {"lanes": lanes, "channels": channels, "pixels": rows.size // channels}
    take = Call("row_sums.h", "take_pixels", shape | {"largest": not of_sums}, (rows, totals))
    own, turn = {totals: own_store(totals)}, costs.turn_cycles(node)
    kernel = vectors.family if lanes > 1 else "portable"
    return (
        Action(stage, (first,), first_places, costs.copy_cycles(node, totals.nbytes), own=own),
        Action(
            stage, (take,), {rows: source}, costs.node_cycles(node) / stage.turns + turn, own=own
        ),
        Action(stage, last, {output: stage.output}, turn, kernel, output, own),
    )
