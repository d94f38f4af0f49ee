"""Follows a program through a shadow of its arena, whose bytes say which value they hold.

Each step must find in its inputs the very bytes of the tensor and rows that it is meant to read.
"""

import itertools
from collections import Counter

import numpy as np

from tmbench.compiler.code import Buffer, Pointer, Turns, aligned
from tmbench.compiler.ir import VIEW
from tmbench.compiler.lowering import Node, View

_JUNK, _PADDING = -1, -2


class Shadow:
    def __init__(self, candidate, ir):
        self.slots, code = candidate.slots.by_buffer, candidate.code
        self.bytes = np.full(candidate.slots.sizes["arena"], _JUNK, np.int64)
        self.values = {}
        self.numbers = itertools.count(1)
        self.places = {}
        for tensor, pointer in zip(ir.main.inputs, code.inputs, strict=True):
            self.write(tensor, pointer)
        statements = iter(code.statements)
        for group in candidate.schedule.groups:
            if isinstance(group, Node):
                self.node(group, next(statements))
                continue
            for view in group.views:
                self.node(view, next(statements))
            self.chain(group, next(statements))
            for _ in range(sum(node.name == VIEW for node in group.nodes) - len(group.views)):
                next(statements)
        for tensor, pointer in zip(ir.main.outputs, code.outputs, strict=True):
            assert (self.at(pointer, tensor.nbytes) == self.value(tensor)).all()

    def value(self, tensor):
        if tensor not in self.values:
            self.values[tensor] = (next(self.numbers) << 32) + np.arange(tensor.nbytes)
        return self.values[tensor]

    def at(self, pointer, size, rows=()):
        inside = pointer.offset + (rows[pointer.row[0]] * pointer.row[1] if pointer.row else 0)
        assert 0 <= inside <= inside + size <= pointer.to.size
        start = self.slots[pointer.to].offset + inside
        return self.bytes[start : start + size]

    def write(self, tensor, pointer):
        self.places[tensor] = pointer
        self.at(pointer, tensor.nbytes)[:] = self.value(tensor)

    def spoil_scratch(self, step, own=()):
        for argument in (argument for run in step.runs for argument in run.arguments):
            buffer = argument.to if isinstance(argument, Pointer) else None
            if isinstance(buffer, Buffer) and (buffer.kind == "scratch" or buffer in own):
                start = self.slots[buffer].offset
                self.bytes[start : start + aligned(buffer.size)] = _JUNK

    def node(self, node, step):
        """How far an output may trail its input is each kernel's own promise."""
        if node.name == VIEW:
            self.values[node.output] = self.value(node.input(0))
            self.places[node.output] = self.places[node.input(0)]
            return
        self.spoil_scratch(step)
        for tensor in (tensor for tensor in node.inputs if tensor and tensor.data is None):
            self.expect_whole(tensor)
        for tensor, pointer in zip(node.outputs, step.holds, strict=False):
            self.write(tensor, pointer)

    def expect_whole(self, tensor):
        assert (self.at(self.places[tensor], tensor.nbytes) == self.value(tensor)).all()

    def rows(self, store, first, count):
        """What those rows hold, with padding above and below."""
        numbers = np.arange(first, first + count)
        rows = self.value(store.tensor).reshape(store.height, -1)[numbers % store.height]
        rows[(numbers < 0) | (numbers >= store.height)] = _PADDING
        return rows.ravel()

    def chain(self, chain, turns):
        assert isinstance(turns, Turns)
        done = Counter()
        for number, rows in turns.order:
            action, step = chain.actions[number], turns.steps[number]
            pointers = _pointers(action, step)
            in_arena = (t for t, store in action.places.items() if store.tensor.data is None)
            places = [self.at(pointers[tensor], tensor.nbytes, rows) for tensor in in_arena]
            stage, stores = action.stage, list(action.places.values())
            is_sum = stage.how is not None and stage.how.sums_up
            self.spoil_scratch(step, [] if is_sum else [pointers[t].to for t in action.own])
            kernel = action.calls[0].kernel
            if is_sum and action.own:
                (sums,) = action.own
                if kernel in ("fill_bytes", "copy") and not action.makes:
                    self.write(sums, pointers[sums])
                    continue
                self.expect_whole(sums)
                if action.makes:
                    self.write(stage.output.tensor, pointers[action.makes])
                    self.name(stage.output, pointers[action.makes])
                    continue
            elif kernel == "fill_bytes":
                places[0][:] = _PADDING
                continue
            elif stores[0] is stores[-1]:  # rows roll to the start of their buffer
                places[1][:] = places[0].copy()
                continue
            first = done[stage] * stage.band
            done[stage] += 1
            if not is_sum:  # written first, so it must not overlap what this turn reads
                places[-1][:] = self.rows(stage.output, first, stage.band)
                self.name(stage.output, pointers[list(action.places)[-1]])
            start = first * stage.reach.stride - stage.reach.before
            for place, store in zip(places, stage.inputs, strict=False):
                count = place.size // store.row_bytes
                wanted = self.rows(store, start if stage.pads else max(start, 0), count)
                assert (place == wanted).all()
            for tensor in stage.node.inputs if stage.how else ():
                if tensor and tensor.data is None and tensor not in stage.how.inputs:
                    self.expect_whole(tensor)
        assert all(count == stage.turns for stage, count in done.items()), "each row is made once"

    def name(self, store, pointer):
        for tensor in (store.tensor, *(view.output for view in store.views)):
            self.values[tensor] = self.value(store.tensor)
            if not store.rolls:
                self.places[tensor] = Pointer(pointer.to, pointer.type)


def _pointers(action, step):
    """Where each of the action's tensors starts."""
    found = {}
    for call, run in zip(action.calls, step.runs, strict=True):
        for argument, pointer in zip(call.arguments, run.arguments, strict=True):
            tensor, skipped = argument, 0
            if isinstance(argument, View) and hasattr(argument.of, "dtype"):
                tensor, skipped = argument.of, argument.start * argument.of.dtype.itemsize
            if any(tensor is known for known in (*action.places, *action.own)):
                found[tensor] = Pointer(
                    pointer.to, pointer.type, pointer.offset - skipped, pointer.row
                )
    return found
