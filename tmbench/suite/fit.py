"""Finds which chips hold a set of models, and how fast each is.

Chips that get the same code share one run, which is then priced for each of them.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from tmbench.base.errors import InputError, explain
from tmbench.base.processes import in_threads, threads
from tmbench.bench.findings import Steps
from tmbench.bench.result import model_id
from tmbench.check.reference import Reference
from tmbench.hardware.chip import Chip
from tmbench.hardware.chips import built_in_chips
from tmbench.hardware.target import load_target, machine_for
from tmbench.loading import read_with_front_end
from tmbench.model.graph import Model
from tmbench.options.fitting import FitOptions
from tmbench.options.job import Job
from tmbench.results import words
from tmbench.results.fit import Fit
from tmbench.suite import fit_rows
from tmbench.suite.fit_rows import OnChip
from tmbench.suite.fit_schedules import SameCode, by_code
from tmbench.suite.fit_trials import Measured, check, measure
from tmbench.suite.jobs import told_apart
from tmbench.suite.running import Watcher, title


class _Trial(NamedTuple):
    code: SameCode
    measured: Future[Measured]


def fit(
    jobs: Sequence[Job], targets: Sequence[str], options: FitOptions, watcher: Watcher | None = None
) -> Fit:
    """`jobs` has one for each model. Without `targets`, the usual chips are tried."""
    options = _checked(jobs, options)
    if not options.each:
        return _together(jobs, targets, options, watcher)
    jobs, rows, fits = told_apart(list(jobs)), [], []
    for at, job in enumerate(jobs):
        fits.append(
            _together([job], targets, replace(options, rate=options.rate[at : at + 1]), watcher)
        )
        rows += [structs.replace(row, model=job.shown_name) for row in fits[-1].chips]
    return structs.replace(
        fits[0],
        each=True,
        chips=tuple(rows),
        models=tuple(model for each in fits for model in each.models),
        rates=options.rate,
        remedies=tuple(remedy for each in fits for remedy in each.remedies),
        failures=tuple(failure for each in fits for failure in each.failures),
    )


def _together(
    jobs: Sequence[Job], targets: Sequence[str], options: FitOptions, watcher: Watcher | None
) -> Fit:
    chips = _named_chips(targets) or {chip.name: (chip, chip.name) for chip in built_in_chips()}
    specs = {name: spec for name, (_, spec) in chips.items()}
    by_core: dict[str, list[Chip]] = {}
    for chip, _ in chips.values():
        by_core.setdefault(machine_for(chip), []).append(chip)
    models = [read_with_front_end(job.model, job) for job in jobs]
    # In a thread of its own, so that Ctrl-C stops all of its threads' processes at once.
    work = partial(_outcomes, by_core, jobs, models, specs, options)
    (outcomes,) = in_threads(1, work, [watcher])
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if len(errors) == len(outcomes) or (errors and targets):
        raise errors[0]

    rows = [row for outcome in outcomes for row in fit_rows.rows_of(outcome, options)]
    results = [result for outcome in outcomes for result in outcome.results]
    return Fit(
        chips=tuple(sorted(rows, key=fit_rows.best_first)),
        models=tuple(map(model_id, jobs, models)),
        rates=options.rate,
        reserve_ram=options.reserve_ram,
        reserve_flash=options.reserve_flash,
        power_mw=jobs[0].power and float(jobs[0].power),
        runtime=jobs[0].runtime,
        remedies=tuple(dict.fromkeys(n for r in results for n in words.notes(r, "remedy"))),
        failures=tuple(dict.fromkeys(failure for r in results for failure in r.failures)),
    )


def _checked(jobs: Sequence[Job], options: FitOptions) -> FitOptions:
    """Checks the options, and returns them with a rate for each model or with none."""
    if jobs[0].clock:
        raise InputError("fit takes each chip at its own clock. For another clock, use `run`.")
    if len(options.rate) not in (0, 1, len(jobs)):
        raise InputError(
            f"there are {len(options.rate)} rates for {words.plural(len(jobs), 'model')}. "
            "Give one --rate for all, or one for each in their order."
        )
    return replace(options, rate=options.rate * len(jobs)) if len(options.rate) == 1 else options


def _named_chips(targets: Sequence[str]) -> dict[str, tuple[Chip, str]]:
    """The chips by name, each with the text that named it.

    Where two chips have the same name, that text is used as the name.
    """
    found: list[tuple[Chip, str]] = []
    for spec in targets:
        target = load_target(spec)
        if target.chip is None:
            raise InputError(f"{target.label} is not a chip. `tmbench targets` lists the chips.")
        if all(target.chip != chip for chip, _ in found):
            found.append((target.chip, spec))
    names = Counter(chip.name for chip, _ in found)
    renamed = ((structs.replace(c, name=s) if names[c.name] > 1 else c, s) for c, s in found)
    return {chip.name: (chip, spec) for chip, spec in renamed}


def _outcomes(
    by_core: Mapping[str, Sequence[Chip]],
    jobs: Sequence[Job],
    models: Sequence[Model],
    specs: Mapping[str, str],
    options: FitOptions,
    watcher: Watcher | None,
) -> list[OnChip]:
    """Each core's code is built and run while the next cores are planned.

    The outputs are checked last, since one reference serves every plan and must know them all.
    """

    def steps(code: SameCode) -> Steps:
        return Steps(partial(watcher.step, title(code.plans[0].job)) if watcher else None)

    def start(core: str) -> list[_Trial]:
        on_core = [replace(job, target=core) for job in jobs]
        codes = by_code(by_core[core], on_core, models, options.reserve_ram)
        return [_Trial(c, workers.submit(measure, c, specs, options, steps(c))) for c in codes]

    def fetch_references() -> list[Reference]:
        plans = (t.code.plans for s in started.values() if not s.exception() for t in s.result())
        return [
            first.checker.reference(*(plan.checker for plan in others))
            for first, *others in zip(*plans, strict=True)
        ]

    def checked(trial: _Trial) -> list[OnChip]:
        try:
            return check(trial.measured.result(), references.result(), steps(trial.code))
        except Exception as error:
            return [OnChip(chip, error=explain(error)) for chip in trial.code.chips]

    def finish(core: str) -> list[OnChip]:
        try:
            found = [outcome for trial in started[core].result() for outcome in checked(trial)]
        except Exception as error:
            found = [OnChip(chip, error=explain(error)) for chip in by_core[core]]
        if watcher:
            watcher.finish(core, "error" if any(outcome.error for outcome in found) else "done")
        return found

    if watcher:
        watcher.start(len(by_core))
    parallel = os.cpu_count() or 1
    # The extra worker keeps the processors busy while another waits for its turn at Python.
    with threads(parallel + 1) as workers, threads(1) as planner:
        started = {core: planner.submit(start, core) for core in by_core}
        references = planner.submit(fetch_references)
        return [outcome for found in in_threads(parallel, finish, by_core) for outcome in found]
