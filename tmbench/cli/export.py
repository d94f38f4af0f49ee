"""`tmbench export`"""

from typing import Any

import click

from tmbench.cli import options as shared
from tmbench.cli.destinations import check_folder
from tmbench.cli.options import options_of, section
from tmbench.options.building import ToolchainOptions
from tmbench.options.checking import CheckOptions
from tmbench.options.compiling import CompilerOptions
from tmbench.options.inputs import AudioOptions, InputOptions
from tmbench.options.memory import MemoryOptions

_EXAMPLES = """\b
Examples:
  tmbench export kws.tflite --target nrf52840 -o firmware/kws --name kws
  tmbench export vad.tflite --target rp2040 -o vad --name vad --arena external
  tmbench export kws.tflite --target my_board.toml -o lib --archive
  tmbench export kws.tflite --target nano33ble -o kws --name kws --arduino
"""


@shared.command(_EXAMPLES)
@click.argument("model", type=shared.FILE)
@section(
    "Library",
    shared.target_option(),
    shared.single_option(
        "--output",
        "-o",
        metavar="DIR",
        help="The folder to write the library into.",
        required=True,
        type=shared.FOLDER,
    ),
    shared.option("--name", "NAME", "The prefix of every symbol. Default: model.", default="model"),
    shared.option(
        "--archive",
        None,
        "Write a compiled static library and its header, in place of the sources.",
    ),
    shared.option("--arduino", None, "Write an Arduino library, with an example sketch."),
)
@section("Building", *options_of(CompilerOptions, ToolchainOptions, CheckOptions))
@section("Audio", *options_of(AudioOptions))
@section("Memory", *options_of(MemoryOptions))
@section(
    "The self-test's input", *options_of(InputOptions, only=("input", "mean", "scale", "seed"))
)
def command(
    model: str,
    target: str | None,
    output: str,
    name: str,
    archive: bool,
    arduino: bool,
    **options: Any,
) -> None:
    """Write MODEL and the kernels that it needs as a small library with a C header.

    This is the code that `tmbench run` measures with the same target and options. It is run and
    checked before it is written, and a comment in the header gives its time and memory.
    """
    from functools import partial
    from pathlib import Path

    from tmbench.cli.progress import Progress
    from tmbench.exporter import export
    from tmbench.results.words import visible

    check_folder("--output", output)
    job = shared.make_job(model, target, options)
    with Progress() as progress:
        progress.start(1)
        step = partial(progress.step, visible(job.shown_name))
        exported = export(
            job, Path(output), name, archive=bool(archive), arduino=bool(arduino), progress=step
        )
    result = exported.result
    label = visible((result and result.target) or job.target or "")
    click.echo(f"Wrote {len(exported.files)} files for {label} to {output}.")
    for placed in exported.placements:
        where = f" in section {placed.section}" if placed.section else ""
        click.echo(f"  {placed.symbol}: {placed.size:,} bytes{where}")
    if result:
        checked = f", checked against {result.check.reference_name}: {result.verified}"
        checked = checked if result.verified else ""
        click.echo(f"Flash {result.flash.total:,} bytes, RAM {result.ram.total:,} bytes{checked}.")
    for note in exported.notes:
        click.echo(note)
    how = f"link lib{name}.a" if archive else f"build with {name}.mk or {name}.cmake"
    if arduino:
        how = (
            "put the folder in your sketchbook's `libraries`. "
            "The example SelfTest tests and times the model"
        )
    click.echo(f"Include {name}.h, and {how}.")
