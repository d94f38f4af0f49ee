"""Runs many small models in one image, and compares each with the tflite-micro wheel."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jinja2 import Template

from tests.support import needs
from tests.support.models import parsed
from tmbench.check.reference import run_references
from tmbench.check.tolerance import tolerances
from tmbench.check.values import difference
from tmbench.compiler.code import Buffer, Pointer, aligned
from tmbench.compiler.ir.validate import validate
from tmbench.compiler.lowering import Cpu
from tmbench.compiler.program import program_of, rewritten
from tmbench.compiler.refusal import Refusal
from tmbench.compiler.settings import Settings
from tmbench.firmware.build.harness import Harness
from tmbench.firmware.build.image import build_image
from tmbench.firmware.placement import Wanted, place
from tmbench.firmware.project import Project
from tmbench.firmware.run.simulate import run_image
from tmbench.hardware.target import load_target
from tmbench.model.compression import expand
from tmbench.model.samples.inputs import random_sample
from tmbench.model.state import has_state
from tmbench.runtimes.builtin.library import Memory, render_library, render_memory

SIMD_TARGETS = ("cortex_m_qemu:cortex-m0plus", "cortex_m_qemu:cortex-m4", "cortex_m_corstone_300")

_SANITIZERS = "-O1 -g0 -fsanitize=address,undefined -fno-sanitize-recover=all"
_GUARD = 32
_GLUE = Template(
    Path(__file__).with_name("rig.cc.j2").read_text(), trim_blocks=True, lstrip_blocks=True
)


@dataclass
class Case:
    graph: object
    samples: list | None = None  # for each inference, a list of arrays
    name: str = ""
    exact: bool | None = None  # True if even floats must be equal
    twin: object = None  # a graph for the wheel to run instead, where it cannot run this one
    settings: Settings = field(default_factory=Settings)


def check(cases, target="x86", reset_between=False):
    """Runs every case on the target, and compares its outputs with the wheel's.

    `reset_between` clears the state between inferences. That is wrong on purpose, to show that a
    test would notice it.
    """
    assert cases and all(case.samples != [] for case in cases), "there is nothing to compare"
    needs.wheel()
    target = load_target(target)
    needs.target(target)
    models = [parsed(case.graph) for case in cases]
    samples = [samples_of(case, model.graph) for case, model in zip(cases, models, strict=True)]
    twins = [
        parsed(case.twin) if case.twin else model for case, model in zip(cases, models, strict=True)
    ]
    references = run_references(list(zip(twins, samples, strict=True)))
    programs = []
    for number, (case, model, reference) in enumerate(zip(cases, models, references, strict=True)):
        assert not reference.unavailable, f"{_label(number, case)}: {reference.unavailable}"
        try:
            programs.append(_compiled(expand(model), target.core, case.settings))
        except Refusal as refusal:
            raise AssertionError(f"{_label(number, case)}: {refusal}") from refusal

    measurement = _run(programs, samples, target, reset_between)
    blobs = iter(measurement.outputs[0])
    failures = []
    for number, (case, model, reference) in enumerate(zip(cases, models, references, strict=True)):
        graph = model.graph
        approximate = () if case.exact else tolerances(graph)
        for inference, outputs in enumerate(reference.outputs):
            for index, expected in zip(graph.main.outputs, outputs, strict=True):
                tensor, found = graph.main.tensors[index], next(blobs).data
                if wrong := difference(tensor, found, expected, (0, index) in approximate):
                    failures.append(
                        f"{_label(number, case)}, inference {inference}: the output {wrong}\n"
                        + _first_differences(tensor, found, expected)
                    )
    assert next(blobs, None) is None, "the wheel gave no answer for some outputs"
    assert not failures, f"{len(failures)} outputs differ:\n" + "\n".join(failures[:8])


def _compiled(graph, core, settings):
    for name, ir in rewritten(graph, Cpu(core.simd, core.isa, core.family), settings):
        if name != "import":  # a shape may not be a constant yet
            validate(ir)
    return program_of(ir, settings)


def samples_of(case, graph):
    if case.samples is not None:
        return [
            tuple(
                np.asarray(values).astype(tensor.dtype).tobytes()
                for values, tensor in zip(sample, graph.inputs, strict=True)
            )
            for sample in case.samples
        ]
    return [random_sample(graph, 0xFB + n) for n in range(3 if has_state(graph) else 1)]


def _label(number, case):
    main = case.graph.main
    operators = "; ".join(
        f"{o.name} {[f'{main.tensors[i].type}{list(main.tensors[i].shape)}' for i in o.inputs]} "
        f"{dict(o.options)}"
        for o in main.operators[:3]
    )
    return f"case {number} {case.name} ({operators})"


def _first_differences(tensor, found, expected):
    ours, theirs = np.frombuffer(found, tensor.dtype), np.frombuffer(expected, tensor.dtype)
    where = np.flatnonzero(ours != theirs)
    return (
        f"  {where.size} of {ours.size} at {where[:8]}: {ours[where[:8]]}, not {theirs[where[:8]]}"
    )


def _run(programs, samples, target, reset_between):
    """Builds and runs the image. All cases share one block of inputs and one of outputs."""
    files, sources, cases = {}, [], []
    inputs = b"".join(data for case in samples for sample in case for data in sample)
    libraries = [render_library(p, f"case{n}", p.arena_size) for n, p in enumerate(programs)]
    output_sizes = [
        tensor.nbytes
        for program, inferences in zip(programs, samples, strict=True)
        for _ in inferences
        for tensor in program.graph.outputs
    ]
    weights = sum(len(library.weights) for library in libraries) + len(inputs)
    (constants,), _ = place(target, [Wanted("weights", "", weights, False)], 256 * 1024)
    ram = sum(p.arena_size + 128 for p in programs) + len(inputs) + sum(output_sizes)
    (variables,), _ = place(target, [Wanted("arena", "", ram, True)], 0, [constants])
    attribute = f'__attribute__((section("{variables.section}")))' if variables.section else ""
    for program, library, inferences in zip(programs, libraries, samples, strict=True):
        name = library.name
        arrays = [
            Memory(f"{name}_{memory}", program.sizes[memory] + _GUARD, attribute)
            for memory in ("arena", "persistent")
        ]
        files |= library.files
        files[f"{name}_memory.cc"] = render_memory(library, arrays, constants.section)
        lines = list(_guarded_lines(program, library))
        cases.append(
            {"name": name, "sizes": program.sizes, "lines": lines, "inferences": len(inferences)}
        )
    # The cases are split over two source files, which compile at the same time. Each case's private
    # names get a suffix, so that they do not clash.
    for half in (0, 1):
        names = [library.name for library in libraries[half::2]]
        files[f"cases{half}.cc"] = b"\n".join(
            _renamed(files.pop(f"{name}.cc"), name) + files.pop(f"{name}_memory.cc")
            for name in names
        )
        sources.append(f"cases{half}.cc")
    files["rig.cc"] = _GLUE.render(
        cases=cases,
        input_size=len(inputs),
        output_sizes=output_sizes,
        guard=_GUARD,
        reset_between=reset_between,
        attribute=attribute,
    ).encode()
    project = Project(
        files=files,
        sources=(*sources, "rig.cc"),
        footprint_sources=(),
        footprint_roots=(),
        placements=(),
        kernels=target.core.simd,
    )
    harness = Harness(
        samples=((inputs,),),
        output_count=len(output_sizes),
        inputs_section=constants.section,
        iterations=1,
        warmup=0,
        dump_outputs=True,
    )
    folder = Path(tempfile.mkdtemp(prefix="rig-", dir=".")) / "image"
    cflags = _SANITIZERS if target.core.architecture == "host" else ""
    image = build_image(project, target, harness, folder.absolute(), cflags=cflags)
    return run_image(image.elf, target, build_id=image.build_id, log_path=folder / "run.log")


def _renamed(source, name):
    return re.sub(rb"\b(P\d+|reset_state|at)\b(?=[ <>(])", rb"\1_" + name.encode(), source)


def _guarded_lines(program, library):
    """Writes one inference in which ASan lets a step reach only the buffers that it is given."""
    writer = library.writer
    arena = f"{library.name}_arena, {program.sizes['arena'] + _GUARD}"

    def of_step(step):
        for function in library.steps[step]:
            yield f"ASAN_POISON_MEMORY_REGION({arena});"
            arguments = (argument for run in function.runs for argument in run.arguments)
            for buffer in dict.fromkeys(a.to for a in arguments if isinstance(a, Pointer)):
                if isinstance(buffer, Buffer):
                    address = writer.address(Pointer(buffer, "uint8"))
                    yield f"ASAN_UNPOISON_MEMORY_REGION({address}, {aligned(buffer.size)});"
            call = function.call
            yield f"if (!{call}) return false;" if function.can_fail else f"{call};"
            yield f"ASAN_UNPOISON_MEMORY_REGION({arena});"

    return writer.lines(program.statements, of_step)
