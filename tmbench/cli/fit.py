"""`tmbench fit`"""

import sys
from typing import Any

import click
import cloup

from tmbench.cli import options as shared
from tmbench.cli.destinations import STDOUT, check_files, refuse_model
from tmbench.cli.options import FILE, option, options_of, section
from tmbench.cli.output import write_output
from tmbench.options.building import BuildOptions
from tmbench.options.checking import CheckOptions
from tmbench.options.compiling import CompilerOptions
from tmbench.options.fitting import FitOptions
from tmbench.options.inputs import InputOptions
from tmbench.options.job import Job
from tmbench.options.running import ClockOptions, SimulatorOptions

_EXAMPLES = """\b
Examples:
  tmbench fit kws.tflite
  tmbench fit kws.tflite --rate 10Hz --reserve-ram 32K --html chips.html
  tmbench fit audio.tflite kws.tflite --rate 50Hz --rate 10Hz -t rp2040
  tmbench fit small.tflite large.tflite --each --input clips --labels folders
"""


@shared.command(_EXAMPLES)
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=FILE)
@section(
    "What to fit",
    cloup.option(
        "--target",
        "-t",
        metavar="CHIP",
        help="Try only this chip, board or chip file. May be repeated.",
        multiple=True,
        shell_complete=shared.complete_target,
    ),
    *options_of(FitOptions),
    *options_of(ClockOptions, only=("power",)),
)
@section(
    "Reports",
    option("--json", "FILE", "Save the table as JSON; - means standard output.", type=FILE),
    option("--html", "FILE", "Save the table as a web page.", type=FILE),
)
@section("Inputs", *options_of(InputOptions, CheckOptions))
@section(
    "Building",
    *options_of(CompilerOptions),
    *options_of(BuildOptions, only=("toolchain", "cflags", "build_dir")),
    *options_of(SimulatorOptions, only=("timeout",)),
)
def command(models: tuple[str, ...], target: tuple[str, ...], **options: Any) -> None:
    """Show which chips hold MODEL, and how many milliseconds it takes on each.

    Several models must fit on one chip together, unless you give --each to compare them. The
    exit code is 1 if no chip gets a `yes`.
    """
    from tmbench import api
    from tmbench.cli.progress import Progress
    from tmbench.report import fit as report

    drawn = {"json": report.as_json, "html": report.as_html}
    files = {f"--{name}": options[name] for name in drawn}
    for flag, name in files.items():
        refuse_model(flag, name)
    check_files(files, [*models, *target, options["front_end"], *(options["input"] or ())])
    with Progress() as progress:
        settings = shared.given(options, Job, FitOptions)
        fit = api.fit(*models, target=target, watcher=progress, **settings)
    for name, draw in drawn.items():
        if options[name] is not None:
            write_output(options[name], draw(fit).encode(errors="replace"))
    if STDOUT not in files.values():
        sys.stdout.write(report.as_text(fit))
    sys.exit(0 if any(row.fits for row in fit.chips) and not fit.failures else 1)
