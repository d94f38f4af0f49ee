"""What is live when. Time is counted in moments, one for each step."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tmbench.compiler.code import Branch, Buffer, InReset, Pointer, Statement, Step, Turns


@dataclass
class Lifetimes:
    spans: dict[Buffer, tuple[int, int]] = field(default_factory=dict)  # both moments included
    # Those of the steps' leads that count, because no later step needs the input.
    leads: dict[tuple[Buffer, Buffer], int] = field(default_factory=dict)
    layers: list[int] = field(default_factory=lambda: [0])  # the one that runs at each moment
    moments: dict[Step, int] = field(default_factory=dict)


def lifetimes(
    statements: Iterable[Statement], inputs: Iterable[Pointer], outputs: Iterable[Pointer]
) -> Lifetimes:
    """Constants and state are always live, and are left out."""
    found = Lifetimes()
    spans, layers = found.spans, found.layers
    offers: list[tuple[tuple[Buffer, Buffer], int, int]] = []

    def use(pointers: Iterable[object]) -> None:
        now = len(layers) - 1
        for pointer in pointers:
            buffer = pointer.to if isinstance(pointer, Pointer) else None
            if isinstance(buffer, Buffer) and buffer.kind != "state":
                spans[buffer] = (spans.get(buffer, (now,))[0], now)

    def outlast_rounds(start: int) -> None:
        """What a loop reads from before its start must be there for every round."""
        for buffer, (first, last) in spans.items():
            if first < start <= last:
                spans[buffer] = (first, len(layers) - 1)

    def visit(statements: Iterable[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Step):
                found.moments[statement] = len(layers)
                layers.append(statement.layer)
                use(statement.holds)
                use(argument for run in statement.runs for argument in run.arguments)
                offers.extend((*lead, len(layers) - 1) for lead in statement.leads.items())
            elif isinstance(statement, Branch):
                visit(statement.then + statement.otherwise)
            elif isinstance(statement, Turns):
                visit(statement.steps)  # each holds the buffers whose rows wait while it runs
            elif isinstance(statement, InReset):
                visit(statement.body)
            else:
                start = len(layers)
                visit(statement.test)
                layers.append(layers[-1])
                use([statement.condition])
                visit(statement.body)
                outlast_rounds(start)

    use(inputs)
    visit(statements)
    layers.append(layers[-1])
    use(outputs)
    for (output, source), lead, moment in offers:
        if output in spans and source in spans and spans[source][1] == moment:
            found.leads[output, source] = lead
    return found
