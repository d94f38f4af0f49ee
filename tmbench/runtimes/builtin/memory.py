"""Compiles a model for a job, and decides the size and the region of each of its arrays."""

import math
from dataclasses import dataclass

from tmbench.base.errors import InputError
from tmbench.compiler.engines.common.vectors import simd_used
from tmbench.compiler.ir import printer
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.program import Program, compile_graph, rewritten
from tmbench.compiler.settings import PASS_NAMES, Settings
from tmbench.firmware.banks import DoesNotFit, arena_room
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
from tmbench.model.compression import expand
from tmbench.model.graph import Model
from tmbench.options.compiling import CodeOptions, CompilerOptions
from tmbench.runtimes.builtin.arena import arena_of
from tmbench.runtimes.builtin.chip_memory import BESIDE_ARENA, MemoryOfChip
from tmbench.runtimes.builtin.library import Memory, ModelCode, render_memory

GUARD_BYTES = 32
_CODE_ESTIMATE = 24 * 1024  # the harness and the C library
_CODE_ESTIMATE_PER_KERNEL = 1024


@dataclass(frozen=True)
class PlacedArrays:
    placements: tuple[Placement, ...]
    attribute: str | None  # the user's, for the alternate memory
    code_estimate: int
    notes: tuple[str, ...]

    def source(self, library: ModelCode, least: dict[str, int] | None = None) -> bytes:
        """Writes the C++ that defines the arrays. `least` gives smallest sizes, by array."""
        arrays = [
            Memory(
                placed.symbol,
                max(placed.size, (least or {}).get(placed.name, 1)),
                self._attribute(placed),
            )
            for placed in self.placements
            if placed.writable
        ]
        section = next((p.section for p in self.placements if not p.writable), None)
        return render_memory(library, arrays, section)

    def _attribute(self, placed: Placement) -> str:
        if placed.name == "alt_mem" and self.attribute:
            return self.attribute
        return f'__attribute__((section("{placed.section}")))' if placed.section else ""


def cpu_of(target: Target, options: CompilerOptions) -> Cpu:
    core = target.core
    return Cpu(simd_used(core.simd, options.kernels), core.isa, core.family)


def _passes_left_out(options: CompilerOptions) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for given in options.no_pass for name in given.split(","))
    for name in names:
        if name not in (*PASS_NAMES, "all"):
            raise InputError(f"--no-pass: {name!r} is not one of {', '.join(PASS_NAMES)}, all")
    return names


def ir_text(model: Model, target: Target, options: CompilerOptions) -> str:
    """Prints the IR as it was imported, and again after each pass that changes it."""
    settings = Settings(_passes_left_out(options))
    parts, before = [], ""
    for name, ir in rewritten(expand(model), cpu_of(target, options), settings):
        now = printer.text(ir)
        parts.append(
            f"== after {name}: no change\n" if now == before else f"== after {name}\n{now}"
        )
        before = now
    return "\n".join(parts)


def _room_for_arena(target: Target, region: str | None) -> int:
    if target.chip:
        return arena_room(target.chip, region) - BESIDE_ARENA
    size = 2**32  # more than any target has, so the refusal says how much it has
    try:
        place(target, [Wanted("arena", "", size, True, region, guard=2 * GUARD_BYTES)])
    except DoesNotFit as refusal:
        size -= refusal.short_by
    return size


def compile_for(model: Model, target: Target, options: CodeOptions) -> Program:
    alternate = alt_mem_attribute(options) or options.alt_mem_region
    regions = options.arena_region, options.persistent_region, options.weights_region
    for name in (*regions, options.alt_mem_region):
        if name is not None:
            named_region(target, name)  # a mistyped name is an error even if nothing goes there
    room = math.inf if options.alt_mem_size is None else options.alt_mem_size
    settings = Settings(
        _passes_left_out(options),
        options.optimize,
        options.arena_size,
        _room_for_arena(target, options.arena_region),
        room if alternate else 0,
        MemoryOfChip(target.chip, options.wishes) if target.chip else None,
        None if options.spend_ram is None else options.spend_ram - BESIDE_ARENA,
    )
    program = compile_graph(expand(model), cpu_of(target, options), settings)
    if options.arena_size is not None and options.arena_size < program.arena_size:
        peak = program.peak_layer
        operators = model.graph.main.operators
        where = "" if peak is None else f", the most at layer {peak} ({operators[peak].name})"
        advice = arena_of(program).choices[-1].advice
        raise InputError(
            f"an arena of {options.arena_size:,} bytes is too small: the model needs at least "
            f"{program.arena_size:,}{where}. "
            f"Use --arena-size {program.arena_size}, or leave it out. {advice or ''}".rstrip()
        )
    if options.spend_ram is not None and options.spend_ram < program.arena_size:
        enough = math.ceil((program.arena_size + BESIDE_ARENA) / 1024)
        raise InputError(
            f"--spend-ram allows {options.spend_ram:,} bytes, and the smallest arena alone takes "
            f"{program.arena_size:,}. With the stack it needs about --spend-ram {enough}K."
        )
    return program


def lay_out(
    program: Program, library: ModelCode, target: Target, options: CodeOptions
) -> PlacedArrays:
    name, sizes = library.name, program.sizes
    spare = 0 if options.arena_size is None else options.arena_size - program.arena_size
    in_use = {slot.memory for slot in program.slots.values()}
    wanted = [
        Wanted(memory, f"{name}_{memory}", size, True, region, least, guard)
        for memory, size, region, least, guard in (
            (
                "arena",
                sizes["arena"] + spare,
                options.arena_region,
                program.arena_size,
                GUARD_BYTES,
            ),
            (
                "persistent",
                sizes["persistent"],
                options.persistent_region or options.arena_region,
                None,
                GUARD_BYTES,
            ),
            (
                "alt_mem",
                options.alt_mem_size or sizes["alt_mem"],
                options.alt_mem_region,
                sizes["alt_mem"],
                0,
            ),
        )
        if memory in in_use and not (memory == "alt_mem" and options.alt_mem_attr)
    ]
    if sizes["copies"]:
        wanted.append(Wanted("copies", f"{name}_copies", sizes["copies"], True))
    if library.weights:
        wanted.append(
            Wanted(
                "weights", f"{name}_weights", len(library.weights), False, options.weights_region
            )
        )
    code = _CODE_ESTIMATE + _CODE_ESTIMATE_PER_KERNEL * len(library.writer.structs)
    placements, notes = place(target, wanted, code)
    if options.alt_mem_attr and "alt_mem" in in_use:
        size = options.alt_mem_size or 0
        placements += (Placement("alt_mem", f"{name}_alt_mem", size, True, None, None),)
    return PlacedArrays(
        placements, options.alt_mem_attr, code, notes + _alt_mem_notes(program, options)
    )


def _alt_mem_notes(program: Program, options: CodeOptions) -> tuple[str, ...]:
    if not (options.alt_mem_region or options.alt_mem_attr):
        return ()
    decoded = {b: slot for b, slot in program.slots.items() if b.kind == "decoded"}
    if not decoded:
        return (ALT_MEM_UNUSED,)
    return tuple(
        alt_mem_overflow(buffer.name, slot.first_layer, buffer.size)
        for buffer, slot in decoded.items()
        if slot.memory == "arena"
    )
