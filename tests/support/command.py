"""Runs the real command line."""

import json
import os
import subprocess
import sys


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
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def results(*arguments, **options):
    return json.loads(tmbench(*arguments, "--json", "-", **options).stdout)["results"]
