"""Turns the calls of one lowered operator into statements, by giving each argument memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from tmbench.compiler.code import Buffer, Pointer, Run, aligned, constant
from tmbench.compiler.decode import decode
from tmbench.compiler.lowering import Argument, Call, Packed, Scratch, View
from tmbench.model.graph import DTYPES, Array, Tensor

# Packed weights are kept, because a model is bound again for each of its schedules.
_packed: WeakKeyDictionary[Packed, Pointer] = WeakKeyDictionary()


def bind(calls: Iterable[Call], pointers: Mapping[Tensor, Pointer]) -> list[Run]:
    """`pointers` has every tensor that is not a constant."""
    calls = list(calls)
    statements: list[Run] = []
    known: dict[object, Pointer] = {}
    decoded: dict[Tensor, object] = {}  # the argument that each compressed tensor's buffer holds
    buffers, scratch = _decode_buffers(calls), _scratch_buffers(calls)

    def pointer(argument: Tensor | Scratch | Packed) -> Pointer:
        if isinstance(argument, Scratch):
            return Pointer(scratch[argument], argument.type)
        tensor = argument.tensor if isinstance(argument, Packed) else argument
        if tensor.data is None:
            return pointers[tensor]
        if tensor in buffers:
            if decoded.get(tensor) is not argument:
                statements.extend(decode(tensor, _order(argument), buffers[tensor]))
                decoded[tensor] = argument
            return buffers[tensor]
        if argument not in known:
            known[argument] = _stored(argument)
        return known[argument]

    def value(argument: Argument) -> Pointer | bool | int | float | None:
        if isinstance(argument, View):
            whole = pointer(argument.of)
            offset = whole.offset + argument.start * DTYPES[whole.type].itemsize
            return replace(whole, type=argument.type or whole.type, offset=offset)
        if isinstance(argument, Tensor | Scratch | Packed):
            return pointer(argument)
        return constant(argument) if isinstance(argument, np.ndarray) else argument

    for call in calls:
        arguments = tuple(value(argument) for argument in call.arguments)
        statements.append(
            Run(
                call.header,
                call.kernel,
                call.parameters,
                arguments,
                call.can_fail,
                waits=call.waits,
                passes=call.passes,
                assumed_waits=call.assumed_waits,
            )
        )
    return statements


def buffer_leads(
    output: Pointer, inputs: Mapping[Tensor, Pointer], leads: Mapping[Tensor, int]
) -> dict[tuple[Buffer, Buffer], int]:
    """Returns how far the output must start before each input buffer, if it is to overlap that.

    It may overlap a buffer only if every tensor in that buffer allows it.
    """
    by_buffer: dict[Buffer | bytes, list[Tensor]] = {}
    for tensor, pointer in inputs.items():
        by_buffer.setdefault(pointer.to, []).append(tensor)
    return {
        (output.to, buffer): max(leads[tensor] for tensor in tensors)
        for buffer, tensors in by_buffer.items()
        if isinstance(output.to, Buffer) and isinstance(buffer, Buffer)
        if all(tensor in leads for tensor in tensors)
    }


def scratch_bytes(calls: Iterable[Call]) -> int:
    """Returns the bytes that the calls need beside their tensors, decoded weights included."""
    calls = list(calls)
    sizes = [buffer.size for buffer in set(_scratch_buffers(calls).values())]
    sizes += (count * tensor.dtype.itemsize for tensor, count in _decoded_counts(calls).items())
    return sum(map(aligned, sizes))


def decoded_elements(calls: Iterable[Call]) -> int:
    return sum(tensor.size for tensor in _decoded_counts(calls))


def _wholes(calls: Iterable[Call]) -> Iterator[Argument]:
    for call in calls:
        yield from (a.of if isinstance(a, View) else a for a in call.arguments)


def _scratch_buffers(calls: Sequence[Call]) -> dict[Scratch, Buffer]:
    """Gives each scratch a buffer. One that no later call uses hands its buffer on to the next."""
    uses = [[whole for whole in _wholes([call]) if isinstance(whole, Scratch)] for call in calls]
    if not any(uses):
        return {}
    last = {part: at for at, used in enumerate(uses) for part in used}
    sizes = {part: part.count * DTYPES[part.type].itemsize for part in last}
    groups: list[list[Scratch]] = []
    for at, used in enumerate(uses):
        for part in sorted(used, key=lambda part: -sizes[part]):
            if any(part is group[-1] for group in groups):
                continue
            free = (group for group in groups if last[group[-1]] < at)
            if alike := min(free, key=lambda g: abs(sizes[g[-1]] - sizes[part]), default=None):
                alike.append(part)
            else:
                groups.append([part])
    buffers: dict[Scratch, Buffer] = {}
    for group in groups:
        shared = Buffer("scratch", max(sizes[part] for part in group), "scratch")
        buffers |= dict.fromkeys(group, shared)
    return buffers


def _order(argument: Tensor | Packed) -> Array:
    return argument.order if isinstance(argument, Packed) else np.arange(argument.size)


def _stored(argument: Tensor | Packed) -> Pointer:
    if isinstance(argument, Tensor):
        assert argument.data is not None
        return Pointer(argument.data[: argument.nbytes], argument.dtype.name)
    if argument not in _packed:
        values = argument.tensor.values.ravel()[argument.order]
        values[argument.order < 0] = 0
        _packed[argument] = replace(constant(values), alignment=argument.alignment)
    return _packed[argument]


def _decoded_counts(calls: Iterable[Call]) -> dict[Tensor, int]:
    """Returns the elements in the largest block that a call takes of each compressed tensor."""
    counts: dict[Tensor, int] = {}
    for whole in _wholes(calls):
        tensor = whole.tensor if isinstance(whole, Packed) else whole
        if isinstance(tensor, Tensor) and tensor.lookup is not None:
            count = whole.order.size if isinstance(whole, Packed) else tensor.size
            counts[tensor] = max(counts.get(tensor, 0), count)
    return counts


def _decode_buffers(calls: list[Call]) -> dict[Tensor, Pointer]:
    return {
        tensor: Pointer(
            Buffer(tensor.name, count * tensor.dtype.itemsize, "decoded"), tensor.dtype.name
        )
        for tensor, count in _decoded_counts(calls).items()
    }
