"""The built-in runtime: the library that `export` writes, and the glue that benchmarks it."""

from collections.abc import Iterator, Mapping

from tmbench.compiler.code import steps
from tmbench.compiler.program import Program
from tmbench.firmware.project import MOST_FEEDS, Project
from tmbench.hardware.target import Target
from tmbench.model.graph import Model
from tmbench.options.compiling import CodeOptions
from tmbench.runtimes.builtin.arena import arena_of
from tmbench.runtimes.builtin.glue import render_glue
from tmbench.runtimes.builtin.layers import layers_of, promise_of
from tmbench.runtimes.builtin.library import ModelCode, render_library
from tmbench.runtimes.builtin.memory import (
    GUARD_BYTES,
    PlacedArrays,
    compile_for,
    cpu_of,
    ir_text,
    lay_out,
)
from tmbench.runtimes.builtin.vector_notes import vector_notes
from tmbench.runtimes.prepared import Prepared

__all__ = ["compile_for", "generate", "ir_text", "prepare"]

_NAME = "model"
_GUARDED = ("arena", "persistent")


def generate(
    model: Model, target: Target, options: CodeOptions, name: str, *, exported: bool = False
) -> tuple[Program, ModelCode, PlacedArrays]:
    """Compiles a job's model into a library, as `prepare` does for the benchmark."""
    program = compile_for(model, target, options)
    return program, *_written(program, target, options, name, exported)


def _written(
    program: Program, target: Target, options: CodeOptions, name: str, exported: bool
) -> tuple[ModelCode, PlacedArrays]:
    library = render_library(
        program,
        name,
        program.arena_size if options.arena_size is None else options.arena_size,
        cpu_of(target, options).simd,
        external=options.arena == "external",
        exported=exported,
    )
    return library, lay_out(program, library, target, options)


def prepare(
    model: Model, target: Target, options: CodeOptions, program: Program | None = None
) -> Prepared:
    """Makes the benchmark's sources. Give `program` if the model is compiled already."""
    program = program or compile_for(model, target, options)
    library, layout = _written(program, target, options, _NAME, exported=False)
    configured = library.interface.arena_size
    guards = {p.name: program.sizes[p.name] for p in layout.placements if p.name in _GUARDED}
    layers = layers_of(program)
    project = Project(
        files={
            **library.files,
            "model_memory.cc": layout.source(library),
            "guarded_memory.cc": layout.source(
                library, {memory: size + GUARD_BYTES for memory, size in guards.items()}
            ),
            "runtime.cc": render_glue(program, library, layers, configured, guards),
        },
        sources=("model.cc", "runtime.cc", "guarded_memory.cc"),
        footprint_sources=("model.cc", "model_memory.cc"),
        footprint_roots=library.entry_points,
        placements=layout.placements,
        kernels=cpu_of(target, options).simd,
        code_estimate=layout.code_estimate,
        feeds=min(program.feeds, MOST_FEEDS),
        notes=program.notes + layout.notes + vector_notes(program, target.core),
    )
    return Prepared(
        project,
        arena=arena_of(program, configured),
        promise=promise_of(program),
        layers=layers,
        parameters_set=frozenset(
            name
            for step in steps(program.statements)
            for run in step.runs
            for name in _names_set(run.parameters)
        ),
        program=program,
    )


def _names_set(parameters: Mapping[str, object]) -> Iterator[str]:
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            yield from _names_set(value)
        elif value:
            yield name
