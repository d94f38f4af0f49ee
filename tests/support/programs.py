"""Stand-ins for programs, and a look at what is still running."""

import shutil
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path


def script(path, body):
    """Writes an executable Python script.

    `body` can use os, subprocess, sys, time and `arguments`.
    """
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    head = f"#!{sys.executable}\nimport os, subprocess, sys, time\narguments = sys.argv[1:]\n"
    path.write_text(head + textwrap.dedent(body))
    path.chmod(0o755)
    return path


def running(text):
    """Lists the command lines of the running processes that hold `text`."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [line] if text in (line := file.read_text(errors="replace")) else []
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def qemu_without_plugins():
    return script(
        "qemu-system-arm",
        f"""
        if "-plugin" in arguments:
            sys.exit("qemu-system-arm: -plugin: plugin interface not enabled in this build")
        os.execv({shutil.which("qemu-system-arm")!r}, sys.argv)
        """,
    )
