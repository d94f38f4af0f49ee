"""Checks the tools on this machine by using them."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tmbench import bench
from tmbench.check.interpreters import interpreter_named
from tmbench.check.reference import run_reference
from tmbench.firmware.installing import Advice, advice_of
from tmbench.firmware.tools import choose_simulator, missing_tools
from tmbench.hardware.chips import built_in_chip
from tmbench.hardware.target import Target, built_in_targets, load_target, machine_for
from tmbench.model.graph import Graph, Operator, Quantization, Subgraph, Tensor
from tmbench.model.reader import read_model
from tmbench.model.writer import write_model
from tmbench.options.job import Job
from tmbench.results import Result
from tmbench.timing.cores import rules_for

# Most people name a chip, so these come first. Each stands for the targets that share its tools.
_CHIPS = {
    "nrf52840": "Cortex-M0 to M33, and M7",
    "esp32c3": "RISC-V",
    "apollo510": "Cortex-M55 and M85",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    works: bool
    details: tuple[Advice, ...]
    optional: bool = False  # it does not change the exit code


def examine(specs: Sequence[str]) -> Iterator[Finding]:
    """Checks the named targets, or else one chip or core for each compiler and simulator.

    Nobody needs every kind of chip. So a missing tool counts as a failure only if a named target
    needs it, or if no chip at all can be run.
    """
    targets = {spec: load_target(spec) for spec in specs or _one_of_each_kind()}
    with tempfile.TemporaryDirectory(prefix="tmbench-doctor-") as folder:
        model = Path(folder, "doctor.tflite")
        model.write_bytes(write_model(_tiny_model()))
        runs_a_chip = False
        for spec, target in targets.items():
            job = Job(model=str(model), target=spec, build_dir=folder)
            for finding in _examine_target(target, job, named=bool(specs)):
                runs_a_chip |= finding.works and target.core.architecture != "host"
                yield finding
        yield _examine_reference(model)
    if not specs and not runs_a_chip:
        advice = "No chip can be run yet. Install the tools for yours, as shown above."
        yield Finding("any chip", False, _plain([advice]))


def _one_of_each_kind() -> list[str]:
    def kind(target: Target) -> object:
        return target.name, target.toolchain.compiler

    chips = {chip: load_target(machine_for(built_in_chip(chip))) for chip in _CHIPS}
    found = {kind(core): chip for chip, core in chips.items()}
    for target in built_in_targets():
        found.setdefault(kind(target), target.label)
    return list(found.values())


def _examine_target(target: Target, job: Job, named: bool) -> Iterator[Finding]:
    if not target.machine.simulators:
        return
    usual = choose_simulator(target, None)
    stands_for = "" if named or target.label not in _CHIPS else f", for {_CHIPS[target.label]}"
    for simulator in sorted(target.machine.simulators, key=lambda each: each is not usual):
        subject = f"{target.label} ({simulator.name}){stands_for}"
        if missing := missing_tools(target, simulator):
            optional = not named or simulator is not usual
            advice = tuple(each for error in missing for each in advice_of(error))
            yield Finding(subject, False, advice, optional)
        elif simulator is usual or not simulator.hardware:  # never flash a board unasked
            result = bench.run(replace(job, simulator=simulator.name))
            yield _finding(subject, result)
            if simulator is usual and result.status == "passed":
                yield from _extras(target, job, result, with_clang=named)


def _examine_reference(model: Path) -> Finding:
    """Checks the interpreter that a run without --reference would use."""
    by = interpreter_named(None)
    reference = run_reference(read_model(str(model)), [(bytes(4),)], by=by)
    words = reference.unavailable or f"{by.package.replace('_', '-')} {reference.version}"
    subject = f"{by.title}, to check results"
    return Finding(subject, not reference.unavailable, _plain([words]), optional=True)


def _extras(target: Target, job: Job, result: Result, with_clang: bool) -> Iterator[Finding]:
    """Checks what a run can do without: modelled cycles, and clang."""
    if rules_for(target.core) and result.unit == "instructions":
        reasons = _plain(() if result.cycles else result.notes)
        yield Finding(f"{target.label}, modelled cycles", bool(result.cycles), reasons, True)
    if with_clang and target.core.architecture != "xtensa":
        other = bench.run(replace(job, toolchain="clang"))
        yield replace(_finding(f"{target.label}, with --toolchain clang", other), optional=True)


def _finding(subject: str, result: Result) -> Finding:
    if result.status != "passed":
        reasons = (result.error.message,) if result.error else result.failures
        return Finding(subject, False, _plain(reasons))
    versions = result.provenance.compiler_version, result.provenance.simulator_version
    return Finding(subject, True, _plain(filter(None, versions)))


def _plain(texts: Iterable[str]) -> tuple[Advice, ...]:
    return tuple(map(Advice, texts))


def _tiny_model() -> Graph:
    """One fully connected layer, which takes each core's own kernels."""
    steps = Quantization((1 / 64,), (0,))
    tensors = (
        Tensor("input", "int8", (1, 4), steps),
        Tensor("weights", "int8", (4, 4), steps, bytes(range(16))),
        Tensor("output", "int8", (1, 4), steps),
    )
    return Graph((Subgraph(tensors, (Operator("FULLY_CONNECTED", (0, 1), (2,)),), (0,), (2,)),))
