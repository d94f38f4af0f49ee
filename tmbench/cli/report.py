"""`tmbench report`"""

import sys
from typing import Any

import click

from tmbench.base.errors import InputError
from tmbench.cli.options import FILE, together
from tmbench.cli.output import OUTPUT_OPTIONS, check_outputs, emit

_EXAMPLES = """\b
Examples:
  tmbench report results.json --html report.html
  tmbench report results.json --group --sort ticks
  tmbench report shard-*.json --json results.json --junit junit.xml
"""


def _print_schema(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from tmbench.report.json import schema

        click.echo(schema(), nl=False)
        ctx.exit()


@click.command(epilog=_EXAMPLES)
@click.argument("files", metavar="RESULTS.json...", nargs=-1, required=True, type=FILE)
@together(*OUTPUT_OPTIONS)
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of saved results and exit.",
)
def command(files: tuple[str, ...], **options: Any) -> None:
    """Make reports from saved results, or merge several files into one report.

    The exit code is that of the run that saved the results. If a run was split with --shard and
    one part is missing, the command fails.
    """
    from tmbench import api

    check_outputs(options, files)
    results = api.load_results(*files)
    if not results:
        raise InputError(f"there are no results in {', '.join(files)}")
    sys.exit(emit(results, options))
