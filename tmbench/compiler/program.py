"""The whole compiler: Graph -> IR -> passes -> schedule -> statements -> memory -> Program."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tmbench.compiler.choice import Candidates, Choice, choose
from tmbench.compiler.code import Buffer, InReset, Pointer, Statement, Step, fill
from tmbench.compiler.frontend.control import STRUCTURAL
from tmbench.compiler.frontend.importer import Importer
from tmbench.compiler.frontend.obstacles import refuse_obstacles
from tmbench.compiler.ir import Ir, all_nodes
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Assembly, Cpu
from tmbench.compiler.memory.allocation import Slot
from tmbench.compiler.ops.common.custom import with_options_and_state
from tmbench.compiler.passes import PASSES
from tmbench.compiler.passes.fold import fold, fold_shapes
from tmbench.compiler.refusal import Located, Refusal
from tmbench.compiler.settings import Settings
from tmbench.compiler.spending import Spent, fastest_within
from tmbench.model.graph import Graph

_ANY_CPU, _DEFAULTS = Cpu(), Settings()


@dataclass(frozen=True)
class Program:
    graph: Graph
    statements: tuple[Statement, ...]
    reset: tuple[Statement, ...]
    inputs: tuple[Pointer, ...]
    outputs: tuple[Pointer, ...]
    slots: Mapping[Buffer, Slot]
    sizes: Mapping[str, int]  # the bytes needed of each memory
    peak_layer: int | None
    feeds: int  # the inferences that it may take to get one output
    notes: tuple[str, ...]
    removed_macs: Mapping[int, int]  # see `Ir.removed_macs`
    choices: tuple[Choice, ...]  # from the fastest to the smallest
    chosen: Choice
    copies: tuple[bytes, ...]  # the constants that it copies to RAM at its first use
    loops: tuple[Assembly, ...]  # the code that runs from RAM
    cycles: float  # an estimate
    candidates: Candidates
    settings: Settings

    @property
    def arena_size(self) -> int:
        return self.sizes["arena"] + self.sizes["persistent"]


def rewritten(graph: Graph, cpu: Cpu, settings: Settings) -> Iterator[tuple[str, Ir]]:
    """Yields the IR as imported, and after each pass. `graph` comes from `compression.expand`."""
    importer = Importer(with_options_and_state(graph), cpu, STRUCTURAL)
    imported = importer.model()
    ir = fold(imported) if settings.runs("fold") else fold_shapes(imported)
    refuse_obstacles(ir, importer.obstacles)
    yield "import", imported
    yield "fold", ir
    for name, rewrite in PASSES:
        if settings.runs(name):
            ir = rewrite(ir)
            yield name, ir


def obstacles_of(graph: Graph) -> tuple[Located, ...]:
    """Returns everything that keeps the model from being built, on any core."""
    try:
        next(rewritten(graph, _ANY_CPU, _DEFAULTS))
    except Refusal as refusal:
        return refusal.obstacles
    return ()


def compile_graph(graph: Graph, cpu: Cpu = _ANY_CPU, settings: Settings = _DEFAULTS) -> Program:
    *_, (_, ir) = rewritten(graph, cpu, settings)
    return program_of(ir, settings)


def program_of(ir: Ir, settings: Settings) -> Program:
    return _chosen(Candidates(ir, settings), settings)


def chosen_again(program: Program, settings: Settings) -> Program:
    """Chooses again among the same schedules, for another amount of RAM or another chip with the
    same core."""
    return _chosen(program.candidates, settings)


def with_choice(program: Program, choice: Choice) -> Program:
    """Returns the program with another of its own choices, and with nothing copied to RAM."""
    spent = Spent(choice, choice.cycles)
    return _program(program.candidates, program.settings, program.choices, spent)


def _chosen(candidates: Candidates, settings: Settings) -> Program:
    budget, memory = settings.spend_ram, settings.memory
    among = candidates.for_chip(memory)
    choices = candidates.choices(among, memory)
    if budget is None:
        choice = choose(choices, settings)
        return _program(candidates, settings, choices, Spent(choice, choice.cycles))
    spent = fastest_within(budget, choices, settings)
    if among != candidates.every:  # a layer whose weights are copied needs no tuning
        untuned = candidates.choices(candidates.every, memory)
        if (
            other := fastest_within(budget, untuned, settings)
        ).cycles < spent.cycles and other.copies:
            choices, spent = untuned, other
    return _program(candidates, settings, choices, spent)


def _program(
    candidates: Candidates, settings: Settings, choices: tuple[Choice, ...], spent: Spent
) -> Program:
    ir, chosen = candidates.ir, spent.choice
    graph, code, slots = ir.graph, chosen.candidate.code, chosen.candidate.slots
    clearing = (fill(Pointer(b, "uint8"), byte, b.size) for b, byte in code.state.items())
    once = (s for found in code.statements if isinstance(found, InReset) for s in found.body)
    return Program(
        graph,
        code.statements,
        (Step(0, (), "", tuple(clearing)), *once),
        code.inputs,
        code.outputs,
        slots.by_buffer,
        {**slots.sizes, "copies": spent.copied_bytes},
        slots.peak_layer if graph.main.operators else None,
        math.prod(lowered(node).period for node in all_nodes(ir.main) if not node.bodies),
        ir.notes,
        ir.removed_macs,
        choices,
        chosen,
        spent.copies,
        spent.loops,
        spent.cycles,
        candidates,
        settings,
    )
