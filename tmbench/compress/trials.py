"""Compressing at one width, or at every width with a run of each result on a target."""

import dataclasses
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tmbench.base.errors import InputError, ToolError
from tmbench.base.processes import threads
from tmbench.bench.advice import advised, remedy_if_unchecked
from tmbench.check.reference import run_reference
from tmbench.compress.fidelity import Fidelity, measure
from tmbench.compress.rewrite import Compressed, Outcome, compress
from tmbench.model.compression import WIDTHS
from tmbench.model.graph import Model
from tmbench.model.samples.inputs import Samples, load_samples
from tmbench.model.samples.outputs import as_array
from tmbench.options.inputs import InputOptions
from tmbench.options.job import Job
from tmbench.options.setting import settings_of
from tmbench.results import Record, Result

_RANDOM_SAMPLES = 8


class OnTarget(Record, frozen=True, kw_only=True):
    flash: int | None
    ram: int | None
    ticks: int | None
    verified: str


class Width(Record, frozen=True, kw_only=True):
    bits: int
    size: int
    weights: tuple[Outcome, ...]
    tflm_buffer: int  # the largest compressed tensor, which TFLM unpacks whole
    fidelity: Fidelity
    on_target: OnTarget | None = None


class Trial(Record, frozen=True, kw_only=True):
    """The report that `compress --json` writes."""

    schema: int = 1
    size: int  # of the original
    random_input: bool
    widths: tuple[Width, ...]
    target: str | None = None
    runtime: str | None = None
    simulator: str | None = None
    unit: str | None = None
    on_target: OnTarget | None = None  # the original
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    mended_by: str | None = None  # a command, if TFLM refuses the original or answers wrongly


def one_width(model: Model, job: Job, bits: int) -> tuple[bytes, Trial]:
    samples = load_samples(model.graph, job, job.samples or _RANDOM_SAMPLES)
    with advised(model, job):
        compressed = compress(model, bits)
    return compressed.content, _trial(model, job, samples, {bits: compressed})


def sweep(model: Model, job: Job, progress: Callable[[str], None]) -> Trial:
    samples = load_samples(model.graph, job, job.samples or _RANDOM_SAMPLES)
    progress("compressing")
    with advised(model, job):
        by_width = {bits: compress(model, bits) for bits in WIDTHS}
    contents = list(dict.fromkeys([model.content, *(c.content for c in by_width.values())]))
    results = dict(zip(contents, _run_each(model, contents, job, samples, progress), strict=True))
    progress("comparing outputs")
    trial, original = _trial(model, job, samples, by_width), results[model.content]
    runs = {bits: results[compressed.content] for bits, compressed in by_width.items()}
    failures = [f"{bits} bits: {text}" for bits, run in runs.items() for text in run.failures]
    return replace(
        trial,
        widths=tuple(replace(w, on_target=_on_target(runs[w.bits])) for w in trial.widths),
        target=original.target,
        runtime=original.runtime,
        simulator=original.simulator,
        unit=original.unit,
        on_target=_on_target(original),
        failures=(*original.failures, *failures),
    )


def _trial(model: Model, job: Job, samples: Samples, by_width: dict[int, Compressed]) -> Trial:
    fidelities = measure(model, [compressed.content for compressed in by_width.values()], samples)
    widths = tuple(
        Width(
            bits=bits,
            size=len(compressed.content),
            weights=compressed.weights,
            tflm_buffer=max((outcome.bytes for outcome in compressed.changed), default=0),
            fidelity=fidelity,
        )
        for (bits, compressed), fidelity in zip(by_width.items(), fidelities, strict=True)
    )
    remedy = None
    if fidelities[0].unmeasured:
        remedy = remedy_if_unchecked(model, job, run_reference(model, samples.data[:1]))
    return Trial(
        size=len(model.content),
        random_input=samples.random,
        widths=widths,
        notes=samples.notes,
        mended_by=remedy.command if remedy else None,
    )


def _run_each(
    model: Model, contents: list[bytes], job: Job, samples: Samples, progress: Callable[[str], None]
) -> list[Result]:
    """One sample is enough on the target: the errors come from TFLM on the host."""
    from tmbench import bench

    with tempfile.TemporaryDirectory(prefix="tmbench-") as scratch:
        no_inputs = {name: setting.default for name, setting in settings_of(InputOptions).items()}
        no_inputs |= {"seed": job.seed, "raw_random": job.raw_random}
        job = dataclasses.replace(job, build_dir=scratch, **no_inputs)
        if not samples.random:
            first = zip(model.graph.inputs, samples.data[0], strict=True)
            np.savez(Path(scratch, "sample.npz"), *(as_array(*pair) for pair in first))
            job = dataclasses.replace(job, input=(str(Path(scratch, "sample.npz")),))

        def run(number: int) -> Result:
            path = Path(scratch, f"{number}.tflite")
            path.write_bytes(contents[number])
            # The original runs under its own name, which the remedy for a refusal repeats.
            is_users_file = contents[number] == model.content and not job.front_end
            result = bench.run(job if is_users_file else dataclasses.replace(job, model=str(path)))
            if error := result.error:
                kind = InputError if error.exit_code == InputError.exit_code else ToolError
                raise kind(error.message.replace(str(path), model.path))
            progress(f"ran {number + 1} of {len(contents)} on {result.target}")
            return result

        # Time on the host is disturbed by whatever else runs.
        with threads(1 if _is_host(job) else os.cpu_count() or 1) as pool:
            return list(pool.map(run, range(len(contents))))


def _is_host(job: Job) -> bool:
    from tmbench.hardware.target import load_target

    return load_target(job.target).core.architecture == "host"


def _on_target(result: Result) -> OnTarget:
    return OnTarget(
        flash=result.flash.total,
        ram=result.ram.total,
        ticks=result.ticks.median,
        verified=result.verified,
    )
