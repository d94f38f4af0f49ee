"""Turns nodes into statements, by giving each tensor a buffer and binding the lowered calls."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tmbench.compiler.binding import bind, buffer_leads
from tmbench.compiler.chain_statements import bind_chain
from tmbench.compiler.code import (
    Branch,
    Buffer,
    InReset,
    Loop,
    Pointer,
    Run,
    Statement,
    Step,
    Trace,
    fill,
)
from tmbench.compiler.ir import VIEW, Ir, readers
from tmbench.compiler.lower import constant_like, copy_call, lowered
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.schedule.chain import Chain
from tmbench.compiler.schedule.costs import node_cycles
from tmbench.model.graph import Tensor


@dataclass(frozen=True)
class Code:
    statements: tuple[Statement, ...]
    inputs: tuple[Pointer, ...]
    outputs: tuple[Pointer, ...]
    state: Mapping[Buffer, int]  # each variable's buffer, with the byte that a reset fills it with


def code_of(ir: Ir, groups: Iterable[Node | Chain]) -> Code:
    """`groups` has the nodes of the main body, as they are scheduled."""
    builder = _Builder(ir)
    inputs = {tensor: builder.destination(tensor) for tensor in dict.fromkeys(ir.main.inputs)}
    statements: list[Statement] = []
    for group in groups:
        statements += builder.chain(group) if isinstance(group, Chain) else builder.layer(group)
    return Code(
        tuple(statements),
        tuple(inputs[tensor] for tensor in ir.main.inputs),
        tuple(map(builder.pointer, ir.main.outputs)),
        builder.state,
    )


class _Builder:
    def __init__(self, ir: Ir):
        self._layer = 0
        self.state: dict[Buffer, int] = {}
        self._sources = ir.sources
        self._in_place: dict[Tensor, Pointer] = {}  # a loop's results that replace its inputs
        self._pointers: dict[Tensor, Pointer] = {}
        for variable, byte in ir.state.items():
            buffer = Buffer(variable.name, variable.nbytes, "state")
            self.state[buffer] = byte
            self._pointers[variable] = Pointer(buffer, variable.dtype.name)

    def pointer(self, tensor: Tensor) -> Pointer:
        if tensor.data is not None:
            return Pointer(tensor.data, tensor.dtype.name)
        return self._pointers[tensor]

    def destination(self, tensor: Tensor) -> Pointer:
        if tensor in self._in_place:
            self._share(tensor, self._in_place[tensor])
        elif not tensor.is_variable:
            buffer = Buffer(tensor.name, tensor.nbytes, "tensor")
            self._pointers[tensor] = Pointer(buffer, tensor.dtype.name)
        return self._pointers[tensor]

    def layer(self, node: Node) -> list[Statement]:
        self._layer = node.origins[0].operator
        return self._statements(node)

    def chain(self, chain: Chain) -> list[Statement]:
        views = [statement for view in chain.views for statement in self.layer(view)]
        turns, made = bind_chain(chain, self._pointers, self._sources)
        self._pointers |= made
        inner = (node for node in chain.nodes if node.name == VIEW and node not in chain.views)
        self._layer = turns.steps[-1].layer
        return [*views, turns, *(self._step(view, "alias") for view in inner)]

    def _statements(self, node: Node) -> list[Statement]:
        if not node.bodies:
            return [self._computed(node)]
        by_name = {"IF": self._if, "WHILE": self._while, "CALL_ONCE": self._call_once}
        return by_name[node.name](node)

    def _step(self, node: Node, kernel: str, runs: Sequence[Run] = (), *holds: Pointer) -> Step:
        return Step(self._layer, node.origins, kernel, tuple(runs), holds)

    def _traced(self, step: Step, node: Node) -> Step:
        traces = (
            Trace(self._sources[tensor], self._pointers[tensor], tensor.nbytes)
            for tensor in node.outputs
            if tensor in self._sources
        )
        return replace(step, traces=tuple(traces))

    def _share(self, tensor: Tensor, pointer: Pointer) -> Pointer:
        self._pointers[tensor] = replace(pointer, type=tensor.dtype.name)
        return self._pointers[tensor]

    def _computed(self, node: Node) -> Step:
        result = lowered(node)
        # A body's input can be a variable of its caller.
        if node.name == VIEW and self._pointers[node.input(0)].to not in self.state:
            view = self._share(node.output, self._pointers[node.input(0)])
            return self._traced(self._step(node, "alias", (), view), node)
        outputs = list(map(self.destination, node.outputs))
        inputs = {t: self._pointers[t] for t in node.inputs if t and t.data is None}
        calls, kernel = result.calls, result.kernel
        if result.values is not None or result.alias is not None:
            known = map(constant_like, node.outputs, result.values or ())
            pairs = zip([result.alias] if result.alias else known, node.outputs, strict=True)
            calls, kernel = tuple(copy_call(node.cpu, *pair) for pair in pairs), "copy"
        step = self._step(node, kernel, bind(calls, self._pointers), *outputs, *inputs.values())
        step = replace(step, cycles=node_cycles(node))
        if node.outputs and node.outputs[0] in self._in_place:
            idle = self._copy(node, node.outputs[0], node.outputs[0])
            step = replace(step, runs=tuple(run for run in step.runs if run not in idle))
        elif result.leads:
            step = replace(step, leads=buffer_leads(outputs[0], inputs, result.leads))
        return self._traced(step, node)

    def _copy(self, node: Node, source: Tensor, output: Tensor) -> list[Run]:
        return bind([copy_call(node.cpu, source, output)], self._pointers)

    def _called(self, node: Node, body: Body, arguments: Sequence[Pointer]) -> list[Statement]:
        for tensor, pointer in zip(body.inputs, arguments, strict=True):
            self._share(tensor, pointer)
        entry = replace(self._step(node, "control"), enters=body.subgraph)
        return [entry, *(s for inner in body.nodes for s in self._statements(inner))]

    def _if(self, node: Node) -> list[Statement]:
        condition, *arguments = (self.pointer(tensor) for tensor in node.inputs if tensor)
        start = self._step(node, "control", (), condition, *map(self.destination, node.outputs))
        branches = []
        for body in node.bodies:
            statements = self._called(node, body, arguments)
            pairs = zip(body.outputs, node.outputs, strict=True)
            copies = [run for pair in pairs for run in self._copy(node, *pair)]
            end = self._traced(self._step(node, "control", copies), node)
            branches.append((*statements, end))
        return [start, Branch(condition, *branches)]

    def _while(self, node: Node) -> list[Statement]:
        test, body = node.bodies
        copies: list[Run] = []
        for at, (first, output) in enumerate(zip(node.inputs, node.outputs, strict=True)):
            assert first is not None
            changes = body.outputs[at] is not body.inputs[at] or output.is_variable
            if changes or first.data is not None or self._pointers[first].to in self.state:
                self.destination(output)
                copies += self._copy(node, first, output)
            else:
                self._share(output, self._pointers[first])
        carried = [self._pointers[output] for output in node.outputs]
        self._in_place |= {body.outputs[at]: carried[at] for at in _updated_in_place(body)}
        start = self._step(node, "control", copies, *carried)
        testing = self._called(node, test, carried)
        condition = self.pointer(test.outputs[0])
        working = self._called(node, body, carried)
        carrying = self._step(node, "control", self._carry(node, body.outputs), *carried)
        end = self._traced(self._step(node, "control", (), *carried), node)
        return [start, Loop(tuple(testing), condition, (*working, carrying)), end]

    def _carry(self, node: Node, results: Sequence[Tensor]) -> list[Run]:
        """Copies a round's results over its inputs. Two may swap places, so it saves those."""
        carried = {self._pointers[tensor].to for tensor in node.outputs}
        saving: list[Run] = []
        storing: list[Run] = []
        for result, output in zip(results, node.outputs, strict=True):
            memory = self.pointer(result).to
            if memory is self._pointers[output].to:
                continue
            if memory in carried:
                spare = replace(output, is_variable=False)
                self.destination(spare)
                saving += self._copy(node, result, spare)
                result = spare
            storing += self._copy(node, result, output)
        return saving + storing

    def _call_once(self, node: Node) -> list[Statement]:
        statements = self._called(node, node.bodies[0], [])
        if not node.inputs:
            return [self._step(node, "in reset"), InReset(tuple(statements))]
        done = self.pointer(node.input(0))
        return [Branch(done, (), (*statements, self._step(node, "control", [fill(done, 1, 1)])))]


def _updated_in_place(body: Body) -> Iterator[int]:
    """Yields the positions at which an input's last reader can write the result over that input."""
    by_tensor = readers(body)
    for at, (before, after) in enumerate(zip(body.inputs, body.outputs, strict=True)):
        nodes = by_tensor.get(before, [])
        if not nodes or before in body.outputs or after.is_variable:
            continue
        private = not any(node.bodies or node.name == VIEW for node in nodes)
        if private and nodes[-1].outputs == (after,) and lowered(nodes[-1]).leads.get(before) == 0:
            yield at
