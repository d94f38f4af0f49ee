"""The tflm runtime: the harness, linked against a TFLM library that the user has built."""

import hashlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from flatbuffers import flexbuffers
from msgspec.structs import replace

from tmbench.base.errors import InputError
from tmbench.base.files import write_if_changed
from tmbench.base.paths import TEMPLATES
from tmbench.base.templating import render
from tmbench.compiler.frontend.obstacles import refuse_unrunnable
from tmbench.firmware.project import MOST_FEEDS, Placement, Project
from tmbench.hardware.target import Target
from tmbench.model.compression import compression_format, known_fault
from tmbench.model.graph import Graph, Model, Operator
from tmbench.options.library import LibraryOptions, TflmOptions
from tmbench.results import Arena, Layer
from tmbench.results.library import Library, LinkedLibrary
from tmbench.runtimes.prepared import Prepared, RuntimeFacts
from tmbench.runtimes.tflm import headers, memory
from tmbench.runtimes.tflm.inspection import (
    TflmBuild,
    compile_defines,
    inspect_library,
    require_vendor_functions,
)
from tmbench.runtimes.tflm.resolver import choose_registrations, layer_kernel, read_methods
from tmbench.runtimes.tflm.suitability import float_notes, require_suitable, with_library_abi

_ARCHIVE = "tflm/libtensorflow-microlite.a"
_SHIPPED_HEADER = "tflm_model.h"
_STACK_BYTES = 16 * 1024
_NOT_COMPILED = "--optimize and --no-pass change only the built-in runtime's code, not TFLM's."
_NO_EVENTS = (
    "The library is a release build, which has no per-layer events. "
    "Build it with BUILD_TYPE=release_with_logs to time its layers."
)


def target_for_library(target: Target, options: LibraryOptions) -> Target:
    """The target with the library's float ABI, which every part of a firmware must share."""
    return with_library_abi(inspect_library(_libraries(options)), target)


def prepare(model: Model, target: Target, options: TflmOptions) -> Prepared:
    folders = headers.search_path(_root(options), map(Path, options.tflm_include))
    library = inspect_library(_libraries(options))
    require_suitable(library, target, options.cflags)
    _require_runnable(model, library, options)
    defines = compile_defines(library, options.tflm_define, options.cflags)
    if library.defines["XTENSA"] and target.core.architecture == "xtensa" and target.variant:
        defines += (target.variant.upper(),)  # HIFI4, as TFLM's own build defines it
    graph = model.graph
    methods = read_methods((folders[0] / headers.RESOLVER).read_text(errors="replace"))
    chosen = choose_registrations(graph, methods, library, user_operators=bool(options.tflm_source))
    require_vendor_functions(library, (r.kernel for r in chosen.values() if r.kernel))
    declared = headers.registration_headers(folders[0])
    narrow = (r.variant.rpartition("::")[2] for r in chosen.values() if r.variant)
    resolver = render(
        "tflm/resolver.h.j2",
        includes=sorted({declared[function] for function in narrow if function in declared}),
        registrations=chosen.values(),
        resource_variables=_variables(graph),
    )
    decoded = memory.decoded_tensors(model)
    placements, notes = memory.lay_out(model, decoded, target, options)
    sizes = {"persistent": 0, "alt_mem": 0} | {placed.name: placed.size for placed in placements}
    if sizes["alt_mem"] and not library.has_method("SetDecompressionMemory"):
        raise InputError(f"{library.path} is too old for alternate memory: leave --alt-mem-* out.")

    digest, feeds = hashlib.sha256(model.content).hexdigest(), _feeds(graph)
    own = {
        f"tflm/{path.name}": path.read_bytes()
        for path in sorted(TEMPLATES.glob("tflm/*"))
        if path.suffix != ".j2"
    }
    own["tflm/resolver.h"] = b"#pragma once\n\n" + resolver
    own["tflm/model.h"] = render(
        "tflm/model.h.j2",
        library=library,
        sizes=sizes,
        asked_arena=options.arena_size or 0,
        layers=len(graph.main.operators),
        called_layers=[len(subgraph.operators) for subgraph in graph.subgraphs[1:]],
        decodes=sum(len(tensors) for _, tensors in decoded),
        feeds=feeds,
    )
    own["tflm/storage.cc"] = render(
        "tflm/storage.cc.j2",
        model_sha256=digest,
        weights=placements[0],
        buffers=placements[1:],
        alt_mem_attribute=options.alt_mem_attr,
    )
    users = _user_sources(options)
    archives = {_ARCHIVE: library.archive.content}
    archives |= {f"tflm/linked{n}.a": other.content for n, other in enumerate(library.others)}
    shared = ("tflm/storage.cc", *users)
    project = Project(
        files={
            **headers.gather(folders, own.values(), users),
            **own,
            "tflm/model.tflite": model.content,
            **archives,
        },
        sources=("tflm/runtime.cc", "tflm/hooks.cc", *shared),
        footprint_sources=("tflm/application.cc", "tflm/silent_hooks.cc", *shared),
        footprint_roots=("tmbench_application",),
        placements=placements,
        kernels=library.kernels,
        # -Os, as TFLM compiles its own interpreter. The user's sources need not meet our warnings.
        flags=(
            *("-Os", "-isystem", headers.FOLDER, *(f"-D{define}" for define in defines)),
            *(["-Wno-error"] if users else []),
        ),
        libraries=(*archives, *library.system_libraries),
        hosted=True,
        stack_size=_STACK_BYTES,
        code_estimate=memory.CODE_ESTIMATE,
        feeds=feeds,
        notes=(
            *notes,
            *([] if library.has_layer_events else [_NO_EVENTS]),
            *float_notes(library, graph),
            *([_NOT_COMPILED] if options.optimize != "speed" or options.no_pass else []),
        ),
    )
    shipped = {"model_sha256": digest, "resolver": resolver.decode(), "sizes": sizes}
    layers = tuple(
        Layer(
            index=index,
            subgraph=number,
            op=operator.name,
            kernel=layer_kernel(subgraph, operator, chosen[operator.name, operator.custom]),
        )
        for number, subgraph in enumerate(graph.subgraphs)
        for index, operator in enumerate(subgraph.operators)
    )
    return Prepared(
        project,
        tuple(layer.kernel for layer in layers if layer.subgraph == 0),
        layers=layers,
        after_run=partial(_after_run, options, _record(library, defines), placements, shipped),
    )


