"""`build` and `run`: one job, through the stages in a straight line to its result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tmbench.base.errors import explain
from tmbench.base.processes import threads
from tmbench.bench import stages
from tmbench.bench.advice import advised_on_ram
from tmbench.bench.findings import Checked, Findings, Progress, Steps
from tmbench.bench.folder import locked
from tmbench.bench.layers import layer_rows
from tmbench.bench.npu import offload, passes_mix_cpu_and_npu
from tmbench.bench.plan import Plan, prepare_or_recall, target_for
from tmbench.bench.provenance import Caller, find_caller
from tmbench.bench.result import make_result
from tmbench.bench.sizes import measure_sizes
from tmbench.bench.spare_ram import require_within_budget
from tmbench.bench.worst_case import gates_time, record_worst_case, with_worst_case
from tmbench.firmware.build.image import Image
from tmbench.firmware.log.measurement import Measurement
from tmbench.loading import read_with_front_end
from tmbench.options.gates import GateOptions
from tmbench.options.inputs import TensorOptions
from tmbench.options.job import Job
from tmbench.options.npu import NpuOptions
from tmbench.options.setting import settings_of
from tmbench.results import Result
from tmbench.timing.cycles import Timing
from tmbench.timing.recording import find_tools


@dataclass(frozen=True)
class Built:
    folder: Path
    elf: Path
    result: Result  # sizes only


def build(job: Job, progress: Progress | None = None, caller: Caller | None = None) -> Built:
    step = Steps(progress)
    target = target_for(job)
    with step("reading"):
        model = read_with_front_end(job.model, job)
    with step("planning"):
        plan = prepare_or_recall(job, model, target)
    with locked(plan.folder, step), advised_on_ram(plan.prepared.arena):
        with step("compiling"):
            image = stages.build(plan)
        found = findings_of(plan, image, step)
        require_within_budget(found)
    return Built(plan.folder, image.elf, make_result(found, caller or find_caller()))


def run(job: Job, progress: Progress | None = None, caller: Caller | None = None) -> Result:
    """Builds what is stale and runs it. What goes wrong is in the result, not raised."""
    found = _examine(job, progress)
    return make_result(with_plain_run(found, progress), caller or find_caller())


def _examine(job: Job, progress: Progress | None) -> Findings:
    step = Steps(progress)
    found = Findings(job, step.seconds)
    try:
        target = target_for(job)
        found = replace(found, target=target)
        with step("reading"):
            model = read_with_front_end(job.model, job)
        found = replace(found, model=model)
        with step("planning"):
            plan = prepare_or_recall(job, model, target)
        with locked(plan.folder, step), advised_on_ram(plan.prepared.arena), threads(3) as beside:
            npu = beside.submit(offload, model, target, job) if job.npu else None
            reference = beside.submit(plan.checker.reference)
            tools = beside.submit(find_tools, target, job, job.toolchain_prefix, plan.folder)
            with step("compiling"):
                image = stages.build(plan)
                tools.result()
            found = replace(found, log=plan.folder / stages.LOG)
            with step("running"):
                ran, layouts = stages.record_on_target(plan, image)
                timing = stages.price_or_recall(plan, image, ran, layouts)
                worst = record_worst_case(plan, layouts.every) if gates_time(job) else None
                timing = with_worst_case(timing, plan, worst, layouts)
            with step("checking"):
                assert ran.measurement
                checked = stages.check(plan, ran.measurement, reference.result())
            found = findings_of(plan, image, step, ran.measurement, timing, checked)
            require_within_budget(found)
            return replace(found, offload=npu.result() if npu else None)
    except Exception as error:
        return replace(found, error=explain(error))


def with_plain_run(found: Findings, progress: Progress | None = None) -> Findings:
    """Times the layers that an NPU leaves to the CPU again, if passes have mixed them with its."""
    if not (found.offload and found.model and found.prepared):
        return found
    rows = layer_rows(found.model.graph, found.prepared, None)
    if not passes_mix_cpu_and_npu(found.offload, rows):
        return found
    again: dict[str, Any] = dict.fromkeys(settings_of(NpuOptions, TensorOptions, GateOptions))
    again |= {
        "no_pass": ("all",),
        "arena_size": None,
        "spend_ram": None,
        "build_dir": Path(found.job.build_dir, "plain"),
    }
    return replace(found, plain=_examine(replace(found.job, **again), progress))


def findings_of(
    plan: Plan,
    image: Image,
    step: Steps,
    measurement: Measurement | None = None,
    timing: Timing | None = None,
    checked: Checked | None = None,
) -> Findings:
    """Holds the image to the plan's chip, if it has one."""
    return Findings(
        plan.job,
        step.seconds,
        plan.target,
        plan.model,
        plan.prepared,
        plan.samples,
        image,
        measure_sizes(plan.job, plan.target, plan.prepared, image, measurement),
        log=plan.folder / stages.LOG if measurement else None,
        measurement=measurement,
        timing=timing,
        checked=checked,
    )
