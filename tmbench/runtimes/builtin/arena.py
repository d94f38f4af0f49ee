"""A program's arena, as a result records it."""

from tmbench.compiler.choice import Choice, default_of
from tmbench.compiler.code import Buffer, Turns, aligned
from tmbench.compiler.program import Program
from tmbench.results import Arena, ArenaBuffer
from tmbench.results.memory import ArenaChoice, Holding

_HOLDINGS_SHOWN = 4
# A tensor is worth advice if it takes more than this share of the arena: _LARGE if it is live at
# the peak, and otherwise _MOST.
_LARGE, _MOST = 1 / 4, 2 / 3


def arena_of(program: Program, configured: int | None = None) -> Arena:
    """Describes the arena, as far as it is known without a run."""
    return Arena(
        total=program.arena_size,
        non_persistent=program.sizes["arena"],
        persistent=program.sizes["persistent"],
        configured=program.arena_size if configured is None else configured,
        required=program.arena_size,
        peak_layer=program.peak_layer,
        buffers=_buffers(program),
        choices=tuple(described(program, choice) for choice in program.choices),
    )


def _buffers(program: Program) -> tuple[ArenaBuffer, ...]:
    """Lists the buffers for the report's map, with the persistent part after the rest."""
    starts = {"arena": 0, "persistent": program.sizes["arena"]}
    return tuple(
        ArenaBuffer(
            name=_name(buffer),
            kind="tensor" if kind == "rows" else "scratch" if kind == "decoded" else kind,
            offset=starts[slot.memory] + slot.offset,
            size=aligned(buffer.size),
            first_layer=slot.first_layer,
            last_layer=slot.last_layer,
        )
        for buffer, slot in program.slots.items()
        for kind in [buffer.kind]
        if slot.memory in starts and buffer.size
    )


def _name(buffer: Buffer) -> str:
    name = buffer.name or "an unnamed tensor"
    return f"rows of {name}" if buffer.kind == "rows" else name


def described(program: Program, choice: Choice) -> ArenaChoice:
    option = f"--arena-size {choice.arena_size}"
    if choice is default_of(program.choices):
        option = "--optimize speed"
    elif choice is program.choices[-1]:
        option = "--optimize ram"
    code, slots = choice.candidate.code, choice.candidate.slots
    chains = (s.steps for s in code.statements if isinstance(s, Turns))
    layers = [[origin.operator for step in chain for origin in step.origins] for chain in chains]
    largest = sorted(slots.at_peak, key=lambda buffer: -buffer.size)[:_HOLDINGS_SHOWN]
    return ArenaChoice(
        arena=choice.arena_size,
        slower=round(choice.slower, 4),
        option=option,
        chosen=choice is program.chosen,
        chains=tuple((min(chain), max(chain)) for chain in layers),
        peak_layer=slots.peak_layer if program.graph.main.operators else None,
        at_peak=tuple(Holding(name=_name(b), size=aligned(b.size)) for b in largest if b.size),
        advice=_advice(program, choice),
    )


def _advice(program: Program, choice: Choice) -> str | None:
    """Says what a change to the model would save, if an input or output takes much of the arena."""
    graph, total = program.graph, choice.arena_size
    code, slots = choice.candidate.code, choice.candidate.slots
    edges = [
        (side, tensor)
        for side, tensors, pointers in (
            ("input", graph.inputs, code.inputs),
            ("output", graph.outputs, code.outputs),
        )
        for tensor, pointer in zip(tensors, pointers, strict=True)
        if tensor.nbytes > total * (_LARGE if pointer.to in slots.at_peak else _MOST)
    ]
    quantized = any(t.type == "int8" and t.data is None for t in graph.main.tensors)
    for side, tensor in edges:
        if tensor.type == "float32" and quantized:
            return (
                f"The float32 {side} takes {tensor.nbytes:,} bytes. As int8 it would "
                f"take {tensor.size:,}: `tmbench convert --io int8` makes it so."
            )
    if choice is not program.choices[-1]:
        return None
    if not quantized and any(t.type == "float32" for t in graph.inputs):
        return "The model computes in float32. Quantised to int8, its tensors would take a quarter."
    for side, tensor in edges:
        if tensor.nbytes > total * _MOST:
            return (
                f"The {side} alone takes {tensor.nbytes:,} bytes, so only a smaller {side} "
                "would save much more."
            )
    if (state := slots.sizes["persistent"]) > total * _MOST:
        return f"The model's state takes {state:,} bytes, which no schedule can share."
    return None