def _after_run(
    options: TflmOptions,
    library: Library,
    placements: tuple[Placement, ...],
    shipped: Mapping[str, object],
    arena: Arena,
    folder: Path,
) -> RuntimeFacts:
    total = options.arena_size or arena.required
    persistent = memory.aligned(arena.persistent or 0) if options.persistent_region else 0
    if arena.required is not None:
        header = render(
            "tflm/shipped.h.j2", library=library, arena=arena, persistent=persistent, **shipped
        )
        write_if_changed(folder / _SHIPPED_HEADER, header)
        library = replace(library, header=str(folder / _SHIPPED_HEADER))
    return RuntimeFacts(
        library=library,
        arena=replace(arena, configured=total),
        placements=memory.as_used(placements, total or 0, persistent),
        ram_known=total is not None,
    )


def _record(library: TflmBuild, defines: tuple[str, ...]) -> Library:
    return Library(
        path=str(library.path),
        sha256=library.archive.sha256,
        kernels=library.kernels,
        defines=defines,
        linked=(
            *(LinkedLibrary(path=str(other.path), sha256=other.sha256) for other in library.others),
            *(LinkedLibrary(path=name) for name in library.system_libraries),
        ),
    )


def _root(options: LibraryOptions) -> Path:
    return Path(options.tflm_root or _from_environment("root")).expanduser()


def _libraries(options: LibraryOptions) -> Sequence[str]:
    return options.tflm_lib or [name for name in _from_environment("lib").split(os.pathsep) if name]


def _from_environment(setting: str) -> str:
    variable = f"TMBENCH_TFLM_{setting.upper()}"
    if not (value := os.environ.get(variable)):
        raise InputError(
            f"--runtime tflm needs --tflm-{setting} (or {variable}): it links a TFLM "
            "library that you have built, and reads the headers that it was built from."
        )
    return value


def _require_runnable(model: Model, library: TflmBuild, options: TflmOptions) -> None:
    if options.kernels != "auto":
        raise InputError("--kernels is for the built-in runtime. A TFLM library has its own.")
    if options.arena_size == 0:
        raise InputError("--arena-size 0 is too small. Leave it out to find the smallest.")
    refuse_unrunnable(model.graph)
    if reason := known_fault(model):
        raise InputError(f"TFLM would answer wrongly: {reason}. The built-in runtime runs it.")
    if compression_format(model) == "metadata" and not library.defines["USE_TFLM_COMPRESSION"]:
        raise InputError(
            f"the model is compressed in the metadata format, which {library.path} cannot read. "
            "Build the library with USE_TFLM_COMPRESSION."
        )


def _user_sources(options: TflmOptions) -> dict[str, Path]:
    """Gives each source a folder of its own, deep enough for includes that use '..'."""
    sources = {}
    for number, path in enumerate(map(Path, options.tflm_source)):
        if not path.is_file() or path.suffix not in (".cc", ".cpp", ".cxx", ".c"):
            raise InputError(f"--tflm-source {path} is not a C or C++ source file.")
        name = re.sub(r"[^\w.+-]", "_", path.name, flags=re.ASCII)
        sources[f"tflm/user{number}/_/_/{name}"] = path
    return sources


def _operators(graph: Graph, name: str) -> list[Operator]:
    return [o for subgraph in graph.subgraphs for o in subgraph.operators if o.name == name]


def _variables(graph: Graph) -> int:
    handles = _operators(graph, "VAR_HANDLE")
    return len({(o.options.get("container"), o.options.get("shared_name")) for o in handles})


def _feeds(graph: Graph) -> int:
    """Counts the calls that one output can need.

    A circular buffer lets one call in `cycles_max` pass, and one in at most 2 if it lacks that
    option.
    """

    def cycles(operator: Operator) -> int:
        try:
            return max(int(flexbuffers.Loads(operator.custom_options)["cycles_max"]), 2)
        except (LookupError, TypeError, ValueError):
            return 2

    return min(math.prod(map(cycles, _operators(graph, "CIRCULAR_BUFFER"))), MOST_FEEDS)
