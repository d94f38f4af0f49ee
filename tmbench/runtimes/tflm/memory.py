"""Reserves memory for a TFLM interpreter. How much it really needs is known only after a run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from tmbench.firmware.placement import (
    ALT_MEM_UNUSED,
    Wanted,
    alt_mem_attribute,
    alt_mem_overflow,
    named_region,
    place,
)
from tmbench.firmware.project import Placement
from tmbench.hardware.target import Target
from tmbench.model.compression import compression_format, expand, is_decode
from tmbench.model.graph import ABSENT, Graph, Model, Subgraph, Tensor
from tmbench.options.library import TflmOptions

CODE_ESTIMATE = 256 * 1024
_ALIGNMENT = 16
_RECORD_BYTES = 160  # of TFLM's own, for each tensor and operator
_SCRATCH_BYTES = 64 * 1024
_HEADROOM = 4  # how much more than the estimate the search gets, where there is room

Decoded = Sequence[tuple[int, Sequence[Tensor]]]


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def decoded_tensors(model: Model) -> Decoded:
    """Lists each operator that decompresses, with the tensors that it needs at the same time."""
    in_metadata = compression_format(model) == "metadata"
    found = []
    for subgraph in (expand(model) if in_metadata else model.graph).subgraphs:
        for index, operator in enumerate(subgraph.operators):
            inputs = (subgraph.tensors[i] for i in operator.inputs if i != ABSENT)
            tensors = [tensor for tensor in inputs if tensor.lookup]
            if is_decode(operator):
                tensors = [subgraph.tensors[i] for i in operator.outputs]
            if tensors:
                found.append((index, tensors))
    return found


def lay_out(
    model: Model, decoded: Decoded, target: Target, options: TflmOptions
) -> tuple[tuple[Placement, ...], tuple[str, ...]]:
    attribute = alt_mem_attribute(options)
    if options.alt_mem_region:
        named_region(target, options.alt_mem_region)
    need = max((sum(aligned(t.nbytes) for t in tensors) for _, tensors in decoded), default=0)
    alternate = (
        (options.alt_mem_size or need) if need and (attribute or options.alt_mem_region) else 0
    )
    wanted = [
        Wanted("weights", "tmbench_weights", len(model.content), False, options.weights_region)
    ]
    if alternate and not attribute:
        wanted.append(Wanted("alt_mem", "tmbench_alt_mem", alternate, True, options.alt_mem_region))

    live, lasting = sum(map(_peak, model.graph.subgraphs)), _persistent(model.graph)
    if options.persistent_region:
        most = aligned(_HEADROOM * lasting + _SCRATCH_BYTES)
        region = options.persistent_region
        wanted.append(Wanted("persistent", "tmbench_persistent", 0, True, region, most=most))
    least = aligned(options.arena_size or live)
    most = aligned(least + _HEADROOM * (live + lasting + need) + _SCRATCH_BYTES)
    wanted.append(Wanted("arena", "tmbench_arena", least, True, options.arena_region, most=most))
    placements, notes = place(target, wanted, CODE_ESTIMATE)
    if alternate and attribute:
        placements += (Placement("alt_mem", "tmbench_alt_mem", alternate, True, None, None),)
    if attribute or options.alt_mem_region:
        notes += _overflow_notes(decoded, alternate)
    return placements, notes


def _peak(subgraph: Subgraph) -> int:
    """The most bytes of tensors that are live at once, which no plan can go below."""
    steps = [subgraph.inputs, *((*o.inputs, *o.outputs) for o in subgraph.operators)]
    lives: dict[int, tuple[int, int]] = {}
    for step, indices in enumerate([*steps, subgraph.outputs]):
        for index in set(indices) - {ABSENT}:
            lives[index] = (lives.get(index, (step, step))[0], step)
    changes = [0] * (len(steps) + 2)
    decoded = {
        i for operator in subgraph.operators if is_decode(operator) for i in operator.outputs
    }
    for index, (first, last) in lives.items():
        if subgraph.tensors[index].data is None and index not in decoded:
            changes[first] += subgraph.tensors[index].nbytes
            changes[last + 1] -= subgraph.tensors[index].nbytes
    return max(accumulate(changes))


def _persistent(graph: Graph) -> int:
    tensors = [tensor for subgraph in graph.subgraphs for tensor in subgraph.tensors]
    records = len(tensors) + sum(len(subgraph.operators) for subgraph in graph.subgraphs)
    scales = sum(len(tensor.quantization.scales) for tensor in tensors if tensor.quantization)
    state = sum(tensor.nbytes for tensor in tensors if tensor.is_variable)
    return _RECORD_BYTES * records + 8 * scales + state


def _overflow_notes(decoded: Decoded, room: int) -> tuple[str, ...]:
    """TFLM fills the alternate memory afresh for each operator, in the order of its tensors."""
    if not decoded:
        return (ALT_MEM_UNUSED,)
    notes = []
    for layer, tensors in decoded:
        taken = 0
        for tensor in tensors:
            if aligned(taken) + tensor.nbytes <= room:
                taken = aligned(taken) + tensor.nbytes
            else:
                notes.append(alt_mem_overflow(tensor.name, layer, tensor.nbytes))
    return tuple(notes)


def as_used(placements: Sequence[Placement], total: int, persistent: int) -> tuple[Placement, ...]:
    """The placements with the arena that was used, not the larger one that was reserved."""
    sizes = {"arena": total - persistent, "persistent": persistent}
    return tuple(replace(p, size=sizes.get(p.name, p.size)) for p in placements)
