"""The progress that a command shows while it runs several rounds of jobs."""

import re

from tmbench.cli.progress import Progress


def two_rounds():
    with Progress() as progress:
        for _ in range(2):
            progress.start(2)
            progress.finish("a", "done")
            progress.finish("b", "done")


def test_each_round_of_jobs_is_counted_from_one(capsys):
    two_rounds()
    assert re.findall(r"\d/\d", capsys.readouterr().err) == ["1/2", "2/2"] * 2


def test_no_progress_bar_outlives_its_round(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    two_rounds()
    shown = capsys.readouterr().err
    hide_cursor, show_cursor = "\x1b[?25l", "\x1b[?25h"
    assert shown.count(hide_cursor) == shown.count(show_cursor) == 2
