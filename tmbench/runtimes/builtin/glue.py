"""The source that lets the harness time and check a compiled model, layer by layer."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tmbench.base.templating import render
from tmbench.compiler.code import Statement, Step, Trace, steps
from tmbench.compiler.program import Program
from tmbench.model.compression import decoding_event
from tmbench.model.graph import ABSENT, Tensor
from tmbench.results import Allocation, Layer
from tmbench.runtimes.builtin.functions import Function
from tmbench.runtimes.builtin.library import ModelCode
from tmbench.runtimes.builtin.memory import GUARD_BYTES


def render_glue(
    program: Program,
    library: ModelCode,
    layers: Sequence[Layer],
    configured: int,
    guards: Mapping[str, int],
) -> bytes:
    profile = _Profile(program, library, layers)
    lines = list(profile.lines())
    return render(
        "builtin/runtime.cc.j2",
        layers=layers,
        main_layers=len(program.graph.main.operators),
        subgraphs=len(program.graph.subgraphs),
        profile=lines,
        decodes=[(decoding_event(tensor), at) for tensor, at in profile.decodes],
        configured=configured,
        external=library.interface.external,
        sizes=program.sizes,
        guards=guards,
        guard_bytes=GUARD_BYTES,
        allocations=_allocations(program),
    )


class _Profile:
    """An inference that calls the library's functions one by one, timed and traced."""

    def __init__(self, program: Program, library: ModelCode, layers: Sequence[Layer]):
        self.decodes: dict[tuple[Tensor, int], int] = {}  # an event for each that a layer decodes
        self._program = program
        self._library = library
        self._rows = {(layer.subgraph, layer.index): row for row, layer in enumerate(layers)}
        self._has_calls = any(layer.subgraph for layer in layers)
        main = program.graph.main
        writers = {
            output: index
            for index, operator in enumerate(main.operators)
            for output in operator.outputs
            if output != ABSENT and main.tensors[output].lookup
        }
        # By reader and name, because a pass may put a part of a tensor in its place.
        self._decoders = {
            (index, main.tensors[source].name): writers[source]
            for index, operator in enumerate(main.operators)
            for source in operator.inputs
            if source in writers
        }

    def lines(self) -> Iterator[str]:
        traces = (trace for step in steps(self._program.statements) for trace in step.traces)
        for tensor in dict.fromkeys(trace.source.tensor for trace in traces if trace.in_parts):
            yield f"size_t traced{tensor} = 0;"
        for layer, group in groupby(self._program.statements, _layer_of):
            statements = list(group)
            yield from self._library.writer.lines(statements, self._of_step)
            if self._has_calls and any(step.enters for step in steps(statements)):
                yield f"end_calls({layer});"

    def _of_step(self, step: Step) -> Iterator[str]:
        if step.enters and self._has_calls:
            yield f"++calls[{step.enters}];"
        for function in self._library.steps[step]:
            account, row = self._account(step, function)
            call = f"timed({', '.join((function.name, account, *function.rows))})"
            failure = f"if (!{call}) return stopped({function.failure});"
            yield failure if function.can_fail else f"{call};"
            yield f"tmbench_mark(kLayer + {row});"
        yield from map(self._trace, step.traces)

    def _account(self, step: Step, function: Function) -> tuple[str, int]:
        """Returns the event that counts this function's time, and the layer's row that shows it."""
        origin = step.origins[0]
        if function.decodes is None or origin.subgraph:
            return f"layers[{self._rows[origin]}]", self._rows[origin]
        decoder = self._decoders.get((origin.operator, function.decodes.name), origin.operator)
        event = function.decodes, decoder
        return f"decodes[{self.decodes.setdefault(event, len(self.decodes))}]", event[1]

    def _trace(self, trace: Trace) -> str:
        subgraph, tensor, _ = trace.source
        data = f"{self._library.writer.address(trace.pointer)}, {trace.size}"
        if trace.in_parts:
            return f"trace_part({tensor}, traced{tensor}, {data}), traced{tensor} += {trace.size};"
        return f"trace_tensor({tensor}, {data}, {subgraph});"


def _layer_of(statement: Statement) -> int | None:
    return next((step.layer for step in steps([statement])), None)


def _allocations(program: Program) -> list[Allocation]:
    """Buffers that are live at different times share bytes, so less is used than requested."""
    return [
        Allocation(name=name, used=program.sizes[memory], requested=sum(sizes), count=len(sizes))
        for memory, name in (
            ("arena", "Tensor and scratch data"),
            ("persistent", "Tensor variable buffer data"),
        )
        for sizes in [[b.size for b, slot in program.slots.items() if slot.memory == memory]]
    ]
