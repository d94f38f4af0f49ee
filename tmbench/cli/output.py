"""Where results go: the terminal, and a file for each format that was asked for."""

import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from tmbench.base.errors import ToolError
from tmbench.base.files import write_whole
from tmbench.cli import print_error
from tmbench.cli.destinations import STDOUT, check_files, refuse_model
from tmbench.cli.options import FILE, Values, option
from tmbench.report import notes
from tmbench.results import Result, words

# Each is a module of tmbench.report with `render(results) -> str`.
_FORMATS = {
    "json": "Save the full results as JSON. For any report, - means standard output.",
    "csv": "Write a row for each job and for each of its layers.",
    "junit": "Write a JUnit test case for each job, for CI.",
    "markdown": "Write a comment for a pull request.",
    "html": "Write a web page with charts, which works offline.",
}

OUTPUT_OPTIONS = (
    *(option(f"--{name}", "FILE", text, type=FILE) for name, text in _FORMATS.items()),
    option(
        "--sort",
        "order|cycles|ticks|macs|weights",
        "How to sort the layers in the terminal. Default: in the model's order.",
        type=click.Choice(["order", "cycles", "ticks", "macs", "weights"], case_sensitive=False),
    ),
    option("--group", None, "In the terminal, add up the layers that have the same operator."),
    option("--layers", None, "Show every layer and every figure."),
)


def check_outputs(
    options: Values, inputs: Iterable[object] = (), new_baseline: str | None = None
) -> None:
    """Call before the work, with every file and folder that the command reads."""
    outputs = {f"--{name}": options.get(name) for name in _FORMATS}
    outputs |= {"--update-baseline": new_baseline}
    for flag, name in outputs.items():
        refuse_model(flag, name)
    check_files({"--raw": STDOUT if options.get("raw") else None, **outputs}, inputs)


def write_output(name: str, content: bytes) -> None:
    if name != STDOUT:
        write_whole(Path(name), content)
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def exit_code(results: Sequence[Result]) -> int:
    """The highest exit code of any job."""
    failed = any(result.status != "passed" for result in results)
    return max([int(failed), *(result.error.exit_code for result in results if result.error)])


def emit(results: Sequence[Result], options: Values, *, comparing: bool = False) -> int:
    """Write every report and return the exit code."""
    # In a comparison, a job that ended in an error is one more check that did not hold.
    code = min(exit_code(results), 1) if comparing else exit_code(results)
    wanted = {name: options[name] for name in _FORMATS if options.get(name) is not None}
    for name, destination in wanted.items():
        text = importlib.import_module(f"tmbench.report.{name}").render(results)
        try:
            write_output(destination, text.encode(errors="replace"))
        except BrokenPipeError:
            _drop_stdout()
        except OSError as error:  # the other reports may still have room
            print_error(f"--{name} {destination}: {error.strerror}")
            code = ToolError.exit_code

    stdout_taken = options.get("raw") or STDOUT in wanted.values()
    if not stdout_taken:
        from tmbench.report import terminal

        view = terminal.Display(
            sort=options.get("sort") or "order",
            group=bool(options.get("group")),
            in_full=bool(options.get("layers")),
            changes_only=comparing,
        )
        try:
            sys.stdout.write(terminal.render(results, view))
            sys.stdout.flush()
        except BrokenPipeError:
            _drop_stdout()

    for whose, message in notes.once(results, notes.errors):
        print_error(f"{whose}: " * bool(whose) + message)
    for whose, failure in notes.once(results, notes.failures) if stdout_taken else ():
        click.echo(f"Failed: {f'{whose}: ' * bool(whose)}{words.visible(failure)}", err=True)
    return code


def _drop_stdout() -> None:
    """A reader such as `head` has seen enough. The files and the exit code still count."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
