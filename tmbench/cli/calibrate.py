"""`tmbench calibrate`"""

from pathlib import Path
from typing import Any

import click

from tmbench.cli import options as shared
from tmbench.cli.destinations import check_files, refuse_model
from tmbench.cli.options import options_of, section
from tmbench.options.building import BuildOptions
from tmbench.options.compiling import CompilerOptions
from tmbench.options.inputs import InputOptions
from tmbench.options.memory import MemoryOptions
from tmbench.options.running import ClockOptions

_EXAMPLES = """\b
Examples:
  tmbench calibrate kws.tflite=41.2ms ad.tflite=9.1ms -t nrf54l15 -o board.toml
  tmbench calibrate board-results.json -t nrf54l15 -o board.toml
"""


@shared.command(_EXAMPLES)
@click.argument("times", metavar="MODEL=TIME...", nargs=-1, required=True)
@section(
    "The board",
    shared.single_option(
        "--target",
        "-t",
        metavar="CHIP",
        help="The chip or board that was timed.",
        required=True,
        shell_complete=shared.complete_target,
    ),
    *options_of(ClockOptions, only=("clock",)),
    shared.single_option(
        "--output",
        "-o",
        metavar="FILE",
        help="The chip file to write.",
        required=True,
        type=shared.FILE,
    ),
)
@section(
    "The options that the models were exported with",
    *options_of(CompilerOptions, MemoryOptions),
    *options_of(BuildOptions, only=("toolchain", "toolchain_prefix", "cflags", "build_dir")),
    *options_of(InputOptions, only=("input",)),
)
def command(times: tuple[str, ...], target: str, output: str, **options: Any) -> None:
    """Write a chip file whose wait states explain the times that you measured on a board.

    Give each exported model with the time of one inference on the board. Or give the results
    that `tmbench run --json` saved from a run on the board.
    """
    from tmbench.report.calibration import as_text
    from tmbench.suite.calibration import calibrate

    refuse_model("--output", output)
    named = [part for text in times for part in (text, *text.rpartition("=")[::2]) if part]
    check_files({"--output": output}, [*named, target])
    found = calibrate(times, lambda model: shared.make_job(model, target, options), Path(output))
    click.echo(as_text(found), nl=False)
