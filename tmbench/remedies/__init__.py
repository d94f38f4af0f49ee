"""`--find-remedy`: tries changes to a job that misses a budget or its chip."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from tmbench import bench
from tmbench.base.errors import TmbenchError
from tmbench.base.files import write_if_changed
from tmbench.base.model_paths import model_stem
from tmbench.bench.findings import Progress
from tmbench.bench.provenance import Caller
from tmbench.gates.budgets import shortfall
from tmbench.gates.compare import key
from tmbench.loading import read_with_front_end
from tmbench.options.job import Job
from tmbench.remedies import changes
from tmbench.remedies.changes import Change, Series
from tmbench.remedies.commands import command, run_command
from tmbench.results import Result, words
from tmbench.results.remedies import RemedyKind, TriedRemedy
from tmbench.suite import jobs as job_list
from tmbench.suite.running import Watcher, title

_CHANGE_OUTPUTS = {"quantize", "compress", "shape"}


@dataclass(frozen=True)
class _Try:
    """A job as the user would run it, and what it gave."""

    job: Job
    result: Result
    stored: str  # where its model lies now. `job.model` is where the commands would write it
    kinds: tuple[RemedyKind, ...] = ()
    commands: tuple[str, ...] = ()  # that make its model

    @property
    def meets(self) -> bool:
        return self.result.status == "passed"

    @property
    def distance(self) -> float:
        return max(shortfall(self.result).values(), default=float("inf"))


def with_remedies(
    results: Sequence[Result], jobs: Iterable[Job], watcher: Watcher | None = None
) -> list[Result]:
    asking = {job_list.key(job): job for job in jobs if job.find_remedy}

    def completed(result: Result) -> Result:
        if (job := asking.get(key(result))) is None or not shortfall(result):
            return result
        progress = (lambda step: watcher.step(title(job), step)) if watcher else None
        found = _search(_Try(job, result, job.model), progress)
        return structs.replace(result, remedies=tuple(map(_record, found)))

    return list(map(completed, results))


def _search(first: _Try, progress: Progress | None) -> list[_Try]:
    """The tries that meet every gate, or else the nearest one.

    Changes that alter the outputs are tried last.
    """
    tries = list(_with_options(first, progress))
    if first.job.front_end is None:  # `convert` and `compress` take the model alone
        model, short = read_with_front_end(first.job.model, first.job), shortfall(first.result)
        for kinds in (changes.with_same_outputs, changes.with_other_outputs):
            # Streaming suits only a window that slides, which tmbench cannot know.
            if any(each.meets and "stream" not in each.kinds for each in tries):
                break
            for changed in _mildest(first, kinds(model, first.job, short), progress):
                tries += [changed, *(() if changed.meets else _with_options(changed, progress))]
    if enough := [each for each in tries if each.meets]:
        return enough
    nearer = (each for each in tries if each.distance < first.distance)
    return sorted(nearer, key=lambda each: each.distance)[:1]


def _with_options(start: _Try, progress: Progress | None) -> Iterator[_Try]:
    all_series = changes.of_options(start.job, start.result, shortfall(start.result))
    return _mildest(start, all_series, progress)


def _mildest(
    start: _Try, all_series: Iterable[Series], progress: Progress | None
) -> Iterator[_Try]:
    """Yields each series' first change that meets the budget, or else its nearest one."""
    for series in all_series:
        tried = []
        for change in series:
            if progress:
                progress(f"trying {change.kind.replace('_', ' ')}")
            if found := _applied(start, change):
                tried.append(found)
                if found.meets:
                    break
        if tried:
            yield min(tried, key=lambda each: (not each.meets, each.distance))


def _applied(start: _Try, change: Change) -> _Try | None:
    """Tries the change. Returns None if it cannot be made to this model."""
    job, stored, commands = replace(start.job, **change.settings), start.stored, start.commands
    folder = Path(job.build_dir, "remedies")
    if new := change.model:
        try:
            content = new.make()
        except TmbenchError:
            return None
        if content is None:
            return None
        name = f"{model_stem(job.model)}_{new.suffix}.tflite"
        stored = str(folder / hashlib.sha256(content).hexdigest()[:12] / name)
        write_if_changed(Path(stored), content)
        commands += (command(new.command, job.model, "-o", name, *new.arguments),)
        job = replace(job, model=name)
    on_trial = replace(
        job, model=stored, build_dir=str(folder), save_outputs=None, layer_outputs=None
    )
    result = bench.run(on_trial, None, Caller())
    return _Try(job, result, stored, (*start.kinds, change.kind), commands)


def _record(found: _Try) -> TriedRemedy:
    result = found.result
    ticks = words.figure(result, "ticks")
    return TriedRemedy(
        kinds=found.kinds,
        command=" && ".join((*found.commands, run_command(found.job))),
        meets=found.meets,
        changes_outputs=bool(_CHANGE_OUTPUTS.intersection(found.kinds)),
        max_ms=result.latency.max_ms if result.latency else None,
        most_cycles=result.cycles.band.most if result.cycles and result.cycles.band else None,
        ticks=None if ticks is None else round(ticks),
        ram=result.ram.total,
        flash=result.flash.total,
        accuracy=words.figure(result, "accuracy"),
    )
