"""`tmbench analyze`"""

from typing import Any

import click
import cloup

from tmbench.cli import options as shared
from tmbench.cli.destinations import STDOUT, check_files, refuse_model
from tmbench.cli.options import FILE, option, options_of, section
from tmbench.cli.output import write_output
from tmbench.options.compiling import CompilerOptions
from tmbench.options.inputs import AudioOptions
from tmbench.options.job import Job

_EXAMPLES = """\b
Examples:
  tmbench analyze kws.tflite
  tmbench analyze kws.tflite --target nrf52840 --json -
  tmbench analyze kws.tflite --dot - | dot -Tsvg -o kws.svg
"""


@shared.command(_EXAMPLES)
@click.argument("model", type=FILE)
@section(
    "Reports",
    cloup.option("--verbose", "-v", is_flag=True, help="List every operator and tensor."),
    option(
        "--json", "FILE", "Save the whole analysis as JSON; - means standard output.", type=FILE
    ),
    option("--dot", "FILE", "Save the graph for Graphviz; - means standard output.", type=FILE),
    option(
        "--ir",
        None,
        "In place of the analysis, print the model after each of the compiler's passes.",
    ),
)
@section("Planning the arena", shared.target_option(), *options_of(CompilerOptions))
@section("A front end", *options_of(AudioOptions))
def command(model: str, target: str | None, **options: Any) -> None:
    """Show what is in MODEL, the memory that it needs, and anything that would stop it from
    running.

    This needs no compiler. --target changes only the figures for the arena, because each
    target's kernels need different scratch memory. The exit code is 0 for any model that can be
    read, even if it cannot be run.
    """
    import msgspec

    from tmbench import api
    from tmbench.analysis import dot, text

    files = {"--json": options["json"], "--dot": options["dot"]}
    if options["ir"]:
        if any(files.values()):
            raise click.UsageError(
                "--ir prints the model in place of the analysis, so leave out --json and --dot."
            )
        click.echo(_ir(shared.make_job(model, target, options)), nl=False)
        return
    for flag, name in files.items():
        refuse_model(flag, name)
    check_files(files, [model, target, options["front_end"]])
    analysis = api.analyze(model, target=target, **shared.given(options))
    if options["json"]:
        write_output(options["json"], msgspec.json.format(msgspec.json.encode(analysis)) + b"\n")
    if options["dot"]:
        write_output(options["dot"], dot.render(analysis).encode())
    if STDOUT not in files.values():
        click.echo(text.render(analysis, verbose=options["verbose"]), nl=False)


def _ir(job: Job) -> str:
    from tmbench.hardware.target import load_target
    from tmbench.loading import read_with_front_end
    from tmbench.runtimes.builtin import ir_text

    return ir_text(read_with_front_end(job.model, job), load_target(job.target), job)
