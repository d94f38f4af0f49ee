"""The stages of a job that follow `plan.prepare`. Every command is a short program over them.

Job -prepare-> Plan -build-> Image -record-> Recording -price-> Timing
                                                       -check-> Checked
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from msgspec import structs

from tmbench.base.remembered import remembered
from tmbench.bench import tensor_files
from tmbench.bench.advice import remedy_notes
from tmbench.bench.findings import Checked
from tmbench.bench.folder import beside
from tmbench.bench.layers import layer_rows
from tmbench.bench.plan import Plan, decides_the_code, prepare
from tmbench.bench.sizes import measure_sizes
from tmbench.bench.spare_ram import offer_notes
from tmbench.check.promise import Promise
from tmbench.check.reference import Reference
from tmbench.firmware.banks import Needs, model_needs
from tmbench.firmware.build import footprint
from tmbench.firmware.build.harness import Harness
from tmbench.firmware.build.image import Image, build_image
from tmbench.firmware.log.measurement import Measurement
from tmbench.model.control_flow import decisions, reached_from
from tmbench.results.notes import of_kind
from tmbench.timing import cycles, recording
from tmbench.timing.cycles import LISTING, Timing
from tmbench.timing.memory import ChipLayout, Layouts, layouts_of
from tmbench.timing.recording import Recording, Subject
from tmbench.timing.trace import NoCycles

LOG = "run.log"

_Priced = TypeVar("_Priced")


def build(plan: Plan) -> Image:
    return build_image(
        plan.prepared.project,
        plan.target,
        plan.harness,
        plan.folder,
        cflags=plan.job.cflags,
        toolchain_prefix=plan.job.toolchain_prefix,
        store=plan.folder.with_name(".compiled"),
    )


def needs_of(plan: Plan, image: Image, ran: Recording | None = None) -> Needs:
    """Only a run tells the stack and TFLM's arena, which may push a part into another bank."""
    bare = structs.replace(plan.target, chip=None)
    sizes = measure_sizes(plan.job, bare, plan.prepared, image, ran.measurement if ran else None)
    return model_needs(sizes.ram, sizes.board, plan.job)


def record(
    plan: Plan, image: Image, layouts: Sequence[ChipLayout], earlier: Recording | None = None
) -> Recording:
    """The image runs again only if the `earlier` recording lacks one of the layouts."""
    if earlier and earlier.covers(layouts):
        return earlier
    *_, board = footprint.measure(image, plan.prepared.project, plan.target, None)
    (image.folder / LISTING).unlink(missing_ok=True)
    return recording.record(replace(_subject(plan, image), placements=board.placements), layouts)


def record_on_target(plan: Plan, image: Image) -> tuple[Recording, Layouts]:
    """For the plan's own target. Also returns where the image lies on it."""
    expected = layouts_of(plan.target, needs_of(plan, image), plan.job.clock)
    ran = record(plan, image, expected.every)
    settled = layouts_of(plan.target, needs_of(plan, image, ran), plan.job.clock)
    return record(plan, image, settled.every, ran), settled


def price(plan: Plan, ran: Recording, layouts: Layouts) -> Timing:
    listing = plan.folder / LISTING if plan.job.profile else None
    return cycles.price(ran, layouts, _branches(plan), listing)


def price_or_recall(plan: Plan, image: Image, ran: Recording, layouts: Layouts) -> Timing:
    """As `price`, with a note on what spare RAM would gain."""

    def work() -> Timing:
        timing = price(plan, ran, layouts)
        if plan.target.chip is None:  # `program` may have to compile the model again
            return timing
        offered = offer_notes(plan.job, [plan.program()], [timing], plan.target.chip)
        return replace(timing, notes=timing.notes + offered)

    return _recalled(plan, image, ran, layouts, work)


def price_each_or_recall(
    plan: Plan, image: Image, ran: Recording, layouts: Sequence[ChipLayout]
) -> list[Timing]:
    """As `price`, for each of several chips."""
    return _recalled(
        plan, image, ran, layouts, lambda: [price(plan, ran, Layouts(each)) for each in layouts]
    )


def _recalled(
    plan: Plan, image: Image, ran: Recording, layouts: object, work: Callable[[], _Priced]
) -> _Priced:
    """The last run's answer, if that run had the same image and counted exactly the same."""
    job, counted = plan.job, ran.execution
    if isinstance(counted, NoCycles) or job.profile:  # a profile also writes a listing
        return work()
    code = decides_the_code(job, plan.model, plan.target), job.runtime, image.elf.read_bytes()
    key = code, counted.trace, counted.memories, counted.objdump, layouts
    return remembered(beside(plan.folder, "cycles"), key, work)


def check(plan: Plan, measurement: Measurement, reference: Reference) -> Checked:
    """Also saves the tensors that the job asks for."""
    again = partial(_measure_again, plan)
    verdict, grounds = plan.checker.judge(measurement, reference, plan.harness, again)
    shown = measurement
    if plan.job.layer_outputs:
        shown = plan.checker.every_layer(shown, plan.harness, again)
    tensor_files.save(plan.job, plan.model.graph, shown, plan.samples.names)
    notes = of_kind("check", plan.checker.notes(grounds))
    notes += of_kind("remedy", remedy_notes(plan.model, plan.job, reference))
    return Checked(verdict, grounds, notes)


def _subject(plan: Plan, image: Image) -> Subject:
    job = plan.job
    log = image.folder / LOG
    return Subject(image.elf, plan.target, job, log, job.toolchain_prefix, image.build_id)


def _branches(plan: Plan) -> list[list[int]]:
    """For each IF or WHILE that the input decides, the rows of the layers inside it."""
    graph = plan.model.graph
    inside = [reached_from(graph, decision.bodies) for decision in decisions(graph)]
    rows = layer_rows(graph, plan.prepared, None) if inside else ()
    return [[at for at, row in enumerate(rows) if row.subgraph in each] for each in inside]


def _measure_again(
    plan: Plan, harness: Harness, passes: bool
) -> tuple[Measurement, Promise | None]:
    """A further run for the check, in a folder of its own."""
    folder = plan.folder.with_name(f"{plan.folder.name}-check")
    if passes:  # only the harness's settings then need compiling
        shutil.copytree(plan.folder, folder, dirs_exist_ok=True)
    else:
        plain = replace(plan.job, no_pass=("all",), arena_size=None, spend_ram=None)
        plan = prepare(plain, plan.model, plan.target)
        harness = replace(harness, inputs_section=plan.harness.inputs_section)
    plan = replace(plan, harness=harness, folder=folder)
    measurement = recording.run(_subject(plan, build(plan)))
    assert measurement
    return measurement, plan.checker.promise
