"""What --spend-ram would gain, and whether a run kept to it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tmbench.base.errors import InputError
from tmbench.bench.findings import Findings
from tmbench.hardware.chip import Chip
from tmbench.options.job import Job
from tmbench.results.notes import Note
from tmbench.timing.cycles import Timing

if TYPE_CHECKING:
    from tmbench.compiler.program import Program

_WORTH_SAYING = 0.10  # of the time
# The waits for weights are the run's own. The gains from a faster schedule and from loops in RAM
# are only estimated, and on public models they came true by about this share.
_OF_ESTIMATED_GAINS = 0.7


def offer_notes(
    job: Job,
    compiled: Sequence["Program | None"],
    timings: Sequence[Timing],
    chip: Chip,
    reserve: int = 0,
) -> tuple[Note, ...]:
    """For models that share the chip."""
    programs = [program for program in compiled if program]
    cycles = [timing.cycles for timing in timings if timing.cycles]
    if not programs or len(cycles) < len(programs) or job.against_spending:
        return ()
    total = sum(each.total for each in cycles)
    at_most = sum(
        (each.memory_stalls or 0) + each.total * program.chosen.slower
        for each, program in zip(cycles, programs, strict=True)
    )
    if at_most <= _WORTH_SAYING * total:
        return ()
    from tmbench.runtimes.builtin.sharing import offer

    found = offer(programs, chip, reserve)
    weights = sum(s * t.weight_waits for s, t in zip(found.of_weight_waits, timings, strict=True))
    others = sum(s * each.total for s, each in zip(found.of_time, cycles, strict=True))
    saved = (weights + min(others, _OF_ESTIMATED_GAINS * others)) / total
    if saved <= _WORTH_SAYING:
        return ()
    said = (
        f"The chip has RAM to spare: `--spend-ram {math.ceil(found.size / 1024)}K` would save "
        f"about {math.floor(100 * saved)}% of the time. That is an estimate."
    )
    return (Note("spare_ram", said),)


def require_within_budget(found: Findings) -> None:
    """The plan leaves room for a stack of the usual size, but only a run measures it."""
    assert found.sizes
    job, ram = found.job, found.sizes.ram
    if job.spend_ram is not None and ram.total and ram.total > job.spend_ram:
        raise InputError(
            f"--spend-ram allows {job.spend_ram:,} bytes, and the code takes {ram.total:,}, of "
            f"which {ram.stack or 0:,} are stack. Allow that much, or leave the option out."
        )
