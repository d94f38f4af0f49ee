"""`tmbench parse`"""

import sys
from pathlib import Path
from typing import Any

import click

from tmbench.cli import options as shared
from tmbench.cli.output import OUTPUT_OPTIONS, check_outputs, emit
from tmbench.options.running import ClockOptions

_EXAMPLES = """\b
Examples:
  tmbench parse serial.log --html report.html
  make run_tflm_benchmark ... | tmbench parse --json results.json
"""


@shared.command(_EXAMPLES)
@click.argument("log", metavar="[LOG]", default="-", type=shared.FILE)
@shared.option("--name", "NAME", "The job's name in reports. Default: the model's name in the log.")
@shared.together(*shared.options_of(ClockOptions))
@shared.section("Reports", *OUTPUT_OPTIONS)
def command(log: str, **options: Any) -> None:
    """Make a report from the LOG of tmbench's firmware, of tflm_benchmark, or of TFLM's profiler
    in your own firmware.

    Without LOG it reads standard input. A log does not hold the model, so the outputs cannot be
    checked, and the verdict is `unchecked`.
    """
    from tmbench.bench.foreign import read_log
    from tmbench.bench.provenance import find_caller

    piped = log == "-"
    if piped and sys.stdin.isatty():
        raise click.UsageError("Name a log, or pipe one in.")
    check_outputs(options, [] if piped else [log])
    content = sys.stdin.buffer.read() if piped else Path(log).read_bytes()
    caller = find_caller(("tmbench", *sys.argv[1:]))
    sys.exit(emit([read_log(content, shared.make_job(log, None, options), caller)], options))
