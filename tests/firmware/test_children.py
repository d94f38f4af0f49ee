"""Child processes, their time-outs and the folders' locks. These tests also run on Windows."""

import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from tests.support.programs import eventually
from tmbench.base.commands import command_line, split_words
from tmbench.base.errors import ToolError
from tmbench.base.processes import communicate, threads
from tmbench.bench.findings import Steps
from tmbench.bench.folder import locked
from tmbench.firmware.console import capture

# A lock shows that a process is alive: the system frees it when the process dies.
HOLDER = (
    "import filelock, time; lock = filelock.FileLock('alive'); lock.acquire(); "
    "print('holding', flush=True); time.sleep(300)"
)
PARENT = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {HOLDER!r}])"


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def is_held(name):
    try:
        with FileLock(name, timeout=0):
            return False
    except Timeout:
        return True


def test_both_outputs_the_exit_code_and_awkward_arguments():
    words = ["two words", 'a "quote"', "C:\\a folder\\", '{"a": 1}', "größe"]
    code = (
        "import os, sys; os.write(1, ascii(sys.argv[1:]).encode()); os.write(2, b'!'); sys.exit(7)"
    )
    run = capture(python(code, *words), None)
    assert (run.output.decode(), run.ending, run.exit_code) == (f"{words!a}!", "exited", 7)


def test_a_flood_is_stopped():
    run = capture(python("import os\nwhile True: os.write(1, bytes(1 << 16))"), None)
    assert run.ending == "flooded"


def test_a_time_out_kills_the_child_of_a_child():
    with threads(1) as pool:
        run = pool.submit(capture, python(PARENT), 6)
        eventually(lambda: is_held("alive"))
        assert run.result().ending == "timed out"
    assert b"holding" in run.result().output
    eventually(lambda: not is_held("alive"))
    with pytest.raises(ToolError, match="gave no answer"):
        communicate(python(PARENT), timeout=0.5)


def test_an_interrupt_kills_what_the_threads_have_started():
    with pytest.raises(KeyboardInterrupt), threads(1) as pool:
        pool.submit(communicate, python(PARENT))
        eventually(lambda: is_held("alive"))
        raise KeyboardInterrupt
    eventually(lambda: not is_held("alive"))


def test_children_die_with_a_tmbench_that_is_killed():
    code = f"from tmbench.firmware.console import capture; capture({python(PARENT)!r}, 300)"
    with subprocess.Popen(python(code)) as process:
        eventually(lambda: is_held("alive"))
        process.kill()
    eventually(lambda: not is_held("alive"))


def test_a_build_folder_is_locked_for_other_processes():
    attempt = python("import filelock; filelock.FileLock('a b/.job.lock').acquire(timeout=0)")
    with locked(Path("a b/job"), Steps(None)):
        assert b"Timeout" in communicate(attempt).stderr
    assert communicate(attempt).returncode == 0


@pytest.mark.parametrize(
    ("system", "typed", "shown"),
    [
        ("win32", r'-IC:\sdk\inc "-IC:\my sdk" #', r'-IC:\sdk\inc "-IC:\my sdk" #'),
        ("linux", r'-IC:\\sdk\\inc "-IC:\my sdk" #', r"'-IC:\sdk\inc' '-IC:\my sdk' '#'"),
    ],
)
def test_command_lines_are_read_and_shown_as_the_systems_shell_has_them(
    system, typed, shown, monkeypatch
):
    monkeypatch.setattr(sys, "platform", system)
    words = split_words(typed)
    assert words == [r"-IC:\sdk\inc", r"-IC:\my sdk", "#"]
    assert command_line(words) == shown
