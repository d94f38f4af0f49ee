"""`tmbench run`"""

import re
import sys
from typing import Any

import click

from tmbench.base.quantities import parse_count
from tmbench.cli import options as shared
from tmbench.cli.options import FILE, option, options_of, parsed, section, single_option
from tmbench.cli.output import OUTPUT_OPTIONS
from tmbench.options.building import BuildOptions
from tmbench.options.checking import CheckOptions
from tmbench.options.compiling import CompilerOptions
from tmbench.options.gates import BaselineOptions, GateOptions
from tmbench.options.inputs import InputOptions, TensorOptions
from tmbench.options.library import LibraryOptions
from tmbench.options.memory import MemoryOptions
from tmbench.options.npu import NpuOptions
from tmbench.options.running import RepeatOptions, SimulatorOptions, TimingOptions

_EXAMPLES = """\b
Examples:
  tmbench run kws.tflite --target nrf52840 --html report.html
  tmbench run *.tflite -t stm32l4r5zi -t rp2040
  tmbench run kws.tflite -t nrf52840 --max-ram 32K --max-latency 100ms
  tmbench run --config tmbench.toml --baseline main.json --threshold 1%
  tmbench run --elf firmware.elf --target nrf52840 --function fir
  tmbench run      # runs the last build that was made from this folder
"""


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"{text!r} is not I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2])


@shared.command(_EXAMPLES)
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=FILE)
@section(
    "Jobs",
    shared.target_option(multiple=True),
    shared.name_option,
    option(
        "--config",
        "FILE",
        "Run the jobs that a TOML file lists. Options on the command line override the file.",
        type=FILE,
    ),
    option(
        "--dump-config",
        "[FILE]",
        "Write this command line as a config file, and run nothing.",
        type=FILE,
        is_flag=False,
        flag_value="-",
    ),
    option("--elf", "FILE", "Run a firmware image that was built elsewhere.", type=FILE),
    option(
        "--shard", "I/N", "Split the jobs into N parts, and run only part I.", type=parsed(_shard)
    ),
    single_option(
        "--jobs",
        "-j",
        "parallel",
        metavar="N",
        type=parsed(parse_count),
        help="How many jobs run at a time. Default: one for each processor.",
    ),
)
@section("Gates (each needs --target)", *options_of(GateOptions, BaselineOptions))
@section(
    "Reports",
    *OUTPUT_OPTIONS,
    *options_of(TensorOptions),
    option("--raw", None, "Print the firmware's log in place of the report."),
)
@section("Inputs", *options_of(InputOptions, CheckOptions))
@section("Timing", *options_of(TimingOptions, RepeatOptions, SimulatorOptions))
@section("Building", *options_of(CompilerOptions, BuildOptions, repeated=("runtime", "toolchain")))
@section("Memory", *options_of(MemoryOptions))
@section("An Ethos-U beside the CPU", *options_of(NpuOptions))
@section("Your TFLM library", *options_of(LibraryOptions))
def command(**options: Any) -> None:
    """Measure each MODEL's time and memory, and check its outputs against TFLM's."""
    from tmbench.cli import running

    sys.exit(running.execute(options))
