"""The command line. The command NAME is `tmbench.cli.NAME.command`, imported only when used."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from typing import Any

import click

from tmbench import __version__
from tmbench.base.errors import INTERRUPTED, explain
from tmbench.cli.help import with_short_help

_COMMANDS = {
    "run": "Measure a model's time and memory on a chip, and check it.",
    "fit": "Show which chips hold a model, and how fast each runs it.",
    "analyze": "Show what is in a model, and whether it can run.",
    "build": "Build the benchmark firmware for a model, without running it.",
    "parse": "Make a report from a log of a board or of tflm_benchmark.",
    "compare": "Show what changed between two results; fail on a regression.",
    "report": "Make reports from saved results, or merge them.",
    "convert": "Convert an ONNX model, or mend, quantise or stream a .tflite one.",
    "compress": "Compress a model's weights into look-up tables.",
    "export": "Write a model as a small library for your firmware.",
    "calibrate": "Write a chip file from times that you measured on a board.",
    "targets": "List the chips, the boards and the cores.",
    "doctor": "Check the compilers and simulators on this machine.",
}

_EPILOG = """\b
Examples:
  tmbench run kws.tflite --target nrf52840
  tmbench fit kws.tflite --rate 10Hz
  tmbench compare main.json new.json --threshold 1%

\b
Exit codes:
  0    Every check passed.
  1    A check failed: a wrong output, a missed budget or a regression.
  2    The command line was wrong, or an input was refused.
  3    A tool is missing or failed.
  130  The command was interrupted.

\b
Completion in bash (for other shells, use zsh_source or fish_source):
  eval "$(_TMBENCH_COMPLETE=bash_source tmbench)"
"""


def print_error(message: str) -> None:
    click.echo(f"Error: {message}", err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        command.name = cmd_name
        return with_short_help(command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in _COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guesses = get_close_matches(name, _COMMANDS, n=1)
            if name.lower().endswith((".tflite", ".onnx")):
                guesses = [f"run {name}"]
            hint = f" Did you mean 'tmbench {guesses[0]}'?" if guesses else ""
            ctx.fail(f"No such command {name!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise  # click reports these itself
        except Exception as error:
            explained = explain(error)
            print_error(str(explained))
            ctx.exit(explained.exit_code)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Commands, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="tmbench")
def group() -> None:
    """Find out how long a .tflite or ONNX model takes on a microcontroller, whether it fits, and
    whether it computes the right answer there.
    """


def main() -> None:
    encoding = "utf-8" if sys.platform == "win32" else None  # where a CI log would get cp1252
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the locale may be unable to spell a name
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # A cancelled CI job or a closed terminal cleans up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):  # Windows has no SIGHUP, and nohup ignores it
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # A command is short, and leaves little for the garbage collector.
    gc.set_threshold(2_000_000, 100, 100)
    atexit.register(gc.freeze)  # so Python does not search every object for cycles as it exits
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads take 0.1 s of CPU
    group(prog_name="tmbench")
