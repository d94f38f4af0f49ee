"""Benchmarks the code before it is exported. Only a missing tool lets it go without a run."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

from tmbench import bench
from tmbench.base.errors import InputError, MissingToolError, TmbenchError, ToolError
from tmbench.bench.findings import Progress
from tmbench.firmware.log import parse_log
from tmbench.firmware.log.measurement import Traces
from tmbench.firmware.tools import choose_simulator, find_simulator
from tmbench.hardware.target import Target
from tmbench.options.job import Job
from tmbench.results import Result, words

_NOTHING = "Nothing was exported."


class DiffersError(TmbenchError):
    """The code does not compute what the reference computes, or failed a gate."""

    exit_code = 1


@dataclass(frozen=True)
class Measured:
    result: Result | None  # None if it could not be built
    traces: tuple[Traces, ...] | None = None  # what each sample's layers wrote, if it was run
    notes: tuple[str, ...] = ()

    @property
    def ran(self) -> bool:
        return self.traces is not None


def measure(job: Job, target: Target, progress: Progress | None) -> Measured:
    """Runs the job, but never on a board. After a failed build or a crash, the logs are kept."""
    folder, keep = mkdtemp(prefix="tmbench-"), False
    try:
        return _measure(replace(job, build_dir=folder), target, progress)
    except ToolError:
        keep = True
        raise
    finally:
        if not keep:
            shutil.rmtree(folder)


def _measure(job: Job, target: Target, progress: Progress | None) -> Measured:
    cannot_run = _missing_simulator(job, target)
    result = None if cannot_run else bench.run(job, progress)
    if result and result.failures:
        raise DiffersError(f"{_NOTHING} {' '.join(result.failures)}")
    if result and not result.error:
        return Measured(result, _traces(result), tuple(words.notes(result, "remedy")))
    try:  # a result does not tell the type of its error, and a build does
        built = bench.build(job, progress).result
    except MissingToolError as error:
        return Measured(None, notes=(f"The code was not built, run or checked. {error}",))
    if result and result.error:
        kind = InputError if result.error.exit_code == InputError.exit_code else ToolError
        raise kind(f"{result.error.message}\n{_NOTHING}")
    return Measured(built, notes=(f"The code was not run or checked. {cannot_run}",))


def _missing_simulator(job: Job, target: Target) -> str | None:
    if not (target.simulated or target.core.architecture == "host"):
        return f"{target.label} has no simulator."
    try:
        chosen = choose_simulator(target, job.simulator, job.simulator_path)
        find_simulator(target, chosen, job.simulator_path)
    except MissingToolError as error:
        return str(error)
    return None


def _traces(result: Result) -> tuple[Traces, ...]:
    assert result.provenance.log
    return parse_log(Path(result.provenance.log).read_bytes()).traces
