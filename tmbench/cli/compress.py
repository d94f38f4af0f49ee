"""`tmbench compress`."""

import sys
from typing import Any

import click

from tmbench.cli.destinations import STDOUT, check_files, refuse_model
from tmbench.cli.options import (
    FILE,
    input_options,
    kernels_option,
    make_job,
    option,
    simulator_options,
    target_option,
)
from tmbench.cli.output import write_output

_EPILOG = """\b
Examples:
  tmbench compress kws.tflite --sweep --target cortex_m_qemu --input clips.npy
  tmbench compress kws.tflite --bits 4 -o kws4.tflite --input clips.npy
"""
_SWEEP_ONLY = ("target", "kernels", "simulator", "simulator_path", "timeout")


@click.command(epilog=_EPILOG)
@click.argument("model", type=FILE)
@click.option(
    "--bits", metavar="N", type=click.IntRange(1, 7), help="The number of bits for each weight."
)
@click.option(
    "--output", "-o", metavar="OUT", type=FILE, help="Where to write the compressed model."
)
@option(
    "--sweep", None, "Measure the model with each number of bits on --target, and write no model."
)
@option("--json", "FILE", "Save the figures as JSON; - means standard output.", type=FILE)
@input_options
@target_option(default="")
@kernels_option
@simulator_options
def command(model: str, bits: int | None, output: str | None, **options: Any) -> None:
    """Compress MODEL's weights into look-up tables, in the DECODE format that TFLM runs.

    This loses precision, so the report compares the outputs with the original's. A tensor that
    would grow is left as it is.
    """
    import msgspec

    from tmbench.compiler.refusal import mended_by
    from tmbench.compress import text, trials
    from tmbench.loading import read_with_front_end
    from tmbench.results.words import visible
    from tmbench.suite.jobs import files_read

    _check_usage(bits, output, options)
    job = make_job(model, options["target"], options)
    refuse_model("--json", options["json"])
    check_files({"-o": output, "--json": options["json"]}, files_read(job))
    if bits and output:
        content, trial = trials.one_width(read_with_front_end(model, job), job, bits)
        write_output(output, content)
        report = text.one_width(trial, output)
    else:
        trial = trials.sweep(read_with_front_end(model, job), job, _progress)
        report = text.sweep(trial)
    if trial.mended_by:  # on one line, however long, so that it can be copied
        report += f"\n{visible(mended_by(trial.mended_by))}\n"
    if options["json"]:
        write_output(options["json"], msgspec.json.format(msgspec.json.encode(trial)) + b"\n")
    click.echo(report, nl=False, err=STDOUT in (output, options["json"]))
    sys.exit(1 if trial.failures else 0)


def _check_usage(bits: int | None, output: str | None, options: dict[str, Any]) -> None:
    if options["sweep"]:
        if bits or output:
            raise click.UsageError(
                "--sweep tries each number of bits and writes no model, so leave out --bits and -o."
            )
        if not options["target"]:
            raise click.UsageError("--sweep needs --target; `tmbench targets` lists them.")
    elif not (bits and output):
        raise click.UsageError("Give --bits N and -o OUT, or --sweep and --target.")
    elif given := [name for name in _SWEEP_ONLY if options[name] is not None]:
        raise click.UsageError(f"--{given[0].replace('_', '-')} goes only with --sweep.")


def _progress(step: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"{step}...", err=True)
