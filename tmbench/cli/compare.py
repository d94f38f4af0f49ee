"""`tmbench compare`"""

import sys
from typing import Any

import click

from tmbench.cli import options as shared
from tmbench.cli.output import OUTPUT_OPTIONS, check_outputs, emit
from tmbench.options.gates import GateOptions, ThresholdOptions

_EXAMPLES = """\b
Examples:
  tmbench compare main.json new.json --threshold 1%
  tmbench compare main.json new.json --threshold 1% --markdown comment.md
  tmbench compare main.json new.json --figures ram,flash
"""


@shared.command(_EXAMPLES)
@click.argument("base", type=shared.FILE)
@click.argument("new", type=shared.FILE)
@shared.section(
    "Gates",
    *shared.options_of(ThresholdOptions),
    *shared.options_of(GateOptions, only=("allow_unchecked",)),
)
@shared.section("Reports", *OUTPUT_OPTIONS)
def command(base: str, new: str, **options: Any) -> None:
    """Show what changed from the results in BASE to those in NEW, and fail on a regression.

    Each job is compared with the job in BASE that has the same name, target, runtime and
    toolchain. The comparison also fails if a job is missing, has failed, lacks a figure, or has
    outputs that were not checked.
    """
    from tmbench import api

    check_outputs(options, [base, new])
    results = api.compare(base, new, **shared.given(options, ThresholdOptions, GateOptions))
    sys.exit(emit(results, options, comparing=True))
