"""Errors that reach the user. Each says what was found, where, and what to do."""

import sys

INTERRUPTED = 130  # the exit code after Ctrl-C


class TmbenchError(Exception):
    exit_code: int


class InputError(TmbenchError):
    """Wrong usage, or an input refused: the model, a log, a file, a size that cannot fit."""

    exit_code = 2


class ToolError(TmbenchError):
    """The environment failed: missing tool, compile error, simulator fault or time-out."""

    exit_code = 3


class MissingToolError(ToolError):
    """A program or a library is not installed, so nothing is known about the work it would do."""


def explain(error: Exception) -> TmbenchError:
    """Gives any exception a message and an exit code.

    Python's own exit code, 1, would look like a failed check.
    """
    if isinstance(error, TmbenchError):
        return error
    if isinstance(error, OSError):
        bad_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        kind = InputError if isinstance(error, bad_path) else ToolError
        return kind(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    if isinstance(error, MemoryError):
        return ToolError(
            "tmbench ran out of memory. If the model is meant to be small, `tmbench analyze` shows "
            "whether one of its tensors has a wrong shape."
        )
    if sys.flags.dev_mode:
        raise error
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return ToolError(
        f"internal error in tmbench: {error!r} at {place.filename}:{place.lineno}. "
        "Please report it; PYTHONDEVMODE=1 shows the calls that led there."
    )
