"""Runs the real command line."""

import json
import os
import subprocess
import sys
from pathlib import Path


def tmbench(*arguments, expect=0, env=None, **options):
    done = subprocess.run(
        [sys.executable, "-m", "tmbench", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=600,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert "internal error in tmbench" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def results(*arguments, **options):
    return json.loads(tmbench(*arguments, "--json", "-", **options).stdout)["results"]


def shell(commands, **variables):
    """Runs commands as a user would type them, with this Python's tmbench on the PATH."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", commands], env=os.environ | variables | {"PATH": path}, check=True
    )
