"""The time that a gate must hold for, where it depends on the input's values.

Without an FPU, float layers pass over inputs that are 0. Without SIMD, a rectified output is
quicker to make where it is clamped. A gate on time therefore also times a second build, whose
kernels take the slower way for every value. Its outputs mean nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from tmbench.bench import stages
from tmbench.bench.plan import Plan
from tmbench.options.job import Job
from tmbench.results.notes import Note
from tmbench.timing.cycles import Timing
from tmbench.timing.memory import ChipLayout, Layouts
from tmbench.timing.recording import Recording


def gates_time(job: Job) -> bool:
    return any(limit is not None for limit in (job.max_ticks, job.max_cycles, job.max_latency))


def _skips_zeros(plan: Plan) -> bool:
    core = plan.target.core
    return (not core.fpu or core.float_abi == "soft") and _any_kernel_has(plan, "finite_floats")


def _any_kernel_has(plan: Plan, parameter: str) -> bool:
    return plan.target.core.architecture != "host" and parameter in plan.prepared.parameters_set


def record_worst_case(plan: Plan, layouts: Sequence[ChipLayout]) -> Recording | None:
    """None if the time does not depend on the input's values."""
    if not (_skips_zeros(plan) or _any_kernel_has(plan, "ramp_bits")):
        return None
    project = plan.prepared.project
    project = replace(project, flags=(*project.flags, "-DTMBENCH_WORST_CASE"))
    plan = replace(
        plan,
        prepared=replace(plan.prepared, project=project),
        folder=plan.folder.with_name(f"{plan.folder.name}-worst-case"),
    )
    return stages.record(plan, stages.build(plan), layouts)


def with_worst_case(
    timing: Timing, plan: Plan, worst: Recording | None, layouts: Layouts
) -> Timing:
    """Only the upper ends change, so that the other figures are those of a run without gates."""
    if worst is None:
        if not _skips_zeros(plan):  # the clamping moves the time by a few per cent at most
            return timing
        said = (
            "Without an FPU, float layers pass over inputs that are 0, so the time depends on the "
            "input. A gate on time takes the worst case, in which no input is 0."
        )
        return replace(timing, notes=(*timing.notes, Note("worst_case", said)))
    assert worst.measurement
    quiet = replace(plan, job=replace(plan.job, profile=False))
    cycles, slowest = timing.cycles, stages.price(quiet, worst, layouts).cycles
    if cycles and cycles.band and slowest and slowest.band:
        band = structs.replace(cycles.band, most=max(cycles.band.most, slowest.band.most))
        cycles = structs.replace(cycles, band=band)
    said = (
        "The time depends on the input's values, so the upper end of its error band is for the "
        "worst case."
    )
    return replace(
        timing,
        cycles=cycles,
        worst_case_ticks=max(worst.measurement.inferences, default=None),
        notes=(*timing.notes, Note("worst_case", said)),
    )
