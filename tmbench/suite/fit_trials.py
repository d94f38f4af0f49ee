"""One trial of `fit`: a code is built and run once, and then priced for each chip that gets it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from tmbench import bench
from tmbench.bench import stages
from tmbench.bench.findings import Findings, Steps
from tmbench.bench.folder import locked
from tmbench.bench.npu import offload, room_on
from tmbench.bench.provenance import Caller
from tmbench.bench.result import make_result
from tmbench.bench.spare_ram import offer_notes
from tmbench.bench.worst_case import record_worst_case, with_worst_case
from tmbench.check.reference import Reference
from tmbench.firmware.banks import DoesNotFit, Needs, assign
from tmbench.firmware.build.cflags import with_cflags
from tmbench.firmware.log.measurement import Measurement
from tmbench.hardware.chip import Chip
from tmbench.hardware.target import chip_target
from tmbench.options.fitting import FitOptions
from tmbench.suite.fit_rows import OnChip
from tmbench.suite.fit_schedules import SameCode, squeeze_of
from tmbench.timing import vela
from tmbench.timing.memory import ChipLayout, Layouts
from tmbench.timing.recording import Recording


@dataclass(frozen=True)
class Measured:
    """A trial whose outputs are not checked yet, so its outcomes still lack their results."""

    code: SameCode
    measurements: Sequence[Measurement]  # of each model; none if no chip holds them
    outcomes: Sequence[tuple[OnChip, Sequence[Findings]]]


def measure(code: SameCode, specs: Mapping[str, str], options: FitOptions, step: Steps) -> Measured:
    """`specs` has the text that named each chip."""
    with _folders_locked(code, step):
        return _measure(code, specs, options, step)


def check(measured: Measured, references: Sequence[Reference], step: Steps) -> list[OnChip]:
    code = measured.code
    with _folders_locked(code, step), step("checking"):
        checked = list(map(stages.check, code.plans, measured.measurements, references))
    outcomes = []
    for outcome, found in measured.outcomes:
        whole = (replace(each, checked=checked[at]) for at, each in enumerate(found))
        outcomes.append(replace(outcome, results=[make_result(each, Caller()) for each in whole]))
    return outcomes


@contextmanager
def _folders_locked(code: SameCode, step: Steps) -> Iterator[None]:
    with ExitStack() as held:
        for folder in sorted({plan.folder for plan in code.plans}):
            held.enter_context(locked(folder, step))
        yield


def _measure(
    code: SameCode, specs: Mapping[str, str], options: FitOptions, step: Steps
) -> Measured:
    plans = code.plans
    with step("compiling"):
        images = [stages.build(plan) for plan in plans]
    ran: Sequence[Recording | None] = [None] * len(plans)
    with step("running"):
        for _ in range(2):  # the first run tells the stack, which may move the other parts
            needs = list(map(stages.needs_of, plans, images, ran))
            layouts = {c.name: held for c in code.chips if (held := _layouts(c, needs, options))}
            if not layouts:
                break
            of_each_model = zip(*layouts.values(), strict=True)
            ran = list(map(stages.record, plans, images, of_each_model, ran))
        worst: Sequence[Recording | None] = [None] * len(plans)
        if options.rate and layouts:  # a rate is a gate on time
            worst = list(map(record_worst_case, plans, zip(*layouts.values(), strict=True)))
    recordings = [recording for recording in ran if recording and layouts]
    of_each_model = zip(*layouts.values(), strict=True)
    priced = [
        dict(zip(layouts, timings, strict=True))
        for timings in map(stages.price_each_or_recall, plans, images, recordings, of_each_model)
    ]

    def findings(chip: Chip, at: int) -> Findings:
        plan, recording, job = plans[at], recordings[at], plans[at].job
        layout = Layouts(layouts[chip.name][at])
        timing = with_worst_case(priced[at][chip.name], plan, worst[at], layout)
        on_chip = replace(plan, target=with_cflags(chip_target(chip, job.toolchain), job.cflags))
        return bench.findings_of(on_chip, images[at], step, recording.measurement, timing)

    advice = tuple(filter(None, (c.advice for p in plans for c in p.prepared.arena.choices[-1:])))
    outcomes, job = [], plans[0].job
    for chip, programs in zip(code.chips, code.programs, strict=True):
        found = [findings(chip, at) for at in range(len(plans)) if chip.name in layouts]
        timings = [each.timing for each in found if each.timing]
        outcome = OnChip(
            chip,
            needs,
            squeeze=squeeze_of(programs, job),
            advice=advice,
            offer=offer_notes(job, programs, timings, chip, options.reserve_ram),
            spend_ram=job.spend_ram,
        )
        outcomes.append((outcome, _with_npu(found, chip, specs[chip.name], options.reserve_ram)))
    return Measured(code, [each.measurement for each in recordings if each.measurement], outcomes)


def _layouts(chip: Chip, needs: Sequence[Needs], options: FitOptions) -> list[ChipLayout]:
    """Of each model. Empty if the chip does not hold them all."""
    try:
        assigned = assign(chip, needs, options.reserve_ram, options.reserve_flash)
    except DoesNotFit:
        return []
    return [ChipLayout(chip, banks, chip.clock_hz) for banks in assigned.by_model]


def _with_npu(found: list[Findings], chip: Chip, spec: str, reserve: int) -> list[Findings]:
    """Models that do not fit together at their fastest are each made as small as Vela can."""
    if chip.npu is None or not vela.is_installed():
        return found

    def offloaded(each: Findings, reserve: int) -> Findings:
        assert each.model and each.target
        job = replace(each.job, target=spec, npu="chip")
        return replace(each, job=job, offload=offload(each.model, each.target, job, reserve))

    found = [offloaded(each, reserve) for each in found]
    taken = sum(each.offload.estimate.memory.get("sram", 0) for each in found if each.offload)
    if len(found) > 1 and taken > room_on(chip, reserve):
        found = [offloaded(each, reserve=sys.maxsize) for each in found]
    return [bench.with_plain_run(each) for each in found]
