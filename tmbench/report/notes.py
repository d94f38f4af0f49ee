"""What several jobs have to say, each thing said once."""

from collections.abc import Callable, Iterable, Sequence

from tmbench.report import remedies
from tmbench.results import Result, words

_JOBS_NAMED = 3


def once(
    results: Sequence[Result], said_by: Callable[[Result], Iterable[str | None]]
) -> list[tuple[str, str]]:
    """Lists each text once, after the jobs that it is about. A single job goes unnamed."""
    about: dict[str, list[Result]] = {}
    for result in results:
        for text in dict.fromkeys(filter(None, said_by(result))):
            about.setdefault(text, []).append(result)
    return [(_whose(jobs, results), text) for text, jobs in about.items()]


def errors(result: Result) -> list[str]:
    return [result.error.message] if result.error else []


def failures(result: Result) -> Sequence[str]:
    return result.failures


def tried_remedies(result: Result) -> list[str]:
    return [f"{said} `{command}`" if command else said for said, command in remedies.lines(result)]


def notes(result: Result) -> list[str | None]:
    unchecked = result.verified == "unchecked" and result.output_crc32
    return [words.verdict(result) if unchecked else None, *result.notes]


def bases(results: Sequence[Result]) -> list[str]:
    """Says how the figures in a table of jobs were obtained."""
    said = [f"Latency: {basis}." for basis in map(_latency_basis, results) if basis]
    modelled = [result.cycles for result in results if result.cycles]
    if modelled:
        bands = sorted({cycles.error for cycles in modelled})
        within = " to ".join(dict.fromkeys(f"{error:.0%}" for error in (bands[0], bands[-1])))
        said.append(f"Cycles are modelled, to within {within}.")
    if any(not cycles.memory for cycles in modelled):
        said.append("On a bare core they leave out wait states, so a real chip takes longer.")
    if any(result.npu for result in results):
        said.append("An NPU's time is Vela's estimate, and its outputs were not checked.")
    if any(len(result.ticks.by_sample) > 1 for result in results):
        said.append("Times are those of each job's worst sample.")
    return list(dict.fromkeys(said))


def _latency_basis(result: Result) -> str | None:
    """Says how a latency was obtained.

    It leaves out the error band, which each row shows itself.
    """
    if result.latency and result.cycles and not result.latency.cpi:
        return words.basis(result.cycles, with_error=False)
    return result.latency.basis if result.latency else None


def _whose(jobs: Sequence[Result], everyone: Sequence[Result]) -> str:
    if len(everyone) == 1:
        return words.title(jobs[0]) if jobs[0].missing else ""
    if len(jobs) == 1:
        return words.title(jobs[0])
    if len(jobs) == len(everyone):
        return f"All {len(jobs)} jobs"
    if not any(job.error for job in jobs):
        everyone = [result for result in everyone if not result.error]
    for describe, lead in ((words.name, ""), (lambda r: words.visible(r.target or ""), "On ")):
        names = dict.fromkeys(map(describe, jobs))
        if len(names) <= _JOBS_NAMED and sum(describe(r) in names for r in everyone) == len(jobs):
            return f"{lead}{', '.join(names)} ({len(jobs)} jobs)"
    more = len(jobs) - _JOBS_NAMED
    return "; ".join(map(words.title, jobs[:_JOBS_NAMED])) + f" and {more} more" * (more > 0)
