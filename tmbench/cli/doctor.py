"""`tmbench doctor`"""

import sys

import click

from tmbench.base.errors import ToolError
from tmbench.cli.options import target_option

_EXAMPLES = """\b
Examples:
  tmbench doctor
  tmbench doctor --target pico2
"""


@click.command(epilog=_EXAMPLES)
@target_option(multiple=True, default="every kind of target")
def command(target: tuple[str, ...]) -> None:
    """Build and run a tiny model on each target, and say how to install what is missing.

    The exit code is 3 if an installed tool fails, or if no chip can be run. With --target, it is
    also 3 if that target lacks a tool, and clang is tried too.
    """
    from tmbench import doctor
    from tmbench.firmware.installing import Advice
    from tmbench.report import plain_text

    healthy = True
    said: set[Advice] = set()  # several targets may lack one tool
    for finding in doctor.examine(target):
        healthy &= finding.works or finding.optional
        state = "ok" if finding.works else "absent" if finding.optional else "FAILED"
        click.echo(f"{state:<8}{finding.subject}")
        details = finding.details
        if details and not finding.works:
            details = tuple(each for each in details if each not in said) or (Advice("As above."),)
            said.update(finding.details)
        for words, install in details:
            for line in words.splitlines():
                click.echo("\n".join(plain_text.prose(line, " " * 8)))
            if install:  # on one line, so that it can be copied
                click.echo(f"          {install}")
    sys.exit(0 if healthy else ToolError.exit_code)
