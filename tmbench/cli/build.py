"""`tmbench build`"""

import sys
from typing import Any

import click

from tmbench.cli import options as shared
from tmbench.cli.options import options_of, section
from tmbench.cli.output import OUTPUT_OPTIONS, check_outputs, emit
from tmbench.options.building import BuildOptions
from tmbench.options.compiling import CompilerOptions
from tmbench.options.inputs import InputOptions
from tmbench.options.library import LibraryOptions
from tmbench.options.memory import MemoryOptions
from tmbench.options.running import RepeatOptions

_EXAMPLES = """\b
Examples:
  tmbench build --target cortex_m_corstone_300 kws.tflite
  tmbench build --target cortex_m_qemu:cortex-m7 --arena-size 64K kws.tflite
  tmbench run
"""


@shared.command(_EXAMPLES)
@click.argument("model", type=shared.FILE)
@section("Job", shared.target_option(), shared.name_option)
@section("Building", *options_of(CompilerOptions, BuildOptions))
@section("Memory", *options_of(MemoryOptions))
@section("Inputs", *options_of(InputOptions))
@section("Timing", *options_of(RepeatOptions))
@section("Your TFLM library", *options_of(LibraryOptions))
@section("Reports", *OUTPUT_OPTIONS)
def command(model: str, target: str | None, **options: Any) -> None:
    """Build the benchmark firmware for MODEL, and report its sizes.

    `tmbench run`, without a model, then runs that firmware.
    """
    from functools import partial

    from tmbench import bench
    from tmbench.base.errors import explain
    from tmbench.bench.provenance import find_caller
    from tmbench.cli.progress import Progress
    from tmbench.suite import jobs, last_build, running

    request = jobs.read_request({"model": model, "target": target, **shared.given(options)})
    (job,) = jobs.expand([request])
    check_outputs(options, jobs.files_read(job))
    caller = find_caller(("tmbench", *sys.argv[1:]))
    last_build.forget([request])
    try:
        with Progress() as progress:
            progress.start(1)
            built = bench.build(job, partial(progress.step, running.title(job)), caller)
    except Exception as error:
        sys.exit(emit([running.unrun(job, explain(error), caller)], options))
    last_build.remember([request])
    code = emit([built.result], options)
    click.echo(f"Built {built.elf}\nRun it with `tmbench run`.", err=True)
    sys.exit(code)
